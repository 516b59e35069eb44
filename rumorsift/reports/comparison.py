"""What a comparison of arms shows, on one event or over several."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from rumorsift.reports.arms import Arm
from rumorsift.reports.events import Event
from rumorsift.reports.intervals import ROUNDING, UNKNOWN, Estimate, estimate
from rumorsift.reports.names import listed, numbered, shown
from rumorsift.reports.results import INITIAL, SETTLE, STEP

MIN_SEEDS_FOR_A_VERDICT = 3
OF_THE_CLASS = ("precision", "recall", "f1", "average_precision")
VERDICTS = {1: "better than random", 0: "no clear difference", -1: "worse than random", None: "too few seeds to tell"}
GIVEN = "given"
Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Arms that were all run on the same events, each of which weighs the same.

    Attributes:
        name: Its data and split.
        arms: The arms.
        goal: The accuracy to count the labels to. By default each arm has that of its own random picks.
        family: How many comparisons of two arms its differences are corrected for.
    """

    name: str
    arms: Sequence[Arm]
    goal: float | None = None
    family: int = 1

    @property
    def events(self) -> list[Event]:
        return list(self.arms[0].runs)

    @cached_property
    def gains(self) -> dict[tuple[Arm, Arm], list[np.ndarray]]:
        """One arm's paired gains over another, for every two that share seeds and label counts."""
        return {pair: gains for pair in permutations(self.arms, 2) if (gains := pair[0].gains(pair[1]))}

    @cached_property
    def differences(self) -> dict[tuple[Arm, Arm], Estimate]:
        return {pair: estimate(*gains, family=self.family) for pair, gains in self.gains.items()}

    @cached_property
    def testable(self) -> set[tuple[Arm, Arm]]:
        """The pairs that have seeds enough for a verdict, in both orders. Seeds that change nothing count as one."""
        return {
            pair
            for pair, gains in self.gains.items()
            if min(map(len, gains)) >= MIN_SEEDS_FOR_A_VERDICT and any(arm.depends_on_seed for arm in pair)
        }

    def outcome(self, arm: Arm, other: Arm) -> int | None:
        """Return 1 if the arm beats the other, -1 if it loses, 0 if neither is clear, and None if it is untested."""
        return self.differences[arm, other].sign if (arm, other) in self.testable else None

    def beaten_by(self, arm: Arm) -> list[Arm]:
        return [other for other in self.arms if self.outcome(arm, other) == 1]

    def across_events(self, arm: Arm) -> Row:
        """Return the difference from random with each event as one observation, which speaks of other events too."""
        gains = self.gains[arm, control] if (control := self.control(arm)) else []
        found = estimate([own.mean() for own in gains], family=self.family) if gains[1:] else UNKNOWN
        return _columns("difference_across_events", found)

    def control(self, arm: Arm) -> Arm | None:
        """Return the random picks that have all of the arm's other settings, unless it is unclear which those are."""
        random = [other for other in self.arms if other.strategy == "Random" and (arm, other) in self.gains]
        alike = [other for other in random if other.apart_from_strategy == arm.apart_from_strategy]
        return alike[0] if len(alike) == 1 else None

    @cached_property
    def is_in_shares(self) -> bool:
        """Whether several events are aligned by the share of their posts that is labelled."""
        runs = [run for arm in self.arms for run in arm.results]
        return len(self.events) > 1 and all(isinstance(run.settings.get(INITIAL), float) for run in runs)

    @cached_property
    def curves(self) -> dict[Arm, list[Row]]:
        """A row for each of an arm's rounds."""
        return {arm: [self._point(arm, round_) for round_ in range(arm.rounds)] for arm in self.arms}

    @cached_property
    def summary(self) -> dict[Arm, Row]:
        """A row for each arm."""
        return {arm: self._summarise(arm) for arm in self.arms}

    def _point(self, arm: Arm, round_: int) -> Row:
        control, counts = self.control(arm), {event: [own[round_]] for event, own in arm.counts.items()}
        return (
            {"data": self.name, "strategy": arm.name, "labels": _mean(arm.at("labels", round_)), "seeds": _seeds(arm)}
            | _columns("accuracy", estimate(*arm.at("accuracy", round_)))
            | _columns("macro_f1", estimate(*arm.at("macro_f1", round_)))
            | _columns("difference", estimate(*(arm.less(control, counts) if control else ())))
            | {"percent_labelled": _percent_labelled(arm, round_)}
            | _made_by(arm)
        )

    def _summarise(self, arm: Arm) -> Row:
        control = self.control(arm)
        gains = self.gains[arm, control] if control else []
        verdict = VERDICTS[self.outcome(arm, control)] if control else "no random run to compare with"
        last = {
            figure: _mean(arm.at(figure, -1))
            for figure in ("macro_f1", "majority_accuracy", "near_duplicates", "accuracy_without_duplicates")
        }
        cost = {
            figure: _mean([arm.scores(figure, event, counts).sum(axis=1) for event, counts in arm.counts.items()])
            for figure in ("seconds", "kwh", "kg_co2")
        }
        accuracy = estimate(*arm.at("accuracy", -1))
        goal, goal_from = self._goal(arm)
        needed = self._labels_to(arm, goal)
        by_chance = self._labels_to(control, goal) if control else math.nan
        return (
            {"data": self.name, "strategy": arm.name, "seeds": _seeds(arm), "labels": _mean(arm.at("labels", -1))}
            | _columns("accuracy", accuracy)
            | last
            | _columns("difference", estimate(*gains, family=self.family))
            | {
                "pairs": sum(map(len, gains)),
                "verdict": "" if arm.strategy == "Random" or arm.is_reference else verdict,
            }
            | {"goal": goal, "labels_to_goal": needed}
            | cost
            | {"points_per_wh": 100 * (accuracy.mean - last["majority_accuracy"]) / (1000 * cost["kwh"] or math.nan)}
            | {key: own for name in OF_THE_CLASS for key, own in _columns(name, estimate(*arm.at(name, -1))).items()}
            | _columns("area", estimate(*self._areas(arm)))
            | {"goal_from": goal_from, "labels_saved": by_chance - needed, "share_saved": 1 - needed / (by_chance or 1)}
            | {"events_ahead": sum(int(own.mean() > ROUNDING) for own in gains) if gains else math.nan}
            | {f"{figure}_at_stop": _at_stop(arm, figure) for figure in ("labels", "accuracy")}
            | _made_by(arm)
            | {"folders": " | ".join(shown(run.folder) for run in arm.results)}
        )

    def _goal(self, arm: Arm) -> tuple[float, str]:
        """Return the accuracy to count an arm's labels to, and the name of the arm that ends at it."""
        if self.goal is not None:
            return self.goal, GIVEN
        curves = [other for other in self.arms if other.rounds > 1]
        kin = [other for other in curves if other.model == arm.model]
        random = [other for other in kin if other.strategy == "Random"]
        alike = [other for other in random if other.apart_from_strategy == arm.apart_from_strategy]
        ends = [(self.curves[other][-1]["accuracy"], other.name) for other in alike or random or kin]
        return min(ends, default=(math.nan, ""))

    def _labels_to(self, arm: Arm, goal: float) -> float:
        return next((row["labels"] for row in self.curves[arm] if row["accuracy"] >= goal - ROUNDING), math.nan)

    def _areas(self, arm: Arm) -> list[Any]:
        """Return each run's mean height, ``[seeds]`` for each event, over the labels that every curve spans."""
        areas = []
        for event, counts in arm.counts.items():
            spans = [other.counts[event] for other in self.arms if len(other.counts[event]) > 1]
            if len(counts) < 2 or (start := max(own[0] for own in spans)) >= (end := min(own[-1] for own in spans)):
                return []
            places = [start, *(count for count in counts if start < count < end), end]
            heights = [np.interp(places, counts, own) for own in arm.scores("accuracy", event, counts)]
            areas.append(np.trapezoid(heights, places) / (end - start))
        return areas


