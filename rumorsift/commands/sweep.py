"""``lightning sweep``."""

import argparse
import time
import traceback
from pathlib import Path

from tqdm.auto import tqdm

from datamodules.errors import InputError, require
from datamodules.storage import replacing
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

    failures: list[str] = []
    errors: list[str] = []
    folders: list[Path] = []
    memo, durations = Memo(), []
    planned = _plan(cells, failures)
    for number, (cell, settings) in enumerate(planned, start=1):
        started = time.monotonic()
        try:
            run = Run(settings, memo, root, say=lambda _: None)
            trained = run.fit()
        except Exception as error:
            failures.append(f"{cell.name} failed: {one_line(error) or type(error).__name__}")
            errors.append(f"{cell.name}\n{traceback.format_exc()}")
            say(f"[{number}/{len(planned)}] {failures[-1]}")
            continue
        if not folders:
            for note in run.notes:
                say(note)
        folders.append(run.folder.path)
        durations += [time.monotonic() - started] if trained else []
        with run.folder.reading() as ledger:
            last = ledger.rounds()[-1]
        left = (
            f", about {tqdm.format_interval(sum(durations) / len(durations) * (len(planned) - number))} left"
            if durations
            else ""
        )
        say(f"[{number}/{len(planned)}] {cell.name}: {last['accuracy']:.3f} at {last['labels']} labels{left}")

    (root / "failures.log").unlink(missing_ok=True)
    if errors:
        with replacing(root / "failures.log") as draft:
            draft.write_text("\n".join(errors), encoding="utf-8")
    if folders:
        summary, curves = write_comparison(folders, root / "report.html", failures=failures)
        if run.wandb.project:
            run.wandb.log_comparison(options.config.stem, root, summary, curves)
        say(f"Report: {root / 'report.html'}")
    require(
        not failures,
        f"{len(failures)} of {len(cells)} runs failed, and the same command tries them again. {''.join(failures[:1])}",
    )


def _plan(cells: list[Cell], failures: list[str]) -> list[tuple[Cell, Settings]]:
    """Parse every run before any starts, and put side by side those that share data, features or pre-training."""
    planned = []
    for cell in tqdm(cells, desc="Checking the grid", leave=False, disable=None):
        try:
            settings = Settings(cell.arguments)
            require(settings.config.run_dir is None, "A sweep names its runs' folders itself: leave run_dir out")
            planned.append((cell, settings))
        except InputError as error:
            failures.append(f"{cell.name} failed: {one_line(error)}")
    if not planned:
        raise InputError(failures[0])
    for failure in failures:
        say(failure)

    def sharing(plan: tuple[Cell, Settings]) -> tuple[str, str, str, int]:
        config = plan[1].config
        return repr(config.data), repr(config.model), repr(config.trainer), config.seed_everything

    return sorted(planned, key=sharing)
