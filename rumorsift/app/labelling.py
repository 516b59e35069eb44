"""What people change on the page. Nothing here waits for the model."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from datamodules.corpora import Table
from rumorsift.app.editing.editor import Editor
from rumorsift.app.following import Following
from rumorsift.app.refits import Refits
from rumorsift.app.tabs import Tabs
from rumorsift.app.team import Team
from rumorsift.app.views import LONG_PREVIEW, View
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift_core.labels import recognise
from rumorsift_core.run.changes import Author, Change
from rumorsift_core.run.questions import Questions
from rumorsift_core.run.upgrade.tables import FORMAT_VERSION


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
        self.table, self.folder, self.ledger = learner.data, learner.run.folder, learner.run.ledger
        self.notes = list(learner.notes)
        self.name = f"{hashlib.sha256(os.fsencode(self.folder.path.resolve())).hexdigest()[:16]}-{FORMAT_VERSION}"
        """Tells this run from a copy of its folder, or from itself before an upgrade, which have the same address."""
        self.lock, self.tabs, self._closed = threading.Lock(), Tabs(self.folder.path), threading.Event()
        named = [name for name in self.table.classes if name not in self.ledger.added_classes]
        self.asks_positive = not self.table.names_positive and recognise(named) is None
        self._editor = Editor(learner, team, self.asks_positive)

    @property
    def questions(self) -> Questions:
        return self.learner.run.questions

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

    def next_post(self, author: Author) -> dict[str, Any] | None:
        """Return a post that no other tab is showing: one that waits for a second label, or else a new one."""
        taken = self.tabs.taken(author)
        seconds = self.team.second_posts(self.ledger, author.who)
        free = (id_ for id_ in seconds if id_ in self.questions.members and id_ not in taken)
        return self._ask(author, next(free, None) or self.questions.next_post(taken))

    def keeps_asking(self, author: Author, id_: str) -> bool:
        """Hear from a tab that asks about a post. Return False if that has been answered, or given to another tab."""
        return not self._is_answered(author, id_) and self.tabs.keeps(author, id_)

    def change(self, author: Author, change: Change) -> dict[str, Any]:
        """Make a change, and return how its posts now stand."""
        self._editor.make(author, change)
        return self._standings(author, change)

    def undo(self, author: Author) -> dict[str, Any]:
        """Take back this tab's last change, and say what that was. A single post that is left open goes to the tab."""
        change, words = self._editor.undo(author)
        reply = self._standings(author, change) | {"words": words, "post": None}
        if change.kind == "answer" and len(change.seen) == 1:
            [id_] = change.seen
            is_free = id_ in self.questions.members and id_ not in self.tabs.taken(author)
            if is_free and not self._is_answered(author, id_):
                reply["post"] = self._ask(author, id_, change.sought)
        return reply

    def _ask(self, author: Author, id_: str | None, sought: bool = False) -> dict[str, Any] | None:
        self.tabs.show(author, id_)
        if id_ is None:
            return None
        [post] = self.view(author.who).posts([id_], LONG_PREVIEW)
        return post | {"sought": sought}

    def _is_answered(self, author: Author, id_: str) -> bool:
        return bool(self.view(author.who).answers([id_])[id_])

    def _standings(self, author: Author, change: Change) -> dict[str, Any]:
        ids = list(change.seen) if change.kind in ("answer", "note") else []
        return {"standings": self.view(author.who).standings(ids)}

    def _take(self, table: Table, is_whole: bool) -> None:
        with self.lock:
            if not self._closed.is_set():
                taken = self.learner.take(table, "whole" if is_whole else "appended")
                if is_whole:
                    self.notes = taken
                self.learner.cycle.catch_up()
