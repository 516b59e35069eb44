"""Where a post falls in its event's course."""

import torch
from torch import Tensor, nn

KNOTS = 257


class Timeline(nn.Module):
    """Maps ``[B]`` times in whole seconds to ranks from 0 to 1 among the pool's."""

    knots: Tensor
    labelled_period: Tensor
    typical_gap: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("knots", torch.zeros(KNOTS, dtype=torch.long))
        self.register_buffer("labelled_period", torch.zeros(2, dtype=torch.long))
        self.register_buffer("typical_gap", torch.ones(()))

    def fit(self, pool: Tensor) -> None:
        self.knots.copy_(pool.sort().values[torch.arange(KNOTS) * (len(pool) - 1) // (KNOTS - 1)])

    def mark_labelled(self, times: Tensor) -> None:
        times = times.unique()
        self.labelled_period.copy_(times[[0, -1]])
        self.typical_gap.fill_(times.diff().median() if len(times) > 1 else 1.0)

    def trust(self, times: Tensor) -> Tensor:
        """Return ``[B]`` weights that are 1 in the labelled period, and fade within a few typical gaps outside it."""
        outside = (times - times.clamp(*self.labelled_period)).abs()
        return (-outside / self.typical_gap).exp()

    def forward(self, times: Tensor) -> Tensor:
        return torch.searchsorted(self.knots, times.contiguous()).float() / KNOTS
