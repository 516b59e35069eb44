"""CSV and TSV files, and plain lists."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress, islice

from rumorsift_core.tables import limits
from rumorsift_core.tables.grids import TOP, Grid, Start, grid_sheet, named_start, unnamed_start
from rumorsift_core.tables.quoting import MOST, ONE_COLUMN, Record, Records, leniently
from rumorsift_core.tables.roles import is_prose, is_value
from rumorsift_core.tables.sheet import Dialect, Request, Row, Sheet
from rumorsift_core.tables.text import DAMAGED, File

FORMATS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars", ONE_COLUMN: "a list"}
DECIMAL = re.compile(r"-?\d+([.,])(\d{1,2}|\d{4,})")  # three digits may be thousands


def open_delimited(file: File, request: Request) -> Sheet:
    """Find the separator and the header, and read on from there."""
    csv.field_size_limit(limits.MAX_ROW_CHARACTERS)
    opening = _opening(file)
    tops = {mark: list(islice(leniently(opening, mark), TOP)) for mark in FORMATS}
    mark, start = _choose(file, {mark: [cells for _, cells in top] for mark, top in tops.items()}, request)
    if request.whole and file.line_count > limits.MAX_ROWS:
        with suppress(csv.Error):  # this is only a quick count, and the real reading will name the line
            filled = filter(None, csv.reader(file.lines(), delimiter=mark))
            limits.require_within(file, rows=sum(1 for _ in islice(filled, limits.MAX_ROWS + 2)) - 1)

    top, notes = tops[mark], list[str]()
    first = int(top[start.row][0])
    # Nobody quotes the lines of a list that they have typed or pasted.
    is_typed = mark == ONE_COLUMN and not start.header and file.suffix != ".csv" and '""' not in opening
    records = Records(file, first, mark, start.width).read(is_typed, notes)
    rows = file.undamaged(_rows(records, start.width))
    sheet = grid_sheet(str(file), FORMATS[mark], top, start, islice(rows, bool(start.header), None), request)
    sheet.notes = notes
    if mark != ONE_COLUMN:
        marks = Counter(found[1] for _, cells in top for cell in cells if (found := DECIMAL.fullmatch(cell.strip())))
        has_commas = marks[","] > marks["."] or (mark == ";" and not marks)
        sheet.dialect = Dialect(mark, "," if has_commas and mark != "," else ".")
    return sheet


def _opening(file: File) -> str:
    """Return the first lines, if possible up to the end of a row, and not within a quoted text."""
    lines, size, quotes, whole = [], 0, 0, 0
    for line in file.lines():
        lines.append("\n" if DAMAGED.search(line) else line.replace("\r", "\n"))
        size, quotes = size + len(line), quotes + line.count('"')
        whole = whole if quotes % 2 else len(lines)
        if size > 2**19 or len(lines) == 20 * TOP:
            return "".join(lines[:whole] if whole > 1 else lines)
    return "".join(lines)


def _choose(file: File, grids: dict[str, Grid], request: Request) -> tuple[str, Start]:
    """Return the separator under which a header has the wanted names, or else the one that most rows have."""
    shares = {mark: _share_split(grids[mark], mark, file.suffix) for mark in FORMATS if mark != ONE_COLUMN}
    usual = max(shares, key=shares.__getitem__) if max(shares.values())[0] else ONE_COLUMN
    named = {}
    for mark, grid in grids.items():
        if not (start := named_start(grid, request)):
            continue
        # A lone word above rows that have a separator is their title, unless it is the very name that is wanted.
        if start.width > 1 or (mark == ONE_COLUMN and (usual == ONE_COLUMN or start.certainty[1])):
            named[mark] = start
    if named:
        return max(named.items(), key=lambda item: item[1].certainty)
    return usual, unnamed_start(file, grids[usual], request)


def _share_split(grid: Grid, mark: str, suffix: str) -> tuple[bool, float, bool]:
    """Return whether a mark separates most rows' cells, and how evenly. In prose a space follows it."""
    rows = [cells for cells in grid if any(map(str.strip, cells))]
    are_split = [len(cells) > 1 and (cells[1][:1] != " " or mark == "\t" or is_value(cells[0])) for cells in rows]
    split = list(compress(rows, are_split))
    if not split or len(split) <= (titles := are_split.index(True)) or len(split) < MOST * (len(rows) - titles):
        return False, 0, False
    width, count = Counter(map(len, split)).most_common(1)[0]
    columns = [[cells[place] for cells in split if place < len(cells)] for place in range(min(width, 20))]
    is_table = suffix in (".csv", ".tsv") or mark == "\t" or not all(map(is_prose, columns))
    return is_table, count / len(rows), mark != ","


def _rows(records: Iterator[Record], width: int) -> Iterator[Row]:
    """Yield the rows. A carriage return that has broken a row in two is a line break in its text."""
    held: tuple[int, list[str]] | None = None
    ends_in_returns = None
    for line, cells, has_return in records:
        if held and len(held[1]) + len(cells) <= width + 1:
            *before, broken = held[1] or [""]
            line, cells = held[0], [*before, "\n".join([broken, *cells[:1]]), *cells[1:]]
        elif held:
            yield held
        ends_in_returns = has_return if ends_in_returns is None else ends_in_returns
        held = (line, cells) if has_return and not ends_in_returns else None
        if not held:
            yield line, cells
    yield from [held] if held else []
