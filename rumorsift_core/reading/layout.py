"""Which of a table's columns holds each part of a post."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from rumorsift_core.errors import InputError
from rumorsift_core.reading.platforms import Part, Record, post_in, recognise_platform
from rumorsift_core.tables import limits
from rumorsift_core.tables.escaping import EXACT_ID, EXACT_ID_PREFIX, is_download, is_ours, unescaped
from rumorsift_core.tables.grids import TOP
from rumorsift_core.tables.nested import joined, leaves, objects, pick
from rumorsift_core.tables.roles import (
    KNOWN_NAMES,
    TEXT_NAMES,
    USUAL_NAMES,
    WEAK_NAMES,
    is_prose,
    spelling,
    usual_places,
)
from rumorsift_core.tables.sheet import MissingColumnError, Place, Sheet, as_text, column_key, in_words
from rumorsift_core.tables.workbooks import WORKBOOK

NO_COLUMN = "none"
"""What a user names as a column, to do without one that would be recognised."""
TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?", re.IGNORECASE)
MIDNIGHT = re.compile(r"[T ]00:00:00(\.0+)?$")
"""What a workbook's date has, though it shows no time."""


class Columns(NamedTuple):
    """A table's header, and the position in it of each role that the table has."""

    header: list[str]
    places: dict[str, int]


