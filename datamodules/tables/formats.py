"""Opening a table by its name."""

from collections.abc import Collection, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.errors import InputError, require
from datamodules.tables import records, workbooks
from datamodules.tables.delimited import open_delimited
from datamodules.tables.sheet import Row, Sheet
from datamodules.tables.text import encoding_of, require_small, unpacked_size

MAX_ROWS = 2_000_000
JSON = (".jsonl", ".ndjson", ".json")


def suffix_of(path: Path) -> str:
    """Return the suffix that names a file's format, in lower case and without ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def encoding_notes(source: str) -> list[str]:
    """Say so if a text file is not Unicode, since its encoding is then a guess."""
    path = Path(source).expanduser()
    is_text = path.is_file() and suffix_of(path) not in (*workbooks.SUFFIXES, ".parquet")
    if is_text and not (encoding := encoding_of(path)).startswith(("utf", "ascii")):
        return [f"{path.name} is not Unicode, and seems to be {encoding}. If letters look wrong, save it as UTF-8."]
    return []


def open_sheet(source: Any, required: Collection[str], part: str | None = None, whole: bool = True) -> Sheet:
    """Open a file, a DataFrame or a Hugging Face data set.

    Args:
        source: The table itself, its path, or ``hf://datasets/owner/name``.
        required: The columns that it must have.
        part: The workbook's sheet or the data set's split.
        whole: Whether it will be held in memory, and so must keep within the limits.
    """
    if isinstance(source, pd.DataFrame):
        sheet = records.open_frame(source, required)
    elif not isinstance(source, str | PathLike):
        is_data_set = type(source).__module__.startswith("datasets.")
        require(is_data_set, f"Posts come from a file, a DataFrame or a data set, not a {type(source).__name__}")
        sheet = workbooks.choose(records.data_set_splits(source, "The data set", required), part, "The data set")
    elif (path := Path(source).expanduser()).is_dir() or str(source).startswith(records.HUB):
        name = str(path if path.is_dir() else source)
        sheet = workbooks.choose(records.data_set_splits(records.load_data_set(name), name, required), part, name)
    else:
        require(path.exists(), f"{path} does not exist")
        if whole:
            require_small(path, unpacked_size(path))
        if (suffix := suffix_of(path)) in workbooks.SUFFIXES:
            sheet = workbooks.open_workbook(path, required, part)
        else:
            require(part is None, f"{path} has no sheets: leave data.sheet out")
            others = dict.fromkeys(JSON, records.open_json) | {".parquet": records.open_parquet}
            sheet = others.get(suffix, open_delimited)(path, required)
    return Sheet(sheet.origin, sheet.header, _within_limits(Path(sheet.origin), sheet.rows)) if whole else sheet


def read_table(path: Path, required: Collection[str], optional: Collection[str] = ()) -> pd.DataFrame:
    """Return the named columns as stripped strings, indexed by each row's line in the file."""
    sheet = open_sheet(path, required)
    places = {name: place for name in (*required, *optional) if (place := sheet.place(name)) is not None}
    rows = {line: [cells[place].strip() for place in places.values()] for line, cells in sheet.rows}
    require(rows, f"{path} has a header but no rows")
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=list(places), dtype="str")


def _within_limits(path: Path, rows: Iterator[Row]) -> Iterator[Row]:
    size = 0  # a packed format can hold far more than its file's size
    for count, row in enumerate(rows, start=1):
        if count > MAX_ROWS:
            raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows")
        size += sum(map(len, row[1]))
        if not count % 256:
            require_small(path, size)
        yield row
