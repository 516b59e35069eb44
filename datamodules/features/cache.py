"""Encoded texts on disk, in memory-mapped Arrow files that are written once and never changed."""

import hashlib
import json
import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout
from torch import Tensor

from datamodules.batches import Ragged
from datamodules.columns import Sequences
from datamodules.errors import InputError
from datamodules.storage import cache_folder, replacing, sweep_drafts

log = logging.getLogger(__name__)

KEY = "S16"
EDITION = 2
"""Part of every folder's name. Raise it when stored vectors may be wrong: the first held some of empty tokenizers."""


class Entry(NamedTuple):
    """A text's ``[T, D]`` float16 vectors, and whether the text was cut to fit the encoder."""

    vectors: Tensor
    cut: bool


def text_key(text: str) -> bytes:
    """Return the name that a text is stored under."""
    return hashlib.sha256(text.encode()).digest()[:16]


class Block(NamedTuple):
    """Entries laid end to end: ``[M]`` keys, ``[sum(T), ...]`` vectors, ``[M + 1]`` offsets and ``[M]`` cut flags."""

    keys: np.ndarray
    vectors: np.ndarray
    offsets: np.ndarray
    cut: np.ndarray

    @classmethod
    def of(cls, entries: Mapping[bytes, Entry]) -> "Block":
        vectors = Ragged.of([entry.vectors for entry in entries.values()])
        offsets = np.append(vectors.starts.numpy(), len(vectors.values))
        cut = np.array([entry.cut for entry in entries.values()])
        return cls(np.array(list(entries), KEY), vectors.values.numpy(), offsets, cut)


class Index:
    """Finds texts in blocks. It is a few arrays, so a million texts cost megabytes."""

    def __init__(self, blocks: list[Block]) -> None:
        self.vectors = [block.vectors for block in blocks]
        keys = np.concatenate([np.empty(0, KEY), *(block.keys for block in blocks)])
        places = [
            np.stack([np.full(len(block.keys), number), block.offsets[:-1], block.offsets[1:], block.cut], axis=1)
            for number, block in enumerate(blocks)
        ]
        # Where two runs wrote a text, the earlier block always counts.
        self._keys, first = np.unique(keys, return_index=True)
        self._places = np.concatenate([np.concatenate([np.empty((0, 4), int), *places])[first], [[-1] * 4]])

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return each key's block, start, stop and cut flag, ``[N, 4]``, or -1 for one that is not there."""
        first, after = (self._keys.searchsorted(keys, side) for side in ("left", "right"))
        return self._places[np.where(after > first, first, -1)]


def look_up(keys: np.ndarray, *indices: Index) -> tuple[Sequences, np.ndarray]:
    """Return the vectors of texts that are each in one of the indices, and whether each text was cut."""
    blocks: list[np.ndarray] = []
    places = np.full((len(keys), 4), -1)
    for index in indices:
        missing = places[:, 0] < 0
        found = index.find(keys[missing])
        found[found[:, 0] >= 0, 0] += len(blocks)
        places[missing] = found
        blocks += index.vectors
    assert (places[:, 0] >= 0).all()
    return Sequences(blocks, places[:, :3]), places[:, 3] == 1


class FeatureCache:
    """The texts encoded under one set of settings. Readers need no lock; a writer works within ``writing``."""

    def __init__(self, settings: Mapping[str, object]) -> None:
        name = hashlib.sha256(json.dumps([EDITION, settings], sort_keys=True).encode()).hexdigest()[:16]
        self.folder = cache_folder() / name
        self._job = ""
        self._blocks: dict[Path, Block] = {}

    @cached_property
    def index(self) -> Index:
        """What the folder held when this was first read, or when ``writing`` last began or ended."""
        paths = sorted(self.folder.glob("*.arrow"))
        self._blocks = {path: self._blocks.get(path) or _mapped(path) for path in paths}
        return Index(list(self._blocks.values()))

    @contextmanager
    def writing(self, keys: Iterable[bytes]) -> Iterator[None]:
        """Wait for any run that is writing these same texts, and take in what it wrote. Other runs go on."""
        self._job = hashlib.sha256(b"".join(sorted(keys))).hexdigest()[:16]
        lock = FileLock(self.folder / f"{self._job}.lock")
        try:
            held = lock.acquire(timeout=1)
        except Timeout:
            log.info("Waiting for another run that is encoding the same texts.")
            held = lock.acquire()
        with held:
            sweep_drafts(self.folder, f"*-{self._job}.arrow")
            vars(self).pop("index", None)
            yield
            vars(self).pop("index", None)

    def add(self, entries: Mapping[bytes, Entry]) -> None:
        """Store the entries that are new as one file, whole or not at all."""
        new = self.index.find(np.array(list(entries), KEY))[:, 0] < 0
        if not (entries := dict(compress(entries.items(), new))):
            return
        block = Block.of(entries)
        tokens = pa.FixedSizeListArray.from_arrays(block.vectors.ravel(), block.vectors.shape[1])
        shard = pa.record_batch(
            {
                "key": pa.array(list(entries), pa.binary(16)),
                "cut": block.cut,
                "vectors": pa.ListArray.from_arrays(block.offsets.tolist(), tokens),
            }
        )
        path = self.folder / f"{time.time_ns()}-{self._job}.arrow"
        with replacing(path) as draft, pa.ipc.new_file(str(draft), shard.schema) as writer:
            writer.write_batch(shard)


def _mapped(path: Path) -> Block:
    try:
        # The mapping outlives the descriptor, so thousands of files need none open.
        with pa.memory_map(str(path)) as file:
            shard = pa.ipc.open_file(file).get_batch(0)
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} is damaged: delete it, and its texts will be encoded again") from error
    tokens = shard["vectors"].values
    return Block(
        np.frombuffer(shard["key"].buffers()[1], KEY, len(shard)),
        tokens.values.to_numpy().reshape(len(tokens), -1),
        shard["vectors"].offsets.to_numpy(),
        shard["cut"].to_numpy(zero_copy_only=False),
    )
