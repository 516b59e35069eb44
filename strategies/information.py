"""The strategy that asks what a label would tell about the other posts' classes."""

import torch
from torch import Generator, Tensor

from strategies.base import Pool, Strategy, highest_of_costly, require_at_least, samples_with_shares


class PredictiveInformation:
    """The mean mutual information of each post's class and that of every post, in nats.

    Two posts' classes have the joint probability ``p p' (1 + r)``, where ``r`` is the covariance of their probabilities
    over the draws, divided by ``p p'``. Their information is the sum of ``p p' ((1 + r) log(1 + r) - r)``. None of
    its terms is negative, so it keeps the digits that a difference of entropies would lose.

    Args:
        draws: ``[N, T, C]`` probabilities. Each of the T draws is of one model for all the posts.
    """

    def __init__(self, draws: Tensor) -> None:
        draws = draws.float().transpose(1, 2).contiguous()
        self.means = draws.mean(dim=2)
        means = self.means[:, :, None]
        # [N, C, T], scaled so that the dot product of two is their r.
        self.deviations = (draws - means).div_(means.clamp_min(1e-30) * draws.shape[2] ** 0.5)

    def __call__(self, rows: Tensor) -> Tensor:
        """Return the information of the posts at ``[n]`` positions, as ``[n]``."""
        ratios = self.deviations[rows].flatten(0, 1) @ self.deviations.flatten(0, 1).T
        ratios.clamp_(min=-1 + 1e-7)
        terms = ratios.log1p().mul_(ratios + 1).sub_(ratios)
        means = self.means[rows]
        by_class = (terms @ self.means.flatten()).view_as(means)
        return (by_class * means).sum(dim=1) / len(self.means)

    def bounds(self) -> Tensor:
        """Return ``[N]`` upper bounds, from sums that take no pair of posts.

        No term exceeds ``p p' r²``. Nor does any exceed ``p p' r² (0.52 + 0.48 r²)``, which is about half of that
        for most pairs. The last ``r²`` is at most the product of the two deviations' squared lengths.
        """
        plain = self._sums_of_squares(self.means)
        by_length = self._sums_of_squares(self.means * self.deviations.square().sum(dim=2))
        return plain.minimum(0.52 * plain + 0.48 * by_length) / len(self.means)

    def _sums_of_squares(self, weights: Tensor) -> Tensor:
        """From ``[N, C]`` weights to each post's sum of ``w w' r²`` over its classes and all the posts', ``[N]``."""
        weighted = (self.deviations * weights.sqrt()[:, :, None]).flatten(0, 1)
        by_class = (weighted @ (weighted.T @ weighted)).mul_(weighted).sum(dim=1)
        return by_class.view_as(weights).sum(dim=1)


class EPIG(Strategy):
    """Take the posts whose labels would tell the most about the pool's classes (Bickford Smith et al., 2023).

    Args:
        sample_size: A larger pool is cut to this many posts at random, which are both the candidates and the targets.
    """

    needs = frozenset({"joint_samples"})

    def __init__(self, sample_size: int = 2000) -> None:
        require_at_least(1, sample_size=sample_size)
        self.sample_size = sample_size

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        picks = torch.arange(0)
        for rows, share in samples_with_shares(pool.size, self.sample_size, count, generator):
            information = PredictiveInformation(pool.joint_samples(rows, generator))
            best = highest_of_costly(information.bounds(), [information], share)
            picks = torch.cat([picks, rows[best.cpu()]])
        return picks
