"""Putting a run's questions to an oracle, within a schedule. Only rank 0 does so."""

from collections.abc import Mapping

from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.learner.spending import paid_labels
from rumorsift.oracles.base import Oracle
from rumorsift.oracles.budget import Budget
from rumorsift.oracles.llm.oracle import LLMOracle
from rumorsift.oracles.schedule import Schedule
from rumorsift_core.run.questions import Questions


class Interview:
    """Knows how much of the budget is spent, and when to stop."""

    def __init__(self, learner: ActiveLearner, oracle: Oracle, schedule: Schedule, budget: Budget) -> None:
        self._learner = learner
        self._oracle = oracle
        self._schedule = schedule
        self._budget = budget

    @property
    def declined(self) -> list[str]:
        """The posts that a program has skipped. Each cost a question, whereas a person may skip freely."""
        if self._oracle.is_person:
            return []
        answers = self._questions.answers.items()
        return [id_ for id_, answer in answers if answer.label is None and answer.who == self._oracle.who]

    @property
    def spent(self) -> int:
        """How many questions have cost budget."""
        return len(self._paid)

    def begin(self) -> None:
        """Start the oracle's work."""
        self._oracle.begin(self._learner)
        if isinstance(self._oracle, LLMOracle):
            self._oracle.announce(max(0, self._schedule.budget - self.spent))

    def next_batch(self) -> int:
        """Return how many posts the next round is to pick."""
        return self._schedule.next_batch(self.spent)

    def is_benchmark_past_budget(self) -> bool:
        return bool(self._questions.ledger.is_benchmark) and self._is_past_budget()

    def work_done(self) -> tuple[int, int]:
        """Return the numbers of entries and of rounds so far."""
        ledger = self._questions.ledger
        return ledger.answers.entry_count(), ledger.rounds.count()

    def has_long_ended(self, earlier_work: tuple[int, int]) -> bool:
        """Return whether the run has ended, and has done nothing since ``work_done`` gave that."""
        return self.work_done() == earlier_work and self._reason_to_stop() is not None

    def ask(self) -> None:
        """Ask about one batch, or about more until there is a label to fit."""
        questions = self._questions
        while not self._reason_to_stop():
            was_answered = self._ask_about(self._affordable(self._wanted()))
            if questions.labels or not was_answered or self._oracle.is_person:
                return

    def record_progress(self, is_done: bool) -> None:
        """Note the budget, and why the run has ended if it has, for reports."""
        ledger = self._questions.ledger
        budget = max(self._schedule.budget, self.spent)
        reason = None
        if is_done:
            reason = self._reason_to_stop()
        if ledger.budget != budget or ledger.stopped != reason:
            with ledger.transaction():
                ledger.budget = budget
                ledger.stopped = reason

    def conclusion(self) -> list[str]:
        """Return why the run ended, or which answers it is waiting for."""
        lines = []
        if self.declined:
            lines.append(f"The oracle gave no label for {len(self.declined):,} of its {self.spent:,} questions.")
        reason = self._reason_to_stop()
        if reason is None:
            return [*lines, self._oracle.instructions]
        energy_note = self._questions.ledger.rounds.last().get("basis", "")
        return [*lines, f"Stopped at {len(self._questions.labels)} labels: {reason}. {energy_note}"]

    @property
    def _questions(self) -> Questions:
        return self._learner.run.questions

    @property
    def _paid(self) -> list[str]:
        return [*paid_labels(self._questions), *self.declined]

    def _texts(self, ids: list[str]) -> list[str]:
        return self._learner.data.view.texts(ids)

    def _is_past_budget(self) -> bool:
        return self._budget.cost(self._texts(self._paid)) > self._budget.amount

    def _wanted(self) -> list[str]:
        """Return the posts to ask about next, whatever the budget."""
        count = self._schedule.after(0)
        if self.declined:
            count = self.next_batch()
        return self._questions.picks() or self._questions.draw(count)

    def _affordable(self, ids: list[str]) -> list[str]:
        """Return the posts up to the first that the budget does not pay for. A cheaper one never takes its place."""
        count = self._budget.affords(self._texts(ids), self._texts(self._paid))
        return ids[:count]

    def _is_budget_spent(self) -> bool:
        """Return whether it cannot pay for the next post, or for the one at which the last batch was cut short.

        Without the second, a run would go on with rounds of a post or two for as long as its first pick was cheap.
        """
        questions = self._questions
        last_batch = questions.ledger.rounds.picks_before_last()
        if last_batch is None:
            last_batch = questions.ledger.first_picks
        answers = questions.answers
        left_out = [id_ for id_ in last_batch if id_ in questions.members and id_ not in answers]
        return any(not self._affordable([id_]) for id_ in [*left_out[:1], *self._wanted()[:1]])

    def _ask_about(self, ids: list[str]) -> bool:
        """Record the answers to a batch, and return whether there were any.

        A program is asked again about what it left out, for as long as it answers. What then remains is declined.
        """
        oracle = self._oracle
        answers = self._answers_to(ids)
        self._questions.record(answers, oracle.who, sought=False)
        if oracle.is_person or not answers:
            return bool(answers)
        waiting = [id_ for id_ in ids if id_ not in answers]
        while waiting:
            answers = self._answers_to(waiting)
            if answers.keys().isdisjoint(waiting):
                answers = {**answers, **dict.fromkeys(waiting)}
            self._questions.record(answers, oracle.who, sought=False)
            waiting = [id_ for id_ in waiting if id_ not in answers]
        return True

    def _answers_to(self, ids: list[str]) -> Mapping[str, str | None]:
        posts = self._learner.data.posts.loc[ids]
        return self._oracle.answer_posts(posts.drop(columns="label", errors="ignore"))

    def _reason_to_stop(self) -> str | None:
        questions = self._questions
        if self._is_past_budget():
            return "the run was already past this budget"
        if len(questions.labels) == len(questions.pool):
            return "the whole pool is labelled"
        if len(questions.answers) == len(questions.pool):
            return "the whole pool is labelled or skipped"
        if self._is_budget_spent():
            return "the budget is spent"
        return questions.settled()
