"""Rank 0's part in a run: the folder, the ledger, the test labels and the oracle."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from datamodules.errors import require
from lightning_modules import PostClassifier
from rumorsift.assessment.checks import estimates
from rumorsift.assessment.estimates import in_words
from rumorsift.assessment.examiner import Examiner
from rumorsift.assessment.stopping import Progress
from rumorsift.labelling.experiment import Experiment, Plan
from rumorsift.labelling.oracles import Assignment
from rumorsift.store.identity import Identity
from rumorsift.store.ledger import Ledger, Prediction, Round
from rumorsift.store.scores import save_scores
from rumorsift.tracking.energy import Cost

if TYPE_CHECKING:
    from rumorsift.loop.setup import Setup


class Outcome(NamedTuple):
    """What the ranks made of a round.

    Attributes:
        model: The fitted model.
        steps: The optimiser steps that it took.
        cost: What it cost.
        test: The test posts' ``[T, C]`` probabilities, if there are any.
        scores: The pool's probabilities by id and class, if anything reads them.
        picks: The posts to ask about next.
        strategy: The name of what picked them.
    """

    model: PostClassifier
    steps: int
    cost: Cost
    test: Tensor | None
    scores: pd.DataFrame | None
    picks: list[str]
    strategy: str


class Keeper:
    """Checks that the folder is this run's, brings its files up to date, and makes every later change to it."""

    def __init__(self, setup: "Setup", ledger: Ledger, say: Callable[[str], None]) -> None:
        self.setup, self.ledger, self.say = setup, ledger, say
        data, active, split, folder = setup.data, setup.active, setup.data.split, setup.folder
        if ledger.entries() and split.test:
            require(ledger["data"]["test"], f"{folder.path} holds a person's labels: give another --run_dir")
            setup.identity.require_same(Identity(**ledger["identity"]), folder.path)
        basis = "" if split.test else f"{setup.identity.hash} {setup.task.classes} {setup.task.positive}"
        self.experiment = Experiment(
            ledger, split.pool, data.classes, setup.schedule, active.audit, active.settle, basis
        )
        self.examiner = Examiner(data, setup.hidden_labels) if split.test else None
        # A smaller budget would not repeat the rounds on record.
        if setup.schedule.budget >= self.experiment.spent or not split.test:
            ledger.update(
                identity=vars(setup.identity),
                config=setup.config,
                budget=setup.schedule.budget,
                data={"name": setup.name, "event": split.target_size, "pool": len(split.pool), "test": len(split.test)},
                **({"task": vars(setup.task)} if split.test else {}),
            )
        folder.publish(ledger)
        if active.settle and not active.audit:
            say("Nothing settles without an estimate, so active.settle has no effect: set active.audit to 0.2, say.")

    def meet_oracle(self) -> None:
        """Tell the oracle what it is to do, and take any answers that it has ready."""
        setup, oracle = self.setup, self.setup.oracle
        truth = {id_: setup.hidden_labels[id_] for id_ in self.experiment.pool if id_ in setup.hidden_labels}
        texts, seed = setup.data.posts["text"], setup.settings.seed
        oracle.begin(Assignment(self.experiment, texts, truth, setup.folder.path, seed, self.say))

    def next_plan(self) -> Plan | None:
        """Put the waiting posts to the oracle, unless its last answers have yet to be learnt, and plan a round."""
        experiment, oracle = self.experiment, self.setup.oracle
        if not experiment.has_news and (ids := experiment.propose()):
            experiment.record(oracle.answer(ids), oracle.who)
        return experiment.plan()

    def commit(self, plan: Plan, outcome: Outcome) -> None:
        """Stage the weights, commit the round, and only then change the visible files."""
        setup, model, scores = self.setup, outcome.model, outcome.scores
        figures: dict[str, Any] = {}
        facts: dict[str, Any] = {"model": setup.config["model"] | {"task": vars(setup.task)}}
        if not self.examiner and len(set(plan.labels.values())) < 2:
            facts["model"]["one_class"] = True
        predictions, checks = list[Prediction](), {}
        if self.examiner and outcome.test is not None:
            predictions, figures = self.examiner.mark(model, outcome.test, plan.labels)
            facts["findings"] = self.examiner.findings(model)
        if scores is not None:
            codes = model.decide(torch.tensor(scores.to_numpy())).numpy()
            predicted = pd.Series(pd.Categorical.from_codes(codes, scores.columns), scores.index)
            progress = Progress(self.ledger["history"], self.experiment.basis)
            asked = [id_ for id_ in self.experiment.asked if id_ in plan.labels]
            figures |= progress.update(predicted, plan.labels, asked, outcome.picks, setup.task.positive)
            figures |= estimates(self.experiment, plan, scores, predicted, setup.task.positive_index)
            facts["history"] = progress.saved
            checks = scores.loc[[id_ for id_ in plan.slots if id_ is not None]].to_dict("index")
            if not self.examiner:
                save_scores(setup.folder.path, scores, predicted, plan.unvouched)
        setup.folder.stage_weights(model, plan.number)
        result = Round(
            figures, outcome.steps, outcome.cost, predictions, outcome.picks, outcome.strategy, checks, facts
        )
        self.experiment.commit(plan, result)
        setup.folder.publish(self.ledger, latest_only=True)

    def conclude(self) -> None:
        """Say why the run ends here, or what it waits for."""
        experiment, last = self.experiment, self.ledger.last_round()
        reason = experiment.reason_to_stop()
        self.ledger.update(stopped=reason)
        if last and self.setup.active.audit:
            self.say(in_words(last))
        if reason:
            self.say(f"Stopped at {len(experiment.labels)} labels: {reason}. {last['basis'] if last else ''}")
        else:
            self.say(self.setup.oracle.instructions)
