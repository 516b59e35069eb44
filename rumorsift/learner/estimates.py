"""How far to trust the scores, with no test posts.

Posts that a strategy picks are the hard ones, so they give a biased accuracy. Randomly drawn posts, scored before
they were learnt, do not; but they were scored by earlier, weaker models. So they are used to measure how far the
model's confidence can be believed, and that is applied to the confidence that it has now.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import linalg, special, stats

from lightning_modules.layers.calibration import Prior, fit_logits
from rumorsift_core.run.estimates import LEVEL, MIN_CHECKS, MIN_FOUND

DRAWS, DRAWS_AT_ONCE, CELLS = 500, 25, 4000


class Hypothesis(NamedTuple):
    """What may be true of a model's confidence.

    Attributes:
        prior: The correction that it needs, before any check is seen.
        slope_gain: How much better the model has become since the checks were scored, as a logarithm.
        slope_drift: How unsure that is. No number of checks removes this doubt.
        intercept_drift: The same for the classes' shares.
    """

    prior: Prior
    slope_gain: float
    slope_drift: float
    intercept_drift: float


DOUBTED = Hypothesis(Prior(1, 0.4, 0.6), 0.2, 0.25, 0.2)
"""The confidence may be anything from worthless to twice too timid, and the class shares far off."""
TRUSTED = Hypothesis(Prior(1, 0.15, 0.25), 0.05, 0.12, 0.1)
"""It was fitted to the leave-one-out scores of all the labels, and is about right."""
TRUST = 0.75
"""The chance of that for a calibrated model, before the checks have their say."""


class Audited(NamedTuple):
    """Unlabelled posts, and the checks that were drawn from among them.

    Attributes:
        probabilities: The posts' ``[N, C]`` probabilities.
        predicted: The ``[N]`` classes that the model gives them, which need not be the likeliest.
        checked: The checks' ``[n, C]`` probabilities when they were drawn, with NaN for a class added since.
        labels: The checks' ``[n]`` labels.
        is_calibrated: Whether the probabilities were fitted to held-out scores of posts like these.
    """

    probabilities: np.ndarray
    predicted: np.ndarray
    checked: np.ndarray
    labels: np.ndarray
    is_calibrated: bool = False


def estimate(groups: Sequence[Audited], positive: int | None) -> dict[str, list[float]]:
    """Return the median and interval of ``accuracy`` on the unlabelled posts, and of ``recall`` and ``unfound``.

    Each group has checks of its own, since rows that joined later may be scored worse. There is no ``recall`` where
    too few of the checks were misinformation.
    """
    if (checks := sum(len(group.labels) for group in groups)) < MIN_CHECKS:
        return {}
    right, present, flagged = np.sum([_outcomes(group, positive) for group in groups], axis=0)
    posts = sum(len(group.probabilities) for group in groups)
    figures = {"accuracy": _interval(right / posts)}
    if positive is None:
        return figures
    figures["unfound"], some = _interval(present), present > 0
    if (found := sum((group.labels == positive).sum() for group in groups)) >= MIN_FOUND:
        return figures | {"recall": _interval(flagged[some] / present[some] if some.any() else np.ones(1))}
    # The model may be blind to most of it, so allow for as much as the checks alone cannot rule out.
    most = posts * float(stats.beta.ppf((1 + LEVEL) / 2, found + 1, checks - found))
    missed = most - sum(int((group.predicted == positive).sum()) for group in groups)
    figures["unfound"][2] = max(figures["unfound"][2], most)
    figures["accuracy"][1] = min(figures["accuracy"][1], 1 - missed / posts)
    return figures


def _interval(draws: np.ndarray) -> list[float]:
    return np.quantile(draws, [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()


def _logits(probabilities: np.ndarray) -> np.ndarray:
    logs = np.log(probabilities.astype(float).clip(1e-4))
    return logs - np.nanmean(logs, axis=1, keepdims=True)


def _recalibrations(group: Audited, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw ``[DRAWS]`` slopes and ``[DRAWS, C]`` intercepts from their posterior, given the checks."""
    logits, labels = torch.from_numpy(_logits(group.checked)), torch.from_numpy(group.labels).long()
    hypotheses = {TRUSTED: TRUST, DOUBTED: 1 - TRUST} if group.is_calibrated else {DOUBTED: 1}
    fits = [fit_logits(logits, labels, own.prior) for own in hypotheses]
    odds = special.softmax(np.log(list(hypotheses.values())) + [fit.evidence for fit in fits])
    slopes, intercepts = [], []
    for own, fit, count in zip(hypotheses, fits, np.diff(np.r_[0, DRAWS * odds.cumsum()].round()), strict=True):
        noise = random.standard_normal((len(fit.values), int(count)))
        draws = fit.values.numpy() + linalg.solve_triangular(linalg.cholesky(fit.precision.numpy()), noise).T
        slopes.append(draws[:, 0] * random.lognormal(own.slope_gain, own.slope_drift, len(draws)))
        intercepts.append(random.normal(draws[:, 1:], own.intercept_drift))
    return np.concatenate(slopes), np.concatenate(intercepts)


def _outcomes(group: Audited, positive: int | None) -> np.ndarray:
    """Draw how many posts are sorted correctly, are misinformation, and are flagged misinformation: ``[3, DRAWS]``."""
    random = np.random.default_rng(0)  # the same in every group: their errors may well go together
    slopes, intercepts = _recalibrations(group, random)
    # Runs of posts with like scores go together, each by its middle one.
    order = np.lexsort((group.probabilities.max(axis=1), group.probabilities[:, positive or 0], group.predicted))
    runs = min(len(order), max(100, CELLS // group.probabilities.shape[1]))
    edges = np.linspace(0, len(order), runs + 1).round().astype(int)
    sample, sizes = order[(edges[:-1] + edges[1:]) // 2], np.diff(edges)
    logits, predicted = _logits(group.probabilities[sample]), group.predicted[sample]
    is_flagged, counts = predicted == positive, []
    by_class = np.ascontiguousarray(logits.T)[:, None]  # NumPy is slow to sum along a short last axis
    for draws in np.array_split(np.arange(DRAWS), DRAWS // DRAWS_AT_ONCE):
        chances = special.softmax(slopes[draws, None] * by_class + intercepts[draws].T[..., None], axis=0)
        of_right = chances[predicted, :, np.arange(runs)].T
        of_positive = 0 if positive is None else chances[positive] * ~is_flagged
        for right_rates, missed_rates in zip(
            of_right, (of_positive / (1 - of_right).clip(1e-12)).clip(0, 1), strict=True
        ):
            right = random.binomial(sizes, right_rates)
            missed = random.binomial(sizes - right, missed_rates)
            counts.append((right.sum(), (flagged := right @ is_flagged) + missed.sum(), flagged))
    return np.array(counts).T
