"""The table's files, which may change, grow or be joined by others while the page is open."""

import json
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from datamodules.corpora import Table
from rumorsift.app.table_notes import SHOWN, TableNotes
from rumorsift.console import one_line, say
from rumorsift_core.errors import InputError
from rumorsift_core.reading.notes import about_other_files
from rumorsift_core.tables.formats import other_files, paths_in
from rumorsift_core.tables.text import JSON_LINES

TAIL, MAX_PIECE = 4096, 2**19
"""The bytes by which a file is known to have only grown, and about the most that join the pool in one step."""
RETRY_SECONDS, PATIENCE = 3, 3
"""The wait after a failure, and the looks after which a replaced JSON Lines file is read, though it keeps growing."""

Take = Callable[[Table, bool], None]
"""Is given some posts, and whether they are the whole table and not rows that were appended to it."""
Stamp = tuple[int, int]
"""When a file was last changed, and its size."""


class Place(NamedTuple):
    """The end of a file's whole lines, the bytes before it, and how many line breaks come before it."""

    end: int = 0
    tail: bytes = b""
    lines: int = 0


class Following:
    """Hands over what is new in a table's files, each line once. It must be made before the table is first read.

    Lines that are added to a JSON Lines file are read at once, and by themselves. Half a line at its end waits for
    the rest. Any other change has the whole table read again, once the file has stood still for a second.
    So does a broken line, which only that reading can place and leave out.

    Attributes:
        trouble: Why the table as it is now cannot be used, if that is so.
    """

    def __init__(self, table: Table) -> None:
        self._table, self.trouble = table, ""
        self._read = self._stamps()
        self._places = _places(self._read)
        self._put_off = Counter[Path]()
        self._refused: object = None
        self._retry_at = 0.0
        self._others = other_files(table.files)
        _read_up_to(self._places, table)

    @property
    def size(self) -> int:
        """How many bytes of the files have been read."""
        return sum(self._places[path].end if path in self._places else size for path, (_, size) in self._read.items())

    @property
    def has_lines(self) -> bool:
        """Whether a JSON Lines file has had a whole line."""
        return any(place.end for place in self._places.values())

    @property
    def notes(self) -> list[str]:
        """How the files were read, as they are now. Another thread may ask."""
        return [*self._table_notes.sentences, *self.unread_notes]

    @property
    def unread_notes(self) -> list[str]:
        """What to say of the files that are not tables, and of those that end in half a line."""
        places = self._places.copy()
        torn = (path for path, place in places.items() if place.end < self._read.get(path, (0, 0))[1])
        halves = [f"{path.name} ends in half a line, which is left out until it is whole." for path in torn]
        return [*about_other_files(self._others, SHOWN), *halves]

    @cached_property
    def _table_notes(self) -> TableNotes:
        return TableNotes.of(self._table.contents)

    def follow(self, take: Take, closed: threading.Event) -> None:
        """Go on until ``closed`` is set."""
        seen = self._read.copy()
        while not closed.wait(1):
            previous, seen = seen, self._stamps()
            try:
                self._others = other_files(self._table.files)
                self._catch_up(take, seen, {path for path in seen if seen[path] == previous.get(path)})
            except (InputError, OSError) as error:
                self.trouble = f"The table has changed, but the page cannot read it: {one_line(error)}"
                # A full disk or a lock can pass with no change to the files.
                self._refused = seen if isinstance(error, InputError) else None
                self._retry_at = time.monotonic() + RETRY_SECONDS

    def _catch_up(self, take: Take, stamps: dict[Path, Stamp], still: set[Path]) -> None:
        is_due = bool(self.trouble)
        for path in [path for path in stamps if stamps[path] != self._read.get(path)]:
            if not self._has_grown(path, size := stamps[path][1]):
                self._put_off[path] += _is_lines(path)
                is_due |= path in still or self._put_off[path] >= PATIENCE
            elif self._add_lines(take, path, size):
                self._read[path] = stamps[path]
            else:
                is_due = True
        if is_due and stamps != self._refused and time.monotonic() >= self._retry_at:
            places = _places(stamps)
            table = self._table.with_posts(self._table.settings["path"])
            _read_up_to(places, table)
            notes = TableNotes.of(table.contents)  # read now, and not while the page waits
            take(table, True)
            self._table_notes = notes
            # One that is still being copied will differ from its stamp, and be read again.
            self._read, self._places, self._put_off, self.trouble = stamps.copy(), places, Counter(), ""
            with suppress(OSError):  # the output may go to a file on a full disk
                say(f"Read {self._table.title} again.")

    def _add_lines(self, take: Take, path: Path, size: int) -> bool:
        """Take a file's new lines up to that size, and return whether they could be read without the other rows."""
        last, is_known = _end_of_lines(path, size), path in self._places
        while (place := self._places.get(path, Place())).end < last:
            with path.open("rb") as file:
                file.seek(place.end)
                piece = b"".join(file.readlines(MAX_PIECE))[: last - place.end]
            if not piece or (piece.strip() and not self._add_piece(take, path.name, piece, place, is_known)):
                return False
            self._places[path] = Place(
                place.end + len(piece), (place.tail + piece)[-TAIL:], place.lines + piece.count(b"\n")
            )
        return True

    def _add_piece(self, take: Take, name: str, piece: bytes, place: Place, is_known: bool) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            try:
                (path := Path(folder, name)).write_bytes(piece.decode().encode())  # only UTF-8 can be cut at any line
                table = self._table.with_posts(path)
                notes = self._table_notes.extended(table.contents, name, place.lines)
                if is_known and not self._table_notes.has_read(name):  # it was empty or left out
                    return False
                # A new file may be an old one renamed, and without ids only the whole table shows that.
                if not is_known and table.contents.rows["given"].eq("").any():
                    return False
                take(table, False)
                self._table_notes = notes
            except (InputError, UnicodeError):
                return False
        return True

    def _has_grown(self, path: Path, size: int) -> bool:
        """Return whether it is a JSON Lines file that is new, or has changed only after the lines that were read."""
        if path not in self._places:
            return _is_lines(path)
        end, tail, _ = self._places[path]
        with suppress(OSError), path.open("rb") as file:
            file.seek(end - len(tail))
            return size != self._read.get(path, (0, 0))[1] and file.read(len(tail)) == tail
        return False

    def _stamps(self) -> dict[Path, Stamp]:
        stamps = {}
        for path in (path for name in self._table.files for path in paths_in(Path(name).expanduser())):
            with suppress(OSError):
                stamps[path] = (status := path.stat()).st_mtime_ns, status.st_size
        return stamps


