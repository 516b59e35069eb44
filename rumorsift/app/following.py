"""The table's files, which may change, grow or be joined by others while the page is open."""

import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from datamodules.corpora import Table
from datamodules.errors import InputError
from datamodules.tables.formats import paths_in
from rumorsift.console import one_line, say

LINE_FILES = (".jsonl", ".ndjson")
TAIL, MAX_PIECE = 4096, 2**19
"""The bytes by which a file is known to have only grown, and about the most that join the pool in one step."""
RETRY_SECONDS = 3

Take = Callable[[Table, bool], None]
"""Is given some posts, and whether they are the whole table."""
Stamp = tuple[int, int]
"""When a file was last changed, and its size."""
UNFINISHED = (0, 0)
"""The stamp of a file that is to be looked at again, as its last line may prove to be whole."""


class Place(NamedTuple):
    """The end of the last whole line that has been read of a file, and the bytes before it."""

    end: int = 0
    tail: bytes = b""


class Following:
    """Hands over what is new in a table's files. It must be made before the table is first read.

    Lines that are added to a JSON Lines file are read at once, and by themselves. Any other change has the whole
    table read again, once the file has stood still for a second.

    Attributes:
        trouble: Why the table as it is now cannot be used, if that is so.
    """

    def __init__(self, table: Table) -> None:
        self._table, self.trouble = table, ""
        self._read = self._stamps()
        self._places = _places(self._read)
        self._refused: object = None
        self._retry_at = 0.0

    @property
    def size(self) -> int:
        """How many bytes the files had when they were last read."""
        return sum(size for _, size in self._read.values())

    @property
    def has_lines(self) -> bool:
        """Whether a JSON Lines file had a whole line then."""
        return any(place.end for place in self._places.values())

    def follow(self, take: Take, closed: threading.Event) -> None:
        """Go on until ``closed`` is set."""
        seen = self._read.copy()
        while not closed.wait(1):
            previous, seen = seen, self._stamps()
            try:
                self._catch_up(take, seen, {path for path in seen if seen[path] == previous.get(path)})
            except (InputError, OSError) as error:
                self.trouble = f"The table has changed, but the page cannot read it: {one_line(error)}"
                # A full disk or a lock can pass with no change to the files.
                self._refused = seen if isinstance(error, InputError) else None
                self._retry_at = time.monotonic() + RETRY_SECONDS

    def _catch_up(self, take: Take, stamps: dict[Path, Stamp], still: set[Path]) -> None:
        is_due = bool(self.trouble)
        for path in [path for path in stamps if stamps[path] != self._read.get(path)]:
            if not self._has_grown(path):
                is_due |= path in still
            elif self._add_lines(take, path, path in still):
                self._read[path] = stamps[path] if path in still else UNFINISHED
            else:
                is_due = True
        if is_due and stamps != self._refused and time.monotonic() >= self._retry_at:
            places = _places(stamps)
            take(self._posts_in(self._table.settings["path"]), True)
            # One that is still being copied will differ from its stamp, and be read again.
            self._read, self._places, self.trouble = stamps.copy(), places, ""
            with suppress(OSError):  # the output may go to a file on a full disk
                say(f"Read {self._table.title} again.")

    def _add_lines(self, take: Take, path: Path, is_still: bool) -> bool:
        """Take a file's new lines, and return whether they could be read without the rest of it."""
        while True:
            end, tail = self._places.get(path, Place())
            with path.open("rb") as file:
                file.seek(end)
                lines = file.readlines(MAX_PIECE)
            last = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
            if not (piece := b"".join(lines)):
                # A file need not end in a line break. If this is only half a line, the rest will come.
                return not (last.strip() and is_still) or self._add_piece(take, path.name, last) or end > 0
            if piece.strip() and not self._add_piece(take, path.name, piece):
                return False
            self._places[path] = Place(end + len(piece), (tail + piece)[-TAIL:])

    def _add_piece(self, take: Take, name: str, piece: bytes) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            try:
                (path := Path(folder, name)).write_bytes(piece.decode().encode())  # only UTF-8 can be cut at any line
                take(self._posts_in(path), False)
            except (InputError, UnicodeError):
                return False
        return True

    def _posts_in(self, source: Path | str | list[str]) -> Table:
        table = self._table.with_posts(source)
        assert table.contents  # read now, and not while the page waits
        return table

    def _has_grown(self, path: Path) -> bool:
        """Return whether it is a JSON Lines file that is new, or has only had bytes added."""
        if path not in self._places:
            return path.suffix.lower() in LINE_FILES
        end, tail = self._places[path]
        with suppress(OSError), path.open("rb") as file:
            file.seek(end - len(tail))
            is_longer = path.stat().st_size > self._read.get(path, UNFINISHED)[1]
            return is_longer and file.read(len(tail)) == tail
        return False

    def _stamps(self) -> dict[Path, Stamp]:
        stamps = {}
        for path in (path for name in self._table.files for path in paths_in(Path(name).expanduser())):
            with suppress(OSError):
                stamps[path] = (status := path.stat()).st_mtime_ns, status.st_size
        return stamps


def _places(stamps: dict[Path, Stamp]) -> dict[Path, Place]:
    """Return where the whole lines of each JSON Lines file ended when it had that size."""
    places = {}
    for path in (path for path in stamps if path.suffix.lower() in LINE_FILES):
        with suppress(OSError), path.open("rb") as file:
            start = file.seek(max(0, stamps[path][1] - MAX_PIECE))
            lines, mark, _ = file.read(stamps[path][1] - start).rpartition(b"\n")
            places[path] = Place(start + len(lines) + 1, (lines + mark)[-TAIL:]) if mark else Place()
    return places
