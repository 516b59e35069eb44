"""Everything that touches Lightning's private or internal attributes. Check each when Lightning's version changes."""

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import WandbLogger


def attached_trainer(model: LightningModule) -> Trainer | None:
    """Return the Trainer that last had a model. Its ``trainer`` would raise if there is none."""
    return model._trainer


def count_step(trainer: Trainer) -> None:
    """Raise ``global_step`` by one, as an optimiser's step would. Checkpoints need a counted step."""
    progress = trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress
    progress.increment_ready()
    progress.increment_completed()


def start_logging_at(trainer: Trainer, step: int) -> None:
    """Set the count that Lightning logs against, which otherwise starts from 0 in each Trainer."""
    trainer.fit_loop.epoch_loop._batches_that_stepped = step


def forget_last_save(checkpoint: ModelCheckpoint) -> None:
    """Let a checkpoint save in a new fit at the step of its last save, which it would otherwise pass over."""
    checkpoint._last_global_step_saved = 0


def spawns_processes(trainer: Trainer) -> bool:
    """Return whether the strategy fits in processes that it spawns or forks, rather than in copies of the script."""
    return getattr(trainer.strategy, "_start_method", "popen") != "popen"


def uploads_checkpoints(logger: WandbLogger) -> bool:
    """Return whether the logger was given ``log_model``."""
    return bool(logger._log_model)
