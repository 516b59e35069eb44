"""CSV and TSV files, and plain lists."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress, islice

from datamodules.errors import InputError
from datamodules.tables import limits
from datamodules.tables.grids import TOP, Grid, Start, grid_sheet, named_start, unnamed_start
from datamodules.tables.roles import is_prose, is_value
from datamodules.tables.sheet import Dialect, Request, Row, Sheet
from datamodules.tables.text import DAMAGED, File

ONE_COLUMN = "\x1f"
"""The separator of a table that has none, where a comma in a text is often left unquoted."""
FORMATS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars", ONE_COLUMN: "a list"}
DECIMAL = re.compile(r"-?\d+([.,])(\d{1,2}|\d{4,})")  # three digits may be thousands
PROOF = {",": 4, ";": 2, "|": 2, "\t": 0}
"""How many cells must look like those of rows, within a quoted text. Prose has commas by chance, and seldom tabs."""
THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
MOST = 0.8


def open_delimited(file: File, request: Request) -> Sheet:
    """Find the separator and the header, and read on from there."""
    csv.field_size_limit(limits.MAX_ROW_CHARACTERS)
    opening = _opening(file)
    tops = {mark: list(islice(_leniently(opening, mark), TOP)) for mark in FORMATS}
    mark, start = _choose(file, {mark: [cells for _, cells in top] for mark, top in tops.items()}, request)
    if request.whole and file.line_count > limits.MAX_ROWS:
        with suppress(csv.Error):  # this is only a quick count, and the real reading will name the line
            filled = filter(None, csv.reader(file.lines(), delimiter=mark))
            limits.require_within(file, rows=sum(1 for _ in islice(filled, limits.MAX_ROWS + 2)) - 1)

    top, notes = tops[mark], list[str]()
    first = int(top[start.row][0])
    # Nobody quotes the lines of a list that they have typed or pasted.
    is_typed = mark == ONE_COLUMN and not start.header and file.suffix != ".csv" and '""' not in opening
    records = _records(file, first, mark, start.width, is_typed, notes)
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


def _leniently(text: str, mark: str) -> Iterator[Row]:
    """Split text into rows. A quotation mark that does not enclose a whole cell is part of the text."""
    mark = re.escape(mark)
    cell = re.compile(rf'(?: *+"((?:[^"]++|"")*+)" *+|([^{mark}\n]*+))({mark}|\n|\Z)')
    cells, line, start = [], 1, 0
    for found in cell.finditer(text):
        cells.append(found[2] if found[1] is None else found[1].replace('""', '"'))
        if len(cells) > 2 * limits.MAX_COLUMNS:  # a wrong separator must cost little, and a right one is refused later
            yield line, cells
            return
        if found[3] in ("\n", ""):
            yield line, cells
            cells, line, start = [], line + text.count("\n", start, found.end()), found.end()


def _rows(records: Iterator[tuple[int, list[str], bool]], width: int) -> Iterator[Row]:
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


def _records(
    file: File, first: int, mark: str, width: int, is_unquoted: bool, notes: list[str]
) -> Iterator[tuple[int, list[str], bool]]:
    """Yield each record's line, its cells, and whether a lone carriage return ended it.

    Valid CSV is read as it stands. A quoted text that looks like rows only gets a note.
    """
    lines = islice(file.lines(), first - 1, None)
    taken: list[str] = []
    given_back: deque[str] = deque()
    doubtful: list[str] = []
    number = first
    has_breaks = False
    is_adrift = False  # after a broken line, the next ones may be the rest of its text
    # Many programs write TSV or a list with no quoting at all, which the first stray quotation mark shows.
    may_be_unquoted = mark in ("\t", ONE_COLUMN)

    def take() -> str | None:
        line = given_back.popleft() if given_back else next(lines, None)
        if line is None:
            return None
        taken.append(line)
        return line.replace("\r", "\n")

    def new_reader() -> Iterator[list[str]]:
        return csv.reader(iter(take, None), delimiter=mark, skipinitialspace=True, strict=True)

    def leave_out_stray() -> None:
        refusal = InputError(f"{file}, line {number}: a quotation mark is unmatched, and would swallow what follows it")
        file.broken.add(number, "a quotation mark that is unmatched", refusal)

    reader = new_reader()
    while not is_unquoted:
        try:
            cells, is_valid = next(reader, None), True
        except csv.Error:
            cells, is_valid = _split(taken[0], mark), False
        if cells is None:
            break
        swallows = is_valid and len(taken) > 1 and _swallows_rows(taken, cells, mark, width)
        if (swallows or not is_valid) and may_be_unquoted and not has_breaks:
            break
        is_doubted = swallows or not is_valid
        if not may_be_unquoted and (len(taken) > 1 or len(cells) != width):
            is_doubted = is_doubted or all(_strict_row(line, mark, width) for line in taken)
        strict_cells = _strict_row(taken[0], mark, width) if is_doubted else None
        if strict_cells or not cells:
            is_stray = False
        elif is_valid:
            is_stray = is_adrift and not _is_balanced_row(taken, cells, width)
        else:
            is_stray = len(taken) > 1 or not _is_balanced_row(taken, cells, width)
        if is_stray or strict_cells:
            given_back.extendleft(reversed(taken[1:]))
            del taken[1:]
            reader = new_reader()
        if is_stray:
            leave_out_stray()
            taken.clear()
            number += 1
            is_adrift = True
            continue
        is_adrift = is_adrift and not cells
        if strict_cells:
            cells = strict_cells
        elif swallows or (len(taken) > 1 and all(line.count(mark) >= width - 1 for line in taken if line.strip())):
            doubtful.append(f"{number} to {number + len(taken) - 1}")
        yield number, cells, taken[-1].endswith("\r")
        number, has_breaks = number + len(taken), has_breaks or (len(taken) > 1 and number > first)
        taken.clear()
    for line in chain(taken, given_back, lines):
        if len(cells := _split(line, mark)) < width and line.count('"') % 2 and not line.endswith("\r"):
            leave_out_stray()
        else:
            yield number, cells, line.endswith("\r")
        number += 1
    if doubtful:
        places = ", ".join(doubtful[:5]) + " and more" * (len(doubtful) > 5)
        notes.append(
            f"In {file.path.name}, a text in quotation marks counts as one post, even if it has line breaks. "
            f"Check that this is right for lines {places}."
        )


def _split(line: str, mark: str) -> list[str]:
    line = line.rstrip("\r\n")
    return next(_leniently(line, mark))[1] if '"' in line else line.split(mark)


def _strict_row(line: str, mark: str, width: int) -> list[str] | None:
    """Return a line's cells if it is a whole row by the strictest rules, where no quoted cell follows a space."""
    try:
        cells = next(csv.reader([line], delimiter=mark, strict=True))
    except csv.Error:
        return None
    if len(cells) != width:
        return None
    return [cell.lstrip(" ") for cell in cells]


