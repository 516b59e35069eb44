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
    settings = yaml.safe_load(sweep.read_text().replace("../../", f"{packaged_configs().as_posix()}/"))
    settings["grid"] |= {"data.target": list(EVENTS), "seed_everything": list(range(5))}
    settings.get("settings", {}).pop("active.budget", None)
    (folder / sweep.name).write_text(yaml.safe_dump(settings))
    return folder / sweep.name


def main() -> None:
    """Run the sweeps into one folder, so that they share the runs that they have in common."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--grid", choices=["default", "full", "none"], default="default", help="none only reports")
    parser.add_argument("--run_dir", type=Path, default=Path("runs/reproduce"))
    options, more = parser.parse_known_args()
    options.run_dir.mkdir(parents=True, exist_ok=True)
    if not torch.cuda.is_available() and not any(option.startswith(("--workers", "--slurm")) for option in more):
        more.append(f"--workers={min(MAX_WORKERS, os.cpu_count() or 1)}")  # these small networks use one core best
    for name in () if options.grid == "none" else SWEEPS:
        sweep = packaged_configs() / f"sweeps/paper/{name}.yaml"
        sweep = full_grid(sweep, options.run_dir) if options.grid == "full" else sweep
        if status := command_line.main(["sweep", f"--config={sweep}", f"--run_dir={options.run_dir}", *more]):
            sys.exit(status)
    try:
        study = Study(options.run_dir)
        print(write_tables(study, options.run_dir / "tables.md"))
        print(f"Figures: {write_figures(study, options.run_dir / 'figures.html')}")
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
