"""The strategy that every other is measured against."""

import torch
from torch import Generator, Tensor

from strategies.base import Pool, Strategy


class Random(Strategy):
    """Draw posts uniformly."""

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        return torch.randperm(pool.size, generator=generator)[:count]
