"""People's answers, and the one that stands for each post."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

THE_TABLE = "table"
"""Who gave the labels that came in a table itself."""


class Answer(NamedTuple):
    """A person's answer for a post.

    Attributes:
        label: The class, or None for a skip.
        origin: How the post came to be asked about.
        who: The person.
        strategy: What picked the post.
        blind: Whether it was given without sight of other people's answers, and so does not overrule them.
    """

    label: str | None
    origin: str
    who: str
    strategy: str | None
    blind: bool = False


class Answers:
    """What the ledger's entries come to, when they are taken in order.

    Attributes:
        given: Every answer that has not been undone, by post and then by its entry's number, the latest last.
        by_person: Each person's own answer, by post and then by person, the latest last.
        standing: The answer that the model learns for each post, the latest last. A disputed post's has no label.
        disputes: The labels by person of each post that people disagree on.
        first_opinions: The labels by person of each post that has had a blind answer, before anyone settled it.
    """

    def __init__(self) -> None:
        self.given: dict[str, dict[int, Answer]] = {}
        self.by_person: dict[str, dict[str, Answer]] = {}
        self.standing: dict[str, Answer] = {}
        self.disputes: dict[str, dict[str, str]] = {}
        self.first_opinions: dict[str, dict[str, str]] = {}
        self._undone: dict[tuple[str, str], str | None] = {}
        """The first opinion, or None, of a person who undid an answer when the others' were already in sight."""

    def add(self, id_: str, entry: int, answer: Answer) -> None:
        """Take an entry that labels or skips a post."""
        self.given.setdefault(id_, {})[entry] = answer
        opinions = self._settle(id_)
        if answer.blind:
            firsts = {who: self._undone.get((id_, who), label) for who, label in opinions.items()}
            counted = {who: label for who, label in firsts.items() if label}
            self.first_opinions[id_] = counted | self.first_opinions.get(id_, {})

    def undo(self, id_: str, who: str, entry: int | None) -> None:
        """Take back a person's answer of that entry or, with None, all of their answers for the post."""
        given = self.given.setdefault(id_, {})
        theirs = [number for number, answer in given.items() if answer.who == who]
        is_second_thought = len(theirs) > 1 and not given[theirs[-1]].blind
        if id_ in self.first_opinions and not is_second_thought:
            self._undone.setdefault((id_, who), self.first_opinions[id_].pop(who, None))
        for number in theirs:
            if entry in (None, number):
                del given[number]
        self._settle(id_)

    def _settle(self, id_: str) -> dict[str, str]:
        """Work out what stands for a post. Return the labels by person that nobody has overruled."""
        self.by_person[id_] = latest_by_person(self.given[id_].values())
        self.standing.pop(id_, None)
        self.disputes.pop(id_, None)
        current: list[Answer] = []
        for answer in self.by_person[id_].values():
            if not answer.blind:
                current.clear()
            current.append(answer)
        opinions = {answer.who: answer.label for answer in current if answer.label is not None}
        if has_two_classes(opinions):
            self.standing[id_] = current[-1]._replace(label=None)
            self.disputes[id_] = opinions
        elif current:
            labelled = [answer for answer in current if answer.label is not None]
            self.standing[id_] = (labelled or current)[-1]
        return opinions


def latest_by_person(answers: Iterable[Answer]) -> dict[str, Answer]:
    """Return each person's last answer among these, the latest last."""
    people: dict[str, Answer] = {}
    for answer in answers:
        people.pop(answer.who, None)
        people[answer.who] = answer
    return people


def has_two_classes(labels: Mapping[str, str]) -> bool:
    """Return whether there is a boundary to learn."""
    return len(set(labels.values())) > 1
