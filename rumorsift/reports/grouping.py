"""Sorting runs into arms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rumorsift.reports.arm_names import name_arms
from rumorsift.reports.arms import Arm
from rumorsift.reports.events import Event, find_events
from rumorsift.reports.names import alike, in_natural_order, shown, varied
from rumorsift.reports.results import ENCODER, INITIAL, REVISION, STEP, TIME, Result


class Grouped(NamedTuple):
    """The arms, and sentences on what their names and figures leave out."""

    arms: list[Arm]
    notes: list[str]


def group(results: Sequence[Result]) -> Grouped:
    """Sort runs into arms. A copy of a run is no new evidence, so only the longest counts."""
    events, event_notes = find_events(results)
    suited = _suited_to_the_data(results, events)

    def method(run: Result) -> dict[str, Any]:
        return {name: value for name, value in run.method.items() if name not in suited}

    groups = alike(results, lambda run: [run.kind, run.essentials(method(run))])
    names, notes = name_arms({members[0]: method(members[0]) for members in groups})
    notes += event_notes
    arms = []
    for name, members in zip(names, groups, strict=True):
        runs: dict[Event, dict[int, Result]] = defaultdict(dict)
        for run in sorted(members, key=lambda run: (events[run], run.seed, -len(run.rounds))):
            seeds = runs[events[run]]
            if run.seed in seeds:
                notes.append(f"{shown(run.folder)} repeats {shown(seeds[run.seed].folder)}, and does not count again.")
            elif set(run.by_labels).intersection(*(other.by_labels for other in seeds.values())):
                seeds[run.seed] = run
            else:
                notes.append(f"{shown(run.folder)} has no label count that the other seeds have, and does not count.")
        first = members[0]
        arms.append(Arm(name, first.essentials(method(first)), dict(runs)))
    return Grouped(sorted(arms, key=lambda arm: (arm.is_reference, in_natural_order(arm.name))), notes)


def _suited_to_the_data(results: Sequence[Result], events: Mapping[Result, Event]) -> set[str]:
    """Return the settings that only suit a method to its data, and so do not make it another arm."""
    on_an_event = alike(results, lambda run: [run.kind, events[run]])
    on_a_corpus = alike(results, lambda run: [run.kind, events[run].kind, events[run].corpus])
    averaged = alike(results, lambda run: [run.kind, events[run].kind])
    suited = {TIME}
    # Each stops being merely suited once it differs within one of its groups.
    for names, groups in (
        ({"source", "time"}, on_an_event),
        ({ENCODER, REVISION}, on_a_corpus),
        ({INITIAL, STEP}, averaged),
    ):
        differing = [varied([run.method for run in runs]) for runs in groups]
        suited |= names.difference(*differing)
    return suited
