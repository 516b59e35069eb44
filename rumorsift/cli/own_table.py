"""The options of the commands that open a user's own posts, from files or from a run's folder."""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

from datamodules.corpora import Table
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.parser import Parser
from rumorsift.cli.settings import Settings
from rumorsift_core.errors import require
from rumorsift_core.run.folder import LEDGER

OPTIONS_OF_FIT = """\
This command also takes the options of fit. These are the most useful:
  --data.classes NAMES  the classes, as in fake,real (default: those of the table's labels)
  --data.positive NAME  the class that is misinformation, if its name does not show that
  --data.text COLUMN    the column of texts, if it is not recognised
  --data.label COLUMN   the column of labels, or none to ignore the table's labels
  --data.source PATH    an earlier event's run folder or labelled table, to learn from first
  --data.language CODE  the posts' language, such as en (default: it is detected)
  --model.encoder NAME  a Hugging Face model or its folder (default: one for the language)

'lightning fit --data.help Table' and 'lightning fit --model.help KernelDetector' list the rest."""
"""Only for ``--help``: ``Settings`` parses these."""


class OwnTable(NamedTuple):
    """What such a command was given.

    Attributes:
        options: The command's own options. ``run_dir`` is set if a run's folder was named in any way.
        others: The rest of the arguments, which are those of ``fit``.
        settings: What those come to.
        table: The posts, not yet read. It has none if the command was given a run's folder.
    """

    options: argparse.Namespace
    others: list[str]
    settings: Settings
    table: Table


def new_parser(command: str, description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options that these commands share, but for ``--run_dir``."""
    parser = Parser(
        prog=f"lightning {command}",
        usage="%(prog)s FILE_OR_RUN [FILE ...] [options]",
        description=description,
        epilog=OPTIONS_OF_FIT,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument(
        "files", metavar="FILE_OR_RUN", nargs="+", help="files of posts, a folder of them, or a run's folder"
    )
    parser.add_argument("--claims", metavar="FILE", help="known fact-checks, as a table or as ClaimReview JSON")
    return parser


def parse_own_table(parser: argparse.ArgumentParser, arguments: list[str]) -> OwnTable:
    """Parse the arguments of a ``new_parser``."""
    options, others = parser.parse_known_args(arguments)
    first, *more = options.files
    require(not others or arguments.index(first) <= arguments.index(others[0]), "Give the file before the options")
    is_run = (Path(first).expanduser() / LEDGER).exists()
    require(not (is_run and options.run_dir), "Give a run's folder or --run_dir, not both")
    require(not (is_run and more), "Give a run's folder alone, or the files with that folder as --run_dir")
    source = [] if is_run else [f"--data.path={json.dumps(options.files, ensure_ascii=False) if more else first}"]
    settings = Settings([f"--config={packaged_configs() / 'table.yaml'}", *others, *source], parser.prog.split()[-1])
    require(isinstance(table := settings.build("data"), Table), f"{parser.prog} reads a table: leave --data out")
    table.seed, table.follows_seed = settings.seed, False
    options.run_dir = first if is_run else options.run_dir or settings.config.run_dir
    return OwnTable(options, others, settings, table)