def _is_lines(path: Path) -> bool:
    return path.suffix.lower() in JSON_LINES


def _read_up_to(places: Mapping[Path, Place], table: Table) -> None:
    """Have the table's reading stop at these places, so that it meets no half line and no line comes twice."""
    ends = {path: place.end for path, place in places.items()}
    table.reading = replace(table.reading, ends=ends, is_followed=True)


def _places(stamps: Mapping[Path, Stamp]) -> dict[Path, Place]:
    places = {}
    for path in filter(_is_lines, stamps):
        with suppress(OSError):
            places[path] = _place(path, stamps[path][1])
    return places


def _place(path: Path, size: int) -> Place:
    """Return the place of a file's last whole line when it had that size."""
    end = _end_of_lines(path, size)
    with path.open("rb") as file:
        lines = sum(file.read(min(MAX_PIECE, end - start)).count(b"\n") for start in range(0, end, MAX_PIECE))
        start = file.seek(max(0, end - TAIL))
        return Place(end, file.read(end - start), lines)


def _end_of_lines(path: Path, size: int) -> int:
    """Return where a file's whole lines ended when it had that size. The last needs no line break."""
    start, ending = size, b""
    with path.open("rb") as file:
        while start and b"\n" not in ending:
            start = file.seek(max(0, start - TAIL - len(ending)))
            ending = file.read(size - start)
    end = start + len(ending)
    last = ending.rpartition(b"\n")[2]
    return end - len(last) if _is_torn(last) else end


def _is_torn(line: bytes) -> bool:
    """Return whether it starts a JSON object and does not finish it."""
    text = line.decode("utf-8-sig", "replace")
    with suppress(ValueError, RecursionError):
        json.JSONDecoder().raw_decode(text)
        return False
    return text.startswith("{") and "\0" not in text  # UTF-16 is read whole
