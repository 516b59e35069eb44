"""Encoded texts on disk, in memory-mapped Arrow files that are never changed. Small ones are merged into new ones."""

import hashlib
import json
import logging
import os
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash
from filelock import FileLock, Timeout
from torch import Tensor

from datamodules.batches import Ragged
from datamodules.columns import Sequences
from rumorsift_core.bulk import rough_order, sorted_order
from rumorsift_core.storage import cache_folder, replacing, sweep_drafts

log = logging.getLogger(__name__)

KEY = "S16"
CHECKSUM = b"checksum"
EDITION = 3
"""Part of every folder's name. Raise it when stored vectors may be wrong, or their files change form."""
SMALL_BYTES, MAX_SMALL_FILES = 2**18, 32
"""Posts that arrive a few at a time would otherwise leave a file each, and a process can map only so many."""


class _DamagedError(Exception):
    """A file is not laid out as it was written."""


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

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        keys, vectors, _, cut = map(np.concatenate, zip(*blocks, strict=True))
        return cls(keys, vectors, np.concatenate([[0], *(np.diff(block.offsets) for block in blocks)]).cumsum(), cut)

    def checksum(self) -> bytes:
        digest = xxhash.xxh3_128()
        for part in (self.keys, self.vectors, self.offsets.astype(np.int64), self.cut):
            digest.update(np.ascontiguousarray(part).view(np.uint8).data)
        return digest.hexdigest().encode()


class Index:
    """Finds texts in blocks. It is a few arrays, so a million texts cost megabytes."""

    def __init__(self, blocks: list[Block]) -> None:
        self.vectors = [block.vectors for block in blocks]
        keys = np.concatenate([np.empty(0, KEY), *(block.keys for block in blocks)])
        places = [
            np.stack([np.full(len(block.keys), number), block.offsets[:-1], block.offsets[1:], block.cut], axis=1)
            for number, block in enumerate(blocks)
        ]
        order = sorted_order(keys)  # where two runs wrote a text, the earlier block comes first, and so counts
        self._keys = keys[order]
        self._places = np.concatenate([np.concatenate([np.empty((0, 4), int), *places]).take(order, 0), [[-1] * 4]])

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return each key's block, start, stop and cut flag, ``[N, 4]``, or -1 for one that is not there."""
        found = np.full(len(keys), -1)
        if len(self._keys):
            order = rough_order(keys)  # so that each search reads the part of the index that the last one did
            first = self._keys.searchsorted(sought := keys[order])
            found[order] = np.where(self._keys.take(first, mode="clip") == sought, first, -1)
        return self._places.take(found, 0)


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
    is_used = np.bincount(places[:, 0], minlength=len(blocks)) > 0  # the column need not keep the others mapped
    places[:, 0] = is_used.cumsum()[places[:, 0]] - 1
    return Sequences(list(compress(blocks, is_used)), places[:, :3].copy()), places[:, 3] == 1


