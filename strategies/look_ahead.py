"""The strategy that asks what each label would do for the other posts."""

import torch
from torch import Generator, Tensor

from strategies.base import Pool, Strategy, highest, precise, require_at_least

DOUBT_WIDTH = 1.2
"""In log odds: a post whose two likeliest classes are this far apart has 0.6 of the doubt of a tie."""


def log_doubt(probabilities: Tensor) -> Tensor:
    """Return the logarithm of a bell curve in the log odds of the two likeliest classes, from ``[N, C]`` to ``[N]``."""
    first, second = probabilities.topk(2).values.clamp_min(1e-30).log().unbind(dim=1)
    return -((first - second) / DOUBT_WIDTH).square() / 2


def settle(covariance: Tensor, doubt: Tensor, count: int) -> Tensor:
    """Take, again and again, the doubtful post whose label would remove the most variance from doubtful posts.

    Args:
        covariance: ``[N, N]``, where a label's noise has a variance of 1.
        doubt: ``[N]`` weights.
        count: At most N.

    Returns:
        ``[count]`` positions. What a label removes does not depend on what it says, so each pick allows for the last.
    """
    picks: list[int] = []
    for _ in range(count):
        noisy = covariance.diag().clamp_min(0) + 1
        gains = doubt * (covariance.square() @ doubt) / noisy
        gains[picks] = -1
        pick = int(gains.argmax())
        picks.append(pick)
        covariance = torch.addr(covariance, covariance[pick], -covariance[pick] / noisy[pick])
    return torch.tensor(picks, dtype=torch.long)


class LookAhead(Strategy):
    """Take the posts whose labels would settle the most doubt among the others. With no labels, those are typical ones.

    Args:
        candidates: How many of the most uncertain posts are compared. If a batch needs more than half that many, the
            rest are picked by uncertainty alone.
    """

    needs = frozenset({"probabilities", "covariance"})
    starts_cold = True

    def __init__(self, candidates: int = 500) -> None:
        require_at_least(2, candidates=candidates)
        self.candidates = candidates

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        count = min(count, pool.size)
        if count == 0:
            return torch.arange(0)
        scores = log_doubt(pool.probabilities)
        order = highest(scores, self.candidates + count).cpu()
        rows = order[: self.candidates]
        # Only the weights' ratios matter, and a model that is sure of every post would round them all to 0.
        doubt = precise(scores[rows] - scores.max()).exp().clamp_min(1e-12).cpu()
        covariance = pool.covariance(rows).cpu().to(doubt)
        picks = rows[settle(covariance, doubt, min(count, self.candidates // 2))]
        others = order[~torch.isin(order, picks)]
        return torch.cat([picks, others])[:count]
