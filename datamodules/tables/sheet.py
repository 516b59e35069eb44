"""A header and its rows, whatever format they came from."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from datamodules.errors import InputError, require

MAX_ROWS_ABOVE_HEADER = 50

Row = tuple[int, list[str]]
"""A row's line in its file, and its cells."""


class MissingColumnError(InputError):
    """No row is a header with the columns that are needed."""


def column_key(name: object) -> str:
    """Return a column's name without its case and spacing, so that ``Created At`` is ``created_at``."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


@dataclass(frozen=True)
class Sheet:
    """A table that is read as it is used, and only once.

    Attributes:
        origin: The file, for messages.
        header: The columns' names as they are written.
        rows: The rows that are not empty, each as wide as the header.
    """

    origin: str
    header: list[str]
    rows: Iterator[Row]

    @classmethod
    def of(cls, origin: str, header: Sequence[str], rows: Iterable[Row], required: Collection[str]) -> "Sheet":
        """Make a sheet of a header that has the ``required`` columns, and of the rows under it."""
        find_header(origin, [header], required)
        keys = [column_key(name) for name in header]
        last = max((keys.index(column_key(name)) for name in required), default=0)

        def tidy() -> Iterator[Row]:
            widths: dict[int, int] = {}
            for line, cells in rows:
                if not any(map(str.strip, cells)) or repeats_header(cells):
                    continue
                # Empty cells to spare are harmless on every row. On only some, a stray separator has shifted them.
                if len(cells) >= len(keys) and widths.setdefault(len(cells), line) and len(widths) > 1:
                    wide = max(widths)
                    raise InputError(f"{origin}, line {widths[wide]}: {wide} fields, but the header has {len(keys)}")
                if len(cells) != len(keys):
                    require(
                        len(cells) > last and not any(map(str.strip, cells[len(keys) :])),
                        f"{origin}, line {line}: {len(cells)} fields, but the header has {len(keys)}",
                    )
                    cells = (cells + [""] * len(keys))[: len(keys)]
                yield line, cells

        def repeats_header(cells: list[str]) -> bool:
            alike = len(cells) >= len(keys) > 1 and len(cells[last].strip()) == len(header[last].strip())
            return alike and [column_key(cell) for cell in cells[: len(keys)]] == keys

        return cls(origin, [name.strip() for name in header], tidy())

    def place(self, name: str) -> int | None:
        """Return the position of the column of that name, if there is one."""
        places = [place for place, own in enumerate(self.header) if column_key(own) == column_key(name)]
        require(len(places) < 2, f"{self.origin} has two columns called {name}")
        return places[0] if places else None


def find_header(origin: str, candidates: Sequence[Sequence[str]], required: Collection[str]) -> int:
    """Return the position of the first candidate that has the ``required`` columns."""

    def missing(cells: Sequence[str]) -> list[str]:
        keys = {column_key(cell) for cell in cells if len(cell) < 1000}
        return [name for name in required if column_key(name) not in keys]

    for place, cells in enumerate(candidates):
        if not missing(cells):
            return place
    filled = [[cell.strip() for cell in cells if cell.strip()] for cells in candidates]
    require(any(filled), f"{origin} is empty")
    # A header is likelier to be the row of many short cells than any other.
    closest = min(filled, key=lambda cells: (len(missing(cells)), max(map(len, cells), default=99) > 40, -len(cells)))
    names = ", ".join(cell[:40] for cell in closest[:12])
    raise MissingColumnError(f"{origin} has no column called {', '.join(missing(closest))} (it has {names})")
