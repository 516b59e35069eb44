"""What a comparison of arms shows, on one event or over several."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from rumorsift.reports.advisers import LoneAdviser, lone_advisers
from rumorsift.reports.arms import Arm
from rumorsift.reports.baseline import RANDOM, Baseline
from rumorsift.reports.costs import LABELS, Cost
from rumorsift.reports.events import Event
from rumorsift.reports.intervals import ROUNDING, UNKNOWN, Estimate, estimate
from rumorsift.reports.names import all_in_words, in_natural_order, shown
from rumorsift.reports.results import INITIAL, SETTLE, STEP, Result
from rumorsift.reports.terms import METRICS, on_validation

MIN_SEEDS_FOR_A_VERDICT = 3
LAST_FIGURES = ("macro_f1", "majority_accuracy", "near_duplicates", "accuracy_without_duplicates")
CLASS_FIGURES = ("precision", "recall", "f1", "average_precision")
COST_FIGURES = ("seconds", "kwh", "kg_co2")
GIVEN = "given"
Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Arms that were all run on the same events, each of which weighs the same.

    Attributes:
        name: Its data and split.
        arms: The arms.
        goal: The score to count the cost to. By default each arm has the last of its baseline.
        baseline: What the arms are compared with.
        family: How many comparisons of two arms its differences are corrected for.
    """

    name: str
    arms: Sequence[Arm]
    goal: float | None = None
    baseline: Baseline = RANDOM
    family: int = 1

    @property
    def metric(self) -> str:
        return self.arms[0].metric

    @property
    def metric_in_words(self) -> str:
        return METRICS[self.metric]

    @cached_property
    def cost(self) -> Cost:
        largest = max(amounts[-1] for arm in self.arms for amounts in arm.amounts.values())
        return self.arms[0].axis.cost.up_to(largest)

    @property
    def events(self) -> list[Event]:
        return list(self.arms[0].runs)

    @cached_property
    def gains(self) -> dict[tuple[Arm, Arm], list[np.ndarray]]:
        """One arm's paired gains over another, for every two that share seeds and amounts."""
        by_pair = {}
        for arm, other in permutations(self.arms, 2):
            gains = arm.gains(other)
            if gains:
                by_pair[arm, other] = gains
        return by_pair

    @cached_property
    def differences(self) -> dict[tuple[Arm, Arm], Estimate]:
        """The mean of those gains, with its corrected interval."""
        return {pair: estimate(*gains, family=self.family) for pair, gains in self.gains.items()}

    @cached_property
    def testable(self) -> set[tuple[Arm, Arm]]:
        """The pairs that have seeds enough for a verdict, in both orders. Seeds that change nothing count as one."""
        pairs = set()
        for (arm, other), gains in self.gains.items():
            seeds = min(len(event_gains) for event_gains in gains)
            if seeds >= MIN_SEEDS_FOR_A_VERDICT and (arm.depends_on_seed or other.depends_on_seed):
                pairs.add((arm, other))
        return pairs

    def outcome(self, arm: Arm, other: Arm) -> int | None:
        """Return 1 if the arm beats the other, -1 if it loses, 0 if neither is clear, and None if it is untested."""
        if (arm, other) not in self.testable:
            return None
        return self.differences[arm, other].sign

    def beaten_by(self, arm: Arm) -> list[Arm]:
        """Return the arms that it clearly beats."""
        return [other for other in self.arms if self.outcome(arm, other) == 1]

    def control(self, arm: Arm) -> Arm | None:
        """Return the baseline that the arm is paired with, unless it has none or it is unclear which that is."""
        paired = [other for other in self.arms if (arm, other) in self.gains]
        controls = [other for other in paired if self.baseline.is_control(other, arm)]
        if len(controls) != 1:
            return None
        return controls[0]

    def leaders(self) -> tuple[Arm, Arm] | None:
        """Return the arm that is ahead of the most others, and the nearest to it, if any two are paired.

        A fit on every label competes only where nothing else does.
        """
        pairs = [pair for pair in self.gains if not any(arm.is_reference for arm in pair)] or list(self.gains)
        if not pairs:
            return None
        leads: dict[Arm, dict[Arm, float]] = {}
        for arm, other in pairs:
            leads.setdefault(arm, {})[other] = self.differences[arm, other].mean

        def standing(arm: Arm) -> tuple[int, float]:
            margins = leads[arm].values()
            return sum(margin > -ROUNDING for margin in margins), round(sum(margins), 6)

        leader = max(leads, key=standing)
        return leader, min(leads[leader], key=lambda other: leads[leader][other])

    def unpaired_with(self, arm: Arm) -> list[Arm]:
        """Return the arms that it cannot be compared with, but for the fits on every label."""
        rivals = [other for other in self.arms if other is not arm and not other.is_reference]
        return [other for other in rivals if (arm, other) not in self.gains]

    def gains_over_control(self, arm: Arm) -> list[np.ndarray]:
        """Return the arm's gains over its baseline, ``[seeds]`` for each event, or none if it has no control."""
        control = self.control(arm)
        if control is None:
            return []
        return self.gains[arm, control]

    def across_events(self, arm: Arm) -> Row:
        """Return the difference from the baseline with each event as one observation, for events in general."""
        means = [event_gains.mean() for event_gains in self.gains_over_control(arm)]
        difference = UNKNOWN
        if len(means) > 1:
            difference = estimate(means, family=self.family)
        return _difference_columns("difference_across_events", difference)

    @cached_property
    def runs(self) -> list[Result]:
        """The runs of all the arms."""
        return [run for arm in self.arms for run in arm.results]

    @cached_property
    def is_in_shares(self) -> bool:
        """Whether several events are aligned by the share of their posts that is labelled."""
        has_shares = all(isinstance(run.settings.get(INITIAL), float) for run in self.runs)
        return len(self.events) > 1 and self.cost == LABELS and has_shares

    @cached_property
    def has_validation(self) -> bool:
        """Whether any run has validation scores."""
        return any(run.has(on_validation("accuracy")) for run in self.runs)

    @cached_property
    def curves(self) -> dict[Arm, list[Row]]:
        """A row for each point of an arm's curve."""
        curves = {}
        for arm in self.arms:
            curves[arm] = [_curve_row(self, arm, point) for point in range(arm.points)]
        return curves

    @cached_property
    def summary(self) -> dict[Arm, Row]:
        """A row for each arm."""
        return {arm: _summary_row(self, arm) for arm in self.arms}

    @cached_property
    def advisers(self) -> list[Row]:
        """A row for each of the arms' advisers, which is scored alone."""
        return [_adviser_row(self, adviser) for adviser in lone_advisers(self.arms)]


