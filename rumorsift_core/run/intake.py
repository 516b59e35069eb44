"""Adding a table to a run's folder. A table only ever adds, so no change to it can detach a label."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from rumorsift_core.advice import Opinion
from rumorsift_core.bulk import no_garbage_collection
from rumorsift_core.errors import require
from rumorsift_core.figures import counted
from rumorsift_core.options import option
from rumorsift_core.run.advice import as_opinions
from rumorsift_core.run.classes import reconciled_task
from rumorsift_core.run.edits import take_edits
from rumorsift_core.run.label_intake import LabelIntake
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.post_intake import PostIntake
from rumorsift_core.run.table import PostsTable
from rumorsift_core.run.vector_intake import drop_vectors, take_vectors

Kind = Literal["whole", "appended", "other"]
"""The run's own table, rows that were appended to it, or some other posts.

Only the whole table can withdraw a label, or take an id from an earlier row. An appended row with no id is surely new.
"""


class Intake:
    """One table's way into the ledger, in one transaction. Taking the same table twice changes nothing.

    Args:
        ledger: The run's record. No transaction may be open yet, since its answers are read here.
        table: The table.
        kind: What the table is to the run.
    """

    def __init__(self, ledger: Ledger, table: PostsTable, kind: Kind) -> None:
        self._ledger = ledger
        self._table = table
        self._kind = kind
        self._is_whole = kind == "whole"
        self._tally = ledger.answers.tally()
        self._task = reconciled_task(ledger, table)
        self._notes: list[str] = []

    def run(self) -> list[str]:
        """Take the table, and return what a user should know."""
        with no_garbage_collection(), self._ledger.transaction():
            if self._ledger.task != self._task:
                self._ledger.task = self._task
                self._ledger.advice.forget_replies_outside(self._task.classes)
            if self._table.vectors.are_dropped:
                drop_vectors(self._ledger)
            if self._table.has_posts:
                self._take_posts_and_labels()
                self._note_forgotten_rows()
            if self._table.has_posts and self._is_whole:
                self._remember_spelling()
            self._take_source()
            require(
                not (self._ledger.vector_width and self._ledger.source),
                f"A run cannot have both vectors and a source, whose posts have none: give another {option('run_dir')}",
            )
        return self._notes

    def _take_posts_and_labels(self) -> None:
        is_appended = self._kind == "appended"
        posts = PostIntake(self._ledger, self._table, self._task, self._tally, self._is_whole, is_appended)
        labels = LabelIntake(self._ledger, self._task, self._tally, self._is_whole)
        self._notes += take_edits(self._ledger, self._table.contents.rows, self._tally)
        taken = posts.run()
        labels.take_new(taken)
        if self._is_whole and self._table.contents.read.has("label"):
            labels.withdraw_cleared(taken)
        self._notes += posts.notes + labels.notes
        self._take_advice(taken.ids)
        take_vectors(self._ledger, self._table, taken.ids, self._is_whole)

    def _note_forgotten_rows(self) -> None:
        count = self._table.contents.forgotten_count
        if count:
            self._notes.append(f"Left out {counted(count, 'row')} that this run has forgotten.")

    def _take_advice(self, ids: Mapping[str, str]) -> None:
        """Only the whole table takes advice back: of a column that is no longer named, or of a cell that is empty."""
        stored = self._ledger.advice
        if self._is_whole and self._table.advice is not None:
            stored.keep_columns(self._table.advice)
            if self._ledger.advice_columns != self._table.advice:
                self._ledger.advice_columns = list(self._table.advice)
        advice, notes = self._table.contents.advice.read(self._task.classes, self._task.positive)
        if self._kind == "other":  # the run's own table has notes of its own
            self._notes += notes
        for name, table in advice.by_adviser.items():
            opinions: dict[str, Opinion | None] = {}
            if self._is_whole:
                opinions = dict.fromkeys(ids.values())
            stored.save(name, "column", opinions | as_opinions(table.rename(index=ids)))

    def _remember_spelling(self) -> None:
        dialect = self._table.contents.read.dialect
        if dialect and dialect != self._ledger.dialect:
            self._ledger.dialect = dialect
        if self._table.encoding != self._ledger.encoding:
            self._ledger.encoding = self._table.encoding

    def _take_source(self) -> None:
        classes = self._task.classes
        positive = self._task.positive
        stored = self._ledger.source
        source = self._table.earlier
        if source is None:
            if stored and self._is_whole:
                count = len(stored.respelt(classes, positive).posts)
                self._notes.append(f"The folder keeps its source {stored.name}, with {count:,} posts of these classes.")
            return

        path = self._table.source_files.first
        is_this_run = path and Path(path).expanduser().resolve() == self._ledger.path.parent.resolve()
        require(
            not is_this_run, f"data.source is this run's own folder: give the new event another {option('run_dir')}"
        )
        source.require_usable(classes, positive)
        source = source.respelt(classes, positive).without(self._ledger.forgotten)
        if source != stored:
            self._ledger.source = source
            self._ledger.revision += 1
