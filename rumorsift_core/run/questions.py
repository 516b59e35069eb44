"""Which posts to ask about, and what came of asking. All of its state is in the ledger."""

import bisect
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, filterfalse, islice
from numbers import Integral
from typing import NamedTuple

from rumorsift_core.errors import InputError, require
from rumorsift_core.run.answers import Answer, has_two_classes
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.nearness import nearness
from rumorsift_core.run.picks import Pick
from rumorsift_core.snapshot import Snapshot
from rumorsift_core.splits import place_in_order

AUDIT = 0.2
SETTLE = 0.93
FRESH_LABELS = 30
FRESH_SHARE = 0.2
"""Posts that join later are vouched for once this share of them is labelled, or ``FRESH_LABELS`` are."""
LARGE_ARRIVAL = 150
"""An arrival this large needs random checks of its own. Smaller ones share those of the arrivals before them."""
FRESH_AUDIT = 0.5
SOUGHT = "Search"
"""The ledger's strategy for a post that a person chose."""


@dataclass(frozen=True)
class Asking:
    """How a run asks.

    Attributes:
        audit: The share of the questions that are random checks. With None it is a fifth, unless there are test posts.
        settle: How steady the predictions must be for the stopping rule, from 0 to 1.
    """

    audit: float | None = None
    settle: float | None = SETTLE

    def __post_init__(self) -> None:
        audit = self.audit
        settle = self.settle
        require(audit is None or 0 <= audit <= 1, f"active.audit is a share from 0 to 1, not {audit}")
        require(settle is None or 0 < settle <= 1, f"active.settle must be above 0 and up to 1, not {settle}")


class Plan(NamedTuple):
    """What a round works from. It holds still while more answers come in.

    Attributes:
        number: The round's number.
        entries: The number of entries in the ledger then.
        labels: The labels to learn.
        unlabelled: How many other posts the pool has.
        slots: For each post to ask about next, a random check's id, or None where the strategy is to pick.
        candidates: The posts that it may pick from.
        unvouched: Posts that joined later and have too few labels among them.
    """

    number: int
    entries: int
    labels: dict[str, str]
    unlabelled: int
    slots: list[str | None]
    candidates: list[str]
    unvouched: list[str]


