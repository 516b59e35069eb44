"""Tables that are safe to open in a spreadsheet."""

import csv
import json
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TextIO

from rumorsift_core.errors import InputError, require
from rumorsift_core.storage import replacing, saving
from rumorsift_core.tables.escaping import escaped, unescaped
from rumorsift_core.tables.sheet import Dialect, as_text, column_key

Rows = Iterable[Sequence[object]]
FORMATS = (".csv", ".tsv", ".jsonl", ".xlsx")
COMMAS, TABS = Dialect(), Dialect("\t")
WORKBOOK_LIMITS = "1,048,576 rows, 16,384 columns and 32,767 characters in a cell"


def write_table(path: Path, header: Sequence[str], rows: Rows, for_excel: bool) -> None:
    """Replace the file that the user named in one step, in the format that its suffix names."""
    if path.suffix.lower() == ".xlsx":
        write_workbook(path, header, rows, named=True)
    elif path.suffix.lower() == ".jsonl":
        require(len(set(header)) == len(header), "Two columns have the same name, which JSON cannot hold: write CSV")
        encode = json.JSONEncoder(ensure_ascii=False, default=as_text).encode
        with replacing(path, named=True) as draft, draft.open("w", encoding="utf-8", errors="replace") as file:
            values = ((None if value != value else value for value in row) for row in rows)
            file.writelines(encode(dict(zip(header, row, strict=True))) + "\n" for row in values)
    else:
        write_csv(path, header, rows, for_excel, named=True, dialect=TABS if path.suffix.lower() == ".tsv" else COMMAS)


def write_csv(
    path: Path,
    header: Sequence[str],
    rows: Rows,
    for_people: bool = False,
    named: bool = False,
    dialect: Dialect = COMMAS,
) -> None:
    """Write by ``replacing``. ``for_people`` adds the byte-order mark without which Excel misreads UTF-8."""
    encoding = "utf-8-sig" if for_people else "utf-8"
    with replacing(path, named) as draft, draft.open("w", encoding=encoding, newline="") as file:
        _write(file, chain([header], rows), dialect, is_tsv=path.suffix.lower() == ".tsv")


def append_csv(path: Path, rows: Rows, line_by_line: bool = False) -> None:
    """Add rows to a file that can be made again, since a kill may leave half of them."""
    with saving(path), path.open("a", 1 if line_by_line else -1, encoding="utf-8", newline="") as file:
        _write(file, rows, COMMAS)


def write_workbook(path: Path, header: Sequence[str], rows: Rows, named: bool = False) -> None:
    """Write an Excel file in which a float is a number and all else is text, so that no id is rounded."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with replacing(path, named) as draft:
        try:
            with Workbook(draft, {"constant_memory": True, "use_zip64": True}) as book:
                sheet = book.add_worksheet()
                sheet.freeze_panes(1, 0)
                for line, row in enumerate(chain([header], rows)):
                    for place, value in enumerate(row):
                        if isinstance(value, float) and value == value:
                            is_refused = sheet.write_number(line, place, float(f"{value:.7g}"))
                        else:
                            is_refused = (text := as_text(value)) and sheet.write_string(line, place, _in_a_cell(text))
                        if is_refused:
                            raise InputError(
                                f"Row {line + 1:,} is past a workbook's {WORKBOOK_LIMITS}: take a CSV file"
                            )
        except FileCreateError as error:
            raise error.args[0] from error


def with_columns(header: Sequence[str], added: Sequence[str]) -> list[str]:
    """Return the header with more columns. One of its own that has a name of theirs gets ``input_`` in front."""
    taken, names = {column_key(name) for name in (*header, *added)}, []
    for name in header:
        if column_key(name) in map(column_key, added):
            while column_key(name) in taken:
                name = f"input_{name}"
        names.append(name)
    return [*names, *added]


def _write(file: TextIO, rows: Rows, dialect: Dialect, is_tsv: bool = False) -> None:
    plain, quoted = (
        csv.writer(file, delimiter=dialect.separator, lineterminator="\n", quoting=quoting)
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    )
    # A spreadsheet may split at these too, and so find a formula in the middle of a text.
    marks = set(",;\t\r") - {"," if is_tsv else dialect.separator}
    for row in rows:
        texts = "".join(value for value in row if isinstance(value, str))
        writer = quoted if any(mark in texts for mark in marks) else plain
        writer.writerow([_cell(value, dialect.decimal) for value in row])


def _cell(value: object, decimal: str) -> str:
    if value is None or value != value:
        return ""
    return f"{value:.7g}".replace(".", decimal) if isinstance(value, float) else escaped(str(value))


def _in_a_cell(text: str) -> str:
    """A cell of text cannot run, so only one that would be read as escaped needs escaping."""
    text = text if unescaped(text) == text else escaped(text)
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text  # which XlsxWriter takes for XML
