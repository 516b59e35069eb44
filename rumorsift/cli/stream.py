"""``lightning stream``."""

import sys
from pathlib import Path

from datamodules.base import PostsDataModule
from datamodules.corpora import Table
from rumorsift import console
from rumorsift.cli.settings import OneLineParser, describe
from rumorsift.streaming.learner import Pace
from rumorsift.streaming.model import StreamEnsemble
from rumorsift.streaming.stream import Stream
from rumorsift_core.errors import InputError, require
from rumorsift_core.run.identity import flattened
from rumorsift_core.run.journal import UNUSED


def stream(arguments: list[str]) -> None:
    """Replay a corpus in time order, or follow standard input."""
    console.quieten_libraries()
    job = parse_stream(arguments)
    say = console.say_aside if job.is_live else console.say  # standard output carries the answers
    totals = job.run(say)
    for name, scores in totals.items():
        say("{:>28}: accuracy {accuracy:.3f}, macro F1 {macro_f1:.3f} on {posts} posts".format(name, **scores))
    say(f"Report: {job.folder.report}")


def parse_stream(arguments: list[str]) -> Stream:
    """Return the stream that these options describe."""
    require(arguments, "Give a config, as in: lightning stream --config configs/stream.yaml")
    parser = OneLineParser(prog="lightning stream", description="Predict, then learn, along a stream of posts.")
    parser.add_argument("-c", "--config", action="config", help="A config, such as configs/stream.yaml.")
    parser.add_subclass_arguments(PostsDataModule, "data", required=True)
    parser.add_class_arguments(StreamEnsemble, "model")
    parser.add_class_arguments(Pace, "stream")
    parser.add_argument("--run_dir", type=str | None, help="The stream's folder. By default, one under runs/.")
    sys.path.append(str(Path.cwd()))
    config = parser.parse_args(arguments)
    try:
        built = parser.instantiate(config)
    except ValueError as error:
        raise InputError(str(error)) from error
    require(built.data.path or not isinstance(built.data, Table), "Name the table of posts as --data.path")
    require(not config.get("data.init_args.source"), "A stream learns from its own posts alone: leave data.source out")
    if config.get("data.init_args.path"):  # so that other commands know this input from any folder
        config["data.init_args.path"] = built.data.exact_settings["path"]
    description = describe(parser, config)
    given = {*flattened(description.changed), *(argument[2:].partition("=")[0] for argument in arguments)}
    for setting in UNUSED:
        require(setting not in given, f"A stream replays every event and holds no post out: leave {setting} out")
    name = Path(str(config.config[0])).stem if config.config else "stream"

    def folder(key: str) -> Path:
        return Path(config.run_dir or f"runs/{name}-{key}")

    return Stream(built.data, built.model, built.stream, description, folder)
