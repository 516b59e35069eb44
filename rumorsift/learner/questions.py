"""Which posts to ask about, and what came of asking. All of its state is in the ledger."""

import bisect
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, filterfalse, islice
from typing import NamedTuple

from rumorsift.learner.nearness import nearness
from rumorsift.store.answers import Answer, has_two_classes
from rumorsift.store.ledger import Ledger, Pick
from rumorsift_core.errors import require
from rumorsift_core.splits import place_in_order

# Posts that join later are vouched for once this many of them, or this share, are labelled.
FRESH_LABELS, FRESH_SHARE = 30, 0.2
FRESH_AUDIT, LARGE_ARRIVAL = 0.5, 150
"""An arrival this large needs random checks of its own. Smaller ones share those of the arrivals before them."""
SOUGHT = "Search"
"""The ledger's strategy for a post that a person chose."""


class Plan(NamedTuple):
    """What a round works from. It holds still while more answers come in.

    Attributes:
        number: The round's number.
        entries: The number of entries in the ledger then.
        labels: The labels to learn.
        unlabelled: The rest of the pool.
        slots: For each post to ask about next, a random check's id, or None where the strategy is to pick.
        candidates: The posts that it may pick from.
        unvouched: Posts that joined later and have too few labels among them.
    """

    number: int
    entries: int
    labels: dict[str, str]
    unlabelled: list[str]
    slots: list[str | None]
    candidates: list[str]
    unvouched: list[str]


