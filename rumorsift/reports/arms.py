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
from rumorsift.reports.results import NOISE, Result
from rumorsift_core.run.choices import ENCODER, STRATEGY


@dataclass(frozen=True, eq=False)
class Arm:
    """Runs that differ in nothing but their event and their seed.

    Attributes:
        name: What sets it apart from the other arms.
        method: Its settings, less those that only suit it to an event.
        runs: The runs, by event and then by seed.
    """

    name: str
    method: dict[str, Any]
    runs: Mapping[Event, Mapping[int, Result]]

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
    def reached(self) -> dict[Event, list[int]]:
        """For each event, the label counts that every seed reached."""
        reached = {}
        for event, by_seed in self.runs.items():
            counts = [set(run.by_labels) for run in by_seed.values()]
            reached[event] = sorted(set.intersection(*counts))
        return reached

    @cached_property
    def counts(self) -> dict[Event, list[int]]:
        """Those of them that the other events reached too, so that a mean is never taken over unequal budgets."""
        if len(self.runs) == 1:
            return self.reached
        by_place = {}
        for event, counts in self.reached.items():
            run = self.first_run(event)
            by_place[event] = {run.place(count): count for count in counts}
        places = [set(event_counts) for event_counts in by_place.values()]
        common_places = set.intersection(*places)

        common_counts = {}
        for event in self.runs:
            common_counts[event] = sorted(by_place[event][place] for place in common_places)
        return common_counts

    @property
    def rounds(self) -> int:
        """How many label counts every event has."""
        return min(len(counts) for counts in self.counts.values())

    @cached_property
    def depends_on_seed(self) -> bool:
        """Whether any accuracy differs between seeds. One fit on a fixed split may give them all the same."""
        for event, counts in self.counts.items():
            spread = np.ptp(self.scores("accuracy", event, counts), axis=0)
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
        encoders = [run.settings.get(ENCODER) for run in self.results]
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

    def scores(self, figure: str, event: Event, counts: Sequence[int], seeds: Collection[int] = ()) -> np.ndarray:
        """Return a figure on one event, ``[seeds, counts]``, which is NaN where it is unknown."""
        rows = []
        for seed in seeds or self.runs[event]:
            by_labels = self.runs[event][seed].by_labels
            rows.append([by_labels[count].get(figure, math.nan) for count in counts])
        return np.array(rows)

    def at(self, figure: str, round_: int) -> list[np.ndarray]:
        """Return a round's figure, as ``[seeds]`` for each event. Round -1 is each event's last."""
        return [self.scores(figure, event, [counts[round_]])[:, 0] for event, counts in self.counts.items()]

    def less(self, other: "Arm", counts: Mapping[Event, Sequence[int]]) -> list[np.ndarray]:
        """Return its mean accuracy at those label counts less the other's, as ``[seeds]`` for each of those events.

        Seeds are paired, so only those that both have count. It is empty unless both have every event and count.
        """
        gains = []
        for event, event_counts in counts.items():
            seeds = [seed for seed in self.runs[event] if seed in other.runs[event]]
            if not seeds or not event_counts:
                return []
            if not set(event_counts).issubset(other.counts[event]):
                return []
            accuracy = self.scores("accuracy", event, event_counts, seeds)
            other_accuracy = other.scores("accuracy", event, event_counts, seeds)
            gains.append((accuracy - other_accuracy).mean(axis=1))
        return gains

    def gains(self, other: "Arm") -> list[np.ndarray]:
        """Do as ``less`` at the counts that both have."""
        counts = {}
        for event in self.runs:
            shared_counts = sorted(set(self.counts[event]) & set(other.counts[event]))
            if len(shared_counts) > 1:  # the first comes before any pick
                shared_counts = shared_counts[1:]
            counts[event] = shared_counts
        return self.less(other, counts)
