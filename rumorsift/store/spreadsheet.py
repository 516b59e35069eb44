"""CSV files that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TextIO

from datamodules.storage import replacing, saving
from datamodules.tables import column_key
from datamodules.tables.escaping import escaped

Rows = Iterable[Sequence[object]]


def write_csv(path: Path, header: Sequence[str], rows: Rows, for_people: bool = False, named: bool = False) -> None:
    """Write by ``replacing``. ``for_people`` adds the byte-order mark without which Excel misreads UTF-8."""
    encoding = "utf-8-sig" if for_people else "utf-8"
    with replacing(path, named) as draft, draft.open("w", encoding=encoding, newline="") as file:
        _write(file, chain([header], rows), "\t" if path.suffix.lower() == ".tsv" else ",")


def append_csv(path: Path, rows: Rows, line_by_line: bool = False) -> None:
    """Add rows to a file that can be made again, since a kill may leave half of them."""
    with saving(path), path.open("a", 1 if line_by_line else -1, encoding="utf-8", newline="") as file:
        _write(file, rows, ",")


def with_columns(header: Sequence[str], added: Sequence[str]) -> list[str]:
    """Return the header with more columns. One of its own that has a name of theirs gets ``input_`` in front."""
    taken, names = {column_key(name) for name in (*header, *added)}, []
    for name in header:
        if column_key(name) in map(column_key, added):
            while column_key(name) in taken:
                name = f"input_{name}"
        names.append(name)
    return [*names, *added]


def _write(file: TextIO, rows: Rows, delimiter: str) -> None:
    plain, quoted = (
        csv.writer(file, delimiter=delimiter, lineterminator="\n", quoting=quoting)
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    )
    for row in rows:
        cells = [_cell(value) for value in row]
        # A spreadsheet may split at these too, and so find a formula in the middle of a text.
        (quoted if any(mark in cell for cell in cells for mark in ";\t\r") else plain).writerow(cells)


def _cell(value: object) -> str:
    if value is None or value != value:
        return ""
    return f"{value:.7g}" if isinstance(value, float) else escaped(str(value))
