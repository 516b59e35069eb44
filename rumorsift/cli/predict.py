"""``lightning predict``."""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
import yaml
from pytorch_lightning import Trainer
from tqdm.auto import tqdm

from rumorsift import api, console  # noqa: F401 - a saved model can name only a class that is imported
from rumorsift.cli.input_advice import InputAdvice
from rumorsift.cli.llm_options import add_llm_options, llm_from
from rumorsift.cli.parser import Parser
from rumorsift.cli.parsing import allow_local_classes
from rumorsift.cli.placement import join, placed_trainer
from rumorsift.cli.reading_options import add_reading_options, as_source, check_output, reading_from
from rumorsift.cli.scored_file import PostsFile, is_from_excel, scored_rows, vectors_for
from rumorsift.learner.detector import Detector
from rumorsift.oracles.llm.adviser import LLM
from rumorsift.ownership import refuse_a_runs_input
from rumorsift_core.errors import InputError, LostFileError, require
from rumorsift_core.figures import counted
from rumorsift_core.labels import find_class
from rumorsift_core.positive import names_in
from rumorsift_core.reading.notes import Notes
from rumorsift_core.reading.sources import Reading, Tables
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import flattened
from rumorsift_core.run.opening import reading_ledger
from rumorsift_core.sorting import sorted_rows
from rumorsift_core.spreadsheet import FORMATS, with_columns, write_table
from rumorsift_core.task import Task
from rumorsift_core.vectors import GivenVectors

ROLES = ("text", "time")


def predict(arguments: list[str]) -> None:
    """Score a file of posts. The output has the input's rows and columns, and then predicted and p_<class>."""
    options = _parse(arguments)
    _import_modules(options.modules)
    trainer = _trainer(options)
    detector = _load(options.run_dir, trainer.strategy.root_device)
    sought = _sought_classes(options, detector.model.task)
    source = as_source(options.input)
    file = PostsFile(source, _reading(options, source), keeps_types=options.output.suffix.lower() == ".jsonl")
    header = with_columns(file.columns.header, detector.columns)
    vectors = vectors_for(detector, file, GivenVectors.of(options.vectors))
    llm = llm_from(options, _recorded_llm(RunFolder(options.run_dir)))
    advice = InputAdvice(detector.model.task, file.columns.header, llm)
    ranks = join(trainer)
    if llm:
        ranks.on_first(lambda: _announce(llm, file, detector.model.task))
    rows = scored_rows(detector, file, advice, vectors, ranks)
    if ranks.rank:
        for _ in rows:  # it scores its share, which rank 0 writes
            pass
        return

    counts: Counter[str | None] = Counter()
    rows = _tallied(rows, -len(detector.columns), counts)
    if options.sort:
        rows = sorted_rows(rows, [header.index(f"p_{name}") for name in sought])
    write_table(options.output, header, rows, for_excel=is_from_excel(Path(options.input[0]).expanduser()))
    _sum_up(detector, file, advice, counts, options.output)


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
    add_reading_options(parser, [*ROLES, "replies"])
    parser.add_argument(
        "--data.vectors",
        dest="vectors",
        metavar="FILE",
        help="a .npy file with a vector for each row, if the model has learnt from vectors of your own",
    )
    parser.add_argument(
        "--data.positive", dest="positive", help="another class to sort by, or several with commas, whose scores add up"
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
    add_llm_options(parser)
    options = parser.parse_args(arguments)
    options.run_dir = options.run_dir.expanduser()
    options.output = options.output.expanduser()
    check_output(options.output, options.input)
    refuse_a_runs_input(options.output, options.run_dir, "give another --output")
    return options


def _import_modules(modules: list[str]) -> None:
    allow_local_classes()
    for module in modules:
        try:
            import_module(module)
        except ImportError as error:
            raise InputError(f"--import: {error}") from error


def _trainer(options: argparse.Namespace) -> Trainer:
    """Return a Trainer that only chooses the devices and starts the other processes."""
    console.quieten_libraries()
    try:
        devices = yaml.safe_load(options.devices)
        nodes = int(options.num_nodes)
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"trainer: {error}") from error
    return placed_trainer(accelerator=options.accelerator, devices=devices, num_nodes=nodes, barebones=True)


