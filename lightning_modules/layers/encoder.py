"""The pretrained encoder, divided into a cached bottom and a trainable top."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from datamodules.batches import Batch, Ragged
from datamodules.features.encoder import FrozenEncoder, Pooling
from datamodules.features.pretrained import describe, load_layers
from rumorsift_core.arithmetic import Precision
from rumorsift_core.errors import require

TrainableLayers = int | Literal["all"]

SCORING_TOKENS = 8192
DEPTHS = [0.33, 1.0]  # a list, as YAML gives it: a tuple would count as a changed setting


class Encoded(NamedTuple):
    """The last layer's token vectors ``[T, D]``, and the pooled vectors ``[B, depths, D]``, where asked for."""

    tokens: Ragged | None
    pooled: Tensor


class TextEncoder(nn.Module):
    """Reads a batch's cached features, and runs whichever layers train on top of them.

    Args:
        name: A name on the Hugging Face hub, a folder, or auto for the model's ``localise`` to choose.
        revision: A branch, tag or commit of that name.
        depths: The layers to pool, each as a share of the encoder's depth.
        tokens: Whether to give token vectors too.
        trainable_layers: How many top layers train. With ``all`` the embeddings do too.
        pooling: The mean of a text's tokens, or its first token.
        max_length: Texts are cut to this many tokens.
        precision: The arithmetic of the frozen layers.
    """

    def __init__(
        self,
        name: str,
        revision: str | None,
        depths: Sequence[float],
        tokens: bool = False,
        trainable_layers: TrainableLayers = 0,
        pooling: Pooling = "mean",
        max_length: int = 128,
        precision: Precision = "auto",
    ) -> None:
        super().__init__()
        require(max_length >= 8, f"model.max_length must be 8 or more, not {max_length}")
        require(all(0 < depth <= 1 for depth in depths), "model.depths are shares of the encoder, above 0 and up to 1")
        self.name = name
        self.is_named = name != "auto"
        self.trains = trainable_layers != 0
        self.scoring_tokens: int | None = None
        if self.trains:
            self.scoring_tokens = SCORING_TOKENS
        self.top: nn.Module | None = None
        self.exact_settings: dict[str, str] = {}
        """Its name and revision, once it has them."""
        self._revision = revision
        self._depths = depths
        self._gives_tokens = tokens
        self._trainable_layers = trainable_layers
        self._freeze = partial(FrozenEncoder, pooling=pooling, max_length=max_length, precision=precision)
        if self.is_named:
            self.choose(name)

    def choose(self, name: str) -> None:
        """Switch to the encoder with this name."""
        folder = Path(name).expanduser()
        if folder.is_dir():
            name = str(folder.absolute())
        self.name = name
        version, self.depth, self.width = describe(name, self._revision)
        self.start = self._count_frozen_layers()
        self.layers = sorted({max(1, round(depth * self.depth)) for depth in self._depths})
        cached_layers = tuple(layer for layer in self.layers if layer <= (self.start or 0))
        self.frozen = self._freeze(name, version, token_layer=self._token_layer(), pooled_layers=cached_layers)
        self.exact_settings.update(encoder=name, revision=version)

    def build(self) -> None:
        """Load the layers that train."""
        if self.trains:
            self.top = load_layers(self.frozen.name, self.frozen.version, self.start)

    def forward(self, batch: Batch) -> Encoded:
        """Return the posts' ``pooled`` vectors ``[B, depths, D]`` and, if they were asked for, their ``tokens``.

        ``tokens.values`` holds the last layer's vectors for all T tokens of the batch, ``[T, D]``, and
        ``tokens.lengths`` holds each post's number of tokens, ``[B]``.
        """
        tokens = batch.get("tokens")
        if "pooled" in batch:
            pooled = batch["pooled"].float()
        else:
            pooled = torch.zeros(len(batch["label"]), 0, self.width, device=batch["label"].device)
        if tokens is None:
            return Encoded(None, pooled)
        if self.top is None:
            return Encoded(Ragged(tokens.values.float(), tokens.lengths), pooled)

        values, mask = tokens.padded()
        if self.start is None:
            inputs = {"input_ids": values}
        else:
            inputs = {"inputs_embeds": values.float()}
        states = self.top(**inputs, attention_mask=mask.long(), output_hidden_states=True).hidden_states
        below = self.start or 0
        live = [self._pool(states[layer - below], mask) for layer in self.layers if layer > below]
        return Encoded(Ragged(states[-1][mask], tokens.lengths), torch.cat([pooled, *live], dim=1))

    def _count_frozen_layers(self) -> int | None:
        """Return how many layers are cached, or None where even the embeddings train."""
        trainable = self._trainable_layers
        if trainable == "all":
            return None
        require(
            0 <= trainable <= self.depth,
            f"model.trainable_layers must be 'all' or from 0 to {self.depth}, not {trainable}",
        )
        return self.depth - trainable

    def _token_layer(self) -> int | Literal["ids"] | None:
        """Return what is cached of each token: its id, its vector at a layer, or nothing."""
        if self.start is None:
            return "ids"
        if self._gives_tokens or self.trains:
            return self.start
        return None

    def _pool(self, states: Tensor, mask: Tensor) -> Tensor:
        """Pool padded ``[B, T, D]`` states to ``[B, 1, D]``."""
        if self.frozen.pooling == "cls":
            return states[:, :1]
        shares = mask / mask.sum(dim=1, keepdim=True)
        return shares[:, None] @ states
