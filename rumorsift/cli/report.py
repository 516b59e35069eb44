"""``lightning report``."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from tqdm.auto import tqdm

from rumorsift.cli.parser import Parser
from rumorsift.cli.report_terms import add_terms, as_options, as_terms, given_in, kept_in
from rumorsift.console import say
from rumorsift.reports import sentences
from rumorsift.reports.multiple import Report
from rumorsift.reports.outputs import Outputs
from rumorsift.reports.weights_and_biases import WeightsAndBiases
from rumorsift_core.errors import require
from rumorsift_core.storage import JOURNAL, LEDGER

SWITCHES = {
    "offline": "keep the record on disk, for 'wandb sync'",
    "log_posts": "log the queried posts' text too",
    "log_predictions": "log each run's predictions as an artifact",
    "log_model": "log each run's exported model as an artifact",
}


def report(arguments: list[str]) -> None:
    """Compare runs and streams in one self-contained HTML page, with its tables as CSV and LaTeX beside it."""
    options = _parser().parse_args(arguments)
    given = given_in(options)
    kept = kept_in(options.folders, given)
    terms = as_terms(kept | given)
    switches = {name: getattr(options, name) for name in SWITCHES}
    wandb = WeightsAndBiases(options.project, options.entity, **switches)
    if options.dashboard:
        wandb.check_dashboard()
    page = (options.output or Path("report.html")).expanduser()
    require(page.suffix == ".html", f"--output must end in .html, not {page}")
    outputs = Outputs.beside(page, "--output", named=bool(options.output))

    records = _records_in(options.folders)
    runs = [path.parent for path in records if path.name == LEDGER]
    streams = [path.parent for path in records if path.name == JOURNAL]
    if kept:
        say(f"As in the sweep: {as_options(kept)}")
    compared = Report.read(runs, streams, terms)
    publish(compared, outputs, wandb, page.stem, options.dashboard, [run.folder for run in compared.runs])


def _parser() -> Parser:
    parser = Parser(prog="lightning report", description=report.__doc__)
    parser.add_argument(
        "folders", metavar="DIR", nargs="+", type=Path, help="a run's or stream's folder, or a folder of them"
    )
    parser.add_argument("--output", type=Path, help="the HTML file to write (default: report.html)")
    add_terms(parser)
    parser.add_argument(
        "--wandb.project",
        dest="project",
        help="log the finished runs and the comparison to this Weights & Biases project",
    )
    parser.add_argument("--wandb.entity", dest="entity", help="the user or team that owns the project")
    for name, meaning in SWITCHES.items():
        add_switch(parser, name, meaning)
    add_dashboard_switch(parser)
    return parser


def _records_in(folders: Sequence[Path]) -> list[Path]:
    """Return each ledger and journal within the folders, once however many paths lead to it."""
    records: dict[Path, Path] = {}
    for folder in folders:
        paths = [path for path in sorted(folder.rglob("*.sqlite")) if path.name in (LEDGER, JOURNAL)]
        require(paths, f"There is no run in {folder}")
        records |= {path.resolve(): path for path in paths}
    return list(records.values())


def publish(
    compared: Report, outputs: Outputs, wandb: WeightsAndBiases, name: str, dashboard: bool, runs: Sequence[Path] = ()
) -> None:
    """Write a report's files. If W&B was asked for, then give it those ``runs``, the comparison and any dashboard."""
    compared.write(outputs)
    for comparison in compared.overall:
        answer = sentences.answer(comparison)
        if answer:
            say(f"{comparison.name}: {answer}")
    if compared.left_out:
        say(f"Left out: {len(compared.left_out)}, which the page lists. {compared.left_out[0]}")
    if wandb.project:
        for run in tqdm(runs, desc="Logging to W&B", unit="run", leave=False, disable=None):
            wandb.log_finished(run, outputs.page.parent)
        wandb.log_comparison(name, outputs.page.parent, compared.frames)
    if dashboard:
        say(f"Dashboard: {wandb.save_dashboard()}")
    if compared.runs:
        say(f"Table: {outputs.overall}")
    else:
        say(f"Table: {outputs.streams}")
    say(f"Report: {outputs.page}")


def add_dashboard_switch(parser: argparse.ArgumentParser) -> None:
    """Add ``--wandb.dashboard``."""
    add_switch(parser, "dashboard", "save a view of the project, with curves by arm, on W&B's server")


def add_switch(parser: argparse.ArgumentParser, name: str, meaning: str) -> None:
    """Add a W&B option that takes true or false, as those of fit do."""
    parser.add_argument(f"--wandb.{name}", dest=name, type=boolean, default=False, metavar="{true,false}", help=meaning)


def boolean(text: str) -> bool:
    """Read true or false. argparse names this function if it is neither."""
    word = text.lower()
    if word not in ("true", "false"):
        raise ValueError(text)
    return word == "true"
