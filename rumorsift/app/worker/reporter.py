"""How the worker's threads tell the server what is going on."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from rumorsift.app.messages import Report, Status
from rumorsift.console import one_line

RETRY_SECONDS = 2
T = TypeVar("T")


class Reporter:
    """Any thread may use it."""

    def __init__(self, reports: Connection) -> None:
        self._reports = reports
        self.status = Status()
        self._lock = threading.RLock()

    def send(self, report: Report) -> None:
        with self._lock:
            try:
                self._reports.send(report)
            except OSError:  # the server has gone, and the threads must not be waited for
                os._exit(1)

    def update(self, **changes: Any) -> None:
        """Change some fields of the ``Status``."""
        with self._lock:
            status = replace(self.status, **changes)
            if status != self.status:
                self.status = status
                self.send(status)

    def patiently(self, work: Callable[[], T]) -> T:
        """Try until the disk lets the work through, as it will once someone has made room."""
        while True:
            try:
                result = work()
            except OSError as error:
                stall = f"The model cannot save its work, and will go on when it can: {one_line(error)}"
                self.update(stall=stall, stalled_at=time.time())
                time.sleep(RETRY_SECONDS)
            else:
                self.update(stall="")
                return result
