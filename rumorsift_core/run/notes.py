"""What people have noted of posts."""

from collections.abc import Iterable

from rumorsift_core.database import Database, now

Notes = dict[str, dict[str, str]]
"""Texts by post, and then by person."""


class StoredNotes:
    """The ledger's table of notes. A person has at most one on each post."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> Notes:
        return _by_post(self._database.select("SELECT post, who, text FROM post_notes"))

    def on(self, ids: Iterable[str]) -> Notes:
        """Return the notes on these posts."""
        return _by_post(self._database.select_in("SELECT post, who, text FROM post_notes", "post", ids))

    def save(self, id_: str, who: str, text: str) -> None:
        """Replace that person's note on a post. An empty one removes it."""
        if text:
            self._database.write("REPLACE INTO post_notes VALUES (?, ?, ?, ?)", [(id_, who, now(), text)])
        else:
            self._database.write("DELETE FROM post_notes WHERE post = ? AND who = ?", [(id_, who)])


def _by_post(rows: Iterable[tuple[str, str, str]]) -> Notes:
    notes: Notes = {}
    for id_, who, text in rows:
        notes.setdefault(id_, {})[who] = text
    return notes
