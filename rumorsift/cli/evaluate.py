"""``lightning validate`` and ``lightning test``."""

import argparse
from dataclasses import replace
from pathlib import Path
from pickle import UnpicklingError

import torch
from pytorch_lightning import Trainer

from datamodules.base import PostsDataModule
from lightning_modules import PostClassifier
from lightning_modules.base import bring_up_to_date
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.settings import Settings
from rumorsift.console import say
from rumorsift.learner.detector import Detector
from rumorsift.learner.rebuilding import saved_model
from rumorsift_core.errors import InputError, require
from rumorsift_core.run.folder import LEDGER
from rumorsift_core.run.opening import reading_ledger


def validate(arguments: list[str]) -> None:
    """Score the validation posts or, where there are none, the pool posts that were never labelled."""
    trainer, model, data, labelled = _trained(arguments, "validate")
    ids = data.split.validation or [id_ for id_ in data.split.pool if id_ not in labelled and id_ in data.labels]
    require(ids, "Every pool post was labelled, and data.validation held none out: there is nothing to validate on")
    kind = "validation posts" if data.split.validation else "pool posts that were never labelled"
    say(f"Scoring the {len(ids)} {kind}.")
    data.split = replace(data.split, validation=ids)
    trainer.validate(model, datamodule=data)


def test(arguments: list[str]) -> None:
    """Score the test posts."""
    trainer, model, data, _ = _trained(arguments, "test")
    trainer.test(model, datamodule=data)


def _completed(arguments: list[str]) -> list[str]:
    """Let a run be named by its folder alone, or by the config in it."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-c", "--config", type=Path, action="append", default=[])
    parser.add_argument("--run_dir", type=Path)
    given, _ = parser.parse_known_args(arguments)
    if given.run_dir and not given.config:
        require((given.run_dir / LEDGER).exists(), f"There is no run in {given.run_dir}")
        return [f"--config={given.run_dir / 'config.yaml'}", *arguments]
    if given.config and given.config[0].name == "config.yaml" and given.config[0].with_name(LEDGER).exists():
        return [f"--run_dir={given.config[0].parent}", *arguments]
    return arguments


def _trained(arguments: list[str], command: str) -> tuple[Trainer, PostClassifier, PostsDataModule, dict[str, str]]:
    """Return a Trainer, the run's model with its trained weights, its data and its labels."""
    require(arguments, f"Name a run, as in: lightning {command} --run_dir runs/my-run")
    settings = Settings([*_completed(arguments), "--trainer.devices=1", "--trainer.num_nodes=1"], command)
    experiment = Experiment(settings)
    model, data, folder = experiment.model, experiment.data, experiment.folder
    require(data.split.test, "This table has no test posts, as it lacks labels: its report has the estimates")
    with reading_ledger(folder) as ledger:
        labels = ledger.answers.labels()
        if experiment.is_simulated and (stored := ledger.identity):
            experiment.identity.require_same(stored, folder.path)
    saved, weights = saved_model(folder, folder.model)
    model.arithmetic = saved.arithmetic
    if checkpoint := settings.config.ckpt_path:
        try:
            contents = torch.load(Path(checkpoint), map_location="cpu", weights_only=True)
            bring_up_to_date(contents)
            weights = contents["state_dict"]
            model.arithmetic = contents["arithmetic"]
        except (UnpicklingError, RuntimeError, KeyError, EOFError) as error:
            raise InputError(f"{checkpoint} is not a Lightning checkpoint") from error
    model.build(saved.task)
    Detector(model).load_weights(weights, None if checkpoint else folder)
    return experiment.trainers.for_scoring(folder.path), model, data, labels
