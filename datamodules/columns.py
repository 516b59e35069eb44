"""How a feature of many posts is held."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from datamodules.batches import Column, Ragged
from datamodules.scattered import ScatteredVectors

SAMPLE = 256
CHUNK = 1024
Lot = tuple[int, Mapping[str, Column]]
"""A number of posts, and their columns."""


class Sequences:
    """A sequence for each post, left where it lies until a batch needs it.

    Args:
        blocks: Arrays of sequences laid end to end, which may be memory-mapped.
        places: ``[N, 3]``: each post's block, and its start and stop there.
    """

    def __init__(self, blocks: Sequence[np.ndarray], places: np.ndarray) -> None:
        self.blocks = blocks
        self.places = places
        self.lengths = torch.from_numpy(places[:, 2] - places[:, 1]).long()

    @classmethod
    def of(cls, values: np.ndarray, offsets: np.ndarray) -> Self:
        """Make one from a single block and the ``[N + 1]`` edges of its sequences."""
        starts = offsets[:-1]
        stops = offsets[1:]
        return cls([values], np.stack([np.zeros_like(starts), starts, stops], axis=1))

    def __getitem__(self, rows: Tensor) -> Ragged:
        # Three lists: one for each post would have the garbage collector walk a large pool again and again.
        numbers, starts, stops = self.places[rows.numpy()].T.tolist()
        places = zip(numbers, starts, stops, strict=True)
        pieces = [self.blocks[number][start:stop] for number, start, stop in places]
        return Ragged(torch.from_numpy(np.concatenate(pieces)), self.lengths[rows])


class Pooled:
    """Each post's pooled vector from several layers, ``[layers, D]``. The ``layers`` must not change."""

    def __init__(self, layers: Sequence[Sequences]) -> None:
        self.layers = layers

    def __getitem__(self, rows: Tensor) -> Tensor:
        return torch.from_numpy(self._vectors.take(rows.numpy()))

    def __reduce__(self) -> tuple[type, tuple[Sequence[Sequences]]]:
        return Pooled, (self.layers,)  # a copy makes its views anew

    @cached_property
    def _vectors(self) -> ScatteredVectors:
        blocks: list[np.ndarray] = []
        positions = []
        for layer in self.layers:
            numbers, starts, _ = layer.places.T
            sizes = np.array([len(block) for block in layer.blocks])
            assert (starts < sizes[numbers]).all()
            block_starts = sum(len(block) for block in blocks) + sizes.cumsum() - sizes
            positions.append(block_starts[numbers] + starts)
            blocks += layer.blocks
        return ScatteredVectors(blocks, np.stack(positions, axis=1))


class Strings:
    """A text for each post, such as its own or its id, as an array of objects."""

    def __init__(self, texts: Sequence[str | None]) -> None:
        self.texts = np.array(texts, dtype=object)

    def __getitem__(self, rows: Tensor) -> np.ndarray:
        return self.texts[rows.numpy()]


class SparseRows:
    """A sparse ``[N, D]`` matrix, of which only a batch is ever dense."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = csr_array(matrix, dtype=np.float32)

    def __getitem__(self, rows: Tensor) -> Tensor:
        return torch.from_numpy(self.matrix[rows.numpy()].toarray())


class Packed:
    """A sequence for each post in one tensor, from which a device gathers a batch by itself."""

    def __init__(self, whole: Ragged) -> None:
        self.values = whole.values
        self.lengths = whole.lengths
        self.starts = whole.starts

    def __getitem__(self, rows: Tensor) -> Ragged:
        return Ragged(self.values, self.lengths).take(rows, self.starts)


class Joined:
    """One feature of posts that arrived at different times, each lot in a column of its own."""

    def __init__(self, parts: Sequence[Column], sizes: Sequence[int]) -> None:
        self.parts = parts
        self.starts = torch.tensor([0, *sizes[:-1]]).cumsum(0)

    @property
    def lengths(self) -> Tensor:
        return torch.cat([part.lengths.cpu() for part in cast(list[Sequences], self.parts)])

    def __getitem__(self, rows: Tensor) -> Tensor | Ragged | np.ndarray:
        lots = torch.bucketize(rows, self.starts, right=True) - 1
        pieces: list[Any] = []
        for lot in lots.unique().tolist():
            rows_in_lot = rows[lots == lot] - self.starts[lot]
            pieces.append(self.parts[lot][rows_in_lot])
        # The pieces hold the rows lot by lot, and this puts them back as they were asked for.
        order = lots.argsort(stable=True).argsort()
        if isinstance(pieces[0], np.ndarray):
            return np.concatenate(pieces)[order.numpy()]
        if isinstance(pieces[0], Ragged):
            return _packed_together(pieces)[order]
        return _together(pieces)[order]


class Stretch:
    """A column's rows from ``start`` to ``stop``, counted from 0."""

    def __init__(self, whole: Column, start: int, stop: int) -> None:
        self.whole = whole
        self.start = start
        self.stop = stop

    @property
    def lengths(self) -> Tensor:
        return cast(Sequences, self.whole).lengths[self.start : self.stop]

    def __getitem__(self, rows: Tensor) -> Tensor | Ragged | np.ndarray:
        return self.whole[rows + self.start]


