"""How a message names a setting: as an option on the command line, and otherwise as an argument in Python."""

from collections.abc import Iterator
from contextlib import contextmanager

_is_command = False


def option(name: str, value: str | None = None) -> str:
    """Return a setting such as ``data.classes``, with any value, as the user would give it."""
    if not _is_command:
        argument = name.rpartition(".")[2]
        if value is None:
            return f"`{argument}`"
        return f"`{argument}={value!r}`"
    if value is None:
        return f"--{name}"
    if value.startswith("-"):  # which would be taken for the next option
        return f"--{name}={value}"
    return f"--{name} {value}"


@contextmanager
def in_a_command() -> Iterator[None]:
    """Have every thread of this process name settings as options."""
    global _is_command
    was_command = _is_command
    _is_command = True
    try:
        yield
    finally:
        _is_command = was_command