class Questions:
    """The state of a pool's labelling.

    Args:
        ledger: The record, which may already hold some rounds.
        pool: The ids that may be labelled, in random order. The first labels are its head.
        classes: The labels allowed.
        audit: The share of the posts asked about that are random checks.
        settle: How steady the predictions must be for the stopping rule, from 0 to 1.
    """

    def __init__(
        self, ledger: Ledger, pool: Sequence[str], classes: Sequence[str], audit: float, settle: float | None
    ) -> None:
        self.ledger, self.pool, self.classes, self.audit, self.settle = ledger, pool, classes, audit, settle
        self.members = set(pool)
        self._late = ledger.posts.late_arrivals()
        self.arrivals: dict[int, list[str]] = {}
        """The pool's ids by when they joined it, where 0 is from the start."""
        for id_ in pool:
            self.arrivals.setdefault(self._late.get(id_, 0), []).append(id_)

    def extend(self, pool: Sequence[str], classes: Sequence[str], arrivals: Mapping[str, int], seed: int) -> None:
        """Go on with a larger pool, given each new post's arrival and the seed of the pool's order."""
        self.pool, self.classes = pool, classes
        self.members.update(arrivals)
        self._late |= {id_: number for id_, number in arrivals.items() if number}
        for id_, number in arrivals.items():
            bisect.insort(self.arrivals.setdefault(number, []), id_, key=partial(place_in_order, seed))

    @property
    def answers(self) -> dict[str, Answer]:
        """The labels and skips that stand for posts in the pool, the latest last."""
        return {id_: answer for id_, answer in self.ledger.answers().items() if id_ in self.members}

    @property
    def labels(self) -> dict[str, str]:
        """The labels that stand. One whose class another process has only just added waits for ``extend``."""
        classes = set(self.classes)
        return {id_: answer.label for id_, answer in self.answers.items() if answer.label in classes}

    @property
    def asked(self) -> list[str]:
        """The answered posts that neither came with a label nor were chosen by a person, the latest last."""
        return [id_ for id_, answer in self.answers.items() if answer.origin != "import" and answer.strategy != SOUGHT]

    @property
    def spent(self) -> int:
        """The labels that count against a budget: all but those that came with the posts. A disputed post has one."""
        disputes, asked = self.ledger.disputes(), (own for own in self.answers.items() if own[1].origin != "import")
        return sum(answer.label is not None or id_ in disputes for id_, answer in asked)

    def fresh_labels_wanted(self) -> dict[int, int]:
        """Return, for each late arrival that is not yet vouched for, how many more of its posts need a label."""
        given: dict[int, list[str | None]] = {number: [] for number in sorted(self.arrivals) if number}
        for id_, answer in self.ledger.answers().items() if given else ():
            if id_ in self._late and id_ in self.members:
                given[self._late[id_]].append(answer.label)
        wanted = {number: labels_wanted(len(self.arrivals[number]), own) for number, own in given.items()}
        return {number: count for number, count in wanted.items() if count}

    def settled(self) -> str | None:
        """Say so, if the stopping rule is met."""
        if self.nearness()[0] < 1:
            return None
        last = self.ledger.last_round() or {}
        figures = f"agreement {last['agreement']:.3f}, with active.settle at {self.settle:g}"
        return f"the predictions have settled ({figures}), and asking now turns up little that was not flagged"

    def nearness(self) -> tuple[float, str]:
        """Return how near the stopping point is, from 0 to 1, and a sentence on what it still waits for."""
        last = self.ledger.last_round() or {}
        if self.settle is None:
            return 0.0, "There is no stopping point, since active.settle is not set."
        if not (self.audit or last.get("estimate")):
            return 0.0, "There is no stopping point without random checks, and active.audit is 0."
        fresh_labels = sum(self.fresh_labels_wanted().values())
        return nearness(last, self.settle, len(self.asked), len(self.pool), fresh_labels)

    def picks(self) -> list[str]:
        """Return the latest picks that have no answer yet."""
        answers, late = self.ledger.answers(), self.fresh_labels_wanted()
        waiting = (id_ for id_ in self.ledger.latest_picks() if id_ in self.members and id_ not in answers)
        return [id_ for id_ in waiting if not late or self._late.get(id_) in late]

    def draw(self, count: int) -> list[str]:
        """Return random posts that have no answer."""
        return list(islice(self._waiting(), count))

    def next_post(self, taken: Collection[str]) -> str | None:
        """Return a post for a person who will not wait: a pick if one is left, or else a random one."""
        # The turn decides whether it is a check: the picks' own order is upset by refits and by other tabs.
        picks, is_due = self.picks(), _is_check(len(self.asked), self._check_share)
        drawn, answers = self.ledger.checks(picks), self.ledger.answers()
        picks.sort(key=lambda id_: (id_ in drawn) != is_due)
        posts = chain(picks, self._waiting(), (id_ for id_ in self.pool if id_ not in answers))
        return next((id_ for id_ in posts if id_ not in taken), None)

    def offer_first(self, ids: Sequence[str], strategy: str | None) -> None:
        """Note the posts to ask about before any round, and what picked them if they are not random."""
        with self.ledger.transaction():
            self.ledger.first_picks = list(ids)
            self.ledger.add_picks(dict.fromkeys(ids, Pick(strategy, None)))

    def record(
        self, answers: Mapping[str, str | None], who: str, sought: bool | None = None, blind: Collection[str] = ()
    ) -> dict[str, int]:
        """Add a person's labels, and skips as None, all or none. Return each post's entry in the ledger.

        ``sought`` says whether the person chose these posts. By default, that holds for those that were never picked.
        ``blind`` are the posts whose other answers the person had not seen.
        """
        standing, entries = self.ledger.answers(), {}
        drawn, picked, has_rounds = self.ledger.checks(answers), self.ledger.picked(answers), self.ledger.round_count()
        for id_, label in answers.items():
            require(id_ in self.members, f"Post {id_} is not in the pool")
            require(label is None or label in self.classes, f"Post {id_} got the label {label!r}, which is no class")
            strategy = picked[id_].strategy if id_ in picked else "Random" if has_rounds else None
            if id_ in standing:
                entries[id_] = standing[id_]._replace(label=label, who=who, blind=id_ in blind)
            elif sought or (sought is None and id_ not in picked):
                entries[id_] = Answer(label, "query", who, SOUGHT)
            elif id_ in drawn:
                entries[id_] = Answer(label, "audit", who, None)
            else:
                entries[id_] = Answer(label, "query" if strategy else "first", who, strategy)
        return self.ledger.add_answers(entries)

    def plan(self, count: int) -> Plan:
        """Return the plan of a round that ends with ``count`` posts to ask about."""
        entries = self.ledger.entries()  # first, so that an answer that comes in meanwhile still counts as news
        labels, waiting, late = self.labels, list(self._waiting()), self.fresh_labels_wanted()
        # A score from a model that has seen one class says nothing of later ones.
        share = self._check_share if has_two_classes(labels) else 0
        turns, draws = range(len(self.answers), len(self.answers) + min(count, len(waiting))), iter(waiting)
        slots = [next(draws) if _is_check(turn, share) else None for turn in turns]
        unlabelled = list(filterfalse(labels.__contains__, self.pool))
        unvouched = [id_ for number in late for id_ in self.arrivals[number]]
        return Plan(self.ledger.round_count(), entries, labels, unlabelled, slots, list(draws), unvouched)

    @property
    def _check_share(self) -> float:
        is_large = any(len(self.arrivals[number]) >= LARGE_ARRIVAL for number in self.fresh_labels_wanted())
        return max(FRESH_AUDIT, self.audit) if self.audit and is_large else self.audit

    def _askable(self) -> Iterable[str]:
        """Return the pool or, while posts that joined later need labels, those posts."""
        late = self.fresh_labels_wanted()
        return chain.from_iterable(self.arrivals[number] for number in reversed(late)) if late else self.pool

    def _waiting(self) -> Iterator[str]:
        return filterfalse(self.ledger.answers().__contains__, self._askable())


def labels_wanted(size: int, given: Sequence[str | None]) -> int:
    """Return how many more labels a late arrival needs to be vouched for, given its posts' labels and skips."""
    quota = min(FRESH_LABELS, math.ceil(FRESH_SHARE * size))
    return max(0, min(quota - len(given) + given.count(None), size - len(given)))


def _is_check(turn: int, share: float) -> bool:
    """Return whether that question is a random check, so that the checks are evenly spaced."""
    return int((turn + 1) * share + 1e-9) > int(turn * share + 1e-9)
