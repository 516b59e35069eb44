"""Making a benchmark's lost model again, for the commands that only score."""

import logging
from typing import Any

from rumorsift.cli.experiment import Experiment
from rumorsift.cli.settings import Settings, config_option
from rumorsift.describing.class_names import unimported_modules
from rumorsift_core.errors import LostFileError
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.opening import look_up

log = logging.getLogger(__name__)

MACHINE_SETTINGS = ("accelerator", "devices", "num_nodes", "logger", "profiler", "default_root_dir")
"""The Trainer's settings that say where a run went on and what was told of it. A repeat does without them."""


def rebuild_model(folder: RunFolder, loss: LostFileError, experiment: Experiment | None = None) -> None:
    """Repeat a benchmark's last round, as this experiment or by the recorded config. Or else raise the loss."""
    if not (folder.is_writable and look_up(folder, _can_repeat_last_round)):
        raise loss
    if experiment is None:
        config = look_up(folder, _config_for_this_machine)
        if not config or unimported_modules(config):
            raise loss
        settings = Settings([config_option(config), f"--run_dir={folder.path}"])
        experiment = Experiment(settings, say=lambda _: None)
    log.warning(f"The model in {folder.path} is missing or damaged, so the last round is fitted again.")
    experiment.repeat_last_round()


def _can_repeat_last_round(ledger: Ledger) -> bool:
    return bool(ledger.is_benchmark and ledger.model) and not ledger.unlearnt()


def _config_for_this_machine(ledger: Ledger) -> dict[str, Any]:
    config = ledger.config
    if not config:
        return {}
    trainer = {name: value for name, value in config.get("trainer", {}).items() if name not in MACHINE_SETTINGS}
    return config | {"trainer": trainer}
