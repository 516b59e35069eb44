"""Sorting more rows than memory holds."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from rumorsift_core.errors import InputError
from rumorsift_core.tables.sheet import as_text


def sorted_rows(rows: Iterable[list[Any]], places: Sequence[int]) -> Iterator[list[Any]]:
    """Sort by some columns' sum, highest first, on disk: SQLite spills a nameless database to a temporary file."""
    with closing(sqlite3.connect("")) as database:
        try:
            database.execute("CREATE TABLE scored (score REAL, cells TEXT)")
            cells = ((_total(row, places), json.dumps(row, default=as_text)) for row in rows)
            database.executemany("INSERT INTO scored VALUES (?, ?)", cells)
            for [row] in database.execute("SELECT cells FROM scored ORDER BY score DESC, rowid"):
                yield json.loads(row)
        except sqlite3.OperationalError as error:
            raise InputError(f"The rows could not be sorted: {error}") from error


def _total(row: list[Any], places: Sequence[int]) -> float | None:
    scores = [row[place] for place in places]
    if None in scores:
        return None
    return sum(scores)
