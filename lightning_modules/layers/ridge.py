"""Kernel ridge regression, which is also a Gaussian process's posterior."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.batches import Ragged
from lightning_modules.layers.calibration import Calibration
from lightning_modules.layers.kernel import Points, kernel, kernel_times, self_kernel
from lightning_modules.layers.scaling import TfIdf

RIDGES = (0.05, 0.1, 0.2, 0.4, 0.8)
PRIOR_WEIGHT = 0.5
CHUNK = 4096


def signed_targets(labels: Tensor, classes: int) -> Tensor:
    """Return ``[N, C]`` targets that sum to zero over the classes: +1 and -1 where there are two."""
    return 2 * (F.one_hot(labels, classes) - 1 / classes)


class KernelRidge(nn.Module):
    """Scores posts by their likeness to labelled ones. The ridge is the one with the least leave-one-out error.

    Args:
        classes: C.
        max_support: With more labels than this, all are fitted through that many of them (the Nyström method),
            so that memory grows linearly.
        timed: Whether nearness in time counts.
    """

    vectors: Tensor
    ngrams: Tensor
    lengths: Tensor
    prior: Tensor
    ranks: Tensor
    weights: Tensor
    explained: Tensor

    def __init__(self, classes: int, max_support: int = 2048, timed: bool = False) -> None:
        super().__init__()
        self.classes, self.max_support, self.timed = classes, max_support, timed
        self.calibration = Calibration(classes)
        for name in ("vectors", "prior", "ranks", "weights"):
            self.register_buffer(name, torch.zeros(0))
        self.register_buffer("ngrams", torch.zeros(0, dtype=torch.int32))
        self.register_buffer("lengths", torch.zeros(0, dtype=torch.long))
        # Only the query that follows a fit needs the variance, and this is as large as the support squared.
        self.register_buffer("explained", torch.zeros(0), persistent=False)
        self.register_load_state_dict_pre_hook(_make_room)

    @property
    def support(self) -> Points:
        return Points(self.vectors, Ragged(self.ngrams, self.lengths), self.prior, self.ranks)

    def fit(self, points: Points, labels: Tensor, tfidf: TfIdf, targets: Tensor | None = None) -> Tensor:
        """Learn ``[N]`` labels, or ``[N, C]`` targets made from them. Return the leave-one-out scores ``[N, C]``."""
        count, labels = len(labels), labels.cpu()
        targets = (signed_targets(labels, self.classes) if targets is None else targets).cpu().double()
        residuals = targets - PRIOR_WEIGHT * points.prior.cpu()
        exact = count <= self.max_support
        support = points if exact else points.take(_support_rows(labels, self.max_support))

        with torch.autocast(points.vectors.device.type, enabled=False):
            # Features whose columns are orthogonal, with these energies, give every ridge's solution at once.
            energies, axes = torch.linalg.eigh(kernel(support, support, tfidf, self.timed).cpu().double())
            energies, axes = energies[energies > 1e-4], axes[:, energies > 1e-4]
            basis, features = axes / energies.sqrt(), axes * energies.sqrt()
            if not exact:
                chunks = (points.take(rows) for rows in torch.arange(count).split(CHUNK))
                features = torch.cat(
                    [kernel(chunk, support, tfidf, self.timed).cpu() @ basis.float() for chunk in chunks]
                )
                energies, rotation = torch.linalg.eigh((features.T @ features).double())
                basis, features = basis @ rotation, (features @ rotation.float()).double()

        projections, squares = features.T @ residuals, features.square()

        def errors(ridge: float) -> Tensor:
            shrink = 1 / (energies + ridge)[:, None]
            return (residuals - features @ (shrink * projections)) / (1 - squares @ shrink)

        ridge = min(RIDGES, key=lambda ridge: float(errors(ridge).square().sum()))
        self.vectors, (self.ngrams, self.lengths), self.prior, self.ranks = support
        self.weights = (basis @ (projections / (energies + ridge)[:, None])).to(self.vectors)
        self.explained = (basis * (energies.clamp_min(0) / (energies + ridge)).sqrt()).to(self.vectors)
        held_out = targets - errors(ridge)
        self.calibration.fit(held_out, labels)
        return held_out.float()

    def scores(self, points: Points, tfidf: TfIdf) -> Tensor:
        """Return the posterior mean, ``[B, C]``, which before any fit is the prior."""
        if not len(self.weights):
            return PRIOR_WEIGHT * points.prior
        with torch.autocast(points.vectors.device.type, enabled=False):
            if self.timed:
                learnt = kernel(points, self.support, tfidf, self.timed) @ self.weights
            else:
                learnt = kernel_times(points, self.support, tfidf, self.weights)
        return learnt + PRIOR_WEIGHT * points.prior

    def variance(self, points: Points, tfidf: TfIdf) -> Tensor:
        """Return the posterior variance, ``[B]``."""
        with torch.autocast(points.vectors.device.type, enabled=False):
            explained = kernel(points, self.support, tfidf, self.timed) @ self.explained
        return (self_kernel(points, self.timed) - explained.square().sum(dim=1)).clamp_min(0)

    def forward(self, points: Points, tfidf: TfIdf) -> Tensor:
        """Return calibrated logits, ``[B, C]``."""
        return self.calibration(self.scores(points, tfidf))


def _support_rows(labels: Tensor, count: int) -> Tensor:
    """Draw rows from each class in turn, so that a rare class keeps all of its own."""
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    turn = F.one_hot(labels[order]).cumsum(dim=0).gather(1, labels[order, None])[:, 0]
    return order[turn.argsort(stable=True)[:count]]


def _make_room(ridge: KernelRidge, state: Mapping[str, Tensor], prefix: str, *_: Any) -> None:
    """Resize the buffers for a saved support, whose size depends on the number of labels."""
    for name, buffer in ridge.named_buffers(recurse=False):
        if prefix + name in state:
            setattr(ridge, name, buffer.new_empty(state[prefix + name].shape))
