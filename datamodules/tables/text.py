"""From a file's bytes to its lines."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer

from datamodules.errors import InputError, require

MAX_FILE_BYTES = 2**30
MAX_ROW_CHARACTERS = 2**24
BLOCK = 2**18


def require_small(path: Path, size: int) -> None:
    """Refuse a file that holds more than can be read whole."""
    require(size <= MAX_FILE_BYTES, f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB, unpacked")


def unpacked_size(path: Path) -> int:
    """Return a file's size, counting a gzipped one's only until it passes the limit."""
    with _opened(path) as file:
        return file.seek(MAX_FILE_BYTES + 1) if path.suffix.lower() == ".gz" else path.stat().st_size


def encoding_of(path: Path) -> str:
    """Return the encoding that a file seems to be in."""
    with _opened(path) as file:
        guess = _likeliest(charset_normalizer.from_bytes(_sample(file), threshold=0.5))
    if guess is None:
        raise InputError(f"{path} is not a text file")
    return guess.encoding


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a file, which may be gzipped, with plain line ends."""
    with _opened(path) as file:
        text = io.TextIOWrapper(file, encoding_of(path))
        try:
            while line := text.readline(MAX_ROW_CHARACTERS + 1):
                if len(line) > MAX_ROW_CHARACTERS:
                    raise InputError(f"{path} has a line over the limit of {MAX_ROW_CHARACTERS:,} characters")
                yield line.removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(f"{path} is not all in one encoding: save it as UTF-8") from error


def read_text(path: Path) -> str:
    """Return the whole text of a file."""
    require_small(path, unpacked_size(path))
    return "".join(read_lines(path))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from error


def _likeliest(guesses: charset_normalizer.CharsetMatches) -> charset_normalizer.CharsetMatch | None:
    """Break the library's ties. Bytes are seldom UTF-8 by chance, and cp1252 is what most Excels write."""

    def rank(match: charset_normalizer.CharsetMatch) -> tuple[bool, bool]:
        names, behind = match.could_be_from_charset, match.chaos - guesses[0].chaos
        tied = behind < 0.01 and guesses[0].coherence - match.coherence < 0.05
        return "utf_8" not in names, not (tied and "cp1252" in names)

    return min(guesses, key=rank, default=None)


def _sample(file: Any) -> bytes:
    """Return the first block and the next few that are not plain ASCII, so that memory need not hold the file."""

    def block() -> bytes:
        content = bytearray(file.read(BLOCK))
        while not content[-1:].isascii() and len(content) < 2 * BLOCK and (more := file.read(4)):
            content += more  # up to the end of a character
        return bytes(content)

    return block() + b"".join(islice((later for later in iter(block, b"") if not later.isascii()), 4))
