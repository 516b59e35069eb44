"""A table's rows, laid out so that each part of a post has a column."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from rumorsift_core.reading.role_finder import RoleFinder, Source
from rumorsift_core.tables import limits
from rumorsift_core.tables.escaping import claims_place, is_from_rumorsift, unescaped
from rumorsift_core.tables.grids import TOP
from rumorsift_core.tables.nested import joined
from rumorsift_core.tables.replies import noting_unread_texts, with_replies
from rumorsift_core.tables.sheet import Place, Row, Sheet, as_text, column_key, in_words
from rumorsift_core.tables.text import without_byte_order_marks
from rumorsift_core.tables.workbooks import WORKBOOK


class Columns(NamedTuple):
    """A table's header, and the position in it of each role that the table has."""

    header: list[str]
    places: dict[str, int]


class Layout:
    """A sheet whose columns have their roles, with a column added for each part that has to be worked out.

    Args:
        sheet: The table.
        names: The columns that the user named, by role or as ``replies``. Only that of the texts must be there.
        timezone: The zone that the user gave.
        for_people: Whether the rows will be shown. If not, every column is kept, and none is added for an author.

    Attributes:
        platform: The platform that the table was exported from, if it is a known one.
        has_weak_name: Whether the texts' column was taken for a name that often means something else.
        columns: The columns of its ``rows``.
        file_columns: The sheet's own columns. Their only role is the text, if one of them is named for it.
    """

    def __init__(self, sheet: Sheet, names: Mapping[str, str], timezone: str | None, for_people: bool) -> None:
        if sheet.is_typed:
            sheet = with_replies(sheet, names.get("text"), names.get("replies"))
        self.sheet = sheet
        self._top = list(islice(sheet.rows, TOP))
        opens_in_spreadsheets = sheet.dialect is not None or sheet.format == WORKBOOK
        self._is_escaped = opens_in_spreadsheets and is_from_rumorsift(sheet.header)
        header = sheet.header
        if self._is_escaped:
            header = [unescaped(name) for name in header]
        self._claims_place = claims_place(header)
        self._keys = [column_key(name) for name in header]

        finder = RoleFinder(sheet, header, [cells for _, cells in self._top], names, timezone, for_people)
        self.platform = finder.platform
        self.has_weak_name = finder.has_weak_name
        self.file_columns = Columns(header, places={})
        text_source = finder.by_name("text")
        if isinstance(text_source, int):
            self.file_columns.places["text"] = text_source
        self._made = finder.made
        self._text_source = finder.sources["text"]

        # A made column takes the place of the sheet's column of that name, or else comes before them all.
        self._replaced = {}
        for name in self._made:
            if column_key(name) in self._keys:
                self._replaced[self._keys.index(column_key(name))] = name
        self._added = [name for name in self._made if name not in self._replaced.values()]
        self._kept = list(range(len(header)))
        if self.platform and for_people:
            # A platform's raw objects are large, and say nothing to a person that its made columns do not.
            used = {*finder.sources.values(), *self._replaced}
            self._kept = [place for place in self._kept if place in used or not finder.holds_objects(place)]
        self.columns = self._columns(header, finder.sources)
        self._rows: Iterator[Row] = chain(self._top, sheet.rows)
        if sheet.is_typed and not self.platform:  # a platform's other lists are known not to be posts
            self._rows = noting_unread_texts(sheet, self._rows, text_source)

    @property
    def platform_name(self) -> str:
        """That of its platform, or an empty string."""
        if self.platform:
            return self.platform.name
        return ""

    @property
    def format(self) -> str:
        """Its format and its platform, in words."""
        words = self.sheet.format
        if not self.sheet.has_header:
            words += " with no header"
            if isinstance(self._text_source, int) and len(self.sheet.header) > 1:
                words += f", and its texts in column {self._text_source + 1}"
        if self.platform:
            words += f" from {self.platform.name}"
        return words

    def rows(self) -> Iterator[tuple[Place, list[Any], list[Any]]]:
        """Yield each row's place, its cells, and its cells as the file has them."""
        text_place = self.columns.places["text"]
        has_returns = self.sheet.format == WORKBOOK
        for place, file_cells in self._rows:
            cells = file_cells.copy()
            if self._is_escaped:
                cells = [unescaped(cell) for cell in cells]
            if self._claims_place is not None:
                cells[self._claims_place] = ""  # or forgetting a post that a claim quotes would leave it here
            if self._made or len(self._kept) < len(cells):
                cells = self._with_made_columns(cells)
            if cells[text_place] is not None:
                text = joined(cells[text_place])
                if has_returns:
                    text = with_plain_line_ends(text)
                elif "\ufeff" in text and not self.sheet.is_typed:
                    text = without_byte_order_marks(text)
                if len(text) > limits.MAX_TEXT_CHARACTERS:
                    self._leave_out_long_text(place)
                    continue
                cells[text_place] = text
            yield place, cells, file_cells

    def as_written(self, file_cells: list[Any]) -> list[str]:
        """Return a row's cells in the file as strings, less its objects and lists, which are large. Its text stays."""
        text_place = self.file_columns.places.get("text")
        cells = []
        for place, cell in enumerate(file_cells):
            if isinstance(cell, list | dict) and place != text_place:
                cell = ""
            cells.append(as_text(cell))
        return cells

    def _columns(self, sheet_header: list[str], sources: Mapping[str, Source]) -> Columns:
        header = self._added + [sheet_header[place] for place in self._kept]
        order: list[Source] = [*self._added, *self._kept]
        positions = {source: position for position, source in enumerate(order)}
        for place, name in self._replaced.items():
            positions[name] = positions[place]
        places = {role: positions[source] for role, source in sources.items()}
        if not self.sheet.has_header:
            for role, place in places.items():
                header[place] = role
        return Columns(header, places)

    def _with_made_columns(self, cells: list[Any]) -> list[Any]:
        record = dict(zip(self._keys, cells, strict=True))
        for place, name in self._replaced.items():
            value = self._made[name](record)
            if value is None and not isinstance(cells[place], dict):
                continue
            # A cell that says the same keeps its type.
            if isinstance(cells[place], list | dict) or as_text(cells[place]) != value:
                cells[place] = value
        added_cells = [self._made[name](record) for name in self._added]
        return added_cells + [cells[place] for place in self._kept]

    def _leave_out_long_text(self, place: Place) -> None:
        subject = f"{self.sheet.origin}, {in_words(place)}: the text"
        refusal = limits.over_limit(subject, limits.MAX_TEXT_CHARACTERS, "characters")
        self.sheet.broken.add(place, "a text that is too long", refusal)


