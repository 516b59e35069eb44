"""People's answers, and the one that stands for each post."""

from collections.abc import Mapping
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
        by_person: Each person's own answer, by post and then by person, the latest last.
        standing: The answer that the model learns for each post, the latest last. A disputed post's has no label.
        disputes: The labels by person of each post that people disagree on.
        first_opinions: The labels by person of each post that has had a blind answer, before anyone settled it.
    """

    def __init__(self) -> None:
        self.by_person: dict[str, dict[str, Answer]] = {}
        self.standing: dict[str, Answer] = {}
        self.disputes: dict[str, dict[str, str]] = {}
        self.first_opinions: dict[str, dict[str, str]] = {}
        self._revised = set[tuple[str, str]]()
        self._undone: dict[tuple[str, str], str | None] = {}
        """The first opinion, or None, of a person who undid an answer when the others' were already in sight."""

    def enter(self, id_: str, answer: Answer, is_undo: bool, is_shared: bool) -> None:
        """Take the next entry. ``is_shared`` says that it is from when a post had one answer for everybody."""
        people = self.by_person.setdefault(id_, {})
        if is_shared:
            people.clear()
        earlier, key = people.pop(answer.who, None), (id_, answer.who)
        if not is_undo:
            people[answer.who] = answer
            (self._revised.add if earlier and not answer.blind else self._revised.discard)(key)
        elif id_ in self.first_opinions and key not in self._revised:  # undoing a second thought leaves the first
            self._undone.setdefault(key, self.first_opinions[id_].pop(answer.who, None))
        self.standing.pop(id_, None)
        self.disputes.pop(id_, None)
        if not people:
            return
        current = list(people.values())
        current = current[max((at for at, own in enumerate(current) if not own.blind), default=0) :]
        labels = {own.who: own.label for own in current if own.label is not None}
        self.standing[id_] = next((own for own in reversed(current) if own.who in labels), current[-1])
        if len(set(labels.values())) > 1:
            self.standing[id_], self.disputes[id_] = current[-1]._replace(label=None), labels
        if answer.blind and not is_undo:
            first = {who: own for who, label in labels.items() if (own := self._undone.get((id_, who), label))}
            self.first_opinions[id_] = first | self.first_opinions.get(id_, {})


def has_two_classes(labels: Mapping[str, str]) -> bool:
    """Return whether there is a boundary to learn."""
    return len(set(labels.values())) > 1
