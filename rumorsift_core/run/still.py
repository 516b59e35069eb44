"""Reading a run while people go on answering."""

from collections.abc import Iterable
from pathlib import Path

from rumorsift_core.run.answers import StoredAnswers, Tally
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.notes import Notes, StoredNotes
from rumorsift_core.storage import LEDGER


class StillLedger(Ledger):
    """An open run's ledger, whose answers and notes stay as they were last read. It keeps no writer waiting.

    Which posts are hidden from a person is worked out from the same answers that are then shown to them, so an
    answer that comes in between cannot slip through.
    """

    answers: "_StillAnswers"
    post_notes: "_StillNotes"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / LEDGER)
        self.answers = _StillAnswers(self)
        self.post_notes = _StillNotes(self)
        self.catch_up()

    def catch_up(self) -> None:
        """Read the notes and answers as they are now."""
        # The notes come first, so that none is newer than the answers which say whether to hide it.
        self.post_notes.catch_up()
        self.answers.catch_up()


class _StillAnswers(StoredAnswers):
    def catch_up(self) -> None:
        super().tally()

    def tally(self) -> Tally:
        return self._tally


class _StillNotes(StoredNotes):
    def catch_up(self) -> None:
        self._notes = super().all()

    def all(self) -> Notes:
        return self._notes

    def on(self, ids: Iterable[str]) -> Notes:
        return {id_: self._notes[id_] for id_ in ids if id_ in self._notes}
