"""``lightning sweep``."""

import argparse
from pathlib import Path
from statistics import median

from tqdm.auto import tqdm

from datamodules.errors import InputError, require
from rumorsift.cluster.cells import Done
from rumorsift.cluster.local import default_workers, run_locally
from rumorsift.console import say
from rumorsift.grid import Cell, read_grid
from rumorsift.reports.multiple import write_comparison
from rumorsift.reports.outputs import Outputs
from rumorsift.settings import Settings
from rumorsift.store.ledger import LEDGER


def sweep(arguments: list[str]) -> None:
    """Run or resume a grid of experiments, then report on it. Any option of fit goes to every run."""
    parser = argparse.ArgumentParser(prog="lightning sweep", description=sweep.__doc__, allow_abbrev=False)
    parser.add_argument(
        "-c", "--config", type=Path, required=True, action="append", help="the sweep file, then any for every run"
    )
    parser.add_argument("--run_dir", type=Path, help="the folder of its runs and report (default: runs/<its name>)")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, help="runs at a time (default: one for each GPU, or for four cores)")
    where.add_argument("--slurm", type=Path, metavar="RESOURCES", help="submit a job array, with this YAML's resources")
    options, overrides = parser.parse_known_args(arguments)
    require(options.workers is None or options.workers > 0, "--workers must be 1 or more")
    path, *more = options.config
    root = options.run_dir or Path("runs") / path.stem
    cells = read_grid(path, [*(f"--config={config}" for config in more), *overrides])

    Outputs.beside(root / "report.html", "--run_dir")  # before the runs, which may take hours
    groups, failures = _plan(cells)
    total, workers = sum(map(len, groups)), min(len(groups), options.workers or default_workers())
    if options.slurm:
        from rumorsift.cluster.slurm import run_on_slurm

        ends = run_on_slurm(groups, root, options.slurm, say)
    else:
        ends = run_locally(groups, root, workers)
    durations, notes = list[float](), set[str]()
    for number, done in enumerate(ends, start=1):
        if not done.folder:
            failures.append(done.summary)
        for note in done.notes:
            if note not in notes:
                notes.add(note)
                say(note)
        durations += [done.seconds / workers] if done.seconds and not options.slurm else []
        say(f"[{number}/{total}] {done.summary}{_time_left(durations, total - number)}")

    if len(failures) < len(cells):
        # All the folder's runs, or repeating a part of the grid would drop the rest from the report.
        folders = sorted(ledger.parent for ledger in root.glob(f"*/{LEDGER}"))
        outputs = Outputs.beside(root / "report.html", "--run_dir")
        summary, curves = write_comparison(folders, outputs, failures=failures)
        if (wandb := Settings(groups[0][0].arguments).build("wandb")).project:
            wandb.log_comparison(path.stem, root, summary, curves)
        say(f"Report: {outputs.page}")
    if failures:
        raise InputError(
            f"{len(failures)} of {len(cells)} runs failed; the same command tries them again. {failures[0]}"
        )


def _time_left(durations: list[float], runs: int) -> str:
    return f", about {tqdm.format_interval(median(durations) * runs)} left" if durations and runs else ""


def _plan(cells: list[Cell]) -> tuple[list[list[Cell]], list[str]]:
    """Parse every run before any starts. Return groups that share their pre-training, and the failures."""
    groups: dict[tuple[str, str, str, int], list[Cell]] = {}
    failures = []
    for cell in tqdm(cells, desc="Checking the grid", leave=False, disable=None):
        try:
            config = Settings(cell.arguments).config
            require(config.run_dir is None, "A sweep names its runs' folders itself: leave run_dir out")
            shared = repr(config.data), repr(config.model), repr(config.trainer), config.seed_everything
            groups.setdefault(shared, []).append(cell)
        except InputError as error:
            failures.append(Done.failure(cell, error).summary)
    if not groups:
        raise InputError(failures[0])
    for failure in failures:
        say(failure)
    return [groups[shared] for shared in sorted(groups)], failures
