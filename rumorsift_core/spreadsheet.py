"""Tables that are safe to open in a spreadsheet."""

import csv
import json
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from rumorsift_core.errors import InputError, require
from rumorsift_core.storage import replacing, saving
from rumorsift_core.tables.escaping import escaped, unescaped
from rumorsift_core.tables.sheet import Dialect, as_text, column_key

Rows = Iterable[Sequence[object]]
FORMATS = (".csv", ".tsv", ".jsonl", ".xlsx")
COMMAS = Dialect()
TABS = Dialect("\t")
WORKBOOK_LIMITS = "1,048,576 rows, 16,384 columns and 32,767 characters in a cell"


def write_table(path: Path, header: Sequence[str], rows: Rows, for_excel: bool) -> None:
    """Replace the file that the user named in one step, in the format that its suffix names."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        write_workbook(path, header, rows, named=True)
    elif suffix == ".jsonl":
        _write_json_lines(path, header, rows)
    elif suffix == ".tsv":
        write_csv(path, header, rows, for_excel, named=True, dialect=TABS)
    else:
        write_csv(path, header, rows, for_excel, named=True)


def write_csv(
    path: Path,
    header: Sequence[str],
    rows: Rows,
    for_people: bool = False,
    named: bool = False,
    dialect: Dialect = COMMAS,
) -> None:
    """Write by ``replacing``. ``for_people`` adds the byte-order mark without which Excel misreads UTF-8."""
    encoding = "utf-8"
    if for_people:
        encoding = "utf-8-sig"
    with replacing(path, named) as draft, draft.open("w", encoding=encoding, newline="") as file:
        _write(file, chain([header], rows), dialect, is_tsv=path.suffix.lower() == ".tsv")


def append_csv(path: Path, rows: Rows, line_by_line: bool = False) -> None:
    """Add rows to a file that can be made again, since a kill may leave half of them."""
    with saving(path), path.open("a", encoding="utf-8", newline="") as file:
        file.reconfigure(line_buffering=line_by_line)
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
                    if not _write_in_sheet(sheet, line, row):
                        raise InputError(f"Row {line + 1:,} is past a workbook's {WORKBOOK_LIMITS}: take a CSV file")
        except FileCreateError as error:
            raise error.args[0] from error


def with_columns(header: Sequence[str], added: Sequence[str]) -> list[str]:
    """Return the header with more columns. One of its own that has a name of theirs gets ``input_`` in front."""
    added_keys = set(map(column_key, added))
    taken_keys = added_keys | set(map(column_key, header))
    names = []
    for name in header:
        if column_key(name) in added_keys:
            while column_key(name) in taken_keys:
                name = f"input_{name}"
        names.append(name)
    return [*names, *added]


def _write_json_lines(path: Path, header: Sequence[str], rows: Rows) -> None:
    require(len(set(header)) == len(header), "Two columns have the same name, which JSON cannot hold: write CSV")
    encode = json.JSONEncoder(ensure_ascii=False, default=as_text).encode
    with replacing(path, named=True) as draft, draft.open("w", encoding="utf-8", errors="replace") as file:
        for row in rows:
            record = dict(zip(header, row, strict=True))
            for name, value in record.items():
                if value != value:  # NaN, which JSON lacks
                    record[name] = None
            file.write(encode(record) + "\n")


def _write(file: TextIO, rows: Rows, dialect: Dialect, is_tsv: bool = False) -> None:
    plain_writer = csv.writer(file, delimiter=dialect.separator, lineterminator="\n")
    quoting_writer = csv.writer(file, delimiter=dialect.separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    # A spreadsheet may split at these too, and so find a formula in the middle of a text.
    marks = set(",;\t\r")
    if is_tsv:
        marks.discard(",")
    else:
        marks.discard(dialect.separator)
    for row in rows:
        cells = [_cell(value, dialect.decimal) for value in row]
        texts = "".join(value for value in row if isinstance(value, str))
        if any(mark in texts for mark in marks):
            quoting_writer.writerow(cells)
        else:
            plain_writer.writerow(cells)


def _cell(value: object, decimal: str) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        return f"{value:.7g}".replace(".", decimal)
    return escaped(str(value))


def _write_in_sheet(sheet: Any, line: int, row: Sequence[object]) -> bool:
    """Write a row of a workbook, and return whether it fits."""
    for place, value in enumerate(row):
        error_code = 0
        if isinstance(value, float) and value == value:
            error_code = sheet.write_number(line, place, float(f"{value:.7g}"))
        else:
            text = as_text(value)
            if text:
                error_code = sheet.write_string(line, place, _in_a_cell(text))
        if error_code:
            return False
    return True


def _in_a_cell(text: str) -> str:
    """A cell of text cannot run, so only one that would be read as escaped needs escaping."""
    if unescaped(text) != text:
        text = escaped(text)
    if text.startswith("<r>") and text.endswith("</r>"):  # which XlsxWriter takes for XML
        return f"{text} "
    return text
