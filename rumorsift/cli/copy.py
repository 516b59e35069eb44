"""``lightning copy``."""

from pathlib import Path

from rumorsift.cli.parser import Parser
from rumorsift.console import say
from rumorsift_core.run.copying import copy_run


def copy(arguments: list[str]) -> None:
    """Make a whole copy of a run or a stream, even while it is in use. The page's address and links are left out."""
    parser = Parser(prog="lightning copy", description=copy.__doc__, allow_abbrev=False)
    parser.add_argument("run", metavar="RUN", type=Path, help="the folder of a run or a stream")
    parser.add_argument("destination", metavar="DIR", type=Path, help="the copy, which must be new or an empty folder")
    options = parser.parse_args(arguments)
    for note in copy_run(options.run.expanduser(), options.destination.expanduser()):
        say(note)
    say(f"Copied {options.run} to {options.destination}. The copy is as private as its posts.")