class Layout:
    """A sheet whose columns have their roles, with a column added for each part that has to be worked out.

    Args:
        sheet: The table.
        names: The columns that the user named, by role. One that it lacks is passed over, unless it is the text.
        for_people: Whether the rows will be shown. If not, every column is kept, and none is added for an author.
    """

    def __init__(self, sheet: Sheet, names: Mapping[str, str], for_people: bool) -> None:
        self.sheet, self.names, self._for_people = sheet, names, for_people
        self._top = list(islice(sheet.rows, TOP))
        self._is_escaped = is_ours(sheet.header) and (bool(sheet.dialect) or sheet.format == WORKBOOK)
        self._header = [unescaped(name) for name in sheet.header] if self._is_escaped else sheet.header
        self._keys = [column_key(name) for name in self._header]
        self._records = [self._record(cells) for _, cells in self._top]
        self.platform = None if is_ours(sheet.header) else recognise_platform(self._records)
        self._made: dict[str, Part] = {}
        found = {role: own for role in USUAL_NAMES if (own := self._find(role)) is not None}
        if "text" not in found:
            raise self._no_text()
        written = self._plain("text")
        self._written = written if isinstance(written, int) else None
        text = found["text"]
        self.has_weak_name = isinstance(text, int) and "text" not in names and spelling(self._keys[text]) in WEAK_NAMES
        """Whether the texts' column was taken for a name that often means something else."""
        if self.has_weak_name and (rivals := self._rivals()):
            choices = " or ".join(name[:60] for name in rivals[:5])
            raise MissingColumnError(f"{sheet.origin} may have its texts in {choices}. Name one as --data.text")
        self._replaced = {self._keys.index(key): name for name in self._made if (key := column_key(name)) in self._keys}
        self._added = [name for name in self._made if name not in self._replaced.values()]
        self._kept = [place for place in range(len(self._header)) if self._is_kept(place, found)]
        self.columns = self._columns(found)

    @property
    def format(self) -> str:
        name = self.sheet.format + ("" if self.sheet.has_header else " with no header")
        return f"{name} from {self.platform.name}" if self.platform else name

    @property
    def _may_be_a_list(self) -> bool:
        """Whether its separator could be its posts' own punctuation."""
        return self.sheet.dialect is not None and self.sheet.dialect.separator != "\t"

    def rows(self) -> Iterator[tuple[Place, list[Any], str]]:
        """Yield each row's place, its cells, and its text as the file has it."""
        text_at, has_returns = self.columns.places["text"], self.sheet.format == WORKBOOK
        for place, own in chain(self._top, self.sheet.rows):
            written = "" if self._written is None else as_text(own[self._written])
            cells = [unescaped(cell) for cell in own] if self._is_escaped else own
            if self._made or len(self._kept) < len(cells):
                cells = self._with_made_columns(cells)
            if (text := cells[text_at]) is not None:
                text = cells[text_at] = joined(text)
                if has_returns and "\r" in text:
                    cells[text_at] = text.replace("\r\n", "\n").replace("\r", "\n")
                if len(text) > limits.MAX_TEXT_CHARACTERS:
                    where = f"{self.sheet.origin}, {in_words(place)}: the text"
                    refusal = limits.over_limit(where, limits.MAX_TEXT_CHARACTERS, "characters")
                    self.sheet.broken.add(place, "a text that is too long", refusal)
                    continue
            yield place, cells, written

    def _find(self, role: str) -> int | str | None:
        """Return the position of a role's column in the sheet, or else the name of one that is to be made."""
        if role == "label" and is_download(self._header):
            return self.sheet.place("label")
        if role == "id" and EXACT_ID in self._keys:
            return self._make(self.names.get("id", "id"), lambda record: _exact_id(record[EXACT_ID]))
        # One who names the column of texts, or has added one, gets the texts and ids as they are.
        has_own_texts = "text" in self.names or self._is_users("text")
        is_taken_as_is = role in self.names or self._is_users(role) or (role in ("id", "text") and has_own_texts)
        if self.platform and role in self.platform.columns and not is_taken_as_is:
            part = self.platform.columns[role]
            if role == "text" or any(part(post_in(record)) is not None for record in self._records):
                return self._make(role, lambda record: part(post_in(record)))
        found = self._plain(role)
        if isinstance(found, str):
            return self._make(found, partial(pick, name=found))
        if role == "time" and found is not None and found != self.sheet.place("date") and self._lacks_dates(found):
            clock = self._keys[found]
            return self._make("date and time", lambda record: _together(record["date"], record[clock]))
        return found

    def _plain(self, role: str) -> int | str | None:
        """Return a role's position by its given or usual name, or else the dotted name of a value within a column."""
        if name := self.names.get(role):
            is_nested = "." in name and column_key(name.partition(".")[0]) in self._keys
            return name if (place := self.sheet.place(name)) is None and is_nested else place
        if (place := self.sheet.place(role)) is not None and not self._holds_objects(place, role):
            return place
        if role == "text" and not self.sheet.has_header:
            return self._longest_prose()
        for place in usual_places(self._header, role):
            cells = self._column(place)
            is_unlike = role == "text" and any(cells) and not is_prose(cells)
            if not (is_unlike or self._holds_objects(place, role)) and (role != "text" or any(cells) or not self._top):
                return place
        dotted = [name for name in USUAL_NAMES[role] if "." in name and self._for_people]
        return next((name for name in dotted if any(pick(record, name) for record in self._records)), None)

    def _is_users(self, role: str) -> bool:
        """Return whether an export has a column of a role's name that is not the platform's."""
        if not self.platform or role in self.platform.replaces or role not in self._keys:
            return False
        is_filled = any(record[role] is not None for record in self._records)
        return is_filled and not self._holds_objects(self._keys.index(role))

    def _rivals(self) -> list[str]:
        """Return the columns that could hold the texts, if there are several."""
        names = [
            name
            for place, name in enumerate(self._header)
            if spelling(name) in TEXT_NAMES - WEAK_NAMES
            or (spelling(name) not in KNOWN_NAMES - TEXT_NAMES and is_prose(self._column(place)))
        ]
        return names if len(names) > 1 else []

    def _column(self, place: int) -> list[str]:
        return [joined(cells[place]) for _, cells in self._top]

    def _make(self, name: str, part: Part) -> str:
        self._made[name] = part
        return name

    def _record(self, cells: Sequence[Any]) -> Record:
        return dict(zip(self._keys, cells, strict=True))

    def _holds_objects(self, place: int, role: str = "") -> bool:
        values = (cells[place] for _, cells in self._top)
        return role != "text" and any(isinstance(value, dict) or objects(value) for value in values)

    def _lacks_dates(self, place: int) -> bool:
        times = [own for _, cells in self._top if (own := as_text(cells[place]).strip())]
        return "date" in self._keys and bool(times) and all(map(TIME_OF_DAY.fullmatch, times))

    def _longest_prose(self) -> int | None:
        columns = list(map(self._column, range(len(self._header))))
        lengths = sorted((sum(map(len, own)), place) for place, own in enumerate(columns) if is_prose(own))
        if len(lengths) == len(columns) and self._may_be_a_list:
            return None
        return lengths[-1][1] if lengths and (len(lengths) == 1 or lengths[-1][0] > 2 * lengths[-2][0]) else None

    def _is_kept(self, place: int, found: Mapping[str, int | str]) -> bool:
        """A platform's raw objects are large, and say nothing to a person that its made columns do not."""
        is_used = place in found.values() or place in self._replaced
        return is_used or not (self.platform and self._for_people and self._holds_objects(place))

    def _columns(self, found: Mapping[str, int | str]) -> Columns:
        header = [*self._added, *(self._header[place] for place in self._kept)]
        at: dict[int | str, int] = {own: place for place, own in enumerate([*self._added, *self._kept])}  # type: ignore[misc]
        at |= {name: at[place] for place, name in self._replaced.items()}
        places = {role: at[own] for role, own in found.items()}
        for role, place in places.items() if not self.sheet.has_header else ():
            header[place] = role
        return Columns(header, places)

    def _with_made_columns(self, cells: list[Any]) -> list[Any]:
        record, cells = self._record(cells), cells.copy()
        for place, name in self._replaced.items():
            value = self._made[name](record)
            if value is not None or isinstance(cells[place], dict):
                cells[place] = cells[place] if as_text(cells[place]) == value else value
        return [*(self._made[name](record) for name in self._added), *(cells[place] for place in self._kept)]

    def _no_text(self) -> InputError:
        if not self.sheet.has_header:
            count = len(self._header)
            lack = (
                self.sheet.lacks(self.names["text"]) if "text" in self.names else f"{self.sheet.origin} has no header"
            )
            remedy = f"Give the texts' column by its number, from 1 to {count}, as --data.text"
            as_list = ", or save it as .txt if each line is one post" * self._may_be_a_list
            return MissingColumnError(f"{lack}. {remedy}{as_list}")
        rows = (dict(zip(self._header, cells, strict=True)) for _, cells in self._top)
        nested = Counter(name for row in rows for name, leaf in leaves(row) if "." in name and is_prose([joined(leaf)]))
        lack = self.sheet.lacks(self.names.get("text", "text"), [*dict.fromkeys([*nested, *self._header])])
        return MissingColumnError(f"{lack}. Name the texts' column as --data.text")


def merged(tables: Sequence[Columns]) -> tuple[Columns, list[list[int]]]:
    """Return one header for all these tables, and where each one's columns are in it. Those of one role are one."""
    header, places, positions = list[str](), dict[str, int](), list[list[int]]()
    by_name: dict[Hashable, int] = {}
    for table in tables:
        roles, seen, own = {place: role for role, place in table.places.items()}, Counter[str](), list[int]()
        taken = {places[role] for role in table.places if role in places}
        for place, name in enumerate(table.header):
            seen[key := column_key(name)] += 1  # a table may use a name twice
            at = places.get(roles.get(place, ""))
            if at is None and ((at := by_name.get((key, seen[key]))) is None or at in taken):
                by_name.setdefault((key, seen[key]), at := len(header))
                header.append(name)
            if place in roles:
                places[roles[place]] = at
            own.append(at)
        positions.append(own)
    return Columns(header, places), positions


def _together(day: Any, clock: Any) -> str:
    return f"{MIDNIGHT.sub('', as_text(day))} {as_text(clock)}"


def _exact_id(cell: Any) -> str | None:
    text = as_text(cell).strip()
    return text.removeprefix(EXACT_ID_PREFIX) if text.startswith(EXACT_ID_PREFIX) else None
