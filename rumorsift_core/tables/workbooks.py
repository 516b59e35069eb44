"""Spreadsheet files."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from rumorsift_core.errors import require
from rumorsift_core.tables.grids import TOP, find_start, grid_sheet
from rumorsift_core.tables.limits import require_within
from rumorsift_core.tables.open_document import require_small_when_repeated
from rumorsift_core.tables.roles import usual_places
from rumorsift_core.tables.sheet import MissingColumnError, Request, Row, Sheet, as_text, column_key, reading
from rumorsift_core.tables.text import File

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
WORKBOOK = "a spreadsheet"
FAR = 100
CONTROL_CHARACTER = re.compile(r"_x(00[01][0-9A-Fa-f]|005F)_")
"""How Excel writes one, and an underscore that would otherwise start one."""
Values = Callable[[int | None], Iterable[Sequence[Any]]]
"""Gives a sheet's rows, which it may cut to a width."""


def open_workbook(file: File, request: Request) -> Sheet:
    """Return the sheet that was asked for, or else the only one that has posts."""
    require_within(file, lines=file.line_count)  # which measures a packed file without holding it
    with file.binary() as packed, reading(file, WORKBOOK):
        content = io.BytesIO(packed.read())
        if zipfile.is_zipfile(content):
            archive = zipfile.ZipFile(content)
            require_within(file, size=sum(member.file_size for member in archive.infolist()))
            if "content.xml" in archive.namelist():
                require_small_when_repeated(file, archive.open("content.xml"))
        content.seek(0)
        grids = _grids(content, file.suffix)
    return choose({title: partial(_sheet, file, grid, request) for title, grid in grids.items()}, request, str(file))


def choose(parts: Mapping[str, Callable[[], Sheet]], request: Request, origin: str) -> Sheet:
    """Return one of a workbook's sheets or a data set's splits. None that is as likely is passed over unasked."""
    name = request.part
    named = {title: part for title, part in parts.items() if name is None or column_key(title) == column_key(name)}
    require(named, f"{origin} has no part called {name} (it has {', '.join(parts)})")
    sheets = {}
    for title, part in named.items():
        try:
            sheets[title] = part()
        except MissingColumnError:
            continue  # it is empty
    if not sheets:
        raise MissingColumnError(f"{origin} is empty")

    def likelihood(sheet: Sheet) -> tuple[int, ...]:
        keys = set(map(column_key, sheet.header))
        wanted = (
            sum(column_key(name) in keys for name in own) for own in (request.required or ["text"], request.optional)
        )
        return *wanted, bool(usual_places(sheet.header, "text")), sheet.has_header

    best = max(map(likelihood, sheets.values()))
    title, *rivals = (title for title, sheet in sheets.items() if likelihood(sheet) == best)
    require(not rivals, f"{origin} has posts in {', '.join([title, *rivals])}: name one as --data.sheet")
    if len(sheets) > 1:
        sheets[title].notes.append(f"Of {', '.join(sheets)}, only {title} is read. --data.sheet chooses another.")
    return sheets[title]


def _grids(content: io.BytesIO, suffix: str) -> dict[str, Values]:
    if suffix in (".xls", ".ods"):
        from python_calamine import CalamineWorkbook

        book = CalamineWorkbook.from_filelike(content)
        sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in book.sheet_names}
        return {title: partial(_calamine_rows, sheet) for title, sheet in sheets.items()}

    # It reads a row at a time. calamine fills a rectangle with copies of each string, and aborts if that is too large.
    import openpyxl

    with warnings.catch_warnings(action="ignore"):
        worksheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
    return {sheet.title: partial(_openpyxl_rows, sheet) for sheet in worksheets}


def _calamine_rows(sheet: Any, width: int | None) -> Iterator[Sequence[Any]]:
    return ([None] * sheet.start[1] + row for row in sheet.iter_rows()) if sheet.start else iter(())


def _openpyxl_rows(sheet: Any, width: int | None) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()  # what a file says of its size is often wrong
    return sheet.iter_rows(max_col=width, values_only=True)


def _sheet(file: File, values: Values, request: Request) -> Sheet:
    def numbered(width: int | None) -> Iterator[Row]:
        with reading(file, WORKBOOK):
            for line, row in enumerate(values(width), start=1):
                require_within(file, rows=line - 1)
                yield line, [_cell(value) for value in row[:width]]

    top = list(islice(numbered(None), TOP))
    # A cell that is far from the table, or beyond its header, is a note in the margin.
    width = 0
    for place in sorted({place for _, cells in top for place, cell in enumerate(cells) if cell.strip()}):
        width = place + 1 if not width or place - width < FAR else width
    start = find_start(file, [(cells + [""] * width)[:width] for _, cells in top], request)
    if start.header:
        header = start.header[: max(place + 1 for place, name in enumerate(start.header) if name.strip())]
        start = start._replace(header=header, width=len(header))
    rows = islice(numbered(start.width), start.row + bool(start.header), None)
    padded = ((line, cells + [""] * (start.width - len(cells))) for line, cells in rows)
    return grid_sheet(str(file), WORKBOOK, top, start, padded, request)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return CONTROL_CHARACTER.sub(lambda found: chr(int(found[1], 16)), value) if "_x" in value else value
    # A spreadsheet keeps 15 digits of a number, so a longer one must not pass for exact.
    return as_text(float(value) if isinstance(value, int) and abs(value) >= 10**15 else value)
