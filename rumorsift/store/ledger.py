"""The record of a run: one SQLite file, from which every other file but the weights is derived."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from rumorsift.store.database import open_database
from rumorsift.tracking.energy import Cost

LEDGER = "labels.sqlite"
STEPS = [
    """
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
""",
    """
CREATE TABLE posts (wording TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, arrival INTEGER NOT NULL);
CREATE TABLE checks (id TEXT PRIMARY KEY, probabilities TEXT NOT NULL);
CREATE INDEX labels_by_id ON labels (id);
CREATE INDEX predictions_by_round ON predictions (round);
INSERT INTO facts SELECT 'fitted', json_array(json_extract(figures, '$.labels'), '')
    FROM rounds ORDER BY round DESC LIMIT 1;
""",
    # Only the table can say what the links were, so labelling/copies.py fills them in when it is next read.
    "ALTER TABLE posts ADD COLUMN links TEXT;",
]
"""Step n takes a ledger from format n to n + 1. A new one goes through them all."""
FORMAT_VERSION = len(STEPS)
THE_TABLE = "table"
"""Who gave the labels that came in the table itself."""


class Answer(NamedTuple):
    """What stands for a post: its label, or None if it was skipped, and how it came to be asked about."""

    label: str | None
    origin: str
    who: str
    strategy: str | None


class Prediction(NamedTuple):
    """A test post's true label, and the model's view of it."""

    id: str
    label: str
    predicted: str
    probabilities: list[float]


class Round(NamedTuple):
    """What a round found and cost, and the ids that ``strategy`` picked for the next one.

    ``checks`` has the probabilities, by id and class, of those picks that were drawn at random.
    """

    scores: Mapping[str, Any]
    steps: int
    cost: Cost
    predictions: Sequence[Prediction]
    picks: Sequence[str]
    strategy: str
    checks: Mapping[str, Mapping[str, float]] = {}
    facts: Mapping[str, Any] = {}


class Ledger:
    """Labels, rounds and facts about a run. Each method that writes is one transaction.

    Args:
        path: The file.
        create: Whether to make it, or bring it up to this release's format. Reading an older one changes nothing.
    """

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        self._answers: dict[str, Answer] = {}
        self._read = 0
        self._db = open_database(path, STEPS, create)

    def close(self) -> None:
        self._db.close()

    def __getitem__(self, name: str) -> Any:
        """Return a fact, or None."""
        row = self._db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row and json.loads(row[0])

    def update(self, **facts: Any) -> None:
        with self._db:
            self._update(facts)

    def entries(self) -> int:
        """Return how many labels, skips and undos there have been."""
        return self._db.execute("SELECT coalesce(max(entry), 0) FROM labels").fetchone()[0]

    def answers(self) -> Mapping[str, Answer]:
        """Return what stands for each post, the latest last."""
        columns = "entry, id, action, label, origin, who, strategy"
        rows = self._db.execute(f"SELECT {columns} FROM labels WHERE entry > ? ORDER BY entry", (self._read,))
        for entry, id_, action, *answer in rows.fetchall():
            self._read = entry
            self._answers.pop(id_, None)
            if action != "undo":
                self._answers[id_] = Answer(*answer)
        return self._answers

    def labels(self) -> dict[str, str]:
        """Return the labels that stand by id, the latest last."""
        return {id_: answer.label for id_, answer in self.answers().items() if answer.label is not None}

    def last_labels_by(self, who: str) -> dict[str, str]:
        """Return the latest label that one source gave each post, whether or not it stands."""
        return dict(self._db.execute("SELECT id, label FROM labels WHERE who = ? ORDER BY entry", (who,)))

    def queried(self) -> list[tuple[int, str, str]]:
        """Return the round, id and label of each post that a strategy picked."""
        query = "SELECT round, id, label FROM labels WHERE origin = 'query' AND action = 'label' ORDER BY entry"
        return self._db.execute(query).fetchall()

    def add_labels(self, answers: Mapping[str, Answer], undo: bool = False) -> None:
        now, number = datetime.now(UTC).isoformat(timespec="seconds"), self.round_count()
        rows = [
            (id_, "undo" if undo else "skip" if label is None else "label", label, origin, who, now, number, strategy)
            for id_, (label, origin, who, strategy) in answers.items()
        ]
        with self._db:
            self._db.executemany("INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def undo(self, ids: Sequence[str], who: str) -> None:
        """Take these posts' answers back."""
        standing = self.answers()
        self.add_labels({id_: standing[id_]._replace(label=None, who=who) for id_ in ids}, undo=True)

    def posts(self) -> dict[str, str]:
        """Return the ids of all the posts that a person's table has ever had, by wording."""
        return dict(self._db.execute("SELECT wording, id FROM posts"))

    def late_arrivals(self) -> dict[str, int]:
        """Return, by id, which addition of rows brought each post that came after the first labels."""
        return dict(self._db.execute("SELECT id, arrival FROM posts WHERE arrival > 0"))

    def links(self) -> dict[str, str | None]:
        """Return, by wording, the links of the copy that people are shown. Format 2 did not record them."""
        return dict(self._db.execute("SELECT wording, links FROM posts"))

    def update_posts(self, changes: Iterable[tuple[str, str, str]]) -> None:
        """Take triples of a post's new wording, its new links, and its wording so far."""
        with self._db:
            self._db.executemany("UPDATE posts SET wording = ?, links = ? WHERE wording = ?", changes)

    def add_posts(self, ids: Mapping[str, str], links: Mapping[str, str], late: bool) -> None:
        """Add posts, whose ids and links are given by wording."""
        [latest] = self._db.execute("SELECT coalesce(max(arrival), 0) FROM posts").fetchone()
        with self._db:
            rows = [(wording, id_, latest + 1 if late else 0, links[wording]) for wording, id_ in ids.items()]
            self._db.executemany("INSERT INTO posts VALUES (?, ?, ?, ?)", rows)

    def checks(self, ids: Iterable[str]) -> dict[str, dict[str, float]]:
        """Return, for those of the posts that were drawn at random, their scores from before they had a label."""
        query = "SELECT id, probabilities FROM checks WHERE id IN (SELECT value FROM json_each(?))"
        return {id_: json.loads(scores) for id_, scores in self._db.execute(query, (json.dumps(list(ids)),))}

    def round_count(self) -> int:
        return self._db.execute("SELECT coalesce(max(round) + 1, 0) FROM rounds").fetchone()[0]

    def rounds(self, first: int = 0) -> list[dict[str, Any]]:
        """Return each committed round's number, label count, scores, steps and cost."""
        rows = self._db.execute("SELECT figures FROM rounds WHERE round >= ? ORDER BY round", (first,))
        return [json.loads(figures) for [figures] in rows]

    def last_round(self) -> dict[str, Any] | None:
        return next(reversed(self.rounds(self.round_count() - 1)), None)

    def picks(self) -> tuple[list[str], str | None]:
        """Return the last round's picks, and the strategy that made them."""
        row = self._db.execute("SELECT picks, strategy FROM rounds ORDER BY round DESC LIMIT 1").fetchone()
        return (json.loads(row[0]), row[1]) if row else ([], None)

    def predictions(self, first: int = 0) -> Iterator[tuple[int, Prediction]]:
        """Yield the predictions from round ``first`` on, each with its round's number."""
        rows = self._db.execute("SELECT * FROM predictions WHERE round >= ? ORDER BY round, rowid", (first,))
        return ((number, Prediction(id_, label, predicted, json.loads(p))) for number, id_, label, predicted, p in rows)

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
            # A model that may have learnt a post, even from a label since undone, cannot check it.
            self._db.executemany(
                "REPLACE INTO checks SELECT :id, :scores WHERE NOT EXISTS (SELECT 1 FROM labels WHERE id = :id)",
                [{"id": id_, "scores": json.dumps(scores)} for id_, scores in result.checks.items()],
            )
            self._update(result.facts)

    def _update(self, facts: Mapping[str, Any]) -> None:
        self._db.executemany("REPLACE INTO facts VALUES (?, ?)", [(n, json.dumps(v)) for n, v in facts.items()])
