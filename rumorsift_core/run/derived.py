"""The files that follow from a run's ledger. They can be lost, and are then made again."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from rumorsift_core.errors import LostFileError, require
from rumorsift_core.figures import COLUMNS
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.model import WEIGHTS, has_description, read_weights, write_description, write_weights
from rumorsift_core.run.scores import ROUND, prediction_columns, read_saved_scores, scores_path, write_saved_scores
from rumorsift_core.spreadsheet import Rows, append_csv, write_csv
from rumorsift_core.storage import Stamp, copy_permissions, replacing, saving, stamp_of


class DerivedFiles:
    """A round's weights are staged, then the ledger commits, and only then does any visible file change."""

    def __init__(self, folder: RunFolder, ledger: Ledger) -> None:
        self._folder = folder
        self._ledger = ledger
        self._weights = folder.model / WEIGHTS
        self._scores = scores_path(ledger)
        self._whole: dict[Path, Stamp] = {}
        """The files that this object has written or checked, which need no check until they change."""

    def save_scores(self, scores: pd.DataFrame, round_: int) -> None:
        """They are saved before the ledger commits, so they carry their round's number."""
        scores.attrs[ROUND] = round_
        write_saved_scores(self._scores, scores)
        self._whole[self._scores] = stamp_of(self._scores)

    def stage_weights(self, weights: bytes, round_: int) -> None:
        staged = self._folder.staged(round_)
        with saving(staged):
            staged.touch()  # to hand the permissions on, before there is anything to read
        copy_permissions(self._weights, staged)
        write_weights(staged, weights)
        self._whole[self._weights] = stamp_of(staged)  # a move keeps it

    def has_scores(self) -> bool:
        """Return whether the saved scores are there and undamaged."""
        return self._is_whole(self._scores, read_saved_scores)

    def has_weights(self) -> bool:
        """Return whether the last round's weights are there and undamaged."""
        return self._is_whole(latest_weights(self._folder, self._ledger), read_weights)

    def mend_description(self) -> None:
        """Write the model's description again if it is missing or damaged. That takes no fit."""
        saved = self._ledger.model
        if saved and not has_description(self._folder.model, saved):
            write_description(self._folder.model, saved)

    def publish(self) -> None:
        """Make the config, the model and the CSV files agree with the ledger."""
        write_config(self._folder, self._ledger.config)
        self._publish_rounds(0)

    def publish_last_round(self) -> None:
        """Do the same, where they agreed before the last round."""
        self._publish_rounds(self._ledger.rounds.count() - 1)

    def recover(self) -> None:
        """Finish a round that a kill left committed but unpublished, and drop the weights of one that was not."""
        staged = self._folder.all_staged()
        if staged and self._folder.staged(self._ledger.rounds.count() - 1) in staged:
            self.publish()
        for path in staged:
            path.unlink(missing_ok=True)

    def _publish_rounds(self, first: int) -> None:
        ledger = self._ledger
        saved = ledger.model
        if saved is None:
            return
        write_description(self._folder.model, saved)
        staged = self._folder.staged(ledger.rounds.count() - 1)
        if staged.exists():
            staged.replace(self._weights)
        self._write_rows("rounds.csv", list(COLUMNS), self._rows_of_rounds, first)
        sizes = ledger.data
        if sizes and sizes.test:
            header = ["round", "id", "label", *prediction_columns(saved.task.classes)]
            self._write_rows("predictions.csv", header, self._rows_of_predictions, first)

    def _write_rows(self, name: str, header: list[str], rows_from: Callable[[int], Rows], first: int) -> None:
        path = self._folder.path / name
        if first and path.exists():
            append_csv(path, rows_from(first))
        else:
            write_csv(path, header, rows_from(0))

    def _rows_of_rounds(self, first: int) -> Rows:
        for figures in self._ledger.rounds.figures(first):
            yield [figures.get(name) for name in COLUMNS]

    def _rows_of_predictions(self, first: int) -> Rows:
        for number, row in self._ledger.rounds.predictions(first):
            yield [number, row.id, row.label, row.predicted, *row.probabilities]

    def _is_whole(self, path: Path, read: Callable[[Path], object]) -> bool:
        try:
            stamp = stamp_of(path)
            if self._whole.get(path) != stamp:
                read(path)
        except (FileNotFoundError, LostFileError):
            return False
        self._whole[path] = stamp
        return True


def latest_weights(folder: RunFolder, ledger: Ledger) -> Path:
    """Return the file with the weights of the last committed round, which a kill may have left staged."""
    rounds = ledger.rounds.count()
    require(rounds, f"The run in {folder.path} has not finished a round yet")
    staged = folder.staged(rounds - 1)
    if staged.exists():
        return staged
    return folder.model / WEIGHTS


def write_config(folder: RunFolder, config: Mapping[str, Any]) -> None:
    """Write a run's or a stream's settings as a config that repeats it."""
    with replacing(folder.path / "config.yaml") as draft:
        draft.write_text(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), encoding="utf-8")
