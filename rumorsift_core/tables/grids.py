"""Rows of cells, as a CSV file or a workbook has them: which row is the header, and which are the table."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import median_high
from typing import NamedTuple

from rumorsift_core.errors import InputError
from rumorsift_core.tables import limits
from rumorsift_core.tables.roles import KNOWN_NAMES, TEXT_NAMES, is_prose, is_value, spelling, usual_places
from rumorsift_core.tables.sheet import MissingColumnError, Request, Row, Sheet, column_key, in_words, is_number

MAX_ROWS_ABOVE_HEADER = 50
FEW_MISFITS = 5
MISFIT_SHARE = 0.1
TOP = 100
"""How many rows are looked at to understand a table."""
SHORT_NAME = re.compile(r"[^\s.!?]{1,20}( [^\s.!?]{1,20}){0,2}")
Grid = Sequence[list[str]]


class Start(NamedTuple):
    """Where a table starts in its grid.

    Attributes:
        row: The position of its header, or else of its first row.
        width: Its number of columns.
        header: Its columns' names, if it has any.
        certainty: Higher for a header that has more of the names that are wanted.
    """

    row: int
    width: int
    header: list[str] | None
    certainty: tuple[int, ...] = ()


def find_start(origin: object, top: Grid, request: Request) -> Start:
    """Return the start of the table whose first rows these are."""
    return named_start(top, request) or unnamed_start(origin, top, request)


def named_start(top: Grid, request: Request) -> Start | None:
    """Return the likeliest header that has the names that are wanted. A data row may hold such a word too."""
    required = {spelling(name) for name in request.required if not is_number(name)}
    known, found = KNOWN_NAMES | required | set(map(spelling, request.optional)), []
    is_lone = all(_filled(cells) < 2 for cells in top)
    for index, cells in enumerate(top[: MAX_ROWS_ABOVE_HEADER + 1]):
        names = list(map(spelling, cells))
        places = [place for place, name in enumerate(names) if name in (required or TEXT_NAMES)]
        if not places or not required <= set(names):
            continue
        under = [row for row in top[index + 1 :] if _filled(row) and row != cells]
        count, is_exact = len(known.intersection(names)), bool(required) or "text" in names
        support = (count > 1) + any(is_prose(_column(under, place)) for place in places)
        is_first = not any(map(_filled, top[:index]))
        if is_lone and not (is_first or required or (is_exact and not _filled(top[index - 1]))):
            continue  # one of a list's posts, unless it stands apart under a title
        if count == 1 and not set(_numbered(request)) <= set(places):
            continue  # a keyword, since the texts are elsewhere
        is_plain = is_exact and is_first and not any(map(is_value, cells))
        doubts = 0 if is_plain else _doubts(top, index, under, places) or not (is_first or is_exact)
        if doubts + 2 * _reads_as_data(cells, under, places) <= support:
            found.append(Start(index, len(cells), cells, (count, is_exact, _filled(cells), -index)))
    return max(found, key=lambda start: start.certainty, default=None)


def unnamed_start(origin: object, top: Grid, request: Request) -> Start:
    """Return the start of a table whose header has other names, or which has no header."""
    if not (rows := [(index, cells) for index, cells in enumerate(top) if _filled(cells)]):
        raise MissingColumnError(f"{origin} is empty")
    usual, width = (median_high(count(cells) for _, cells in rows) for count in (_filled, len))
    index, cells = next(row for row in rows if _filled(row[1]) + (not row[1][0].strip()) >= usual)
    texts = [cells[place].strip() for place in _numbered(request) if place < len(cells)]
    is_post = any(len(text.split()) > 2 or (text and not _is_short(text)) for text in texts)
    if not is_post and _is_header(cells, [row for later, row in rows if later > index]):
        return Start(index, len(cells), cells)
    return Start(next(index for index, cells in rows if len(cells) >= width or _filled(cells) > 1), width, None)


def grid_sheet(
    origin: str, format: str, top: Sequence[Row], start: Start, rows: Iterable[Row], request: Request
) -> Sheet:
    """Make a sheet of a grid's first rows, its start, and all the rows of its table."""
    if start.width > limits.MAX_COLUMNS:
        raise limits.over_limit(origin, limits.MAX_COLUMNS, "columns")
    header = [" ".join(name.split()) for name in start.header or [f"column {n + 1}" for n in range(start.width)]]
    keys, width = [column_key(name) for name in header], start.width
    needed = [keys.index(key) for key in map(column_key, request.required) if key in keys]
    last = max(needed or usual_places(header, "text")[:1], default=0)
    above = [line for line, cells in top[: start.row] if _filled(cells)]

    def repeats_header(cells: list[str]) -> bool:
        alike = len(cells) >= width > 1 and len(cells[last].strip()) == len(header[last])
        return alike and [column_key(cell) for cell in cells[:width]] == keys

    def filled_rows() -> Iterator[Row]:
        for line, cells in rows:
            if repeats_header(cells):
                sheet.left_out.setdefault("a repeat of the header", []).append(line)
            elif any(map(str.strip, cells)):
                yield line, cells

    def tidy() -> Iterator[Row]:
        filled = filled_rows()
        opening = list(islice(filled, TOP))
        # Empty cells to spare are harmless on every row. On only some, a stray separator has shifted them.
        widths = [len(cells) for _, cells in opening if len(cells) >= width and not _filled(cells[width:])]
        usual = min(widths, default=width)
        misfits: list[InputError] = []
        total = 0
        for line, cells in chain(opening, filled):
            total += 1
            count = len(cells)
            if count == usual == width:
                yield line, cells
            elif last < count < width or (count == usual and not _filled(cells[width:])):
                yield line, (cells + [""] * width)[:width]
            else:
                misfits.append(misfit(line, count, usual))
                sheet.broken.add(line, "the wrong number of fields", misfits[-1])
        # So many are no accident. Without every post that has a comma, say, the rest would mislead.
        if len(misfits) > max(FEW_MISFITS, MISFIT_SHARE * total):
            raise misfits[0]

    def misfit(line: object, count: int, usual: int) -> InputError:
        others = f"other rows have {usual if count != usual else width}"
        if start.header and count != width:
            others = f"the header has {width}"
        return InputError(f"{origin}, {in_words(line)}: {count} fields, but {others}")

    sheet = Sheet(origin, format, header, tidy(), start.header is not None)
    sheet.left_out |= {"text from above the table": above} if above else {}
    if start.header and not start.certainty and KNOWN_NAMES.isdisjoint(map(spelling, header)):
        sheet.left_out["what seem to be the columns' names"] = [top[start.row][0]]
    return sheet