def _curve_row(comparison: Comparison, arm: Arm, point: int) -> Row:
    """Return an arm's figures at one point, in the order of the CSV file's columns."""
    difference = UNKNOWN
    control = comparison.control(arm)
    if control:
        amounts = {event: [event_amounts[point]] for event, event_amounts in arm.amounts.items()}
        difference = estimate(*arm.less(control, amounts))
    return {
        "data": comparison.name,
        "strategy": arm.name,
        "labels": _mean(arm.at("labels", point)),
        "seeds": arm.seed_count,
        **_scores_at(arm, point, ["accuracy", "macro_f1"]),
        **_difference_columns("difference", difference),
        "percent_labelled": _percent_labelled(arm, point),
        **_made_by(arm),
        **_terms(comparison),
        "cost": _mean([[amounts[point]] for amounts in arm.amounts.values()]),
        **_scores_at(arm, point, [comparison.metric]),
        **_validation(comparison, arm, point),
    }


def _summary_row(comparison: Comparison, arm: Arm) -> Row:
    """Return an arm's figures at its end, in the order of the CSV file's columns."""
    accuracy = estimate(*arm.at("accuracy", -1))
    last_figures = {figure: _mean(arm.at(figure, -1)) for figure in LAST_FIGURES}
    costs = {figure: _total(arm, figure) for figure in COST_FIGURES}
    gains = comparison.gains_over_control(arm)
    goal, goal_from = _goal(comparison, arm)
    at_goal = _point_at(comparison, arm, goal)
    control_at_goal = _point_at(comparison, comparison.control(arm), goal)
    return {
        "data": comparison.name,
        "strategy": arm.name,
        "seeds": arm.seed_count,
        "labels": _mean(arm.at("labels", -1)),
        **_score_columns("accuracy", accuracy),
        **last_figures,
        **_difference_columns("difference", estimate(*gains, family=comparison.family)),
        "pairs": sum(len(event_gains) for event_gains in gains),
        "verdict": _verdict(comparison, arm),
        "goal": goal,
        "labels_to_goal": at_goal["labels"],
        **costs,
        "points_per_wh": _points_per_wh(accuracy.mean - last_figures["majority_accuracy"], costs["kwh"]),
        **_scores_at(arm, -1, CLASS_FIGURES),
        **_score_columns("area", _area(comparison, arm)),
        "goal_from": goal_from,
        "labels_saved": control_at_goal["labels"] - at_goal["labels"],
        "share_saved": _share_saved(at_goal["cost"], control_at_goal["cost"]),
        "events_ahead": _events_ahead(gains),
        "labels_at_stop": _at_stop(arm, "labels"),
        "accuracy_at_stop": _at_stop(arm, "accuracy"),
        **_made_by(arm),
        "folders": " | ".join(shown(run.folder) for run in arm.results),
        **_scores_at(arm, -1, ["macro_f1"]),
        **_terms(comparison),
        "cost": comparison.curves[arm][-1]["cost"],
        "cost_to_goal": at_goal["cost"],
        "cost_saved": control_at_goal["cost"] - at_goal["cost"],
        f"{comparison.metric}_at_stop": _at_stop(arm, comparison.metric),
        "choices": _choices(arm),
        **_validation(comparison, arm, -1),
    }


