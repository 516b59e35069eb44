"""``lightning forget``."""

from contextlib import closing
from pathlib import Path

from rumorsift.cli.imports import import_command
from rumorsift.cli.parser import Parser
from rumorsift.console import one_line, say
from rumorsift_core.errors import InputError, LostFileError, require
from rumorsift_core.run.download import CSV, write_scores
from rumorsift_core.run.folder import InUseError, RunFolder
from rumorsift_core.run.forgetting.erasure import Erasure
from rumorsift_core.run.forgetting.files import about_reach
from rumorsift_core.run.run import Run
from rumorsift_core.run.scores import current_scores
from rumorsift_core.storage import JOURNAL
from rumorsift_core.titles import as_title

SHOWN = 3


def forget(arguments: list[str]) -> None:
    """Erase posts from every file of a run and from the feature cache, and fit its model again. There is no undo."""
    parser = Parser(prog="lightning forget", description=forget.__doc__, allow_abbrev=False)
    parser.add_argument("run", metavar="RUN", type=Path, help="the run's folder")
    parser.add_argument("--id", action="append", default=[], help="the id of a post to erase (may be repeated)")
    parser.add_argument(
        "--author", metavar="NAME", action="append", default=[], help="erase all of their posts (may be repeated)"
    )
    parser.add_argument("--yes", action="store_true", help="do not ask first")
    options = parser.parse_args(arguments)
    require(options.id or options.author, "Say what to forget, with --id ID or --author NAME")
    folder = RunFolder(options.run)
    require(not folder.holds(JOURNAL), f"{folder.path} holds a stream, which cannot forget: delete the folder instead")
    require(folder.has_ledger, f"There is no run in {folder.path}")
    try:
        with folder.locked(), closing(Run(folder)) as run:
            erasure = Erasure.of(run.ledger, options.id, options.author)
            if erasure.rows and not options.yes:
                _ask(erasure, folder)
            _erase(run, erasure)
    except InUseError as error:
        raise InputError(f"{error}: if that is the page, forget the post there, or stop it first") from error


def _ask(erasure: Erasure, folder: RunFolder) -> None:
    for row in erasure.rows[:SHOWN]:
        say(f"{row.id}: {as_title(erasure.text_of(row))}")
    for sentence in (erasure.in_words(), *about_reach(folder)):
        say(sentence)
    try:
        answer = input("Type yes to go on: ")
    except EOFError:
        raise InputError("Nothing was erased, as nobody answered. To do without the question, add --yes") from None
    require(answer.strip().casefold() in ("y", "yes"), "Nothing was erased")


def _erase(run: Run, erasure: Erasure) -> None:
    had_table = (run.folder.path / CSV).exists()
    out_of_reach = run.forget(erasure)
    for sentence in (erasure.in_words(is_done=True), *out_of_reach):
        say(sentence)
    ledger = run.ledger
    if not (ledger.model and ledger.posts.count()) or run.files.has_weights():
        return
    rebuilding = import_command("rumorsift.learner.rebuilding")  # only now, so that the question comes at once
    try:
        rebuilding.make_again(run.folder, LostFileError("The weights were erased too"), needs_scores=True)
    except InputError as error:
        say(f"The run has no model until the next label or fit: {one_line(error)}")
    if had_table and len(current_scores(ledger)):
        write_scores(run.folder.path, ledger)
