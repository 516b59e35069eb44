"""How a feature of many posts is held."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from torch import Tensor

from datamodules.batches import Column, Ragged

SAMPLE, CHUNK = 256, 1024
Lot = tuple[int, Mapping[str, Column]]
"""A number of posts, and their columns."""


class Sequences:
    """A sequence for each post, left where it lies until a batch needs it.

    Args:
        blocks: Arrays of sequences laid end to end, which may be memory-mapped.
        places: ``[N, 3]``: each post's block, and its start and stop there.
    """

    def __init__(self, blocks: Sequence[np.ndarray], places: np.ndarray) -> None:
        self.blocks, self.places = blocks, places
        self.lengths = torch.from_numpy(places[:, 2] - places[:, 1]).long()

    @classmethod
    def of(cls, values: np.ndarray, offsets: np.ndarray) -> Self:
        """Make one from a single block and the ``[N + 1]`` edges of its sequences."""
        return cls([values], np.stack([np.zeros_like(offsets[1:]), offsets[:-1], offsets[1:]], axis=1))

    def __getitem__(self, rows: Tensor) -> Ragged:
        # Three lists: one for each post would have the garbage collector walk a large pool again and again.
        places = zip(*self.places[rows.numpy()].T.tolist(), strict=True)
        pieces = [self.blocks[block][start:stop] for block, start, stop in places]
        return Ragged(torch.from_numpy(np.concatenate(pieces)), self.lengths[rows])


class Pooled:
    """Each post's pooled vector from several layers, ``[layers, D]``.

    A batch's vectors lie in hundreds of blocks. A slice for each would double a round's time, and costs more for each
    post the more blocks there are. So they are copied in one step, by their distances in bytes from the block that is
    first in memory. The ``layers`` keep every block alive, and must not change.
    """

    def __init__(self, layers: Sequence[Sequences]) -> None:
        self.layers = layers

    @cached_property
    def _distances(self) -> tuple[np.ndarray, np.ndarray, int]:
        """The vector that is first in memory, each one's distance from it, ``[N, layers]``, and the greatest."""
        first = min((block[0] for layer in self.layers for block in layer.blocks), key=lambda own: own.ctypes.data)
        distances = []
        for layer in self.layers:
            blocks, rows, _ = layer.places.T
            # These checks keep every read inside a block.
            assert all(own.flags.c_contiguous and own[0].nbytes == first.nbytes for own in layer.blocks)
            assert ((rows >= 0) & (rows < np.take([len(own) for own in layer.blocks], blocks))).all()
            starts = np.array([own.ctypes.data - first.ctypes.data for own in layer.blocks])
            distances.append(starts[blocks] + rows.astype(np.int64) * first.nbytes)
        return first, np.stack(distances, axis=1), int(np.max(distances))

    def __getitem__(self, rows: Tensor) -> Tensor:
        first, distances, greatest = self._distances
        item, own = first.view(f"V{first.nbytes}"), distances.take(rows.numpy(), 0)[..., None]
        # The view spans the gaps between the blocks. Only index it: to print, copy or ``take`` it would read those.
        return torch.from_numpy(as_strided(item, (greatest + 1,), (1,), writeable=False)[own].view(first.dtype))

    def __reduce__(self) -> tuple[type, tuple[Sequence[Sequences]]]:
        return Pooled, (self.layers,)  # a copy's blocks lie elsewhere


