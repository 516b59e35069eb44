"""Labelling, skipping and confirming posts."""

from typing import Any

from rumorsift.app.server.editing.base import OVERTAKEN, ConflictError, Editing
from rumorsift.app.server.editing.settings import bring_back_class
from rumorsift.app.server.views import DISPUTED, SKIP
from rumorsift_core.errors import require
from rumorsift_core.run.answers import latest_by_person
from rumorsift_core.run.changes import Author, Change, Made


class AnswerEditing(Editing):
    """Gives posts the answer ``["label", name]`` or ``["skip"]``, all or none. The way back is each one's entry."""

    def make(self, author: Author, change: Change) -> dict[str, Any] | None:
        self.require_posts(change)
        label = _label_of(change.after)
        present = self.view(author.who).answers(list(change.seen))
        if self._is_repeat(author, change, present):
            return None
        people = self.ledger.answers.by_person()
        answers = {}
        blind = set()
        for id_, seen in change.seen.items():
            if not seen and people.get(id_) and author.who not in people[id_]:
                blind.add(id_)  # it seemed to have no answer, so this is the person's own opinion
            elif present[id_] not in (seen, change.after):
                raise _conflict(change, present[id_])
            elif present[id_] == DISPUTED and change.after == SKIP:
                continue  # only a label settles a disagreement
            answers[id_] = label
        return self.run.questions.record(answers, author.who, change.sought, blind)

    def take_back(self, who: str, made: Made) -> str:
        entries = {id_: entry for id_, entry in made.way_back.items() if self._stands(who, id_, entry)}
        if made.way_back and not entries:
            raise ConflictError(OVERTAKEN)
        for label in self._labels_without(entries):
            bring_back_class(self.run, label)
        self.ledger.answers.retract(entries)
        kept = len(made.way_back) - len(entries)
        if kept:
            return f"That leaves out {kept:,} whose answer has since been changed elsewhere."
        return ""

    def describe(self, who: str, change: Change) -> str:
        posts = self.name_posts(who, change)
        if change.after == SKIP:
            return f"skipping {posts}"
        if all(seen == change.after for seen in change.seen.values()):
            return f"confirming {posts} as {change.after[1]}"
        return f"labelling {posts} as {change.after[1]}"

    def outcome(self, who: str, change: Change) -> str:
        if len(change.seen) > 1:
            return ""
        [answer] = self.view(who).answers(list(change.seen)).values()
        if not answer:
            return "It is unanswered again."
        if answer == change.after:
            return f"It is still {_in_a_word(answer)}."
        if answer == DISPUTED:
            return "It is disputed."
        return f"It is back to {_in_a_word(answer)}."

    def _is_repeat(self, author: Author, change: Change, present: dict[str, list[str]]) -> bool:
        """Return whether the tab sends its last change again, as it does if the reply was lost."""
        if any(answer != change.after for answer in present.values()):
            return False
        last = self.ledger.changes.last(author)
        if not last or last.change != change:
            return False
        return all(self._stands(author.who, id_, entry) for id_, entry in last.way_back.items())

    def _stands(self, who: str, id_: str, entry: int) -> bool:
        """Return whether nobody has answered over this entry. A colleague's blind answer does not count."""
        answers = self.ledger.answers.given()[id_]
        later = [answer for number, answer in answers.items() if number > entry]
        return entry in answers and all(answer.blind and answer.who != who for answer in later)

    def _labels_without(self, entries: dict[str, int]) -> list[str]:
        """Return the labels that people will have on these posts, once these entries are undone."""
        answers = self.ledger.answers.given()
        labels: set[str] = set()
        for id_, entry in entries.items():
            people = latest_by_person(answer for number, answer in answers[id_].items() if number != entry)
            labels.update(answer.label for answer in people.values() if answer.label is not None)
        return sorted(labels)


def _label_of(answer: list[str]) -> str | None:
    if answer == SKIP:
        return None
    require(len(answer) == 2 and answer[0] == "label", "That is not an answer")
    return answer[1]


def _in_a_word(answer: list[str]) -> str:
    if answer == SKIP:
        return "skipped"
    if not answer:
        return "unanswered"
    return answer[-1]


def _conflict(change: Change, present: list[str]) -> ConflictError:
    opening = "That post"
    if len(change.seen) > 1:
        opening = "Nothing was labelled, as one post"
    return ConflictError(f"{opening} had become {_in_a_word(present)} elsewhere, and stays so")
