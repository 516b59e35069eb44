"""The misinformation class, which may be a group of several labels that are read as one class."""

from collections.abc import Iterable, Sequence

from rumorsift_core.errors import require
from rumorsift_core.labels import OR, Name, find_class, find_namesake, is_group, is_within, label_key, members
from rumorsift_core.options import option

Positive = Name | Sequence[Name]
"""The setting ``data.positive``: a name, a list of them, or one string with commas."""


def names_in(positive: Positive, classes: Iterable[str]) -> list[Name]:
    """Return the names that the setting gives. One class's own name may hold a comma."""
    if isinstance(positive, int):
        return [positive]
    if not isinstance(positive, str):
        return list(positive)
    if find_namesake(positive, classes):
        return [positive]
    return [name.strip(" '\"") for name in positive.strip("[]").split(",")]


def grouped(classes: Iterable[str], groups: Sequence[str]) -> tuple[str, ...]:
    """Return the classes, with each that is within one of the ``groups`` replaced by that. Plain classes take none."""
    if not any(map(is_group, groups)):
        return tuple(classes)
    names = []
    for name in classes:
        group = find_class(name, groups)
        if group and is_group(group):
            names.append(group)
        else:
            names.append(name)
    return tuple(dict.fromkeys(names))


def with_positive(classes: Sequence[str], positive: Positive, written: Iterable[str]) -> tuple[tuple[str, ...], str]:
    """Return the classes once those that the setting names are one, and that one.

    The ``written`` labels may join it too, though they are no classes themselves.
    """
    names = names_in(positive, classes)
    require(names, f"data.positive names no class: choose from {', '.join(classes)}")
    namesake = find_namesake(names[0], classes)
    if namesake and len(names) == 1:
        return tuple(classes), namesake

    group = _group_of(names, classes, written)
    for name in classes:
        overlaps = any(is_within(member, name) for member in members(group)) and not is_within(name, group)
        require(
            not overlaps,
            f"data.positive names only a part of the class {name!r}: name all of it, "
            f"or give a table that has its labels apart and another {option('run_dir')}",
        )
    merged = grouped(classes, [group])
    require(group in merged, f"data.positive is {group}, but the classes are {', '.join(classes)}")
    require(len(merged) > 1, "data.positive names every class, and leaves none to tell misinformation from")
    return merged, group


def _group_of(names: Sequence[Name], classes: Sequence[str], written: Iterable[str]) -> str:
    """Return the name that these labels have together. It is the same in whatever order they are given."""
    labels = [member for name in (*classes, *written) for member in members(name)]
    parts: list[Name] = []
    for name in names:
        if isinstance(name, str):
            parts += members(name)
        else:
            parts.append(name)
    spellings = set()
    for part in parts:
        spelling = find_namesake(part, labels)
        require(spelling, f"data.positive is {','.join(map(str, names))}, but the classes are {', '.join(classes)}")
        assert spelling
        spellings.add(spelling)
    return OR.join(sorted(spellings, key=label_key))
