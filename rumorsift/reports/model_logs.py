"""What a model logs during each round's fit, kept until Weights & Biases has the round."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities import rank_zero_only

from rumorsift_core.run.folder import RunFolder

STEP = "trainer/global_step"
"""The name that Lightning's own WandbLogger gives this axis."""


class ModelLog(Logger):
    """Writes one fit's figures to a file. A round that is fitted again, as after a kill, replaces its file.

    Args:
        path: The file.
        save_dir: The Trainer's own folder, which Lightning asks its first logger for.
    """

    def __init__(self, path: Path, save_dir: str) -> None:
        super().__init__()
        self._path = path
        self._save_dir = save_dir
        self._mode = "w"

    @property
    def save_dir(self) -> str:
        return self._save_dir

    @property
    def name(self) -> str:
        return ""

    @property
    def version(self) -> str:
        return ""

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        pass

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        figures = {name: value for name, value in _numbers(metrics).items() if not _is_of_the_rounds(name)}
        if not figures:
            return
        if step is not None:
            figures[STEP] = int(step)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open(self._mode, encoding="utf-8") as file:
            print(json.dumps(figures), file=file)
        self._mode = "a"


def logged_rows(folder: RunFolder, number: int) -> list[dict[str, float]]:
    """Return what was logged in a round, if it was kept. A kill may have cut its last line short."""
    rows = []
    with suppress(FileNotFoundError, ValueError), log_path(folder, number).open(encoding="utf-8") as file:
        for line in file:
            rows.append(json.loads(line))
    return rows


def log_path(folder: RunFolder, number: int) -> Path:
    """Return the file of a round's ``ModelLog``."""
    return folder.path / "wandb" / "model-logs" / f"round-{number}.jsonl"


def _numbers(metrics: Mapping[str, Any]) -> dict[str, float]:
    """Return the values that are single numbers. A callback may hand a logger anything."""
    numbers = {}
    for name, value in metrics.items():
        with suppress(TypeError, ValueError, RuntimeError):
            numbers[name] = float(value)
    return numbers


def _is_of_the_rounds(name: str) -> bool:
    """Return whether W&B gets a figure of that name from the ledger."""
    return name == "labels" or name.startswith(("round/", "spent/"))