def _is_balanced_row(lines: Sequence[str], cells: list[str], width: int) -> bool:
    return len(cells) == width and sum(line.count('"') for line in lines) % 2 == 0


def _swallows_rows(lines: Sequence[str], cells: list[str], mark: str, width: int) -> bool:
    """Return whether the lines of what parses as one record are really rows, between two stray quotation marks."""
    if width == 1 or len(cells) != width:
        return False
    at = next((place for place, cell in enumerate(cells) if "\n" in cell), 0)
    others = cells[:at] + cells[at + 1 :]

    def evidence(line: str) -> float:
        """Count the line's cells around the text, if each is like the record's. A number says most."""
        own = THOUSANDS.sub("", line).rstrip("\r\n").split(mark)
        if len(own) < width or mark == "\t":
            return len(own) >= width
        pairs = list(zip(own[:at] + own[len(own) - len(others) + at :], others, strict=True))
        if any(cell[:1] == " " or (cell and other and is_value(cell) != is_value(other)) for cell, other in pairs):
            return 0
        return sum(1.5 if is_value(cell) else 1 if cell else 0.2 for cell, _ in pairs)

    if not evidence(lines[0]):
        return False
    found = list(filter(None, map(evidence, lines)))
    return len(found) >= MOST * sum(map(bool, map(str.strip, lines))) and sum(found) >= PROOF[mark]
