"""Work that is done once for several fits, or for the runs of a sweep."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """Remembers the latest result of each kind."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, tuple[object, Any]] = {}

    def get(self, kind: Hashable, key: object, make: Callable[[], T]) -> T:
        if kind not in self._latest or self._latest[kind][0] != key:
            self.forget(kind)  # free the old one first
            self._latest[kind] = (key, make())
        return self._latest[kind][1]

    def forget(self, kind: Hashable) -> None:
        self._latest.pop(kind, None)
