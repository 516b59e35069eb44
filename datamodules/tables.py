"""Delimited text files, as people and spreadsheets save them."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd

from datamodules.errors import InputError, require

MAX_FILE_BYTES = 2**30
MAX_ROWS_ABOVE_HEADER = 50
DELIMITERS = ",;\t|"


def column_key(name: object) -> str:
    """Return a column's name without its case and spacing, so that ``Created At`` is ``created_at``."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def read_text(path: Path) -> str:
    """Return the text of a file, which may be gzipped, with plain line ends."""
    too_large = f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB"
    try:
        require(path.stat().st_size <= MAX_FILE_BYTES, too_large)
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from error
    require(len(content) <= MAX_FILE_BYTES, too_large)
    text = charset_normalizer.from_bytes(content).best()
    require(text is not None, f"{path} is not a text file")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def read_table(path: Path, required: Collection[str], optional: Collection[str] = ()) -> pd.DataFrame:
    """Return the named columns as stripped strings, indexed by each row's line in the file."""
    csv.field_size_limit(MAX_FILE_BYTES)
    lines = io.StringIO(read_text(path))
    delimiter, header, header_line = _find_header(path, lines, required)
    wanted = [name for name in (*required, *optional) if name in header]
    for name in wanted:
        require(header.count(name) == 1, f"{path} has two columns called {name}")
    places = [header.index(name) for name in wanted]

    rows = {}
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and [column_key(cell) for cell in cells[: len(header)]] != header:
                fits = len(cells) > max(places[: len(required)]) and not any(cells[len(header) :])
                require(fits, f"{path}, line {line}: {len(cells)} fields, but the header has {len(header)}")
                rows[line] = [cells[place] if place < len(cells) else "" for place in places]
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quotation mark is unmatched ({error})") from error
    require(rows, f"{path} has a header but no rows")
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=wanted, dtype="str")


def _find_header(path: Path, lines: io.StringIO, required: Collection[str]) -> tuple[str, list[str], int]:
    """Read up to the header. Return the delimiter, the columns' keys and the header's line."""
    closest: list[str] = []
    for number, line in enumerate(islice(lines, MAX_ROWS_ABOVE_HEADER + 1), start=1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = [column_key(cell) for cell in cells]
            found = [name for name in required if name in header]
            if len(found) == len(required):
                return delimiter, header, number
            closest = max(closest, found, key=len)
    missing = ", ".join(name for name in required if name not in closest)
    raise InputError(f"{path} has no column called {missing}")
