"""A trained model for the commands that score other posts than its run's, and what that run says of reading them."""

import argparse
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
import yaml

from rumorsift import api  # noqa: F401 - a saved model can name only a class that is imported
from rumorsift.cli.checkpoints import HELP, load_checkpoint
from rumorsift.cli.parsing import allow_local_classes
from rumorsift.learner.detector import Detector
from rumorsift_core.errors import InputError, LostFileError
from rumorsift_core.reading.notes import Notes
from rumorsift_core.reading.sources import Reading, Tables
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import flattened
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.opening import look_up


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that name a trained model."""
    parser.add_argument(
        "--run_dir",
        dest="folder",
        metavar="FOLDER",
        type=folder_of,
        help="a run's folder or, for other posts, a model's",
    )
    parser.add_argument("--ckpt_path", help=HELP)
    add_import_option(parser)


def add_import_option(parser: argparse.ArgumentParser) -> None:
    """Add ``--import``."""
    parser.add_argument(
        "--import", dest="modules", action="append", default=[], help="the module that defines a model of your own"
    )


def import_modules(modules: Iterable[str]) -> None:
    """Import those that ``--import`` names."""
    allow_local_classes()
    for module in modules:
        try:
            import_module(module)
        except ImportError as error:
            raise InputError(f"--import: {error}") from error


def folder_of(run_dir: str) -> RunFolder:
    """Return the folder that ``--run_dir`` names. A ``model`` folder that is still in its run stands for that."""
    path = Path(run_dir).expanduser()
    if path.name == "model" and RunFolder(path.parent).has_ledger and not RunFolder(path).has_ledger:
        return RunFolder(path.parent)
    return RunFolder(path)


def load_detector(folder: RunFolder | None, checkpoint: Path | None, device: torch.device) -> Detector:
    """Load the checkpoint, if there is one, or else the folder's model."""
    if checkpoint:
        timezone = None
        if folder:
            timezone = look_up(folder, Ledger.timezone)
        return Detector(load_checkpoint(checkpoint, folder), device, timezone)
    if folder is None:
        raise InputError("Name a model, as --run_dir or as --ckpt_path")
    try:
        return Detector.load(folder.path, device)
    except LostFileError as loss:
        from rumorsift.cli.rebuilding import rebuild_model  # here, since scoring needs nothing else of fit

        rebuild_model(folder, loss)
    return Detector.load(folder.path, device)


def config_in(folder: RunFolder | None) -> dict[str, Any]:
    """Return the settings in a folder's config file, which a stream has too, if there are any."""
    if folder is None:
        return {}
    with suppress(OSError, yaml.YAMLError):
        config = yaml.safe_load((folder.path / "config.yaml").read_bytes())
        if isinstance(config, dict):
            return config
    return {}


def as_its_run_read(reading: Reading, source: Any, folder: RunFolder | None, roles: Iterable[str]) -> Reading:
    """Return a reading with the run's encoding and zone, and its columns for those roles that this input has too."""
    if folder is None:
        return reading
    settings = flattened(look_up(folder, lambda ledger: ledger.config) or config_in(folder))
    encoding = look_up(folder, lambda ledger: ledger.encoding)
    reading = replace(reading, usual_encoding=encoding, timezone=reading.timezone or settings.get("data.timezone"))
    if settings.get("data.replies"):
        reading = replace(reading, names={"replies": str(settings["data.replies"]), **reading.names})
    for role in roles:
        column = settings.get(f"data.{role}")
        if column and role not in reading.names:
            with_column = replace(reading, names={**reading.names, role: str(column)})
            if _has_column(source, with_column, role):
                reading = with_column
    return reading


def _has_column(source: Any, reading: Reading, role: str) -> bool:
    """Return whether the first table has a role's column. Under a header, another table's number is not taken."""
    try:
        _, layout = next(iter(Tables(source, reading, Notes())))
    except (OSError, InputError):
        return False
    column = reading.names[role]
    is_mere_number = layout.sheet.has_header and column.isdecimal() and column not in layout.sheet.header
    return role in layout.columns.places and not is_mere_number
