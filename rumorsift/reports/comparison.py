"""What a comparison of strategies shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from rumorsift.reports.results import Arm

CONFIDENCE = 0.95
MIN_SEEDS_FOR_A_VERDICT = 3
OF_THE_CLASS = ("precision", "recall", "f1", "average_precision")


class Estimate(NamedTuple):
    """A mean over seeds and its interval, whose ends are NaN for a single seed."""

    mean: float
    low: float
    high: float


def estimate(values: pd.Series) -> Estimate:
    """Return the mean with its Student's t interval."""
    values = values.dropna().astype(float)
    margin = stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1) * values.sem() if len(values) > 1 else math.nan
    return Estimate(values.mean(), values.mean() - margin, values.mean() + margin)


@dataclass(frozen=True)
class Study:
    """The arms that were run on one data set and split. Runs from different studies are never pooled."""

    name: str
    arms: Sequence[Arm]

    def differences(self, arm: Arm) -> pd.DataFrame:
        """Return the arm's accuracy less that of random picks with its settings, on the seeds that both have."""
        for control in self.arms:
            if (
                control is not arm
                and control.strategy == "Random"
                and control.apart_from_strategy == arm.apart_from_strategy
            ):
                own, other = arm.table("accuracy").align(control.table("accuracy"), join="inner")
                return own - other
        return pd.DataFrame()

    def default_goal(self) -> float:
        """Return the accuracy at which random picks end, or else at which the weakest arm does."""
        curves = [arm for arm in self.arms if not arm.is_reference] or self.arms
        random = [arm for arm in curves if arm.strategy == "Random"]
        return min(arm.table("accuracy").iloc[-1].mean() for arm in random or curves)

    def curves(self) -> pd.DataFrame:
        """Return a row for each arm and label count."""
        rows = []
        for arm in self.arms:
            accuracy, macro_f1, differences = (arm.table("accuracy"), arm.table("macro_f1"), self.differences(arm))
            for labels, seeds in accuracy.iterrows():
                paired = differences.loc[labels] if labels in differences.index else pd.Series()
                rows.append(
                    {"data": self.name, "strategy": arm.name, "labels": labels, "seeds": len(seeds)}
                    | _with_interval("accuracy", seeds)
                    | _with_interval("macro_f1", macro_f1.loc[labels])
                    | _with_interval("difference", paired)
                )
        return pd.DataFrame(rows)

    def summary(self, goal: float | None = None) -> pd.DataFrame:
        """Return a row for each arm. ``goal`` is the accuracy to count the labels to."""
        goal = self.default_goal() if goal is None else goal
        return pd.DataFrame([self._summarise(arm, goal) for arm in self.arms])

    def _summarise(self, arm: Arm, goal: float) -> dict[str, Any]:
        accuracy = arm.table("accuracy")
        gains = self.differences(arm).iloc[1:].mean().dropna()  # round 0 comes before any pick
        reached = accuracy.index[accuracy.mean(axis=1) >= goal - 1e-6]
        figures = ("macro_f1", "majority_accuracy", "near_duplicates", "accuracy_without_duplicates")
        last = {figure: arm.table(figure).iloc[-1].mean() for figure in figures}
        cost = {
            figure: arm.table(figure).sum(skipna=False).mean(skipna=False) for figure in ("seconds", "kwh", "kg_co2")
        }
        points = 100 * (accuracy.iloc[-1].mean() - last["majority_accuracy"])
        return (
            {"data": self.name, "strategy": arm.name, "seeds": len(arm.runs), "labels": accuracy.index[-1]}
            | _with_interval("accuracy", accuracy.iloc[-1])
            | last
            | _with_interval("difference", gains)
            | {"pairs": len(gains), "verdict": "" if arm.strategy == "Random" or arm.is_reference else verdict(gains)}
            | {"goal": goal, "labels_to_goal": reached[0] if len(reached) else math.nan}
            | cost
            | {"points_per_wh": points / (1000 * cost["kwh"])}
            | {
                key: value
                for name in OF_THE_CLASS
                for key, value in _with_interval(name, arm.table(name).iloc[-1]).items()
            }
        )


def verdict(gains: pd.Series) -> str:
    """Say in words what each seed's gain over random amounts to."""
    if len(gains) < MIN_SEEDS_FOR_A_VERDICT:
        return "too few seeds to tell" if len(gains) else "no random run to compare with"
    gain = estimate(gains)
    return (
        "better than random" if gain.low > 1e-6 else "worse than random" if gain.high < -1e-6 else "no clear difference"
    )


def _with_interval(name: str, values: pd.Series) -> dict[str, float]:
    possible = np.clip(estimate(values), -1 if name == "difference" else 0, 1)
    return dict(zip((name, f"{name}_low", f"{name}_high"), possible.tolist(), strict=True))
