"""Minibatches of precomputed features."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from datamodules.ranks import Ranks

UNLABELLED = -1
NO_TIME = -(2**62)
"""In a column of times, a post that has none."""

Batch = dict[str, Any]
"""A dictionary of B posts' features by name, with their ``label`` and ``domain``.

Both are ``[B]`` indices, into the task's classes and events. A label that the model may not see is -1.
"""
Step = tuple[Tensor, dict[str, float]]
"""A batch's rows, and its ``weight`` if it is one process's part."""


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

    def take(self, rows: Tensor, starts: Tensor | None = None) -> "Ragged":
        """Return the sequences at these ``[N]`` rows. A caller that takes often can keep the ``starts``."""
        if starts is None:
            starts = self.starts
        rows = rows.to(self.lengths.device)
        lengths = self.lengths[rows]
        starts_in_batch = lengths.cumsum(0) - lengths
        shifts = (starts[rows] - starts_in_batch).repeat_interleave(lengths)
        positions = torch.arange(len(shifts), device=shifts.device) + shifts
        return Ragged(self.values[positions], lengths)

    def padded(self) -> tuple[Tensor, Tensor]:
        """Return the zero-padded ``[B, T, ...]`` values and the ``[B, T]`` mask of those that are real."""
        positions = torch.arange(int(self.lengths.max()), device=self.lengths.device)
        mask = positions < self.lengths[:, None]
        values = self.values.new_zeros(mask.shape + self.values.shape[1:])
        values[mask] = self.values  # in place: on a GPU, autocast refuses index_put on float16
        return values, mask


class Column(Protocol):
    """One feature of many posts. A tensor is one."""

    def __getitem__(self, rows: Tensor, /) -> Tensor | Ragged | np.ndarray: ...


class Features(NamedTuple):
    """What a featurizer may return in place of a dictionary, if it has something to tell the user.

    Attributes:
        columns: Each feature by its name, with a row for each text.
        notes: What the user should know of how they were made.
    """

    columns: Mapping[str, Any]
    notes: tuple[str, ...] = ()


class Featurizer(Protocol):
    """Any function or object that, called with ``(texts, device)``, returns a dictionary of columns or ``Features``.

    A column has a row for each text. It may be a tensor, an array, a sparse matrix, or a list of numbers or of texts.
    Each row must depend on its own text alone. Runs share the work of featurizers that are equal frozen dataclasses.
    One that is slow can have the attribute ``is_divided`` set, and each rank then takes a part of the texts.
    """

    def __call__(self, texts: Sequence[str], device: torch.device) -> Features | Mapping[str, Any]: ...


def time_column(seconds: Sequence[float] | np.ndarray) -> Tensor:
    """Return ``[N]`` whole seconds, with ``NO_TIME`` for NaN."""
    return torch.tensor(seconds, dtype=torch.float64).nan_to_num(NO_TIME).long()


class Share(NamedTuple):
    """One process's part in training. All have the same ``seed``, and so the same order of posts."""

    rank: int
    size: int
    seed: int


@dataclass(frozen=True, eq=False)
class Batches(Dataset):
    """Some posts, as a model's ``observe`` is given them. Iterating over it yields each ``Batch``, on the CPU.

    It serves ``rows`` in batches of ``size``, each topped up with random rows of ``extras``.
    Features are gathered a batch at a time, which is many times cheaper than collating single posts.
    With a ``share``, each batch is divided among the processes, so their number changes no step's posts.
    """

    columns: Mapping[str, Column]
    rows: Tensor
    size: int
    shuffle: bool = False
    extras: Tensor = field(default_factory=lambda: torch.arange(0))
    extras_per_batch: int = 0
    share: Share | None = None
    order: torch.Generator | None = None
    source_rows: Tensor = field(default_factory=lambda: torch.arange(0))
    """The posts of other events. They are embedded but never scored, so ``prepare`` may do less for them."""
    ranks: Ranks = field(default_factory=Ranks)
    """The processes that have these same posts to ``prepare``."""

    def target_and_source(self) -> tuple["Batches", "Batches"]:
        """Return the rows that are not ``source_rows``, and those that are, both in order."""
        is_source = torch.isin(self.rows, self.source_rows)
        target = Batches(self.columns, self.rows[~is_source], self.size)
        source = Batches(self.columns, self.rows[is_source], self.size)
        return target, source

    def in_order(self, size: int) -> "Batches":
        """Return the same rows, unshuffled, unshared and with no extras."""
        return Batches(self.columns, self.rows, size)

    def shared(self, share: Share) -> "Batches":
        """Return one process's part of each batch, with its ``weight`` in the mean over the processes."""
        if share.size == 1:
            return self
        return replace(self, share=share, order=torch.Generator().manual_seed(share.seed))

    def groups(self, tokens: int | None = None) -> list[Tensor]:
        """Return each batch's positions in ``rows``. With ``tokens``, posts of like length fill batches of as many."""
        if len(self.rows) == 0:
            return []
        if tokens is None:
            # Even sizes, so that a leftover post or two never gets an optimiser step to itself.
            return list(torch.arange(len(self.rows)).tensor_split(len(self)))
        column: Any = self.columns["tokens"]
        lengths, order = column.lengths.cpu()[self.rows].sort(descending=True, stable=True)
        groups = []
        start = 0
        while start < len(order):
            size = max(1, tokens // int(lengths[start]))
            groups.append(order[start : start + size])
            start += size
        return groups

    def loader(self) -> DataLoader:
        """Return the same batches as a DataLoader. Without a generator it would draw from the global one."""
        return DataLoader(self, batch_size=None, sampler=_Steps(self), collate_fn=dict, generator=torch.Generator())

    def gather(self, rows: Tensor) -> Batch:
        with torch.autocast("cpu", enabled=False):  # it refuses to join float16 tensors
            return {name: column[rows] for name, column in self.columns.items()}

    def __len__(self) -> int:
        return math.ceil(len(self.rows) / self.size)

    def __getitem__(self, step: Step) -> Batch:
        rows, weight = step
        return self.gather(rows) | weight

    def __iter__(self) -> Iterator[Batch]:
        for step in self.steps():
            yield self[step]

    def steps(self) -> Iterator[Step]:
        """Yield the steps of one pass over the rows."""
        rows = self.rows
        if self.shuffle:
            rows = rows[torch.randperm(len(rows), generator=self.order)]
        for group in self.groups():
            if self.share is None:
                yield self._topped_up(rows[group], self.extras_per_batch), {}
            else:
                yield self._part_of(rows[group], self.share)

    def _part_of(self, rows: Tensor, share: Share) -> Step:
        part = rows[share.rank :: share.size]
        weight = len(part) * share.size / len(rows)
        if len(part) == 0:  # every process must take every step, so it takes a post that weighs nothing
            part = rows[:1]
        extra_count = math.ceil(self.extras_per_batch / share.size)
        return self._topped_up(part, extra_count), {"weight": weight}

    def _topped_up(self, rows: Tensor, extra_count: int) -> Tensor:
        if extra_count == 0 or len(self.extras) == 0:
            return rows
        draws = torch.randint(len(self.extras), (extra_count,))
        return torch.cat([rows, self.extras[draws]])


class _Steps(DistributedSampler):
    """Batches divide themselves among the processes. Being of this class keeps Lightning from dividing them again."""

    def __init__(self, batches: Batches) -> None:
        self.batches = batches

    def __iter__(self) -> Iterator[Step]:
        return self.batches.steps()

    def __len__(self) -> int:
        return len(self.batches)