class FeatureCache:
    """The texts encoded under one set of settings. Readers need no lock; a writer works within ``writing``."""

    def __init__(self, settings: Mapping[str, object]) -> None:
        name = hashlib.sha256(json.dumps([EDITION, settings], sort_keys=True).encode()).hexdigest()[:16]
        self.folder = cache_folder() / name
        self._job = ""
        self._blocks: dict[Path, Block] = {}
        self._unchecked: dict[Path, bytes] = {}
        """The recorded checksums of the files that no text has been wanted from yet."""
        self._damaged: set[Path] = set()
        self._index = Index([])

    @cached_property
    def index(self) -> Index:
        """What the folder held when this was first read, or when ``writing`` last began or ended."""
        while (paths := sorted(set(self.folder.glob("*.arrow")) - self._damaged)) != list(self._blocks):
            try:
                blocks = {path: self._blocks.get(path) or self._open(path) for path in paths}
            except FileNotFoundError:
                if all(map(os.path.lexists, paths)):  # or else another run has just merged some
                    raise
            else:
                self._blocks = {path: block for path, block in blocks.items() if block}
                self._index = Index(list(self._blocks.values()))
        return self._index

    def lacks(self, keys: np.ndarray) -> np.ndarray:
        """Return whether each text has yet to be encoded, ``[N]``. Those in a damaged file have."""
        while True:
            numbers = self.index.find(keys)[:, 0]
            is_wanted = np.bincount(numbers[numbers >= 0], minlength=len(self._blocks)) > 0
            if self._check(list(compress(self._blocks, is_wanted))):
                return numbers < 0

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
            self._merge_small_files()
            vars(self).pop("index", None)
        with suppress(OSError):  # a run that waited for it may have it now
            Path(lock.lock_file).unlink()

    def add(self, entries: Mapping[bytes, Entry]) -> None:
        """Store the entries that are new as one file, whole or not at all."""
        new = self.index.find(np.array(list(entries), KEY))[:, 0] < 0
        if not (entries := dict(compress(entries.items(), new))):
            return
        _write(self.folder / f"{time.time_ns()}-{self._job}.arrow", Block.of(entries))

    def _open(self, path: Path) -> Block | None:
        try:
            block, self._unchecked[path] = _mapped(path)
        except _DamagedError:
            self._discard(path)
            return None
        return block

    def _check(self, paths: Sequence[Path]) -> bool:
        """Discard those of the files whose contents have changed, and return whether all were sound."""
        for path in paths:
            recorded = self._unchecked.pop(path, None)
            if recorded is not None and recorded != self._blocks[path].checksum():
                self._discard(path)
        return self._damaged.isdisjoint(paths)

    def _discard(self, path: Path) -> None:
        log.warning(f"{path} is damaged, so its texts are encoded again.")
        self._damaged.add(path)
        vars(self).pop("index", None)
        with suppress(OSError):  # it may be another user's
            path.unlink()

    def _merge_small_files(self) -> None:
        """The merged file is whole before the others go, so that a kill or a reader at worst meets a text twice."""
        small = {path: block for path, block in self._blocks.items() if block.vectors.nbytes < SMALL_BYTES}
        if len(small) < MAX_SMALL_FILES:
            return
        paths = list(small)[: 2 * MAX_SMALL_FILES]
        # Another run may be at it, or the files may be another user's.
        with suppress(OSError), FileLock(self.folder / "merging.lock").acquire(blocking=False):
            if all(path.exists() for path in paths) and self._check(paths):
                sweep_drafts(self.folder, "*-merged.arrow")
                # The first one's time, since the earlier copy of a text counts.
                name = f"{paths[0].name.partition('-')[0]}-{uuid.uuid4().hex[:8]}-merged.arrow"
                _write(merged := self.folder / name, Block.joined([small[path] for path in paths]))
                try:
                    paths[0].unlink()
                except PermissionError:  # or every addition would leave another copy of them
                    paths = [merged]
                for path in paths:
                    path.unlink(missing_ok=True)


def _write(path: Path, block: Block) -> None:
    tokens = pa.FixedSizeListArray.from_arrays(block.vectors.ravel(), block.vectors.shape[1])
    shard = pa.record_batch(
        {
            "key": pa.FixedSizeBinaryArray.from_buffers(
                pa.binary(16), len(block.keys), [None, pa.py_buffer(block.keys.tobytes())]
            ),
            "cut": block.cut,
            "vectors": pa.ListArray.from_arrays(block.offsets.tolist(), tokens),
        },
        metadata={CHECKSUM: block.checksum()},
    )
    with replacing(path) as draft, pa.ipc.new_file(str(draft), shard.schema) as writer:
        writer.write_batch(shard)


def _mapped(path: Path) -> tuple[Block, bytes]:
    """Return a file's block and its recorded checksum, without reading the vectors."""
    # The mapping outlives the descriptor, so thousands of files need none open.
    with pa.memory_map(str(path)) as file:
        try:
            shard = pa.ipc.open_file(file).get_batch(0)
            shard.validate(full=True)
            tokens = shard["vectors"].values
            block = Block(
                np.frombuffer(shard["key"].buffers()[1], KEY, len(shard)),
                tokens.values.to_numpy().reshape(len(tokens), -1),
                shard["vectors"].offsets.to_numpy(),
                shard["cut"].to_numpy(zero_copy_only=False),
            )
            checksum = shard.schema.metadata[CHECKSUM]
        except Exception as error:  # what is raised depends on which bytes were hit
            raise _DamagedError from error
    # A small file may be merged away, and neither Windows nor NFS lets a mapping outlive its file.
    if block.vectors.nbytes < SMALL_BYTES:
        block = Block(*map(np.copy, block))
    return block, checksum
