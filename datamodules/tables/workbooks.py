"""Spreadsheet files."""

import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from datamodules.errors import InputError, require
from datamodules.tables.records import as_text, reading
from datamodules.tables.sheet import MAX_ROWS_ABOVE_HEADER, MissingColumnError, Row, Sheet, column_key, find_header
from datamodules.tables.text import require_small

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def open_workbook(path: Path, required: Collection[str], name: str | None) -> Sheet:
    """Return the sheet of that name, or else the only one that has the ``required`` columns."""
    with reading(path, "a spreadsheet"):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                require_small(path, sum(member.file_size for member in archive.infolist()))
        grids = _grids(path)
    return choose({title: partial(_sheet, path, grid, required) for title, grid in grids.items()}, name, str(path))


def choose(parts: Mapping[str, Callable[[], Sheet]], name: str | None, origin: str) -> Sheet:
    """Return one of a workbook's sheets or a data set's splits. None that holds posts is passed over unasked."""
    named = {title: part for title, part in parts.items() if name is None or column_key(title) == column_key(name)}
    require(named, f"{origin} has no part called {name} (it has {', '.join(parts)})")
    sheets, faults = {}, []
    for title, part in named.items():
        try:
            sheets[title] = part()
        except MissingColumnError as fault:
            faults.append(fault)
    if not sheets:
        raise faults[0]
    require(len(sheets) == 1, f"{origin} has posts in {', '.join(sheets)}: name one as --data.sheet")
    return sheets.popitem()[1]


def _grids(path: Path) -> dict[str, Iterable[Sequence[Any]]]:
    if path.suffix.lower() in (".xls", ".ods"):
        from python_calamine import CalamineWorkbook

        book = CalamineWorkbook.from_path(path)
        return {title: book.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in book.sheet_names}

    import openpyxl  # unlike calamine, it reads a row at a time

    with warnings.catch_warnings(action="ignore"):
        sheets = openpyxl.load_workbook(path, read_only=True, data_only=True).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # what a file says of its size is often wrong
    return {sheet.title: sheet.iter_rows(values_only=True) for sheet in sheets}


def _sheet(path: Path, grid: Iterable[Sequence[Any]], required: Collection[str]) -> Sheet:
    def numbered() -> Iterator[Row]:
        with reading(path, "a spreadsheet"):
            for line, values in enumerate(grid, start=1):
                yield line, [_cell(value) for value in values]

    rows = numbered()
    top = list(islice(rows, MAX_ROWS_ABOVE_HEADER + 1))
    try:
        place = find_header(str(path), [cells for _, cells in top], required)
    except InputError as error:  # an empty sheet is only one more that has no posts
        raise MissingColumnError(str(error)) from error
    header = top[place][1]
    # A cell beside the table is a note in the margin. Unlike in a CSV file, it has shifted no column.
    below = ((line, (cells + [""] * len(header))[: len(header)]) for line, cells in chain(top[place + 1 :], rows))
    return Sheet.of(str(path), header, below, required)


def _cell(value: Any) -> str:
    # A spreadsheet keeps 15 digits of a number, so a longer one must not pass for exact.
    return as_text(float(value) if isinstance(value, int) and abs(value) >= 10**15 else value)
