"""Encoded texts on disk, in memory-mapped Arrow files that are written once and never changed."""

import hashlib
import json
import logging
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import torch
from filelock import FileLock, Timeout
from torch import Tensor

from datamodules.batches import Ragged
from datamodules.errors import InputError
from datamodules.storage import cache_folder, replacing, sweep_drafts

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """A text's ``[T, D]`` float16 vectors, and whether the text was cut to fit the encoder."""

    vectors: Tensor
    cut: bool


def text_key(text: str) -> bytes:
    """Return the name that a text is stored under."""
    return hashlib.sha256(text.encode()).digest()[:16]


class FeatureCache:
    """The texts encoded under one set of settings. Readers need no lock; a writer works within ``writing``."""

    def __init__(self, settings: Mapping[str, object]) -> None:
        name = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
        self.folder = cache_folder() / name
        self._job = ""
        self._shards: dict[Path, tuple[Tensor, list[int], list[bool]]] = {}
        self._places: dict[bytes, tuple[Path, int]] = {}
        self._map_new_files()

    def __contains__(self, key: bytes) -> bool:
        return key in self._places

    def __getitem__(self, key: bytes) -> Entry:
        path, row = self._places[key]
        vectors, offsets, cut = self._shards[path]
        return Entry(vectors[offsets[row] : offsets[row + 1]], cut[row])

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
            self._map_new_files()
            yield

    def add(self, entries: Mapping[bytes, Entry]) -> None:
        """Store the entries that are new as one file, whole or not at all."""
        entries = {key: entry for key, entry in entries.items() if key not in self}
        if not entries:
            return
        vectors = Ragged.of([entry.vectors for entry in entries.values()])
        tokens = pa.FixedSizeListArray.from_arrays(vectors.values.numpy().ravel(), vectors.values.shape[1])
        shard = pa.record_batch(
            {
                "key": pa.array(list(entries), pa.binary(16)),
                "cut": [entry.cut for entry in entries.values()],
                "vectors": pa.ListArray.from_arrays([*vectors.starts.tolist(), len(tokens)], tokens),
            }
        )
        path = self.folder / f"{time.time_ns()}-{self._job}.arrow"
        with replacing(path) as draft, pa.ipc.new_file(str(draft), shard.schema) as writer:
            writer.write_batch(shard)
        self._map(path)

    def _map_new_files(self) -> None:
        for path in sorted(set(self.folder.glob("*.arrow")) - self._shards.keys()):
            self._map(path)

    def _map(self, path: Path) -> None:
        try:
            # The mapping outlives the descriptor, so thousands of files need none open.
            with pa.memory_map(str(path)) as file:
                shard = pa.ipc.open_file(file).get_batch(0)
        except pa.ArrowInvalid as error:
            raise InputError(f"{path} is damaged: delete it, and its texts will be encoded again") from error
        tokens = shard["vectors"].values
        with warnings.catch_warnings(action="ignore"):  # torch has no read-only tensors; nothing writes to these
            vectors = torch.from_numpy(tokens.values.to_numpy().reshape(len(tokens), -1))
        self._shards[path] = (vectors, shard["vectors"].offsets.to_pylist(), shard["cut"].to_pylist())
        for row, key in enumerate(shard["key"].to_pylist()):
            self._places.setdefault(key, (path, row))  # where two runs wrote a text, the older file always counts
