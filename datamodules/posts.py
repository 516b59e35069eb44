"""The table of posts that every corpus is read into."""

import hashlib
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from datamodules.errors import InputError
from datamodules.tables import column_key


class Corpus(NamedTuple):
    """Posts as ``as_posts`` makes them, and what a user should know of how they were read."""

    posts: pd.DataFrame
    notes: tuple[str, ...] = ()


def as_posts(rows: pd.DataFrame, classes: Sequence[str], origin: Path) -> pd.DataFrame:
    """Check a reader's rows, and return them indexed and sorted by id.

    Args:
        rows: Strings in the columns ``id``, ``text``, ``label``, ``domain`` and ``time``. The index says where
            each row came from: a line number or a file name.
        classes: The labels allowed. Their case and spacing may vary in ``rows``.
        origin: The file or folder, for messages.
    """

    def refuse(faulty: pd.Series, column: str, fault: str) -> None:
        if faulty.any():
            row = rows[faulty].iloc[0]
            place = row.name if isinstance(row.name, str) else f"line {row.name}"
            raise InputError(f"{origin}, {place}: the {column} {row[column][:60]!r} {fault}")

    labels = rows["label"].map(column_key).map({column_key(name): name for name in classes})
    for column in ("id", "text", "domain"):
        refuse(rows[column].eq(""), column, "is empty")
    refuse(labels.isna(), "label", f"is not one of {', '.join(classes)}")
    refuse(
        rows["id"].str.fullmatch(r"\d([.,]\d+)?[eE]\+\d+"),
        "id",
        "was rounded by a spreadsheet: save the column as text",
    )
    events = rows["domain"].groupby(rows["domain"].map(letters)).transform(lambda names: names.mode().iloc[0])
    rows = rows.assign(label=labels, domain=events)[["id", "text", "label", "domain", "time"]]
    refuse(rows["id"].duplicated() & ~rows.duplicated(), "id", "belongs to another post too")
    return rows.drop_duplicates().set_index("id").sort_index()


def letters(name: str) -> str:
    """Return a name without the case, spacing and punctuation that do not make it another."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def digest(posts: pd.DataFrame) -> str:
    """Return a short checksum of a table's index and contents."""
    checksum = hashlib.sha256()
    for row in posts.itertuples(name=None):
        checksum.update("\x1f".join(map(str, row)).encode() + b"\x1e")
    return checksum.hexdigest()[:16]
