"""Sorting runs into events, and deciding which events are alike enough to be averaged."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from rumorsift.reports.names import alike, as_key, differences, in_words, listed, numbered, varied
from rumorsift.reports.results import TIME, Result, read_each
from rumorsift.store.folder import RunFolder

HELD_OUT = ("data.test", "data.validation")
MOST_SHARED = 0.25
"""Events that have more than this share of the smaller pool in common are not separate evidence."""


class Event(NamedTuple):
    """Some posts, split in one way.

    Attributes:
        name: Its name in a report.
        corpus: The name of the corpus that it is from.
        protocol: Its split, in words.
        kind: Equal for events that may be averaged.
    """

    name: str
    corpus: str
    protocol: str
    kind: str

    @property
    def has_fixed_test(self) -> bool:
        """Whether every seed has the same test posts."""
        return self.protocol.startswith(("chronological split", "fixed split"))


def find_events(results: Sequence[Result]) -> tuple[dict[Result, Event], list[str]]:
    """Return each run's event, and sentences on the events that are merged or kept apart."""
    groups = alike(results, lambda run: [run.digests["target"], _split(run), run.essentials(run.data_settings)])
    firsts = [runs[0] for runs in groups]
    events = [_event(run, firsts) for run in firsts]
    names = numbered(event.name for event in events)
    by_first = {run: event._replace(name=name) for run, event, name in zip(firsts, events, names, strict=True)}

    notes = []
    for runs in groups:
        if len({run.data.name for run in runs}) > 1:
            copies = listed(run.corpus for run in runs)
            notes.append(f"{copies} hold the same posts, so they count as one event: {by_first[runs[0]].name}.")
    for kin in alike(firsts, lambda run: by_first[run].kind):
        for run in _overlapping(kin):
            event = by_first[run]
            by_first[run] = event._replace(kind=as_key([event.kind, event.name]))
            notes.append(f"{event.name} shares many posts with another event, so it is averaged with none.")
    return {run: by_first[runs[0]] for runs in groups for run in runs}, notes


def _event(run: Result, firsts: Sequence[Result]) -> Event:
    """Return the event of one of the ``firsts``, which has a run of each event."""
    protocol = _protocol(run)
    of_the_class = [_protocol(other) for other in firsts if other.data_class == run.data_class]
    unsaid = [name for name in varied(of_the_class) if name in protocol and not _is_named(run, protocol[name])]
    namesakes = [other for other in firsts if _name(other) == _name(run)]
    variant = _variant(run, namesakes)
    parts = [*(in_words(name, protocol[name]) for name in unsaid), *variant]

    name = ", ".join([_name(run), *parts])
    paths = _telling_ends([other.files.get("data.path", "") for other in namesakes])
    path = paths[namesakes.index(run)]
    if path:
        name += f", from {path}"
    kind = as_key([run.data_class, _split(run), protocol, variant])
    return Event(name, run.corpus, ", ".join([*_split(run), *parts]), kind)


def _name(run: Result) -> str:
    if run.settings.get(TIME):
        return f"{run.data.name}, with time"
    return run.data.name


def _is_named(run: Result, value: Any) -> bool:
    return isinstance(value, str) and f", {value} " in run.data.name


def _split(run: Result) -> list[str]:
    """Return the kind of split in words. Time changes the task, so it counts too."""
    words = re.findall(r"\w+ split$", run.data.name)
    if run.settings.get(TIME):
        words.append("with time")
    return words


def _protocol(run: Result) -> dict[str, Any]:
    """Return the data's settings that events must share to be averaged."""
    settings = run.data_settings
    if run.data_class == "Table":  # its other settings say how to read one file
        return {name: settings[name] for name in HELD_OUT if name in settings}
    chooses_event = {name for name, value in settings.items() if value in run.data.name.split(", ")}
    ignored = {"data", "data.target", "data.split", *chooses_event}
    return {name: value for name, value in settings.items() if name not in ignored}


def _variant(run: Result, namesakes: Sequence[Result]) -> list[str]:
    """Return what sets a run apart from other readings of its file, such as with another column of labels."""

    def origin(other: Result) -> list[Any]:
        return [other.files.get("data.path"), other.settings.get("data.target"), _protocol(other)]

    variants = [other for other in namesakes if origin(other) == origin(run)]
    settings = [other.data_settings for other in variants]
    parts = differences(settings)[variants.index(run)]
    if settings.count(run.data_settings) > 1:  # the posts were edited between runs
        parts.append(f"version {run.digests['target'][:8]}")
    return parts


def _telling_ends(paths: Sequence[str]) -> list[str]:
    """Return each path without the folders that all share, or nothing if they are one path."""
    split_paths = [PurePath(path).parts for path in paths]
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*split_paths, strict=False)))
    return ["/".join(parts[shared:]) for parts in split_paths]


def _overlapping(runs: Sequence[Result]) -> list[Result]:
    """Return the runs whose events must be set apart, so that no two of the rest share many posts.

    Those that overlap the most others go first, so a whole table leaves its own events together.
    """
    if len(runs) < 2:
        return []
    pools = {run: _pool(run.folder) for run in runs}

    def overlap(run: Result, other: Result) -> bool:
        smaller = min(len(pools[run]), len(pools[other]))
        return len(pools[run] & pools[other]) > MOST_SHARED * smaller

    rivals = {run: {other for other in runs if other is not run and overlap(run, other)} for run in runs}
    apart = []
    while any(rivals.values()):
        most = max(map(len, rivals.values()))
        worst = [run for run, others in rivals.items() if len(others) == most]
        apart += worst
        rivals = {run: others.difference(worst) for run, others in rivals.items() if run not in worst}
    return apart


def _pool(folder: Path) -> set[int]:
    """Return a hash of each text in a run's pool, or none if they cannot be read, as in the earliest formats."""

    def read(path: Path) -> set[int]:
        with RunFolder(path).reading() as ledger:
            return {hash(post.text) for post in ledger.posts.all() if post.text}

    pools, _ = read_each([folder], read)
    return set().union(*pools)
