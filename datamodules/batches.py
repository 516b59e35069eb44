"""Minibatches of precomputed features."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

import torch
from torch import Tensor

UNLABELLED = -1

Batch = dict[str, Any]
"""Each feature by its name, with ``label`` ``[B]`` (class indices or ``UNLABELLED``) and ``domain`` ``[B]``."""


class Ragged(NamedTuple):
    """Sequences laid end to end: ``values`` is ``[sum(lengths), ...]`` and ``lengths`` is ``[B]``."""

    values: Tensor
    lengths: Tensor

    @classmethod
    def of(cls, sequences: Sequence[Tensor]) -> Self:
        return cls(torch.cat(list(sequences)), torch.tensor([sequence.shape[0] for sequence in sequences]))

    @property
    def starts(self) -> Tensor:
        """Where each sequence begins in ``values``, ``[B]``."""
        return self.lengths.cumsum(0) - self.lengths

    def split(self) -> tuple[Tensor, ...]:
        return self.values.split(self.lengths.tolist())

    def padded(self) -> tuple[Tensor, Tensor]:
        """Return the zero-padded ``[B, T, ...]`` values and the ``[B, T]`` mask of those that are real."""
        mask = torch.arange(int(self.lengths.max()), device=self.lengths.device) < self.lengths[:, None]
        values = self.values.new_zeros(*mask.shape, *self.values.shape[1:])
        return values.index_put((mask,), self.values), mask


class Column(Protocol):
    """One feature of many posts. A tensor is one."""

    def __getitem__(self, rows: Tensor, /) -> Tensor | Ragged: ...


class Features(NamedTuple):
    """Columns by name, and what a user should know of how they were made."""

    columns: Mapping[str, Column]
    notes: tuple[str, ...] = ()


class Featurizer(Protocol):
    """Turns texts into features. Equal featurizers give equal features, so runs can share their work."""

    def __call__(self, texts: Sequence[str], device: torch.device) -> Features: ...


class Sequences:
    """A column with a sequence for each post."""

    def __init__(self, sequences: Sequence[Tensor]) -> None:
        self.sequences = sequences

    def __getitem__(self, rows: Tensor) -> Ragged:
        return Ragged.of([self.sequences[row] for row in rows.tolist()])


class Batches:
    """Minibatches of ``rows``, each topped up with random rows of ``extras``.

    Features are gathered a batch at a time, which is many times cheaper than collating single posts.
    """

    def __init__(
        self,
        columns: Mapping[str, Column],
        rows: Tensor,
        size: int,
        shuffle: bool = False,
        extras: Tensor | None = None,
        extras_per_batch: int = 0,
    ) -> None:
        self.columns = columns
        self.rows = rows
        self.size = size
        self.shuffle = shuffle
        self.extras = rows[:0] if extras is None else extras
        self.extras_per_batch = extras_per_batch if len(self.extras) else 0

    def in_order(self, size: int) -> "Batches":
        """Return the same rows, unshuffled and with no extras."""
        return Batches(self.columns, self.rows, size)

    def __len__(self) -> int:
        return math.ceil(len(self.rows) / self.size)

    def __iter__(self) -> Iterator[Batch]:
        if not len(self.rows):
            return
        order = self.rows[torch.randperm(len(self.rows))] if self.shuffle else self.rows
        # Even sizes, so that a leftover post or two never gets an optimiser step to itself.
        for rows in order.tensor_split(len(self)):
            if self.extras_per_batch:
                drawn = torch.randint(len(self.extras), (self.extras_per_batch,))
                rows = torch.cat([rows, self.extras[drawn]])
            with torch.autocast("cpu", enabled=False):  # it refuses to join float16 tensors
                batch = {name: column[rows] for name, column in self.columns.items()}
            yield batch
