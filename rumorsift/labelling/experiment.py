"""The labels and rounds of one experiment."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from datamodules.errors import require
from rumorsift.labelling.schedule import Schedule
from rumorsift.store.ledger import Answer, Ledger, Round

# Rows that join later are vouched for once this many of them, or this share, are labelled.
FRESH_LABELS, FRESH_SHARE = 30, 0.2
FRESH_AUDIT = 0.5
SOUGHT = "Search"
"""The ledger's strategy for a post that a person chose."""


class Plan(NamedTuple):
    """What a round works from. It holds still while more answers come in.

    Attributes:
        number: The round's number.
        state: What the labels and the posts were then.
        labels: The labels to learn.
        unlabelled: The rest of the pool.
        slots: For each post to ask about next, a random draw's id, or None where the strategy is to pick.
        candidates: The posts that it may pick from.
        unvouched: Rows that joined later and have too few labels among them.
    """

    number: int
    state: list[int | str]
    labels: dict[str, str]
    unlabelled: list[str]
    slots: list[str | None]
    candidates: list[str]
    unvouched: list[str]


class Experiment:
    """Proposes posts, records answers and commits rounds. All of its state is in the ledger.

    Args:
        ledger: The record, which may already hold some rounds.
        pool: The ids that may be labelled, in random order. The first labels are its head.
        classes: The labels allowed.
        schedule: How many labels each round has.
        audit: The share of the posts asked about that are drawn at random.
        settle: How steady the predictions must be for the stopping rule, from 0 to 1.
        basis: A name for the posts and settings, where they may change under the same labels.
    """

    def __init__(
        self,
        ledger: Ledger,
        pool: Sequence[str],
        classes: Sequence[str],
        schedule: Schedule,
        audit: float = 0.0,
        settle: float | None = None,
        basis: str = "",
    ) -> None:
        self.ledger, self.pool, self.classes, self.schedule = ledger, pool, classes, schedule
        self.audit, self.settle, self.basis = audit, settle, basis
        self.members = set(pool)
        arrival = ledger.late_arrivals()
        self.arrivals: dict[int, list[str]] = {}
        """The pool's ids by when they joined it, where 0 is from the start."""
        for id_ in pool:
            self.arrivals.setdefault(arrival.get(id_, 0), []).append(id_)

    @property
    def round(self) -> int:
        """The number of the round to be fitted next."""
        return self.ledger.round_count()

    @property
    def answers(self) -> dict[str, Answer]:
        """The labels and skips that stand for posts in the pool, the latest last."""
        return {id_: answer for id_, answer in self.ledger.answers().items() if id_ in self.members}

    @property
    def labels(self) -> dict[str, str]:
        return {id_: answer.label for id_, answer in self.answers.items() if answer.label is not None}

    @property
    def asked(self) -> list[str]:
        """The answered posts that neither came with a label nor were chosen by a person, the latest last."""
        return [id_ for id_, answer in self.answers.items() if answer.origin != "import" and answer.strategy != SOUGHT]

    @property
    def spent(self) -> int:
        """The labels that count against the budget: all but those that came with the posts."""
        return sum(answer.label is not None and answer.origin != "import" for answer in self.answers.values())

    @property
    def has_news(self) -> bool:
        """Whether there is something to learn that no committed round has seen."""
        return self._state != self.ledger["fitted"] and bool(self.labels)

    def fresh_labels_wanted(self) -> dict[int, int]:
        """Return, for each late arrival that is not yet vouched for, how many more of its posts need a label."""
        answers, wanted = self.ledger.answers(), {}
        for number, ids in self.arrivals.items():
            if number:
                given = [answers[id_].label for id_ in ids if id_ in answers]
                quota = min(FRESH_LABELS, math.ceil(FRESH_SHARE * len(ids)))
                wanted[number] = min(quota - len(given) + given.count(None), len(ids) - len(given))
        return {number: count for number, count in wanted.items() if count > 0}

    def settled(self) -> str | None:
        """Say so, if the stopping rule is met."""
        last = self.ledger.last_round() or {}
        agreement, finds = last.get("agreement"), last.get("finds")
        if self.settle is None or agreement is None or finds is None or not last["estimate"]:
            return None
        if agreement < self.settle or finds > 1 - self.settle or self.fresh_labels_wanted():
            return None
        figures = f"agreement {agreement:.3f}, with active.settle at {self.settle:g}"
        return f"the predictions have settled ({figures}), and asking now turns up little that was not flagged"

    def reason_to_stop(self) -> str | None:
        """Say why no more should be asked, if that is so."""
        if (spent := self.spent) > self.schedule.budget:
            return "the run was already past this budget"
        if len(self.answers) == len(self.pool):
            return "the whole pool is labelled" + ("" if len(self.labels) == len(self.pool) else " or skipped")
        return "the budget is spent" if spent == self.schedule.budget else self.settled()

    def propose(self) -> list[str]:
        """Return the posts that await an answer, as far as the budget and the stopping rule go."""
        if self.reason_to_stop():
            return []
        ids = list(self._picks()) or list(islice(self._waiting(), self.schedule.after(0)))
        return ids[: self.schedule.budget - self.spent]

    def next_post(self, taken: Collection[str]) -> str | None:
        """Return a post for a person who will not wait: a pick if one is left, or else a random one."""
        # The turn decides whether it is a check: the picks' own order is upset by refits and by other tabs.
        picks, is_due = list(self._picks()), _is_check(len(self.asked), self._check_share)
        drawn = self.ledger.checks(picks)
        picks.sort(key=lambda id_: (id_ in drawn) != is_due)
        return next((id_ for id_ in chain(picks, self._waiting()) if id_ not in taken), None)

    def record(self, answers: Mapping[str, str | None], who: str, sought: bool = False) -> None:
        """Add labels, and skips as None, all or none. ``sought`` posts are ones that a person chose."""
        picks, strategy = self.ledger.picks()
        standing, drawn, entries = self.ledger.answers(), self.ledger.checks(answers), {}
        for id_, label in answers.items():
            require(id_ in self.members, f"Post {id_} is not in the pool")
            require(label is None or label in self.classes, f"Post {id_} got the label {label!r}, which is no class")
            if id_ in standing:
                entries[id_] = standing[id_]._replace(label=label, who=who)
            elif sought:
                entries[id_] = Answer(label, "query", who, SOUGHT)
            elif id_ in drawn:
                entries[id_] = Answer(label, "audit", who, None)
            else:
                origin = "query" if strategy else "first"
                entries[id_] = Answer(label, origin, who, strategy and (strategy if id_ in picks else "Random"))
        self.ledger.add_labels(entries)

    def plan(self) -> Plan | None:
        """Return the next round's plan, if there is news."""
        state = self._state  # first, so that an answer that comes in meanwhile still counts as news
        if not self.has_news:
            return None
        labels, spent, waiting, late = self.labels, self.spent, list(self._waiting()), self.fresh_labels_wanted()
        # The budget plays no part, so that a larger one can continue the run.
        count = min(self.schedule.next_batch(spent), len(waiting))
        # A score from a model that has seen one class says nothing of later ones.
        share = self._check_share if len(set(labels.values())) > 1 else 0
        turns, draws = range(len(self.answers), len(self.answers) + count), iter(waiting)
        slots = [next(draws) if _is_check(turn, share) else None for turn in turns]
        unlabelled = [id_ for id_ in self.pool if id_ not in labels]
        unvouched = [id_ for number in late for id_ in self.arrivals[number]]
        return Plan(self.round, state, labels, unlabelled, slots, list(draws), unvouched)

    def commit(self, plan: Plan, result: Round) -> None:
        """End the round in one step, with its scores, predictions and next picks."""
        facts = {**result.facts, "fitted": plan.state}
        self.ledger.add_round(plan.number, len(plan.labels), result._replace(facts=facts))

    @property
    def _state(self) -> list[int | str]:
        return [self.ledger.entries(), self.basis]

    @property
    def _check_share(self) -> float:
        return FRESH_AUDIT if self.audit and self.fresh_labels_wanted() else self.audit

    def _askable(self) -> Sequence[str]:
        """Return the pool or, while rows that joined later need labels, the latest such rows."""
        return self.arrivals[max(late)] if (late := self.fresh_labels_wanted()) else self.pool

    def _waiting(self) -> Iterator[str]:
        answers = self.ledger.answers()
        return (id_ for id_ in self._askable() if id_ not in answers)

    def _picks(self) -> Iterator[str]:
        answers, askable = self.ledger.answers(), self._askable()
        allowed = self.members if askable is self.pool else set(askable)
        return (id_ for id_ in self.ledger.picks()[0] if id_ in allowed and id_ not in answers)


def _is_check(turn: int, share: float) -> bool:
    """Return whether that question is a random check, so that the checks are evenly spaced."""
    return int((turn + 1) * share + 1e-9) > int(turn * share + 1e-9)
