"""A frozen encoder, run once for each distinct text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, groupby
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from datamodules.batches import Column, Features
from datamodules.columns import Pooled, Sequences
from datamodules.features.arithmetic import Arithmetic, Precision, fastest_arithmetic, in_arithmetic
from datamodules.features.cache import KEY, Block, Entry, FeatureCache, Index, look_up, text_key
from datamodules.features.eight_bits import ACCURATE_IN_EIGHT_BITS
from datamodules.features.pieces import later_pieces, with_later_pieces
from datamodules.features.pretrained import hidden_states, load_layers, load_tokenizer, positions
from rumorsift_core.errors import require

Pooling = Literal["mean", "cls"]
View = tuple[int, Pooling | None]
"""A layer, pooled or with all its tokens."""

TOKENS_PER_BATCH = {"cpu": 1024, "other": 16384}
BATCHES_PER_FILE = 24
# Tokenising a whole book to keep its first lines is slow; no real text has tokens this long on average.
CHARACTERS_PER_TOKEN = 32


@dataclass(frozen=True)
class FrozenEncoder:
    """The part of an encoder that never trains. It gives the columns ``tokens`` and ``pooled``.

    Attributes:
        name: A name on the Hugging Face hub, or a folder.
        version: The exact commit or checksum.
        token_layer: The layer whose token vectors are kept, or ``ids`` for the tokens themselves, or None.
        pooled_layers: The layers that are kept as one vector a text.
        pooling: How those vectors are made.
        max_length: Texts are cut to this many tokens.
        precision: The arithmetic of the encoder. auto is the run's, or else the device's fastest in floating point.
            Results are stored in float16.
        pieces: The lowest pooled layer reads this many pieces of a text that is cut, and gives their mean.
    """

    name: str
    version: str
    token_layer: int | Literal["ids"] | None
    pooled_layers: tuple[int, ...]
    pooling: Pooling = "mean"
    max_length: int = 128
    precision: Precision = "auto"
    pieces: int = 1

    def __call__(self, texts: Sequence[str], device: torch.device) -> Features:
        return Encoding(self, device)(texts)

    def within(self, arithmetic: Arithmetic | None) -> "FrozenEncoder":
        """Return it as a run with this arithmetic uses it. Only some encoders' vectors survive 8 bits."""
        if self.precision != "auto" or arithmetic is None:
            return self
        if arithmetic == "int8" and self.name not in ACCURATE_IN_EIGHT_BITS:
            return replace(self, precision="float32")
        return replace(self, precision=arithmetic)


