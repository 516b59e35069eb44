"""Kernel ridge regression, which is also a Gaussian process's posterior."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.batches import Ragged
from lightning_modules.layers.buffers import Resizing
from lightning_modules.layers.calibration import Calibration
from lightning_modules.layers.kernel import Points, kernel, kernel_times, self_kernel
from lightning_modules.layers.scaling import TfIdf

RIDGE = 0.2
RIDGES = (0.05, 0.1, 0.2, 0.4, 0.8)
PRIOR_WEIGHT = 0.5
CHUNK = 4096
JITTER = 1e-4


def signed_targets(labels: Tensor, classes: int) -> Tensor:
    """Return ``[N, C]`` targets that sum to zero over the classes: +1 and -1 where there are two."""
    return 2 * (F.one_hot(labels, classes) - 1 / classes)


class Solution(NamedTuple):
    """One ridge's fit through S support posts.

    Attributes:
        ridge: The variance of a label's noise.
        weights: ``[S, C]``.
        errors: ``[N, C]``, of each label when it is left out.
        explained: ``[S, S]``. Between two posts' kernel rows, it gives the covariance that the labels remove.
    """

    ridge: float
    weights: Tensor
    errors: Tensor
    explained: Tensor


class KernelRidge(Resizing):
    """Scores posts by their likeness to labelled ones.

    Args:
        classes: C.
        max_support: With more labels than this, all are fitted through that many of them (the Nyström method),
            so that memory grows linearly.
        timed: Whether nearness in time counts.
        ridge: With None, it is the one of ``RIDGES`` that has the least leave-one-out error.
        stretches: Whether the calibration allows for rare classes.
    """

    vectors: Tensor
    ngrams: Tensor
    lengths: Tensor
    prior: Tensor
    ranks: Tensor
    context: Tensor
    weights: Tensor
    explained: Tensor

    def __init__(
        self,
        classes: int,
        max_support: int = 2048,
        timed: bool = False,
        ridge: float | None = None,
        stretches: bool = False,
    ) -> None:
        none = torch.zeros(0)
        floats = dict.fromkeys(("vectors", "prior", "ranks", "context", "weights"), none)
        super().__init__(**floats, ngrams=none.int(), lengths=none.long())
        self.classes, self.max_support, self.timed = classes, max_support, timed
        self.ridges, self.ridge = RIDGES if ridge is None else (ridge,), ridge or RIDGE
        self.calibration = Calibration(classes, stretches)
        # Only the query that follows a fit needs the variance, and this is as large as the support squared.
        self.register_buffer("explained", none, persistent=False)

    @property
    def support(self) -> Points:
        return Points(self.vectors, Ragged(self.ngrams, self.lengths), self.prior, self.ranks, self.context)

    def forget(self) -> None:
        super().forget()
        self.calibration.forget()
        self.explained, self.ridge = self.weights, self.ridges[len(self.ridges) // 2]

    def fit(self, points: Points, labels: Tensor, tfidf: TfIdf, targets: Tensor | None = None) -> Tensor:
        """Learn ``[N]`` labels, or ``[N, C]`` targets made from them. Return the leave-one-out probabilities."""
        count, labels = len(labels), labels.cpu()
        targets = (signed_targets(labels, self.classes) if targets is None else targets).cpu()
        residuals = targets - PRIOR_WEIGHT * points.prior.cpu()

        def likeness(some: Points, others: Points) -> Tensor:
            return kernel(some, others, tfidf, self.timed).cpu()

        with torch.autocast(points.vectors.device.type, enabled=False), torch.autocast("cpu", enabled=False):
            if count <= self.max_support:
                support, solutions = points, _exact(likeness(points, points), residuals, self.ridges)
            else:
                support = points.take(rows := _support_rows(labels, self.max_support))
                cross = torch.cat([likeness(points.take(own), support) for own in torch.arange(count).split(CHUNK)])
                solutions = _low_rank(cross, rows, residuals, self.ridges)
            best = min(solutions, key=lambda solution: float(solution.errors.square().sum()))
            self.vectors, (self.ngrams, self.lengths), self.prior, self.ranks, self.context = support
            self.weights, self.explained = best.weights.to(self.vectors), best.explained.to(self.vectors)
            self.ridge = best.ridge
            return self.calibration.fit(targets - best.errors, labels)

    def scores(self, points: Points, tfidf: TfIdf) -> Tensor:
        """Return the posterior mean, ``[B, C]``, which before any fit is the prior."""
        if not len(self.weights):
            return PRIOR_WEIGHT * points.prior
        with torch.autocast(points.vectors.device.type, enabled=False):
            learnt = kernel_times(points, self.support, tfidf, self.weights, self.timed)
        return learnt + PRIOR_WEIGHT * points.prior

    def variance(self, points: Points, tfidf: TfIdf) -> Tensor:
        """Return the posterior variance, ``[B]``."""
        with torch.autocast(points.vectors.device.type, enabled=False):
            cross, explained = self._explain(points, tfidf)
            return (self_kernel(points, self.timed) - (explained * cross).sum(dim=1)).clamp_min(0)

    def covariance(self, points: Points, tfidf: TfIdf) -> Tensor:
        """Return the posterior covariance, ``[B, B]``, where a label's noise has a variance of 1."""
        with torch.autocast(points.vectors.device.type, enabled=False):
            cross, explained = self._explain(points, tfidf)
            return (kernel(points, points, tfidf, self.timed) - explained @ cross.T) / self.ridge

    def forward(self, points: Points, tfidf: TfIdf) -> Tensor:
        """Return calibrated logits, ``[B, C]``."""
        return self.calibration(self.scores(points, tfidf))

    def _explain(self, points: Points, tfidf: TfIdf) -> tuple[Tensor, Tensor]:
        if not len(self.explained):
            return points.prior[:, :0], points.prior[:, :0]
        cross = kernel(points, self.support, tfidf, self.timed)
        return cross, cross @ self.explained


