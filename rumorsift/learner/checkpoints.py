"""Lightning's checkpoints and early stopping, within one round."""

from collections.abc import Iterable

from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from torch import Tensor

from lightning_modules.internals import forget_last_save
from rumorsift_core.errors import InputError, require
from rumorsift_core.figures import VALIDATION

MODES = dict.fromkeys(VALIDATION, "max") | {"val_loss": "min", "train_loss": "min"}


def forget_earlier_fits(trainer: Trainer) -> None:
    """Have callbacks that were given to an earlier round's Trainer judge this round's epochs among themselves."""
    for checkpoint in _monitoring_checkpoints(trainer):
        checkpoint.best_k_models = {}
        checkpoint.best_model_path = ""
        checkpoint.best_model_score = None
        forget_last_save(checkpoint)
    for stopping in trainer.early_stopping_callbacks:
        unused = EarlyStopping(stopping.monitor, patience=stopping.patience, mode=stopping.mode)
        stopping.load_state_dict(unused.state_dict())


def require_monitors(trainer: Trainer, also_known: Iterable[str] = ()) -> None:
    """Refuse a monitor that the fit has not logged. Lightning lets a checkpoint's pass, and never saves the best."""
    _require_modes(trainer)
    logged = {*trainer.callback_metrics, *also_known}
    stoppings = [stopping for stopping in trainer.early_stopping_callbacks if stopping.strict]
    monitors = [stopping.monitor for stopping in stoppings]
    for checkpoint in _monitoring_checkpoints(trainer):
        if checkpoint.monitor and checkpoint.monitor not in ("epoch", "step"):  # which it counts for itself
            monitors.append(checkpoint.monitor)
    for monitor in monitors:
        if monitor not in logged:
            names = ", ".join(sorted(logged)) or "nothing"
            raise InputError(f"There is no {monitor} to monitor: this fit logs {names}")


def best_weights(trainer: Trainer) -> dict[str, Tensor] | None:
    """Return the weights of the fit's best checkpoint, if one was chosen by a monitored figure."""
    for checkpoint in _monitoring_checkpoints(trainer):
        if checkpoint.best_model_path:
            saved = trainer.strategy.checkpoint_io.load_checkpoint(checkpoint.best_model_path, weights_only=False)
            return saved["state_dict"]
    return None


def _require_modes(trainer: Trainer) -> None:
    """Refuse a callback that would take the worst epoch for the best. Lightning's mode is min for any monitor."""
    callbacks: list[EarlyStopping | ModelCheckpoint] = [*trainer.early_stopping_callbacks]
    callbacks += _monitoring_checkpoints(trainer)
    for callback in callbacks:
        mode = MODES.get(str(callback.monitor), callback.mode)
        require(
            callback.mode == mode,
            f"{type(callback).__name__} would take the worst {callback.monitor} for the best: give it the mode {mode}",
        )


def _monitoring_checkpoints(trainer: Trainer) -> list[ModelCheckpoint]:
    checkpoints = trainer.checkpoint_callbacks
    return [checkpoint for checkpoint in checkpoints if isinstance(checkpoint, ModelCheckpoint) and checkpoint.monitor]
