"""Active learning between plain fits: a learner, an oracle and a schedule."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from pytorch_lightning import Callback, LightningModule, Trainer

from datamodules.base import PostsDataModule
from lightning_modules import PostClassifier
from lightning_modules.internals import start_logging_at
from rumorsift import console
from rumorsift.energy import Energy
from rumorsift.learner.active_learner import ActiveLearner, check_shares
from rumorsift.learner.round import Round
from rumorsift.learner.scoring import require_needs
from rumorsift_core.run.estimates import in_words
from rumorsift.oracles.base import Oracle
from rumorsift.oracles.files import FileOracle
from rumorsift.oracles.schedule import Amount, Schedule, check_amount
from rumorsift.oracles.simulation import Evaluator, SimulatedOracle
from rumorsift.describing.description import Description
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.finding import recall_run
from rumorsift_core.errors import require
from strategies import Entropy, Strategy

ENTROPY, SIMULATED = Entropy(), SimulatedOracle()


class ActiveLearning(Callback):
    """A callback that makes each fit a round of active learning.

    The model learns the labels so far, the test posts are scored, and the oracle labels the next picks.

    In ``initial``, ``step`` and ``budget``, a whole number counts posts, and a fraction is a share of the target event.
    So 1 is one post, and 1.0 is all of them.

    Args:
        strategy: How to pick the posts to label.
        oracle: What answers the questions. The default simulates a person, but a table with unlabelled posts gets a
            FileOracle.
        initial: The first labels, drawn at random. With 0, a strategy that needs no classifier picks them too.
        step: The labels added in each round.
        budget: The labels to stop at, the first ones included. A question that a program declines counts too. A larger
            budget continues a run.
        audit: The share of later labels that are drawn at random, to estimate the accuracy without test posts.
        settle: Stop once the predictions agree this well (Cohen's kappa) with those of 50 questions before, and
            the questions turn up little misinformation that was not flagged. It needs an audit above 0.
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
        oracle: Oracle = SIMULATED,
        initial: Amount = 0.1,
        step: Amount = 0.05,
        budget: Amount = 0.5,
        audit: float = 0.0,
        settle: float | None = None,
        *,
        run_dir: str | Path | None = None,
        energy: Energy | None = None,
        describe: Callable[[], Description] | None = None,
        say: Callable[[str], None] = console.say,
    ) -> None:
        for name, amount in (("initial", initial), ("step", step), ("budget", budget)):
            check_amount(f"active.{name}", amount, may_be_none=name == "initial")
        check_shares(audit, settle)
        self.strategy, self.oracle = strategy, SimulatedOracle() if oracle is SIMULATED else oracle
        self.initial, self.step, self.budget, self.audit, self.settle = initial, step, budget, audit, settle
        self.run_dir, self.energy, self.describe, self.say = run_dir, energy, describe, say
        self.done = False
        """Whether the run has ended, or is waiting for a person's answers."""
        self._figures: list[dict[str, Any]] = []
        self._round: Round | None = None

    @property
    def rounds(self) -> pd.DataFrame:
        """The rounds so far, as in ``rounds.csv``."""
        return pd.DataFrame(self._figures, columns=list(console.COLUMNS)).apply(pd.to_numeric)

    def check(self, model: PostClassifier, data: PostsDataModule) -> None:
        """Refuse a strategy or a budget that does not suit this model and its loaded posts."""
        require_needs(self.strategy, model, data)
        self._schedule(data)

    def open(self, model: PostClassifier, data: PostsDataModule, trainer: Trainer) -> None:
        """Open the run and get its first labels. The first fit does this, unless it has been done."""
        run_dir = None if getattr(trainer, "fast_dev_run", False) else self.run_dir
        if run_dir:
            recall_run(data, run_dir, Path(run_dir).parent)
        data.load(model.uses_source, is_new_run=True)
        is_benchmark = is_simulated(data, run_dir)
        if not is_benchmark and type(self.oracle) is SimulatedOracle and not self.oracle.error_rate:
            self.oracle = FileOracle()
        require(self.run_dir or not self.oracle.is_person, "A person's answers need a folder: give a run_dir")
        self.check(model, data)
        names = ("strategy", "oracle", "initial", "step", "budget", "audit", "settle")
        self.learner = learner = ActiveLearner(
            *(model, data, self.strategy),
            run_dir=run_dir,
            audit=self.audit,
            settle=self.settle,
            energy=self.energy,
            describe=self.describe
            or (lambda: Description.of(model, data, **{name: vars(self)[name] for name in names})),
            say=self.say,
            hide_labels=is_benchmark,
            is_simulation=is_programs_work(data, self.oracle, run_dir),
        )
        self.schedule, self._evaluator = self._schedule(data), Evaluator(model, data) if data.split.test else None
        if self.settle and not self.audit:
            learner.say("active.settle has no effect without random checks. To turn them on, set active.audit to 0.2.")
        with learner.locked():
            earlier_work = data.ranks.on_first(self._work_done)
            # A smaller budget would not repeat the rounds on record.
            is_past_budget = data.ranks.on_first(lambda: self._spent > self.schedule.budget)
            learner.register(keep_config=is_past_budget and is_benchmark)
            data.ranks.on_first(lambda: self.oracle.begin(learner))
            if data.ranks.on_first(lambda: not learner.questions.labels):
                if not self.oracle.is_person:  # a start that fails must not tie the folder to these settings
                    learner.start(trainer)
                learner.pick_first(self.schedule.after(0), None if self.initial else lambda: trainer)
            if learner.has_news and data.ranks.on_first(lambda: not learner.questions.labels):
                # With no picks, the first posts are random.
                Round(learner, 0 if self.initial else self.schedule.after(0), self._evaluator).run_without_fit(trainer)
            self._ask()
            if self.done and data.ranks.on_first(lambda: self._work_done() == earlier_work and self._reason_to_stop()):
                learner.say(f"Nothing ran, as the run in {learner.folder.path} had already ended.")

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "fit":
            return
        data = getattr(trainer, "datamodule", None)
        require(isinstance(data, PostsDataModule), "ActiveLearning needs its posts as fit's datamodule")
        assert isinstance(pl_module, PostClassifier) and data
        if not hasattr(self, "learner"):
            self.open(pl_module, data, trainer)
        learner = self.learner
        require((learner.model, learner.data) == (pl_module, data), "Give each fit the same model and DataModule")
        learner.keep_split()
        if self.done:
            trainer.limit_train_batches = 0  # which skips the fit
            if self._figures:
                learner.restore(trainer)
            return
        count = data.ranks.on_first(lambda: self.schedule.next_batch(self._spent))
        scores_pool = bool(self.audit or self.settle or not data.is_labelled)
        declined = data.ranks.on_first(lambda: self._declined)
        self._round = Round(learner, count, self._evaluator, scores_pool, declined)
        self._round.setup(trainer, pl_module, stage)
        start_logging_at(trainer, self._steps)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._round:
            self._round.on_train_end(trainer, pl_module)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if finished := self._round:
            self._round = None
            finished.teardown(trainer, pl_module, stage)
            with self.learner.locked():
                self._ask(is_trial=bool(getattr(trainer, "fast_dev_run", False)))
            for logger in trainer.loggers:
                logger.log_metrics(console.as_metrics(self._figures[-1]), step=self._steps)
                logger.save()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if failed := self._round:
            self._round = None
            failed.on_exception(trainer, pl_module, exception)

    @property
    def _steps(self) -> int:
        return sum(row["steps"] for row in self._figures)

    @property
    def _declined(self) -> int:
        """How many posts a program has skipped. Each cost a question, whereas a person may skip freely."""
        if self.oracle.is_person:
            return 0
        answers = self.learner.questions.answers.values()
        return sum(answer.label is None and answer.who == self.oracle.who for answer in answers)

    @property
    def _spent(self) -> int:
        return self.learner.questions.spent + self._declined

    def _work_done(self) -> tuple[int, int]:
        return self.learner.ledger.entries(), self.learner.ledger.round_count()

    def _schedule(self, data: PostsDataModule) -> Schedule:
        sizes = data.split.target_size, len(data.split.pool)
        return Schedule.of(self.initial, self.step, self.budget, *sizes, full_batches=self.oracle.is_person)

    def _ask(self, is_trial: bool = False) -> None:
        """Put the waiting posts to the oracle, unless its last answers have yet to be learnt."""
        learner, ranks = self.learner, self.learner.data.ranks
        if not is_trial and not learner.has_news:
            ranks.on_first(self._take_answers)
        self.done = is_trial or not learner.has_news or ranks.on_first(lambda: not learner.questions.labels)
        self._figures += ranks.on_first(lambda: learner.ledger.rounds(len(self._figures)))
        ranks.on_first(self._record_progress)

    def _take_answers(self) -> None:
        """Ask about one batch, or about more until there is a label to fit."""
        questions = self.learner.questions
        schedule = self.schedule
        while not self._reason_to_stop():
            count = schedule.next_batch(self._spent) if self._declined else schedule.after(0)
            ids = questions.picks() or questions.draw(count)
            was_answered = self._put_to_oracle(ids[: schedule.budget - self._spent])
            if questions.labels or not was_answered or self.oracle.is_person:
                return

    def _put_to_oracle(self, ids: list[str]) -> bool:
        """Record the answers to a batch, and return whether there were any.

        A program is asked again about what it left out, for as long as it answers. What then remains is declined.
        """
        questions = self.learner.questions
        answers = self.oracle.answer(ids)
        questions.record(answers, self.oracle.who, sought=False)
        if self.oracle.is_person or not answers:
            return bool(answers)
        waiting = [id_ for id_ in ids if id_ not in answers]
        while waiting:
            answers = self.oracle.answer(waiting)
            if answers.keys().isdisjoint(waiting):
                answers = {**answers, **dict.fromkeys(waiting)}
            questions.record(answers, self.oracle.who, sought=False)
            waiting = [id_ for id_ in waiting if id_ not in answers]
        return True

    def _record_progress(self) -> None:
        ledger, reason = self.learner.ledger, self._reason_to_stop() if self.done else None
        budget = max(self.schedule.budget, self._spent)
        if (ledger.budget, ledger.stopped) != (budget, reason):
            with ledger.transaction():
                ledger.budget, ledger.stopped = budget, reason

    def conclusion(self) -> list[str]:
        """Return why the run ended, or which answers it is waiting for. Call it on rank 0 only."""
        last, reason = self.learner.ledger.last_round(), self._reason_to_stop()
        stopped = f"Stopped at {len(self.learner.questions.labels)} labels: {reason}. {last['basis'] if last else ''}"
        lines = [in_words(last)] if last and self.audit else []
        if self._declined:
            lines.append(f"The oracle gave no label for {self._declined:,} of its {self._spent:,} questions.")
        return [*lines, stopped if reason else self.oracle.instructions]

    def _reason_to_stop(self) -> str | None:
        questions = self.learner.questions
        spent = self._spent
        if spent > self.schedule.budget:
            return "the run was already past this budget"
        if len(questions.answers) == len(questions.pool):
            return "the whole pool is labelled" + (
                "" if len(questions.labels) == len(questions.pool) else " or skipped"
            )
        return "the budget is spent" if spent == self.schedule.budget else questions.settled()


def is_simulated(data: PostsDataModule, run_dir: str | Path | None) -> bool:
    """Return whether loaded posts have every label, and are not those of a folder that a person has labelled."""
    return data.is_labelled and not (run_dir and RunFolder(run_dir).holds_a_persons_labels)


def is_programs_work(data: PostsDataModule, oracle: Oracle, run_dir: str | Path | None) -> bool:
    """Return whether a run is a benchmark that no person labels, so that repeating it loses nobody's work."""
    return is_simulated(data, run_dir) and not oracle.is_person
