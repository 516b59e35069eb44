"""A whole copy of a run or a stream that another process may be writing to.

Only the files that are named here are copied, so no secret, lock or draft can come along. Nor can a link that leads
out of the folder.
"""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from rumorsift_core.database import Database
from rumorsift_core.errors import LostFileError, require
from rumorsift_core.run import journal
from rumorsift_core.run.derived import DerivedFiles
from rumorsift_core.run.download import CSV, write_scores
from rumorsift_core.run.folder import JOURNAL, LEDGER, PRIVATE, RunFolder
from rumorsift_core.run.model import DESCRIPTION, WEIGHTS, read_weights
from rumorsift_core.run.opening import open_ledger
from rumorsift_core.run.schema import FORMAT
from rumorsift_core.run.scores import ROUND, SAVED, read_saved_scores
from rumorsift_core.storage import DRAFT, is_within, real_path, replacing, saving

KEPT_AS_THEY_ARE = ("batches/**/*", "round-*/**/*", "pretrained-*.safetensors", "report.html")
"""A run's files that need not agree with its last round, and that may only be earlier than the copied ledger."""
STREAM_FILES = ("config.yaml", "report.html", f"model/{DESCRIPTION}", f"model/{WEIGHTS}")
TRIES = 5
PAUSE_SECONDS = 0.2


def copy_run(source: Path, destination: Path) -> list[str]:
    """Copy the run or the stream in ``source``, which does not change. Return what the user should know."""
    run = RunFolder(source)
    require(run.has_ledger or run.holds(JOURNAL), f"There is no run in {source}")
    require(not is_within(destination, source), f"{destination} is inside {source}: give a folder outside it")
    is_free = not destination.exists() or (destination.is_dir() and not any(destination.iterdir()))
    require(is_free, f"{destination} already exists, and is not an empty folder: give a new one")
    with saving(destination), _new_folder(real_path(destination)) as copy:
        if run.has_ledger:
            return _copy_rounds(run, copy)
        _copy_stream(run, copy)
        return []


@contextmanager
def _new_folder(path: Path) -> Iterator[RunFolder]:
    """Yield a private folder to fill, which then becomes ``path`` in one step."""
    draft = RunFolder(path.with_name(f".{path.name[-48:]}{DRAFT}"))
    require(not draft.path.is_symlink(), f"{draft.path} is in the way: delete it")
    # One level down, a killed copy is never taken for one of its neighbours' runs.
    copy = RunFolder(draft.path / "copy")
    with ExitStack() as cleanup, draft.locked():
        cleanup.callback(shutil.rmtree, draft.path, ignore_errors=True)  # after the lock, which Windows cannot delete
        shutil.rmtree(copy.path, ignore_errors=True)
        copy.path.mkdir(PRIVATE)
        yield copy
        if path.is_dir():
            path.rmdir()
        copy.path.rename(path)


def _copy_rounds(run: RunFolder, copy: RunFolder) -> list[str]:
    for pattern in KEPT_AS_THEY_ARE:
        for path in run.path.glob(pattern):
            if not path.name.startswith((".", "~$")):  # a draft, or a spreadsheet's lock
                _copy_file(run, path, copy.path / path.relative_to(run.path))

    with closing(Database(run.path / LEDGER)) as source:
        require(source.version <= FORMAT.version, f"{source.path} was written by a later rumorsift: upgrade to copy it")
        is_current = source.version == FORMAT.version
        for tries_left in reversed(range(TRIES)):
            with source.holding_still():
                last_round = source.value("SELECT count(*) FROM rounds") - 1
                if _copy_scores(run, copy, last_round) or not tries_left:
                    _copy_weights(run, copy, last_round)
                    source.copy_to(copy.path / LEDGER)
                    break
            time.sleep(PAUSE_SECONDS)  # for the round that gave those scores to be committed

    if not is_current:  # an upgrade may need the texts in it
        _copy_file(run, run.path / CSV, copy.path / CSV)
    with closing(open_ledger(copy)) as ledger:
        files = DerivedFiles(copy, ledger)
        files.publish()
        if is_current and (run.path / CSV).exists() and files.has_scores():
            write_scores(copy.path, ledger)
        lacks_scores = (run.path / SAVED).exists() and not files.has_scores()
        if ledger.model and (lacks_scores or not files.has_weights()):
            return ["The last round's model or scores could not be copied. The next fit or label makes them again."]
    return []


def _copy_scores(run: RunFolder, copy: RunFolder, last_round: int) -> bool:
    """Copy the saved scores if they are whole and of that round. Return False if a later round is being committed."""
    path = copy.path / SAVED
    _copy_file(run, run.path / SAVED, path)
    try:
        round_ = read_saved_scores(path).attrs.get(ROUND, last_round)
    except LostFileError:
        path.unlink(missing_ok=True)
        return True
    if round_ != last_round:
        path.unlink()
    return round_ <= last_round


def _copy_weights(run: RunFolder, copy: RunFolder, last_round: int) -> None:
    """Copy that round's weights, unless they are lost. Staged ones may move at any moment, so they are tried first."""
    path = copy.model / WEIGHTS
    for weights in (run.staged(last_round), run.model / WEIGHTS):
        if _copy_file(run, weights, path):
            try:
                read_weights(path)
            except LostFileError:
                path.unlink()
            return


def _copy_stream(stream: RunFolder, copy: RunFolder) -> None:
    """The journal comes last, so that no file is ahead of it. A stream writes them all again when it goes on."""
    for name in STREAM_FILES:
        _copy_file(stream, stream.path / name, copy.path / name)
    predictions = copy.path / "predictions.csv"
    if _copy_file(stream, stream.path / predictions.name, predictions):
        _drop_half_a_line(predictions)
    with closing(Database(stream.path / JOURNAL)) as source:
        is_known = source.version <= journal.FORMAT.version
        require(is_known, f"{source.path} was written by a later rumorsift: upgrade to copy it")
        source.copy_to(copy.path / JOURNAL)


def _drop_half_a_line(path: Path) -> None:
    with path.open("r+b") as file:
        file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))


def _copy_file(folder: RunFolder, path: Path, copy: Path) -> bool:
    """Copy a folder's file with its time but not its mode, which may be read-only. Return whether it is there."""
    if not path.is_file() or not is_within(path, folder.path):
        return False
    with suppress(FileNotFoundError), path.open("rb") as file:
        with replacing(copy) as draft, draft.open("wb") as written:
            shutil.copyfileobj(file, written)
        status = os.fstat(file.fileno())
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        return True
    return False
