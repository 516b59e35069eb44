"""One round, as the hooks of one fit."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd
import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from datamodules.base import teaching
from datamodules.randomness import derive_seed, reseed
from rumorsift.energy import together
from rumorsift.learner.checkpoints import best_weights, forget_earlier_fits, require_monitors
from rumorsift.learner.checks import estimates
from rumorsift.learner.cycle import Cycle
from rumorsift.learner.saved import load_weights, weights_of
from rumorsift.learner.scoring import Scorer, needs_a_classifier
from rumorsift.learner.spending import paid_labels
from rumorsift.learner.stopping import stopping_figures
from rumorsift.learner.validation import validation_figures
from rumorsift_core.costs import count_words
from rumorsift_core.errors import LostFileError, require
from rumorsift_core.options import option
from rumorsift_core.run.answers import has_two_classes
from rumorsift_core.run.facts import Findings
from rumorsift_core.run.questions import Plan
from rumorsift_core.run.rounds import Prediction
from rumorsift_core.run.run import Outcome
from rumorsift_core.run.scores import scores_table
from strategies import Random, Strategy

LIMITS = {
    "max_epochs": None,
    "min_epochs": 0,
    "max_steps": -1,
    "limit_train_batches": 1.0,
    "accumulate_grad_batches": 1,
    "gradient_clip_val": None,
}
"""The arguments of a Trainer that decide its steps, each with the value that sets no limit."""


class Evaluation(NamedTuple):
    """What the test posts made of a round's model."""

    figures: dict[str, Any]
    predictions: list[Prediction]
    findings: Findings


Evaluate = Callable[[Scorer, Sequence[str]], Evaluation]
"""Scores a model on the test posts, given the ids that it has learnt."""


def limits_of(trainer: Trainer) -> dict[str, Any]:
    """Return the arguments of a Trainer that decide its steps. A run from Python has no other record of them."""
    return {name: getattr(trainer, name) for name in LIMITS}


