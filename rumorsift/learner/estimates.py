"""How far to trust the scores, with no test posts.

Posts that a strategy picks are the hard ones, so they give a biased accuracy. Randomly drawn posts, scored before
they were learnt, do not; but they were scored by earlier, weaker models. So they are used to measure how far the
model's confidence can be believed, and that is applied to the confidence that it has now.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special, stats

LEVEL = 0.9
MIN_CHECKS = 10
MIN_FOUND = 3
"""With less misinformation than this among the checks, they cannot show how well the model finds it."""
DRAWS, SAMPLE = 500, 2000
# Before any check, the confidence may be anything from worthless to twice too timid, and the class shares far off.
SLOPE_SD, INTERCEPT_SD = 0.4, 0.6
# No number of checks removes this much doubt: the model has changed since they were scored, mostly for the better.
SLOPE_GAIN, SLOPE_DRIFT, INTERCEPT_DRIFT = 0.2, 0.25, 0.2


class Audited(NamedTuple):
    """Unlabelled posts, and the checks that were drawn from among them.

    Attributes:
        probabilities: The posts' ``[N, C]`` probabilities.
        predicted: The ``[N]`` classes that the model gives them, which need not be the likeliest.
        checked: The checks' ``[n, C]`` probabilities when they were drawn, with NaN for a class added since.
        labels: The checks' ``[n]`` labels.
    """

    probabilities: np.ndarray
    predicted: np.ndarray
    checked: np.ndarray
    labels: np.ndarray


def estimate(groups: Sequence[Audited], positive: int | None) -> dict[str, list[float]]:
    """Return the median and interval of ``accuracy`` on the unlabelled posts, and of ``recall`` and ``unfound``.

    Each group has checks of its own, since rows that joined later may be scored worse. There is no ``recall`` where
    too few of the checks were misinformation.
    """
    if (checks := sum(len(group.labels) for group in groups)) < MIN_CHECKS:
        return {}
    right, present, flagged = np.zeros((3, DRAWS))
    for probabilities, predicted, checked, labels in groups:
        random = np.random.default_rng(0)  # the same in every group: their errors may well go together
        slopes, intercepts = _recalibrations(_logits(checked), labels, random)
        # Evenly spread over the scores, so that the sample adds little error of its own.
        order = probabilities[:, positive or 0].argsort()
        sample = order[np.linspace(0, len(order) - 1, min(len(order), SAMPLE)).round().astype(int)]
        logits, predicted, weight = _logits(probabilities[sample]), predicted[sample], len(order) / len(sample)
        for draw in range(DRAWS):
            truth = (slopes[draw] * logits + intercepts[draw] + random.gumbel(size=logits.shape)).argmax(axis=1)
            right[draw] += weight * (truth == predicted).sum()
            present[draw] += weight * (truth == positive).sum()
            flagged[draw] += weight * ((truth == positive) & (predicted == positive)).sum()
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


def is_informative(found: Mapping[str, Any]) -> bool:
    """Return whether there is an estimate, from enough checks to say how much misinformation is missed."""
    return bool(found) and ("unfound" in found) == ("recall" in found)


def in_words(figures: Mapping[str, Any]) -> str:
    """Say what a round's figures tell of the posts that have no label. Only the intervals are given."""
    checks, found = figures.get("checks", 0), figures.get("estimate")
    if found is not None and "unlabelled" not in figures:
        return (
            "No estimate: the last round's is from an earlier version, and could mislead. More labels give a new one."
        )
    if figures.get("unlabelled") == 0:
        return "Every post has a label, so there is nothing to estimate."
    if figures.get("from_source"):
        return "These scores are unchecked: they come from the source, until two classes have a label here."
    if not found:
        return f"No estimate yet: it needs {MIN_CHECKS} randomly drawn posts, and has {checks}."

    def shown(name: str, form: str) -> str:
        return " to ".join(format(value, form) for value in found[name][1:])

    if not is_informative(found):
        return (
            f"Too little is known to say how much misinformation the model misses: fewer than {MIN_FOUND} of the "
            f"{checks} random checks were misinformation. With {LEVEL:.0%} intervals, {shown('unfound', ',.0f')} "
            f"unlabelled posts may be misinformation, and {shown('accuracy', '.0%')} are sorted correctly. "
            "Go on while asking or searching still turns it up."
        )
    words = f"From {checks} random checks, with {LEVEL:.0%} intervals: "
    words += f"{shown('accuracy', '.0%')} of the unlabelled posts are sorted correctly."
    if "recall" in found:
        words += (
            f" {shown('unfound', ',.0f')} of them are misinformation, of which {shown('recall', '.0%')} is flagged."
        )
    return words


def _interval(draws: np.ndarray) -> list[float]:
    return np.quantile(draws, [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()


def _logits(probabilities: np.ndarray) -> np.ndarray:
    logs = np.log(probabilities.astype(float).clip(1e-4))
    return logs - np.nanmean(logs, axis=1, keepdims=True)


def _recalibrations(logits: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Draw ``[DRAWS]`` slopes and ``[DRAWS, C]`` intercepts from their posterior, by Laplace's approximation."""
    count, classes = logits.shape
    expected, precision = np.r_[1.0, np.zeros(classes)], np.r_[SLOPE_SD, np.full(classes, INTERCEPT_SD)] ** -2
    truth, absent, logits = np.eye(classes)[labels], 100 * np.isnan(logits), np.nan_to_num(logits)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(values[0] * logits + values[1:] - absent, axis=1) if count else logits
        errors, pull = np.exp(logs) - truth, precision * (values - expected)
        gradient = np.r_[(errors * logits).sum(), errors.sum(axis=0)] + pull
        return pull @ (values - expected) / 2 - (truth * logs).sum(), gradient

    best = optimize.minimize(loss, expected, jac=True).x
    curvature = optimize.approx_fprime(best, lambda values: loss(values)[1], 1e-5)
    spread = np.linalg.cholesky(np.linalg.inv((curvature + curvature.T) / 2))
    draws = best + random.standard_normal((DRAWS, classes + 1)) @ spread.T
    slopes = draws[:, 0] * random.lognormal(SLOPE_GAIN, SLOPE_DRIFT, DRAWS)
    return slopes, draws[:, 1:] + random.normal(scale=INTERCEPT_DRIFT, size=(DRAWS, classes))
