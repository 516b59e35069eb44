"""The strategy for finding misinformation, rather than for teaching the model."""

import torch
from torch import Generator, Tensor

from strategies.base import Pool, Strategy, highest


class MostLikely(Strategy):
    """Take the posts most likely to be misinformation."""

    needs = frozenset({"probabilities", "positive"})

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        classes = pool.probabilities.unbind(dim=1)
        others = torch.stack(classes[: pool.positive] + classes[pool.positive + 1 :]).sum(dim=0)
        # The odds still tell posts apart when their probability has been rounded to 1.
        return highest(classes[pool.positive] / others, count)
