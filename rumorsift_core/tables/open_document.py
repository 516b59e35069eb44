"""Measuring an OpenDocument spreadsheet, in which a few bytes can repeat a cell a million times."""

from typing import IO
from xml.parsers import expat

from rumorsift_core.tables import limits

CELLS = ("table:table-cell", "table:covered-table-cell")
MAX_CELLS = 20_000_000
"""In the rectangles around the sheets' values, all of which are held."""


class _Measure:
    def __init__(self, origin: object) -> None:
        self.origin = origin
        self.size = self.earlier_cells = 0
        self.rows = self.columns = self.height = self.width = 0
        self.row_repeats = self.repeats = 1

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in CELLS:
            repeats = max(1, int(attributes.get("table:number-columns-repeated", 1)))
            self.columns, self.repeats = self.columns + repeats, repeats * self.row_repeats
            if any(name.startswith("office:") or name == "table:formula" for name in attributes):
                self.height, self.width = self.rows, max(self.width, self.columns)
                self.add(sum(map(len, attributes.values())))
                if self.earlier_cells + self.height * self.width > MAX_CELLS:
                    raise limits.over_limit(self.origin, MAX_CELLS, "cells")
        elif tag == "table:table-row":
            self.row_repeats = max(1, int(attributes.get("table:number-rows-repeated", 1)))
            self.rows, self.columns = self.rows + self.row_repeats, 0
        elif tag == "text:s":
            self.add(max(1, int(attributes.get("text:c", 1))))
        elif tag == "table:table":
            self.earlier_cells += self.height * self.width
            self.rows = self.height = self.width = 0

    def end(self, tag: str) -> None:
        self.repeats = 1 if tag in CELLS else self.repeats

    def add(self, characters: int) -> None:
        self.size += characters * self.repeats
        limits.require_within(self.origin, size=self.size, rows=self.height - 1)


def require_small_when_repeated(origin: object, content: IO[bytes]) -> None:
    """Refuse a ``content.xml`` whose cells would pass the limits."""
    measure, parser = _Measure(origin), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = measure.start, measure.end
    parser.CharacterDataHandler = lambda text: measure.add(len(text.encode()))
    parser.buffer_text = True
    parser.ParseFile(content)
