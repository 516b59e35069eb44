"""What the page shows and records. Nothing here waits for the model."""

import hashlib
import json
import os
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.corpora import Table
from datamodules.errors import InputError, require
from datamodules.labels import recognise
from datamodules.tables.times import as_iso, read_times
from rumorsift.app.refits import Refits
from rumorsift.app.search import Search
from rumorsift.app.table_file import TableFile
from rumorsift.app.tabs import Change, Tabs
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.learner.estimates import in_words
from rumorsift.learner.questions import Questions
from rumorsift.store.download import write_scores
from rumorsift.store.scores import NO_SCORES

PREVIEW, LONG_PREVIEW = 600, 100_000
DOWNLOAD_WAIT_SECONDS = 300
ABOUT = ("author", "time", "shares", "url")
GONE = "That post is not in the pool"


class ConflictError(InputError):
    """The post's answer is not what the tab believed."""


class Labelling:
    """The page's side of a learner, which records answers and never fits. Callers hold ``lock``, but for ``download``.

    Args:
        learner: The learner of a Table.
        refits: The process that fits on the same folder.
        file: The table's file, if there is one to follow.
        who: The person's name in the ledger.
    """

    def __init__(self, learner: ActiveLearner, refits: Refits, file: TableFile | None, who: str) -> None:
        assert isinstance(learner.data, Table)
        self.learner, self.refits, self.file, self.who = learner, refits, file, who
        self.table, self.folder, self.ledger, self.notes = learner.data, learner.folder, learner.ledger, learner.notes
        self.name = hashlib.sha256(os.fsencode(self.folder.path.resolve())).hexdigest()[:16]
        """Tells this run from a copy of its folder, which has the same address."""
        self.lock, self.tabs = threading.Lock(), Tabs(self.folder.path)
        self._asks_positive = not self.table.names_positive and recognise(self.table.classes) is None
        self._closed, self._search = threading.Event(), Search()

    @property
    def questions(self) -> Questions:
        return self.learner.questions

    @property
    def texts(self) -> pd.Series:
        return self.table.posts["text"]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Follow the table's file, and end the refits afterwards."""
        if self.file:
            threading.Thread(target=self.file.follow, args=(self._take, self._closed), daemon=True).start()
        try:
            yield
        finally:
            with self.lock:
                self._closed.set()
                self.refits.stop()

    def next_post(self, tab: str) -> dict[str, Any] | None:
        """Return a post that no other tab is showing."""
        id_ = self.questions.next_post(self.tabs.taken(tab))
        self.tabs.show(tab, id_)
        return None if id_ is None else self._asked(id_)

    def answer(self, change: Change) -> None:
        """Give a post the answer ``["label", name]`` or ``["skip"]``. A repeat is harmless."""
        id_, after = change.id, change.after
        require(id_ in self.questions.members, GONE)
        require(after == ["skip"] or (len(after) == 2 and after[0] == "label"), "That is not an answer")
        if (standing := self._standing(id_)) == after:
            return
        if standing != change.before:
            raise ConflictError(f"That post's answer had become {(standing or ['none'])[-1]} elsewhere, which stands")
        self._record(id_, after, change.sought)
        self.tabs.remember(change)

    def undo(self, tab: str) -> dict[str, Any]:
        """Take back this tab's last change, and return its post. One that is left with no answer goes to the tab."""
        if not (change := self.tabs.last_change(tab)):
            raise InputError("This tab has nothing to undo. Any answer can be changed in the history.")
        if change.id not in self.questions.members:
            self.tabs.forget(change)
            raise InputError(GONE)
        if self.tabs.is_overtaken(change) or self._standing(change.id) != change.after:
            self.tabs.forget(change)
            raise ConflictError("That answer has since been changed elsewhere, so it was not undone")
        if change.before:
            self._record(change.id, change.before, change.sought)
        else:
            self.ledger.undo([change.id], self.who)
            self.tabs.show(tab, change.id)
        self.tabs.forget(change)
        return self._asked(change.id) | {"sought": change.sought}

    def choose_positive(self, name: str) -> None:
        require(name in self.questions.classes, f"{name} is not one of the classes")
        require(self._asks_positive, "Give that class as --data.positive")
        if (task := self.ledger.task) and name != task.positive:
            with self.ledger.transaction():
                self.ledger.task, self.ledger.leads = replace(task, positive=name), []
            self.learner.catch_up()

    def text(self, id_: str) -> str:
        require(id_ in self.questions.members, GONE)
        return self.texts[id_]

    def answers(self, ids: Iterable[str]) -> list[tuple[str, list[str]]]:
        """Return what stands for each of the posts that a tab lists."""
        return [(id_, self._standing(id_)) for id_ in ids]

    def search(self, words: str, count: int) -> dict[str, Any]:
        """Return the posts that hold all the words, those with no answer first."""
        found = (id_ for id_ in self._search.find(self.texts, words) if id_ in self.questions.members)
        ids = sorted(found, key=self.ledger.answers().__contains__)
        return {"count": len(ids), "posts": [self._post(id_) for id_ in ids[:count]]}

    def history(self, count: int) -> dict[str, Any]:
        answers = self.questions.answers
        return {"count": len(answers), "posts": [self._post(id_) for id_ in islice(reversed(answers), count)]}

    def status(self) -> dict[str, Any]:
        """Return the progress, the estimates and the likeliest misinformation."""
        questions, answers, labels = self.questions, self.questions.answers, self.questions.labels
        last = self._last_round() if labels or self.learner.can_score(labels) else None
        given = Counter(labels.values())
        return {
            "run": self.name,
            "title": self.table.title,
            "classes": [[name, given[name]] for name in questions.classes],
            "positive": self.table.positive,
            "asks_positive": self._asks_positive,
            "posts": len(questions.pool),
            "labelled": len(labels),
            "skipped": len(answers) - len(labels),
            "fresh_wanted": sum(questions.fresh_labels_wanted().values()),
            "estimate": in_words(last or {}) if len(labels) < len(questions.pool) else "",
            "settled": bool(last and questions.settled()),
            "learnt": last["labels"] if last else 0,
            "model": self.refits.news(),
            "trouble": self.file.trouble if self.file else "",
            "notes": self.notes,
            "leads": self._leads() if last else [],
        }

    def download(self, name: str) -> Path:
        """Wait until the model has learnt the answers so far, and write every row's score to that file."""
        started = time.time()
        with self.lock:
            require(self.learner.can_score(self.questions.labels), NO_SCORES)
            if not self.refits.is_alive():
                self.refits.start()
        while (status := self.refits.status).caught_up_at.value < started:
            with self.lock:
                require(self.refits.is_alive() and status.stalled_at.value < started, self.refits.news())
            waited = time.time() - started
            require(waited < DOWNLOAD_WAIT_SECONDS, "The model is still learning: try again in a few minutes")
            time.sleep(0.1)
        with self.folder.reading() as ledger:
            return write_scores(self.folder.path, ledger, name)

    def _take(self, table: Table) -> None:
        with self.lock:
            if not self._closed.is_set():
                taken = self.learner.take(table, is_whole=True)
                self.notes = [*table.contents.summary, *table.contents.corpus.notes, *taken]
                self.learner.catch_up()

    def _last_round(self) -> dict[str, Any] | None:
        """Return the last round's figures, unless they are of another misinformation class than the present one."""
        last = self.ledger.last_round()
        return last if last and last.get("positive", "") == self.table.positive else None

    def _record(self, id_: str, answer: list[str], sought: bool) -> None:
        self.questions.record({id_: answer[1] if len(answer) == 2 else None}, self.who, sought)

    def _leads(self) -> list[dict[str, Any]]:
        answers, members, leads = self.ledger.answers(), self.questions.members, []
        for lead in self.ledger.leads:
            if group := [id_ for id_ in lead.group if id_ in members and id_ not in answers]:
                reasons = [self._post(id_) for id_ in lead.nearest if id_ in members and id_ in answers]
                alike = {"alike": [self._post(id_) for id_ in group[1:6]], "more": max(0, len(group) - 6)}
                leads.append(self._post(group[0]) | alike | {"score": lead.group[group[0]], "reasons": reasons})
        return leads

    def _standing(self, id_: str) -> list[str]:
        answer = self.ledger.answers().get(id_)
        return [] if answer is None else ["skip"] if answer.label is None else ["label", answer.label]

    def _asked(self, id_: str) -> dict[str, Any]:
        """Return the post to label, with what its row says of its author, time, shares and address."""
        about = {}
        if row := self.ledger.posts.shown_row(id_, self.texts[id_]):
            cells, places = json.loads(row.cells), self.ledger.roles.get(row.header, {})
            about = {role: cells[places[role]].strip()[:2000] for role in ABOUT if role in places}
        if about.get("time", "").isdecimal():  # a count of seconds says nothing to a person
            about["time"] = as_iso(read_times(pd.Series([about["time"]]))[0]).iloc[0]
        return self._post(id_, LONG_PREVIEW) | {"about": about}

    def _post(self, id_: str, length: int = PREVIEW) -> dict[str, Any]:
        text = self.texts[id_]
        return {"id": id_, "text": text[:length], "cut": len(text) > length, "answer": self._standing(id_)}
