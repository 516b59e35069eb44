"""What the options of a command on a user's own posts come to, once Lightning has read them."""

from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from datamodules.base import PostsDataModule
from datamodules.corpora import Table
from lightning_modules import PostClassifier
from lightning_modules.fitting import quiet
from rumorsift.cli.own_table import OwnTable
from rumorsift.cli.settings import Settings
from rumorsift.describing.description import Description
from rumorsift.learner.fitter import TRAINER
from rumorsift.learner.settings import learner_description
from rumorsift_core.errors import InputError, require
from rumorsift_core.run.identity import flattened
from rumorsift_core.run.questions import SETTLE
from strategies import Strategy


def settings_of(own_table: OwnTable) -> Settings:
    """Parse those that are the options of ``fit``."""
    return Settings(own_table.fit.arguments, own_table.command)


def table_of(settings: Settings, own_table: OwnTable) -> Table:
    """Return the posts, not yet read. There are none if the command was given a run's folder."""
    data = settings.build("data")
    require(isinstance(data, Table), f"lightning {own_table.command} reads a table: leave --data out")
    data.seed = settings.seed
    data.follows_seed = False
    return data


def accelerator_of(settings: Settings) -> Any:
    """Return the one setting of the Trainer that these commands use, if this machine has such a device."""
    accelerator = settings.config.trainer.accelerator
    arguments: dict[str, Any] = {**TRAINER, "accelerator": accelerator}
    try:
        with quiet():
            Trainer(**arguments)
    except (ValueError, RuntimeError, ImportError, MisconfigurationException) as error:
        raise InputError(f"trainer.accelerator cannot be {accelerator}: {error}") from error
    return accelerator


def describe(
    settings: Settings,
    model: PostClassifier,
    data: PostsDataModule,
    strategy: Strategy,
    is_default_strategy: bool,
    settle: float | None = SETTLE,
) -> Description:
    """Return only the settings that these commands use. The objects cannot tell which of the model's were chosen."""
    config, changed = learner_description(model, data, strategy, is_default_strategy, settle)
    chosen = flattened(changed).keys() | of_model(settings.description().changed).keys()
    chosen -= of_model(settings.inherited).keys()
    return Description(config, {name: value for name, value in flattened(config).items() if name in chosen})


def of_model(settings: dict[str, Any]) -> dict[str, Any]:
    """Return those that are the model's, by their dotted names."""
    return {name: value for name, value in flattened(settings).items() if name.startswith("model.")}
