"""Strategies that ask about the posts that the model doubts."""

import torch
from torch import Generator, Tensor

from strategies.base import Pool, Strategy, highest


def entropy(probabilities: Tensor) -> Tensor:
    """Return the entropy in nats of ``[..., C]`` probabilities, as ``[...]``."""
    return torch.special.entr(probabilities).sum(dim=-1)


class Entropy(Strategy):
    """Take the posts whose predicted classes have the highest entropy."""

    needs = frozenset({"probabilities"})

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        return highest(entropy(pool.probabilities), count)
