"""Rounds under Trainers of their own, for a learner that no user's Trainer drives."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

from lightning_modules.fitting import interruptible, quiet, require_precision
from rumorsift.learner.cycle import Cycle
from rumorsift.learner.round import Round
from rumorsift_core.errors import require

TRAINER = {
    "devices": 1,
    "max_epochs": 10,
    "num_sanity_val_steps": 0,
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


class Fitter:
    """Fits a cycle's model in this process, whenever that is needed.

    Args:
        cycle: The model and its run.
        arguments: Those of each fit's Trainer.

    Attributes:
        count: How many posts a round picks.
    """

    def __init__(self, cycle: Cycle, arguments: Mapping[str, Any]) -> None:
        self.cycle = cycle
        self.count = 20
        self._arguments: dict[str, Any] = {**TRAINER, **arguments}
        self._last_fit: tuple[int, int] | None = None

    @cached_property
    def device(self) -> torch.device:
        return self.new_trainer().strategy.root_device

    @property
    def holds_last_round(self) -> bool:
        """Whether the model in memory is the one that the run last committed."""
        return self._last_fit == self._progress()

    def new_trainer(self, *callbacks: Callback) -> Trainer:
        """Return a Trainer for one fit."""
        arguments = dict(self._arguments)
        # An old callback remembers its fit.
        copies = [copy.deepcopy(callback) for callback in arguments.pop("callbacks", ())]
        with quiet():
            trainer = Trainer(**arguments, callbacks=[*copies, *callbacks])
        require(
            trainer.world_size == 1, "An ActiveLearner fits in one process: for more, use the ActiveLearning callback"
        )
        require_precision(trainer)
        return trainer

    def prepare(self) -> None:
        """Compute the features and start the model, so that the next fit need not."""
        cycle = self.cycle
        with cycle.locked(), quiet():
            cycle.catch_up()
            require(cycle.data.split.pool, "There are no posts yet: add some")
            cycle.start(self.new_trainer())

    def fit(self, is_repeat: bool = False) -> None:
        """Run a round now."""
        cycle = self.cycle
        round_ = Round(cycle, self.count, is_repeat=is_repeat)
        with cycle.locked(), quiet():
            trainer = self.new_trainer(round_)
            if round_.plan.labels:
                with interruptible(trainer):
                    trainer.fit(cycle.model, datamodule=cycle.data)
            else:
                round_.run_without_fit(trainer)
            cycle.model.to(trainer.strategy.root_device)
            self._last_fit = self._progress()

    def catch_up(self) -> bool:
        """Run a round if there is something to learn, or repeat one whose files are lost. Return whether it did."""
        if self.cycle.has_news():
            self.fit()
        elif self.cycle.has_lost_files(needs_scores=True):
            self.fit(is_repeat=True)
        else:
            return False
        return True

    def _progress(self) -> tuple[int, int]:
        return self.cycle.run.ledger.rounds.count(), self.cycle.model.weight_changes