class Round(Callback):
    """Before a fit it sets the weights and labels. After it, it scores and picks, and the run commits in one step.

    Args:
        cycle: The model, the posts and the run.
        count: How many posts to pick.
        evaluate: What scores the model on test posts, if there are any.
        scores_pool: Whether anything reads the whole pool's scores.
        declined: The posts whose questions have cost budget and brought no label.
        is_repeat: Whether it is the last round once more, to make its lost files again.
    """

    def __init__(
        self,
        cycle: Cycle,
        count: int,
        evaluate: Evaluate | None = None,
        scores_pool: bool = True,
        declined: Sequence[str] = (),
        is_repeat: bool = False,
    ) -> None:
        self.cycle = cycle
        self.count = count
        self.evaluate = evaluate
        self.scores_pool = scores_pool
        self.declined = declined
        self.is_repeat = is_repeat
        self._held = ExitStack()
        self._is_committed = False

    @cached_property
    def plan(self) -> Plan:
        """What it works from. That holds still from the first look, although answers may come and go."""
        plan = self.cycle.ranks.on_first(lambda: self.cycle.run.questions.plan(self.count))
        if self.is_repeat:
            return plan._replace(number=plan.number - 1)
        return plan

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        cycle = self.cycle
        view = cycle.data.view
        self._held.enter_context(cycle.locked())
        cycle.record_settings()
        self._held.enter_context(cycle.energy.running(trainer))
        data = getattr(trainer, "datamodule", None) or cycle.data
        self._held.enter_context(teaching(data, view, self.plan.labels))
        self._asked = [*cycle.ranks.on_first(lambda: paid_labels(cycle.run.questions)), *self.declined]
        cycle.start(trainer)
        cycle.energy.start()
        forget_earlier_fits(trainer)
        cycle.model.reset()
        if cycle.model.warm_start and self.plan.number:
            self._start_warm(trainer)
        reseed(view.seed, "training", self.plan.number)

    def run_without_fit(self, trainer: Trainer) -> None:
        """Be a whole round, for a model that has a source to go by and no label to fit."""
        model = self.cycle.model
        try:
            self.setup(trainer, model, "fit")
            self.on_train_end(trainer, model)
        except BaseException as error:
            self.on_exception(trainer, model, error)
            raise
        self.teardown(trainer, model, "fit")

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # This is the last hook in which the model is still on its device.
        cycle = self.cycle
        plan = self.plan
        view = cycle.data.view
        self._settle_weights(trainer)
        scorer = Scorer(cycle.model, view, trainer)
        reseed(view.seed, "validation", plan.number)
        validation = validation_figures(scorer)
        if trainer.global_step:
            require_monitors(trainer, validation)
        reseed(view.seed, "scoring", plan.number)  # so nothing that follows depends on what validation has drawn
        evaluation = Evaluation({}, [], Findings())
        if self.evaluate:
            evaluation = self.evaluate(scorer, list(plan.labels))
        scores = None
        if self.scores_pool:
            probabilities = scorer.signals(view.split.pool, set())["probabilities"].cpu()
            scores = pd.DataFrame(probabilities.numpy(), view.split.pool, view.task.classes)
        picks = self._pick(scorer, scores)
        figures = self._figures(trainer, evaluation.figures | validation)
        cycle.ranks.on_first(lambda: cycle.run.commit(self._outcome(figures, evaluation, scores, picks)))
        self._is_committed = True

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._held.close()
        require(self._is_committed, "No training started: give each fit a new Trainer, whose limits are above 0")

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.cycle.is_recorded = False  # so that the next round mends any file that this one left half written
        self._held.close()

    @property
    def _strategy(self) -> Strategy:
        strategy = self.cycle.strategy
        labels = self.plan.labels
        if needs_a_classifier(strategy) and (self.cycle.doubts_advice(labels) or not self.cycle.can_score(labels)):
            return Random()
        return strategy

    def _settle_weights(self, trainer: Trainer) -> None:
        """Give the model the weights that are to score, where those are not the ones that the fit ended with."""
        cycle = self.cycle
        if self.is_repeat and cycle.model.warm_start and not cycle.has_lost_files(needs_scores=False):
            cycle.load_last_weights(trainer)  # the fit began with them, and so has gone past them
            return
        if self.is_repeat and cycle.settings.is_simulation:
            cycle.ranks.on_first(lambda: self._require_same_fit(trainer))
        weights = cycle.ranks.on_first(lambda: best_weights(trainer))
        if weights:
            load_weights(cycle.model, weights)

    def _require_same_fit(self, trainer: Trainer) -> None:
        """A model that was trained otherwise would not be the one that the run's figures are of."""
        if trainer.global_step != self.cycle.run.ledger.rounds.last()["steps"]:
            raise LostFileError(
                f"The model in {self.cycle.folder.path} is lost, and this Trainer does not repeat its last round: "
                "fit with the one that made the run"
            )

    def _start_warm(self, trainer: Trainer) -> None:
        cycle = self.cycle
        if cycle.has_lost_files(needs_scores=False):
            lost = f"The last round's weights in {cycle.folder.path} are lost, and model.warm_start goes on from them"
            if cycle.settings.is_simulation:
                raise LostFileError(f"{lost}: restore them, or give another {option('run_dir')}")
            cycle.say(f"{lost}. This round learns all the labels from its starting weights instead.")
        else:
            cycle.load_last_weights(trainer)

    def _pick(self, scorer: Scorer, scores: pd.DataFrame | None) -> list[str]:
        """Return the posts to ask about next: the plan's random checks, and the strategy's picks between them."""
        plan = self.plan
        probabilities = None
        if self.cycle.doubts_advice(plan.labels):
            probabilities = self.cycle.even_odds(len(plan.candidates))
        elif scores is not None:
            probabilities = torch.from_numpy(scores.to_numpy()[scores.index.get_indexer(plan.candidates)])
        generator = torch.Generator().manual_seed(derive_seed(scorer.view.seed, "query", plan.number))
        count = plan.slots.count(None)
        picked = iter(scorer.pick(self._strategy, plan.candidates, plan.labels, count, generator, probabilities))
        return [check or next(picked) for check in plan.slots]

    def _figures(self, trainer: Trainer, scores: dict[str, Any]) -> dict[str, Any]:
        cycle = self.cycle
        labels = self.plan.labels
        cost = together(cycle.ranks.on_each(cycle.energy.stop))
        figures = {
            "round": self.plan.number,
            "labels": len(labels),
            **scores,
            "asked": len(self._asked),
            "words": count_words(cycle.data.view.texts(self._asked)),
            "positive": cycle.model.task.positive,
            "steps": trainer.global_step,
            "limits": limits_of(trainer),
            **cost._asdict(),
            "from_source": cycle.can_score(labels) and not has_two_classes(labels),
        }
        if figures["from_source"] and cycle.model.takes_advice and cycle.data.view.advice:
            figures["from_advice"] = True
        if self.declined:
            figures["questions"] = len(labels) + len(self.declined)
        return figures

    def _outcome(
        self, figures: dict[str, Any], evaluation: Evaluation, scores: pd.DataFrame | None, picks: list[str]
    ) -> Outcome:
        cycle = self.cycle
        outcome = Outcome(
            figures=figures,
            entries=self.plan.entries,
            basis=cycle.basis,
            sizes=cycle.sizes,
            model=cycle.model_to_save(self.plan.labels),
            weights=weights_of(cycle.model),
            strategy=type(self._strategy).__name__,
            picks=dict.fromkeys(picks),
            scores=None,
            checks={},
            guesses=[],
            predictions=evaluation.predictions,
            findings=evaluation.findings,
        )
        if scores is None:
            return outcome
        return self._with_scores(outcome, scores)

    def _with_scores(self, outcome: Outcome, scores: pd.DataFrame) -> Outcome:
        """Add all that follows from the pool's probabilities: its classes, the estimates, and whether to stop."""
        model = self.cycle.model
        run = self.cycle.run
        plan = self.plan
        codes = model.decide(torch.tensor(scores.to_numpy())).numpy()
        predicted = pd.Series(pd.Categorical.from_codes(codes, scores.columns), scores.index)
        earlier = []
        if outcome.basis.matches_but_for_advice(run.ledger.basis):
            earlier = run.ledger.guesses
        stopping, guesses = stopping_figures(run.questions, plan, predicted, model.task.positive, earlier)
        return outcome._replace(
            figures=outcome.figures | stopping | estimates(run.questions, plan, scores, predicted, model),
            picks=predicted[list(outcome.picks)].to_dict(),
            scores=scores_table(scores, predicted, plan.unvouched, outcome.figures["from_source"]),
            checks=scores.loc[list(filter(None, plan.slots))].to_dict("index"),
            guesses=guesses,
        )
