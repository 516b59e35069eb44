"""Sorting runs into events, and deciding which events are alike enough to be averaged."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from rumorsift.reports.names import alike, as_key, differences, in_words, listed, numbered, varied
from rumorsift.reports.results import TIME, Result, read_each
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import reading_ledger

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
    groups = alike(results, lambda run: [run.digests["target"], _split(run), run.data_settings])
    samples = [runs[0] for runs in groups]
    events = _numbered_events(samples)

    notes = []
    for runs in groups:
        if len({run.data.name for run in runs}) > 1:
            copies = listed(run.corpus for run in runs)
            notes.append(f"{copies} hold the same posts, so they count as one event: {events[runs[0]].name}.")
    for same_kind in alike(samples, lambda run: events[run].kind):
        for run in _overlapping(same_kind):
            event = events[run]
            events[run] = event._replace(kind=as_key([event.kind, event.name]))
            notes.append(f"{event.name} shares many posts with another event, so it is averaged with none.")

    for sample, *other_runs in groups:
        for run in other_runs:
            events[run] = events[sample]
    return events, notes


def _numbered_events(samples: Sequence[Result]) -> dict[Result, Event]:
    """Return the events of the ``samples``, which are a run of each event, with no name twice."""
    events = [_event(run, samples) for run in samples]
    names = numbered(event.name for event in events)
    return {run: event._replace(name=name) for run, event, name in zip(samples, events, names, strict=True)}


def _event(run: Result, samples: Sequence[Result]) -> Event:
    """Return a run's event, named by what sets it apart from the other samples."""
    namesakes = [other for other in samples if _name(other) == _name(run)]
    variant = _variant(run, namesakes)
    details = _unnamed_protocol(run, samples) + variant

    name = ", ".join([_name(run), *details])
    paths = _telling_ends([other.files.get("data.path", "") for other in namesakes])
    path = paths[namesakes.index(run)]
    if path:
        name += f", from {path}"
    protocol = ", ".join(_split(run) + details)
    kind = as_key([run.data_class, _split(run), _protocol(run), variant])
    return Event(name, run.corpus, protocol, kind)


def _unnamed_protocol(run: Result, samples: Sequence[Result]) -> list[str]:
    """Return the settings that set a run apart from others of its corpus, and that its data's name does not show."""
    protocol = _protocol(run)
    protocols = [_protocol(other) for other in samples if other.data_class == run.data_class]
    parts = []
    for name in varied(protocols):
        if name in protocol and not _is_named(run, protocol[name]):
            parts.append(in_words(name, protocol[name]))
    return parts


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
    variants = [other for other in namesakes if _origin(other) == _origin(run)]
    settings = [other.data_settings for other in variants]
    parts = differences(settings)[variants.index(run)]
    if settings.count(run.data_settings) > 1:  # the posts were edited between runs
        parts.append(f"version {run.digests['target'][:8]}")
    return parts


def _origin(run: Result) -> list[Any]:
    return [run.files.get("data.path"), run.settings.get("data.target"), _protocol(run)]


def _telling_ends(paths: Sequence[str]) -> list[str]:
    """Return each path without the folders that all share, or nothing if they are one path."""
    split_paths = [PurePath(path).parts for path in paths]
    shared_folders = 0
    for names in zip(*split_paths, strict=False):
        if len(set(names)) > 1:
            break
        shared_folders += 1
    return ["/".join(parts[shared_folders:]) for parts in split_paths]


def _overlapping(runs: Sequence[Result]) -> list[Result]:
    """Return the runs whose events must be set apart, so that no two of the rest share many posts.

    Those that overlap the most others go first, so a whole table leaves its events together.
    """
    if len(runs) < 2:
        return []
    pools = {run: _pool(run.folder) for run in runs}
    overlaps = {}
    for run in runs:
        overlaps[run] = {other for other in runs if other is not run and _share_many(pools[run], pools[other])}

    set_apart = []
    while any(overlaps.values()):
        most = max(len(others) for others in overlaps.values())
        worst = [run for run, others in overlaps.items() if len(others) == most]
        set_apart += worst
        overlaps = {run: others.difference(worst) for run, others in overlaps.items() if run not in worst}
    return set_apart


def _share_many(pool: set[int], other: set[int]) -> bool:
    smaller = min(len(pool), len(other))
    return len(pool & other) > MOST_SHARED * smaller


def _pool(folder: Path) -> set[int]:
    """Return a hash of each text in a run's pool, or none if they cannot be read."""
    pools, _ = read_each([folder], _read_pool)
    if not pools:
        return set()
    return pools[0]


def _read_pool(folder: Path) -> set[int]:
    with reading_ledger(RunFolder(folder)) as ledger:
        return {hash(post.text) for post in ledger.posts.all() if post.text}
