"""From scores to probabilities that mean what they say, and from those to a decision."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_modules.layers.buffers import Resizing

MIN_SLOPE = 0.25
RARE = 0.15
COMMON = 0.3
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


class _Objective:
    """The negative log posterior of ``[1 + C]`` values, which are a slope and the intercepts."""

    def __init__(self, scores: Tensor, labels: Tensor, prior: Prior) -> None:
        classes = scores.shape[1]
        self.absent = 100 * scores.isnan()
        self.scores = scores.double().nan_to_num()
        self.labels = labels
        self.truth = F.one_hot(labels, classes)
        self.expected = torch.tensor([prior.slope] + [0.0] * classes).double()
        self.precisions = torch.tensor([prior.slope_sd] + [prior.intercept_sd] * classes).double() ** -2

    def logits(self, values: Tensor) -> Tensor:
        return values[0] * self.scores + values[1:] - self.absent

    def loss(self, values: Tensor) -> float:
        misfit = F.cross_entropy(self.logits(values), self.labels, reduction="sum")
        penalty = self.precisions @ (values - self.expected) ** 2 / 2
        return float(misfit + penalty)

    def derivatives(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gradient ``[1 + C]`` and the curvature ``[1 + C, 1 + C]``."""
        chances = self.logits(values).softmax(dim=1)
        errors = chances - self.truth
        gradient = torch.cat([(errors * self.scores).sum()[None], errors.sum(dim=0)])
        gradient += self.precisions * (values - self.expected)

        centred = self.scores - (chances * self.scores).sum(dim=1, keepdim=True)
        of_slope = (chances * centred**2).sum()
        of_intercepts = chances.sum(dim=0).diag() - chances.T @ chances
        mixed = (chances * centred).sum(dim=0)
        curvature = torch.block_diag(of_slope, of_intercepts)
        curvature[0, 1:] = mixed
        curvature[1:, 0] = mixed
        curvature += self.precisions.diag()
        return gradient, curvature


def fit_logits(scores: Tensor, labels: Tensor, prior: Prior) -> Posterior:
    """Fit ``slope * scores + intercepts`` to ``[N]`` labels by Newton's method. A NaN score rules its class out."""
    objective = _Objective(scores, labels, prior)
    values = objective.expected
    for _ in range(12):
        gradient, curvature = objective.derivatives(values)
        step = torch.linalg.solve(curvature, gradient)
        if step.abs().max() < 1e-4:
            break
        candidates = [values - size * step for size in (1, 0.3, 0.03)]
        values = min(candidates, key=objective.loss)
    evidence = float(objective.precisions.log().sum() - curvature.logdet()) / 2 - objective.loss(values)
    return Posterior(values, curvature, evidence)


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
        super().__init__(
            slope=torch.tensor(KERNEL_PRIOR.slope),
            intercepts=torch.zeros(classes),
            centre=torch.zeros(classes),
            stretch=torch.ones(classes),
        )
        self.stretches = stretches

    def fit(self, held_out: Tensor, labels: Tensor) -> Tensor:
        """Learn from ``[N, C]`` scores that never saw their ``[N]`` labels, and return their probabilities."""
        if self.stretches:
            classes = held_out.shape[1]
            shares = class_shares(labels, classes)
            even = 1 / classes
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
    """The probability from which to flag misinformation.

    For calibrated probabilities, F1 is highest at a threshold of half that F1. The F1 is reckoned from the
    leave-one-out probabilities, which are steadier than the few labels of the class.
    """

    chosen: Tensor

    def __init__(self) -> None:
        super().__init__(chosen=torch.zeros(0))

    @property
    def value(self) -> float | None:
        """None where the likeliest class is taken."""
        if not len(self.chosen):
            return None
        return float(self.chosen[0])

    def fit(self, held_out: Tensor, labels: Tensor, positive: int | None) -> None:
        """Choose it from ``[N, C]`` leave-one-out probabilities and their ``[N]`` labels."""
        self.forget()
        if positive is None:
            return
        classes = held_out.shape[1]
        share = float(class_shares(labels, classes)[positive]) * classes / 2
        if share >= COMMON:
            return
        chances = held_out[:, positive].sort(descending=True).values
        flagged = torch.arange(1, len(chances) + 1)
        expected_f1 = 2 * chances.cumsum(0) / (flagged + chances.sum())
        for_rare_class = max(float(expected_f1.max()) / 2, MIN_THRESHOLD)
        rarity = min(1, (COMMON - share) / (COMMON - RARE))
        self.chosen = self.chosen.new_tensor([rarity * for_rare_class + (1 - rarity) / 2])

    def balance(self, chances: Tensor) -> None:
        """Aim at the best macro F1 on posts with these ``[N]`` chances, unless a rare class already has a lower one."""
        balanced = min(max(best_for_macro_f1(chances), MIN_THRESHOLD), 1 - MIN_THRESHOLD)
        self.chosen = self.chosen.new_tensor([min(balanced, self.value or 1)])


def with_likeliest_flagged(predicted: Tensor, probabilities: Tensor, positive: int | None) -> Tensor:
    """Among three classes or more, also flag those of ``[B]`` predictions whose likeliest class is misinformation.

    Its probability can be below a ``Threshold``, which is only meant to flag more.
    """
    if positive is None or probabilities.shape[1] == 2:
        return predicted
    return predicted.masked_fill(probabilities.argmax(dim=1) == positive, positive)


def best_for_macro_f1(chances: Tensor) -> float:
    """Return the threshold at which ``[N]`` calibrated chances of one class expect the best mean of two F1 scores.

    The F1 scores are those of the best cut. The threshold is the chance at which one more flag would add as much to
    one of them as it takes from the other. Unlike the cut itself, that does not jump about in a gap between posts.
    """
    chances = chances.double().sort(descending=True).values
    posts = len(chances)
    flagged = torch.arange(posts + 1)
    found = F.pad(chances.cumsum(0), (1, 0))
    # An F1 is twice the hits, over the posts that are in the class plus those that are said to be.
    sought_size = (chances.sum() + flagged).clamp_min(1)
    other_size = (2 * posts - chances.sum() - flagged).clamp_min(1)
    sought_f1 = 2 * found / sought_size
    other_f1 = 2 * (posts - chances.sum() - flagged + found) / other_size
    thresholds = (sought_f1 * other_size + (2 - other_f1) * sought_size) / (2 * (sought_size + other_size))
    return float(thresholds[(sought_f1 + other_f1).argmax()])
