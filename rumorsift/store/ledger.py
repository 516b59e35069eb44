"""The record of a run: one SQLite file, from which every other file but the weights is derived."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from datamodules.errors import InputError, require
from rumorsift.tracking.energy import Cost

LEDGER = "labels.sqlite"
FORMAT_VERSION = 1
# The default rollback journal stays: WAL is unsafe on the file systems that clusters share.
SCHEMA = f"""
BEGIN;
CREATE TABLE labels (
    entry INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    action TEXT NOT NULL CHECK (action IN ('label', 'skip', 'undo')),
    label TEXT,
    origin TEXT NOT NULL CHECK (origin IN ('first', 'query', 'audit', 'import')),
    who TEXT NOT NULL,
    "when" TEXT NOT NULL,
    round INTEGER NOT NULL,
    strategy TEXT
);
CREATE TRIGGER no_update BEFORE UPDATE ON labels BEGIN SELECT RAISE(ABORT, 'labels are append-only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON labels BEGIN SELECT RAISE(ABORT, 'labels are append-only'); END;
CREATE TABLE rounds (round INTEGER PRIMARY KEY, figures TEXT NOT NULL, picks TEXT NOT NULL, strategy TEXT NOT NULL);
CREATE TABLE predictions (round INTEGER, id TEXT, label TEXT, predicted TEXT, probabilities TEXT);
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Prediction(NamedTuple):
    """A test post's true label, and the model's view of it."""

    id: str
    label: str
    predicted: str
    probabilities: list[float]


class Round(NamedTuple):
    """What a round found and cost, and the ids that ``strategy`` picked for the next one."""

    scores: Mapping[str, float | None]
    steps: int
    cost: Cost
    predictions: Sequence[Prediction]
    picks: Sequence[str]
    strategy: str


class Ledger:
    """Labels, rounds and facts about a run. Each method that writes is one transaction."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        try:
            self._db = sqlite3.connect(f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}", 60, uri=True)
            [version] = self._db.execute("PRAGMA user_version").fetchone()
            if create and not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
                self._db.executescript(SCHEMA)
                version = FORMAT_VERSION
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} cannot be opened: {error}") from error
        require(version, f"{path} is not a run's ledger")
        require(version <= FORMAT_VERSION, f"{path} was written by a later rumorsift: upgrade to open it")

    def close(self) -> None:
        self._db.close()

    def __getitem__(self, name: str) -> Any:
        """Return a fact, or None."""
        row = self._db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row and json.loads(row[0])

    def update(self, **facts: Any) -> None:
        with self._db:
            self._db.executemany("REPLACE INTO facts VALUES (?, ?)", [(n, json.dumps(v)) for n, v in facts.items()])

    def labels(self) -> dict[str, str]:
        """Return the labels by id, in the order that they were given."""
        return dict(self._db.execute("SELECT id, label FROM labels WHERE action = 'label' ORDER BY entry"))

    def queried(self) -> list[tuple[int, str, str]]:
        """Return the round, id and label of each post that a strategy picked."""
        return self._db.execute("SELECT round, id, label FROM labels WHERE origin = 'query' ORDER BY entry").fetchall()

    def add_labels(self, answers: Mapping[str, str], origin: str, who: str, round_: int, strategy: str | None) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with self._db:
            self._db.executemany(
                "INSERT INTO labels VALUES (NULL, ?, 'label', ?, ?, ?, ?, ?, ?)",
                [(id_, label, origin, who, now, round_, strategy) for id_, label in answers.items()],
            )

    def rounds(self) -> list[dict[str, Any]]:
        """Return each committed round's number, label count, scores, steps and cost."""
        return [json.loads(figures) for [figures] in self._db.execute("SELECT figures FROM rounds ORDER BY round")]

    def picks(self) -> tuple[list[str], str]:
        """Return the last round's picks, and the strategy that made them."""
        picks, strategy = self._db.execute("SELECT picks, strategy FROM rounds ORDER BY round DESC LIMIT 1").fetchone()
        return json.loads(picks), strategy

    def predictions(self) -> list[tuple[int, Prediction]]:
        """Return every round's predictions, each with the round's number."""
        rows = self._db.execute("SELECT * FROM predictions ORDER BY rowid")
        return [(number, Prediction(id_, label, predicted, json.loads(p))) for number, id_, label, predicted, p in rows]

    def add_round(self, number: int, labels: int, result: Round) -> None:
        figures = {"round": number, "labels": labels, **result.scores, "steps": result.steps, **result.cost._asdict()}
        with self._db:
            self._db.execute(
                "INSERT INTO rounds VALUES (?, ?, ?, ?)",
                (number, json.dumps(figures), json.dumps(result.picks), result.strategy),
            )
            self._db.executemany(
                "INSERT INTO predictions VALUES (?, ?, ?, ?, ?)",
                [(number, *row[:3], json.dumps(row.probabilities)) for row in result.predictions],
            )