def _numbered(request: Request) -> list[int]:
    """Return the positions of the required columns that are given by their numbers."""
    return [int(name) - 1 for name in request.required if is_number(name) and int(name)]


def _doubts(top: Grid, index: int, under: Grid, places: Sequence[int]) -> int:
    """Count the signs that a row with a wanted name is a title, or one of the data."""
    cells, alike_above = top[index], 0
    for row in top[:index]:
        alike_above = alike_above + (_filled(row) >= _filled(cells)) if _filled(row) else 0
    fitting = sum(len(row) == len(cells) and _filled(row) <= 2 * _filled(cells) for row in under)
    recurs = len(cells) > 1 and any(cells[place] in _column(under, place) for place in places)
    return any(map(is_value, cells)) + recurs + (alike_above > 0) + (alike_above > 3) + 2 * (2 * fitting < len(under))


def _reads_as_data(cells: list[str], under: Grid, places: Sequence[int]) -> bool:
    """Return whether a row has a post in one column, and the wanted name as a mere keyword in another."""
    has_post = any(len(cell.split()) > 3 and is_prose(_column(under, place)) for place, cell in enumerate(cells))
    return has_post and not any(is_prose(_column(under, place)) for place in places)


def _is_header(cells: list[str], under: Grid) -> bool:
    names = {place: cell.strip() for place, cell in enumerate(cells) if cell.strip()}
    if list(names.values()) == [str(number) for number in range(len(names))]:  # as pandas names columns
        return True
    if len(names) < 2 and len(cells) < 2:
        return False
    columns = {place: [cell.strip() for cell in _column(under, place) if cell.strip()] for place in names}
    if any(is_value(name) or name in columns[place] for place, name in names.items()):
        return False
    if any(column and all(map(is_value, column)) for column in columns.values()):
        return True
    keywords = {place: set(own) for place, own in columns.items() if len(own) > 3 * len(set(own)) > 0}
    if keywords and all(len(names[place]) > 2 * max(map(len, own)) for place, own in keywords.items()):
        return True  # a question, above a column of its answers
    return all(_is_short(name) for place, name in names.items() if is_prose(columns[place]) or not under)


def _is_short(name: str) -> bool:
    return bool(SHORT_NAME.fullmatch(name)) and sum(letter > "\u2e7f" for letter in name) < 7


def _filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _column(rows: Grid, place: int) -> list[str]:
    return [cells[place] for cells in rows if place < len(cells)]
