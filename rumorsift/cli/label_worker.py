"""The part of ``lightning label`` that runs in its worker: from the model's options to the page's learners."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pytorch_lightning.accelerators import MPSAccelerator

from lightning_modules import KernelDetector
from rumorsift import console
from rumorsift.app.messages import Pipes
from rumorsift.app.team import Team
from rumorsift.app.worker.refits import work_for_page
from rumorsift.app.worker.stand_in import StandIn
from rumorsift.cli.own_settings import accelerator_of, describe, of_model, settings_of, table_of
from rumorsift.cli.own_table import OwnTable
from rumorsift.console import say_once
from rumorsift.describing.description import Description
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.learner.scoring import require_needs, unmet_needs
from rumorsift.learner.settings import about_inherited, choices_of, default_strategy
from rumorsift_core.errors import require
from rumorsift_core.run.choices import ENCODER
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import look_up, recorded_identity
from rumorsift_core.run.run import Run
from rumorsift_core.run.table import Habits, PostsTable
from strategies import Strategy


def work(own_table: OwnTable, folder: Path, team: Team, pipes: Pipes) -> None:
    """Be the worker, on the folder that the server locks and fills."""
    work_for_page(partial(PageLearners, own_table, RunFolder(folder, is_locked=True)), team, pipes, own_table.llm)


def print_help(own_table: OwnTable) -> None:
    """Print what an option such as ``--model.help`` asks for."""
    settings_of(own_table)


class PageLearners:
    """Checks the command's settings, which changes no folder. Once open, it makes a learner for any encoder.

    Attributes:
        model_settings: The arguments of the run's own model.
    """

    def __init__(self, own_table: OwnTable, folder: RunFolder) -> None:
        recorded = recorded_identity(folder)
        settings = settings_of(own_table)
        require(settings.config.model.class_path.endswith(".KernelDetector"), "The page needs the KernelDetector")
        settings = settings.following(recorded)
        self.model_settings: dict[str, Any] = settings.config.model.init_args.as_dict()
        self._data = table_of(settings, own_table)
        has_vectors = _will_have_vectors(self._data.table, folder)
        if has_vectors:  # so there is no encoder to wait for
            self.model_settings |= {"encoder": None, "revision": None}
        self._unloaded = self._model_without_download()
        self._unloaded.expect_vectors(has_vectors)

        self._folder = folder
        self._settings = settings
        self._active = settings.build("active")
        self._default_strategy = default_strategy(recorded)
        self._strategy = self._default_strategy
        if own_table.names_strategy:
            self._strategy = self._active.strategy
        require_needs(self._strategy, self._unloaded)
        self._accelerator = accelerator_of(settings)
        if MPSAccelerator.is_available():
            self._accelerator = "cpu"  # the worker's threads share it, and torch crashes if two use Apple's GPU at once

    def open(self, held_out: pd.DataFrame) -> None:
        """Take up the run that the server has filled, whose table has these test and validation posts."""
        with closing(Run(self._folder)) as run:
            habits = Habits.of(run.ledger)
            task = run.ledger.task
            choices = choices_of(self._describe(self._unloaded, self._strategy), self._unloaded)
            run.record_choices(choices | {ENCODER: self.model_settings["encoder"]})
        assert task
        self._data = self._data.with_table(self._data.table.without_posts(held_out).with_habits(habits))
        self._data.target = str(task.target)  # as the server has found it in the table
        inherited = of_model(self._settings.inherited)
        if inherited:
            console.say(about_inherited(inherited))

    def localise(self, posts: pd.DataFrame) -> str:
        """Have the next learners go by the language of these posts, unless one was given, and return it."""
        self._data.language = self._data.language_of(posts)
        return self._data.language

    def make(self, **changes: Any) -> ActiveLearner:
        """Return the run's own learner or, with other settings for its model, one that stands in for it."""
        model = self._model(**changes)
        kind = ActiveLearner
        strategy = self._strategy
        if changes:
            kind = StandIn
            if unmet_needs(strategy, model):
                strategy = self._default_strategy
        learner = kind(
            model,
            self._data,
            strategy,
            run_dir=self._folder,
            audit=self._active.audit,
            settle=self._active.settle,
            trainer={"accelerator": self._accelerator},
            describe=partial(self._describe, model, strategy),
            say=lambda _: None,  # the server has said how the table was read
        )
        learner.cycle.say = say_once
        return learner

    def _model(self, **changes: Any) -> KernelDetector:
        return KernelDetector(**(self.model_settings | changes))

    def _model_without_download(self) -> KernelDetector:
        """Return one that has checked all the other settings. An encoder of auto is not looked for until it is used."""
        if self.model_settings["encoder"] is None:
            return self._model()
        return self._model(encoder="auto")

    def _describe(self, model: KernelDetector, strategy: Strategy) -> Description:
        is_default = strategy is self._default_strategy
        return describe(self._settings, model, self._data, strategy, is_default, self._active.settle)


def _will_have_vectors(table: PostsTable, folder: RunFolder) -> bool:
    """Return whether the run's posts have vectors of their own, once the server has given it this table."""
    if table.vectors.are_dropped:
        return False
    return bool(table.vectors or look_up(folder, lambda ledger: ledger.vector_width))