def stretch(column: Column, start: int, stop: int) -> Column:
    """Return those rows of a column. A tensor stays one, since a model's ``prepare`` may compute with it whole."""
    if isinstance(column, Tensor):
        return column[start:stop]
    return Stretch(column, start, stop)


def with_lot(lots: Sequence[Lot], new: Lot) -> list[Lot]:
    """Add a lot, and merge the last ones while they are of like size, so that N posts are in at most log N lots."""
    lots = [*lots, new]
    while len(lots) > 1:
        earlier_size, _ = lots[-2]
        later_size, _ = lots[-1]
        if earlier_size > 2 * later_size:
            break
        lots[-2:] = [merged(lots[-2:])]
    return lots


def merged(lots: Sequence[Lot]) -> Lot:
    """Return lots as one. Sequences stay where they lie, since they may be larger than memory."""
    sizes = [size for size, _ in lots]
    columns = {name: _merged_column(parts, sizes) for name, parts in _parts_by_name(lots).items()}
    return sum(sizes), columns


def joined(lots: Sequence[Lot]) -> Mapping[str, Column]:
    """Return the columns of several lots of posts as if they were of one."""
    if len(lots) == 1:
        _, columns = lots[0]
        return columns
    sizes = [size for size, _ in lots]
    return {name: Joined(parts, sizes) for name, parts in _parts_by_name(lots).items()}


def _parts_by_name(lots: Sequence[Lot]) -> dict[str, list[Column]]:
    _, first_columns = lots[0]
    parts = {}
    for name in first_columns:
        parts[name] = [columns[name] for _, columns in lots]
    return parts


def _merged_column(parts: Sequence[Any], sizes: Sequence[int]) -> Column:
    kinds = {type(part) for part in parts}
    if len(kinds) > 1:
        return Joined(parts, sizes)
    match parts[0]:
        case Tensor():
            return _together(parts)
        case Sequences():
            return _merged_sequences(parts)
        case Pooled():
            parts_by_layer = zip(*[part.layers for part in parts], strict=True)
            return Pooled([_merged_sequences(layer_parts) for layer_parts in parts_by_layer])
        case Packed():
            return _packed_together(parts)
        case Strings():
            return Strings(np.concatenate([part.texts for part in parts]).tolist())
    return Joined(parts, sizes)


def _merged_sequences(parts: Sequence[Sequences]) -> Sequences:
    blocks: list[np.ndarray] = []
    places = []
    for part in parts:
        renumbered = part.places.copy()
        renumbered[:, 0] += len(blocks)
        places.append(renumbered)
        blocks += part.blocks
    return Sequences(blocks, np.concatenate(places))


def _packed_together(parts: Sequence[Ragged | Packed]) -> Packed:
    values = _together([part.values for part in parts])
    lengths = _together([part.lengths for part in parts])
    return Packed(Ragged(values, lengths))


def _together(pieces: Sequence[Tensor]) -> Tensor:
    return torch.cat([piece.to(pieces[0].device) for piece in pieces])  # a GPU may have had room for only some


def resident(columns: Mapping[str, Column], posts: int, device: torch.device, room: int) -> dict[str, Column]:
    """Copy to ``device`` each column that fits in what is left of ``room`` bytes, so that no batch need travel."""
    moved = dict(columns)
    all_rows = torch.arange(posts)
    sample_rows = all_rows[:: max(1, posts // SAMPLE)]
    for name, column in columns.items():
        sample = column[sample_rows]
        if isinstance(sample, np.ndarray):  # texts stay on the host
            continue
        if isinstance(sample, Ragged):
            sample = sample.values
        size = sample.nbytes * posts // len(sample_rows)
        if size <= room:
            room -= size
            moved[name] = _on_device(column, all_rows, device)
    return moved


def _on_device(column: Column, all_rows: Tensor, device: torch.device) -> Column:
    """Copy a chunk at a time, as the host may have less memory than the device."""
    chunks: list[Any] = []
    for rows in all_rows.split(CHUNK):
        chunk = column[rows]
        if isinstance(chunk, Ragged):
            chunks.append(Ragged(chunk.values.to(device), chunk.lengths.to(device)))
        else:
            chunks.append(cast(Tensor, chunk).to(device))
    if isinstance(chunks[0], Ragged):
        return _packed_together(chunks)
    return torch.cat(chunks)
