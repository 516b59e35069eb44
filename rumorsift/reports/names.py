"""Short names that say what sets one thing apart from its like."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from rumorsift.store.code import CODE
from rumorsift.store.identity import CALLBACKS

Settings = Mapping[str, Any]
LONGEST_NAME, LONGEST_VALUE = 72, 40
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
    names = [name for name in group[0] if name not in differing and all(name in other for other in group)]
    return {name: group[0][name] for name in names}


def varied(group: Sequence[Settings]) -> list[str]:
    """Return the settings that have more than one value among those of the group that have them."""
    names = dict.fromkeys(name for own in group for name in own)
    return [name for name in names if len({as_key(own[name]) for own in group if name in own}) > 1]


def usual(group: Sequence[Settings]) -> dict[str, Any]:
    """Return the values that a clear majority has, of the settings that are varied. A name need not repeat those."""
    found = {}
    for name in varied(group):
        counts = Counter(as_key(own[name]) for own in group if name in own)
        (value, most), (_, next_most) = counts.most_common(2)
        if 2 * most > counts.total() and most > next_most + 1:
            found[name] = json.loads(value)
    return found


def differences(group: Sequence[Settings]) -> list[list[str]]:
    """Return, for each of the group, ``name=value`` for its unusual settings.

    Where those make a long name, settings that tell no more of the group apart are only counted.
    """
    names, common = varied(group), usual(group)
    telling, kinds = list[str](), 1
    for name in names:
        if (more := len({as_key([own.get(key) for key in (*telling, name)]) for own in group})) > kinds:
            telling, kinds = [*telling, name], more
    found = []
    for own in group:
        changed = [name for name in names if name in own and as_key(own[name]) != as_key(common.get(name, [own[name]]))]
        # A checksum comes with the name of the class whose code it is.
        unusual = [name for name in names if name in changed or name + CODE in changed]
        is_long = len(", ".join(in_words(name, own[name]) for name in unusual)) > LONGEST_NAME
        kept = [name for name in unusual if name in telling or name + CODE in telling or not is_long]
        rest = [f"{len(unusual) - len(kept)} more changed"] if len(kept) < len(unusual) else []
        found.append([*(in_words(name, own[name]) for name in kept), *rest])
    return found


def in_words(name: str, value: Any, longest: int | None = LONGEST_VALUE) -> str:
    """Return ``name=value``, with only the first of a long list, and without the middle of a long text."""
    text = f"[{', '.join(map(str, value))}]" if isinstance(value, list) else str(value)
    if longest and len(text) > longest and isinstance(value, list) and value[1:]:
        text = f"[{value[0]} and {len(value) - 1} others]"
    if longest and len(text) > longest:
        text = f"{text[: longest // 4]}...{text[longest // 4 + 3 - longest :]}"
    return f"{name.removeprefix('active.strategy.').removeprefix(f'{CALLBACKS}.')}={text}"


def all_in_words(settings: Settings) -> str:
    """Return each setting as ``name=value``, with commas between them."""
    return ", ".join(in_words(name, value) for name, value in settings.items())


def shown(folder: Path) -> str:
    """Return a path as text that any file can hold, even if its name is not UTF-8."""
    return os.fsencode(folder).decode(errors="replace")


def numbered(names: Iterable[str]) -> list[str]:
    """Return the names, with a number after each that repeats an earlier one."""
    seen, found = Counter[str](), []
    for name in names:
        seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return found


def in_natural_order(name: str) -> list[Any]:
    """Return a key that sorts 6 before 16."""
    return [float(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+(?:\.[0-9]+)?)", name))]


def listed(names: Iterable[str]) -> str:
    """Return the distinct names as "a, b and c"."""
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} and {last}" if others else last