def _adviser_row(comparison: Comparison, adviser: LoneAdviser) -> Row:
    """Return an adviser's figures, in the order of the CSV file's columns."""
    row = {
        "data": comparison.name,
        "adviser": adviser.name,
        "events": len(comparison.events),
        "seeds": adviser.seed_count,
        "test_posts": adviser.test_posts,
        "advised_posts": adviser.mean("posts").mean,
    }
    for figure in ("accuracy", "macro_f1", *CLASS_FIGURES):
        row |= _score_columns(figure, adviser.mean(figure))
    return row


def _verdict(comparison: Comparison, arm: Arm) -> str:
    baseline = comparison.baseline
    control = comparison.control(arm)
    if baseline.includes(arm):
        return ""
    if control:
        return baseline.verdict(comparison.outcome(arm, control))
    if arm.is_reference:
        return ""
    return f"no {baseline.word} run to compare with"


def _goal(comparison: Comparison, arm: Arm) -> tuple[float, str]:
    """Return the score to count an arm's cost to, and the name of the arm that ends at it."""
    if comparison.goal is not None:
        return comparison.goal, GIVEN
    baseline = comparison.baseline
    same_model = [other for other in comparison.arms if other.points > 1 and other.model == arm.model]
    baselines = [other for other in same_model if baseline.includes(other)]
    if not baseline.is_strategy:
        baselines = [other for other in comparison.arms if baseline.includes(other)]
    controls = [other for other in baselines if baseline.is_control(other, arm)]
    unadvised = [other for other in same_model if not other.results[0].advisers]
    yardsticks = controls or baselines or unadvised or same_model
    ends = [(comparison.curves[other][-1][comparison.metric], other.name) for other in yardsticks]
    return min(ends, default=(math.nan, ""))


def _point_at(comparison: Comparison, arm: Arm | None, goal: float) -> Row:
    """Return the first point that reaches the goal. If there is none, its ``labels`` and ``cost`` are NaN."""
    if arm:
        for row in comparison.curves[arm]:
            if row[comparison.metric] >= goal - ROUNDING:
                return row
    return {"labels": math.nan, "cost": math.nan}


def _area(comparison: Comparison, arm: Arm) -> Estimate:
    """Return the mean height of the arm's curves, over the cost that every arm's curve spans."""
    areas = []
    for event, amounts in arm.amounts.items():
        if len(amounts) < 2:
            return UNKNOWN
        spans = [other.amounts[event] for other in comparison.arms if len(other.amounts[event]) > 1]
        start = max(span[0] for span in spans)
        end = min(span[-1] for span in spans)
        if start >= end:
            return UNKNOWN
        inner_amounts = [amount for amount in amounts if start < amount < end]
        places = [start, *inner_amounts, end]
        heights = [np.interp(places, amounts, curve) for curve in arm.scores(arm.metric, event, amounts)]
        areas.append(np.trapezoid(heights, places) / (end - start))
    return estimate(*areas)


