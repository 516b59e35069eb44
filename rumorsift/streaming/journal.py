"""A stream's record. Everything that the stream knows is here, so its memory does not grow and a kill loses nothing."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from datamodules.batches import Ragged
from rumorsift.store.database import open_database
from rumorsift.streaming.model import Features

JOURNAL = "stream.sqlite"
STEPS = [
    """
CREATE TABLE posts (
    place INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    asked INTEGER NOT NULL,
    window INTEGER,
    scores TEXT,
    doubt REAL,
    label INTEGER,
    learnt INTEGER UNIQUE
);
CREATE TABLE features (place INTEGER PRIMARY KEY, text TEXT NOT NULL, pooled BLOB NOT NULL, ngrams BLOB NOT NULL);
CREATE TABLE steps (
    learnt INTEGER PRIMARY KEY, seen INTEGER, window INTEGER, weights TEXT, alarm INTEGER, refit INTEGER
);
CREATE INDEX refits ON steps (learnt) WHERE refit;
CREATE INDEX alarms ON steps (learnt) WHERE alarm;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
"""
]


class Post(NamedTuple):
    """A post's row.

    Attributes:
        place: Its place in the stream, from 1.
        id: Its id.
        asked: Whether its label was asked for.
        window: The window that the second level chose. It, and the next two, are None before the first fit.
        scores: The probabilities of the ``members``, the ``windows``, the ``frozen`` model and the ``chosen`` window.
        doubt: One less the chosen window's largest probability.
        label: Its class's index, once that is known.
        learnt: Its label's place among those learnt, from 1.
    """

    place: int
    id: str
    asked: bool
    window: int | None
    scores: Any
    doubt: float | None
    label: int | None = None
    learnt: int | None = None

    @property
    def predicted(self) -> int:
        return int(np.argmax(self.scores["chosen"]))


class Journal:
    """Reads and writes the record. Writes count once the caller's ``with journal.database`` block ends."""

    def __init__(self, path: Path) -> None:
        self.database: sqlite3.Connection = open_database(path, STEPS, create=True)

    def close(self) -> None:
        self.database.close()

    def __getitem__(self, name: str) -> Any:
        return json.loads(self.value("SELECT value FROM facts WHERE name = ?", name) or "null")

    def __setitem__(self, name: str, value: Any) -> None:
        self.database.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def value(self, query: str, *values: Any) -> Any:
        """Return a query's first value, or None."""
        return (self.database.execute(query, values).fetchone() or [None])[0]

    @property
    def seen(self) -> int:
        return self.value("SELECT max(place) FROM posts") or 0

    @property
    def learnt(self) -> int:
        return self.value("SELECT max(learnt) FROM posts") or 0

    def posts(self, condition: str = "1 ORDER BY place", *values: Any) -> Iterator[Post]:
        """Yield the posts that meet a condition in SQL."""
        for row in self.database.execute(f"SELECT * FROM posts WHERE {condition}", values):
            yield Post(*row)._replace(asked=bool(row[2]), scores=row[4] and json.loads(row[4]))

    def find(self, id_: str) -> Post | None:
        return next(self.posts("id = ?", id_), None)

    def add(self, posts: Sequence[Post], features: Features) -> None:
        rows = [post._replace(scores=post.scores and json.dumps(post.scores)) for post in posts]
        self.database.executemany("INSERT INTO posts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        parts = zip(posts, features.texts, features.pooled, features.ngrams.split(), strict=True)
        self.database.executemany(
            "INSERT INTO features VALUES (?, ?, ?, ?)",
            [
                (post.place, text, pooled.numpy().tobytes(), ngrams.int().numpy().tobytes())
                for post, text, pooled, ngrams in parts
            ],
        )
        self["shape"] = features.pooled.shape[1:]

    def set_label(self, id_: str, label: int, learn: bool) -> None:
        """Note a label for scoring and, with ``learn``, as the next to be learnt."""
        place = self.learnt + 1 if learn else None
        self.database.execute("UPDATE posts SET label = ?, learnt = ? WHERE id = ?", (label, place, id_))

    def lessons(self, last: int, count: int) -> tuple[Features, np.ndarray]:
        """Return the features and labels of the ``count`` posts that were learnt up to the ``last``, in order."""
        query = (
            "SELECT text, pooled, ngrams, label FROM posts JOIN features USING (place) "
            "WHERE learnt > ? AND learnt <= ? ORDER BY learnt"
        )
        texts, pooled, ngrams, labels = zip(*self.database.execute(query, (last - count, last)), strict=True)
        vectors = torch.frombuffer(bytearray().join(pooled), dtype=torch.float16).reshape(-1, *self["shape"])
        buckets = torch.from_numpy(np.frombuffer(bytearray().join(ngrams), np.int32))
        return Features(texts, vectors, Ragged(buckets, torch.tensor([len(own) // 4 for own in ngrams]))), np.array(
            labels
        )
