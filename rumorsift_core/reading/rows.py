"""Every row of a user's tables, held in memory, with its cells by role."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress, islice
from typing import Any, NamedTuple

import pandas as pd

from rumorsift_core.duplicates import wording_key
from rumorsift_core.errors import InputError, require
from rumorsift_core.figures import counted
from rumorsift_core.options import option
from rumorsift_core.posts import ROUNDED_ID
from rumorsift_core.reading.layout import Columns, Layout
from rumorsift_core.reading.notes import Notes, listed
from rumorsift_core.reading.sources import Reading, Tables
from rumorsift_core.tables.limits import require_within
from rumorsift_core.tables.roles import USUAL_NAMES
from rumorsift_core.tables.sheet import NO_COLUMN, Dialect, Place, Sheet, as_text
from rumorsift_core.tables.times import read_times

ROLES = tuple(USUAL_NAMES)


class Part(NamedTuple):
    """One of the tables.

    Attributes:
        name: Its file.
        format: Its format, in words.
        platform: The name of the platform that it was exported from, or an empty string.
        columns: Its columns, with any that were worked out.
        cells: Its rows' cells in those.
        file_columns: The columns that the file has.
        file_cells: Its rows' cells in those, before any mapping or cleaning.
    """

    name: str
    format: str
    platform: str
    columns: Columns
    cells: list[list[str]]
    file_columns: Columns
    file_cells: list[list[str]]


@dataclass(frozen=True)
class Rows:
    """The rows of one table or of several.

    Attributes:
        origin: What the user named, for messages.
        parts: The tables.
        frame: A row for each of their rows, in order and by its place. It has a column for each of the ``ROLES``, the
            text's ``wording``, and its ``file`` and ``platform``.
        dialect: The separator and decimal mark of the first table that has them.
    """

    origin: str
    parts: list[Part]
    frame: pd.DataFrame
    dialect: Dialect | None = None

    @classmethod
    def none(cls, origin: str) -> "Rows":
        """Return a table with no rows."""
        frame = pd.DataFrame(columns=[*ROLES, "wording", "file", "platform"], dtype="str")
        return cls(origin, [], frame)

    def has(self, role: str) -> bool:
        """Return whether any of the tables has a column of that role."""
        return any(role in part.columns.places for part in self.parts)

    def without(self, unwanted: pd.Series) -> "Rows":
        """Return the other rows."""
        if not unwanted.any():
            return self
        are_kept = iter((~unwanted).tolist())
        parts = []
        for part in self.parts:
            kept = list(islice(are_kept, len(part.cells)))
            cells = list(compress(part.cells, kept))
            parts.append(part._replace(cells=cells, file_cells=list(compress(part.file_cells, kept))))
        return replace(self, parts=parts, frame=self.frame[~unwanted])


class _Tally:
    """Counts the rows of all a source's tables, and refuses them once they are too much to hold."""

    def __init__(self) -> None:
        self._size = 0
        self._rows = 0
        self._cells = 0

    def add(self, cells: list[str], origin: str) -> None:
        self._size += sum(map(len, cells))
        self._rows += 1
        self._cells += len(cells)
        require_within(origin, self._size, self._rows, self._cells)


def read_rows(source: Any, reading: Reading, notes: Notes, required: Collection[str] = ROLES) -> Rows:
    """Read a source whole. Of the columns that the user named, it must have those of the ``required`` roles."""
    tables = Tables(source, reading, notes)
    tally = _Tally()
    parts = []
    frames = []
    sheets = []
    for name, layout in tables:
        origin = _origin(tables, layout)
        part = Part(name, layout.format, layout.platform_name, layout.columns, [], layout.file_columns, [])
        places = []
        for place, values, file_cells in tables.rows(name, layout):
            cells = list(map(as_text, values))
            tally.add(cells, origin)
            part.cells.append(cells)
            places.append(place)
            if file_cells == values:  # as in most tables, which are then held only once
                part.file_cells.append(cells)
            else:
                part.file_cells.append(layout.as_written(file_cells))
        parts.append(part)
        frames.append(_frame(part, places))
        sheets.append(layout.sheet)

    frame = pd.concat(frames)
    require(len(frame), ". ".join([f"{origin} has a header but no rows", *notes.sentences()]))
    _require_columns(Rows(origin, parts, frame), reading, required, sheets[0])
    wordings = [wording_key(text) for text in frame["text"].tolist()]
    frame = frame.assign(id=_exact_ids(frame, notes), wording=wordings)
    if len(parts) > 1:
        frame = frame.assign(time=_in_one_spelling(frames, frame["time"]))
    dialect = next((sheet.dialect for sheet in sheets if sheet.dialect), None)
    return _without_replaced(Rows(origin, parts, frame, dialect), notes)


def _without_replaced(rows: Rows, notes: Notes) -> Rows:
    """Of the lines that a collector wrote for one post, keep only its latest edit."""
    frame = rows.frame
    edits = frame[frame["edited"].ne("")].sort_values("edited", kind="stable")
    if edits.empty:
        return rows
    latest = edits.drop_duplicates("id", keep="last")
    is_replaced = frame["id"].isin(edits["id"]) & ~frame.index.isin(latest.index)
    notes.lose(frame.index[is_replaced], "a post that was edited later")
    return rows.without(is_replaced)


def _origin(tables: Tables, layout: Layout) -> str:
    if tables.is_one:
        return layout.sheet.origin
    if isinstance(tables.source, list | tuple):
        return f"{tables.source[0]} and the other files"
    return str(tables.source)


def _frame(part: Part, places: list[Place]) -> pd.DataFrame:
    columns: dict[str, Any] = dict.fromkeys(ROLES, "")
    for role, place in part.columns.places.items():
        columns[role] = [cells[place].strip() for cells in part.cells]
    columns["file"] = part.name
    columns["platform"] = part.platform
    return pd.DataFrame(columns, index=places, dtype="str")


def _require_columns(rows: Rows, reading: Reading, required: Collection[str], first_sheet: Sheet) -> None:
    """Refuse rows that lack a required column which the user named, or that have no text at all."""
    for role, name in reading.names.items():
        if role not in required or name == NO_COLUMN:
            continue
        is_nested = "." in name
        if not rows.has(role) or (is_nested and rows.frame[role].eq("").all()):
            raise InputError(f"{first_sheet.lacks(name)}. Name another as {option('data.' + role)}")
    columns = rows.parts[0].columns
    text_column = columns.header[columns.places["text"]]
    require(rows.frame["text"].ne("").any(), f"{rows.origin} has no text in its column {text_column}")


def _exact_ids(frame: pd.DataFrame, notes: Notes) -> pd.Series:
    """Return each row's id, or an empty string where it has none that is exact."""
    ids = frame["id"]
    if ids.str.fullmatch(r"(\d+\.0)?").all():  # whole numbers that passed through a float
        ids = ids.str.removesuffix(".0")
    rounded = ids.str.fullmatch(ROUNDED_ID)
    if rounded.any():
        places = listed(frame.index[rounded])
        notes.add(f"A spreadsheet has rounded {counted(rounded.sum(), 'id')} ({places}): those posts go by their text.")
    return ids.mask(rounded, "")


def _in_one_spelling(frames: list[pd.DataFrame], times: pd.Series) -> pd.Series:
    """Where files disagree on the order of day and month, settle it for each file apart."""
    fault = read_times(times).fault
    if not fault:
        return times
    settled = []
    for frame in frames:
        settled.append(read_times(frame["time"]).iso)
    iso_times = pd.concat(settled)
    return times.mask(iso_times.ne("").to_numpy(), iso_times.to_numpy())
