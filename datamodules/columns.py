"""How a feature of many posts is held."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self, cast

import numpy as np
import torch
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
    """Each post's pooled vector from several layers, ``[layers, D]``."""

    def __init__(self, layers: Sequence[Sequences]) -> None:
        self.layers = layers

    def __getitem__(self, rows: Tensor) -> Tensor:
        return torch.stack([layer[rows].values for layer in self.layers], dim=1)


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


def with_lot(lots: Sequence[Lot], new: Lot) -> list[Lot]:
    """Add a lot, and merge the last ones while they are of like size, so that N posts are in at most log N lots."""
    lots = [*lots, new]
    while len(lots) > 1 and lots[-2][0] <= 2 * lots[-1][0]:
        sizes, (first, second) = zip(*lots[-2:], strict=True)
        lots[-2:] = [(sum(sizes), {name: _merged(first[name], second[name], sizes) for name in first})]
    return lots


def _merged(first: Any, second: Any, sizes: Sequence[int]) -> Any:
    """Return two columns as one. Sequences stay where they lie, since they may be larger than memory."""
    match first, second:
        case Tensor(), Tensor():
            return _together([first, second])
        case Sequences(), Sequences():
            blocks, places = [*first.blocks, *second.blocks], np.concatenate([first.places, second.places])
            places[sizes[0] :, 0] += len(first.blocks)
            return Sequences(blocks, places)
        case Pooled(), Pooled():
            return Pooled([_merged(*pair, sizes) for pair in zip(first.layers, second.layers, strict=True)])
        case Packed(), Packed():
            return Packed(Ragged(_together([first.values, second.values]), _together([first.lengths, second.lengths])))
        case Strings(), Strings():
            return Strings([*first.texts, *second.texts])
    return Joined([first, second], sizes)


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
