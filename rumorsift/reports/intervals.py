"""Means over events and seeds, with their intervals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

ERROR_RATE = 0.05
ROUNDING = 1e-6
"""Scores that are this close are the same score."""


class Estimate(NamedTuple):
    """A mean and its interval, whose ends are NaN where an event has a single seed."""

    mean: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is on that side of zero, and otherwise 0."""
        if self.low > ROUNDING:
            return 1
        if self.high < -ROUNDING:
            return -1
        return 0


UNKNOWN = Estimate(math.nan, math.nan, math.nan)


def estimate(*events: ArrayLike, family: int = 1) -> Estimate:
    """Return the mean of the events' means, given each event's ``[seeds]`` values. A NaN is left out.

    The interval is Student's t from the spread of the seeds within each event, with Welch and Satterthwaite's degrees
    of freedom. It is widened so that a ``family`` of such intervals all hold 95% of the time (Bonferroni).
    """
    known = [without_nan(values) for values in events]
    seeds = np.array([len(values) for values in known])
    if not known or not seeds.all():
        return UNKNOWN
    mean = float(np.mean([values.mean() for values in known]))
    if seeds.min() < 2:
        return Estimate(mean, math.nan, math.nan)

    variances = np.array([values.var(ddof=1) for values in known]) / seeds / len(known) ** 2
    variance = variances.sum()
    if variance == 0:
        return Estimate(mean, mean, mean)
    freedom = 1 / ((variances / variance) ** 2 / (seeds - 1)).sum()
    quantile = special.stdtrit(freedom, 1 - ERROR_RATE / 2 / family)
    margin = float(quantile * variance**0.5)
    return Estimate(mean, mean - margin, mean + margin)


def without_nan(values: ArrayLike) -> np.ndarray:
    """Return the values that are known."""
    array = np.asarray(values, dtype=float)
    return array[~np.isnan(array)]
