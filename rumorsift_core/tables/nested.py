"""Values within values, which go by dotted names such as ``data.caption.text``."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from rumorsift_core.tables.sheet import as_text, column_key, is_number

MAX_DEPTH = 20
_key = lru_cache(maxsize=1024)(column_key)


def pick(value: Any, name: str) -> Any:
    """Return the value of that name, or None. A number picks from a list, counting from 0."""
    while name and isinstance(value, dict | list):
        if isinstance(value, dict) and (name in value or _key(name) in value):  # a flat table has the dots in its names
            return value.get(name, value.get(_key(name)))
        step, _, name = name.partition(".")
        if isinstance(value, dict):
            value = value.get(step, value.get(_key(step)))
        else:
            value = value[int(step)] if is_number(step) and int(step) < len(value) else None
    return None if name else value


def first(value: Any, *names: str) -> Any:
    """Return the first of these values that is not empty, or None."""
    for name in names:
        if (found := pick(value, name)) is not None and found != "":
            return found
    return None


def objects(value: Any) -> list[dict[str, Any]]:
    """Return the objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def leaves(value: Mapping[str, Any], depth: int = MAX_DEPTH) -> Iterator[tuple[str, Any]]:
    """Yield the dotted name and the value of everything that is not itself an object."""
    for name, own in value.items():
        if isinstance(own, dict) and depth:
            yield from ((f"{name}.{inner}", leaf) for inner, leaf in leaves(own, depth - 1))
        else:
            yield name, own


def joined(value: Any, depth: int = MAX_DEPTH) -> str:
    """Return a text that may come in pieces: strings, and objects with a ``text``. Strings alone are words."""
    if not isinstance(value, list | dict):
        return as_text(value)
    if not depth:
        return ""
    if isinstance(value, dict):
        return joined(value.get("text"), depth - 1)
    return ("" if objects(value) else " ").join(joined(piece, depth - 1) for piece in value)
