"""The rounds that a run has finished."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rumorsift_core.costs import Rates, priced
from rumorsift_core.database import Database


class Prediction(NamedTuple):
    """A test post's true label, and the model's view of it."""

    id: str
    label: str
    predicted: str
    probabilities: list[float]


class StoredRounds:
    """The ledger's tables of rounds and of their predictions."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def count(self) -> int:
        return self._database.value("SELECT max(round) + 1 FROM rounds") or 0

    def figures(self, first: int = 0) -> list[dict[str, Any]]:
        """Return each round's number, label count, scores, steps and cost, from round ``first`` on.

        The time and the money that its labels took are not stored, so that all rounds have them at the same ``rates``.
        """
        rows = self._database.select("SELECT figures FROM rounds WHERE round >= ? ORDER BY round", first)
        rounds = [json.loads(figures) for [figures] in rows]
        rates = self.rates()
        for figures in rounds:
            if "asked" in figures:
                figures |= priced(rates, figures["asked"], figures["words"])
        return rounds

    def rates(self) -> Rates:
        """Return what labelling costs, by the run's latest settings."""
        config = json.loads(self._database.value("SELECT value FROM facts WHERE name = 'config'") or "{}")
        return Rates(**config.get("active", {}).get("rates", {}))

    def last(self) -> dict[str, Any]:
        """Return the last round's stored figures, which are empty if there has been none."""
        return json.loads(self._database.value("SELECT figures FROM rounds ORDER BY round DESC LIMIT 1") or "{}")

    def last_picks(self) -> list[str] | None:
        """Return the posts that the last round wants asked about, the most wanted first."""
        return json.loads(self._database.value("SELECT picks FROM rounds ORDER BY round DESC LIMIT 1") or "null")

    def picks_before_last(self) -> list[str] | None:
        """Return the same of the round before that."""
        query = "SELECT picks FROM rounds ORDER BY round DESC LIMIT 1 OFFSET 1"
        return json.loads(self._database.value(query) or "null")

    def add(self, figures: Mapping[str, Any], picks: Sequence[str], strategy: str) -> None:
        row = (figures["round"], json.dumps(figures), json.dumps(picks), strategy)
        self._database.write("INSERT INTO rounds VALUES (?, ?, ?, ?)", [row])

    def predictions(self, first: int = 0) -> Iterator[tuple[int, Prediction]]:
        """Yield the predictions from round ``first`` on, each with its round's number."""
        query = "SELECT * FROM predictions WHERE round >= ? ORDER BY round, rowid"
        for number, id_, label, predicted, probabilities in self._database.connection.execute(query, [first]):
            yield number, Prediction(id_, label, predicted, json.loads(probabilities))

    def add_predictions(self, number: int, predictions: Iterable[Prediction]) -> None:
        rows = [(number, row.id, row.label, row.predicted, json.dumps(row.probabilities)) for row in predictions]
        self._database.write("INSERT INTO predictions VALUES (?, ?, ?, ?, ?)", rows)
