"""The pretrained encoder, divided into a cached bottom and a trainable top."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from datamodules.batches import Batch, Ragged
from datamodules.features.encoder import FrozenEncoder
from datamodules.features.pooling import HeadLayers, pool, widened
from datamodules.features.pretrained import describe, load_layers
from datamodules.features.recipes import Recipe, recipe_of
from lightning_modules.layers.adapters import add_adapters
from rumorsift_core.arithmetic import Pooling, Precision
from rumorsift_core.errors import require
from rumorsift_core.language import AUTO_ENCODERS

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
        pooling: How a layer's tokens become one vector.
        max_length: Texts are cut to this many tokens.
        precision: The arithmetic of the frozen layers.
        prompt: It goes before each text. With None it is the one that the encoder's authors ask for.
        lora_rank: Above 0, only adapters of this rank train: in the trainable layers, or with none of those in all.
        auto_encoders: What a name of auto means, for English and for the other languages.

    Attributes:
        token_width: That of a token's vector.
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
        prompt: str | None = "",
        lora_rank: int = 0,
        auto_encoders: Sequence[str] = AUTO_ENCODERS,
    ) -> None:
        super().__init__()
        require(max_length >= 8, f"model.max_length must be 8 or more, not {max_length}")
        require(all(0 < depth <= 1 for depth in depths), "model.depths are shares of the encoder, above 0 and up to 1")
        require(lora_rank >= 0, f"model.lora_rank must be 0 or more, not {lora_rank}")
        require(len(auto_encoders) == 2, "model.auto_encoders must name one for English and one for other languages")
        if lora_rank and trainable_layers == 0:
            trainable_layers = "all"
        self.name = name
        self.auto_encoders = auto_encoders
        self.is_named = name != "auto"
        self.trains = trainable_layers != 0
        self.scoring_tokens: int | None = None
        if self.trains:
            self.scoring_tokens = SCORING_TOKENS
        self.top: nn.Module | None = None
        self.head: HeadLayers | None = None
        self.exact_settings: dict[str, str] = {}
        """Its name and revision, once it has them."""
        self._revision = revision
        self._depths = depths
        self._gives_tokens = tokens
        self._trainable_layers = trainable_layers
        self._lora_rank = lora_rank
        self._pooling = pooling
        self._prompt = prompt
        self._recipe: Recipe | None = None
        self._freeze = partial(FrozenEncoder, max_length=max_length, precision=precision)
        if self.is_named:
            self.choose(name)

    def choose(self, name: str) -> None:
        """Switch to the encoder with this name."""
        folder = Path(name).expanduser()
        if folder.is_dir():
            name = str(folder.absolute())
        self.name = name
        self.version, self.depth, self.token_width = describe(name, self._revision)
        self.start = self._count_frozen_layers()
        self.layers = sorted({max(1, round(depth * self.depth)) for depth in self._depths})
        self.exact_settings.update(encoder=name, revision=self.version)
        self._recipe = None

    def adopt(self, settings: Mapping[str, Any]) -> None:
        """Take a model's ``pooling`` and ``prompt``, where it has left those open."""
        if self._pooling == "auto":
            self._pooling = settings.get("pooling", "auto")
        if self._prompt is None:
            self._prompt = settings.get("prompt")
        self._recipe = None

    @property
    def recipe(self) -> Recipe:
        """What its authors meant, as far as the settings leave that to them. It is looked up when it is first read."""
        if self._recipe is None:
            self._recipe = self._find_recipe()
        return self._recipe

    @property
    def guessed_settings(self) -> dict[str, str]:
        """What it goes by in place of the settings that were left open, if the hub could not be asked about those."""
        guesses = {}
        if not self.recipe.is_known and self._pooling == "auto":
            guesses["pooling"] = "mean"
        if not self.recipe.is_known and self._prompt is None:
            guesses["prompt"] = self.recipe.prompt
        return guesses

    @property
    def width(self) -> int:
        """That of a pooled vector."""
        if self.recipe.head:
            return max(self.token_width, self.recipe.head.width)
        return self.token_width

    @property
    def frozen(self) -> FrozenEncoder:
        """The featurizer that runs the layers which never train."""
        cached_layers = tuple(layer for layer in self.layers if layer <= (self.start or 0))
        frozen = self._freeze(self.name, self.version, self._token_layer(), cached_layers, prompt=self.recipe.prompt)
        if self._pooling != "auto":
            return replace(frozen, pooling=self._pooling)
        if self.recipe.head:
            return replace(frozen, head=self.recipe.head, head_layer=self.depth, width=self.width)
        return frozen

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of an encoder that pools the same layers of the pretrained weights, with none left open."""
        frozen = self.frozen
        pooling = frozen.pooling
        if frozen.head:
            pooling = "auto"
        return {
            "name": self.name,
            "revision": self.version,
            "depths": list(self._depths) or [1.0],  # a model may read only tokens, which are the last layer's
            "pooling": pooling,
            "max_length": frozen.max_length,
            "precision": frozen.precision,
            "prompt": frozen.prompt,
        }

    def build(self) -> None:
        """Load the layers that train."""
        if not self.trains:
            return
        frozen = self.frozen
        self.top = load_layers(frozen.name, frozen.version, self.start)
        if self._lora_rank:
            add_adapters(self.top, self._lora_rank)
        if frozen.head:
            self.head = HeadLayers(frozen.name, frozen.version, frozen.head, frozen.prompt)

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
        live = [self._pool(layer, states[layer - below], mask) for layer in self.layers if layer > below]
        return Encoded(Ragged(states[-1][mask], tokens.lengths), torch.cat([pooled, *live], dim=1))

    def _find_recipe(self) -> Recipe:
        needs_head = self._pooling == "auto" and self.depth in self.layers
        if self._prompt is not None and not needs_head:
            return Recipe(self._prompt)
        recipe = recipe_of(self.name, self.version, self.token_width, needs_head)
        if self._prompt is not None:
            return recipe._replace(prompt=self._prompt)
        return recipe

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

    def _pool(self, layer: int, states: Tensor, mask: Tensor) -> Tensor:
        """Pool a layer's padded ``[B, T, D]`` states to ``[B, 1, width]``."""
        if self.head and layer == self.depth:
            vectors = self.head(states, mask)
        else:
            vectors = pool(states, mask, self.frozen.pooling)
        return widened(vectors, self.width)[:, None]
