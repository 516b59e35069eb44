"""Sorting runs into events and arms, and naming those."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import Any, NamedTuple, TypeVar

from rumorsift.reports.arms import Arm, Event
from rumorsift.reports.names import as_key, differences, in_natural_order, in_words, numbered, shown, usual, varied
from rumorsift.reports.results import STRATEGY, TIME, Result

SUITED_TO_THE_DATA = {"source", "time", "model.encoder", "model.revision", "active.initial", "active.step"}
"""An arm may have other values of these on each event, unless they were varied on one."""
T = TypeVar("T")


class Grouped(NamedTuple):
    """The arms, and sentences on what their names and figures leave out."""

    arms: list[Arm]
    notes: list[str]


def group(results: Sequence[Result]) -> Grouped:
    """Sort runs into arms. A copy of a run is no new evidence, so only the longest counts."""
    events = _events(results)
    rivals = _alike(results, lambda run: [events[run], *_kind(run)])
    suited = SUITED_TO_THE_DATA.difference(*(varied([run.method for run in own]) for own in rivals)) | {TIME}

    def method(run: Result) -> dict[str, Any]:
        return {name: value for name, value in run.method.items() if name not in suited}

    groups = _alike(results, lambda run: [*_kind(run), run.essentials(method(run))])
    names, notes = _arm_names([own[0] for own in groups], method)
    arms = []
    for name, own in zip(names, groups, strict=True):
        runs: dict[Event, dict[int, Result]] = defaultdict(dict)
        for run in sorted(own, key=lambda run: (events[run], run.seed, -len(run.rounds))):
            seeds = runs[events[run]]
            if run.seed in seeds:
                notes.append(f"{shown(run.folder)} repeats {shown(seeds[run.seed].folder)}, and does not count again.")
            elif set(run.by_labels).intersection(*(other.by_labels for other in seeds.values())):
                seeds[run.seed] = run
            else:
                notes.append(f"{shown(run.folder)} has no label count that the other seeds have, and does not count.")
        arms.append(Arm(name, own[0].essentials(method(own[0])), dict(runs)))
    return Grouped(sorted(arms, key=lambda arm: (arm.is_reference, in_natural_order(arm.name))), notes)


def _kind(run: Result) -> tuple[str, bool]:
    return run.settings["model"], run.is_reference


def _alike(items: Iterable[T], aspect: Callable[[T], Any]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[as_key(aspect(item))].append(item)
    return list(groups.values())


def _events(results: Sequence[Result]) -> dict[Result, Event]:
    beds = {own[0]: own for own in _alike(results, lambda run: run.essentials(run.test_bed))}
    events = {}
    for namesakes in _alike(beds, lambda run: run.test_bed["name"]):
        paths = _telling_ends([run.files.get("data.path", "") for run in namesakes])
        # Variants of one event, such as two sets of labels, share their posts: they must not count as two events.
        for variants in _alike(namesakes, lambda run: [run.files.get("data.path"), run.settings.get("data.target")]):
            settings = [{name: own for name, own in run.test_bed.items() if name != "checksum"} for run in variants]
            for run, parts in zip(variants, differences(settings), strict=True):
                name, path = run.test_bed["name"], paths[namesakes.index(run)]
                if settings.count(settings[variants.index(run)]) > 1:
                    parts.append(f"version {run.digests['target'][:8]}")  # the posts were edited between runs
                split = re.findall(r"\w+ split$", run.data.name) + ["with time"] * bool(run.settings.get(TIME))
                full_name = ", ".join([name, *parts, *([f"from {path}"] if path else [])])
                events[run] = Event(full_name, name.partition(", ")[0], ", ".join([*split, *parts]))
    names = numbered(event.name for event in events.values())
    return {
        run: events[first]._replace(name=name) for first, name in zip(events, names, strict=True) for run in beds[first]
    }


def _telling_ends(paths: Sequence[str]) -> list[str]:
    """Return each path without the folders that all share, or nothing if they are one path."""
    parts = [PurePath(path).parts for path in paths]
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*parts, strict=False)))
    return ["/".join(own[shared:]) for own in parts]


def _arm_names(runs: Sequence[Result], method: Callable[[Result], dict[str, Any]]) -> tuple[list[str], list[str]]:
    """Name one run of each arm by what was varied. Return the names, and notes of the values that they take as read."""

    def compared(run: Result, is_of_strategy: bool) -> dict[str, Any]:
        implied = ("active.initial", "active.step", STRATEGY) if run.is_reference else (STRATEGY,)
        own = method(run)
        if "source" in own:  # a path says more than a checksum
            own["source"] = run.files.get("data.source", own["source"])
        return {
            name: value
            for name, value in own.items()
            if name not in implied and name.startswith(f"{STRATEGY}.") == is_of_strategy
        }

    parts, notes = {run: list[str]() for run in runs}, []
    # Another model differs in all of its settings, and another strategy in all of its own: their names say so.
    by_strategy = _alike(runs, lambda run: [*_kind(run), run.settings[STRATEGY]])
    for owner, groups in ((STRATEGY, by_strategy), ("model", _alike(runs, _kind))):
        for kin in groups:
            settings = [compared(run, owner == STRATEGY) for run in kin]
            for run, own in zip(kin, differences(settings), strict=True):
                parts[run] += own
            if common := ", ".join(in_words(name, value) for name, value in usual(settings).items()):
                notes.append(f"Unless a name says otherwise, {kin[0].settings[owner]} has {common}.")

    leads = {run: "All labels" if run.is_reference else run.settings[STRATEGY] for run in runs}
    has_strategies, has_models = len({*leads.values()}) > 1, len({run.settings["model"] for run in runs}) > 1
    names = [
        ", ".join([*[leads[run]] * has_strategies, *[run.settings["model"]] * has_models, *parts[run]])
        or run.settings["model" if run.is_reference else STRATEGY]
        for run in runs
    ]
    return numbered(names), notes
