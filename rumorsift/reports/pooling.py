"""Which events and arms each of a report's comparisons has."""

from collections.abc import Sequence
from dataclasses import replace

from rumorsift.reports.arms import Arm
from rumorsift.reports.baseline import RANDOM, Baseline
from rumorsift.reports.comparison import Comparison
from rumorsift.reports.events import Event
from rumorsift.reports.names import alike, listed, numbered


def over_events(arms: Sequence[Arm], goal: float | None = None, baseline: Baseline = RANDOM) -> list[Comparison]:
    """Return the overall comparisons, corrected together for every pair of arms that any of them tests.

    Each kind of event gets one. An arm that lacks some of the events gets another, on the events that it has.
    """
    event_sets = sorted(_event_sets(arms), key=_widest_first)
    names = numbered(_name(events) for events in event_sets)
    comparisons = []
    for events, name in zip(event_sets, names, strict=True):
        comparisons.append(Comparison(name, _arms_on(events, arms), goal, baseline))
    ordered_pairs = sum(len(comparison.testable) for comparison in comparisons)
    family = max(1, ordered_pairs // 2)
    return [replace(comparison, family=family) for comparison in comparisons]


def by_event(arms: Sequence[Arm], goal: float | None = None, baseline: Baseline = RANDOM) -> list[Comparison]:
    """Return a comparison for each event, with no correction."""
    events = {event for arm in arms for event in arm.runs}
    return [Comparison(event.name, _arms_on([event], arms), goal, baseline) for event in sorted(events)]


def _event_sets(arms: Sequence[Arm]) -> set[tuple[Event, ...]]:
    """Return the events of each kind that each arm was run on."""
    event_sets = set()
    for arm in arms:
        for events in alike(arm.runs, lambda event: event.kind):
            event_sets.add(tuple(events))
    return event_sets


def _widest_first(events: tuple[Event, ...]) -> tuple[int, bool, tuple[Event, ...]]:
    """Sort by the number of events, and then with random splits first."""
    return -len(events), "random" not in events[0].protocol, events


def _arms_on(events: Sequence[Event], arms: Sequence[Arm]) -> list[Arm]:
    """Return the arms that have all of the events, on those alone."""
    return [arm.on(events) for arm in arms if set(events).issubset(arm.runs)]


def _name(events: Sequence[Event]) -> str:
    if len(events) == 1:
        return events[0].name
    corpora = dict.fromkeys(event.corpus for event in events)
    origin = listed(corpora)
    if len(corpora) > 3:
        origin = f"{len(corpora)} corpora"
    parts = [origin, f"{len(events)} events", events[0].protocol]
    return ", ".join(part for part in parts if part)
