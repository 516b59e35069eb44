"""What the refits' process tells the page, in shared memory with no lock, which a kill could leave held."""

import time
from collections.abc import Callable
from multiprocessing.sharedctypes import RawArray, RawValue
from typing import TypeVar

from rumorsift.console import one_line

RETRY_SECONDS = 2
T = TypeVar("T")


class Line:
    """A short message."""

    def __init__(self) -> None:
        self._bytes = RawArray("c", 1000)

    def tell(self, words: str) -> None:
        self._bytes.value = words.encode()[:999]

    def __str__(self) -> str:
        return self._bytes.value.decode(errors="ignore")


class SharedStatus:
    """Its messages, and when it last began a pass that it has finished.

    Attributes:
        caught_up_at: The model has learnt every answer from before this time.
        grouped_at: The stories have every post that they could be given before this time.
    """

    def __init__(self) -> None:
        self.model, self.stories, self.claims, self._stall = Line(), Line(), Line(), Line()
        self.caught_up_at, self.grouped_at, self.stalled_at = (RawValue("d", 0) for _ in range(3))

    def of_model(self) -> str:
        return str(self._stall) or str(self.model)

    def of_stories(self) -> str:
        return f"{self.stories} {self.claims}".strip()

    def patiently(self, work: Callable[[], T]) -> T:
        """Try until the disk lets the work through, as it will once someone has made room."""
        has_stalled = False
        while True:
            try:
                result = work()
            except OSError as error:
                self._stall.tell(f"The model cannot save its work, and will go on when it can: {one_line(error)}")
                self.stalled_at.value, has_stalled = time.time(), True
                time.sleep(RETRY_SECONDS)
            else:
                if has_stalled:
                    self._stall.tell("")
                return result