def with_plain_line_ends(text: str) -> str:
    """Return a text with every kind of line end as a line feed."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def merged(tables: Sequence[Columns]) -> tuple[Columns, list[list[int]]]:
    """Return one header for all these tables, and where each one's columns are in it. Those of one role are one."""
    whole = Columns(header=[], places={})
    position_by_name: dict[tuple[str, int], int] = {}
    positions = [_merge_into(whole, table, position_by_name) for table in tables]
    return whole, positions


def _merge_into(whole: Columns, table: Columns, position_by_name: dict[tuple[str, int], int]) -> list[int]:
    """Add the columns that ``whole`` lacks, and return where the table's columns are in it."""
    roles = {place: role for role, place in table.places.items()}
    reserved = {whole.places[role] for role in table.places if role in whole.places}
    uses: Counter[str] = Counter()  # a table may use a name twice
    positions = []
    for place, name in enumerate(table.header):
        key = column_key(name)
        uses[key] += 1
        role = roles.get(place)
        namesake = position_by_name.get((key, uses[key]))
        if role in whole.places:
            position = whole.places[role]
        elif namesake is not None and namesake not in reserved:
            position = namesake
        else:
            position = len(whole.header)
            whole.header.append(name)
            position_by_name.setdefault((key, uses[key]), position)
        if role:
            whole.places[role] = position
        positions.append(position)
    return positions
