"""``lightning sweep``."""

import argparse
import time
import traceback
from pathlib import Path
from statistics import median

from tqdm.auto import tqdm

from datamodules.errors import InputError, require
from rumorsift.console import one_line, say
from rumorsift.grid import Cell, read_grid
from rumorsift.loop.memo import Memo
from rumorsift.loop.run import Run
from rumorsift.reports.multiple import write_comparison
from rumorsift.settings import Settings


def sweep(arguments: list[str]) -> None:
    """Run or resume a grid of experiments, then report on it. Any option of fit goes to every run."""
    parser = argparse.ArgumentParser(prog="lightning sweep", description=sweep.__doc__, allow_abbrev=False)
    parser.add_argument("-c", "--config", type=Path, required=True, help="the sweep file")
    parser.add_argument("--run_dir", type=Path, help="the folder of its runs and report (default: runs/<its name>)")
    options, overrides = parser.parse_known_args(arguments)
    root = options.run_dir or Path("runs") / options.config.stem
    cells = read_grid(options.config, overrides)

    planned, failures = _plan(cells)
    memo, folders, durations, notes = Memo(), list[Path](), list[float](), set[str]()
    for number, (cell, settings) in enumerate(planned, start=1):
        place, started = f"[{number}/{len(planned)}]", time.monotonic()
        try:
            run = Run(settings, memo, root, say=lambda _: None)
            if run.fit():
                durations.append(time.monotonic() - started)
        except Exception as error:
            failures.append(_failure(cell, error))
            if not isinstance(error, InputError | OSError):
                traceback.print_exc()
            say(f"{place} {failures[-1]}")
            continue
        folders.append(run.folder.path)
        wandb = run.wandb
        with run.folder.reading() as ledger:
            last = ledger.rounds()[-1]
            new_notes = [note for note in ledger["notes"] if note not in notes]
        for note in new_notes:
            notes.add(note)
            say(note)
        left = _time_left(durations, len(planned) - number)
        say(f"{place} {cell.name}: {last['accuracy']:.3f} at {last['labels']} labels{left}")

    if folders:
        summary, curves = write_comparison(folders, root / "report.html", failures=failures)
        if wandb.project:
            wandb.log_comparison(options.config.stem, root, summary, curves)
        say(f"Report: {root / 'report.html'}")
    if failures:
        raise InputError(
            f"{len(failures)} of {len(cells)} runs failed; the same command tries them again. {failures[0]}"
        )


def _failure(cell: Cell, error: Exception) -> str:
    return f"{cell.name} failed: {one_line(error) or type(error).__name__}"


def _time_left(durations: list[float], runs: int) -> str:
    return f", about {tqdm.format_interval(median(durations) * runs)} left" if durations and runs else ""


def _plan(cells: list[Cell]) -> tuple[list[tuple[Cell, Settings]], list[str]]:
    """Parse every run before any starts. Return them with those that share work side by side, and the failures."""
    planned, failures = [], []
    for cell in tqdm(cells, desc="Checking the grid", leave=False, disable=None):
        try:
            settings = Settings(cell.arguments)
            require(settings.config.run_dir is None, "A sweep names its runs' folders itself: leave run_dir out")
            planned.append((cell, settings))
        except InputError as error:
            failures.append(_failure(cell, error))
    if not planned:
        raise InputError(failures[0])
    for failure in failures:
        say(failure)

    def sharing(plan: tuple[Cell, Settings]) -> tuple[str, str, str, int]:
        config = plan[1].config
        return repr(config.data), repr(config.model), repr(config.trainer), config.seed_everything

    return sorted(planned, key=sharing), failures
