"""One round, as the hooks of one fit."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd
import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from datamodules.randomness import derive_seed, reseed
from rumorsift.energy import Cost
from rumorsift.learner.checkpoints import best_weights, forget_earlier_fits
from rumorsift.learner.checks import estimates
from rumorsift_core.run.questions import Plan
from rumorsift.learner.scoring import needs_a_classifier, pick, signals_for
from rumorsift.learner.cycle import LearnerState
from rumorsift.learner.stopping import stopping_figures
from rumorsift_core.run.answers import has_two_classes
from rumorsift_core.run.facts import Findings, SavedModel
from rumorsift_core.run.ledger import Pick, Prediction
from rumorsift.learner.saved import load_weights
from rumorsift_core.run.scores import save_scores
from rumorsift_core.errors import require
from strategies import Random


class Evaluation(NamedTuple):
    """What the test posts made of a round's model."""

    figures: dict[str, Any]
    predictions: list[Prediction]
    findings: Findings


class Round(Callback):
    """Before a fit it sets the weights and labels. After it, it scores, picks, and commits in one step.

    Args:
        learner: The model, the posts and the record.
        count: How many posts to pick.
        evaluate: What scores the model on test posts, given the ids that it has learnt.
        scores_pool: Whether anything reads the whole pool's scores.
        declined: How many questions have cost budget and brought no label.
    """

    def __init__(
        self,
        learner: LearnerState,
        count: int,
        evaluate: Callable[[Sequence[str]], Evaluation] | None = None,
        scores_pool: bool = True,
        declined: int = 0,
    ) -> None:
        self.learner, self.count, self.evaluate, self.scores_pool = learner, count, evaluate, scores_pool
        self.declined = declined
        self._open, self._is_committed = ExitStack(), False

    @cached_property
    def plan(self) -> Plan:
        """What it works from. That holds still from the first look, although answers may come and go."""
        return self.learner.data.ranks.on_first(lambda: self.learner.questions.plan(self.count))

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        learner, model, data = self.learner, self.learner.model, self.learner.data
        self._open.enter_context(learner.locked())
        learner.register(keep_config=learner.is_stand_in)
        self._open.enter_context(learner.energy.running(trainer))
        self._open.enter_context(data.teaching(self.plan.labels))
        learner.start(trainer)
        learner.energy.start()
        forget_earlier_fits(trainer)
        model.reset()
        if model.warm_start and self.plan.number:
            load_weights(model, data.ranks.on_first(lambda: learner.folder.latest_weights(learner.ledger)))
        reseed(data.seed, "training", self.plan.number)

    def run_without_fit(self, trainer: Trainer) -> None:
        """Be a whole round, for a model that has a source to go by and no label to fit."""
        model = self.learner.model
        try:
            self.setup(trainer, model, "fit")
            self.on_train_end(trainer, model)
        except BaseException as error:
            self.on_exception(trainer, model, error)
            raise
        self.teardown(trainer, model, "fit")

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # This is the last hook in which the model is still on its device.
        learner, model, data, plan = self.learner, self.learner.model, self.learner.data, self.plan
        weights = data.ranks.on_first(lambda: best_weights(trainer))
        if weights:
            load_weights(model, weights)
        is_ready = learner.can_score(plan.labels) or not needs_a_classifier(learner.strategy)
        strategy = learner.strategy if is_ready else Random()
        generator = torch.Generator().manual_seed(derive_seed(data.seed, "query", plan.number))
        reseed(data.seed, "scoring", plan.number)
        scores = known = None
        evaluation = self.evaluate(list(plan.labels)) if self.evaluate else None
        if self.scores_pool:
            probabilities = signals_for(model, data, data.split.pool, set())["probabilities"].cpu()
            scores = pd.DataFrame(probabilities.numpy(), data.split.pool, list(data.classes))
            known = probabilities[scores.index.get_indexer(plan.candidates)]
        count = plan.slots.count(None)
        picked = iter(pick(strategy, model, data, plan.candidates, plan.labels, count, generator, known))
        picks = [next(picked) if check is None else check for check in plan.slots]
        cost = Cost.together(data.ranks.on_each(learner.energy.stop))
        figures = {"round": plan.number, "labels": len(plan.labels), **(evaluation.figures if evaluation else {})}
        figures |= {"positive": model.task.positive, "steps": trainer.global_step, **cost._asdict()}
        if self.declined:
            figures["questions"] = len(plan.labels) + self.declined
        figures["from_source"] = learner.can_score(plan.labels) and not has_two_classes(plan.labels)
        data.ranks.on_first(lambda: self._commit(figures, evaluation, scores, picks, type(strategy).__name__))
        self._is_committed = True

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._open.close()
        require(self._is_committed, "No training started: give each fit a new Trainer, whose limits are above 0")

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.learner.is_registered = False  # so that the next round mends any file that this one left half written
        self._open.close()

    def _commit(
        self,
        figures: dict[str, Any],
        evaluation: Evaluation | None,
        scores: pd.DataFrame | None,
        picks: list[str],
        strategy: str,
    ) -> None:
        """Stage the weights, commit the round, and only then change the visible files."""
        learner, model, plan = self.learner, self.learner.model, self.plan
        ledger, folder, questions = learner.ledger, learner.folder, learner.questions
        guesses, checks, history = dict[str, str](), {}, None
        if scores is not None:
            codes = model.decide(torch.tensor(scores.to_numpy())).numpy()
            predicted = pd.Series(pd.Categorical.from_codes(codes, scores.columns), scores.index)
            stopping, history = stopping_figures(questions, plan, predicted, model.task.positive, learner.basis)
            figures |= stopping | estimates(questions, plan, scores, predicted, model)
            guesses, checks = predicted[picks].to_dict(), scores.loc[list(filter(None, plan.slots))].to_dict("index")
            save_scores(folder.path, scores, predicted, plan.unvouched, figures["from_source"])
        one_class = not ledger.is_benchmark and not learner.can_score(plan.labels)
        recipe = {name: model.hparams[name] for name in model.first_recipe}
        saved = SavedModel(
            **learner.config["model"],
            task=model.task,
            one_class=one_class,
            stand_in=learner.is_stand_in,
            recipe=recipe,
            arithmetic=model.arithmetic,
        )
        earlier = ledger.model
        keeps_earlier = saved.stand_in and earlier and earlier.outranks(saved)
        if not keeps_earlier:
            folder.stage_weights(model, plan.number)
        with ledger.transaction():
            ledger.add_round(figures, picks, strategy)
            ledger.add_picks({id_: Pick(strategy, guesses.get(id_)) for id_ in picks})
            ledger.add_checks(checks)
            ledger.fitted, ledger.history = (plan.entries, learner.basis), history
            ledger.model, ledger.data = earlier if keeps_earlier else saved, learner.sizes
            if evaluation:
                ledger.add_predictions(plan.number, evaluation.predictions)
                ledger.findings = evaluation.findings
        folder.publish(ledger, latest_only=True)
