"""``lightning predict``."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml
from pytorch_lightning import Trainer
from tqdm.auto import tqdm

from rumorsift import api, console  # noqa: F401 - a saved model can name only a class that is imported
from rumorsift.cli.parser import Parser
from rumorsift.cli.placement import join, placed_trainer
from rumorsift.cli.reading_options import add_reading_options, check_output, reading_from
from rumorsift.cli.scored_file import PostsFile, is_from_excel, scored_rows
from rumorsift.learner.detector import Detector
from rumorsift.ownership import refuse_a_runs_input
from rumorsift.stories.sentences import counted
from rumorsift_core.errors import InputError, require
from rumorsift_core.labels import find_class
from rumorsift_core.reading.notes import Notes
from rumorsift_core.reading.sources import Reading, Tables
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import look_up
from rumorsift_core.sorting import sorted_rows
from rumorsift_core.spreadsheet import FORMATS, with_columns, write_table

ROLES = ("text", "time")


def predict(arguments: list[str]) -> None:
    """Score a file of posts. The output has the input's rows and columns, and then predicted and p_<class>."""
    options = _parse(arguments)
    trainer = _trainer(options)
    task = (detector := Detector.load(options.run_dir, trainer.strategy.root_device)).model.task
    positive = find_class(options.positive, task.classes) if options.positive else task.positive
    require(
        positive or not (options.sort or options.positive),
        f"Say which of {', '.join(task.classes)} is misinformation, as --data.positive",
    )
    source = options.input if len(options.input) > 1 else options.input[0]
    file = PostsFile(source, _reading(options, source), keeps_types=options.output.suffix.lower() == ".jsonl")
    header, counts = with_columns(file.columns.header, detector.columns), Counter[str | None]()
    ranks = join(trainer)

    def tallied() -> Iterator[list[Any]]:
        scored = scored_rows(detector, file, ranks)
        for row in tqdm(scored, desc="Scoring", unit="post", leave=False, disable=ranks.rank > 0 or None):
            counts[row[-len(detector.columns)]] += 1
            yield row

    if ranks.rank:
        sum(1 for _ in tallied())
        return
    rows = sorted_rows(tallied(), header.index(f"p_{positive}")) if options.sort else tallied()
    write_table(options.output, header, rows, for_excel=is_from_excel(Path(options.input[0]).expanduser()))
    for note in (*(f"Read {about}" for about in file.formats[:5]), *file.notes.sentences()):
        console.say(console.one_line(note))
    if detector.model.takes_times and "time" not in file.columns.places:
        console.say("The model also reads times, but these posts have none, so they are scored by their text alone.")
    if empty := counts.pop(None, 0):
        console.say(f"{counted(empty, 'row has', 'rows have')} no text, and so no score.")
    shares = "".join(f", {count:,} {name}" for name, count in counts.most_common(5))
    console.say(f"Scored {counted(counts.total(), 'post')}{shares}: {options.output}")


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(prog="lightning predict", description=predict.__doc__, allow_abbrev=False)
    parser.add_argument("--run_dir", type=Path, required=True, help="a run's folder, or a copy of its model folder")
    parser.add_argument(
        "--input", nargs="+", required=True, help="the posts to score: tables, exports, folders or zips"
    )
    parser.add_argument(
        "--output", type=Path, required=True, help=f"the file to write, which ends in {', '.join(FORMATS)}"
    )
    parser.add_argument("--sort", action="store_true", help="put the likeliest misinformation first")
    add_reading_options(parser, ROLES)
    parser.add_argument(
        "--data.positive", dest="positive", help="the class to sort by, if the run has no misinformation class"
    )
    parser.add_argument(
        "--import", dest="modules", action="append", default=[], help="the module that defines a model of your own"
    )
    for name, default, meaning in (
        ("accelerator", "auto", "the kind of device to score on, such as cpu or gpu"),
        ("devices", "1", "how many devices to use on each machine"),
        ("num_nodes", "1", "how many machines to use"),
    ):
        parser.add_argument(f"--trainer.{name}", dest=name, default=default, help=f"{meaning} (default: {default})")
    options = parser.parse_args(arguments)
    options.run_dir = options.run_dir.expanduser()
    output = options.output = options.output.expanduser()
    check_output(output, options.input)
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


def _reading(options: argparse.Namespace, source: str | list[str]) -> Reading:
    """Return the options, with the run's encoding and with those of its columns that this input has too."""
    encoding = look_up(RunFolder(options.run_dir), lambda ledger: ledger.encoding)
    reading = replace(reading_from(options), usual_encoding=encoding, whole=False)
    for role in (role for role in ROLES if role not in reading.names):
        with suppress(OSError, yaml.YAMLError, KeyError, TypeError, InputError):
            if told := yaml.safe_load((options.run_dir / "config.yaml").read_bytes())["data"]["init_args"][role]:
                trial = replace(reading, names={**reading.names, role: str(told)})
                _, layout = next(iter(Tables(source, trial, Notes())))
                is_mere_number = (
                    layout.sheet.has_header and str(told).isdecimal() and str(told) not in layout.sheet.header
                )
                reading = trial if role in layout.columns.places and not is_mere_number else reading
    return reading
