"""The file of every row with its answer and its scores, which a person takes away and may bring back."""

import json
import re
from bisect import bisect
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rumorsift_core.labels import find_class, is_group, label_key, none_keys
from rumorsift_core.reading.layout import Columns, merged
from rumorsift_core.run.advice_columns import advice_columns
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.posts import Row
from rumorsift_core.run.scores import score_columns, scored_rows, without_scores
from rumorsift_core.spreadsheet import COMMAS, with_columns, write_csv, write_workbook
from rumorsift_core.tables.escaping import EXACT_ID, EXACT_ID_PREFIX
from rumorsift_core.tables.sheet import column_key

CSV = "scores.csv"
WORKBOOK = ".scores.xlsx"
"""Hidden, since scores.xlsx may be a person's own copy with their work in it."""
SAFE_ID = re.compile(r"|0|[1-9]\d{0,10}|\d+_\d+|.*[^\W\deE_].*", re.DOTALL)
"""One that a spreadsheet takes neither for a date nor for a number that it would write in another way."""

READ_BACK = (EXACT_ID, "item_id", "ref")
"""Columns that would name a row's post, if a download came back as answers."""


class ScoredRow(NamedTuple):
    """A stored row, with the values of its ``score_columns``."""

    row: Row
    values: list[Any]


def write_scores(folder: Path, ledger: Ledger, name: str = CSV, hidden: Container[str | None] = ()) -> Path:
    """Write every stored row, with the likeliest misinformation that has no label first. Return the file.

    The ``hidden`` posts show no answer, score or note, and no advice but the table's own.
    """
    path = folder / name
    download = Download(ledger, hidden)
    if path.suffix == ".xlsx":
        write_workbook(path, download.header(), download.lines())
        return path
    # Programs expect commas in a file of this name, and only a spreadsheet's locale expects semicolons.
    dialect = COMMAS
    if ledger.dialect.separator == ";":
        dialect = ledger.dialect
    write_csv(path, download.header(), download.lines(), for_people=True, dialect=dialect)
    return path


class Download:
    """A run's rows in their own columns, followed by those of the run's columns that have anything to say."""

    def __init__(self, ledger: Ledger, hidden: Container[str | None]) -> None:
        task = ledger.task
        assert task
        self._classes = task.classes
        self._positive = task.positive_index
        self._hidden = hidden
        self._answers = ledger.answers.standing()
        self._disputes = ledger.answers.disputes()
        self._labelled = {post for post in ledger.answers.labels() if post not in hidden}
        self._notes = {post: by_person for post, by_person in ledger.post_notes.all().items() if post not in hidden}

        withheld = without_scores(task.classes, "awaits your second opinion")
        self._scored = []
        for row, values in scored_rows(ledger, task.classes):
            if row.post in hidden:
                values = withheld
            self._scored.append(ScoredRow(row, values))
        self._scored.sort(key=self._rank)

        rows = [scored.row for scored in self._scored]
        self._table_header, self._cells = _under_one_header(ledger, rows)
        advice = ledger.advice.current()
        own_advisers = _advisers_in(self._table_header, ledger)
        self._label_place = None
        if "label" not in map(column_key, own_advisers):
            self._label_place = _place_for_answers(self._table_header, self._cells, task.classes)
        self._arrivals = _late_rows(ledger, rows)
        self._has_exact_ids = not all(SAFE_ID.fullmatch(row.given) for row in rows)
        self._groups = _stories_and_claims(ledger, self._table_header)
        other_advice = advice.of(name for name in advice.advisers if name not in own_advisers)
        self._advice = advice_columns(other_advice, task, [*self._header_before_advice(), *READ_BACK])

    def header(self) -> list[str]:
        return [*self._header_before_advice(), *self._advice]

    def lines(self) -> Iterator[list[Any]]:
        """Yield each row's values under the ``header``."""
        for (row, values), cells in zip(self._scored, self._cells, strict=True):
            *scores, status = values
            line: list[Any] = cells.copy()
            label = self._label(row, scores[0], status)
            if self._label_place is None:
                line.append(label)
            elif not self._is_member(line[self._label_place], label):
                line[self._label_place] = label
            line += scores
            line.append(self._status(row, status))
            if self._arrivals:
                line.append(str(self._arrivals.get(row.place, 0)))
            if self._notes:
                notes = self._notes.get(row.post or "", {})
                line.append("\n".join(f"{who}: {text}" for who, text in notes.items()))
            if self._has_exact_ids:
                line.append(_exact_id(row))
            line += [cells.get(row.post or "", "") for cells in self._groups.values()]
            yield line + self._advice_on(row)

    def _header_before_advice(self) -> list[str]:
        added = score_columns(self._classes)
        if self._label_place is None:
            added.insert(0, "label")
        if self._arrivals:
            added.append("arrival")
        if self._notes:
            added.append("note")
        if self._has_exact_ids:
            added.append(EXACT_ID)
        return with_columns(self._table_header, [*added, *self._groups])

    def _advice_on(self, row: Row) -> list[Any]:
        if row.post in self._hidden:
            return [""] * len(self._advice)
        return [cells.get(row.post or "", "") for cells in self._advice.values()]

    def _rank(self, scored: ScoredRow) -> tuple[bool, bool, float]:
        is_unscored = scored.values[0] is None
        chance = 0.0
        if self._positive is not None:
            chance = scored.values[1 + self._positive] or 0.0
        return is_unscored, scored.row.post in self._labelled, -chance

    def _label(self, row: Row, predicted: str, status: str) -> str:
        if status == "labelled":
            return predicted
        if row.post in self._answers:
            return ""
        return row.label

    def _is_member(self, cell: str, label: str | None) -> bool:
        """Return whether the table's own cell says which of a group's labels a row has."""
        return label is not None and is_group(label) and find_class(cell, self._classes) == label

    def _status(self, row: Row, status: str) -> str:
        """Return why a post that has an answer has no label, or else the ``status`` of its scores."""
        if row.post not in self._answers or row.post in self._labelled or row.post in self._hidden:
            return status
        if row.post in self._disputes:
            return "disputed"
        return "skipped"


