"""The file of every row with its answer and its scores, which a person takes away and may bring back."""

import json
import re
from bisect import bisect
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

from rumorsift_core.labels import find_class, label_key, none_keys
from rumorsift_core.reading.layout import Columns, merged
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.posts import Row
from rumorsift_core.run.scores import score_columns, scored_rows
from rumorsift_core.spreadsheet import COMMAS, with_columns, write_csv, write_workbook
from rumorsift_core.tables.escaping import EXACT_ID, EXACT_ID_PREFIX
from rumorsift_core.tables.sheet import column_key

CSV = "scores.csv"
WORKBOOK = ".scores.xlsx"
"""Hidden, since scores.xlsx may be a person's own copy with their work in it."""
SAFE_ID = re.compile(r"|0|[1-9]\d{0,10}|\d+_\d+|.*[^\W\deE_].*", re.DOTALL)
"""One that a spreadsheet takes neither for a date nor for a number that it would write in another way."""


def write_scores(folder: Path, ledger: Ledger, name: str = CSV, hidden: Container[str | None] = ()) -> Path:
    """Write every stored row, with the likeliest misinformation that has no label first. Return the file.

    The ``hidden`` posts show no answer, score or note.
    """
    task = ledger.task
    assert task
    labels = {post: label for post, label in ledger.answers.labels().items() if post not in hidden}
    notes = {post: by_person for post, by_person in ledger.post_notes.all().items() if post not in hidden}
    answers = ledger.answers.standing()
    disputes = ledger.answers.disputes()
    positive = task.positive_index
    withheld = [*[None] * (1 + len(task.classes)), "awaits your second opinion"]
    scored = [(row, withheld if row.post in hidden else values) for row, values in scored_rows(ledger, task.classes)]

    def order(pair: tuple[Row, list[Any]]) -> tuple[bool, bool, float]:
        row, values = pair
        return values[0] is None, row.post in labels, 0 if positive is None else -(values[1 + positive] or 0)

    scored.sort(key=order)
    header, cells = _own_columns(ledger, [row for row, _ in scored])
    label_at = _place_for_answers(header, cells, task.classes)
    arrivals = _late_rows(ledger, [row for row, _ in scored])
    has_exact_ids = not all(SAFE_ID.fullmatch(row.given) for row, _ in scored)
    added = ["label"] * (label_at is None) + score_columns(task.classes)
    added += ["arrival"] * bool(arrivals) + ["note"] * bool(notes) + [EXACT_ID] * has_exact_ids

    def whole(row: Row, values: list[Any], own: list[str]) -> list[Any]:
        *scores, status = values
        label = scores[0] if status == "labelled" else "" if row.post in answers else row.label
        if label_at is None:
            own.append(label)
        else:
            own[label_at] = label
        if row.post in answers and row.post not in labels and row.post not in hidden:
            status = "disputed" if row.post in disputes else "skipped"
        more = [status]
        more += [str(arrivals.get(row.place, 0))] * bool(arrivals)
        more += ["\n".join(f"{who}: {text}" for who, text in notes.get(row.post or "", {}).items())] * bool(notes)
        return [*own, *scores, *more, *[row.given and EXACT_ID_PREFIX + row.given] * has_exact_ids]

    path, rows = folder / name, (whole(*pair, own) for pair, own in zip(scored, cells, strict=True))
    if path.suffix == ".xlsx":
        write_workbook(path, with_columns(header, added), rows)
    else:
        # Programs expect commas in a file of this name, and only a spreadsheet's locale expects semicolons.
        dialect = ledger.dialect if ledger.dialect.separator == ";" else COMMAS
        write_csv(path, with_columns(header, added), rows, for_people=True, dialect=dialect)
    return path


def _late_rows(ledger: Ledger, rows: Sequence[Row]) -> dict[int | None, int]:
    """Return, by place, the arrival of each row that came after the first label."""
    of_posts = ledger.posts.late_arrivals()  # all that an earlier version recorded
    starts, numbers = zip((0, 0), *ledger.row_arrivals, strict=True)
    late = {}
    for row in rows:
        of_row = numbers[bisect(starts, row.place or 0) - 1]
        arrival = max(of_row, of_posts.get(row.post or "", 0))
        if arrival:
            late[row.place] = arrival
    return late


def _own_columns(ledger: Ledger, rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """Return one header for the tables that these rows came from, and each row's cells under it."""
    headers, roles = ledger.posts.headers(), ledger.roles
    numbers = sorted({row.header for row in rows})
    columns, positions = merged([Columns(headers[number], roles.get(number, {})) for number in numbers])
    places, table = dict(zip(numbers, positions, strict=True)), []
    for row in rows:
        table.append(cells := [""] * len(columns.header))
        for place, cell in zip(places[row.header], json.loads(row.cells), strict=True):
            cells[place] = cell
    return columns.header, table


def _place_for_answers(header: Sequence[str], cells: Sequence[list[str]], classes: Sequence[str]) -> int | None:
    """Return the position of the table's own column label, unless it has none, or has one that holds something else."""
    if (place := next((place for place, name in enumerate(header) if column_key(name) == "label"), None)) is None:
        return None
    written = {own[place] for own in cells}
    none = none_keys(classes)
    return place if all(label_key(label) in none or find_class(label, classes) for label in written) else None