def _inverse(matrix: Tensor, ridge: float) -> Tensor:
    return torch.cholesky_inverse(torch.linalg.cholesky(matrix + ridge * torch.eye(len(matrix))))


def _exact(gram: Tensor, targets: Tensor, ridges: Sequence[float]) -> Iterator[Solution]:
    """Fit ``[N, C]`` targets from their ``[N, N]`` kernel."""
    for ridge in ridges:
        inverse = _inverse(gram.double(), ridge)
        weights = inverse @ targets.double()
        yield Solution(ridge, weights, weights / inverse.diag()[:, None], inverse)


def _low_rank(cross: Tensor, rows: Tensor, targets: Tensor, ridges: Sequence[float]) -> Iterator[Solution]:
    """Fit ``[N, C]`` targets from their ``[N, S]`` kernel with the support, which is those ``[S]`` rows."""
    gram = cross[rows].double()
    factor = torch.linalg.cholesky(gram + JITTER * torch.eye(len(rows))).float()
    features = torch.linalg.solve_triangular(factor.T, cross, upper=True, left=False)
    scatter = features.T @ features
    # A query needs only a rough variance, and the support's own labels give one at far less cost.
    explained = _inverse(gram.float(), ridges[len(ridges) // 2])
    for ridge in ridges:
        shrunk = torch.linalg.cholesky(scatter.double() + ridge * torch.eye(len(rows))).float()
        whitened = torch.linalg.solve_triangular(shrunk.T, features, upper=True, left=False)
        fitted = whitened.T @ targets
        errors = (targets - whitened @ fitted) / (1 - whitened.square().sum(dim=1, keepdim=True))
        weights = torch.linalg.solve_triangular(shrunk.T, fitted, upper=True)
        yield Solution(ridge, torch.linalg.solve_triangular(factor.T, weights, upper=True), errors, explained)


def _support_rows(labels: Tensor, count: int) -> Tensor:
    """Draw rows from each class in turn, so that a rare class keeps all of its own."""
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    turn = F.one_hot(labels[order]).cumsum(dim=0).gather(1, labels[order, None])[:, 0]
    return order[turn.argsort(stable=True)[:count]]
