"""From scores to probabilities that mean what they say, and from those to a decision."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_modules.layers.buffers import Resizing

MIN_SLOPE = 0.25
RARE, COMMON = 0.15, 0.3
"""Shares of the labels, for two classes. Strategies seek a rare class out, so its share of the posts is far less."""
MIN_THRESHOLD = 0.05


class Prior(NamedTuple):
    """What is expected of a slope and of the intercepts before any label is seen."""

    slope: float
    slope_sd: float
    intercept_sd: float


class Posterior(NamedTuple):
    """Laplace's approximation: the ``[1 + C]`` slope and intercepts, their precision matrix, and the log evidence."""

    values: Tensor
    precision: Tensor
    evidence: float


KERNEL_PRIOR = Prior(2.0, 0.5, 0.02**0.5)  # firm enough that a handful of labels cannot overturn it


def fit_logits(scores: Tensor, labels: Tensor, prior: Prior) -> Posterior:
    """Fit ``slope * scores + intercepts`` to ``[N]`` labels by Newton's method. A NaN score rules its class out."""
    classes, absent, scores = scores.shape[1], 100 * scores.isnan(), scores.double().nan_to_num()
    expected, truth = torch.tensor([prior.slope] + [0.0] * classes).double(), F.one_hot(labels, classes)
    precisions = torch.tensor([prior.slope_sd] + [prior.intercept_sd] * classes).double() ** -2

    def logits(values: Tensor) -> Tensor:
        return values[0] * scores + values[1:] - absent

    def loss(values: Tensor) -> float:
        return float(
            F.cross_entropy(logits(values), labels, reduction="sum") + precisions @ (values - expected) ** 2 / 2
        )

    values = expected
    for _ in range(12):
        chances = logits(values).softmax(dim=1)
        errors, centred = chances - truth, scores - (chances * scores).sum(dim=1, keepdim=True)
        gradient = torch.cat([(errors * scores).sum()[None], errors.sum(dim=0)]) + precisions * (values - expected)
        curvature = torch.block_diag((chances * centred**2).sum(), chances.sum(dim=0).diag() - chances.T @ chances)
        curvature[0, 1:] = curvature[1:, 0] = (chances * centred).sum(dim=0)
        curvature += precisions.diag()
        step = torch.linalg.solve(curvature, gradient)
        if step.abs().max() < 1e-4:
            break
        values = min((values - size * step for size in (1, 0.3, 0.03)), key=loss)
    return Posterior(values, curvature, float(precisions.log().sum() - curvature.logdet()) / 2 - loss(values))


class Calibration(Resizing):
    """Turns ``[B, C]`` scores into logits by one slope and an intercept for each class.

    Args:
        classes: C.
        stretches: Whether a rare class's scores are first spread out. Least squares holds them close to their mean.
    """

    slope: Tensor
    intercepts: Tensor
    centre: Tensor
    stretch: Tensor

    def __init__(self, classes: int, stretches: bool = False) -> None:
        zeros = torch.zeros(classes)
        super().__init__(slope=torch.tensor(KERNEL_PRIOR.slope), intercepts=zeros, centre=zeros, stretch=zeros + 1)
        self.stretches = stretches

    def fit(self, held_out: Tensor, labels: Tensor) -> Tensor:
        """Learn from ``[N, C]`` scores that never saw their ``[N]`` labels, and return their probabilities."""
        if self.stretches:
            shares, even = class_shares(labels, held_out.shape[1]), 1 / held_out.shape[1]
            self.centre.copy_(2 * (shares - even))
            self.stretch.copy_((even * (1 - even) / (shares * (1 - shares))).sqrt().clamp_min(1))
        values = fit_logits(self._stretched(held_out), labels, KERNEL_PRIOR).values
        # A slope below zero would turn every label on its head.
        self.slope.copy_(values[0].clamp_min(MIN_SLOPE))
        self.intercepts.copy_(values[1:])
        return self(held_out.to(self.slope)).softmax(dim=1).cpu()

    def forward(self, scores: Tensor) -> Tensor:
        return self.slope * self._stretched(scores) + self.intercepts

    def _stretched(self, scores: Tensor) -> Tensor:
        # They only move, and the arithmetic widens them: Apple's GPUs cannot copy to the CPU as float64.
        centre = self.centre.to(scores.device)
        stretch = self.stretch.to(scores.device)
        return centre + stretch * (scores - centre)


def class_shares(labels: Tensor, classes: int) -> Tensor:
    """Return each class's share of ``[N]`` labels, ``[C]``, as if each had one more."""
    return (labels.bincount(minlength=classes) + 1) / (len(labels) + classes)


class Threshold(Resizing):
    """The probability from which to flag misinformation, where that is rare.

    For calibrated probabilities, F1 is highest at a threshold of half that F1. The F1 is reckoned from the
    leave-one-out probabilities, which are steadier than the few labels of the class.
    """

    chosen: Tensor

    def __init__(self) -> None:
        super().__init__(chosen=torch.zeros(0))

    @property
    def value(self) -> float | None:
        """None where the class is common enough for the likeliest one to serve."""
        return float(self.chosen[0]) if len(self.chosen) else None

    def fit(self, held_out: Tensor, labels: Tensor, positive: int | None) -> None:
        """Choose it from ``[N, C]`` leave-one-out probabilities and their ``[N]`` labels."""
        self.forget()
        classes = held_out.shape[1]
        if positive is None or (share := float(class_shares(labels, classes)[positive]) * classes / 2) >= COMMON:
            return
        chances = held_out[:, positive].sort(descending=True).values
        best = float((2 * chances.cumsum(0) / (torch.arange(1, len(chances) + 1) + chances.sum())).max())
        rarity = min(1, (COMMON - share) / (COMMON - RARE))
        self.chosen = self.chosen.new_tensor([rarity * max(best / 2, MIN_THRESHOLD) + (1 - rarity) / 2])
