"""Work that the runs of a sweep have in common."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """Remembers the latest result of each kind. A sweep orders its runs so that one is enough."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, tuple[object, Any]] = {}

    def get(self, kind: Hashable, key: object, make: Callable[[], T]) -> T:
        if kind not in self._latest or self._latest[kind][0] != key:
            self._latest.pop(kind, None)  # free the old one first
            self._latest[kind] = (key, make())
        return self._latest[kind][1]
