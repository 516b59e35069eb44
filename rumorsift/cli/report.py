"""``lightning report``."""

import argparse
from pathlib import Path

from datamodules.errors import require
from rumorsift.console import say
from rumorsift.reports.multiple import write_comparison
from rumorsift.reports.outputs import Outputs
from rumorsift.store.ledger import LEDGER


def report(arguments: list[str]) -> None:
    """Compare runs in one self-contained HTML page, with its table and curves as CSV files beside it."""
    parser = argparse.ArgumentParser(prog="lightning report", description=report.__doc__)
    parser.add_argument("folders", metavar="DIR", nargs="+", type=Path, help="a run's folder, or a folder of them")
    parser.add_argument("--output", type=Path, help="the page (default: report.html)")
    parser.add_argument("--accuracy", type=float, help="count the labels needed to reach this (default: random's last)")
    options = parser.parse_args(arguments)
    require(options.accuracy is None or 0 < options.accuracy <= 1, "--accuracy is a share, such as 0.9")
    page = (options.output or Path("report.html")).expanduser()
    require(page.suffix == ".html", f"--output must end in .html, not {page}")
    outputs = Outputs.beside(page, "--output", named=bool(options.output))

    runs: dict[Path, Path] = {}
    for folder in options.folders:
        found = {ledger.parent.resolve(): ledger.parent for ledger in sorted(folder.rglob(LEDGER))}
        require(found, f"There is no run in {folder}")
        runs |= found
    write_comparison(list(runs.values()), outputs, options.accuracy)
    say(f"Table: {outputs.summary}\nReport: {outputs.page}")
