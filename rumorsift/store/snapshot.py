"""Reading a run while people go on answering."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from rumorsift.store.answers import Answer
from rumorsift.store.ledger import LEDGER, Ledger


class Snapshot(Ledger):
    """A folder's ledger, whose answers and notes stay as they were last read. It keeps no writer waiting.

    Which posts are hidden from a person is worked out from the same answers that are then shown to them, so an
    answer that comes in between cannot slip through.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / LEDGER)
        self.catch_up()

    def catch_up(self) -> None:
        """Read the notes and answers as they are now."""
        # The notes come first, so that none is newer than the answers which say whether to hide it.
        self._notes = super().post_notes()
        self._standing = super().answers()

    def answers(self) -> Mapping[str, Answer]:
        return self._standing

    def post_notes(self, ids: Iterable[str] | None = None) -> dict[str, dict[str, str]]:
        if ids is None:
            return self._notes
        return {id_: self._notes[id_] for id_ in ids if id_ in self._notes}
