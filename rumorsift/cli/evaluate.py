"""``lightning validate`` and ``lightning test``."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pytorch_lightning import Trainer

from datamodules.base import PostsDataModule, order_classes
from lightning_modules import PostClassifier
from rumorsift.cli.checkpoints import find_checkpoint, is_kept_in, load_checkpoint
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.other_posts import names_other_posts, settings_for
from rumorsift.cli.other_scores import score_other_posts
from rumorsift.cli.parser import Parser
from rumorsift.cli.rebuilding import rebuild_model
from rumorsift.cli.settings import Settings, config_option
from rumorsift.cli.trained import add_model_options, import_modules
from rumorsift.console import one_line, say
from rumorsift.describing.code import is_model_edited
from rumorsift.learner.detector import EDITED, Detector
from rumorsift.learner.rebuilding import saved_model
from rumorsift_core.errors import InputError, LostFileError, require
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import look_up, reading_ledger
from rumorsift_core.storage import LEDGER

OPTIONS_OF_FIT = "It also takes the options of fit. Those that made the run find it, without --run_dir."
ON_ONE_DEVICE = ("--trainer.devices=1", "--trainer.num_nodes=1")


class Trained(NamedTuple):
    """A Trainer, a run's model with its trained weights, its posts, and the labels that it was given."""

    trainer: Trainer
    model: PostClassifier
    data: PostsDataModule
    labels: dict[str, str]


def validate(arguments: list[str]) -> None:
    """Score the validation posts or, where there are none, the pool posts that were never labelled."""
    options, options_of_fit = _parse(arguments, "validate", validate.__doc__)
    trainer, model, data, labels = _trained(_settings(options.folder, options_of_fit, "validate"), options.ckpt_path)
    ids = data.split.validation
    kind = "validation posts"
    if not ids:
        ids = [id_ for id_ in data.split.pool if id_ not in labels and id_ in data.labels]
        kind = "pool posts that were never labelled"
    require(ids, "Every pool post was labelled, and data.validation held none out: there is nothing to validate on")
    say(f"Scoring the {len(ids)} {kind}.")
    data.split = replace(data.split, validation=ids)
    trainer.validate(model, datamodule=data)


def test(arguments: list[str]) -> None:
    """Score the test posts, or all the labelled posts of another event or file, as --data.target or --data.path."""
    options, options_of_fit = _parse(arguments, "test", test.__doc__)
    folder = options.folder
    if folder and folder.path.is_dir() and not folder.has_ledger:  # a model has no posts of its own
        score_other_posts(settings_for("Table", options_of_fit), options_of_fit, folder, options.ckpt_path)
        return
    settings = _settings(folder, options_of_fit, "test")
    if settings.config.run_dir:
        folder = RunFolder(settings.config.run_dir)
    if folder and folder.has_ledger and names_other_posts(settings, folder):
        score_other_posts(settings, options_of_fit, folder, options.ckpt_path)
        return
    trainer, model, data, _ = _trained(settings, options.ckpt_path)
    trainer.test(model, datamodule=data)


def _parse(arguments: list[str], command: str, description: str | None) -> tuple[argparse.Namespace, list[str]]:
    """Return the command's own options, and those of ``fit``. The user's modules are imported."""
    parser = Parser(prog=f"lightning {command}", description=description, epilog=OPTIONS_OF_FIT, allow_abbrev=False)
    add_model_options(parser)
    options, options_of_fit = parser.parse_known_args(arguments)
    require(options.folder or options_of_fit, f"Name a run, as in: lightning {command} --run_dir runs/my-run")
    import_modules(options.modules)
    return options, [*options_of_fit, *ON_ONE_DEVICE]


def _trained(settings: Settings, ckpt_path: str | None) -> Trained:
    experiment = Experiment(settings, say=lambda _: None)
    for note in experiment.notes:
        say(note)
    folder = experiment.folder
    require(
        experiment.data.split.test,
        "This table has no test posts, as it lacks labels: its report has the estimates. "
        "test can score a labelled file, as --data.path",
    )
    with reading_ledger(folder) as ledger:
        labels = ledger.answers.labels()
        recorded = ledger.identity
        saved = ledger.model
        advice = ledger.advice.current()
        if is_model_edited(ledger):
            say(EDITED)
    if saved is None:
        raise InputError(f"The run in {folder.path} has not finished a round yet")
    if experiment.is_benchmark and recorded:
        experiment.identity.require_same(recorded, folder.path)
    order_classes(experiment.data, saved.task)

    checkpoint = find_checkpoint(ckpt_path, folder)
    if checkpoint:
        load_checkpoint(checkpoint, folder, experiment.model)
    else:
        _load_latest(experiment)
    if checkpoint and not is_kept_in(checkpoint, folder):
        doubt = "If another run made it, it may have learnt these posts, which inflates the scores."
        say(one_line(f"{checkpoint} is not in {folder.path}. {doubt}"))
    experiment.data.view.advise(advice.of(experiment.model.task.advisers))
    return Trained(experiment.trainers.for_scoring(folder.path), experiment.model, experiment.data, labels)


def _settings(folder: RunFolder | None, options_of_fit: list[str], command: str) -> Settings:
    """Let a run be named by the settings that made it, by its folder alone, or by the config in that."""
    if folder is None:
        settings = Settings(options_of_fit, command)
        if not settings.config.run_dir and settings.files and _is_a_runs_config(settings.files[0]):
            settings.config.run_dir = str(settings.files[0].parent)
        return settings
    recorded = look_up(folder, lambda ledger: ledger.config)
    if not recorded:
        raise InputError(f"There is no run in {folder.path}: fit with the same settings first")
    arguments = [*options_of_fit, f"--run_dir={folder.path}"]
    settings = Settings([config_option(recorded), *arguments], command)
    if settings.files:  # the user's own config takes the place of the recorded one
        return Settings(arguments, command)
    return settings


def _is_a_runs_config(path: Path) -> bool:
    return path.name == "config.yaml" and path.with_name(LEDGER).exists()


def _load_latest(experiment: Experiment) -> None:
    folder = experiment.folder
    try:
        saved, weights = saved_model(folder, folder.model)
    except LostFileError as loss:
        # A fit changes its model and its posts, so it gets new ones.
        rebuild_model(folder, loss, Experiment(experiment.settings, folder.path.parent, say=lambda _: None))
        saved, weights = saved_model(folder, folder.model)
    experiment.model.arithmetic = saved.arithmetic
    experiment.model.build(saved.task)
    Detector(experiment.model).load_weights(weights, folder)
