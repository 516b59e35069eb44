"""Running some of a sweep's experiments in this process."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from datamodules.memo import Memo
from rumorsift.console import one_line, report_crash
from rumorsift_core.errors import InputError
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import reading_ledger


class Cell(NamedTuple):
    """One run: its place in the grid, in words, and the settings that its ``Runner`` takes."""

    name: str
    arguments: tuple[str, ...]


class Score(NamedTuple):
    """One of a round's figures, and its name in words."""

    figure: str
    name: str


class Ran(NamedTuple):
    """A run's folder, whether any round remained, the score to show, and what the user should know of its settings."""

    folder: Path
    had_work: bool
    score: Score
    notes: Sequence[str] = ()


Runner = Callable[[Cell, Memo, float], Ran]
"""Runs a cell with a share of the machine."""


class Done(NamedTuple):
    """How an experiment ended. One that failed has no ``folder``, and one with nothing left to do no ``seconds``."""

    name: str
    summary: str
    folder: Path | None = None
    notes: Sequence[str] = ()
    seconds: float | None = None

    @classmethod
    def failure(cls, cell: Cell, error: object) -> "Done":
        return cls(cell.name, f"{cell.name} failed: {one_line(error) or type(error).__name__}")


def run_cells(cells: Sequence[Cell], run: Runner, memo: Memo, host_share: float = 1.0) -> Iterator[Done]:
    """Run or resume each, with ``host_share`` of the machine. A failure stops no other."""
    for cell in cells:
        try:
            done = _run_cell(cell, run, memo, host_share)
        except Exception as error:
            if not isinstance(error, InputError | OSError):
                memo.get("crash", repr(error), partial(report_crash, error))  # once, if every run has the same
            memo.forget("objects")  # the model may have been left half started
            done = Done.failure(cell, error)
        yield done


def _run_cell(cell: Cell, run: Runner, memo: Memo, host_share: float) -> Done:
    started = time.monotonic()
    folder, had_work, score, notes = run(cell, memo, host_share)
    with reading_ledger(RunFolder(folder)) as ledger:
        last_round = ledger.rounds.last()
        notes = [*notes, *ledger.notes]
    value = f"no {score.name}"
    if last_round.get(score.figure) is not None:
        value = f"{score.name} {last_round[score.figure]:.3f}"
    summary = f"{cell.name}: {value} at {last_round['labels']} labels"
    if not had_work:
        return Done(cell.name, f"{summary}, from an earlier run", folder, notes)
    return Done(cell.name, summary, folder, notes, seconds=time.monotonic() - started)
