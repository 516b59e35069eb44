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
        elif is_number(step) and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    if name:
        return None
    return value


def first(value: Any, *names: str) -> Any:
    """Return the first of these values that is not empty, or None."""
    for name in names:
        candidate = pick(value, name)
        if candidate is not None and candidate != "":
            return candidate
    return None


def objects(value: Any) -> list[dict[str, Any]]:
    """Return the objects in what should be a list of them."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def leaves(value: Mapping[str, Any], depth: int = MAX_DEPTH) -> Iterator[tuple[str, Any]]:
    """Yield the dotted name and the value of everything that is not itself an object."""
    for name, child in value.items():
        if isinstance(child, dict) and depth:
            for inner_name, leaf in leaves(child, depth - 1):
                yield f"{name}.{inner_name}", leaf
        else:
            yield name, child


def joined(value: Any, depth: int = MAX_DEPTH) -> str:
    """Return a text that may come in pieces: strings, and objects with a ``text``. Strings alone are words."""
    if not isinstance(value, list | dict):
        return as_text(value)
    if not depth:
        return ""
    if isinstance(value, dict):
        return joined(value.get("text"), depth - 1)
    pieces = [joined(piece, depth - 1) for piece in value]
    if objects(value):
        return "".join(pieces)
    return " ".join(pieces)
