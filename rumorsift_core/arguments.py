"""The arguments that a class takes."""

import inspect
from typing import Any


def defaults_of(kind: type) -> dict[str, Any]:
    """Return the default of each of a class's arguments, with those that it passes on to a base class.

    One that has no default has ``inspect.Parameter.empty``.
    """
    defaults: dict[str, Any] = {}
    for base in kind.__mro__[:-1]:
        _, *parameters = inspect.signature(base.__init__).parameters.values()  # type: ignore[misc]
        for parameter in parameters:
            defaults.setdefault(parameter.name, parameter.default)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            break
    return defaults


def as_list(value: Any) -> list[Any]:
    """Return as a new list an argument that may be nothing, one value or several."""
    if value is None:
        return []
    if isinstance(value, list):
        return list(value)
    return [value]
