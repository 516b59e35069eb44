"""Kernel ridge regressions that differ in how fast they forget."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.batches import Ragged
from datamodules.features.ngrams import BUCKETS
from lightning_modules.layers.kernel import Points, kernel, kernel_times
from lightning_modules.layers.ridge import signed_targets
from lightning_modules.layers.scaling import Standardise, TfIdf

RIDGE, FLOOR = 0.3, 0.05
SLOPE = 1.5


class RecencyRidges:
    """One fit for each half-life, all on one kernel. The classes weigh the same, however common they are of late.

    Args:
        pooled: ``[N, V, D]`` encoder vectors of the labelled posts, the oldest first.
        ngrams: Their n-gram buckets.
        labels: ``[N]``.
        classes: C.
        half_lives: For each member, the number of later labels that halves a post's weight.
    """

    def __init__(self, pooled: Tensor, ngrams: Ragged, labels: Tensor, classes: int, half_lives: Sequence[int]) -> None:
        self.classes = classes
        self.standardise, self.tfidf = Standardise(*pooled.shape[1:]), TfIdf(BUCKETS)
        self.standardise.fit([pooled])
        self.tfidf.fit([ngrams])
        self.support = self._points(pooled, ngrams)
        similarity, ages = (
            kernel(self.support, self.support, self.tfidf, timed=False),
            torch.arange(len(labels)).flip(0),
        )
        solutions = []
        for half_life in half_lives:
            weights = FLOOR + 0.5 ** (ages / half_life)
            totals = weights @ F.one_hot(labels, classes).float() + 1
            weights *= (totals.mean() / totals)[labels]
            factor = torch.linalg.cholesky(similarity + (RIDGE / weights).diag())
            solutions.append(torch.cholesky_solve(signed_targets(labels, classes), factor))
        self.weights = torch.cat(solutions, dim=1)

    def __call__(self, pooled: Tensor, ngrams: Ragged) -> Tensor:
        """Return each member's probabilities, ``[B, M, C]``."""
        scores = kernel_times(self._points(pooled, ngrams), self.support, self.tfidf, self.weights)
        return (SLOPE * scores.unflatten(1, (-1, self.classes))).softmax(dim=2)

    def _points(self, pooled: Tensor, ngrams: Ragged) -> Points:
        return Points.of_text(self.standardise(pooled.float()), ngrams, self.classes)
