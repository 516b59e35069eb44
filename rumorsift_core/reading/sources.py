"""Several tables as one set of posts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rumorsift_core.errors import InputError
from rumorsift_core.reading.layout import Layout
from rumorsift_core.reading.notes import Notes
from rumorsift_core.reading.platforms import recognise_platform
from rumorsift_core.tables.formats import Member, members, other_files
from rumorsift_core.tables.roles import TEXT_NAMES, WEAK_NAMES, spelling
from rumorsift_core.tables.sheet import MissingColumnError, Place, Request, as_text

PLAIN_TEXT, WEAK, SURE = range(3)
"""How surely a file holds posts."""


@dataclass(frozen=True)
class Reading:
    """How a user wants their tables read.

    Attributes:
        names: The columns that they named, by role.
        sheet: The workbook's sheet or the data set's split.
        encoding: The text files' encoding, instead of the guess.
        usual_encoding: The encoding that a run was given before, for any file that is not Unicode.
        whole: Whether the posts will be held in memory and shown, and not only passed through.
        ends: How many bytes count of each file that may be growing.
        is_followed: Whether the page follows the files, so that a broken row or file must not hold up the others.
    """

    names: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None
    usual_encoding: str | None = None
    whole: bool = True
    ends: Mapping[Path, int] = field(default_factory=dict)
    is_followed: bool = False

    @property
    def request(self) -> Request:
        text, others = [self.names["text"]] if "text" in self.names else [], list(self.names.values())
        given = self.sheet, self.encoding, self.usual_encoding, self.whole
        return Request(text, others, *given, lambda record: recognise_platform([record]), self.ends, self.is_followed)


class Tables:
    """The tables that a source names. A post that an earlier one of them has is left out of a later one."""

    def __init__(self, source: Any, reading: Reading, notes: Notes) -> None:
        self.source, self.reading, self.notes = source, reading, notes
        self.members = members(source, reading.request)
        self.is_one = len(self.members) == 1
        self._earlier = set[int]()
        self._broken: list[InputError] = []

    def __iter__(self) -> Iterator[tuple[str, Layout]]:
        """Yield each table that has posts, with its name. In a folder or a zip, the others are noted."""
        faults, doubtful, best = list[InputError](), list[tuple[int, Member, str]](), -1
        for member in self.members:
            if (layout := self._open(member, faults)) is None:
                continue
            best = max(best, sureness := self._sureness(member, layout))
            if member.is_named or sureness == SURE:
                yield member.name, layout
            else:
                doubtful.append((sureness, member, layout.sheet.origin))
        if self._broken and best < SURE:  # a doubtful file must not stand in for the posts
            raise self._broken[0]
        if best < 0:
            raise faults[0]
        for sureness, member, origin in doubtful:
            if sureness < best:
                faults.append(InputError(f"{origin} may not hold posts. To have it read, name the file itself"))
            elif layout := self._open(member, faults):
                yield member.name, layout
        self.notes.add(*(f"A file is left out: {fault}." for fault in faults))
        self.notes.other_files += other_files(self.source)

    def _open(self, member: Member, faults: list[InputError]) -> Layout | None:
        """Return a table, or keep its fault.

        One stops the reading only if the file is named, or if it may well hold posts and is not followed.
        """
        names, may_hold_posts = self.reading.names, True
        try:
            sheet = member.open()
            is_named = "text" in names and sheet.place(names["text"]) is not None
            may_hold_posts = is_named or not (TEXT_NAMES - WEAK_NAMES).isdisjoint(map(spelling, sheet.header))
            return Layout(sheet, names, self.reading.whole)
        except InputError as fault:
            is_broken = may_hold_posts and not isinstance(fault, MissingColumnError)
            if member.is_named or (is_broken and not self.reading.is_followed):
                raise
            if is_broken:
                self._broken.append(fault)
            faults.append(fault)
            return None

    def _sureness(self, member: Member, layout: Layout) -> int:
        if layout.sheet.has_header:
            return WEAK if layout.has_weak_name else SURE
        return PLAIN_TEXT if member.name.lower().endswith(".txt") else SURE if "text" in self.reading.names else WEAK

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
        for reason, lost in (layout.sheet.left_out | layout.sheet.broken.places).items():
            self.notes.lose(map(named, lost), reason)
