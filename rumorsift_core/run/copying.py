"""A whole copy of a run or a stream that another process may be writing to.

Only the files that are named here are copied, so no secret, lock or draft can come along. Nor can a link that leads
out of the folder.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from rumorsift_core.database import Database
from rumorsift_core.errors import LostFileError, require
from rumorsift_core.run import journal
from rumorsift_core.run.derived import DerivedFiles
from rumorsift_core.run.download import CSV, write_scores
from rumorsift_core.run.folder import BATCHES, RunFolder
from rumorsift_core.run.model import DESCRIPTION, WEIGHTS, read_weights
from rumorsift_core.run.new_folder import new_folder
from rumorsift_core.run.opening import open_ledger
from rumorsift_core.run.schema import FORMAT
from rumorsift_core.run.scores import ROUND, SAVED, read_saved_scores
from rumorsift_core.storage import JOURNAL, LEDGER, is_within, replacing

KEPT_AS_THEY_ARE = (f"{BATCHES}/**/*", "round-*/**/*", "pretrained-*.safetensors", "report.html", CSV)
"""A run's files that need not agree with its last round, and that may only be earlier than the copied ledger."""
STREAM_FILES = ("config.yaml", "report.html", f"model/{DESCRIPTION}", f"model/{WEIGHTS}")
TRIES = 5
PAUSE_SECONDS = 0.2


def copy_run(source: Path, destination: Path) -> list[str]:
    """Copy the run or the stream in ``source``, which does not change. Return what the user should know."""
    run = RunFolder(source)
    require(run.has_ledger or run.holds(JOURNAL), f"There is no run in {source}")
    require(not is_within(destination, source), f"{destination} is inside {source}: give a folder outside it")
    with new_folder(destination, is_private=True) as path:
        copy = RunFolder(path)
        if run.has_ledger:
            return _copy_rounds(run, copy)
        _copy_stream(run, copy)
        return []


def _copy_rounds(run: RunFolder, copy: RunFolder) -> list[str]:
    for pattern in KEPT_AS_THEY_ARE:
        for path in run.path.glob(pattern):
            if not path.name.startswith((".", "~$")):  # a draft, or a spreadsheet's lock
                _copy_file(run, path, copy.path / path.relative_to(run.path))

    with closing(Database(run.path / LEDGER)) as source, _by_way_of_a_local_file(copy.path / LEDGER) as backup:
        require(source.version <= FORMAT.version, f"{source.path} was written by a later rumorsift: upgrade to copy it")
        for _ in range(TRIES):
            if _copy_last_round(run, source, backup, copy):
                break
            time.sleep(PAUSE_SECONDS)  # for the round that gave those scores to be committed

    with closing(open_ledger(copy)) as ledger:
        files = DerivedFiles(copy, ledger)
        files.publish()
        if (copy.path / CSV).exists() and files.has_scores():
            write_scores(copy.path, ledger)
        lacks_scores = (run.path / SAVED).exists() and not files.has_scores()
        if ledger.model and (lacks_scores or not files.has_weights()):
            return ["The last round's model or scores could not be copied. The next fit or label makes them again."]
    return []


@contextmanager
def _by_way_of_a_local_file(path: Path) -> Iterator[Path]:
    """Yield a file for a database's backup, which is then copied to ``path``. That may be too slow to wait for."""
    with tempfile.TemporaryDirectory(prefix="rumorsift-") as folder:
        backup = Path(folder, path.name)
        yield backup
        path.touch(0o600)
        shutil.copyfile(backup, path)


def _copy_last_round(run: RunFolder, source: Database, backup: Path, copy: RunFolder) -> bool:
    """Back the ledger up, and copy its last round's files. Return False if a later round is being committed."""
    with ExitStack() as stack:
        # Nobody can save an answer meanwhile, so the files are only opened. They are replaced, and never rewritten.
        with source.holding_still():
            last_round = source.value("SELECT count(*) FROM rounds") - 1
            scores = _open(run, run.path / SAVED, stack)
            # Staged weights may move at any moment, so they are tried first.
            weights = _open(run, run.staged(last_round), stack) or _open(run, run.model / WEIGHTS, stack)
            source.copy_to(backup)
        _copy_weights(weights, copy.model / WEIGHTS)
        return _copy_scores(scores, copy.path / SAVED, last_round)


def _copy_scores(scores: BinaryIO | None, path: Path, last_round: int) -> bool:
    """Copy the saved scores if they are whole and of that round. Return False if they are of a later one."""
    if scores:
        _write(scores, path)
    try:
        round_ = read_saved_scores(path).attrs.get(ROUND, last_round)
    except LostFileError:
        path.unlink(missing_ok=True)
        return True
    if round_ != last_round:
        path.unlink()
    return round_ <= last_round


def _copy_weights(weights: BinaryIO | None, path: Path) -> None:
    """Copy them, unless they are lost."""
    path.unlink(missing_ok=True)  # an earlier try's
    if weights is None:
        return
    _write(weights, path)
    try:
        read_weights(path)
    except LostFileError:
        path.unlink()


def _copy_stream(stream: RunFolder, copy: RunFolder) -> None:
    """The journal comes last, so that no file is ahead of it. A stream writes them all again when it goes on."""
    for name in STREAM_FILES:
        _copy_file(stream, stream.path / name, copy.path / name)
    predictions = copy.path / "predictions.csv"
    if _copy_file(stream, stream.path / predictions.name, predictions):
        _drop_half_a_line(predictions)
    with closing(Database(stream.path / JOURNAL)) as source, _by_way_of_a_local_file(copy.path / JOURNAL) as backup:
        is_known = source.version <= journal.FORMAT.version
        require(is_known, f"{source.path} was written by a later rumorsift: upgrade to copy it")
        source.copy_to(backup)


def _drop_half_a_line(path: Path) -> None:
    with path.open("r+b") as file:
        file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))


def _copy_file(folder: RunFolder, path: Path, copy: Path) -> bool:
    """Copy a folder's file, and return whether it is there."""
    with ExitStack() as stack:
        file = _open(folder, path, stack)
        if file:
            _write(file, copy)
        return file is not None


def _open(folder: RunFolder, path: Path, stack: ExitStack) -> BinaryIO | None:
    """Open a folder's file, if it is there."""
    if not path.is_file() or not is_within(path, folder.path):
        return None
    try:
        return stack.enter_context(path.open("rb"))
    except FileNotFoundError:
        return None


def _write(file: BinaryIO, copy: Path) -> None:
    """Copy a file with its time but not its mode, which may be read-only."""
    with replacing(copy) as draft, draft.open("wb") as written:
        shutil.copyfileobj(file, written)
    status = os.fstat(file.fileno())
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