def _scores_at(arm: Arm, point: int, figures: Sequence[str]) -> Row:
    columns: Row = {}
    for figure in figures:
        columns |= _score_columns(figure, estimate(*arm.at(figure, point)))
    return columns


def _validation(comparison: Comparison, arm: Arm, point: int) -> Row:
    """Return the validation scores, if the comparison has any. That of the metric has its interval."""
    if not comparison.has_validation:
        return {}
    names = [on_validation(figure) for figure in (*METRICS, "loss")]
    means = {name: _mean(arm.at(name, point)) for name in names}
    return means | _scores_at(arm, point, [on_validation(comparison.metric)])


def _terms(comparison: Comparison) -> Row:
    return {"metric": comparison.metric, "baseline": comparison.baseline.name, "cost_unit": comparison.cost.unit}


def _choices(arm: Arm) -> str:
    """Say which values were chosen for how many of an arm's runs, with the commonest first."""
    counts = Counter(all_in_words(run.tuned, longest=None) for run in arm.results if run.tuned)
    names = sorted(counts, key=lambda name: (-counts[name], in_natural_order(name)))
    return " | ".join(f"{name} in {counts[name]} of {len(arm.results)}" for name in names)


def _total(arm: Arm, figure: str) -> float:
    """Return the mean of a figure's sum over a run's rounds, up to the end of the curve."""
    totals = []
    for event, amounts in arm.amounts.items():
        rounds_by_seed = [run.rounds_afforded(arm.axis.cost.figure, amounts[-1]) for run in arm.runs[event].values()]
        totals.append([sum(row.get(figure, math.nan) for row in rounds) for rounds in rounds_by_seed])
    return _mean(totals)


def _share_saved(cost: float, baseline_cost: float) -> float:
    if baseline_cost == 0:
        return math.nan
    return 1 - cost / baseline_cost


def _points_per_wh(gain: float, kwh: float) -> float:
    if kwh == 0:
        return math.nan
    return 100 * gain / (1000 * kwh)


def _events_ahead(gains: Sequence[np.ndarray]) -> float:
    if not gains:
        return math.nan
    return sum(1 for event_gains in gains if event_gains.mean() > ROUNDING)


def _at_stop(arm: Arm, figure: str) -> float:
    """Return a figure's mean where the stopping rule ended each run or, with no such rule, at the common budget."""
    if not arm.results[0].settings.get(SETTLE):
        return _mean(arm.at(figure, -1))
    last_values = []
    for by_seed in arm.runs.values():
        last_values.append([run.rounds[-1].get(figure) for run in by_seed.values()])
    return _mean(last_values)


def _percent_labelled(arm: Arm, point: int) -> float:
    """Return the share that the schedule asked for, where whole posts came as near to it as they could."""
    shares = []
    for event, counts in zip(arm.amounts, arm.at("labels", point), strict=True):
        run = arm.first_run(event)
        asked_share = run.settings.get(INITIAL, 0) + point * run.settings.get(STEP, 0)
        if abs(asked_share * run.data.event - counts.mean()) < 1:
            shares.append(asked_share)
        else:
            shares.append(counts.mean() / run.data.event)
    return round(100 * float(np.mean(shares)), 2)


def _made_by(arm: Arm) -> Row:
    picks = arm.strategy
    if arm.is_reference:
        picks = ""
    return {"model": arm.model, "encoder": " | ".join(arm.encoders), "picks": picks, "error_rate": arm.error_rate}


def _mean(events: Sequence[Any]) -> float:
    return estimate(*events).mean


def _score_columns(name: str, score: Estimate, lowest: int = 0) -> Row:
    """Return a mean and its interval as three columns, cut to the values that are possible."""
    mean, low, high = np.clip(score, lowest, 1).tolist()
    return {name: mean, f"{name}_low": low, f"{name}_high": high}


def _difference_columns(name: str, difference: Estimate) -> Row:
    return _score_columns(name, difference, lowest=-1)
