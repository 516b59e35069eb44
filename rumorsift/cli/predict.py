"""``lightning predict``."""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from pytorch_lightning import Trainer
from tqdm.auto import tqdm

from rumorsift import console
from rumorsift.cli.checkpoints import find_checkpoint
from rumorsift.cli.input_advice import InputAdvice
from rumorsift.cli.llm_options import add_llm_options, llm_from
from rumorsift.cli.parser import Parser
from rumorsift.cli.placement import join, placed_trainer
from rumorsift.cli.reading_options import add_reading_options, as_source, check_output, reading_from
from rumorsift.cli.scored_file import PostsFile, is_from_excel, scored_rows, vectors_for
from rumorsift.cli.trained import (
    add_model_options,
    as_its_run_read,
    config_in,
    import_modules,
    load_detector,
)
from rumorsift.learner.detector import Detector
from rumorsift.oracles.llm.adviser import LLM
from rumorsift.ownership import refuse_a_runs_input
from rumorsift_core.errors import InputError, require
from rumorsift_core.figures import counted
from rumorsift_core.labels import find_class
from rumorsift_core.positive import names_in
from rumorsift_core.run.finding import RUNS
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.sorting import sorted_rows
from rumorsift_core.spreadsheet import FORMATS, with_columns, write_table
from rumorsift_core.task import Task
from rumorsift_core.vectors import GivenVectors

ROLES = ("text", "time")


def predict(arguments: list[str]) -> None:
    """Score a file of posts. The output has the input's rows and columns, and then predicted and p_<class>."""
    options = _parse(arguments)
    import_modules(options.modules)
    folder = options.folder
    trainer = _trainer(options)
    detector = load_detector(folder, find_checkpoint(options.ckpt_path, folder), trainer.strategy.root_device)
    sought = _sought_classes(options, detector.model.task)
    source = as_source(options.input)
    reading = as_its_run_read(replace(reading_from(options), whole=False), source, folder, ROLES)
    file = PostsFile(source, reading, keeps_types=options.output.suffix.lower() == ".jsonl")
    header = with_columns(file.columns.header, detector.columns)
    vectors = vectors_for(detector, file, GivenVectors.of(options.vectors))
    llm = llm_from(options, _recorded_llm(folder))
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
    add_model_options(parser)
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
    for name, default, meaning in (
        ("accelerator", "auto", "the kind of device to score on, such as cpu or gpu"),
        ("devices", "1", "how many devices to use on each machine"),
        ("num_nodes", "1", "how many machines to use"),
    ):
        parser.add_argument(f"--trainer.{name}", dest=name, default=default, help=f"{meaning} (default: {default})")
    add_llm_options(parser)
    options = parser.parse_args(arguments)
    options.output = options.output.expanduser()
    check_output(options.output, options.input)
    home = RUNS
    if options.folder:
        home = options.folder.path
    refuse_a_runs_input(options.output, home, "give another --output")
    return options


def _trainer(options: argparse.Namespace) -> Trainer:
    """Return a Trainer that only chooses the devices and starts the other processes."""
    console.quieten_libraries()
    try:
        devices = yaml.safe_load(options.devices)
        nodes = int(options.num_nodes)
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"trainer: {error}") from error
    return placed_trainer(accelerator=options.accelerator, devices=devices, num_nodes=nodes, barebones=True)


def _sought_classes(options: argparse.Namespace, task: Task) -> list[str]:
    """Return the classes to sort by."""
    sought = {task.positive}
    if options.positive:
        sought = {find_class(name, task.classes) for name in names_in(options.positive, task.classes)}
    if options.sort or options.positive:
        require(None not in sought, f"Say which of {', '.join(task.classes)} is misinformation, as --data.positive")
    return [name for name in task.classes if name in sought]


def _recorded_llm(folder: RunFolder | None) -> dict[str, Any]:
    """Return what the run asked its LLM, if it recorded that. Its budget was for its own posts."""
    settings = config_in(folder).get("llm")
    if not isinstance(settings, dict):
        return {}
    return settings | {"budget": None}


def _announce(llm: LLM, file: PostsFile, task: Task) -> None:
    count = sum(1 for row in file if row.text)
    llm.begin(task.classes, min(count, llm.budget or count), console.say)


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