class Questions:
    """The state of a pool's labelling.

    Attributes:
        pool: The ids that may be labelled, in random order. The first labels are its head.
        members: The same ids as a set.
        classes: The labels allowed.
        arrivals: The pool's ids by when they joined it, where 0 is from the start.
    """

    def __init__(self, ledger: Ledger, snapshot: Snapshot, asking: Asking) -> None:
        self.ledger = ledger
        self.settle = asking.settle
        self.audit = asking.audit or 0
        if asking.audit is None and not snapshot.split.test:
            self.audit = AUDIT
        self._origin: str | None = None
        self.move_to(snapshot)

    def move_to(self, snapshot: Snapshot) -> None:
        """Go on with other posts or classes. Where posts have only been added, only those are looked at."""
        if snapshot.origin == self._origin:
            joining = self.ledger.posts.find("id", snapshot.shuffled_ids[self._size :])
            for post in joining:
                self.members.add(post.id)
                if post.arrival:
                    self._late[post.id] = post.arrival
                arrival = self.arrivals.setdefault(post.arrival, [])
                bisect.insort(arrival, post.id, key=partial(place_in_order, snapshot.seed))
        else:
            self.members: set[str] = set(snapshot.split.pool)
            self._late: dict[str, int] = self.ledger.posts.late_arrivals()
            self.arrivals: dict[int, list[str]] = {}
            for id_ in snapshot.split.pool:
                self.arrivals.setdefault(self._late.get(id_, 0), []).append(id_)
        self.pool = snapshot.split.pool
        self.classes = snapshot.task.classes
        self._origin = snapshot.origin
        self._size: int = len(snapshot.posts)

    @property
    def answers(self) -> dict[str, Answer]:
        """The labels and skips that stand for posts in the pool, the latest last."""
        return {id_: answer for id_, answer in self.ledger.answers.standing().items() if id_ in self.members}

    @property
    def labels(self) -> dict[str, str]:
        """The labels that stand. One whose class another process has only just added waits for ``move_to``."""
        classes = set(self.classes)
        return {id_: answer.label for id_, answer in self.answers.items() if answer.label in classes}

    @property
    def asked(self) -> list[str]:
        """The answered posts that neither came with a label nor were chosen by a person, the latest last."""
        return [id_ for id_, answer in self.answers.items() if answer.origin != "import" and answer.strategy != SOUGHT]

    def fresh_labels_wanted(self) -> dict[int, int]:
        """Return, for each late arrival that is not yet vouched for, how many more of its posts need a label."""
        labels: dict[int, list[str | None]] = {number: [] for number in sorted(self.arrivals) if number}
        if not labels:
            return {}
        for id_, answer in self.answers.items():
            if id_ in self._late:
                labels[self._late[id_]].append(answer.label)
        wanted = {number: labels_wanted(len(self.arrivals[number]), labels[number]) for number in labels}
        return {number: count for number, count in wanted.items() if count}

    def settled(self) -> str | None:
        """Say so, if the stopping rule is met."""
        progress, _ = self.nearness()
        if progress < 1:
            return None
        agreement = self.ledger.rounds.last()["agreement"]
        figures = f"agreement {agreement:.3f}, with active.settle at {self.settle:g}"
        return f"the predictions have settled ({figures}), and asking now turns up little that was not flagged"

    def nearness(self) -> tuple[float, str]:
        """Return how near the stopping point is, from 0 to 1, and a sentence on what it still waits for."""
        last = self.ledger.rounds.last()
        if self.settle is None:
            return 0.0, "There is no stopping point, since active.settle is not set."
        if not (self.audit or last.get("estimate")):
            return 0.0, "There is no stopping point without random checks, and active.audit is 0."
        fresh_labels = sum(self.fresh_labels_wanted().values())
        return nearness(last, self.settle, len(self.asked), len(self.pool), fresh_labels)

    def picks(self) -> list[str]:
        """Return the latest picks that have no answer yet, after any posts that are asked about again."""
        picks = self.ledger.rounds.last_picks()
        if picks is None:
            picks = self.ledger.first_picks
        answers = self.ledger.answers.standing()
        waiting = [id_ for id_ in picks if id_ in self.members and id_ not in answers]
        unvouched = self.fresh_labels_wanted()
        if unvouched:
            waiting = [id_ for id_ in waiting if self._late.get(id_) in unvouched]
        edited = [id_ for id_ in self.ledger.asked_again if id_ in self.members and id_ not in answers]
        return list(dict.fromkeys(edited + waiting))

    def draw(self, count: int) -> list[str]:
        """Return random posts that have no answer."""
        return list(islice(self._waiting(), count))

    def next_post(self, taken: Collection[str]) -> str | None:
        """Return a post for a person who will not wait: a pick if one is left, or else a random one."""
        picks = self.picks()
        checks = self.ledger.picks.checks(picks)
        # The turn decides whether it is a check: the picks' own order is upset by refits and by other tabs.
        is_check_due = _is_check(len(self.asked), self._check_share())
        picks.sort(key=lambda id_: (id_ in checks) != is_check_due)
        answers = self.ledger.answers.standing()
        posts = chain(picks, self._waiting(), (id_ for id_ in self.pool if id_ not in answers))
        return next((id_ for id_ in posts if id_ not in taken), None)

    def offer_first(self, ids: Sequence[str], strategy: str | None) -> None:
        """Note the posts to ask about before any round, and what picked them if they are not random."""
        with self.ledger.transaction():
            self.ledger.first_picks = list(ids)
            self.ledger.picks.add(dict.fromkeys(ids, Pick(strategy, None)))

    def record(
        self, answers: Mapping[str, str | None], who: str, sought: bool | None = None, blind: Collection[str] = ()
    ) -> dict[str, int]:
        """Add a person's labels, and skips as None, all or none. Return each post's entry in the ledger.

        ``sought`` says whether the person chose these posts. By default, that holds for those that were never picked.
        ``blind`` are the posts whose other answers the person had not seen.
        """
        standing = self.ledger.answers.standing()
        checks = self.ledger.picks.checks(answers)
        picks = self.ledger.picks.of(answers)
        has_rounds = self.ledger.rounds.count() > 0
        entries = {}
        for id_, label in answers.items():
            require(id_ in self.members, f"Post {id_} is not in the pool")
            if label is not None and label not in self.classes:
                raise InputError(f"Post {id_} got {label!r}, which is not one of {', '.join(self.classes)}")
            if id_ in standing:
                answer = standing[id_]._replace(label=label, who=who, blind=id_ in blind)
            elif sought or (sought is None and id_ not in picks):
                answer = Answer(label, "query", who, SOUGHT)
            elif id_ in checks:
                answer = Answer(label, "audit", who, None)
            elif id_ in picks and picks[id_].strategy:
                answer = Answer(label, "query", who, picks[id_].strategy)
            elif id_ not in picks and has_rounds:
                answer = Answer(label, "query", who, "Random")
            else:
                answer = Answer(label, "first", who, None)
            entries[id_] = answer
        return self.ledger.answers.add(entries)

    def plan(self, count: int) -> Plan:
        """Return the plan of a round that ends with ``count`` posts to ask about."""
        entries = self.ledger.answers.entry_count()  # first, so that an answer that comes in meanwhile counts as news
        labels = self.labels
        waiting = list(self._waiting())
        share = 0.0
        if has_two_classes(labels):  # a score from a model that has seen one class says nothing of later ones
            share = self._check_share()
        first_turn = len(self.answers)
        draws = iter(waiting)
        slots: list[str | None] = []
        for turn in range(first_turn, first_turn + min(count, len(waiting))):
            if _is_check(turn, share):
                slots.append(next(draws))
            else:
                slots.append(None)
        return Plan(
            number=self.ledger.rounds.count(),
            entries=entries,
            labels=labels,
            unlabelled=len(self.pool) - len(labels),
            slots=slots,
            candidates=list(draws),
            unvouched=[id_ for number in self.fresh_labels_wanted() for id_ in self.arrivals[number]],
        )

    def _check_share(self) -> float:
        is_large = any(len(self.arrivals[number]) >= LARGE_ARRIVAL for number in self.fresh_labels_wanted())
        if self.audit and is_large:
            return max(FRESH_AUDIT, self.audit)
        return self.audit

    def _waiting(self) -> Iterator[str]:
        """Yield the pool's posts that have no answer or, while posts that joined later need labels, only those."""
        askable: Iterable[str] = self.pool
        unvouched = self.fresh_labels_wanted()
        if unvouched:
            askable = chain.from_iterable(self.arrivals[number] for number in reversed(unvouched))
        return filterfalse(self.ledger.answers.standing().__contains__, askable)


def labels_wanted(size: int, given: Sequence[str | None]) -> int:
    """Return how many more labels a late arrival needs to be vouched for, given its posts' labels and skips."""
    quota = min(FRESH_LABELS, math.ceil(FRESH_SHARE * size))
    return max(0, min(quota - len(given) + given.count(None), size - len(given)))


def _is_check(turn: int, share: float) -> bool:
    """Return whether that question is a random check, so that the checks are evenly spaced."""
    return int((turn + 1) * share + 1e-9) > int(turn * share + 1e-9)


def require_count(count: object) -> None:
    """Refuse what is no number of posts to ask about."""
    require(isinstance(count, Integral) and int(count) > 0, f"Ask for 1 post or more, not {count!r}")
