"""How far each of a table's files has been read. Of a JSON Lines file, only whole lines ever are."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rumorsift_core.run.table import PostsTable
from rumorsift_core.tables.formats import paths_in
from rumorsift_core.tables.text import JSON_LINES

TAIL = 4096
"""The bytes by which a file is known to have only grown."""
MAX_PIECE = 2**19
"""About the most bytes that join the pool in one step."""


class Stamp(NamedTuple):
    """When a file was last changed, and its size."""

    changed_at: int
    size: int


class Place(NamedTuple):
    """The end of a file's whole lines, the bytes before it, and how many line breaks come before it."""

    end: int = 0
    tail: bytes = b""
    lines: int = 0

    def after(self, piece: bytes) -> "Place":
        """Return the place at the end of the lines that follow this one."""
        return Place(self.end + len(piece), (self.tail + piece)[-TAIL:], self.lines + piece.count(b"\n"))


class Bookmarks:
    """It starts at the end of files that have these stamps.

    Attributes:
        stamps: Each file's, as it was read.
        places: Where the reading of each JSON Lines file has ended.
    """

    def __init__(self, stamps: Mapping[Path, Stamp]) -> None:
        self.stamps = dict(stamps)
        self.places: dict[Path, Place] = {}
        for path in filter(is_lines, stamps):
            with suppress(OSError):
                self.places[path] = _last_place(path, stamps[path].size)

    @property
    def size(self) -> int:
        """How many bytes of the files have been read."""
        sizes = {path: stamp.size for path, stamp in self.stamps.items()}
        sizes |= {path: place.end for path, place in self.places.items()}
        return sum(sizes.values())

    @property
    def has_lines(self) -> bool:
        """Whether a JSON Lines file has had a whole line."""
        return any(place.end for place in self.places.values())

    @property
    def notes(self) -> list[str]:
        """What to say of the files that end in half a line. Another thread may ask."""
        notes = []
        for path, place in self.places.copy().items():
            if place.end < self._size_of(path):
                notes.append(f"{path.name} ends in half a line, which is left out until it is whole.")
        return notes

    def up_to_here(self, table: PostsTable) -> PostsTable:
        """Return a table whose reading stops at these places, so that it meets no half line and no line comes twice."""
        ends = {path: place.end for path, place in self.places.items()}
        return replace(table, reading=replace(table.reading, ends=ends, is_followed=True))

    def has_only_grown(self, path: Path, size: int) -> bool:
        """Return whether it is a JSON Lines file that is new, or has changed only after the lines that were read."""
        if path not in self.places:
            return is_lines(path)
        if size == self._size_of(path):
            return False
        place = self.places[path]
        try:
            with path.open("rb") as file:
                file.seek(place.end - len(place.tail))
                return file.read(len(place.tail)) == place.tail
        except OSError:
            return False

    def _size_of(self, path: Path) -> int:
        if path not in self.stamps:
            return 0
        return self.stamps[path].size


def stamps_of(names: Iterable[str]) -> dict[Path, Stamp]:
    """Return the stamp of each file that these names of files, folders and patterns stand for now."""
    stamps = {}
    for name in names:
        for path in paths_in(Path(name).expanduser()):
            with suppress(OSError):
                status = path.stat()
                stamps[path] = Stamp(status.st_mtime_ns, status.st_size)
    return stamps


def is_lines(path: Path) -> bool:
    """Return whether a file is named as JSON Lines."""
    return path.suffix.lower() in JSON_LINES


def read_piece(path: Path, start: int, end: int) -> bytes:
    """Return the first whole lines between these two bytes."""
    with path.open("rb") as file:
        file.seek(start)
        return b"".join(file.readlines(MAX_PIECE))[: end - start]


def end_of_lines(path: Path, size: int) -> int:
    """Return where a file's whole lines ended when it had that size. The last needs no line break."""
    start = size
    ending = b""
    with path.open("rb") as file:
        while start and b"\n" not in ending:
            start = file.seek(max(0, start - TAIL - len(ending)))
            ending = file.read(size - start)
    end = start + len(ending)
    _, _, last_line = ending.rpartition(b"\n")
    if _is_torn(last_line):
        return end - len(last_line)
    return end


def _last_place(path: Path, size: int) -> Place:
    """Return the place of a file's last whole line when it had that size."""
    end = end_of_lines(path, size)
    lines = 0
    with path.open("rb") as file:
        for start in range(0, end, MAX_PIECE):
            lines += file.read(min(MAX_PIECE, end - start)).count(b"\n")
        tail_start = file.seek(max(0, end - TAIL))
        return Place(end, file.read(end - tail_start), lines)


def _is_torn(line: bytes) -> bool:
    """Return whether it starts a JSON object and does not finish it."""
    text = line.decode("utf-8-sig", "replace")
    try:
        json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return text.startswith("{") and "\0" not in text  # UTF-16 is read whole
    return False