class Strings:
    """Each post's text, as an array of objects."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = np.array(texts, dtype=object)

    def __getitem__(self, rows: Tensor) -> np.ndarray:
        return self.texts[rows.numpy()]


class Packed:
    """A sequence for each post in one tensor, from which a device gathers a batch by itself."""

    def __init__(self, whole: Ragged) -> None:
        self.values, self.lengths, self.starts = whole.values, whole.lengths, whole.starts

    def __getitem__(self, rows: Tensor) -> Ragged:
        lengths = self.lengths[rows]
        shifts = (self.starts[rows] - lengths.cumsum(0) + lengths).repeat_interleave(lengths)
        return Ragged(self.values[shifts + torch.arange(len(shifts), device=shifts.device)], lengths)


class Joined:
    """One feature of posts that arrived at different times, each lot in a column of its own."""

    def __init__(self, parts: Sequence[Column], sizes: Sequence[int]) -> None:
        self.parts, self.starts = parts, torch.tensor([0, *sizes[:-1]]).cumsum(0)

    @property
    def lengths(self) -> Tensor:
        return torch.cat([part.lengths.cpu() for part in cast(list[Sequences], self.parts)])

    def __getitem__(self, rows: Tensor) -> Tensor | Ragged | np.ndarray:
        lots = torch.bucketize(rows, self.starts, right=True) - 1
        pieces: list[Any] = [self.parts[lot][rows[lots == lot] - self.starts[lot]] for lot in lots.unique().tolist()]
        back = lots.argsort(stable=True).argsort()
        if isinstance(pieces[0], np.ndarray):
            return np.concatenate(pieces)[back.numpy()]
        if isinstance(pieces[0], Ragged):
            return Packed(Ragged(*map(_together, zip(*pieces, strict=True))))[back]
        return _together(pieces)[back]


class Stretch:
    """A column's rows from ``start`` to ``stop``, counted from 0."""

    def __init__(self, whole: Column, start: int, stop: int) -> None:
        self.whole, self.start, self.stop = whole, start, stop

    @property
    def lengths(self) -> Tensor:
        return cast(Sequences, self.whole).lengths[self.start : self.stop]

    def __getitem__(self, rows: Tensor) -> Tensor | Ragged | np.ndarray:
        return self.whole[rows + self.start]


def stretch(column: Column, start: int, stop: int) -> Column:
    """Return those rows of a column. A tensor stays one, since a model's ``prepare`` may compute with it whole."""
    return column[start:stop] if isinstance(column, Tensor) else Stretch(column, start, stop)


def with_lot(lots: Sequence[Lot], new: Lot) -> list[Lot]:
    """Add a lot, and merge the last ones while they are of like size, so that N posts are in at most log N lots."""
    lots = [*lots, new]
    while len(lots) > 1 and lots[-2][0] <= 2 * lots[-1][0]:
        lots[-2:] = [merged(lots[-2:])]
    return lots


def merged(lots: Sequence[Lot]) -> Lot:
    """Return lots as one. Sequences stay where they lie, since they may be larger than memory."""
    sizes, columns = zip(*lots, strict=True)
    return sum(sizes), {name: _merged([own[name] for own in columns], sizes) for name in columns[0]}


def _merged(parts: Sequence[Any], sizes: Sequence[int]) -> Any:
    match parts[0] if len({type(part) for part in parts}) == 1 else None:
        case Tensor():
            return _together(parts)
        case Sequences():
            places = np.concatenate([part.places for part in parts])
            places[:, 0] += np.cumsum([0, *(len(part.blocks) for part in parts[:-1])]).repeat(sizes)
            return Sequences([block for part in parts for block in part.blocks], places)
        case Pooled():
            return Pooled([_merged(own, sizes) for own in zip(*(part.layers for part in parts), strict=True)])
        case Packed():
            values, lengths = zip(*((part.values, part.lengths) for part in parts), strict=True)
            return Packed(Ragged(_together(values), _together(lengths)))
        case Strings():
            return Strings([text for part in parts for text in part.texts])
    return Joined(parts, sizes)


def joined(lots: Sequence[Lot]) -> Mapping[str, Column]:
    """Return the columns of several lots of posts as if they were of one."""
    sizes, columns = zip(*lots, strict=True)
    return (
        columns[0] if len(lots) == 1 else {name: Joined([own[name] for own in columns], sizes) for name in columns[0]}
    )


def _together(pieces: Sequence[Tensor]) -> Tensor:
    return torch.cat([piece.to(pieces[0].device) for piece in pieces])  # a GPU may have had room for only some


def resident(columns: Mapping[str, Column], posts: int, device: torch.device, room: int) -> dict[str, Column]:
    """Copy to ``device`` each column that fits in what is left of ``room`` bytes, so that no batch need travel."""
    moved, everything = dict(columns), torch.arange(posts)
    sample = everything[:: max(1, posts // SAMPLE)]
    for name, column in columns.items():
        some = column[sample]
        size = (some.values if isinstance(some, Ragged) else some).nbytes * posts // len(sample)
        if not isinstance(some, np.ndarray) and size <= room:
            room -= size
            # A chunk at a time, as the host may have less memory than the device.
            chunks: Iterator[Any] = (column[rows] for rows in everything.split(CHUNK))
            if isinstance(some, Ragged):
                values, lengths = zip(*([part.to(device) for part in chunk] for chunk in chunks), strict=True)
                moved[name] = Packed(Ragged(torch.cat(values), torch.cat(lengths)))
            else:
                moved[name] = torch.cat([chunk.to(device) for chunk in chunks])
    return moved
