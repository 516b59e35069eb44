"""The posts that people add on the page: a dropped file's, and a pasted tip."""

import threading
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from rumorsift.app.server.labelling import Labelling
from rumorsift_core.database import now
from rumorsift_core.errors import InputError, require
from rumorsift_core.figures import counted
from rumorsift_core.labels import DEFAULT_CLASSES
from rumorsift_core.reading.contents import Contents
from rumorsift_core.reading.files import Files
from rumorsift_core.reading.sources import Reading
from rumorsift_core.reading.summary import about_classes, about_parts, about_tables
from rumorsift_core.reading.upload import Upload
from rumorsift_core.run.intake import Kind
from rumorsift_core.run.table import Habits, PostsTable
from rumorsift_core.tables.sheet import MissingColumnError


class Adding:
    """Gives the run those posts. It takes the labelling's lock itself, and never holds that while it reads a file."""

    def __init__(self, labelling: Labelling) -> None:
        self._run = labelling.run
        self._feed = labelling.feed
        self._lock = labelling.lock
        self._reading = threading.Lock()  # a large file takes much memory, and the first may bring the classes

    def drop(self, upload: Upload) -> dict[str, Any]:
        """Add a file's posts and labels, or else nothing. Return what to tell the person, and how many are new."""
        try:
            with self._reading:
                return self._take_file(upload)
        except InputError as error:
            if upload.name in str(error):
                raise
            raise InputError(f"{upload.name} was not added. {error}") from error

    def tip(self, text: str, url: str) -> dict[str, Any]:
        """Add one post, or another copy of one. Return what to tell the person, how many are new, and the post's id."""
        require(text, "The tip has no text")
        # Its id keeps a table's row with the same text from being taken for it.
        row = {"id": f"tip-{uuid.uuid4().hex[:12]}", "text": text, "time": now(), "url": url}
        with self._lock:
            table = replace(self._blank_table(), files=Files.of(pd.DataFrame([row])), reading=Reading({"text": "text"}))
            added, _ = self._add(table, "appended")
            post = self._run.ledger.posts.posts_of([row["id"]]).get(row["id"])
        require(post, "That text has been forgotten, so it is not added again")
        words = "That tip was here already, so it counts as another copy."
        if added:
            words = "Added the tip."
        return {"words": words, "added": added, "id": post}

    def _take_file(self, upload: Upload) -> dict[str, Any]:
        with self._lock:
            table = self._blank_table()
            if self._are_classes_open():
                table = replace(table, classes=None, positive=None)
        table = _read(replace(table, files=Files.of(upload), reading=replace(table.reading, is_followed=True)))
        contents = table.contents
        notes = [*contents.corpus.notes, *_about_held_out(table)]

        with self._lock:
            earlier_task = self._run.classes.task
            added, run_notes = self._add(table, "other")
            notes += run_notes
            task = self._run.classes.task
            if task != earlier_task:
                self._feed.retract(about_classes(earlier_task.classes, earlier_task.positive))
                notes.append(about_classes(task.classes, task.positive))
            tables = about_tables(about_parts(contents.read))
            self._feed.dropped[upload.name] = [*tables, *(f"{upload.name}: {note}" for note in notes)]
        return {"words": _about_drop(upload.name, contents, added, notes), "added": added}

    def _blank_table(self) -> PostsTable:
        """Return the settings with which the run reads more posts, as a table that has none yet."""
        table = self._feed.table.with_habits(Habits.of(self._run.ledger))
        return table.more(None, self._run.classes.task)

    def _are_classes_open(self) -> bool:
        """Return whether the run has its classes only for want of others, so that a file's labels may replace them."""
        are_default = tuple(self._run.questions.classes) == DEFAULT_CLASSES and self._feed.table.classes is None
        return are_default and not self._run.ledger.answers.classes_used()

    def _add(self, table: PostsTable, kind: Kind) -> tuple[int, list[str]]:
        """Return how many posts are new, and what the run has to say."""
        posts = self._run.ledger.posts
        earlier_count = posts.count()
        notes = self._run.add(table, kind)
        self._run.catch_up()
        return posts.count() - earlier_count, notes


def _read(table: PostsTable) -> PostsTable:
    """Return it, read. An export need not have the column of texts that was named for the page's own table."""
    try:
        assert table.contents
    except MissingColumnError:
        names = dict(table.reading.names)
        if not names.pop("text", None):
            raise
        return _read(replace(table, reading=replace(table.reading, names=names)))
    return table


def _about_held_out(table: PostsTable) -> list[str]:
    if table.held_out.empty:
        return []
    return [f"Left out the test and validation posts that its column split names: {len(table.held_out):,}."]


def _about_drop(name: str, contents: Contents, added: int, notes: Sequence[str]) -> str:
    posts = contents.corpus.posts["split"].eq("").sum()
    words = f"Added {counted(added, 'post')} from {name}"
    if posts > added:
        words += f", and the page had {posts - added:,} already"
    losses = [note for note in notes if "left out" in note.lower()]
    if len(losses) > 1:
        losses = ["Parts of the file are left out, which the notes on its reading name."]
    return " ".join([f"{words}.", *losses])