def over_events(arms: Sequence[Arm], goal: float | None = None) -> list[Comparison]:
    """Return the overall comparisons, corrected together for every pair of arms that any of them tests.

    Each kind of event has its own. An arm that lacks some of the events gets another, on the events that it has.
    """
    covered = {
        tuple(event for event in arm.runs if event.kind == kind)
        for arm in arms
        for kind in {event.kind for event in arm.runs}
    }
    in_order = sorted(covered, key=lambda events: (-len(events), "random" not in events[0].protocol, events))
    names = numbered(map(_name, in_order))
    found = [_on(events, arms, name, goal) for events, name in zip(in_order, names, strict=True)]
    family = max(1, sum(len(comparison.testable) for comparison in found) // 2)
    return [replace(comparison, family=family) for comparison in found]


def by_event(arms: Sequence[Arm], goal: float | None = None) -> list[Comparison]:
    """Return each event's own comparison, with no correction."""
    return [_on([event], arms, event.name, goal) for event in sorted({event for arm in arms for event in arm.runs})]


def _on(events: Sequence[Event], arms: Sequence[Arm], name: str, goal: float | None) -> Comparison:
    return Comparison(name, [arm.on(events) for arm in arms if arm.runs.keys() >= set(events)], goal)


def _name(events: Sequence[Event]) -> str:
    if len(events) == 1:
        return events[0].name
    corpora = {event.corpus: None for event in events}
    whence = listed(corpora) if len(corpora) <= 3 else f"{len(corpora)} corpora"
    return ", ".join(filter(None, [whence, f"{len(events)} events", events[0].protocol]))


def _mean(events: Sequence[Any]) -> float:
    return estimate(*events).mean


def _seeds(arm: Arm) -> int:
    return min(map(len, arm.runs.values()))


def _at_stop(arm: Arm, figure: str) -> float:
    """Return a figure's mean where the stopping rule ended each run or, with no such rule, at the common budget."""
    if not arm.results[0].settings.get(SETTLE):
        return _mean(arm.at(figure, -1))
    return _mean([[run.rounds[-1][figure] for run in seeds.values()] for seeds in arm.runs.values()])


def _percent_labelled(arm: Arm, round_: int) -> float:
    """Return the share that the schedule asked for, where whole posts came as near to it as they could."""
    shares = []
    for event, counts in arm.counts.items():
        run = next(iter(arm.runs[event].values()))
        asked = run.settings.get(INITIAL, 0) + round_ * run.settings.get(STEP, 0)
        shares.append(asked if abs(asked * run.data.event - counts[round_]) < 1 else counts[round_] / run.data.event)
    return round(100 * float(np.mean(shares)), 2)


def _made_by(arm: Arm) -> Row:
    picks = "" if arm.is_reference else arm.strategy
    return {"model": arm.model, "encoder": " | ".join(arm.encoders), "picks": picks, "error_rate": arm.error_rate}


def _columns(name: str, found: Estimate) -> dict[str, float]:
    possible = np.clip(found, -1 if name.startswith("difference") else 0, 1)
    return dict(zip((name, f"{name}_low", f"{name}_high"), possible.tolist(), strict=True))
