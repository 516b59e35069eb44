"""The posts that a run's folder holds, and the rows of users' tables that they came from."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import pandas as pd

from rumorsift_core.database import Database
from rumorsift_core.duplicates import links_of
from rumorsift_core.run.advice import StoredAdvice
from rumorsift_core.run.advice_columns import places_of_advice
from rumorsift_core.tables.sheet import column_key


class Post(NamedTuple):
    """What an answer belongs to.

    Attributes:
        id: Its name in the ledger, which changes only if the row that gave it is forgotten.
        wording: The ``wording_key`` that it first had.
        arrival: Which addition brought it, where 0 is before the first label.
        text: The copy that people are shown, or None while the folder waits for a table that has it.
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
        fingerprint: That of the row as its file has it.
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
    fingerprint: str = ""


POSTS = f"SELECT {', '.join(Post._fields)} FROM posts"
WRITING_CACHE_KIB = 2**18
"""Rows reach an index in random order. In SQLite's usual 2 MB, each of a large table's would swap a page to disk."""


class StoredPosts:
    """The ledger's tables of posts and rows. Only forgetting removes any from a user's."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def count(self) -> int:
        return self._database.value("SELECT max(place) FROM posts") or 0

    def row_count(self) -> int:
        return self._database.value("SELECT max(place) FROM rows") or 0

    def frame(self, after: int, until: int) -> pd.DataFrame:
        """Return the posts between two values of ``count`` that have a text, by id."""
        rows = self._database.select(f"{POSTS} WHERE place > ? AND place <= ? AND text NOT NULL", after, until)
        return pd.DataFrame(rows, columns=Post._fields).astype("str").set_index("id")

    def find(self, field: str, values: Iterable[str]) -> list[Post]:
        """Return the posts whose ``id`` or ``wording`` is one of these."""
        return [Post(*post) for post in self._database.select_in(POSTS, field, values)]

    def texts(self, ids: Iterable[str]) -> dict[str, str]:
        """Return these posts' texts, by id."""
        return {post.id: post.text or "" for post in self.find("id", ids)}

    def all(self) -> list[Post]:
        """Return every post. That is quicker than to ``find`` most of them."""
        return list(map(Post._make, self._database.select(POSTS)))

    def late_arrivals(self) -> dict[str, int]:
        """Return the ``arrival`` of each post that came after the first label."""
        return dict(self._database.select("SELECT id, arrival FROM posts WHERE arrival > 0"))

    def last_arrival(self) -> tuple[int, int, list[str]]:
        """Return the number of the latest late arrival, or 0, its size, and those of its posts that were answered."""
        number = self._database.value("SELECT max(arrival) FROM posts WHERE arrival > 0") or 0
        condition = "WHERE arrival = ? AND arrival > 0"
        size = self._database.value(f"SELECT count(*) FROM posts {condition}", number)
        # A cross join goes through the answers, however large the arrival is.
        answered = self._database.select(
            f"SELECT DISTINCT id FROM labels CROSS JOIN posts USING (id) {condition}", number
        )
        return number, size, [id_ for [id_] in answered]

    def add(self, posts: Iterable[Post]) -> None:
        with _filling(self._database, "posts"):
            self._database.write("INSERT INTO posts VALUES (NULL, ?, ?, ?, ?, ?, ?)", posts)

    def update(self, posts: Iterable[Post]) -> None:
        statement = "UPDATE posts SET wording = ?, arrival = ?, text = ?, time = ?, domain = ? WHERE id = ?"
        values = ((post.wording, post.arrival, post.text, post.time, post.domain, post.id) for post in posts)
        self._database.write(statement, values)

    def replace(self, posts: Iterable[Post]) -> None:
        """Hold these posts of a benchmark, and no others."""
        with self._database.transaction():
            self._database.connection.execute("DELETE FROM posts")
            self.add(posts)

    def rows(self, after: int = 0) -> Iterator[Row]:
        """Yield the rows whose place is after that one, a block at a time, so that no writer waits for the reader."""
        query = "SELECT * FROM rows WHERE place > ? ORDER BY place LIMIT 5000"
        while True:
            block = self._database.select(query, after)
            if not block:
                return
            yield from map(Row._make, block)
            after = block[-1][0]

    def find_rows(self, field: str, values: Iterable[str]) -> list[Row]:
        """Return, in order, the rows whose ``id``, ``post`` or ``wording`` is one of these."""
        return sorted(Row(*row) for row in self._database.select_in("SELECT * FROM rows", field, values))

    def posts_of(self, ids: Iterable[str]) -> dict[str, str]:
        """Return the post that each of these rows' ids names."""
        return {row.id: row.post for row in self.find_rows("id", ids) if row.post}

    def copies(self, ids: Iterable[str]) -> dict[str, int]:
        """Return how many rows each of these posts has."""
        counts = "SELECT post, count(*) FROM rows WHERE post IN (SELECT value FROM json_each(?)) GROUP BY post"
        return dict(self._database.select(counts, json.dumps(list(ids))))

    def shown_row(self, id_: str, text: str) -> Row | None:
        """Return the row of the copy of a post that people are shown, given its text."""
        query = "SELECT * FROM rows WHERE post = ? ORDER BY links = ? DESC, id = post DESC, place LIMIT 1"
        rows = self._database.select(query, id_, links_of(text))
        return next(map(Row._make, rows), None)

    def save_rows(self, rows: Iterable[Row]) -> None:
        """Add the rows that have no place, and put the others in theirs."""
        with _filling(self._database, "rows"):
            self._database.write("REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def headers(self) -> dict[int, list[str]]:
        return {number: json.loads(names) for number, names in self._database.select("SELECT * FROM headers")}

    def advice_places(self) -> dict[int, set[int]]:
        """Return, by header, the positions of the columns of anyone who has ever advised."""
        advisers = StoredAdvice(self._database).kinds()
        return {number: places_of_advice(names, advisers) for number, names in self.headers().items()}

    def number_of(self, header: Sequence[str]) -> int:
        """Return a header's number, and store it if it is new."""
        query = "SELECT header FROM headers WHERE names = ?"
        names = json.dumps(header)
        if self._database.value(query, names) is None:
            self._database.write("INSERT INTO headers VALUES (NULL, ?)", [(names,)])
        return self._database.value(query, names)


@contextmanager
def _filling(database: Database, table: str) -> Iterator[None]:
    """Be a transaction that may write a million rows. An empty table's indexes are made afterwards, by sorting."""
    connection = database.connection
    usual_cache = database.value("PRAGMA cache_size")
    indexes = []
    if not database.value(f"SELECT max(place) FROM {table}"):
        query = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = ? AND sql NOT NULL"
        indexes = database.select(query, table)
    with database.transaction():
        if indexes and not connection.in_transaction:  # sqlite3 would not begin one for a DROP
            connection.execute("BEGIN IMMEDIATE")
        connection.execute(f"PRAGMA cache_size = {-WRITING_CACHE_KIB}")
        try:
            for name, _ in indexes:
                connection.execute(f"DROP INDEX {name}")
            yield
            for _, definition in indexes:
                connection.execute(definition)
        finally:
            connection.execute(f"PRAGMA cache_size = {usual_cache}")


def as_table(stored: StoredPosts, ids: Sequence[str]) -> pd.DataFrame:
    """Return these posts' ``text`` and their rows' other columns, under the ids that a user knows them by.

    Columns of advice are left out, since a person who sees advice tends to follow it.
    """
    if not ids:
        return pd.DataFrame(columns=["id", "text"], dtype="str").set_index("id")
    texts = stored.texts(ids)
    headers = stored.headers()
    advice_places = stored.advice_places()
    records = {id_: {"id": id_, "text": text} for id_, text in texts.items()}
    for id_, text in texts.items():
        row = stored.shown_row(id_, text)
        if row is None:  # a benchmark's posts have no rows
            continue
        records[id_]["id"] = row.id
        for place, (name, cell) in enumerate(zip(headers[row.header], json.loads(row.cells), strict=True)):
            if column_key(name) not in ("id", "text", "label") and place not in advice_places[row.header]:
                records[id_][name] = cell
    return pd.DataFrame([records[id_] for id_ in ids], dtype="str").set_index("id")
