"""The charts of a comparison."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rumorsift.reports.arms import Arm
from rumorsift.reports.charts import Chart, finished, new_chart, new_panels, styles
from rumorsift.reports.comparison import Comparison
from rumorsift.reports.intervals import estimate
from rumorsift.reports.sentences import made_by

Styles = Mapping[str, dict[str, Any]]
MOST_BANDS = 7
"""More than this many hide the curves."""
SCORES = {"accuracy": "Accuracy", "macro_f1": "Macro F1", "average_precision": "Average precision"}


def styles_of(arms: Sequence[Arm]) -> Styles:
    """Return each arm's look by its name, for all the charts of a report."""
    random = [arm for arm in arms if arm.strategy == "Random" and max(map(len, arm.reached.values())) > 1]
    found, looks = {}, styles()
    for arm in arms:
        # Random is the yardstick, so it is black wherever that cannot be mistaken for another.
        look = {"color": "black", "marker": "."} if random == [arm] else next(looks)
        found[arm.name] = look | {"linestyle": "--" if arm in random else "-", "markersize": 4, "label": arm.name}
    return found


def accuracy_charts(comparison: Comparison, looks: Styles) -> list[Chart]:
    """Return those that suit the arms: curves for those that learn in rounds, and scores for those that fit once."""
    once = [arm for arm in comparison.arms if arm.rounds == 1]
    has_curves = len(once) < len(comparison.arms)
    return [
        *([learning_curves(comparison, looks)] if has_curves else []),
        *_differences(comparison, looks),
        *([_scores(comparison, once, looks)] if len(once) > has_curves else []),
    ]


def learning_curves(comparison: Comparison, looks: Styles) -> Chart:
    """Draw each arm's mean accuracy and its interval, against the labels spent."""
    chart, x = _against_labels(comparison, "Accuracy on the test posts")
    for arm, rows in comparison.curves.items():
        curve, look = pd.DataFrame(rows), looks[arm.name]
        if arm.is_reference:
            chart.axhline(curve["accuracy"].iloc[0], color=look["color"], linestyle=":", label=arm.name)
        elif arm.rounds == 1:
            _points(chart, curve[x], curve, "accuracy", look | {"linestyle": "none"})
        else:
            chart.plot(curve[x], curve["accuracy"], **look)
            if sum(other.rounds > 1 for other in comparison.arms) <= MOST_BANDS:
                band = curve["accuracy_low"], curve["accuracy_high"]
                chart.fill_between(curve[x], *band, color=look["color"], alpha=0.08, linewidth=0)
    return _finished(chart, "Accuracy against labels", comparison)


def energy_charts(comparison: Comparison, looks: Styles) -> list[Chart]:
    """Draw each arm's last accuracy against its energy, if that is known of two or more."""
    known = {arm: pd.DataFrame([row]) for arm, row in comparison.summary.items() if pd.notna(row["kwh"])}
    if len(known) < 2:
        return []
    chart = new_chart("Energy of a run's rounds (Wh)", "Accuracy at the last round")
    for arm, row in known.items():
        _points(chart, 1000 * row["kwh"], row, "accuracy", looks[arm.name] | {"linestyle": "none", "markersize": 6})
    chart.set_xlim(0, 1.05 * chart.get_xlim()[1])
    return [_finished(chart, "Accuracy against energy", comparison)]


def _differences(comparison: Comparison, looks: Styles) -> list[Chart]:
    curves = {arm: pd.DataFrame(rows) for arm, rows in comparison.curves.items() if arm.rounds > 1}
    if not (paired := {arm: own for arm, own in curves.items() if own["difference"].notna().any()}):
        return []
    chart, x = _against_labels(comparison, "Accuracy less that of random picks")
    chart.axhline(0, color="black", linestyle="--", linewidth=1)
    # Enough that no interval hides another, and too little to misplace a point.
    gap = min(own[x].diff().median() for own in paired.values()) * min(0.05, 0.5 / len(paired))
    for place, (arm, curve) in enumerate(paired.items()):
        aside = gap * (place - (len(paired) - 1) / 2)
        _points(chart, curve[x] + aside, curve, "difference", looks[arm.name])
    return [_finished(chart, "Paired difference from random picks", comparison)]


def _scores(comparison: Comparison, arms: Sequence[Arm], looks: Styles) -> Chart:
    found = {title: np.clip([estimate(*arm.at(name, -1)) for arm in arms], 0, 1) for name, title in SCORES.items()}
    found = {title: own for title, own in found.items() if not np.isnan(own).all()}
    names = [textwrap.fill(arm.name, 44) for arm in arms]
    panels = new_panels(list(found), height=0.5 + len(arms) * (0.15 + 0.15 * max(len(n.splitlines()) for n in names)))
    for panel, estimates in zip(panels, found.values(), strict=True):
        for place, (arm, (mean, low, high)) in enumerate(zip(arms, estimates, strict=True)):
            look = {key: looks[arm.name][key] for key in ("color", "marker")}
            panel.plot([low, high], [place, place], color=look["color"], linewidth=1.2)
            panel.plot(mean, place, **look)
        panel.locator_params(axis="x", nbins=3)
        panel.margins(x=0.15)
        panel.tick_params(labelsize="small")
    panels[0].set_yticks(range(len(arms)), names)
    panels[0].set_ylim(len(arms) - 0.5, -0.5)
    return _finished(panels[0], "Scores of the models that fit once", comparison)


def _against_labels(comparison: Comparison, y: str) -> tuple[Axes, str]:
    """Return empty axes, and the column of the curves that goes along them."""
    if comparison.is_in_shares:
        return new_chart("Labelled (% of the event)", y), "percent_labelled"
    return new_chart("Labels" if len(comparison.events) == 1 else "Labels (mean over the events)", y), "labels"


def _points(chart: Axes, x: pd.Series, rows: pd.DataFrame, figure: str, look: Mapping[str, Any]) -> None:
    chart.vlines(x, rows[f"{figure}_low"], rows[f"{figure}_high"], color=look["color"], linewidth=0.8, alpha=0.7)
    chart.plot(x, rows[figure], **look)


def _finished(chart: Axes, title: str, comparison: Comparison) -> Chart:
    return finished(chart, f"{title}: {comparison.name}", f"{comparison.name}. {made_by(comparison)}")
