"""The charts of a comparison."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rumorsift.reports.advisers import line_name
from rumorsift.reports.arms import Arm
from rumorsift.reports.baseline import RANDOM, Baseline
from rumorsift.reports.charts import Chart, finished, new_chart, new_panels, styles
from rumorsift.reports.comparison import Comparison, Row
from rumorsift.reports.intervals import estimate
from rumorsift.reports.names import capitalised
from rumorsift.reports.sentences import made_by
from rumorsift.reports.terms import METRICS

Styles = Mapping[str, dict[str, Any]]
MOST_BANDS = 7
"""More than this many hide the curves."""
AT_NO_LABELS = {"marker": "o", "markersize": 4, "label": None}
SCORES = ("accuracy", "macro_f1", "average_precision")
"""Those of a model that fits once, beside the metric."""


def styles_of(arms: Sequence[Arm], baseline: Baseline = RANDOM) -> Styles:
    """Return each arm's look by its name, for all the charts of a report."""
    baselines = [arm for arm in arms if baseline.includes(arm) and _has_a_curve(arm)]
    unused_styles = styles()
    looks = {}
    for arm in arms:
        # The baseline is black wherever that cannot be mistaken for another.
        look: dict[str, Any] = {"color": "black", "marker": "."}
        if baselines != [arm]:
            look = next(unused_styles)
        look |= {"linestyle": "-", "markersize": 4, "label": arm.name}
        if arm in baselines:
            look["linestyle"] = "--"
        looks[arm.name] = look
    return looks


def _has_a_curve(arm: Arm) -> bool:
    return any(len(points) > 1 for points in arm.reached.values())


def score_charts(comparison: Comparison, looks: Styles) -> list[Chart]:
    """Return those that suit the arms: curves for those that learn in rounds, and scores for those that fit once."""
    single_fits = [arm for arm in comparison.arms if arm.points == 1]
    if len(single_fits) == len(comparison.arms):
        return [_score_chart(comparison, single_fits, looks)]
    charts = [learning_curves(comparison, looks)]
    charts += _difference_charts(comparison, looks)
    if len(single_fits) > 1:  # one alone is plain to see among the curves
        charts.append(_score_chart(comparison, single_fits, looks))
    return charts


def learning_curves(comparison: Comparison, looks: Styles) -> Chart:
    """Draw each arm's mean score and its interval, against the cost of its labels."""
    metric = comparison.metric
    axes, x = _against_cost(comparison, f"{_heading(metric)} on the test posts")
    has_bands = sum(arm.points > 1 for arm in comparison.arms) <= MOST_BANDS
    for arm, rows in comparison.curves.items():
        curve = pd.DataFrame(rows)
        look = looks[arm.name]
        if arm.is_reference:
            axes.axhline(curve[metric].iloc[0], color=look["color"], linestyle=":", label=arm.name)
        elif arm.points == 1:
            _plot_with_intervals(axes, curve[x], curve, metric, look | {"linestyle": "none"})
        else:
            axes.plot(curve[x], curve[metric], **look)
            if has_bands:
                low = curve[f"{metric}_low"]
                high = curve[f"{metric}_high"]
                axes.fill_between(curve[x], low, high, color=look["color"], alpha=0.08, linewidth=0)
    for row, look in _adviser_lines(comparison, looks):
        axes.axhline(row[metric], **look)
        _plot_with_intervals(axes, pd.Series([0]), pd.DataFrame([row]), metric, look | AT_NO_LABELS)
    return _finished(axes, f"{_heading(metric)} against {comparison.cost.noun}", comparison)


def _adviser_lines(comparison: Comparison, looks: Styles) -> list[tuple[Row, dict[str, Any]]]:
    """Return the row of each adviser that has a score, with a look that no arm has."""
    taken = {look["color"] for look in looks.values()}
    free_colours = (style["color"] for style in styles() if style["color"] not in taken)
    lines = []
    for row, colour in zip(comparison.advisers, free_colours, strict=False):
        if pd.notna(row[comparison.metric]):
            name = line_name(row["adviser"], row["advised_posts"], row["test_posts"])
            lines.append((row, {"color": colour, "linestyle": "-.", "linewidth": 1.2, "label": name}))
    return lines


