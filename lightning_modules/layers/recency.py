"""Kernel ridge regressions that differ in how fast they forget."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.batches import Ragged
from lightning_modules.layers.kernel import Points, kernel, kernel_times
from lightning_modules.layers.ridge import signed_targets
from lightning_modules.layers.text_scaling import TextScaling

RIDGE = 0.3
FLOOR = 0.05
SLOPE = 1.5


class RecencyRidges(TextScaling):
    """One fit for each half-life, all on one kernel. The classes weigh the same, however common they are of late.

    Args:
        shape: V and D of a post's encoder vectors.
        classes: C.
        half_lives: For each member, the number of later labels that halves a post's weight.
    """

    vectors: Tensor
    ngrams: Tensor
    lengths: Tensor
    weights: Tensor

    def __init__(self, shape: Sequence[int], classes: int, half_lives: Sequence[int]) -> None:
        none = torch.zeros(0)
        super().__init__(shape, classes, vectors=none, weights=none, ngrams=none.int(), lengths=none.long())
        self.half_lives = half_lives

    def fit(self, pooled: Tensor, ngrams: Ragged, labels: Tensor) -> None:
        """Learn ``[N]`` labels from the posts' ``[N, V, D]`` vectors and their n-gram buckets, the oldest first."""
        self.observe([pooled], [ngrams])
        support = self.points(pooled, ngrams)
        similarity = kernel(support, support, self.tfidf, timed=False)
        ages = torch.arange(len(labels)).flip(0)
        solutions = []
        for half_life in self.half_lives:
            weights = FLOOR + 0.5 ** (ages / half_life)
            totals = weights @ F.one_hot(labels, self.classes).float() + 1
            weights *= (totals.mean() / totals)[labels]
            factor = torch.linalg.cholesky(similarity + (RIDGE / weights).diag())
            solutions.append(torch.cholesky_solve(signed_targets(labels, self.classes), factor))
        self.vectors = support.vectors
        self.ngrams = ngrams.values
        self.lengths = ngrams.lengths
        self.weights = torch.cat(solutions, dim=1)

    def forward(self, pooled: Tensor, ngrams: Ragged) -> Tensor:
        """Return each member's probabilities, ``[B, M, C]``."""
        support = Points.of_scaled(self.vectors, Ragged(self.ngrams, self.lengths), self.classes)
        scores = kernel_times(self.points(pooled, ngrams), support, self.tfidf, self.weights)
        return (SLOPE * scores.unflatten(1, (-1, self.classes))).softmax(dim=2)
