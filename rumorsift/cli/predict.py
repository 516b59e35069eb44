"""``lightning predict``."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml
from pytorch_lightning import Trainer
from tqdm.auto import tqdm

from datamodules.corpora.table_rows import open_posts
from datamodules.errors import InputError, require
from datamodules.labels import find_class
from datamodules.storage import is_within
from datamodules.tables import Sheet
from datamodules.tables.formats import encoding_notes
from rumorsift import api, console  # noqa: F401 - a saved model can name only a class that is imported
from rumorsift.cli.placement import join, placed_trainer
from rumorsift.cli.scored_file import is_from_excel, scored_rows, write_rows
from rumorsift.learner.detector import Detector
from rumorsift.store.ownership import refuse_a_runs_file, refuse_a_runs_input
from rumorsift.store.sorting import sorted_rows
from rumorsift.store.spreadsheet import with_columns

FORMATS = (".csv", ".tsv", ".jsonl")


def predict(arguments: list[str]) -> None:
    """Score a file of posts. The output has its columns and rows, then predicted and p_<class>."""
    options = _parse(arguments)
    trainer = _trainer(options)
    task = (detector := Detector.load(options.run_dir, trainer.strategy.root_device)).model.task
    positive = find_class(options.positive, task.classes) if options.positive else task.positive
    require(
        positive or not (options.sort or options.positive),
        f"Say which of {', '.join(task.classes)} is misinformation, as --data.positive",
    )
    text = _column(options, "text")
    time = _column(options, "time") if detector.model.uses_time else None

    def reopen() -> Sheet:
        return open_posts(options.input, [text, *([time] if time else [])], options.sheet, whole=False)

    sheet = reopen()
    header, counts = with_columns(sheet.header, detector.columns), Counter[str | None]()
    ranks = join(trainer)

    def counted() -> Iterator[list[Any]]:
        scored = scored_rows(detector, sheet, reopen, text, time, ranks)
        for row in tqdm(scored, desc="Scoring", unit="post", leave=False, disable=ranks.rank > 0 or None):
            counts[row[-len(detector.columns)]] += 1
            yield row

    if ranks.rank:
        sum(1 for _ in counted())
        return
    rows = sorted_rows(counted(), header.index(f"p_{positive}")) if options.sort else counted()
    write_rows(options.output, header, rows, for_excel=is_from_excel(Path(options.input).expanduser()))
    for note in encoding_notes(options.input):
        console.say(note)
    if empty := counts.pop(None, 0):
        console.say(f"{empty:,} rows have no text, and so no score.")
    shares = "".join(f", {count:,} {name}" for name, count in counts.most_common(5))
    console.say(f"Scored {counts.total():,} posts{shares}: {options.output}")


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="lightning predict", description=predict.__doc__, allow_abbrev=False)
    parser.add_argument("--run_dir", type=Path, required=True, help="a run's folder, or a copy of its model folder")
    parser.add_argument("--input", required=True, help="a table of posts, in any format that fit reads")
    parser.add_argument("--output", type=Path, required=True, help=f"a file ending in {', '.join(FORMATS)}")
    parser.add_argument("--sort", action="store_true", help="put the likeliest misinformation first")
    parser.add_argument("--data.text", dest="text", help="the column of texts, if it is not called text")
    parser.add_argument("--data.time", dest="time", help="the column of times, for a model that reads them")
    parser.add_argument("--data.sheet", dest="sheet", help="the workbook's sheet or the data set's split")
    parser.add_argument("--data.positive", dest="positive", help="the class to sort by, if the model does not know")
    parser.add_argument("--import", dest="modules", action="append", default=[], help="a module that the model needs")
    for name, default in (("accelerator", "auto"), ("devices", "1"), ("num_nodes", "1")):
        parser.add_argument(f"--trainer.{name}", dest=name, default=default, help="as in fit")
    options = parser.parse_args(arguments)
    options.run_dir = options.run_dir.expanduser()
    output = options.output = options.output.expanduser()
    require(output.suffix.lower() in FORMATS, f"--output must end in {', '.join(FORMATS)}, unlike {output}")
    replaces_input = output.is_file() and is_within(output, Path(options.input).expanduser())
    require(not replaces_input, "--output would replace --input")
    refuse_a_runs_file(output, "give another --output")
    refuse_a_runs_input(output, options.run_dir, "give another --output")
    sys.path.append(str(Path.cwd()))
    for module in options.modules:
        try:
            import_module(module)
        except ImportError as error:
            raise InputError(f"--import: {error}") from error
    return options


def _trainer(options: argparse.Namespace) -> Trainer:
    """Return a Trainer that only chooses the devices and starts the other processes."""
    console.quieten_libraries()
    try:
        devices, nodes = yaml.safe_load(options.devices), int(options.num_nodes)
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"trainer: {error}") from error
    return placed_trainer(accelerator=options.accelerator, devices=devices, num_nodes=nodes, barebones=True)


def _column(options: argparse.Namespace, role: str) -> str:
    """Return a column's name: the one given, or else the one that the run was told if this file has it too."""
    if given := getattr(options, role):
        return given
    with suppress(OSError, yaml.YAMLError, KeyError, TypeError, InputError):
        if told := yaml.safe_load((options.run_dir / "config.yaml").read_bytes())["data"]["init_args"][role]:
            open_posts(options.input, [told], options.sheet, whole=False)
            return told
    return role
