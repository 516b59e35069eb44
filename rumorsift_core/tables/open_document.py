"""Measuring an OpenDocument spreadsheet, in which a few bytes can repeat a cell a million times."""

from typing import IO
from xml.parsers import expat

from rumorsift_core.tables import limits

CELLS = ("table:table-cell", "table:covered-table-cell")
MAX_CELLS = 20_000_000
"""In the rectangles around the sheets' values, all of which are held."""


class _Measure:
    """Adds up what a spreadsheet would hold, as a parser goes through its XML."""

    def __init__(self, origin: object) -> None:
        self.origin = origin
        self.size = 0
        self.earlier_cells = 0
        # How far the parser is in this sheet, and the rectangle around its values so far.
        self.row = 0
        self.column = 0
        self.height = 0
        self.width = 0
        self.row_repeats = 1
        self.cell_repeats = 1

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in CELLS:
            self._start_cell(attributes)
        elif tag == "table:table-row":
            self.row_repeats = _count(attributes, "table:number-rows-repeated")
            self.row += self.row_repeats
            self.column = 0
        elif tag == "text:s":
            self._add(_count(attributes, "text:c"))
        elif tag == "table:table":
            self.earlier_cells += self.height * self.width
            self.row = 0
            self.height = 0
            self.width = 0

    def end(self, tag: str) -> None:
        if tag in CELLS:
            self.cell_repeats = 1

    def text(self, text: str) -> None:
        self._add(len(text.encode()))

    def _start_cell(self, attributes: dict[str, str]) -> None:
        column_repeats = _count(attributes, "table:number-columns-repeated")
        self.column += column_repeats
        self.cell_repeats = column_repeats * self.row_repeats
        has_value = any(name.startswith("office:") or name == "table:formula" for name in attributes)
        if not has_value:
            return
        self.height = self.row
        self.width = max(self.width, self.column)
        self._add(sum(map(len, attributes.values())))
        if self.earlier_cells + self.height * self.width > MAX_CELLS:
            raise limits.over_limit(self.origin, MAX_CELLS, "cells")

    def _add(self, characters: int) -> None:
        self.size += characters * self.cell_repeats
        limits.require_within(self.origin, size=self.size, rows=self.height - 1)


def _count(attributes: dict[str, str], name: str) -> int:
    return max(1, int(attributes.get(name, 1)))


def require_small_when_repeated(origin: object, content: IO[bytes]) -> None:
    """Refuse a ``content.xml`` whose cells would pass the limits."""
    measure = _Measure(origin)
    parser = expat.ParserCreate()
    parser.StartElementHandler = measure.start
    parser.EndElementHandler = measure.end
    parser.CharacterDataHandler = measure.text
    parser.buffer_text = True
    parser.ParseFile(content)
