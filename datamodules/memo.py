"""Work that is done once for several fits, or for the runs of a sweep."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """Remembers the latest result of each kind."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, tuple[object, Any]] = {}

    def get(self, kind: Hashable, key: object, make: Callable[[], T]) -> T:
        """Return the result of this kind, which is made anew unless it was made for this same key."""
        if not self._has(kind, key):
            self.forget(kind)  # free the old one first
            self._latest[kind] = (key, make())
        _, result = self._latest[kind]
        return result

    def forget(self, kind: Hashable) -> None:
        self._latest.pop(kind, None)

    def _has(self, kind: Hashable, key: object) -> bool:
        if kind not in self._latest:
            return False
        latest_key, _ = self._latest[kind]
        return latest_key == key
