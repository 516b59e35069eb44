"""Sorting runs into arms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rumorsift.reports.arm_names import name_arms
from rumorsift.reports.arms import Arm
from rumorsift.reports.comparable import comparable
from rumorsift.reports.costs import LABELS, Axis, Cost
from rumorsift.reports.events import Event, find_events
from rumorsift.reports.names import alike, in_natural_order, shown, varied
from rumorsift.reports.results import INITIAL, STEP, TIME, Result
from rumorsift_core.run.choices import ENCODER, REVISION


class Grouped(NamedTuple):
    """The arms, and sentences on what their names and figures leave out."""

    arms: list[Arm]
    notes: list[str]


def group(results: Sequence[Result], metric: str = "accuracy", cost: Cost = LABELS) -> Grouped:
    """Sort runs into arms, which are compared on that metric at equal cost."""
    results = comparable(results)
    events, event_notes = find_events(results)
    suited = _suited_to_the_data(results, events)
    methods = {}
    for run in results:
        methods[run] = {name: value for name, value in run.method.items() if name not in suited}

    groups = alike(results, lambda run: [run.kind, methods[run]])
    samples = [runs[0] for runs in groups]
    names, notes = name_arms({run: methods[run] for run in samples})
    notes += event_notes

    counted = []
    for name, runs in zip(names, groups, strict=True):
        by_event, uncounted_notes = _by_event_and_seed(runs, events)
        counted.append(by_event)
        notes += uncounted_notes
        arithmetics = sorted({run.arithmetic for run in runs if run.arithmetic})
        if len(arithmetics) > 1:
            notes.append(
                f"The runs of {name} encoded in {' and '.join(arithmetics)}, as their machines chose. "
                "To rule out that difference, set model.encoder_precision."
            )

    axis = Axis(cost, [(event, list(by_seed.values())) for runs in counted for event, by_seed in runs.items()])
    arms = []
    for name, sample, by_event in zip(names, samples, counted, strict=True):
        arms.append(Arm(name, methods[sample], by_event, metric, axis))
    arms.sort(key=lambda arm: (arm.is_reference, in_natural_order(arm.name)))
    return Grouped(arms, notes)


def _by_event_and_seed(
    runs: Sequence[Result], events: Mapping[Result, Event]
) -> tuple[dict[Event, dict[int, Result]], list[str]]:
    """Return the runs of one arm that count, and a sentence on each that does not."""
    by_event: dict[Event, dict[int, Result]] = defaultdict(dict)
    notes = []
    # A copy of a run is no new evidence, so only the longest counts.
    for run in sorted(runs, key=lambda run: (events[run], run.seed, -len(run.rounds), run.folder)):
        by_seed = by_event[events[run]]
        other_counts = [other.by_labels for other in by_seed.values()]
        if run.seed in by_seed:
            notes.append(f"{shown(run.folder)} repeats {shown(by_seed[run.seed].folder)}, and does not count again.")
        elif set(run.by_labels).intersection(*other_counts):
            by_seed[run.seed] = run
        else:
            notes.append(f"{shown(run.folder)} has no label count that the other seeds have, and does not count.")
    return dict(by_event), notes


def _suited_to_the_data(results: Sequence[Result], events: Mapping[Result, Event]) -> set[str]:
    """Return the settings that only suit a method to its data, and so do not make it another arm."""
    on_an_event = alike(results, lambda run: [run.kind, events[run]])
    on_a_corpus = alike(results, lambda run: [run.kind, events[run].kind, events[run].corpus])
    averaged = alike(results, lambda run: [run.kind, events[run].kind])
    advised_alike = alike(results, lambda run: [run.kind, events[run], run.advice_settings])
    suited = {TIME}
    # Each stops being merely suited once it differs within one of its groups.
    suited |= {"source", "time", "vectors"} - _varied_within(on_an_event)
    suited |= {"advice"} - _varied_within(advised_alike)
    suited |= {ENCODER, REVISION} - _varied_within(on_a_corpus)
    suited |= {INITIAL, STEP} - _varied_within(averaged)
    return suited


def _varied_within(groups: Sequence[Sequence[Result]]) -> set[str]:
    """Return the settings that differ within any one of the groups."""
    names = set()
    for runs in groups:
        names.update(varied([run.method for run in runs]))
    return names
