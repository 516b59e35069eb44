"""Where a post falls in its event's course."""

import torch
from torch import Tensor

from datamodules.batches import NO_TIME
from lightning_modules.layers.buffers import Resizing
from lightning_modules.layers.kernel import TIME_SCALE

KNOTS = 257
LIVE_TIME_SCALE = 0.8
"""Newer posts have labels on one side alone, so they must draw on more of the past than a backlog's do."""


class Timeline(Resizing):
    """Maps ``[B]`` times in whole seconds to ranks, which no stray time can stretch.

    A backlog's ranks are among the pool. A live pool keeps growing, so its ranks are among the labelled posts: a
    newer post counts as the latest of those, and one with no time as the earliest.
    """

    knots: Tensor
    labelled_period: Tensor
    typical_gap: Tensor
    live_knots: Tensor

    def __init__(self) -> None:
        super().__init__(live_knots=torch.zeros(0, dtype=torch.long))
        self.register_buffer("knots", torch.zeros(KNOTS, dtype=torch.long))
        self.register_buffer("labelled_period", torch.zeros(2, dtype=torch.long))
        self.register_buffer("typical_gap", torch.ones(()))

    @property
    def is_live(self) -> bool:
        return len(self.live_knots) > 0

    def fit(self, pool: Tensor) -> None:
        """Take the quantiles of a backlog's ``[N]`` times."""
        places = torch.arange(KNOTS) * (len(pool) - 1) // (KNOTS - 1)
        self.knots.copy_(pool.sort().values[places])

    def mark_labelled(self, times: Tensor, is_live: bool) -> None:
        """Take note of the labelled posts' ``[N]`` times."""
        if is_live:
            self.live_knots = times.sort().values
        else:
            self.live_knots = times[:0]
        distinct = times.unique()
        self.labelled_period.copy_(distinct[[0, -1]])
        if len(distinct) > 1:
            self.typical_gap.fill_(distinct.diff().median())
        else:
            self.typical_gap.fill_(1.0)

    def trust(self, times: Tensor) -> Tensor:
        """Return how far each post's time counts, ``[B]`` from 0 to 1.

        In a backlog that is 1 in the labelled period, and fades within a few typical gaps outside it. In a live pool
        the latest labels are the best guide to what follows, so it is 1 for every post that has a time.
        """
        if self.is_live:
            return (times != NO_TIME).float()
        first, last = self.labelled_period
        outside = (times - times.clamp(first, last)).abs()
        return (-outside / self.typical_gap).exp()

    def forward(self, times: Tensor) -> Tensor:
        if self.is_live:
            knots = self.live_knots
            span = TIME_SCALE / LIVE_TIME_SCALE
        else:
            knots = self.knots
            span = 1.0
        return span * torch.searchsorted(knots, times.contiguous()).float() / len(knots)
