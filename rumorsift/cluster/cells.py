"""Running some of a sweep's experiments in this process."""

import time
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from datamodules.errors import InputError, require
from rumorsift.console import one_line
from rumorsift.grid import Cell
from rumorsift.loop.memo import Memo
from rumorsift.loop.run import Run
from rumorsift.settings import Settings


class Done(NamedTuple):
    """How an experiment ended. One that failed has no ``folder``, and one with nothing left to do no ``seconds``."""

    summary: str
    folder: Path | None = None
    notes: Sequence[str] = ()
    seconds: float | None = None

    @classmethod
    def failure(cls, cell: Cell, error: object) -> "Done":
        return cls(f"{cell.name} failed: {one_line(error) or type(error).__name__}")


def run_cells(cells: Sequence[Cell], root: Path, memo: Memo, host_share: float = 1.0) -> Iterator[Done]:
    """Run or resume each, with ``host_share`` of the machine. A failure stops no other."""
    for cell in cells:
        started = time.monotonic()
        try:
            run = Run(Settings(cell.arguments), memo, root, say=lambda _: None)
            require(run.trainers.processes == 1, "A sweep gives each run one device: leave trainer.devices at 1")
            require(run.data.split.test and not run.oracle.is_person, "A sweep needs every post's label")
            run.energy.host_share = host_share
            had_work = run.fit()
            with run.folder.reading() as ledger:
                last, notes = ledger.rounds()[-1], ledger["notes"]
        except Exception as error:
            if not isinstance(error, InputError | OSError):
                traceback.print_exc()
            yield Done.failure(cell, error)
        else:
            seconds = time.monotonic() - started if had_work else None
            yield Done(
                f"{cell.name}: {last['accuracy']:.3f} at {last['labels']} labels", run.folder.path, notes, seconds
            )
