"""A run's folder: its lock, and the files that are derived from its ledger."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import yaml
from filelock import FileLock, Timeout
from torch import Tensor

from lightning_modules import PostClassifier
from rumorsift.console import COLUMNS
from rumorsift.store.facts import SavedModel
from rumorsift.store.ledger import LEDGER, Ledger
from rumorsift.store.model import WEIGHTS, describe_model, read_weights, save_weights
from rumorsift.store.ownership import DERIVED
from rumorsift.store.spreadsheet import Rows, append_csv, write_csv
from rumorsift_core.errors import InputError, require
from rumorsift_core.storage import copy_permissions, is_within, replacing, saving, sweep_drafts

PRIVATE = 0o700
"""A new folder's mode, since it holds users' posts and labels."""
STAGED = ".round-{}.safetensors"
T = TypeVar("T")


class InUseError(InputError):
    """Another process holds a folder's lock."""


class RunFolder:
    """A round's weights are staged, then the ledger commits, and only then does any visible file change.

    Args:
        path: The folder. With None it is a temporary one, which goes when this object does.
        inputs: Where the run reads its posts, which must be none of the files that it writes.
        is_locked: Whether a parent process holds the lock on this one's behalf.
    """

    def __init__(self, path: Path | str | None, *inputs: str | None, is_locked: bool = False) -> None:
        self.is_temporary, self.is_locked = path is None, is_locked
        self.path = Path(tempfile.mkdtemp(prefix="rumorsift-") if path is None else path).expanduser()
        if self.is_temporary:
            weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
        for posts, name in product(filter(None, inputs), DERIVED):
            require(
                not is_within(Path(posts).expanduser(), self.path / name),
                f"The run would replace its own input, {posts}: move that out of {path}, or give another --run_dir",
            )
        self.report, self.model = self.path / "report.html", self.path / "model"

    @contextmanager
    def locked(self, record: str = LEDGER) -> Iterator[None]:
        """Be the only process that writes to a folder that is new or has that file. A kill frees the lock."""
        if self.is_locked:
            yield
            return
        require(not self.path.is_file(), f"{self.path} is a file: give a folder as --run_dir")
        if not self._holds(record):
            self._require_no_files_of_a_run(record)
        try:
            with saving(self.path):
                self.path.mkdir(PRIVATE, parents=True, exist_ok=True)
                lock = FileLock(self.path.resolve() / ".lock", is_singleton=True, thread_local=False)
                held = lock.acquire(blocking=False)
        except Timeout:
            raise InUseError(f"{self.path} is in use by another process") from None
        with held:
            if lock.lock_counter == 1:
                sweep_drafts(self.path)
                self._settle_staged_weights()
            yield

    def finish_commit(self) -> None:
        """Bring ``model/`` up to the ledger's last round, if a kill came between the two."""
        if self._has_unpublished_round:
            with suppress(InUseError), self.locked():  # its writer is still at work, and will do so itself
                pass

    @property
    def is_in_use(self) -> bool:
        """Whether another process holds the lock."""
        try:
            with self.locked():
                return False
        except InUseError:
            return True

    def open_ledger(self) -> Ledger:
        """Open the ledger for writing, and bring it up to this release's format. The caller holds the lock."""
        with saving(path := self.path / LEDGER):
            if not path.exists():
                path.touch(0o600)  # it will hold the posts, and the folder may be an open one that the user made
        return Ledger(path, create=True)

    def reading(self) -> closing[Ledger]:
        """Open the ledger of a run that may still be going on."""
        require((self.path / LEDGER).exists(), f"There is no run in {self.path}: fit with the same settings first")
        return closing(Ledger(self.path / LEDGER))

    @property
    def has_ledger(self) -> bool:
        return self._holds(LEDGER)

    def look_up(self, question: Callable[[Ledger], T]) -> T | None:
        """Return what a function makes of the ledger, or None if there is no run yet."""
        if not self.has_ledger:
            return None
        with self.reading() as ledger:
            return question(ledger)

    @property
    def holds_a_persons_labels(self) -> bool:
        return bool(self.look_up(lambda ledger: ledger.entries() and not ledger.is_simulation))

    def pretrained(self, key: str) -> Path:
        """Return where the weights are kept that pre-training with these settings gave."""
        return self.path / f"pretrained-{key}.safetensors"

    def stage_weights(self, model: PostClassifier, round_: int) -> None:
        staged = self._staged(round_)
        with saving(staged):
            staged.touch()  # to hand the permissions on, before there is anything to read
        copy_permissions(self.model / WEIGHTS, staged)
        save_weights(model, staged)

    def latest_weights(self, ledger: Ledger) -> dict[str, Tensor]:
        """Return the weights of the last committed round."""
        rounds = ledger.round_count()
        require(rounds, f"The run in {self.path} has not finished a round yet")
        staged = self._staged(rounds - 1)
        return read_weights(staged if staged.exists() else self.model / WEIGHTS)

    def write_config(self, config: Mapping[str, Any]) -> None:
        with replacing(self.path / "config.yaml") as draft:
            draft.write_text(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), encoding="utf-8")

    def publish(self, ledger: Ledger, latest_only: bool = False) -> None:
        """Make the config, the model and the CSV files agree with the ledger.

        With ``latest_only`` they agreed before the last round, whose rows are merely added.
        """
        if not latest_only:
            self.write_config(ledger.config)
        if not (count := ledger.round_count()):
            return
        saved = ledger.model or SavedModel(**ledger.config["model"] | {"task": ledger.task})  # format 1 had none
        describe_model(self.model, saved)
        if (staged := self._staged(count - 1)).exists():
            staged.replace(self.model / WEIGHTS)
        first = count - 1 if latest_only else 0
        rounds = [[row.get(name) for name in COLUMNS] for row in ledger.rounds(first)]
        files: list[tuple[str, list[str], Rows]] = [("rounds.csv", list(COLUMNS), rounds)]
        if (sizes := ledger.data) and sizes.test:
            header = ["round", "id", "label", "predicted", *(f"p_{name}" for name in saved.task.classes)]
            rows: Rows = ([number, *row[:3], *row.probabilities] for number, row in ledger.predictions(first))
            files.append(("predictions.csv", header, rows))
        for name, header, rows in files:
            if first and (self.path / name).exists():
                append_csv(self.path / name, rows)
            else:
                write_csv(self.path / name, header, rows)

    def _staged(self, round_: int) -> Path:
        return self.path / STAGED.format(round_)

    def _settle_staged_weights(self) -> None:
        """Finish a round that a kill left committed but unpublished, and drop the weights of one that was not."""
        if self._has_unpublished_round:
            with self.reading() as ledger:
                self.publish(ledger)
        if self.has_ledger:
            for path in self.path.glob(STAGED.format("*")):
                path.unlink(missing_ok=True)

    @property
    def _has_unpublished_round(self) -> bool:
        if not any(self.path.glob(STAGED.format("*"))):
            return False
        return bool(self.look_up(lambda ledger: self._staged(ledger.round_count() - 1).exists()))

    def _holds(self, record: str) -> bool:
        path = self.path / record
        return path.is_file() and path.stat().st_size > 0

    def _require_no_files_of_a_run(self, record: str) -> None:
        """A new run would replace them, and they may be the last copy of somebody's answers."""
        taken = ", ".join(name for name in DERIVED if (self.path / name).exists())
        if not taken:
            return
        path = self.path / record
        require(
            not path.exists(), f"{path} is empty, though the folder has {taken}: restore it, or give another --run_dir"
        )
        raise InputError(f"{self.path} is not a run's folder, and has its own {taken}: give another --run_dir")
