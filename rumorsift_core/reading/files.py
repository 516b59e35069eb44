"""What a setting such as ``data.path`` gives: the names of files, or a table itself."""

from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

from rumorsift_core.storage import absolute
from rumorsift_core.tables.records import HUB

STANDARD_INPUT = "-"


@dataclass(frozen=True, eq=False)
class Files:
    """One such setting.

    Attributes:
        source: What to read: a name, a list of them, a table in memory, or None.
        setting: The same as a config holds it, which is None for a table in memory.
    """

    source: Any
    setting: str | list[str] | None

    @classmethod
    def of(cls, given: Any) -> Self:
        source = _as_names(given)
        return cls(source, source if isinstance(source, str | list) else None)

    def unread(self) -> Self:
        """Return the same names with nothing to read."""
        return replace(self, source=None)

    @property
    def names(self) -> list[str]:
        listed = [self.setting] if isinstance(self.setting, str) else self.setting or []
        return [own for own in listed if isinstance(own, str)]

    @property
    def first(self) -> str | None:
        return next(iter(self.names), None)

    @property
    def title(self) -> str:
        """Its name in messages and reports."""
        name = Path(self.first).absolute().name if self.first else "Posts"
        return name + (f" and {len(self.names) - 1} more" if self.names[1:] else "")

    @property
    def exact(self) -> Any:
        """The setting, as it holds from any working folder."""
        return _exact(self.setting)

    @property
    def is_readable(self) -> bool:
        """Whether there is a table that can be read now."""
        return self.source is not None and self.first != STANDARD_INPUT


def _as_names(source: Any) -> Any:
    """Return a path or a list of them as strings, and any other table as it is."""
    if isinstance(source, list | tuple):
        return [_as_names(own) for own in source]
    return fspath(source) if isinstance(source, PathLike) else source


def _exact(files: Any) -> Any:
    if isinstance(files, list):
        return list(map(_exact, files))
    return files if str(files).startswith((HUB, STANDARD_INPUT)) else absolute(files)
