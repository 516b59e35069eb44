"""A file that was sent to the page, as a source of posts."""

import io
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any, cast

from rumorsift_core.errors import require
from rumorsift_core.tables.formats import SUFFIXES, Member, files_in, open_file, others_in_zip
from rumorsift_core.tables.sheet import Request


class Upload(io.RawIOBase):
    """It has no path, so its bytes can be in a file that the system deletes even if this process is killed.

    It gives the readers of formats all that they ask of a path, and is itself the open file that a zip's reader takes.

    Args:
        name: What its sender calls it. That shows its format, and names it in messages.
        file: Its bytes. Only one thread may read them.
    """

    def __init__(self, name: str, file: IO[bytes]) -> None:
        self.name = name
        self.suffix = PurePath(name).suffix
        self._file = file
        self._position = 0

    def __str__(self) -> str:
        return self.name

    def members(self, request: Request) -> list[Member]:
        """Return its own table or, if it is a zip, those in it."""
        tables = []
        for file in files_in(cast(Path, self), request):
            name = str(file).removeprefix(f"{self.name}/")
            tables.append(Member(name, partial(open_file, file, request), is_named=name == self.name))
        require(tables, f"{self.name} holds no table: no name in it ends in {', '.join(SUFFIXES)}")
        return tables

    def other_files(self) -> list[str]:
        """Return the names of whatever a zip holds beside tables, such as pictures."""
        if self.suffix.lower() != ".zip":
            return []
        return others_in_zip(cast(Path, self))

    def open(self, mode: str = "rb") -> IO[bytes]:
        """Return its bytes from the start, at a position of their own, since a reader may open a file twice at once."""
        return io.BufferedReader(Upload(self.name, self._file))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(self._position)
        self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._position)
        block = self._file.read(len(buffer))
        buffer[: len(block)] = block
        self._position += len(block)
        return len(block)
