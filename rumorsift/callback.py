"""Active learning between plain fits: a learner, an oracle and a schedule."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from typing import Any

import pandas as pd
from pytorch_lightning import Callback, LightningModule, Trainer

from datamodules.base import PostsDataModule, teaching
from datamodules.corpora import Table
from lightning_modules import PostClassifier
from lightning_modules.base import ready_for
from lightning_modules.internals import start_logging_at
from rumorsift import console
from rumorsift.describing.description import Description
from rumorsift.describing.kinds import require_kind
from rumorsift.energy import Energy
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.learner.advising import Adviser
from rumorsift.learner.round import Round
from rumorsift.learner.scoring import require_needs
from rumorsift.oracles.base import Oracle
from rumorsift.oracles.budget import Budget
from rumorsift.oracles.evaluator import Evaluator
from rumorsift.oracles.files import FileOracle
from rumorsift.oracles.interview import Interview
from rumorsift.oracles.llm.adviser import LLM
from rumorsift.oracles.llm.oracle import LLMOracle, as_oracle
from rumorsift.oracles.schedule import Amount, Schedule, check_amount
from rumorsift.oracles.simulation import SimulatedOracle
from rumorsift_core.arguments import defaults_of
from rumorsift_core.costs import Rates
from rumorsift_core.errors import require
from rumorsift_core.figures import COLUMNS
from rumorsift_core.run.estimates import in_words
from rumorsift_core.run.finding import habits_for, holds_a_persons_labels
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.questions import Asking
from rumorsift_core.run.scores import has_lost_its_advice
from strategies import Entropy, Strategy

ENTROPY = Entropy()
SIMULATED = SimulatedOracle()
NO_RATES = Rates()
RECORDED = ("strategy", "oracle", "initial", "step", "budget", "audit", "settle")


class ActiveLearning(Callback):
    """A callback that makes each fit a round of active learning.

    The model learns the labels so far, the test posts are scored, and the oracle labels the next picks.

    In ``initial``, ``step`` and ``budget``, a whole number counts posts, and a fraction is a share of the target event.
    So 1 is one post, and 1.0 is all of them.

    Args:
        strategy: How to pick the posts to label.
        oracle: What answers the questions. The default simulates a person, but a table with unlabelled posts gets a
            FileOracle. It may be an ``LLM``.
        initial: The first labels, drawn at random. With 0, a strategy that needs no classifier picks them too.
        step: The labels added in each round.
        budget: The labels to stop at, the first ones included, or their cost: "5000 words", "600 seconds" or
            "20 money". A question that a program declines counts too. A larger budget continues a run.
        audit: The share of later labels that are drawn at random, to estimate the accuracy without test posts.
        settle: Stop once the predictions agree this well (Cohen's kappa) with those of 50 questions before, and
            the questions turn up little misinformation that was not flagged. It needs an audit above 0.
        rates: What labelling costs in seconds and in money, which a budget in either needs.
        adviser: An ``LLM`` to ask for advice, before the first round and after each.
        run_dir: The folder that keeps the run, from which the same code resumes. With none, nothing is kept.
        energy: An ``Energy`` that measures each round. Without one, only the time is measured.
        describe: A function that returns the settings to record for the run. By default they are taken from the
            objects.
        say: A function that is called with each message for the user.
    """

    learner: ActiveLearner

    def __init__(
        self,
        strategy: Strategy = ENTROPY,
        oracle: Oracle | LLM = SIMULATED,
        initial: Amount = 0.1,
        step: Amount = 0.05,
        budget: Amount | str = 0.5,
        audit: float = 0.0,
        settle: float | None = None,
        *,
        rates: Rates = NO_RATES,
        adviser: Adviser | None = None,
        run_dir: str | Path | None = None,
        energy: Energy | None = None,
        describe: Callable[[], Description] | None = None,
        say: Callable[[str], None] = console.say,
    ) -> None:
        require_kind(strategy, Strategy, "strategy")
        check_amount("active.initial", initial, may_be_none=True)
        check_amount("active.step", step)
        require(isinstance(rates, Rates), f"rates must be a Rates, such as Rates(seconds_per_word=0.3), not {rates!r}")
        if isinstance(budget, str):
            Budget.read(budget, rates)  # which refuses what it cannot read
        else:
            check_amount("active.budget", budget)
        Asking(audit, settle)  # which refuses a share that is out of range
        self.strategy = strategy
        if isinstance(oracle, LLM):
            oracle = as_oracle(oracle, has_adviser=adviser is not None)
        self.oracle = oracle
        if oracle is SIMULATED:  # an oracle belongs to one run
            self.oracle = SimulatedOracle()
        self.initial = initial
        self.step = step
        self.budget = budget
        self.rates = rates
        self.audit = audit
        self.settle = settle
        self.adviser = adviser
        self.run_dir = run_dir
        self.energy = energy
        self.describe = describe
        self.say = say
        self.done = False
        """Whether the run has ended, or is waiting for a person's answers."""
        self._figures: list[dict[str, Any]] = []
        self._round: Round | None = None
        self._held = ExitStack()

    @property
    def rounds(self) -> pd.DataFrame:
        """The rounds so far, as in ``rounds.csv``."""
        return pd.DataFrame(self._figures, columns=list(COLUMNS)).apply(pd.to_numeric)

    def check(self, model: PostClassifier, data: PostsDataModule) -> None:
        """Refuse a strategy or a budget that does not suit this model and its loaded posts."""
        ready_for(model, data)
        require_needs(self.strategy, model, data.positive is not None)
        schedule, _ = self._limits(data)
        if isinstance(self.oracle, LLMOracle):
            self.oracle.check(schedule.budget)

    def open(self, model: PostClassifier, data: PostsDataModule, trainer: Trainer) -> None:
        """Open the run and get its first labels. The first fit does this, unless it has been done."""
        self._given = (model, data)
        self.learner = self._open_learner(model, data, _is_trial(trainer))
        cycle = self.learner.cycle
        self.schedule, budget = self._limits(cycle.data)
        self._interview = Interview(self.learner, self.oracle, self.schedule, budget)
        self._evaluator = Evaluator(cycle.data) if cycle.data.split.test else None
        if self.settle and not self.audit:
            cycle.say("active.settle has no effect without random checks. To turn them on, set active.audit to 0.2.")
        with cycle.locked():
            earlier_work = cycle.ranks.on_first(self._interview.work_done)
            # A smaller budget would not repeat a benchmark's rounds on record.
            cycle.record_settings(keep_earlier=cycle.ranks.on_first(self._interview.is_benchmark_past_budget))
            cycle.ranks.on_first(self._interview.begin)
            cycle.consult()
            if not self._has_labels():
                self._pick_first(trainer)
            self._ask()
            if self.done and cycle.ranks.on_first(lambda: self._interview.has_long_ended(earlier_work)):
                cycle.say(f"Nothing ran, as the run in {cycle.folder.path} had already ended.")

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "fit":
            return
        require_kind(pl_module, PostClassifier, "model")
        data = getattr(trainer, "datamodule", None)
        require(isinstance(data, PostsDataModule), "ActiveLearning needs its posts as fit's datamodule")
        assert isinstance(pl_module, PostClassifier) and data
        if not hasattr(self, "learner"):
            self.open(pl_module, data, trainer)
        require(self._given == (pl_module, data), "Give each fit the same model and DataModule")
        cycle = self.learner.cycle
        if self.done:
            trainer.limit_train_batches = 0  # which skips the fit
            if self._figures:
                self._held.enter_context(teaching(data, cycle.data.view, {}))
                cycle.restore(trainer)
            return
        count, declined = cycle.ranks.on_first(lambda: (self._interview.next_batch(), self._interview.declined))
        self._round = Round(cycle, count, self._evaluator, self._scores_pool, declined, is_repeat=not cycle.has_news())
        self._round.setup(trainer, pl_module, stage)
        start_logging_at(trainer, self._steps)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._round:
            self._round.on_train_end(trainer, pl_module)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._held.close()
        finished = self._round
        if finished is None:
            return
        self._round = None
        finished.teardown(trainer, pl_module, stage)
        with self.learner.cycle.locked():
            self._ask(_is_trial(trainer))
        if not finished.is_repeat:
            for logger in trainer.loggers:
                logger.log_metrics(console.as_metrics(self._figures[-1]), step=self._steps)
                logger.save()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._held.close()
        if self._round:
            self._round.on_exception(trainer, pl_module, exception)
            self._round = None

    def conclusion(self) -> list[str]:
        """Return why the run ended, or which answers it is waiting for. Call it on rank 0 only."""
        lines = [llm.usage for llm in self.llms if llm.calls]
        ledger = self.learner.run.ledger
        last = ledger.rounds.last()
        if last and self.audit and not has_lost_its_advice(ledger):
            lines.append(in_words(last))
        return [*lines, *self._interview.conclusion()]

    @property
    def llms(self) -> list[LLM]:
        """The LLMs that it asks, the adviser first."""
        parts = [self.adviser]
        if isinstance(self.oracle, LLMOracle):
            parts.append(self.oracle.llm)
        return [part for part in dict.fromkeys(parts) if isinstance(part, LLM)]

    @property
    def _steps(self) -> int:
        return sum(row["steps"] for row in self._figures)

    @property
    def _scores_pool(self) -> bool:
        has_budget = self.adviser and self.adviser.budget is not None  # which is spent by the scores
        return bool(self.audit or self.settle or has_budget or not self.learner.data.snapshot.is_labelled)

    def _has_labels(self) -> bool:
        return self.learner.cycle.ranks.on_first(lambda: bool(self.learner.run.questions.labels))

    def _limits(self, data: PostsDataModule) -> tuple[Schedule, Budget]:
        """Return the label counts of the rounds, and what may be spent on them."""
        if not isinstance(self.budget, str):
            schedule = self._schedule(self.budget, data)
            return schedule, Budget(Fraction(schedule.budget))
        budget = Budget.read(self.budget, self.rates)
        texts = data.view.texts(data.split.pool)
        if self.initial:
            first = self._schedule(1.0, data).after(0)
            budget.require_first_labels(texts[:first])
        most = budget.most_posts(texts)
        require(most or not texts, f"active.budget ({self.budget}) does not pay for a single post")
        return self._schedule(most, data), budget

    def _schedule(self, most: Amount, data: PostsDataModule) -> Schedule:
        split = data.split
        return Schedule.of(self.initial, self.step, most, split.target_size, len(split.pool), self.oracle.is_person)

    def _open_learner(self, model: PostClassifier, data: PostsDataModule, is_trial: bool) -> ActiveLearner:
        run_dir = None if is_trial else self.run_dir
        if run_dir:
            data = as_its_run_reads(data, run_dir, Path(run_dir).parent)
        data.load(model.uses_source, is_new_run=True)
        hide_labels = can_hide_labels(data, run_dir)
        if not hide_labels and type(self.oracle) is SimulatedOracle and not self.oracle.error_rate:
            self.oracle = FileOracle()
        require(self.run_dir or not self.oracle.is_person, "A person's answers need a folder: give a run_dir")
        self.check(model, data)

        def describe() -> Description:
            active = {name: getattr(self, name) for name in RECORDED} | {"rates": asdict(self.rates)}
            description = Description.of(model, data, active, defaults_of(ActiveLearning))
            if self.llms:
                return description.with_llm(self.llms[0].settings)
            return description

        return ActiveLearner(
            model,
            data,
            self.strategy,
            adviser=self.adviser,
            run_dir=run_dir,
            audit=self.audit,
            settle=self.settle,
            energy=self.energy,
            describe=self.describe or describe,
            say=self.say,
            hide_labels=hide_labels,
            is_simulation=hide_labels and not self.oracle.is_person,
        )

    def _pick_first(self, trainer: Trainer) -> None:
        cycle = self.learner.cycle
        count = self.schedule.after(0)
        if not self.oracle.is_person:  # a start that fails must not tie the folder to these settings
            cycle.start(trainer)
        if self.initial:  # they are random
            cycle.pick_first(count, None)
            count = 0
        else:
            cycle.pick_first(count, lambda: trainer)
        if cycle.has_news():
            Round(cycle, count, self._evaluator).run_without_fit(trainer)
        elif cycle.has_lost_files(needs_scores=True):
            Round(cycle, count, self._evaluator, is_repeat=True).run_without_fit(trainer)

    def _ask(self, is_trial: bool = False) -> None:
        """Put the waiting posts to the oracle, unless its last answers have yet to be learnt."""
        cycle = self.learner.cycle
        if not is_trial and not cycle.has_news():
            cycle.ranks.on_first(self._interview.ask)
            cycle.consult()
        has_work = cycle.has_news() or cycle.has_lost_files(self._scores_pool)
        self.done = is_trial or not has_work or not self._has_labels()
        self._figures += cycle.ranks.on_first(lambda: cycle.run.ledger.rounds.figures(len(self._figures)))
        cycle.ranks.on_first(lambda: self._interview.record_progress(self.done))


def as_its_run_reads(data: PostsDataModule, run_dir: str | Path | None, root: Path) -> PostsDataModule:
    """Return a Table with the encoding, the classes and the columns of labels that its run has, if it has one yet."""
    if not isinstance(data, Table):
        return data
    habits = habits_for(data.table, run_dir, root)
    if habits == data.table.habits:
        return data
    return data.with_table(data.table.with_habits(habits))


def can_hide_labels(data: PostsDataModule, run_dir: str | Path | None) -> bool:
    """Return whether loaded posts have every label, and are not those of a folder that a person has labelled."""
    return data.snapshot.is_labelled and not (run_dir and holds_a_persons_labels(RunFolder(run_dir)))


def _is_trial(trainer: Trainer) -> bool:
    return bool(getattr(trainer, "fast_dev_run", False))
