"""A new Trainer for every fit: an old one remembers that it has finished."""

from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningDataModule, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, ModelCheckpoint, ProgressBar
from pytorch_lightning.strategies import DDPStrategy, SingleDeviceStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from datamodules.features.arithmetic import has_bfloat16
from datamodules.ranks import Ranks
from lightning_modules.fitting import VanishingBar, interruptible, require_precision
from rumorsift.cli.placement import join, placed_trainer
from rumorsift.cli.settings import Settings
from rumorsift.learner.checkpoints import require_monitors
from rumorsift.reports.model_logs import ModelLog
from rumorsift_core.arguments import as_list
from rumorsift_core.errors import InputError, require
from rumorsift_core.storage import saving

NO_MONITOR = ("Early stopping conditioned on", "could not find the monitored key")
"""How Lightning's errors read for a monitor that is not logged."""
CHECKED_LATE = ("val_check_interval", *NO_MONITOR)
"""The same for all the settings that it can check only during a fit."""


class Trainers:
    """Makes Trainers from the ``trainer`` settings. They share their loggers, and nothing else."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._logger = settings.build("trainer").logger
        self.loggers = [logger for logger in as_list(self._logger) if not isinstance(logger, bool)]
        self._tuning: dict[str, Any] = {}
        self.processes = 1
        self.first = self._make(Path(), "Starting")
        """It starts the other processes, and the model if that must come before any fit."""
        self.processes = self.first.num_devices * self.first.num_nodes
        self._check()
        on_gpu = self.device.type == "cuda" and has_bfloat16(self.device)
        fine_tunes = settings.config.get("model.init_args.trainable_layers")
        if on_gpu and fine_tunes and settings.config.trainer.precision is None:
            self._tuning["precision"] = "bf16-mixed"

    @property
    def monitors_validation(self) -> bool:
        """Whether a checkpoint or early stopping goes by a score of the validation posts."""
        callbacks = [*self.first.checkpoint_callbacks, *self.first.early_stopping_callbacks]
        monitors = [getattr(callback, "monitor", None) for callback in callbacks]
        return any(monitor.startswith("val") for monitor in monitors if monitor)

    @property
    def device(self) -> torch.device:
        return self.first.strategy.root_device

    @property
    def is_trial(self) -> bool:
        return bool(self._settings.config.trainer.fast_dev_run)

    def join(self) -> Ranks:
        """Start the other processes, if the settings ask for any."""
        return join(self.first)

    def fit(
        self, model: LightningModule, data: LightningDataModule, active: Callback, folder: Path, log: Path | None = None
    ) -> None:
        """Fit one round, whose checkpoints and logs go to ``folder``. What is logged also goes to any ``log`` file."""
        trainer = self._make(folder, folder.name.replace("-", " ").capitalize(), active)
        if log:
            trainer.loggers = [*trainer.loggers, ModelLog(log, trainer.default_root_dir)]
        try:
            with saving(folder), interruptible(trainer):
                trainer.fit(model, datamodule=data)
        except (MisconfigurationException, ValueError, RuntimeError) as error:
            if any(sign in str(error) for sign in NO_MONITOR):
                require_monitors(trainer)
            if isinstance(error, MisconfigurationException) or any(sign in str(error) for sign in CHECKED_LATE):
                raise InputError(f"trainer: {error}") from error
            raise

    def for_scoring(self, folder: Path) -> Trainer:
        """Return a Trainer for ``validate`` and ``test``."""
        return self._make(folder)

    def _check(self) -> None:
        trainer = self.first
        is_single = isinstance(trainer.strategy, SingleDeviceStrategy)
        is_ddp = self._settings.config.trainer.strategy in ("auto", "ddp")
        require(is_single or is_ddp, "trainer.strategy must be auto or ddp")
        require_precision(trainer)
        for name in ("max_epochs", "max_steps", "limit_train_batches"):
            require(getattr(trainer, name) != 0, f"With trainer.{name} at 0, no round would train")

    def _make(self, folder: Path, title: str | None = None, *extra_callbacks: Callback) -> Trainer:
        arguments = {**vars(self._settings.build("trainer")), "logger": self._logger, **self._tuning}
        if self.processes > 1:
            arguments["strategy"] = DDPStrategy(broadcast_buffers=False)  # they are fitted alike on every rank
        if arguments["default_root_dir"]:
            folder = Path(arguments["default_root_dir"]) / folder.name
        arguments["default_root_dir"] = folder

        callbacks = [*as_list(arguments["callbacks"]), *extra_callbacks]
        arguments["callbacks"] = callbacks
        has_users_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
        if title and not has_users_bar and arguments["enable_progress_bar"] is not False:
            callbacks.insert(0, VanishingBar(title))
        arguments["enable_progress_bar"] = has_users_bar
        if arguments["enable_checkpointing"] is None:  # the run folder keeps the model anyway
            arguments["enable_checkpointing"] = any(isinstance(callback, Checkpoint) for callback in callbacks)
        for callback in callbacks:
            if isinstance(callback, ModelCheckpoint) and callback.dirpath is None:
                callback.dirpath = str(folder)  # the logger's folder would mix the rounds
        return placed_trainer(**arguments)
