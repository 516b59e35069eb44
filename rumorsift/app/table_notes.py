"""What the page says of how the table was read, as lines are added to its files."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd

from rumorsift_core.reading.contents import Contents
from rumorsift_core.reading.notes import Notes
from rumorsift_core.reading.summary import about_parts, about_posts, about_tables
from rumorsift_core.tables.sheet import Place
from rumorsift_core.tables.times import read_times

SHOWN = 50
"""How many of the rows that are left out are named, for each reason."""


@dataclass(frozen=True)
class TableNotes:
    """The last reading of the whole table, together with the lines that have been read since.

    Attributes:
        tables: Each file's name, and how it was understood.
        wordings: That of each post.
        span: The first and the last time, in seconds.
        notes: The rest.
    """

    tables: list[tuple[str, str]]
    wordings: pd.Series
    span: pd.Series
    notes: Notes

    @classmethod
    def of(cls, contents: Contents) -> Self:
        wordings = contents.corpus.posts["wording"].reset_index(drop=True)
        seconds = read_times(contents.read.frame["time"])[0]
        notes = replace(contents.notes, other_files=[])  # those come and go with no reading
        return cls(about_parts(contents.read), wordings, seconds.agg(["min", "max"]), notes)

    def has_read(self, name: str) -> bool:
        """Return whether a file of that name is among the tables."""
        return name in dict(self.tables)

    def extended(self, piece: Contents, name: str, lines_before: int) -> Self:
        """Return the notes with those of a piece of the file ``name``, which follows that many of its lines."""
        added = self.of(piece)
        known = self.wordings[self.wordings.isin(added.wordings)]
        left_out = self.notes.left_out.copy()
        for reason, places in added.notes.left_out.items():
            in_file = [_in_file(place, name, lines_before) for place in places]
            left_out[reason] = left_out.get(reason, []) + in_file
        copies = self.notes.copies + added.notes.copies + len(known)
        return replace(
            self,
            tables=self.tables if lines_before else self.tables + added.tables,
            wordings=pd.concat([self.wordings, added.wordings[~added.wordings.isin(known)]], ignore_index=True),
            span=pd.concat([self.span, added.span]).agg(["min", "max"]),
            notes=replace(self.notes, left_out=left_out, copies=copies),
        )

    @cached_property
    def sentences(self) -> list[str]:
        """All of it in words."""
        return [*about_tables(self.tables), about_posts(len(self.wordings), self.span), *self.notes.sentences(SHOWN)]


def _in_file(place: Place, name: str, lines_before: int) -> str:
    if isinstance(place, int):
        return f"{lines_before + place} of {name}"
    return f"a record after line {lines_before} of {name}"
