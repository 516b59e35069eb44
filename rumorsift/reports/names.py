"""Short names that say what sets one thing apart from its like."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from rumorsift_core.run.identity import CALLBACKS, CODE

Settings = Mapping[str, Any]
LONGEST_NAME = 72
LONGEST_VALUE = 40
T = TypeVar("T")


def as_key(value: Any) -> str:
    """Return any plain value as text, in which 1 and 1.0 stay apart."""
    return json.dumps(value, sort_keys=True)


def alike(items: Iterable[T], aspect: Callable[[T], Any]) -> list[list[T]]:
    """Return the items in groups whose ``aspect`` is the same plain value."""
    groups = defaultdict(list)
    for item in items:
        groups[as_key(aspect(item))].append(item)
    return list(groups.values())


def shared(group: Sequence[Settings]) -> dict[str, Any]:
    """Return the settings that all of the group have, with one value."""
    differing = varied(group)
    settings = {}
    for name, value in group[0].items():
        if name not in differing and all(name in other for other in group):
            settings[name] = value
    return settings


def varied(group: Sequence[Settings]) -> list[str]:
    """Return the settings that have more than one value among those of the group that have them."""
    names = dict.fromkeys(chain.from_iterable(group))
    return [name for name in names if len(_value_counts(group, name)) > 1]


def usual(group: Sequence[Settings]) -> dict[str, Any]:
    """Return the values that a clear majority has, of the settings that are varied. A name need not repeat those."""
    usual_values = {}
    for name in varied(group):
        counts = _value_counts(group, name)
        (value, most), (_, next_most) = counts.most_common(2)
        if 2 * most > counts.total() and most > next_most + 1:
            usual_values[name] = json.loads(value)
    return usual_values


def _value_counts(group: Sequence[Settings], name: str) -> Counter[str]:
    return Counter(as_key(settings[name]) for settings in group if name in settings)


def differences(group: Sequence[Settings]) -> list[list[str]]:
    """Return, for each of the group, ``name=value`` for its unusual settings.

    Where those make a long name, settings that tell no more of the group apart are only counted.
    """
    names = varied(group)
    usual_values = usual(group)
    telling = _telling(group, names)
    descriptions = []
    for settings in group:
        unusual = _with_their_classes(names, _unusual(settings, names, usual_values))
        parts = [in_words(name, settings[name]) for name in unusual]
        if len(", ".join(parts)) > LONGEST_NAME:
            kept = _with_their_classes(unusual, telling)
            parts = [in_words(name, settings[name]) for name in kept]
            if len(kept) < len(unusual):
                parts.append(f"{len(unusual) - len(kept)} more changed")
        descriptions.append(parts)
    return descriptions


def _telling(group: Sequence[Settings], names: Sequence[str]) -> list[str]:
    """Return the settings that tell more of the group apart than those before them do."""
    telling: list[str] = []
    kinds = 1
    for name in names:
        combinations = set()
        for settings in group:
            values = [settings.get(key) for key in [*telling, name]]
            combinations.add(as_key(values))
        if len(combinations) > kinds:
            telling.append(name)
            kinds = len(combinations)
    return telling


def _unusual(settings: Settings, names: Sequence[str], usual_values: Settings) -> list[str]:
    """Return those of the names that the settings have, and not at a usual value."""
    unusual = []
    for name in names:
        if name not in settings:
            continue
        if name not in usual_values or as_key(settings[name]) != as_key(usual_values[name]):
            unusual.append(name)
    return unusual


def _with_their_classes(names: Sequence[str], chosen: Sequence[str]) -> list[str]:
    """Return those of the names that are chosen. A checksum comes with the name of the class whose code it is."""
    return [name for name in names if name in chosen or name + CODE in chosen]


def in_words(name: str, value: Any, longest: int | None = LONGEST_VALUE) -> str:
    """Return ``name=value``, with only the first of a long list, and without the middle of a long text."""
    text = str(value)
    if isinstance(value, list):
        text = _list_in_words(value, longest)
    if longest and len(text) > longest:
        head = longest // 4
        tail = longest - head - len("...")
        text = f"{text[:head]}...{text[-tail:]}"
    short_name = name.removeprefix("active.strategy.").removeprefix(f"{CALLBACKS}.")
    return f"{short_name}={text}"


def _list_in_words(values: list[Any], longest: int | None) -> str:
    text = "[" + ", ".join(str(value) for value in values) + "]"
    if longest and len(text) > longest and len(values) > 1:
        return f"[{values[0]} and {len(values) - 1} more]"
    return text


def all_in_words(settings: Settings, longest: int | None = LONGEST_VALUE) -> str:
    """Return each setting as ``name=value``, with commas between them."""
    return ", ".join(in_words(name, value, longest) for name, value in settings.items())


def capitalised(text: str) -> str:
    """Return a text with a capital first, and its other letters as they are."""
    return text[:1].upper() + text[1:]


def shown(folder: Path) -> str:
    """Return a path as text that any file can hold, even if its name is not UTF-8."""
    return os.fsencode(folder).decode(errors="replace")


def numbered(names: Iterable[str]) -> list[str]:
    """Return the names, with a number after each that repeats an earlier one."""
    seen: Counter[str] = Counter()
    distinct_names = []
    for name in names:
        seen[name] += 1
        if seen[name] == 1:
            distinct_names.append(name)
        else:
            distinct_names.append(f"{name} ({seen[name]})")
    return distinct_names


def in_natural_order(name: str) -> list[Any]:
    """Return a key that sorts 6 before 16."""
    parts: list[Any] = re.split(r"([0-9]+(?:\.[0-9]+)?)", name)
    # Text and numbers alternate.
    for position in range(1, len(parts), 2):
        parts[position] = float(parts[position])
    return parts


def listed(names: Iterable[str]) -> str:
    """Return the distinct names as "a, b and c"."""
    *others, last = dict.fromkeys(names)
    if not others:
        return last
    return f"{', '.join(others)} and {last}"
