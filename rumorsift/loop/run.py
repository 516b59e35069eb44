"""One experiment, from its settings to its report."""

import copy
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from torch import Tensor

from datamodules.corpora import Table
from datamodules.errors import require
from datamodules.storage import saving
from rumorsift import console
from rumorsift.cluster import ranks
from rumorsift.labelling.enrolment import Enrolment, enrol
from rumorsift.labelling.experiment import Plan
from rumorsift.loop.callback import Context
from rumorsift.loop.keeper import Keeper
from rumorsift.loop.memo import Memo
from rumorsift.loop.randomness import reseed
from rumorsift.loop.setup import Setup
from rumorsift.loop.start import Start, add_features, make_start, prepare_columns, training_batches
from rumorsift.reports.single import write_run_report
from rumorsift.settings import Settings
from rumorsift.store.ledger import Ledger
from rumorsift.store.model import load_weights
from rumorsift.store.scores import NO_SCORES, write_scores


class Run(Setup):
    """The loop of fits. Every rank goes through it, and rank 0 alone has the ledger.

    Args:
        settings: The parsed settings.
        memo: Work to share with other runs.
        root: Where its folder goes, unless the settings name one.
        say: Where its notes and table go.
        data: A table that has been read already, all of whose posts are for a person to label.
    """

    keeper: Keeper

    def __init__(
        self,
        settings: Settings,
        memo: Memo | None = None,
        root: Path = Path("runs"),
        say: Callable[[str], None] = console.say,
        data: Table | None = None,
    ) -> None:
        super().__init__(settings, memo or Memo(), root, data)
        self.say = say
        self._log_rounds: Callable[[], None] = lambda: None

    def fit(self, finish: Callable[["Run"], None] = lambda run: None) -> bool:
        """Run the rounds that remain, call ``finish`` on rank 0, and write the report. Return whether any remained."""
        self.trainers.join()
        with ExitStack() as stack:
            stack.enter_context(self.energy.running(self.trainers.devices_to_meter))
            enrolment = ranks.on_first(lambda: self._lock(stack))
            if enrolment:
                self.admit(enrolment)
            has_work = ranks.on_first(lambda: self._begin(stack))
            start = self.memo.get("start", self.identity.start_key, lambda: make_start(self)) if has_work else None
            ranks.on_first(lambda: self._announce(start))
            while (plan := ranks.on_first(lambda: self.keeper.next_plan())) and start:
                self.fit_round(start, plan)
                ranks.on_first(self._show_round)
            ranks.on_first(lambda: self._end(finish))
        return start is not None

    def admit(self, enrolment: Enrolment) -> None:
        """Give a table's posts and classes the names that they have in the ledger."""
        assert isinstance(self.data, Table)
        posts, self.notes = enrolment.apply(self.data)
        self.divide(posts, hold_out=False)

    def fit_round(self, start: Start, plan: Plan) -> None:
        """Fit a copy of the starting model with a new Trainer, whose callback ends the round."""
        self.energy.start()
        data, model, keeper = self.data, copy.deepcopy(start.model), None if ranks.rank() else self.keeper
        data.columns = start.columns
        if model.warm_start and plan.number:
            load_weights(model, ranks.on_first(lambda: self.folder.latest_weights(self.keeper.ledger)))
        reseed(self.settings.seed, "training", plan.number)
        ids = list(plan.labels) * model.target_repeats + (data.split.source if model.trains_on_source else [])
        batches = training_batches(self, ids, data.given_labels | plan.labels, plan.unlabelled, plan.number)
        # Every rank scores all of these, so that all agree on stopping early.
        validation = data.batches(data.split.validation, model.scoring_batch_size, data.given_labels)
        self.active.context = Context(plan, data, keeper, self.energy, self.settings.seed)
        with saving(folder := self.folder.path / f"round-{plan.number}"):  # Lightning's checkpoints and logs
            self.trainers.fit(model, batches, validation or None, self.active, folder)
        require(not keeper or keeper.experiment.round > plan.number, "The trainer's settings let no training start")

    def restore(self, weights: Mapping[str, Tensor]) -> None:
        """Give the model trained weights, and the data the columns that it reads."""
        add_features(self, shared=False)
        self.model.build(self.task)
        load_weights(self.model, weights)
        prepare_columns(self)

    def _lock(self, stack: ExitStack) -> Enrolment | None:
        self._ledger: Ledger = stack.enter_context(self.folder.writing())
        return None if self.data.split.test else enrol(self._ledger, self.data)

    def _begin(self, stack: ExitStack) -> bool:
        """Open the record, and return whether a model will be needed."""
        ledger, split = self._ledger, self.data.split
        self.keeper = Keeper(self, ledger, self.say)
        self.say(f"{self.name}: {len(split.pool)} pool, {len(split.test)} test and {len(split.source)} source posts.")
        for note in (*self.notes, *self.model_notes):
            self.say(note)
        self.keeper.meet_oracle()
        logging = self.wandb.logging(ledger, self.folder.path, self.data.posts["text"], self.trainers.loggers)
        self._log_rounds = stack.enter_context(logging)
        experiment = self.keeper.experiment
        return experiment.has_news or bool(experiment.propose() and not self.oracle.is_person)

    def _announce(self, start: Start | None) -> None:
        ledger = self._ledger
        if start:
            for note in start.notes:
                self.say(note)
            ledger.update(notes=[*self.notes, *self.model_notes, *start.notes], stopped=None)
            if ledger["setup"] is None or not ledger.round_count():
                ledger.update(setup={stage: cost._asdict() for stage, cost in start.costs.items()})
        if self.data.split.test and (start or ledger.round_count()):
            self.say(console.table_header())
            for row in ledger.rounds():
                self.say(console.table_row(row))

    def _show_round(self) -> None:
        if self.data.split.test:
            self.say(console.table_row(self._ledger.last_round() or {}))
        self._log_rounds()

    def _end(self, finish: Callable[["Run"], None]) -> None:
        self.keeper.conclude()
        if self._ledger.round_count():
            finish(self)
            write_run_report(self._ledger, self.folder.report)
            if isinstance(self.data, Table) and not self.data.split.test:
                if len(set(self.keeper.experiment.labels.values())) > 1:
                    self.say(f"Every post's score: {write_scores(self.folder.path, self.data, self._ledger)}")
                else:
                    self.say(f"{NO_SCORES}.")