class Encoding:
    """An encoder at work on a device. It loads its weights once, and only for a text that the cache lacks.

    Args:
        encoder: The settings.
        device: Where it runs.
        store: Whether new texts go into the cache, or are held only as long as their features are.
        progress: Told the share of the new texts that is done.
    """

    def __init__(
        self,
        encoder: FrozenEncoder,
        device: torch.device,
        store: bool = True,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        self.encoder, self.device, self.store, self.progress = encoder, device, store, progress
        self.precision = fastest_arithmetic(device) if encoder.precision == "auto" else encoder.precision
        views: list[View] = [(layer, encoder.pooling) for layer in encoder.pooled_layers]
        if isinstance(encoder.token_layer, int):
            views.append((encoder.token_layer, None))
        settings = {"version": encoder.version, "max_length": encoder.max_length, "precision": self.precision}
        # Models share the views that they have in common.
        self.caches = {view: FeatureCache(settings | {"name": encoder.name, "view": view}) for view in views}

    def __call__(self, texts: Sequence[str], device: torch.device | None = None) -> Features:
        with torch.autocast(self.device.type, enabled=False):  # the cache must hold the arithmetic that it is named for
            return self._features(texts)

    def count_lacking(self, texts: Iterable[str]) -> int:
        """Return how many of the distinct texts it would have to encode."""
        return int(self._lacking(np.array(list(set(map(text_key, texts))), KEY)).sum())

    @cached_property
    def tokenizer(self) -> Any:
        encoder = self.encoder
        tokenizer = load_tokenizer(encoder.name, encoder.version)
        limit = min(tokenizer.model_max_length, positions(encoder.name, encoder.version))
        require(
            encoder.max_length <= limit,
            f"model.max_length is {encoder.max_length}, but {encoder.name} reads {limit} tokens",
        )
        return tokenizer

    @cached_property
    def model(self) -> nn.Module:
        layers = load_layers(self.encoder.name, self.encoder.version, None, max(layer for layer, _ in self.caches))
        return in_arithmetic(layers, self.precision, self.device)

    @cached_property
    def _of_pieces(self) -> "Encoding":
        """The lowest layer costs the least, and gains as much from the rest of a text as all of them do."""
        lowest = replace(self.encoder, token_layer=None, pooled_layers=self.encoder.pooled_layers[:1], pieces=1)
        return Encoding(lowest, self.device, self.store)

    def _features(self, texts: Sequence[str]) -> Features:
        encoder, names = self.encoder, [text_key(text) for text in texts]
        keys = np.array(names, KEY)
        columns: dict[str, Column] = {}
        if encoder.token_layer == "ids":
            tokens = self._tokenise(dict(zip(names, texts, strict=True)))
            columns["tokens"], cut = look_up(keys, Index([Block.of(tokens)]))
        else:
            unstored, layers = self._encode(keys, names, texts), []
            for view, cache in self.caches.items():
                column, cut = look_up(keys, cache.index, Index(unstored[view]))
                if view[1] is None:
                    columns["tokens"] = column
                else:
                    layers.append(column)
            if layers:
                columns["pooled"] = Pooled([self._read_on(layers[0], texts, cut), *layers[1:]])
        fate = (
            f"are longer, and are read in up to {encoder.pieces} pieces"
            if encoder.pieces > 1 and cut.any()
            else "were cut"
        )
        note = f"{encoder.name} reads {encoder.max_length} tokens: {cut.mean():.1%} of the texts {fate}."
        return Features(columns, (note,))

    def _read_on(self, openings: Sequences, texts: Sequence[str], cut: np.ndarray) -> Sequences:
        count, length = self.encoder.pieces, self.encoder.max_length
        if count == 1 or not cut.any():
            return openings
        pieces = [later_pieces(text, count, length) if is_cut else () for text, is_cut in zip(texts, cut, strict=True)]
        self._of_pieces.progress = self.progress
        return with_later_pieces(openings, pieces, lambda own: self._of_pieces(own).columns["pooled"], length)

    def _lacking(self, keys: np.ndarray) -> np.ndarray:
        return np.any([cache.lacks(keys) for cache in self.caches.values()], axis=0)

    def _encode(self, keys: np.ndarray, names: list[bytes], texts: Sequence[str]) -> dict[View, list[Block]]:
        """Encode the texts that a cache lacks. Return the blocks that were not stored."""

        def missing() -> dict[bytes, str]:
            return dict(compress(zip(names, texts, strict=True), self._lacking(keys)))

        unstored: dict[View, list[Block]] = {view: [] for view in self.caches}
        with ExitStack() as locks:
            if (remaining := missing()) and self.store:
                for cache in sorted(self.caches.values(), key=lambda cache: cache.folder):  # one order: no deadlock
                    locks.enter_context(cache.writing(set(names)))
                remaining = missing()
            for finished in self._files(remaining):
                for view, entries in finished.items():
                    if self.store:
                        self.caches[view].add(entries)
                    else:
                        unstored[view].append(Block.of(entries))
        return unstored

    def _tokenise(self, texts: Mapping[bytes, str]) -> dict[bytes, Entry]:
        length = self.encoder.max_length
        limit = length * CHARACTERS_PER_TOKEN
        keys, entries = list(texts), {}
        for start in range(0, len(keys), 1024):
            chunk = keys[start : start + 1024]
            openings = [texts[key][:limit] for key in chunk]
            tokens = self.tokenizer(openings, truncation=True, max_length=length)
            if tokens.encodings:
                overflows = [bool(encoding.overflowing) for encoding in tokens.encodings]
            else:  # a tokenizer written in Python, such as BERTweet's, does not say what it cut
                overflows = [len(ids) > length for ids in self.tokenizer(openings, verbose=False)["input_ids"]]
            for key, ids, overflow in zip(chunk, tokens["input_ids"], overflows, strict=True):
                entries[key] = Entry(torch.tensor(ids), overflow or len(texts[key]) > limit)
        return entries

    @torch.no_grad()
    def _files(self, texts: Mapping[bytes, str]) -> Iterator[dict[View, dict[bytes, Entry]]]:
        """Yield a file's worth of entries at a time, for every view."""
        tokens, done = self._tokenise(texts), 0
        budget = TOKENS_PER_BATCH.get(self.device.type, TOKENS_PER_BATCH["other"])
        parts = 2 if self.precision == "int8" else 1  # its extra passes are quick only within the processor's cache
        budget, per_file = budget // parts, BATCHES_PER_FILE * parts
        batches, total = list(_equal_length_batches(tokens, budget)), sum(len(e.vectors) for e in tokens.values())
        quiet = None if texts and self.store else True
        with tqdm(total=total, desc="Encoding", unit="token", leave=False, disable=quiet) as bar:
            for start in range(0, len(batches), per_file):
                finished: dict[View, dict[bytes, Entry]] = {view: {} for view in self.caches}
                for keys in batches[start : start + per_file]:
                    ids = torch.stack([tokens[key].vectors for key in keys]).to(self.device)
                    states = hidden_states(self.model, input_ids=ids)
                    for (layer, pooling), entries in finished.items():
                        vectors = _reduce(states[layer].float(), pooling).half().cpu()
                        require(vectors.isfinite().all(), f"The encoder {self.encoder.name!r} overflows float16")
                        entries |= {key: Entry(vectors[row], tokens[key].cut) for row, key in enumerate(keys)}
                    done += ids.numel()
                    bar.update(ids.numel())
                    if self.progress:
                        self.progress(done / total)
                yield finished


def _reduce(states: Tensor, pooling: Pooling | None) -> Tensor:
    """Pool unpadded ``[B, T, D]`` states to ``[B, 1, D]``."""
    if pooling is None:
        return states
    return states.mean(dim=1, keepdim=True) if pooling == "mean" else states[:, :1]


def _equal_length_batches(tokens: Mapping[bytes, Entry], budget: int) -> Iterator[list[bytes]]:
    """Yield batches that need no padding.

    Rounding depends on a text's batch. Files hold whole batches and are written in this order, so the texts
    that a kill leaves over form the same batches again.
    """
    order = sorted(tokens, key=lambda key: (-len(tokens[key].vectors), key))
    for length, group in groupby(order, key=lambda key: len(tokens[key].vectors)):
        keys, size = list(group), max(1, budget // length)
        yield from (keys[start : start + size] for start in range(0, len(keys), size))
