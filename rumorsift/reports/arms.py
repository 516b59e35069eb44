"""Runs that may be pooled, and their scores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any, Self

import numpy as np

from rumorsift.reports.costs import Axis
from rumorsift.reports.events import Event
from rumorsift.reports.intervals import ROUNDING, without_nan
from rumorsift.reports.names import as_key
from rumorsift.reports.results import NOISE, Result
from rumorsift_core.run.choices import ENCODER, STRATEGY


@dataclass(frozen=True, eq=False)
class Arm:
    """Runs that differ in nothing but their event and their seed.

    Attributes:
        name: What sets it apart from the other arms.
        method: Its settings, less those that only suit it to an event.
        runs: The runs, by event and then by seed.
        metric: The score that it is compared on.
        axis: The amounts of a cost at which it is compared.
    """

    name: str
    method: dict[str, Any]
    runs: Mapping[Event, Mapping[int, Result]]
    metric: str
    axis: Axis

    def on(self, events: Collection[Event]) -> Self:
        """Return the arm on those of its events alone."""
        runs = {event: by_seed for event, by_seed in self.runs.items() if event in events}
        return replace(self, runs=runs)

    @cached_property
    def results(self) -> list[Result]:
        """The runs of all its events."""
        return [run for by_seed in self.runs.values() for run in by_seed.values()]

    @property
    def seed_count(self) -> int:
        """How many seeds every event has."""
        return min(len(by_seed) for by_seed in self.runs.values())

    @cached_property
    def reached(self) -> dict[Event, dict[float, str]]:
        """For each event, the amounts that every seed reached, with their places along the curve."""
        return {event: self.axis.points(event, list(by_seed.values())) for event, by_seed in self.runs.items()}

    @cached_property
    def amounts(self) -> dict[Event, list[float]]:
        """Those of them that the other events reached too, so that a mean is never taken over unequal budgets."""
        if len(self.runs) == 1:
            return {event: list(points) for event, points in self.reached.items()}
        places = [set(points.values()) for points in self.reached.values()]
        common_places = set.intersection(*places)

        common_amounts = {}
        for event, points in self.reached.items():
            by_place = {place: amount for amount, place in points.items()}
            common_amounts[event] = sorted(by_place[place] for place in common_places)
        return common_amounts

    @property
    def points(self) -> int:
        """How many amounts every event has. Where those are the rounds', it is the number of rounds."""
        return min(len(amounts) for amounts in self.amounts.values())

    @cached_property
    def depends_on_seed(self) -> bool:
        """Whether any score differs between seeds. One fit on a fixed split may give them all the same."""
        for event, amounts in self.amounts.items():
            scores = self.scores(self.metric, event, amounts)
            spread = np.fmax.reduce(scores) - np.fmin.reduce(scores)
            if (spread > ROUNDING).any():
                return True
        return False

    @property
    def strategy(self) -> str:
        return self.results[0].settings[STRATEGY]

    @property
    def model(self) -> str:
        return self.results[0].settings["model"]

    @property
    def encoders(self) -> list[str]:
        encoders = [(run.settings | run.tuned).get(ENCODER) for run in self.results]
        names = [PurePath(encoder).name for encoder in encoders if encoder and encoder != "auto"]
        return list(dict.fromkeys(names))

    @property
    def error_rate(self) -> float:
        return self.results[0].settings.get(NOISE, 0.0)

    @property
    def is_reference(self) -> bool:
        return self.results[0].is_reference

    @cached_property
    def apart_from_strategy(self) -> str:
        """Equal for arms that have the same settings, but for their strategy's."""
        settings = {name: value for name, value in self.method.items() if not name.startswith(STRATEGY)}
        return as_key([self.model, self.is_reference, settings])

    def first_run(self, event: Event) -> Result:
        """Return the run of an event's first seed, whose schedule and sizes the other seeds share."""
        return next(iter(self.runs[event].values()))

    def scores(self, figure: str, event: Event, amounts: Sequence[float], seeds: Collection[int] = ()) -> np.ndarray:
        """Return a figure on one event, ``[seeds, amounts]``, which is NaN where it is unknown."""
        runs = [self.runs[event][seed] for seed in seeds or self.runs[event]]
        return np.array([run.afforded(figure, self.axis.cost.figure, amounts) for run in runs])

    def at(self, figure: str, point: int) -> list[np.ndarray]:
        """Return a figure at one point of the curve, as ``[seeds]`` for each event. Point -1 is each event's last."""
        return [self.scores(figure, event, [amounts[point]])[:, 0] for event, amounts in self.amounts.items()]

    def less(self, other: "Arm", amounts: Mapping[Event, Sequence[float]]) -> list[np.ndarray]:
        """Return its mean score at those amounts less the other's, as ``[seeds]`` for each of those events.

        Seeds are paired, so only those that both have scores for count. It is empty unless both have every event and
        amount.
        """
        gains = []
        for event, event_amounts in amounts.items():
            seeds = [seed for seed in self.runs[event] if seed in other.runs[event]]
            if not seeds or not event_amounts:
                return []
            if not set(event_amounts).issubset(other.amounts[event]):
                return []
            scores = self.scores(self.metric, event, event_amounts, seeds)
            other_scores = other.scores(self.metric, event, event_amounts, seeds)
            event_gains = without_nan((scores - other_scores).mean(axis=1))
            if not event_gains.size:
                return []
            gains.append(event_gains)
        return gains

    def gains(self, other: "Arm") -> list[np.ndarray]:
        """Do as ``less`` at the amounts that both have."""
        amounts = {}
        for event in self.runs:
            shared_amounts = sorted(set(self.amounts[event]) & set(other.amounts[event]))
            if len(shared_amounts) > 1:  # the first comes before any pick
                shared_amounts = shared_amounts[1:]
            amounts[event] = shared_amounts
        return self.less(other, amounts)
