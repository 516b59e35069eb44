"""The DDT paper's study: run or resume its sweeps, print its tables and claims, and draw its figures 4 to 8.

Any other option, such as --slurm, goes to every sweep.
"""

import argparse
import os
import sys
from pathlib import Path

import torch
import yaml
from paper import EVENTS, Study, write_figures, write_tables

from rumorsift import InputError
from rumorsift.cli import main as command_line
from rumorsift.cli.init import packaged_configs

SWEEPS = ("strategies", "baselines", "ablations", "sensitivity", "literal")
MAX_WORKERS = 8


def full_grid(sweep: Path, folder: Path) -> Path:
    """Write a copy of the sweep that has every event, five seeds and the whole budget."""
    text = sweep.read_text().replace("../../", f"{packaged_configs().as_posix()}/")
    settings = yaml.safe_load(text)
    settings["grid"]["data.target"] = list(EVENTS)
    settings["grid"]["seed_everything"] = list(range(5))
    settings.get("settings", {}).pop("active.budget", None)
    path = folder / sweep.name
    path.write_text(yaml.safe_dump(settings))
    return path


def with_workers(sweep_options: list[str]) -> list[str]:
    """Return the options with a worker for each core, unless there is a GPU or they say where to run."""
    is_placed = any(option.startswith(("--workers", "--slurm")) for option in sweep_options)
    if torch.cuda.is_available() or is_placed:
        return sweep_options
    workers = min(MAX_WORKERS, os.cpu_count() or 1)  # these small networks use one core best
    return [*sweep_options, f"--workers={workers}"]


def run_sweeps(grid: str, folder: Path, sweep_options: list[str]) -> None:
    """Run the sweeps into one folder, so that they share the runs that they have in common."""
    for name in SWEEPS:
        sweep = packaged_configs() / f"sweeps/paper/{name}.yaml"
        if grid == "full":
            sweep = full_grid(sweep, folder)
        status = command_line.main(["sweep", f"--config={sweep}", f"--run_dir={folder}", *sweep_options])
        if status:
            sys.exit(status)


def main() -> None:
    """Run the sweeps, and write the tables and the figures."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--grid", choices=["default", "full", "none"], default="default", help="none only reports")
    parser.add_argument("--run_dir", type=Path, default=Path("runs/reproduce"))
    options, sweep_options = parser.parse_known_args()
    options.run_dir.mkdir(parents=True, exist_ok=True)
    if options.grid != "none":
        run_sweeps(options.grid, options.run_dir, with_workers(sweep_options))
    try:
        study = Study(options.run_dir)
        print(write_tables(study, options.run_dir / "tables.md"))
        figures_path = write_figures(study, options.run_dir / "figures.html")
        print(f"Figures: {figures_path}")
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