def energy_charts(comparison: Comparison, looks: Styles) -> list[Chart]:
    """Draw each arm's last score against its energy, if that is known of two or more."""
    measured = {arm: row for arm, row in comparison.summary.items() if pd.notna(row["kwh"])}
    if len(measured) < 2:
        return []
    axes = new_chart("Energy of a run's rounds (Wh)", f"{_heading(comparison.metric)} at the last round")
    for arm, row in measured.items():
        point = pd.DataFrame([row])
        look = looks[arm.name] | {"linestyle": "none", "markersize": 6}
        _plot_with_intervals(axes, 1000 * point["kwh"], point, comparison.metric, look)
    _, right = axes.get_xlim()
    axes.set_xlim(0, 1.05 * right)
    return [_finished(axes, f"{_heading(comparison.metric)} against energy", comparison)]


def _difference_charts(comparison: Comparison, looks: Styles) -> list[Chart]:
    """Draw each point's difference from the baseline, if any arm has one to compare with."""
    curves = {arm: pd.DataFrame(rows) for arm, rows in comparison.curves.items() if arm.points > 1}
    paired = {arm: curve for arm, curve in curves.items() if curve["difference"].notna().any()}
    if not paired:
        return []
    baseline = comparison.baseline.phrase
    axes, x = _against_cost(comparison, textwrap.fill(f"{_heading(comparison.metric)} less that of {baseline}", 44))
    axes.axhline(0, color="black", linestyle="--", linewidth=1)
    shortest_step = min(curve[x].diff().median() for curve in paired.values())
    # Enough that no interval hides another, and too little to misplace a point.
    gap = shortest_step * min(0.05, 0.5 / len(paired))
    middle = (len(paired) - 1) / 2
    for position, (arm, curve) in enumerate(paired.items()):
        offset = gap * (position - middle)
        _plot_with_intervals(axes, curve[x] + offset, curve, "difference", looks[arm.name])
    return [_finished(axes, f"Paired difference from {baseline}", comparison)]


def _score_chart(comparison: Comparison, arms: Sequence[Arm], looks: Styles) -> Chart:
    """Draw a panel for each score, with a line for each of the arms."""
    scores = _known_scores(arms, comparison.metric)
    names = [textwrap.fill(arm.name, 44) for arm in arms]
    most_lines = max(len(name.splitlines()) for name in names)
    row_height = 0.15 + 0.15 * most_lines
    panels = new_panels([_heading(figure) for figure in scores], height=0.5 + len(arms) * row_height)
    adviser_lines = _adviser_lines(comparison, looks)
    for panel, (figure, estimates) in zip(panels, scores.items(), strict=True):
        for row, look in adviser_lines:
            panel.axvline(row[figure], **look)
        for position, arm in enumerate(arms):
            mean, low, high = estimates[position]
            look = looks[arm.name]
            panel.plot([low, high], [position, position], color=look["color"], linewidth=1.2)
            panel.plot(mean, position, color=look["color"], marker=look["marker"])
        panel.locator_params(axis="x", nbins=3)
        panel.margins(x=0.15)
        panel.tick_params(labelsize="small")
    panels[0].set_yticks(range(len(arms)), names)
    panels[0].set_ylim(len(arms) - 0.5, -0.5)
    return _finished(panels[0], "Scores of the models that fit once", comparison)


def _known_scores(arms: Sequence[Arm], metric: str) -> dict[str, np.ndarray]:
    """Return each score's mean, low end and high end, ``[arms, 3]``, by its figure."""
    scores = {}
    for figure in (metric, *SCORES):
        estimates = [estimate(*arm.at(figure, -1)) for arm in arms]
        if not np.isnan(estimates).all():
            scores[figure] = np.clip(estimates, 0, 1)
    return scores


def _against_cost(comparison: Comparison, y: str) -> tuple[Axes, str]:
    """Return empty axes, and the column of the curves that goes along them."""
    if comparison.is_in_shares:
        return new_chart("Labelled (% of the event)", y), "percent_labelled"
    x = capitalised(comparison.cost.noun)
    if len(comparison.events) > 1:
        x += " (mean over the events)"
    return new_chart(x, y), "cost"


def _heading(figure: str) -> str:
    return capitalised(METRICS[figure])


def _plot_with_intervals(axes: Axes, x: pd.Series, rows: pd.DataFrame, figure: str, look: Mapping[str, Any]) -> None:
    axes.vlines(x, rows[f"{figure}_low"], rows[f"{figure}_high"], color=look["color"], linewidth=0.8, alpha=0.7)
    axes.plot(x, rows[figure], **look)


def _finished(axes: Axes, title: str, comparison: Comparison) -> Chart:
    return finished(axes, f"{title}: {comparison.name}", f"{comparison.name}. {made_by(comparison)}")
