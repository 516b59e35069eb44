"""A run's folder: the names of its files, and its lock."""

import hashlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from filelock import FileLock, Timeout

from rumorsift_core.errors import InputError, require
from rumorsift_core.options import option
from rumorsift_core.storage import LEDGER, is_within, saving, sweep_drafts

DERIVED = ("config.yaml", "rounds.csv", "predictions.csv", "scores.csv", "report.html", "model")
"""The visible files that a run writes from its ledger."""
BATCHES = "batches"
LABELLING_SETUP = "label-studio.xml"
TABS = ".tabs.json"
TABS_DRAFT = ".tabs.new"
ONE_PERSONS = "." + "[0-9a-f]" * 12 + "-*"
"""The names that ``one_persons`` gives, as a pattern."""
STORY_SUMMARY = ".story-summary.parquet"
CLAIM_SUMMARY = ".claim-summary.json"
STAGED = ".round-{}.safetensors"
"""Where a round's weights wait until the ledger has committed that round."""
PRIVATE = 0o700
"""A new folder's mode, since it holds users' posts and labels."""


def one_persons(name: str, who: str) -> str:
    """Return a hidden file name for one person, so that a colleague's download cannot take its place."""
    return f".{hashlib.sha256(who.encode()).hexdigest()[:12]}-{name}"


class InUseError(InputError):
    """Another process holds a folder's lock."""


class RunFolder:
    """Where a run is kept. Only the holder of its lock writes there.

    Args:
        path: The folder. With None it is a temporary one, which goes when this object does.
        inputs: Where the run reads its posts, which must be none of the files that it writes.
        is_locked: Whether a parent process holds the lock on this one's behalf.
    """

    def __init__(self, path: Path | str | None, *inputs: str | None, is_locked: bool = False) -> None:
        self.is_locked = is_locked
        if path is None:
            path = tempfile.mkdtemp(prefix="rumorsift-")
            weakref.finalize(self, shutil.rmtree, path, ignore_errors=True)
        self.path = Path(path).expanduser()
        self.report = self.path / "report.html"
        self.model = self.path / "model"
        for posts, name in product(filter(None, inputs), DERIVED):
            require(
                not is_within(Path(posts).expanduser(), self.path / name),
                f"The run would replace its own input, {posts}: "
                f"move that out of {path}, or give another {option('run_dir')}",
            )

    @contextmanager
    def locked(self, record: str = LEDGER) -> Iterator[bool]:
        """Be the only process that writes to a folder that is new or has that file. A kill frees the lock.

        Yields whether the lock has only now been taken, so that another process may have had it since.
        """
        if self.is_locked:
            yield False
            return
        require(not self.path.is_file(), f"{self.path} is a file: give a folder as {option('run_dir')}")
        if not self.holds(record):
            self._require_no_files_of_a_run(record)
        try:
            with saving(self.path):
                self.path.mkdir(PRIVATE, parents=True, exist_ok=True)
                lock = FileLock(self.path.resolve() / ".lock", is_singleton=True, thread_local=False)
                held = lock.acquire(blocking=False)
        except Timeout:
            raise InUseError(f"{self.path} is in use by another process") from None
        except PermissionError as error:
            raise InputError(f"{self.path} cannot be written to: use a copy of the run, or another folder") from error
        with held:
            is_new = lock.lock_counter == 1
            if is_new:
                sweep_drafts(self.path)
            yield is_new

    @property
    def is_in_use(self) -> bool:
        """Whether another process holds the lock."""
        try:
            with self.locked():
                return False
        except InUseError:
            return True

    @property
    def is_writable(self) -> bool:
        return os.access(self.path, os.W_OK) and os.access(self.path / LEDGER, os.W_OK)

    @property
    def has_ledger(self) -> bool:
        return self.holds(LEDGER)

    def holds(self, record: str) -> bool:
        path = self.path / record
        return path.is_file() and path.stat().st_size > 0

    def pretrained(self, key: str) -> Path:
        """Return where the weights are kept that pre-training with these settings gave."""
        return self.path / f"pretrained-{key}.safetensors"

    def staged(self, round_: int) -> Path:
        return self.path / STAGED.format(round_)

    def all_staged(self) -> list[Path]:
        return list(self.path.glob(STAGED.format("*")))

    def _require_no_files_of_a_run(self, record: str) -> None:
        """A new run would replace them, and they may be the last copy of somebody's answers."""
        taken = ", ".join(name for name in DERIVED if (self.path / name).exists())
        if not taken:
            return
        path = self.path / record
        if path.exists():
            raise InputError(
                f"{path} is empty, though the folder has {taken}: restore it, or give another {option('run_dir')}"
            )
        raise InputError(
            f"{self.path} is not a run's folder, and has its own {taken}: give another {option('run_dir')}"
        )
