"""A frozen encoder, run once for each distinct text."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

import torch
from torch import Tensor
from tqdm.auto import tqdm

from datamodules.batches import Column, Features, Sequences
from datamodules.errors import require
from datamodules.features.cache import Entry, FeatureCache, text_key
from datamodules.features.pretrained import load_layers, load_tokenizer

Precision = Literal["auto", "bfloat16", "float32"]
Pooling = Literal["mean", "cls"]
View = tuple[int, Pooling | None]
"""A layer, pooled or with all its tokens."""

TOKENS_PER_BATCH = {"cpu": 1024, "other": 16384}
BATCHES_PER_FILE = 24
# Tokenising a whole book to keep its first lines is slow; no real text has tokens this long on average.
CHARACTERS_PER_TOKEN = 32


def best_precision(device: torch.device) -> Precision:
    """Return bfloat16 where the hardware computes in it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
        native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return "bfloat16" if native else "float32"


class PooledColumn:
    """Each post's pooled vector from several layers, ``[layers, D]``."""

    def __init__(self, layers: Sequence[Sequences]) -> None:
        self.layers = layers

    def __getitem__(self, rows: Tensor) -> Tensor:
        return torch.stack([layer[rows].values for layer in self.layers], dim=1)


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
        precision: The arithmetic of the encoder. Results are stored in float16 either way.
    """

    name: str
    version: str
    token_layer: int | Literal["ids"] | None
    pooled_layers: tuple[int, ...]
    pooling: Pooling = "mean"
    max_length: int = 128
    precision: Precision = "auto"

    def __call__(self, texts: Sequence[str], device: torch.device) -> Features:
        keys = [text_key(text) for text in texts]
        distinct = dict(zip(keys, texts, strict=True))

        def column(entries: FeatureCache | Mapping[bytes, Entry]) -> Sequences:
            return Sequences([entries[key].vectors for key in keys])  # views: nothing is read before a batch needs it

        columns: dict[str, Column] = {}
        entries: FeatureCache | Mapping[bytes, Entry]
        if self.token_layer == "ids":
            entries = self._tokenise(distinct)
            columns["tokens"] = column(entries)
        else:
            caches = self._encode(distinct, device)
            entries = next(iter(caches.values()))
            if self.token_layer is not None:
                columns["tokens"] = column(caches[self.token_layer, None])
            if self.pooled_layers:
                columns["pooled"] = PooledColumn([column(caches[layer, self.pooling]) for layer in self.pooled_layers])
        cut = sum(entries[key].cut for key in keys) / len(keys)
        return Features(columns, (f"{self.name} reads {self.max_length} tokens: {cut:.1%} of the texts were cut.",))

    def _encode(self, texts: Mapping[bytes, str], device: torch.device) -> dict[View, FeatureCache]:
        """Return a cache for each view, with every text in it. Models share the views that they have in common."""
        precision = best_precision(device) if self.precision == "auto" else self.precision
        views: list[View] = [(layer, self.pooling) for layer in self.pooled_layers]
        if isinstance(self.token_layer, int):
            views.append((self.token_layer, None))
        settings = {"version": self.version, "max_length": self.max_length, "precision": precision}
        caches = {view: FeatureCache(settings | {"name": self.name, "view": view}) for view in views}

        def missing() -> dict[bytes, str]:
            return {key: text for key, text in texts.items() if any(key not in cache for cache in caches.values())}

        if missing():
            with ExitStack() as locks:
                for cache in sorted(caches.values(), key=lambda cache: cache.folder):  # one order: no deadlock
                    locks.enter_context(cache.writing(texts))
                if remaining := missing():
                    self._fill(caches, self._tokenise(remaining), device, getattr(torch, precision))
        return caches

    def _tokenise(self, texts: Mapping[bytes, str]) -> dict[bytes, Entry]:
        tokenizer: Any = load_tokenizer(self.name, self.version)
        require(
            self.max_length <= tokenizer.model_max_length,
            f"model.max_length is {self.max_length}, but {self.name} reads {tokenizer.model_max_length} tokens",
        )
        limit = self.max_length * CHARACTERS_PER_TOKEN
        keys, entries = list(texts), {}
        for start in range(0, len(keys), 1024):
            chunk = keys[start : start + 1024]
            tokens = tokenizer([texts[key][:limit] for key in chunk], truncation=True, max_length=self.max_length)
            for key, encoding in zip(chunk, tokens.encodings, strict=True):
                cut = bool(encoding.overflowing) or len(texts[key]) > limit
                entries[key] = Entry(torch.tensor(encoding.ids), cut)
        return entries

    @torch.no_grad()
    def _fill(
        self,
        caches: Mapping[View, FeatureCache],
        tokens: Mapping[bytes, Entry],
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        model = load_layers(self.name, self.version, None, max(layer for layer, _ in caches)).to(device, dtype)
        batches = list(_equal_length_batches(tokens, TOKENS_PER_BATCH.get(device.type, TOKENS_PER_BATCH["other"])))
        with tqdm(total=len(tokens), desc="Encoding", unit="post", leave=False, disable=None) as progress:
            for start in range(0, len(batches), BATCHES_PER_FILE):
                finished: dict[View, dict[bytes, Entry]] = {view: {} for view in caches}
                for keys in batches[start : start + BATCHES_PER_FILE]:
                    ids = torch.stack([tokens[key].vectors for key in keys]).to(device)
                    output = model(input_ids=ids, output_hidden_states=True)
                    states = output.hidden_states or [output.last_hidden_state]  # the embeddings alone have none
                    for (layer, pooling), entries in finished.items():
                        vectors = _reduce(states[layer].float(), pooling).half().cpu()
                        require(vectors.isfinite().all(), f"The encoder {self.name!r} overflows float16")
                        entries |= {key: Entry(vectors[row], tokens[key].cut) for row, key in enumerate(keys)}
                    progress.update(len(keys))
                for view, entries in finished.items():
                    caches[view].add(entries)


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
