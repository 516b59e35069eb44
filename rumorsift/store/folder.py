"""A run's folder: its lock, and the files that are derived from its ledger."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout
from torch import Tensor

from datamodules.base import PostsDataModule
from datamodules.errors import InputError, require
from datamodules.storage import copy_permissions, is_within, replacing, saving, sweep_drafts
from lightning_modules import PostClassifier
from rumorsift.console import COLUMNS
from rumorsift.store.ledger import LEDGER, Ledger
from rumorsift.store.model import WEIGHTS, describe_model, read_weights, save_weights
from rumorsift.store.ownership import DERIVED
from rumorsift.store.spreadsheet import Rows, append_csv, write_csv


def folder_for_table(table: PostsDataModule, root: Path) -> Path:
    """Return the folder of a person's labels. It depends on the file alone, so no change of settings hides them."""
    path = Path(str(table.path)).expanduser()
    try:
        name = os.path.relpath(path.resolve()) if path.exists() else str(table.path)
    except ValueError:  # on Windows, no relative path leads to another drive
        name = str(path.resolve())
    return root / f"{path.stem}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class RunFolder:
    """A round's weights are staged, then the ledger commits, and only then does any visible file change.

    Args:
        path: The folder.
        posts: Where the run reads its posts, which must be none of the files that it writes.
    """

    def __init__(self, path: Path, posts: str | None = None) -> None:
        for name in DERIVED if posts else ():
            require(
                not is_within(Path(str(posts)).expanduser(), path / name),
                f"The run would replace its own input, {posts}: move that out of {path}, or give another --run_dir",
            )
        self.path = path
        self.report = path / "report.html"
        self.model = path / "model"

    @contextmanager
    def locked(self, record: str) -> Iterator[None]:
        """Be the only writer of a folder that is new or has that file. The system drops a killed process's lock."""
        require(not self.path.is_file(), f"{self.path} is a file: give a folder as --run_dir")
        if not (self.path / record).exists():
            taken = [name for name in DERIVED if (self.path / name).exists()]
            require(
                not taken,
                f"{self.path} is not a run's folder, and has its own {', '.join(taken)}: give another --run_dir",
            )
        try:
            with saving(self.path):
                self.path.mkdir(parents=True, exist_ok=True)
                lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path} is in use by another process") from None
        with lock:
            sweep_drafts(self.path)
            yield

    @contextmanager
    def writing(self) -> Iterator[Ledger]:
        """Lock the folder and open its ledger."""
        with self.locked(LEDGER), closing(Ledger(self.path / LEDGER, create=True)) as ledger:
            yield ledger

    def reading(self) -> closing[Ledger]:
        """Open the ledger of a run that may still be going on."""
        require((self.path / LEDGER).exists(), f"There is no run in {self.path}: fit with the same settings first")
        return closing(Ledger(self.path / LEDGER))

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
            self.write_config(ledger["config"])
        if not (count := ledger.round_count()):
            return
        description = ledger["model"] or ledger["config"]["model"] | {"task": ledger["task"]}
        describe_model(self.model, description)
        if (staged := self._staged(count - 1)).exists():
            staged.replace(self.model / WEIGHTS)
        first = count - 1 if latest_only else 0
        rounds = [[row.get(name) for name in COLUMNS] for row in ledger.rounds(first)]
        files: list[tuple[str, list[str], Rows]] = [("rounds.csv", list(COLUMNS), rounds)]
        if ledger["data"]["test"]:
            header = ["round", "id", "label", "predicted", *(f"p_{name}" for name in description["task"]["classes"])]
            rows: Rows = ([number, *row[:3], *row.probabilities] for number, row in ledger.predictions(first))
            files.append(("predictions.csv", header, rows))
        for name, header, rows in files:
            if first:
                append_csv(self.path / name, rows)
            else:
                write_csv(self.path / name, header, rows)

    def _staged(self, round_: int) -> Path:
        return self.path / f".round-{round_}.safetensors"
