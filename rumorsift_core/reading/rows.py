"""Every row of a user's tables, held in memory, with its cells by role."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from rumorsift_core.duplicates import wording_key
from rumorsift_core.errors import InputError, require
from rumorsift_core.posts import ROUNDED_ID
from rumorsift_core.reading.layout import NO_COLUMN, Columns
from rumorsift_core.reading.notes import Notes, listed
from rumorsift_core.reading.sources import Reading, Tables
from rumorsift_core.tables.limits import require_within
from rumorsift_core.tables.roles import USUAL_NAMES
from rumorsift_core.tables.sheet import Dialect, Place, as_text
from rumorsift_core.tables.times import as_iso, read_times

ROLES = tuple(USUAL_NAMES)


class Part(NamedTuple):
    """One of the tables, with its format in words, its columns, and its rows' cells."""

    name: str
    format: str
    columns: Columns
    cells: list[list[str]]


@dataclass(frozen=True)
class Rows:
    """The rows of one table or of several.

    Attributes:
        origin: What the user named, for messages.
        parts: The tables.
        frame: A row for each of their rows, in order and by its place. It has a column for each of the ``ROLES``, the
            text's ``wording``, its ``file`` and ``platform``, and the text as it is ``written``, where that may differ.
        dialect: The separator and decimal mark of the first table that has them.
    """

    origin: str
    parts: list[Part]
    frame: pd.DataFrame
    dialect: Dialect | None = None

    @classmethod
    def none(cls, origin: str) -> "Rows":
        return cls(origin, [], pd.DataFrame(columns=[*ROLES, "wording", "file", "written", "platform"], dtype="str"))

    def has(self, role: str) -> bool:
        return any(role in part.columns.places for part in self.parts)


def read_rows(source: Any, reading: Reading, notes: Notes, required: Collection[str] = ROLES) -> Rows:
    """Read a source whole. Of the columns that the user named, it must have those of the ``required`` roles."""
    tables, parts, frames = Tables(source, reading, notes), list[Part](), list[pd.DataFrame]()
    size = cell_count = row_count = 0
    sheets = []
    for name, layout in tables:
        origin = layout.sheet.origin if tables.is_one else _name_of(source)
        places, cells, written = list[Place](), list[list[str]](), list[str]()
        for place, values, as_written in tables.rows(name, layout):
            cells.append(own := list(map(as_text, values)))
            places.append(place)
            written.append(as_written)
            size, cell_count, row_count = size + sum(map(len, own)), cell_count + len(own), row_count + 1
            require_within(origin, size, row_count, cell_count)
        parts.append(Part(name, layout.format, layout.columns, cells))
        frames.append(
            _frame(parts[-1], places, written).assign(platform=layout.platform.name if layout.platform else "")
        )
        sheets.append(layout.sheet)

    frame = pd.concat(frames)
    require(len(frame), ". ".join([f"{origin} has a header but no rows", *notes.sentences()]))
    for role, name in reading.names.items():
        is_found = any(role in part.columns.places for part in parts) and ("." not in name or frame[role].ne("").any())
        if role in required and not is_found and name != NO_COLUMN:
            raise InputError(f"{sheets[0].lacks(name)}. Name another as --data.{role}")
    text = parts[0].columns.header[parts[0].columns.places["text"]]
    require(frame["text"].ne("").any(), f"{origin} has no text in its column {text}")
    frame = frame.assign(id=_exact_ids(frame, notes), wording=[wording_key(text) for text in frame["text"].tolist()])
    if len(parts) > 1:
        frame = frame.assign(time=_in_one_spelling(frames, frame["time"]))
    dialect = next((sheet.dialect for sheet in sheets if sheet.dialect), None)
    return Rows(origin, parts, frame, dialect)


def _frame(part: Part, places: list[Place], written: list[str]) -> pd.DataFrame:
    at = part.columns.places
    columns: dict[str, Any] = {
        role: [row[at[role]].strip() for row in part.cells] if role in at else "" for role in ROLES
    }
    pairs = zip(map(str.strip, written), columns["text"], strict=True)
    columns["written"] = [own if own != text or own.startswith("'") else "" for own, text in pairs]
    return pd.DataFrame(columns | {"file": part.name}, index=places, dtype="str")


def _exact_ids(frame: pd.DataFrame, notes: Notes) -> pd.Series:
    """Return each row's id, or an empty string where it has none that is exact."""
    ids = frame["id"]
    if ids.str.fullmatch(r"(\d+\.0)?").all():  # whole numbers that passed through a float
        ids = ids.str.removesuffix(".0")
    if (rounded := ids.str.fullmatch(ROUNDED_ID)).any():
        places = listed(frame.index[rounded])
        notes.add(f"A spreadsheet has rounded {rounded.sum():,} ids ({places}): those posts go by their text.")
    return ids.mask(rounded, "")


def _in_one_spelling(frames: list[pd.DataFrame], times: pd.Series) -> Any:
    """Where files disagree on the order of day and month, let each settle its own."""
    if not read_times(times)[1]:
        return times
    settled = [as_iso(read_times(frame["time"])[0]) for frame in frames]
    return times.mask((iso := pd.concat(settled)).ne("").to_numpy(), iso.to_numpy())


def _name_of(source: Any) -> str:
    return f"{source[0]} and the other files" if isinstance(source, list | tuple) else str(source)
