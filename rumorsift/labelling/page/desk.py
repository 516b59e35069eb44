"""What the page shows and records. Nothing here waits for the model."""

import hashlib
import os
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Self

from datamodules.corpora import Table
from datamodules.errors import InputError, require
from rumorsift.assessment.estimates import in_words
from rumorsift.labelling.enrolment import enrol
from rumorsift.labelling.experiment import Experiment
from rumorsift.labelling.page.learner import Learner
from rumorsift.labelling.page.table_file import TableFile
from rumorsift.labelling.page.tabs import Change, Tabs
from rumorsift.labelling.schedule import Schedule
from rumorsift.loop.callback import ActiveLearning
from rumorsift.settings import Settings
from rumorsift.store.folder import RunFolder, folder_for_table
from rumorsift.store.ledger import THE_TABLE, Ledger
from rumorsift.store.scores import NO_SCORES, write_scores

PREVIEW, LONG_PREVIEW = 600, 100_000
DOWNLOAD_WAIT_SECONDS = 300
GONE = "That post is no longer in the table"


class ConflictError(InputError):
    """The post's answer is not what the tab believed."""


class Desk:
    """One table's labelling. Callers hold ``lock`` around every method but ``download``."""

    def __init__(self, arguments: list[str], file: TableFile, folder: RunFolder, ledger: Ledger, who: str) -> None:
        self.arguments, self.file, self.folder, self.ledger, self.who = arguments, file, folder, ledger, who
        self.name = hashlib.sha256(os.fsencode(folder.path.resolve())).hexdigest()[:16]
        """Tells this run from a copy of its folder, which has the same address."""
        self.lock = threading.Lock()
        self.learner: Learner | None = None
        self.tabs = Tabs(folder.path)
        self._closed = threading.Event()

    @classmethod
    @contextmanager
    def opened(cls, arguments: list[str], who: str, root: Path) -> Iterator[Self]:
        """Read the table, lock its folder and start the learner, which follows the file from then on."""
        require(who != THE_TABLE, f"--who cannot be {THE_TABLE}, which stands for the table's own labels")
        settings = Settings(arguments, "label")
        require(settings.config.model.class_path.endswith(".KernelDetector"), "The page needs the KernelDetector")
        file = TableFile(settings)
        table = file.read()
        folder = RunFolder(Path(settings.config.run_dir or folder_for_table(table, root)).expanduser(), table.path)
        if not folder.path.exists():
            folder.path.mkdir(0o700, parents=True, exist_ok=True)  # it will hold the posts and their labels
        with folder.writing() as ledger:
            desk = cls([*arguments, f"--run_dir={folder.path}"], file, folder, ledger, who)
            try:
                desk.take(table)
                threading.Thread(target=file.follow, args=(desk._take_again, desk._closed), daemon=True).start()
                yield desk
            finally:
                with desk.lock:
                    desk._closed.set()
                    if desk.learner:
                        desk.learner.stop()

    def take(self, table: Table) -> None:
        """Work on this reading of the table from now on."""
        enrolment, settings = enrol(self.ledger, table), self.file.settings
        posts, self.notes = enrolment.apply(table)
        table.divide(posts, settings.seed, with_source=False, hold_out=False)
        active: ActiveLearning = settings.build("active")
        pool = table.split.pool
        schedule = Schedule.of(1, 1, 1.0, len(pool), len(pool))  # the person decides when to stop
        self.table, self.texts = table, table.posts["text"]
        self.experiment = Experiment(self.ledger, pool, table.classes, schedule, active.audit, active.settle)
        self.learner = Learner(self.arguments, table, self.learner)

    def next_post(self, tab: str) -> dict[str, Any] | None:
        """Return a post that no other tab is showing."""
        id_ = self.experiment.next_post(self.tabs.taken(tab))
        self.tabs.show(tab, id_)
        return None if id_ is None else self._post(id_, LONG_PREVIEW)

    def answer(self, change: Change) -> None:
        """Give a post the answer ``["label", name]`` or ``["skip"]``. A repeat is harmless."""
        id_, after = change.id, change.after
        require(id_ in self.experiment.members, GONE)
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
        if change.id not in self.experiment.members:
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
        return self._post(change.id, LONG_PREVIEW) | {"sought": change.sought}

    def choose_positive(self, name: str) -> None:
        require(name in self.experiment.classes, f"{name} is not one of the classes")
        require(self.table.contents.positive is None, "Give that class as --data.positive")
        if name != self.table.positive:
            self.ledger.update(task=self.ledger["task"] | {"positive": name}, leads=None)
            self.take(self.table)

    def text(self, id_: str) -> str:
        require(id_ in self.experiment.members, GONE)
        return self.texts[id_]

    def answers(self, ids: Iterable[str]) -> list[tuple[str, list[str]]]:
        """Return what stands for each of the posts that a tab lists."""
        return [(id_, self._standing(id_)) for id_ in ids]

    def search(self, words: str, count: int) -> dict[str, Any]:
        """Return the posts that hold all the words, those with no answer first."""
        found = self.texts
        for word in words.split():
            found = found[found.str.contains(word, case=False, regex=False)]
        ids = sorted(found.index.tolist(), key=self.ledger.answers().__contains__)
        return {"count": len(ids), "posts": [self._post(id_) for id_ in ids[:count]]}

    def history(self, count: int) -> dict[str, Any]:
        answers = self.experiment.answers
        return {"count": len(answers), "posts": [self._post(id_) for id_ in islice(reversed(answers), count)]}

    def status(self) -> dict[str, Any]:
        """Return the progress, the estimates and the likeliest misinformation."""
        experiment, answers, labels = self.experiment, self.experiment.answers, self.experiment.labels
        last = self.ledger.last_round() if labels else None
        given = Counter(labels.values())
        return {
            "run": self.name,
            "title": self.table.title,
            "classes": [[name, given[name]] for name in experiment.classes],
            "positive": self.table.positive,
            "asks_positive": self.table.contents.positive is None,
            "posts": len(experiment.pool),
            "labelled": len(labels),
            "skipped": len(answers) - len(labels),
            "fresh_wanted": sum(experiment.fresh_labels_wanted().values()),
            "estimate": in_words(last or {}) if len(labels) < len(experiment.pool) else "",
            "settled": bool(last and experiment.settled()),
            "learnt": last["labels"] if last else 0,
            "model": self.learner.news() if self.learner else "",
            "trouble": self.file.trouble,
            "notes": self.notes,
            "leads": self._leads() if last else [],
        }

    def download(self) -> Path:
        """Wait until the model has learnt the answers so far, and write every row's score."""
        with self.lock:
            wanted = self.ledger.entries()
            require(len(set(self.experiment.labels.values())) > 1, NO_SCORES)
            if self.learner and not self.learner.is_alive():
                self.take(self.table)
        started = time.time()
        while True:
            with self.lock:
                assert self.learner
                if self.learner.has_learnt(wanted):
                    table = self.table
                    break
                require(self.learner.is_alive() and not self.learner.has_stalled_since(started), self.learner.news())
            waited = time.time() - started
            require(waited < DOWNLOAD_WAIT_SECONDS, "The model is still learning: try again in a few minutes")
            time.sleep(0.2)
        with self.folder.reading() as ledger:
            return write_scores(self.folder.path, table, ledger)

    def _take_again(self, table: Table) -> None:
        with self.lock:
            if not self._closed.is_set():
                self.take(table)

    def _record(self, id_: str, answer: list[str], sought: bool) -> None:
        self.experiment.record({id_: answer[1] if len(answer) == 2 else None}, self.who, sought)

    def _leads(self) -> list[dict[str, Any]]:
        answers, members, leads = self.ledger.answers(), self.experiment.members, []
        for lead in self.ledger["leads"] or ():
            if group := [id_ for id_ in lead["group"] if id_ in members and id_ not in answers]:
                reasons = [self._post(id_) for id_ in lead["nearest"] if id_ in members and id_ in answers]
                alike = {"alike": [self._post(id_) for id_ in group[1:6]], "more": max(0, len(group) - 6)}
                leads.append(self._post(group[0]) | alike | {"score": lead["group"][group[0]], "reasons": reasons})
        return leads

    def _standing(self, id_: str) -> list[str]:
        answer = self.ledger.answers().get(id_)
        return [] if answer is None else ["skip"] if answer.label is None else ["label", answer.label]

    def _post(self, id_: str, length: int = PREVIEW) -> dict[str, Any]:
        text = self.texts[id_]
        return {"id": id_, "text": text[:length], "cut": len(text) > length, "answer": self._standing(id_)}
