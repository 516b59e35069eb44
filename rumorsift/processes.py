"""Processes that must not outlive the one that started them."""

import multiprocessing
import os
import threading
import time
from contextlib import suppress

import psutil

STARTER = "RUMORSIFT_STARTER"
"""Tells ranks who started them. In a virtual environment on Windows, their own parent is only a launcher."""


def end_with_parent() -> None:
    """Exit once the process that started this one has gone, however it went."""
    threading.Thread(target=_exit_after, args=(_starter_id(),), daemon=True).start()


def _starter_id() -> int | None:
    parent = multiprocessing.parent_process()
    if parent:
        return parent.pid
    return int(os.environ.get(STARTER) or os.getppid())


def _exit_after(pid: int | None) -> None:
    """Watch the process itself, since on Windows an orphan keeps its parent's id."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)
