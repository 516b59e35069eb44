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
from rumorsift_core.options import option
from rumorsift_core.tables.grids import TOP, find_start, grid_sheet, with_width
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
    file.require_holdable()
    with file.binary() as packed, reading(file, WORKBOOK):
        content = io.BytesIO(packed.read())
        if zipfile.is_zipfile(content):
            archive = zipfile.ZipFile(content)
            require_within(file, size=sum(member.file_size for member in archive.infolist()))
            if "content.xml" in archive.namelist():
                require_small_when_repeated(file, archive.open("content.xml"))
        content.seek(0)
        grids = _grids(content, file.suffix)
    parts = {title: partial(_sheet, file, grid, request) for title, grid in grids.items()}
    return choose(parts, request, str(file))


def choose(parts: Mapping[str, Callable[[], Sheet]], request: Request, origin: str) -> Sheet:
    """Return one of a workbook's sheets or a data set's splits. None that is as likely is passed over unasked."""
    titles = list(parts)
    if request.part is not None:
        titles = [title for title in titles if column_key(title) == column_key(request.part)]
    require(titles, f"{origin} has no part called {request.part} (it has {', '.join(parts)})")
    sheets = {}
    for title in titles:
        try:
            sheets[title] = parts[title]()
        except MissingColumnError:
            continue  # it is empty
    if not sheets:
        raise MissingColumnError(f"{origin} is empty")

    likelihoods = {title: _likelihood(sheet, request) for title, sheet in sheets.items()}
    best = max(likelihoods.values())
    likeliest = [title for title in sheets if likelihoods[title] == best]
    require(len(likeliest) == 1, f"{origin} has posts in {', '.join(likeliest)}: name one as {option('data.sheet')}")
    title = likeliest[0]
    if len(sheets) > 1:
        sheets[title].notes.append(
            f"Of {', '.join(sheets)}, only {title} is read. {option('data.sheet')} chooses another."
        )
    return sheets[title]


def _likelihood(sheet: Sheet, request: Request) -> tuple[int, int, bool, bool]:
    """Return the signs that a sheet has the posts, the strongest first."""
    keys = set(map(column_key, sheet.header))
    required_count = sum(column_key(name) in keys for name in request.required or ["text"])
    optional_count = sum(column_key(name) in keys for name in request.optional)
    has_usual_text = bool(usual_places(sheet.header, "text"))
    return required_count, optional_count, has_usual_text, sheet.has_header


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
    if not sheet.start:
        return
    _, first_column = sheet.start
    for row in sheet.iter_rows():
        yield [None] * first_column + row


def _openpyxl_rows(sheet: Any, width: int | None) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()  # what a file says of its size is often wrong
    return sheet.iter_rows(max_col=width, values_only=True)


def _sheet(file: File, values: Values, request: Request) -> Sheet:
    top = list(islice(_numbered_rows(file, values, width=None), TOP))
    width = _table_width(top)
    start = find_start(file, [with_width(cells, width) for _, cells in top], request)
    if start.header:  # a cell beyond the header is a note in the margin
        last_named = max(place for place, name in enumerate(start.header) if name.strip())
        header = start.header[: last_named + 1]
        start = start._replace(header=header, width=len(header))
    rows = islice(_numbered_rows(file, values, start.width), start.first_data_row, None)
    padded_rows = ((line, with_width(cells, start.width)) for line, cells in rows)
    return grid_sheet(str(file), WORKBOOK, top, start, padded_rows, request)


def _numbered_rows(file: File, values: Values, width: int | None) -> Iterator[Row]:
    with reading(file, WORKBOOK):
        for line, row in enumerate(values(width), start=1):
            require_within(file, rows=line - 1)
            yield line, [_cell(value) for value in row[:width]]


def _table_width(top: Sequence[Row]) -> int:
    """Return where the table ends. A cell that is far from it is a note in the margin."""
    filled_places: set[int] = set()
    for _, cells in top:
        filled_places.update(place for place, cell in enumerate(cells) if cell.strip())
    width = 0
    for place in sorted(filled_places):
        if width and place - width >= FAR:
            break
        width = place + 1
    return width


def _cell(value: Any) -> str:
    if isinstance(value, str):
        if "_x" not in value:
            return value
        return CONTROL_CHARACTER.sub(lambda match: chr(int(match[1], 16)), value)
    # A spreadsheet keeps 15 digits of a number, so a longer one must not pass for exact.
    if isinstance(value, int) and abs(value) >= 10**15:
        value = float(value)
    return as_text(value)
