"""What ``--ckpt_path`` names, for ``validate``, ``test`` and ``predict``."""

from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch

from lightning_modules import PostClassifier, Task
from lightning_modules.base import bring_up_to_date
from rumorsift.describing.class_names import short_name
from rumorsift.learner.saved import load_weights, make_model
from rumorsift_core.arguments import as_list
from rumorsift_core.errors import InputError, require
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.model import SavedModel
from rumorsift_core.run.opening import look_up, reading_ledger

BEST = "best"
LAST = "last"
HELP = f"a checkpoint to use instead of the latest model: a file, or the last round's {BEST} or {LAST}"
Checkpoint = dict[str, Any]


def find_checkpoint(name: str | None, folder: RunFolder | None) -> Path | None:
    """Return the file that ``--ckpt_path`` names, or None for the run's latest model."""
    if name is None:
        return None
    if name not in (BEST, LAST):
        return Path(name).expanduser()
    if folder is None or not folder.has_ledger:
        raise InputError(f"--ckpt_path {name} needs a whole run's folder as --run_dir")
    with reading_ledger(folder) as ledger:
        trainer = ledger.config.get("trainer", {})
        round_name = f"round-{ledger.rounds.count() - 1}"
    files = _files_of_round(trainer, folder, round_name)
    has_monitor = any(settings.get("monitor") for settings in _model_checkpoints(trainer))
    lack = f"The last round in {folder.path} has no {name} checkpoint"
    if name == BEST:
        require(files and has_monitor, f"{lack}: fit with a ModelCheckpoint that has a monitor, or name a file")
        return None  # a round ends by taking its best weights as the model
    if not has_monitor:
        return None  # or else its last ones
    files = [file for file in files if file.stem.startswith(LAST)]
    require(
        files and any(map(_saves_every_epoch, _model_checkpoints(trainer))),
        f"{lack}: fit with a second ModelCheckpoint that has save_last and no monitor, or name a file",
    )
    files = [file for file in files if file.is_relative_to(folder.path / round_name)]
    require(files, f"{lack} of its own, and one outside {round_name} may be another round's or run's: name a file")
    return max(files, key=lambda file: file.stat().st_mtime_ns)


def is_kept_in(checkpoint: Path, folder: RunFolder) -> bool:
    """Return whether a checkpoint is in a run's folder. Nothing in the file says which run made it."""
    return checkpoint.resolve().is_relative_to(folder.path.resolve())


def load_checkpoint(path: Path, folder: RunFolder | None, model: PostClassifier | None = None) -> PostClassifier:
    """Return a model with a checkpoint's task and weights. Unless one is given, it is made as the file describes."""
    checkpoint = _read(path)
    if model is None:
        model = make_model(path, _description(checkpoint, path, folder))
    model.on_load_checkpoint(checkpoint)
    load_weights(model, checkpoint["state_dict"])
    return model


def _model_checkpoints(trainer: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the arguments of each ModelCheckpoint in a Trainer's recorded settings."""
    callbacks = as_list(trainer.get("callbacks"))
    return [callback.get("init_args", {}) for callback in callbacks if "Checkpoint" in callback["class_path"]]


def _saves_every_epoch(settings: dict[str, Any]) -> bool:
    """Return whether a ModelCheckpoint's ``last.ckpt`` is of the last epoch. A monitor's is of the last it has kept."""
    keeps_all = not settings.get("monitor") or settings.get("save_top_k") == -1
    return bool(settings.get("save_last")) and keeps_all


def _files_of_round(trainer: dict[str, Any], folder: RunFolder, round_name: str) -> list[Path]:
    """Return a round's checkpoints. A callback's own ``dirpath`` holds those of other rounds too."""
    files = list(Path(trainer.get("default_root_dir") or folder.path, round_name).rglob("*.ckpt"))
    for settings in _model_checkpoints(trainer):
        if settings.get("dirpath"):
            files += Path(settings["dirpath"]).expanduser().glob("*.ckpt")
    return files


def _read(path: Path) -> Checkpoint:
    """Read tensors and plain values alone, since a pickle could run any code."""
    require(path.is_file(), f"--ckpt_path is {path}, which is no file: give a checkpoint, {BEST} or {LAST}")
    fault = f"{path} is not a Lightning checkpoint of a rumorsift model"
    try:
        checkpoint: Checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        bring_up_to_date(checkpoint)
        Task(**checkpoint["task"])
    except InputError:
        raise
    except (UnpicklingError, RuntimeError, LookupError, EOFError, AttributeError, TypeError, ValueError) as error:
        raise InputError(fault) from error
    require({"state_dict", "arithmetic"} <= checkpoint.keys(), fault)
    return checkpoint


def _description(checkpoint: Checkpoint, path: Path, folder: RunFolder | None) -> SavedModel:
    """Return how to make a checkpoint's model. One that does not name its class has that of the run."""
    class_path = checkpoint.get("class_path")
    if class_path is None and folder:
        class_path = look_up(folder, lambda ledger: ledger.model and ledger.model.class_path)
    require(class_path, f"{path} does not say which class its model is of: give its run's folder as --run_dir")
    base_settings = checkpoint.get("base_settings", {})
    arguments = {}
    for name, value in checkpoint.get("hyper_parameters", {}).items():
        is_lightnings = name.startswith("_")
        if name not in base_settings and not is_lightnings:
            arguments[name] = value
    return SavedModel(short_name(str(class_path)), Task(**checkpoint["task"]), arguments, base_settings=base_settings)