def _stories_and_claims(ledger: Ledger, header: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return each post's story and its claims' wordings, by column. A column with nothing to say is left out."""
    stories = {post: str(story) for post, story in ledger.stories.by_post().items()}
    claims = {
        post: "\n".join(record.wording for record in records) for post, records in ledger.claims.by_post().items()
    }
    taken = set(map(column_key, header))
    columns = {}
    for name, cells in {"story": stories, "claim": claims}.items():
        if name in taken:  # a table's own may well hold its texts, and must keep its name to be read again
            name = f"desk_{name}"
        if cells:
            columns[name] = cells
    return columns


def _exact_id(row: Row) -> str:
    if not row.given:
        return ""
    return EXACT_ID_PREFIX + row.given


def _late_rows(ledger: Ledger, rows: Sequence[Row]) -> dict[int | None, int]:
    """Return, by place, the arrival of each row that came after the first label, or whose post did."""
    post_arrivals = ledger.posts.late_arrivals()
    starts, arrivals = zip((0, 0), *ledger.row_arrivals, strict=True)
    late = {}
    for row in rows:
        row_arrival = arrivals[bisect(starts, row.place or 0) - 1]
        arrival = max(row_arrival, post_arrivals.get(row.post or "", 0))
        if arrival:
            late[row.place] = arrival
    return late


def _under_one_header(ledger: Ledger, rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """Return one header for the tables that these rows came from, and each row's cells under it."""
    headers = ledger.posts.headers()
    roles = ledger.roles
    numbers = sorted({row.header for row in rows})
    columns, positions = merged([Columns(headers[number], roles.get(number, {})) for number in numbers])
    places = dict(zip(numbers, positions, strict=True))
    table = []
    for row in rows:
        cells = [""] * len(columns.header)
        for place, cell in zip(places[row.header], json.loads(row.cells), strict=True):
            cells[place] = cell
        table.append(cells)
    return columns.header, table


def _advisers_in(header: Sequence[str], ledger: Ledger) -> list[str]:
    """Return the advisers that are, or were, columns of the table."""
    keys = set(map(column_key, header))
    return [name for name in ledger.advice.columns() if column_key(name) in keys]


def _place_for_answers(header: Sequence[str], table: Sequence[list[str]], classes: Sequence[str]) -> int | None:
    """Return the position of the table's own column label, unless it has none, or has one that holds something else."""
    keys = [column_key(name) for name in header]
    if "label" not in keys:
        return None
    place = keys.index("label")
    labels = {cells[place] for cells in table}
    none = none_keys(classes)
    if all(label_key(label) in none or find_class(label, classes) for label in labels):
        return place
    return None
