"""A run's folder: its lock, and the files that are derived from its ledger."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import yaml
from filelock import FileLock, Timeout
from torch import Tensor

from datamodules.errors import InputError, require
from datamodules.storage import replacing, sweep_drafts
from lightning_modules import PostClassifier
from rumorsift.console import COLUMNS
from rumorsift.store.ledger import LEDGER, Ledger
from rumorsift.store.model import WEIGHTS, describe_model, read_weights, save_weights
from rumorsift.store.spreadsheet import write_csv

DERIVED = ("config.yaml", "rounds.csv", "predictions.csv", "report.html", "model")


class RunFolder:
    """A round's weights are staged, then the ledger commits, and only then does any visible file change."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.report = path / "report.html"
        self.model = path / "model"

    @contextmanager
    def writing(self) -> Iterator[Ledger]:
        """Be the folder's only writer. The system drops the lock of a process that is killed."""
        require(not self.path.is_file(), f"{self.path} is a file: give a folder as --run_dir")
        if not (self.path / LEDGER).exists():
            taken = [name for name in DERIVED if (self.path / name).exists()]
            require(
                not taken,
                f"{self.path} is not a run's folder, and has its own {', '.join(taken)}: give another --run_dir",
            )
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path} is in use by another process") from None
        with lock, closing(Ledger(self.path / LEDGER, create=True)) as ledger:
            sweep_drafts(self.path)
            yield ledger

    def reading(self) -> closing[Ledger]:
        """Open the ledger of a run that may still be going on."""
        require((self.path / LEDGER).exists(), f"There is no run in {self.path}: fit with the same settings first")
        return closing(Ledger(self.path / LEDGER))

    def pretrained(self, key: str) -> Path:
        """Return where the weights are kept that pre-training with these settings gave."""
        return self.path / f"pretrained-{key}.safetensors"

    def stage_weights(self, model: PostClassifier, round_: int) -> None:
        save_weights(model, self._staged(round_))

    def latest_weights(self, ledger: Ledger) -> dict[str, Tensor]:
        """Return the weights of the last committed round."""
        rounds = len(ledger.rounds())
        require(rounds, f"The run in {self.path} has not finished a round yet")
        staged = self._staged(rounds - 1)
        return read_weights(staged if staged.exists() else self.model / WEIGHTS)

    def publish(self, ledger: Ledger) -> None:
        """Make the config, the model and the CSV files agree with the ledger."""
        with replacing(self.path / "config.yaml") as draft:
            draft.write_text(yaml.safe_dump(ledger["config"], sort_keys=False, allow_unicode=True), encoding="utf-8")
        if not (rounds := ledger.rounds()):
            return
        describe_model(self.model, ledger["config"]["model"], ledger["task"])
        if (staged := self._staged(len(rounds) - 1)).exists():
            staged.replace(self.model / WEIGHTS)
        write_csv(self.path / "rounds.csv", list(COLUMNS), ([row[name] for name in COLUMNS] for row in rounds))
        write_csv(
            self.path / "predictions.csv",
            ["round", "id", "label", "predicted", *(f"p_{name}" for name in ledger["task"]["classes"])],
            ([number, *row[:3], *row.probabilities] for number, row in ledger.predictions()),
        )

    def _staged(self, round_: int) -> Path:
        return self.path / f".round-{round_}.safetensors"
