"""Several tables as one set of posts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from datamodules.reading.layout import Layout
from datamodules.reading.notes import Notes
from datamodules.tables.formats import members
from datamodules.tables.sheet import MissingColumnError, Place, Request, as_text


@dataclass(frozen=True)
class Reading:
    """How a user wants their tables read.

    Attributes:
        names: The columns that they named, by role.
        sheet: The workbook's sheet or the data set's split.
        encoding: The text files' encoding, instead of the guess.
        usual_encoding: The encoding that a run was given before, for any file that is not Unicode.
        whole: Whether the posts will be held in memory and shown, and not only passed through.
    """

    names: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None
    usual_encoding: str | None = None
    whole: bool = True

    @property
    def request(self) -> Request:
        text, others = [self.names["text"]] if "text" in self.names else [], list(self.names.values())
        return Request(text, others, self.sheet, self.encoding, self.usual_encoding, self.whole)


class Tables:
    """The tables that a source names. A post that an earlier one of them has is left out of a later one."""

    def __init__(self, source: Any, reading: Reading, notes: Notes) -> None:
        self.source, self.reading, self.notes = source, reading, notes
        self.members = members(source, reading.request)
        self.is_one = len(self.members) == 1
        self._earlier = set[int]()

    def __iter__(self) -> Iterator[tuple[str, Layout]]:
        """Yield each table that has posts, with its name. In a folder or a zip, the others are noted."""
        faults, has_tables, count = list[MissingColumnError](), False, 0
        for name, open_sheet, is_named in self.members:
            try:
                layout = Layout(open_sheet(), self.reading.names, self.reading.whole)
                is_list = not layout.sheet.has_header and name.lower().endswith(".txt")
                if is_list and has_tables and not is_named:
                    raise MissingColumnError(f"{layout.sheet.origin} is plain text, beside tables")
            except MissingColumnError as fault:
                if is_named:
                    raise
                faults.append(fault)
            else:
                has_tables, count = has_tables or not is_list, count + 1
                yield name, layout
        if not count:
            raise faults[0]
        self.notes.add(*(f"A file is left out: {fault}." for fault in faults))

    def rows(self, name: str, layout: Layout) -> Iterator[tuple[Place, list[Any], str]]:
        """Yield a table's rows as its ``Layout`` does, with places that name their file where there are several."""
        places, own, repeats = layout.columns.places, set[int](), list[Place]()

        def named(place: Place) -> Place:
            return place if self.is_one else f"{place} of {name}"

        def cell(cells: list[Any], role: str) -> str:
            return as_text(cells[places[role]]).strip() if role in places else ""

        for place, cells, written in layout.rows():
            if not self.is_one:
                identity = cell(cells, "id") or (cell(cells, "time"), cell(cells, "author"))
                own.add(key := hash((identity, *(cell(cells, role) for role in ("text", "label", "domain", "split")))))
                if key in self._earlier:
                    repeats.append(named(place))
                    continue
            yield named(place), cells, written
        self._earlier |= own
        self.notes.add(*layout.sheet.notes)
        self.notes.lose(repeats, "a post that another file has")
        for reason, lost in layout.sheet.left_out.items():
            self.notes.lose(map(named, lost), reason)
