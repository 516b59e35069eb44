"""Runs that may be pooled, and their scores."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any, Self

import numpy as np

from rumorsift.reports.events import Event
from rumorsift.reports.intervals import ROUNDING
from rumorsift.reports.names import as_key
from rumorsift.reports.results import ENCODER, NOISE, STRATEGY, Result


@dataclass(frozen=True, eq=False)
class Arm:
    """Runs that differ in nothing but their event and their seed.

    Attributes:
        name: What sets it apart from the other arms.
        method: Its settings that are not defaults, less those that only suit it to an event.
        runs: The runs, by event and then by seed.
    """

    name: str
    method: dict[str, Any]
    runs: Mapping[Event, Mapping[int, Result]]

    def on(self, events: Collection[Event]) -> Self:
        """Return the arm on those of its events alone."""
        return replace(self, runs={event: own for event, own in self.runs.items() if event in events})

    @cached_property
    def results(self) -> list[Result]:
        return [run for seeds in self.runs.values() for run in seeds.values()]

    @cached_property
    def reached(self) -> dict[Event, list[int]]:
        """For each event, the label counts that every seed reached."""
        return {
            event: sorted(set.intersection(*(set(run.by_labels) for run in seeds.values())))
            for event, seeds in self.runs.items()
        }

    @cached_property
    def counts(self) -> dict[Event, list[int]]:
        """Those of them that the other events reached too, so that a mean is never taken over unequal budgets."""
        if len(self.runs) == 1:
            return self.reached
        places = {}
        for event, counts in self.reached.items():
            run = next(iter(self.runs[event].values()))
            places[event] = {run.place(count): count for count in counts}
        common = set.intersection(*map(set, places.values()))
        return {event: sorted(by_place[place] for place in common) for event, by_place in places.items()}

    @property
    def rounds(self) -> int:
        """How many label counts every event has."""
        return min(map(len, self.counts.values()))

    @cached_property
    def depends_on_seed(self) -> bool:
        """Whether any accuracy differs between seeds. One fit on a fixed split may give them all the same."""
        spreads = (np.ptp(self.scores("accuracy", event, counts), axis=0) for event, counts in self.counts.items())
        return any((spread > ROUNDING).any() for spread in spreads)

    @property
    def strategy(self) -> str:
        return self.results[0].settings[STRATEGY]

    @property
    def model(self) -> str:
        return self.results[0].settings["model"]

    @property
    def encoders(self) -> list[str]:
        names = (run.settings.get(ENCODER) for run in self.results)
        return list(dict.fromkeys(PurePath(name).name for name in names if name and name != "auto"))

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

    def scores(self, figure: str, event: Event, counts: Sequence[int], seeds: Collection[int] = ()) -> np.ndarray:
        """Return a figure on one event, ``[seeds, counts]``, which is NaN where it is unknown."""
        runs = [self.runs[event][seed] for seed in seeds or self.runs[event]]
        return np.array([[run.by_labels[count].get(figure, math.nan) for count in counts] for run in runs])

    def at(self, figure: str, round_: int) -> list[np.ndarray]:
        """Return a round's figure, as ``[seeds]`` for each event. Round -1 is each event's last."""
        return [self.scores(figure, event, [counts[round_]])[:, 0] for event, counts in self.counts.items()]

    def less(self, other: "Arm", counts: Mapping[Event, Sequence[int]]) -> list[np.ndarray]:
        """Return its mean accuracy at those label counts less the other's, as ``[seeds]`` for each of those events.

        Seeds are paired, so only those that both have count. It is empty unless both have every event and count.
        """
        gains = []
        for event, own in counts.items():
            seeds = [seed for seed in self.runs[event] if seed in other.runs[event]]
            if not (seeds and own and set(own) <= set(other.counts[event])):
                return []
            ours, theirs = (arm.scores("accuracy", event, own, seeds) for arm in (self, other))
            gains.append((ours - theirs).mean(axis=1))
        return gains

    def gains(self, other: "Arm") -> list[np.ndarray]:
        """Do as ``less`` at the counts that both have. Where there are several, the first comes before any pick."""
        shared = {event: sorted({*own} & {*other.counts[event]}) for event, own in self.counts.items()}
        return self.less(other, {event: own[1:] or own for event, own in shared.items()})
