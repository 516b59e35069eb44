"""A new Trainer for every fit: an old one remembers that it has finished."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, EarlyStopping, ModelCheckpoint, ProgressBar
from pytorch_lightning.strategies import DDPStrategy, SingleDeviceStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException
from tqdm.auto import tqdm

from datamodules.errors import InputError, require
from datamodules.features.encoder import best_precision
from rumorsift.cluster import ranks
from rumorsift.cluster.placement import placed_trainer
from rumorsift.settings import Settings


class Trainers:
    """Makes Trainers from the ``trainer`` settings. They share their loggers, and nothing else."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._logger = settings.build("trainer").logger
        self.loggers = [logger for logger in _listed(self._logger) if not isinstance(logger, bool)]
        self._tuning: dict[str, Any] = {}
        self.processes = 1
        trainer = self._make(Path())
        self.stops_on_validation = any(
            isinstance(callback, EarlyStopping) and callback.monitor.startswith("val")
            for callback in trainer.early_stopping_callbacks
        )
        self._first = trainer
        self.processes = trainer.num_devices * trainer.num_nodes
        require(
            isinstance(trainer.strategy, SingleDeviceStrategy) or settings.config.trainer.strategy in ("auto", "ddp"),
            "trainer.strategy must be auto or ddp",
        )
        require(
            trainer.precision == "32-true" or "mixed" in trainer.precision,
            f"trainer.precision must be 32, bf16-mixed or 16-mixed, not {trainer.precision}",
        )
        for name in ("max_epochs", "max_steps", "limit_train_batches"):
            require(getattr(trainer, name) != 0, f"With trainer.{name} at 0, no round would train")
        on_gpu = self.device.type == "cuda" and best_precision(self.device) == "bfloat16"
        fine_tunes = settings.config.get("model.init_args.trainable_layers")
        if on_gpu and fine_tunes and settings.config.trainer.precision is None:
            self._tuning["precision"] = "bf16-mixed"

    @property
    def device(self) -> torch.device:
        return self._first.strategy.root_device

    @property
    def devices_to_meter(self) -> list[torch.device]:
        """The node's devices for its first process, and none for the others: energy is counted once a node."""
        if self._first.local_rank:
            return []
        return list(getattr(self._first.strategy, "parallel_devices", None) or [self.device])

    def join(self) -> None:
        """Start the other processes, if the settings ask for any."""
        ranks.join(self._first)

    def pretrain(self, model: LightningModule, batches: Iterable[Any], epochs: int, folder: Path) -> None:
        """Fit without the limits, callbacks and loggers that are meant for a round."""
        limits = {"max_epochs": epochs, "min_epochs": None, "max_steps": -1, "min_steps": None, "max_time": None}
        trainer = self._make(folder, "Pre-training", callbacks=[], logger=False, enable_checkpointing=False, **limits)
        with _interruptible(trainer):
            trainer.fit(model, batches)

    def fit(
        self,
        model: LightningModule,
        batches: Iterable[Any],
        validation: Iterable[Any] | None,
        active: Callback,
        folder: Path,
    ) -> None:
        """Fit one round, whose checkpoints and logs go to ``folder``."""
        trainer = self._make(folder, folder.name.replace("-", " ").capitalize(), active)
        with _interruptible(trainer):
            trainer.fit(model, batches, validation)

    def for_scoring(self, folder: Path) -> Trainer:
        """Return a Trainer for ``validate`` and ``test``."""
        return self._make(folder)

    def _make(self, folder: Path, title: str | None = None, *extra: Callback, **overrides: Any) -> Trainer:
        arguments = {**vars(self._settings.build("trainer")), "logger": self._logger, **self._tuning, **overrides}
        if self.processes > 1:
            # A head may sit idle in a stage, and buffers are fitted alike on every rank.
            arguments["strategy"] = DDPStrategy(find_unused_parameters=True, broadcast_buffers=False)
        callbacks = [*_listed(arguments["callbacks"]), *extra]
        has_own_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
        if title and not ranks.rank() and not has_own_bar and arguments["enable_progress_bar"] is not False:
            callbacks.insert(0, _VanishingBar(title))
        if arguments["enable_checkpointing"] is None:  # the run folder keeps the model anyway
            arguments["enable_checkpointing"] = any(isinstance(callback, Checkpoint) for callback in callbacks)
        root = arguments["default_root_dir"]
        arguments |= {"callbacks": callbacks, "enable_progress_bar": has_own_bar}
        arguments["default_root_dir"] = Path(root) / folder.name if root else folder
        for callback in callbacks:
            if isinstance(callback, ModelCheckpoint) and callback.dirpath is None:
                callback.dirpath = str(arguments["default_root_dir"])  # the logger's folder would mix the rounds
        return placed_trainer(**arguments)


class _VanishingBar(Callback):
    """One bar for a whole fit, which leaves the table of rounds unbroken."""

    def __init__(self, title: str) -> None:
        self.title = title

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        steps = trainer.estimated_stepping_batches * trainer.accumulate_grad_batches
        self.bar = tqdm(desc=self.title, total=steps if steps > 0 else None, unit="step", leave=False, disable=None)

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self.bar.update()

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()


@contextmanager
def _interruptible(trainer: Trainer) -> Iterator[None]:
    """Stop the run when Lightning catches a signal. It would exit as if all were well, or go on to the next fit."""
    try:
        yield
    except SIGTERMException:
        raise KeyboardInterrupt from None
    except SystemExit:
        if not trainer.interrupted:
            raise
    except MisconfigurationException as error:
        raise InputError(f"trainer: {error}") from error
    except ValueError as error:
        if "val_check_interval" in str(error):  # Lightning checks this one only once it has seen the batches
            raise InputError(f"trainer: {error}") from error
        raise
    if trainer.interrupted or trainer.received_sigterm:
        raise KeyboardInterrupt


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list) else [value]
