"""The command line. It imports only what the chosen command needs."""

import sys
from collections.abc import Sequence
from importlib.metadata import version

from rumorsift import console
from rumorsift.cli.imports import import_command
from rumorsift.cli.parser import Parser
from rumorsift_core.errors import InputError, ReportedElsewhereError
from rumorsift_core.options import in_a_command

COMMANDS = {
    "fit": ("fit", "run or resume one experiment"),
    "validate": ("evaluate", "score a run's latest model on held-out posts other than the test posts"),
    "test": ("evaluate", "score a run's latest model on the test posts"),
    "collect": ("collect", "follow feeds, and keep their posts in a folder"),
    "read": ("read", "say how files of posts are understood, and write them as a clean table"),
    "label": ("label", "open the labelling page on a file of posts"),
    "stories": ("stories", "group posts by their claims, and write a briefing"),
    "claims": ("claims", "write a run's claims as a table, or their verdicts as ClaimReview"),
    "predict": ("predict", "score a file of posts with a run's model"),
    "export": ("export", "write a small model that holds no post, with its model card"),
    "stream": ("stream", "predict, then learn, along a stream of posts"),
    "sweep": ("sweep", "run or resume a grid of experiments, then report on it"),
    "report": ("report", "compare runs and streams in one page, with CSV and LaTeX tables"),
    "copy": ("copy", "make a whole copy of a run, even a busy one, without its secrets"),
    "forget": ("forget", "erase a post or an author from a run, for good"),
    "fetch": ("fetch", "download what a config or sweep needs, for machines without a network"),
    "init": ("init", "write the packaged configs and examples to a folder"),
}
"""Each command's module, which has a function of the command's name, and its summary."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
    options, arguments_of_command = _parser().parse_known_args(arguments or ["--help"])
    module_name, _ = COMMANDS[options.command]

    console.prepare()
    try:
        module = import_command(f"rumorsift.cli.{module_name}")
        with in_a_command():
            getattr(module, options.command)(arguments_of_command)
    except (InputError, OSError) as error:
        console.report_error(error)
        return 2
    except ReportedElsewhereError:
        pass  # a failure here would have Lightning kill rank 0 before it has spoken
    except KeyboardInterrupt:
        console.say_aside("Stopped. The same command goes on from here.")
        return 130
    return 0


def _parser() -> Parser:
    """Return the parser of the command's name. It leaves all else, --help included, to the command."""
    parser = Parser(
        prog="lightning",
        description="rumorsift: build a misinformation detector for a new event from very few labels.",
        epilog="'lightning COMMAND --help' lists a command's options. 'rumorsift' is the same program.",
    )
    parser.add_argument("--version", action="version", version=f"rumorsift {version('rumorsift')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    return parser
