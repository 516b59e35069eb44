"""CSV and TSV files."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from datamodules.errors import InputError
from datamodules.tables.sheet import MAX_ROWS_ABOVE_HEADER, Row, Sheet, find_header
from datamodules.tables.text import MAX_ROW_CHARACTERS, read_lines

DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"
QUOTED = re.compile(r' *"((?:[^"]++|"")*+)"')


def open_delimited(path: Path, required: Collection[str]) -> Sheet:
    """Find the header and its delimiter, and read on from there."""
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    candidates = []
    for number, line in enumerate(islice(read_lines(path), MAX_ROWS_ABOVE_HEADER + 1), start=1):
        readings = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in DELIMITERS}
        candidates += [(number, *reading) for reading in sorted(readings.items(), key=lambda item: -len(item[1]))]
    above, delimiter, header = candidates[find_header(str(path), [cells for *_, cells in candidates], required)]

    def lines() -> Iterator[str]:
        return islice(read_lines(path), above, None)

    def is_unquoted() -> bool:
        """Many programs write TSV or a plain list with no quoting, where a text may open with a quotation."""
        if len(header) > 1:
            return delimiter == "\t" and all(line.count("\t") == len(header) - 1 for line in lines() if line.strip())
        try:
            deque(csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True), maxlen=0)
        except csv.Error:
            return True
        return False

    if len(header) == 1:
        delimiter = NO_DELIMITER  # with one column, a comma in a text is often left unquoted
    if is_unquoted():
        rows: Iterator[Row] = enumerate((_split(line, delimiter) for line in lines()), start=above + 1)
    else:
        rows = _parsed(path, lines(), delimiter, above)
    return Sheet.of(str(path), header, rows, required)


def _parsed(path: Path, lines: Iterator[str], delimiter: str, above: int) -> Iterator[Row]:
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quotation mark is unmatched ({error})") from error


def _split(line: str, delimiter: str) -> list[str]:
    cells = line.removesuffix("\n").split(delimiter)
    return [quoted[1].replace('""', '"') if (quoted := QUOTED.fullmatch(cell)) else cell for cell in cells]
