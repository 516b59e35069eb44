"""Tables of text, which a page and a LaTeX file both show."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from rumorsift.reports.intervals import ROUNDING

MOST_COLUMNS = 9
"""Of figures with their intervals, that fit across a page."""


class Cell(NamedTuple):
    """A value, and the smaller text that goes with it."""

    text: str = ""
    note: str = ""
    is_bold: bool = False
    is_words: bool = False


class Table(NamedTuple):
    """A heading for the rows' names, those names, and each column's cells by its heading."""

    caption: str
    corner: str
    names: Sequence[str]
    columns: Mapping[str, Sequence[Cell]]
    most_columns: int = MOST_COLUMNS
    intervals_over: str = "seeds, on these posts alone"

    def pieces(self) -> Iterator["Table"]:
        """Yield it in parts that fit across a page, without the columns that are empty."""
        filled = []
        for heading, cells in self.columns.items():
            if any(cell.text for cell in cells):
                filled.append((heading, cells))
        for start in range(0, len(filled), self.most_columns):
            yield self._replace(columns=dict(filled[start : start + self.most_columns]))

    @property
    def key(self) -> str:
        """What its brackets are, for a reader who has the table alone."""
        for cells in self.columns.values():
            if any(cell.note.startswith("[") for cell in cells):
                return f"Brackets are 95% intervals over {self.intervals_over}."
        return ""

    @property
    def headings(self) -> list[Cell]:
        headings = []
        for heading, cells in self.columns.items():
            is_words = any(cell.is_words for cell in cells)
            headings.append(Cell(heading, is_words=is_words))
        return headings

    @property
    def rows(self) -> list[tuple[str, list[Cell]]]:
        return [(name, cells) for name, *cells in zip(self.names, *self.columns.values(), strict=True)]


def number(value: float, form: str = "z.3f") -> str:
    """Return a figure as text, or nothing if it is unknown."""
    if pd.isna(value):
        return ""
    return format(value, form)


def figures(rows: Sequence[Mapping[str, Any]], name: str, form: str = "z.3f") -> list[Cell]:
    """Return a column of the rows, with any interval that they have for it. One of no width is none."""
    cells = []
    for row in rows:
        mean = row.get(name, math.nan)
        low = row.get(f"{name}_low", math.nan)
        high = row.get(f"{name}_high", math.nan)
        interval = ""
        if high - low > ROUNDING:
            interval = f"[{number(low, form)}, {number(high, form)}]"
        cells.append(Cell(number(mean, form), interval))
    return cells


def words(texts: Sequence[str]) -> list[Cell]:
    """Return a column of text, which may wrap."""
    return [Cell(text, is_words=True) for text in texts]
