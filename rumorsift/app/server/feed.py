"""How a table's posts reach the page's run: all of them at the start, and new ones as its files change."""

import threading

from rumorsift.app.server.following import Following
from rumorsift_core.run.intake import Kind
from rumorsift_core.run.run import Run
from rumorsift_core.run.table import PostsTable


class Feed:
    """Has a run hold a table.

    Args:
        run: The open run.
        table: The posts, which are none if the run's folder is opened by itself.
        files: What follows the table's files, if it has any.
        seed: What the order of the pool derives from.
        uses_source: Whether the model learns from other events' labels.

    Attributes:
        table: The table as the run first read it.
        first_notes: What a user should know of that reading.
    """

    def __init__(self, run: Run, table: PostsTable, files: Following | None, seed: int, uses_source: bool) -> None:
        self._run = run
        self._files = files
        self.table, intake_notes = run.hold_table(table, seed, uses_source)
        task = run.snapshot.task
        self.first_notes = [*self.table.notes(task.classes, task.positive), *intake_notes]
        if self.table.earlier and not uses_source:
            self.first_notes.append("KernelDetector learns nothing from that source with these settings.")
        self._run_notes = self.first_notes

    @property
    def sizes(self) -> str:
        """A sentence on how many posts the run has."""
        snapshot = self._run.snapshot
        split = snapshot.split
        name = f"{self.table.files.title}, {snapshot.task.target}"
        if snapshot.has_fixed_test:
            name += ", fixed split"
        return f"{name}: {len(split.pool)} pool, {len(split.test)} test and {len(split.source)} source posts."

    @property
    def notes(self) -> list[str]:
        """How the table has been read, as it is now, and what else the run has had to say."""
        if not self._files:
            return self._run_notes
        contents = self.table.contents
        outdated = {*contents.summary, *contents.corpus.notes}
        return [*self._files.notes, *(note for note in self._run_notes if note not in outdated)]

    @property
    def trouble(self) -> str:
        """Why the table as it is now cannot be used, if that is so."""
        if not self._files:
            return ""
        return self._files.trouble

    def follow(self, lock: threading.Lock, closed: threading.Event) -> None:
        """Add what the files gain to the run, under the lock, until ``closed`` is set."""

        def take(table: PostsTable, kind: Kind) -> None:
            with lock:
                if not closed.is_set():
                    self._add(table, kind)

        if self._files:
            self._files.follow(take, closed)

    def _add(self, table: PostsTable, kind: Kind) -> None:
        notes = self._run.add(table, kind)
        if kind == "whole":
            self._run_notes = notes
        self._run.catch_up()
