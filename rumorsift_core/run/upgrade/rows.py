"""Giving fingerprints to the rows of formats 3 to 7, which stored only their cells."""

import json
from collections.abc import Iterator

from rumorsift_core.duplicates import wording_key
from rumorsift_core.reading.fingerprints import INEXACT, fingerprint
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.posts import Row
from rumorsift_core.tables.sheet import column_key


def add_fingerprints(ledger: Ledger) -> None:
    """Make each row's fingerprint from its cells, which are the file's own unless a platform's export was mapped.

    Nothing records which were, so all are marked as inexact, and a mapped row is known by its platform's id.
    """
    ledger.write("UPDATE rows SET fingerprint = ? WHERE place = ?", list(_fingerprints(ledger)))


def _fingerprints(ledger: Ledger) -> Iterator[tuple[str, int | None]]:
    columns_in_file = {number: _columns_in_file(header) for number, header in ledger.posts.headers().items()}
    text_columns = {number: places["text"] for number, places in ledger.roles.items()}
    for row in ledger.posts.rows():
        cells = json.loads(row.cells)
        text = _text(row, cells, text_columns.get(row.header))
        file_cells = [_with_returns(cells[column]) for column in columns_in_file[row.header]]
        yield fingerprint(_with_returns(text), file_cells) + INEXACT, row.place


def _columns_in_file(header: list[str]) -> list[int]:
    """Return the positions of the columns that were not made from others: of a day and a time, or of an object."""
    keys = [column_key(name) for name in header]
    columns = []
    for column, key in enumerate(keys):
        is_of_object = "." in key and key.partition(".")[0] in keys
        if key != "date_and_time" and not is_of_object:
            columns.append(column)
    return columns


def _text(row: Row, cells: list[str], column: int | None) -> str:
    """Format 3 did not record which column had the texts."""
    if column is not None:
        return cells[column]
    return next((cell for cell in cells if wording_key(cell) == row.wording), "")


def _with_returns(cell: str) -> str:
    """Format 3 kept a workbook's own code for a carriage return."""
    return cell.replace("_x000D_", "\r")
