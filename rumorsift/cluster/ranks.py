"""The processes that share one job. Every function here also works for a process that is alone."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import psutil
from pytorch_lightning import Trainer
from pytorch_lightning.strategies import ParallelStrategy
from torch import distributed

from datamodules.errors import InputError
from rumorsift.console import ReportedElsewhereError

T = TypeVar("T")
STARTER = "RUMORSIFT_STARTER"
"""Tells ranks who started them. In a virtual environment on Windows, their own parent is only a launcher."""

# Not simply torch's state: a program that imports us may have a process group of its own.
_joined = False


def join(trainer: Trainer) -> None:
    """Start the Trainer's other processes, which run the same command, and wait for them.

    Lightning would do this in the first fit, but encoding comes before that and is shared too.
    """
    global _joined
    strategy = trainer.strategy
    if isinstance(strategy, ParallelStrategy) and strategy.launcher and not _joined:
        os.environ.setdefault(STARTER, str(os.getpid()))
        strategy.launcher.launch(strategy.setup_environment)
        _joined = True
        if rank():
            sys.stdout = open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123, SIM115 - for the life of the process
        if strategy.local_rank:
            end_with_parent()


def end_with_parent() -> None:
    """Exit once the process that started this one has gone, however it went."""
    starter = multiprocessing.parent_process()
    pid = starter.pid if starter else int(os.environ.get(STARTER) or os.getppid())

    def watch() -> None:  # the process itself, since on Windows an orphan keeps its parent's id
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def rank() -> int:
    """Return this process's number, from 0."""
    return distributed.get_rank() if _joined else 0


def size() -> int:
    """Return the number of processes."""
    return distributed.get_world_size() if _joined else 1


def on_each(work: Callable[[], T]) -> list[T]:
    """Work on every rank, and give each all the results. One rank's bad input stops them all with one message."""
    if size() == 1:
        return [work()]
    try:
        own: T | InputError = work()
    except (InputError, OSError) as error:
        own = InputError(str(error))
    results: list[Any] = [None] * size()
    distributed.all_gather_object(results, own)
    for result in results:
        if isinstance(result, InputError):
            raise ReportedElsewhereError if rank() else result
    return results


def on_first(work: Callable[[], T]) -> T:
    """Work on rank 0 alone, and give every rank the result."""
    results: list[Any] = on_each(lambda: None if rank() else work())
    return results[0]
