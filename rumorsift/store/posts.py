"""The posts that a run's folder holds, and the rows of users' tables that they came from."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import pandas as pd

from rumorsift.store.database import Record
from rumorsift_core.duplicates import links_of
from rumorsift_core.tables import column_key


class Post(NamedTuple):
    """What an answer belongs to.

    Attributes:
        id: Its name in the ledger, which never changes.
        wording: The ``wording_key`` that it first had.
        arrival: Which addition brought it, where 0 is before the first label.
        text: The copy that people are shown. Format 2 stored none.
        time: When it was posted, as its table wrote that.
        domain: Its event.
    """

    id: str
    wording: str
    arrival: int
    text: str | None
    time: str
    domain: str


class Row(NamedTuple):
    """A row of a user's table. Several may be copies of one post.

    Attributes:
        place: Its place among the stored rows, once it is stored.
        id: The name by which a user knows it.
        given: The id that its table gave it, or an empty string.
        post: Its post's id. A row with no text has none.
        wording: Its text's ``wording_key``.
        links: Its text's links.
        label: The label in its own cell, or an empty string.
        header: The number of its table's header.
        cells: All of its columns, as a JSON list.
    """

    place: int | None
    id: str
    given: str
    post: str | None
    wording: str
    links: str
    label: str
    header: int
    cells: str


POSTS = f"SELECT {', '.join(Post._fields)} FROM posts"
WRITING_CACHE_KIB = 2**18
"""Rows reach an index in random order. In SQLite's usual 2 MB, each of a large table's would swap a page to disk."""


class StoredPosts:
    """The ledger's tables of posts and rows. Nothing is ever removed from a user's."""

    def __init__(self, record: Record) -> None:
        self._record, self._database = record, record.database

    def count(self) -> int:
        return self._record.value("SELECT max(place) FROM posts") or 0

    def row_count(self) -> int:
        return self._record.value("SELECT max(place) FROM rows") or 0

    def frame(self, after: int, until: int) -> pd.DataFrame:
        """Return the posts between two values of ``count`` that have a text, by id."""
        rows = self._database.execute(f"{POSTS} WHERE place > ? AND place <= ? AND text NOT NULL", (after, until))
        return pd.DataFrame(rows.fetchall(), columns=Post._fields).astype("str").set_index("id")

    def find(self, field: str, values: Iterable[str]) -> list[Post]:
        """Return the posts whose ``id`` or ``wording`` is one of these."""
        return [Post(*post) for post in self._record.select_in(POSTS, field, values)]

    def all(self) -> list[Post]:
        """Return every post. That is quicker than to ``find`` most of them."""
        return list(map(Post._make, self._database.execute(POSTS).fetchall()))

    def without_text(self) -> list[Post]:
        return [Post(*post) for post in self._database.execute(f"{POSTS} WHERE text IS NULL")]

    def late_arrivals(self) -> dict[str, int]:
        """Return the ``arrival`` of each post that came after the first label."""
        return dict(self._database.execute("SELECT id, arrival FROM posts WHERE arrival > 0"))

    def last_arrival(self) -> tuple[int, int, list[str]]:
        """Return the number of the latest late arrival, or 0, its size, and those of its posts that were answered."""
        number = self._record.value("SELECT max(arrival) FROM posts WHERE arrival > 0") or 0
        condition = "WHERE arrival = ? AND arrival > 0"
        size = self._record.value(f"SELECT count(*) FROM posts {condition}", number)
        # A cross join goes through the answers, however large the arrival is.
        ids = self._database.execute(
            f"SELECT DISTINCT id FROM labels CROSS JOIN posts USING (id) {condition}", [number]
        )
        return number, size, [id_ for [id_] in ids.fetchall()]

    def add(self, posts: Iterable[Post]) -> None:
        with self._filling("posts"):
            self._record.write("INSERT INTO posts VALUES (NULL, ?, ?, ?, ?, ?, ?)", posts)

    def update(self, posts: Iterable[Post]) -> None:
        statement = "UPDATE posts SET wording = ?, arrival = ?, text = ?, time = ?, domain = ? WHERE id = ?"
        self._record.write(statement, ((*post[1:], post.id) for post in posts))

    def replace(self, posts: Iterable[Post]) -> None:
        """Hold these posts of a benchmark, and no others."""
        with self._record.transaction():
            self._database.execute("DELETE FROM posts")
            self.add(posts)

    def rows(self, after: int = 0) -> Iterator[Row]:
        """Yield the rows whose place is after that one, a block at a time, so that no writer waits for the reader."""
        query = "SELECT * FROM rows WHERE place > ? ORDER BY place LIMIT 5000"
        while block := self._database.execute(query, (after,)).fetchall():
            yield from map(Row._make, block)
            after = block[-1][0]

    def find_rows(self, field: str, values: Iterable[str]) -> list[Row]:
        """Return, in order, the rows whose ``id``, ``post`` or ``wording`` is one of these."""
        return sorted(Row(*row) for row in self._record.select_in("SELECT * FROM rows", field, values))

    def posts_of(self, ids: Iterable[str]) -> dict[str, str]:
        """Return the post that each of these rows' ids names."""
        return {row.id: row.post for row in self.find_rows("id", ids) if row.post}

    def copies(self, ids: Iterable[str]) -> dict[str, int]:
        """Return how many rows each of these posts has."""
        counts = "SELECT post, count(*) FROM rows WHERE post IN (SELECT value FROM json_each(?)) GROUP BY post"
        return dict(self._database.execute(counts, (json.dumps(list(ids)),)).fetchall())

    def shown_row(self, id_: str, text: str) -> Row | None:
        """Return the row of the copy of a post that people are shown, given its text."""
        query = "SELECT * FROM rows WHERE post = ? ORDER BY links = ? DESC, id = post DESC, place LIMIT 1"
        found = self._database.execute(query, (id_, links_of(text))).fetchone()
        return Row(*found) if found else None

    def as_table(self, ids: Sequence[str]) -> pd.DataFrame:
        """Return these posts' ``text`` and their rows' other columns, under the ids that a user knows them by."""
        posts, headers = {post.id: post for post in self.find("id", ids)}, self.headers()
        rows = self.find_rows("post", ids)
        # The row of the copy that people are shown comes last, and so counts.
        rows.sort(key=lambda row: (row.links == links_of(posts[str(row.post)].text or ""), row.id == row.post))
        shown = {row.post: row for row in rows}
        records = {}
        for id_, post in posts.items():
            cells = (
                dict(zip(headers[row.header], json.loads(row.cells), strict=True)) if (row := shown.get(id_)) else {}
            )
            others = {name: cell for name, cell in cells.items() if column_key(name) not in ("id", "text", "label")}
            records[id_] = {"id": row.id if row else id_, "text": post.text, **others}
        table = pd.DataFrame([records[id_] for id_ in ids], columns=None if ids else ["id", "text"], dtype="str")
        return table.set_index("id")

    def save_rows(self, rows: Iterable[Row]) -> None:
        """Add the rows that have no place, and put the others in theirs."""
        with self._filling("rows"):
            self._record.write("REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def headers(self) -> dict[int, list[str]]:
        return {number: json.loads(names) for number, names in self._database.execute("SELECT * FROM headers")}

    def number_of(self, header: Sequence[str]) -> int:
        """Return a header's number, and store it if it is new."""
        query, names = "SELECT header FROM headers WHERE names = ?", json.dumps(header)
        if self._record.value(query, names) is None:
            self._record.write("INSERT INTO headers VALUES (NULL, ?)", [(names,)])
        return self._record.value(query, names)

    @contextmanager
    def _filling(self, table: str) -> Iterator[None]:
        """Be a transaction that may write a million rows. An empty table's indexes are made afterwards, by sorting."""
        database, usual = self._database, self._record.value("PRAGMA cache_size")
        query = f"SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = '{table}' AND sql NOT NULL"
        indexes = [] if self._record.value(f"SELECT max(place) FROM {table}") else database.execute(query).fetchall()
        with self._record.transaction():
            if indexes and not database.in_transaction:  # sqlite3 would not begin one for a DROP
                database.execute("BEGIN IMMEDIATE")
            database.execute(f"PRAGMA cache_size = {-WRITING_CACHE_KIB}")
            try:
                for name, _ in indexes:
                    database.execute(f"DROP INDEX {name}")
                yield
                for _, definition in indexes:
                    database.execute(definition)
            finally:
                database.execute(f"PRAGMA cache_size = {usual}")
