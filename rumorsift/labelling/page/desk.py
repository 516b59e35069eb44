"""What the page shows and records. Nothing here waits for the model."""

import hashlib
import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Self

from datamodules.corpora import Table
from datamodules.errors import InputError, require
from rumorsift.assessment.estimates import in_words
from rumorsift.console import one_line, say
from rumorsift.labelling.enrolment import enrol
from rumorsift.labelling.experiment import Experiment
from rumorsift.labelling.page.learner import Learner
from rumorsift.labelling.schedule import Schedule
from rumorsift.loop.callback import ActiveLearning
from rumorsift.settings import Settings
from rumorsift.store.folder import RunFolder, folder_for_table
from rumorsift.store.ledger import THE_TABLE, Ledger
from rumorsift.store.scores import NO_SCORES, write_scores

PAGE_SIZE = 30
PREVIEW, FULL_TEXT = 600, 100_000
LEASE_SECONDS = 90
"""A tab that has been silent this long gives its post back."""
DOWNLOAD_WAIT_SECONDS = 300


class ConflictError(InputError):
    """The post's answer is not what the tab believed."""


class Desk:
    """One table's labelling. Callers hold ``lock`` around every method but ``download``."""

    def __init__(self, arguments: list[str], settings: Settings, folder: RunFolder, ledger: Ledger, who: str) -> None:
        self.arguments, self.settings, self.folder, self.ledger, self.who = arguments, settings, folder, ledger, who
        self.name = hashlib.sha256(os.fsencode(folder.path.resolve())).hexdigest()[:16]
        """Tells this run from another that a tab may have had at the same address."""
        self.lock = threading.Lock()
        self.learner: Learner | None = None
        self.trouble = ""
        self._leases: dict[str, tuple[str | None, float]] = {}

    @classmethod
    @contextmanager
    def opened(cls, arguments: list[str], who: str, root: Path) -> Iterator[Self]:
        """Read the table, lock its folder and start the learner, which follows the file from then on."""
        require(who != THE_TABLE, f"--who cannot be {THE_TABLE}, which stands for the table's own labels")
        settings = Settings(arguments, "label")
        require(settings.config.model.class_path.endswith(".KernelDetector"), "The page needs the KernelDetector")
        stamp, table = _read(settings)
        folder = RunFolder(Path(settings.config.run_dir or folder_for_table(table, root)).expanduser())
        with folder.writing() as ledger:
            desk, closed = (
                cls([*arguments, f"--run_dir={folder.path}"], settings, folder, ledger, who),
                threading.Event(),
            )
            try:
                desk.take(table)
                threading.Thread(target=desk._follow, args=(stamp, closed), daemon=True).start()
                yield desk
            finally:
                with desk.lock:
                    closed.set()
                    if desk.learner:
                        desk.learner.stop()

    def take(self, table: Table) -> None:
        """Work on this reading of the table from now on."""
        enrolment = enrol(self.ledger, table)
        posts, self.notes = enrolment.apply(table)
        table.divide(posts, self.settings.seed, with_source=False, hold_out=False)
        active: ActiveLearning = self.settings.build("active")
        pool = table.split.pool
        schedule = Schedule.of(1, 1, 1.0, len(pool), len(pool))  # the person decides when to stop
        self.table, self.texts = table, table.posts["text"]
        self.experiment = Experiment(self.ledger, pool, table.classes, schedule, active.audit, active.settle)
        self.learner = Learner(self.arguments, table, self.learner)

    def next_post(self, tab: str) -> dict[str, Any] | None:
        """Return a post that no other tab is showing."""
        now = time.monotonic()
        self._leases = {other: lease for other, lease in self._leases.items() if now - lease[1] < LEASE_SECONDS}
        id_ = self.experiment.next_post({id_ for other, (id_, _) in self._leases.items() if other != tab and id_})
        self._leases[tab] = (id_, now)
        return None if id_ is None else self._post(id_, FULL_TEXT)

    def leave(self, tab: str) -> None:
        self._leases.pop(tab, None)

    def answer(self, tab: str, id_: str, before: list[str], after: list[str], sought: bool) -> None:
        """Change a post's answer: ``["label", name]``, ``["skip"]``, or ``[]`` for none. A repeat is harmless."""
        require(id_ in self.experiment.members, "That post is no longer in the table")
        require(after in ([], ["skip"]) or (len(after) == 2 and after[0] == "label"), "That is not an answer")
        if (standing := self._standing(id_)) == after:
            return
        if standing != before:
            raise ConflictError(f"That post's answer had become {(standing or ['none'])[-1]} elsewhere, which stands")
        if after:
            self.experiment.record({id_: after[1] if len(after) == 2 else None}, self.who, sought)
        else:
            self.ledger.undo([id_], self.who)
            self._leases[tab] = (id_, time.monotonic())

    def choose_positive(self, name: str) -> None:
        require(name in self.experiment.classes, f"{name} is not one of the classes")
        self.ledger.update(task=self.ledger["task"] | {"positive": name})
        self.take(self.table)

    def search(self, words: str) -> dict[str, Any]:
        """Return the posts that hold all the words, those with no answer first."""
        found = self.texts
        for word in words.split():
            found = found[found.str.contains(word, case=False, regex=False)]
        ids = sorted(found.index.tolist(), key=self.ledger.answers().__contains__)
        return {"count": len(ids), "posts": [self._post(id_) for id_ in ids[:PAGE_SIZE]]}

    def history(self, count: int) -> dict[str, Any]:
        answers = self.experiment.answers
        return {"count": len(answers), "posts": [self._post(id_) for id_ in islice(reversed(answers), count)]}

    def status(self, tab: str) -> dict[str, Any]:
        """Return the progress, the estimates and the likeliest misinformation."""
        if tab in self._leases:
            self._leases[tab] = (self._leases[tab][0], time.monotonic())
        experiment, answers, labels = self.experiment, self.experiment.answers, self.experiment.labels
        last = self.ledger.last_round() if labels else None
        given = Counter(labels.values())
        return {
            "run": self.name,
            "title": self.table.title,
            "classes": [[name, given[name]] for name in experiment.classes],
            "positive": self.table.positive,
            "posts": len(experiment.pool),
            "labelled": len(labels),
            "skipped": len(answers) - len(labels),
            "fresh_wanted": sum(experiment.fresh_labels_wanted().values()),
            "estimate": in_words(last or {}) if len(labels) < len(experiment.pool) else "",
            "settled": bool(last and experiment.settled()),
            "learnt": last["labels"] if last else 0,
            "model": self.learner.news() if self.learner else "",
            "trouble": self.trouble,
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
        deadline = time.monotonic() + DOWNLOAD_WAIT_SECONDS
        while True:
            with self.lock:
                assert self.learner
                if self.learner.has_learnt(wanted):
                    table = self.table
                    break
                require(self.learner.is_alive(), self.learner.news())
            require(time.monotonic() < deadline, "The model is still learning: try again in a few minutes")
            time.sleep(0.2)
        with self.folder.reading() as ledger:
            return write_scores(self.folder.path, table, ledger)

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
        shown, answer = text[:length] + "…" * (len(text) > length), self.ledger.answers().get(id_)
        is_own = bool(answer and answer.who == self.who and answer.origin != "import")
        return {"run": self.name, "id": id_, "text": shown, "answer": self._standing(id_), "own": is_own}

    def _follow(self, stamp: object, closed: threading.Event) -> None:
        """Read the file again whenever it has changed and then stood still for a second."""
        seen = stamp
        while not closed.wait(1):
            previous, seen = seen, _stamp(self.table)
            if seen == previous != stamp:
                try:
                    stamp = seen
                    stamp, table = _read(self.settings)
                    with self.lock:
                        if not closed.is_set():
                            self.take(table)
                    self.trouble = ""
                    say(f"Read {table.path} again: it has {len(self.experiment.pool):,} posts.")
                except (InputError, OSError) as error:
                    self.trouble = f"The table has changed, but the page keeps the old one: {one_line(error)}"


def _read(settings: Settings) -> tuple[object, Table]:
    table = settings.build("data")
    require(isinstance(table, Table), "The page labels a table: leave --data out")
    stamp = _stamp(table)
    assert table.contents
    return stamp, table


def _stamp(table: Table) -> object:
    path = Path(str(table.path)).expanduser()
    try:
        return path.stat().st_mtime_ns, path.stat().st_size
    except OSError:
        return None
