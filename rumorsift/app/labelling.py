"""What people change on the page. Nothing here waits for the model."""

import hashlib
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from datamodules.corpora import Table
from datamodules.errors import InputError, require
from datamodules.labels import MAX_CLASSES, find_class, label_key, none_keys, recognise
from rumorsift.app.following import Following
from rumorsift.app.refits import Refits
from rumorsift.app.tabs import Change, Edit, Tabs
from rumorsift.app.team import Team
from rumorsift.app.views import DISPUTED, LONG_PREVIEW, View, as_sent
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.learner.questions import Questions

GONE = "That post is not one of those that can be labelled in this run"
MAX_CLASS_NAME = 60


class ConflictError(InputError):
    """The post's answer is not what the tab believed."""


class Labelling:
    """The page's side of a learner, which records answers and never fits. Callers hold ``lock``.

    Args:
        learner: The learner of a Table.
        refits: The process that fits on the same folder.
        files: The table's files, if there are any to follow.
        team: The people who label.
    """

    def __init__(self, learner: ActiveLearner, refits: Refits, files: Following | None, team: Team) -> None:
        assert isinstance(learner.data, Table)
        self.learner, self.refits, self.files, self.team = learner, refits, files, team
        self.table, self.folder, self.ledger = learner.data, learner.folder, learner.ledger
        self.notes = list(learner.notes)
        self.name = hashlib.sha256(os.fsencode(self.folder.path.resolve())).hexdigest()[:16]
        """Tells this run from a copy of its folder, which has the same address."""
        self.lock, self.tabs, self._closed = threading.Lock(), Tabs(self.folder.path), threading.Event()
        self.asks_positive = not self.table.names_positive and recognise(self.table.classes) is None

    @property
    def questions(self) -> Questions:
        return self.learner.questions

    def view(self, who: str) -> View:
        return View(self.ledger, self.team, who)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Follow the table's files, and end the refits afterwards."""
        if self.files:
            threading.Thread(target=self.files.follow, args=(self._take, self._closed), daemon=True).start()
        try:
            yield
        finally:
            with self.lock:
                self._closed.set()
                self.refits.stop()

    def next_post(self, who: str, tab: str) -> dict[str, Any] | None:
        """Return a post that no other tab is showing: one that waits for a second label, or else a new one."""
        taken, members = self.tabs.taken(tab), self.questions.members
        seconds = (id_ for id_ in self.team.second_posts(self.ledger, who) if id_ in members and id_ not in taken)
        self.tabs.show(tab, id_ := next(seconds, None) or self.questions.next_post(taken))
        return None if id_ is None else self.view(who).posts([id_], LONG_PREVIEW)[0]

    def answer(self, who: str, tab: str, before: Mapping[str, list[str]], after: list[str], sought: bool) -> None:
        """Give posts the answer ``["label", name]`` or ``["skip"]``, all or none. A repeat is harmless.

        ``before`` has what the tab believes that each post's answer is.
        """
        require(before and before.keys() <= self.questions.members, GONE)
        require(after == ["skip"] or (len(after) == 2 and after[0] == "label"), "That is not an answer")
        seen, people, edits = self.view(who).answers(list(before)), self.ledger.answers_by_person(), []
        for id_, believed in before.items():
            own = as_sent(people.get(id_, {}).get(who))
            # An answer to a post that seemed to have none is the person's own opinion, whatever others have said.
            blind = not believed and not own and bool(people.get(id_))
            if not blind and (seen[id_] == after or (own == after and not believed)):
                continue
            if not blind and seen[id_] != believed:
                which = "That post's answer" if len(before) == 1 else "Nothing was labelled, as one post's answer"
                raise ConflictError(
                    f"{which} had become {(seen[id_] or ['none'])[-1]} elsewhere, and that answer is kept"
                )
            edits.append(Edit(id_, after, own if seen[id_] in (own, DISPUTED) else [], seen[id_] == DISPUTED, blind))
        if edits:
            answers = {edit.id: _label_of(after) for edit in edits}
            self.questions.record(answers, who, sought, blind=[edit.id for edit in edits if edit.blind])
            self.tabs.remember(Change(tab, edits, sought))

    def confirm(self, who: str, id_: str, label: str) -> None:
        """Give a post the label that it has once more, so that it is no longer doubted."""
        if self.view(who).answers([id_])[id_] != ["label", label]:
            raise ConflictError("That post's answer has been changed elsewhere")
        self.questions.record({id_: label}, who)

    def undo(self, who: str, tab: str) -> list[dict[str, Any]]:
        """Take back this tab's last change, and return its posts. A single one that is left open goes to the tab."""
        if not (change := self.tabs.last_change(tab)):
            raise InputError("This tab has nothing to undo. Any answer can be changed in the history.")
        people, overruled = self.ledger.answers_by_person(), self.tabs.overruled(change)
        edits = [edit for edit in change.edits if edit.id in self.questions.members and edit.id not in overruled]
        edits = [edit for edit in edits if as_sent(people.get(edit.id, {}).get(who)) == edit.after]
        if not edits:
            self.tabs.forget(change)
            raise ConflictError("That answer has since been changed elsewhere, so it was not undone")
        restored = {
            edit.id: people[edit.id][who]._replace(label=_label_of(edit.restore), blind=edit.was_disputed)
            for edit in edits
            if edit.restore
        }
        with self.ledger.transaction():
            self.ledger.add_answers({edit.id: people[edit.id][who] for edit in edits if not edit.restore}, undo=True)
            self.ledger.add_answers(restored)
        self.tabs.forget(change)
        posts = self.view(who).posts([edit.id for edit in edits], LONG_PREVIEW if len(edits) == 1 else 0)
        is_asked = len(change.edits) == 1 and not posts[0]["answer"] and posts[0]["id"] not in self.tabs.taken(tab)
        if is_asked:
            self.tabs.show(tab, posts[0]["id"])
        return [post | {"sought": change.sought, "asked": is_asked} for post in posts]

    def note(self, who: str, id_: str, text: str) -> dict[str, Any]:
        """Replace the person's note on a post, and return the post."""
        require(id_ in self.questions.members, GONE)
        self.ledger.save_post_note(id_, who, text.strip().encode(errors="replace").decode())
        return self.view(who).posts([id_], 0)[0]

    def choose_aim(self, name: str) -> None:
        """Have the picks look for new ``stories``, or teach the ``model``."""
        require(name in ("stories", "model"), "That is not an aim")
        require(name == "model" or self.table.positive, "Say first which class is misinformation")
        self.ledger.seeks_stories = name == "stories"

    def choose_positive(self, name: str) -> None:
        require(name in self.questions.classes, f"{name} is not one of the classes")
        require(self.asks_positive, "Give that class as --data.positive")
        self._change_task(self.ledger.added_classes, positive=name)

    def add_class(self, name: str) -> None:
        classes, name = list(self.questions.classes), " ".join(name.split())
        is_name = name.isprintable() and len(name) <= MAX_CLASS_NAME and "," not in name
        require(is_name, f"A class's name has up to {MAX_CLASS_NAME} characters, and no comma")
        require(label_key(name) not in none_keys(classes), f"{name!r} means no label, so it cannot be a class")
        require(not find_class(name, classes), f"There is a class {find_class(name, classes)} already")
        require(len(classes) < MAX_CLASSES, f"There can be no more than {MAX_CLASSES:,} classes")
        self._change_task([*self.ledger.added_classes, name], classes=[*classes, name])

    def remove_class(self, name: str) -> None:
        added, people = self.ledger.added_classes, self.ledger.answers_by_person()
        require(name in added and name != self.table.positive, "Only a class that was added here can be removed")
        in_use = {answer.label for own in people.values() for answer in own.values()}
        require(name not in in_use, f"Some posts have the label {name}: change those first")
        classes = [own for own in self.questions.classes if own != name]
        self._change_task([own for own in added if own != name], classes=classes)

    def _change_task(self, added: list[str], **changes: Any) -> None:
        task = self.ledger.task
        assert task
        with self.ledger.transaction():
            self.ledger.task, self.ledger.added_classes = replace(task, **changes), added
        self.learner.catch_up()

    def _take(self, table: Table, is_whole: bool) -> None:
        with self.lock:
            if not self._closed.is_set():
                taken = self.learner.take(table, "whole" if is_whole else "appended")
                if is_whole:
                    self.notes = taken
                self.learner.catch_up()


def _label_of(answer: list[str]) -> str | None:
    return answer[1] if len(answer) == 2 else None