def _load(run_dir: Path, device: torch.device) -> Detector:
    try:
        return Detector.load(run_dir, device)
    except LostFileError as loss:
        from rumorsift.cli.rebuilding import rebuild_model  # here, since scoring needs nothing else of fit

        rebuild_model(RunFolder(run_dir), loss)
    return Detector.load(run_dir, device)


def _sought_classes(options: argparse.Namespace, task: Task) -> list[str]:
    """Return the classes to sort by."""
    sought = {task.positive}
    if options.positive:
        sought = {find_class(name, task.classes) for name in names_in(options.positive, task.classes)}
    if options.sort or options.positive:
        require(None not in sought, f"Say which of {', '.join(task.classes)} is misinformation, as --data.positive")
    return [name for name in task.classes if name in sought]


def _reading(options: argparse.Namespace, source: str | list[str]) -> Reading:
    """Return the options, with the run's encoding and with those of its columns that this input has too."""
    folder = RunFolder(options.run_dir)
    encoding = None
    if folder.has_ledger:
        with reading_ledger(folder) as ledger:
            encoding = ledger.encoding
            config = ledger.config
    else:
        config = _config_in(folder)
    reading = replace(reading_from(options), usual_encoding=encoding, whole=False)
    settings = flattened(config)
    reading = replace(reading, timezone=reading.timezone or settings.get("data.timezone"))
    if settings.get("data.replies"):
        reading = replace(reading, names={"replies": str(settings["data.replies"]), **reading.names})
    for role in ROLES:
        column = settings.get(f"data.{role}")
        if column and role not in reading.names:
            with_column = replace(reading, names={**reading.names, role: str(column)})
            if _has_column(source, with_column, role):
                reading = with_column
    return reading


def _recorded_llm(folder: RunFolder) -> dict[str, Any]:
    """Return what the run asked its LLM, if it recorded that. Its budget was for its own posts."""
    settings = _config_in(folder).get("llm")
    if not isinstance(settings, dict):
        return {}
    return settings | {"budget": None}


def _announce(llm: LLM, file: PostsFile, task: Task) -> None:
    count = sum(1 for row in file if row.text)
    llm.begin(task.classes, min(count, llm.budget or count), console.say)


def _config_in(folder: RunFolder) -> dict[str, Any]:
    """Return the settings in a folder's config file, which a stream has too, if there are any."""
    with suppress(OSError, yaml.YAMLError):
        config = yaml.safe_load((folder.path / "config.yaml").read_bytes())
        if isinstance(config, dict):
            return config
    return {}


def _has_column(source: str | list[str], reading: Reading, role: str) -> bool:
    """Return whether the first table has a role's column. Under a header, another table's number is not taken."""
    try:
        _, layout = next(iter(Tables(source, reading, Notes())))
    except (OSError, InputError):
        return False
    column = reading.names[role]
    is_mere_number = layout.sheet.has_header and column.isdecimal() and column not in layout.sheet.header
    return role in layout.columns.places and not is_mere_number


def _tallied(rows: Iterable[list[Any]], position: int, counts: Counter[str | None]) -> Iterator[list[Any]]:
    """Yield the rows under a progress bar, and count the predicted classes, which are at that position."""
    for row in tqdm(rows, desc="Scoring", unit="post", leave=False, disable=None):
        counts[row[position]] += 1
        yield row


def _sum_up(
    detector: Detector, file: PostsFile, advice: InputAdvice, counts: Counter[str | None], output: Path
) -> None:
    for about in file.formats[:5]:
        console.say(console.one_line(f"Read {about}"))
    for sentence in (*file.notes.sentences(), *advice.sentences()):
        console.say(console.one_line(sentence))
    if detector.model.takes_times and "time" not in file.columns.places:
        console.say("The model also reads times, but these posts have none, so they are scored by their text alone.")
    empty = counts.pop(None, 0)
    if empty:
        console.say(f"{counted(empty, 'row has', 'rows have')} no text, and so no score.")
    model = detector.model
    if model.threshold is not None:
        console.say(f"A post is taken for {model.task.positive} from a probability of {model.threshold:.2f}.")
    shares = "".join(f", {count:,} {name}" for name, count in counts.most_common(5))
    console.say(f"Scored {counted(counts.total(), 'post')}{shares}: {output}")
