"""From a file's bytes to its text."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import dropwhile, islice
from pathlib import Path
from typing import IO, Any

import chardet

from rumorsift_core.errors import InputError, require
from rumorsift_core.options import option
from rumorsift_core.tables import limits
from rumorsift_core.tables.other_kinds import not_text
from rumorsift_core.tables.sheet import BrokenRows, Place, Row

BLOCK = 2**20
MIN_CONFIDENCE = 0.03
WESTERN = "cp1252"
"""The commonest code page, whose few accents can pass for any other's."""
NEAR = 0.6
"""How close its confidence must come to the best guess's, for it to be a rival."""
NOT_FOR_TABLES = ("hz", "utf-7")  # plain ASCII can pass for these
UNKNOWN_BYTES = "application/octet-stream"
JSON_LINES = (".jsonl", ".ndjson")
DAMAGED = re.compile("[\udc80-\udcff]")
"""What a byte that is not of a followed file's encoding is read as."""


@dataclass(frozen=True)
class File:
    """A file, which may be gzipped or in a zip.

    Attributes:
        path: Where it is.
        named_encoding: Its encoding, if the user named one.
        usual_encoding: Its encoding, should it not be Unicode.
        end: How many of its bytes count, if it may be growing.
        broken: What becomes of its lines that cannot be read.
        notes: What a user should know of its encoding, once it has been read.
    """

    path: Path | zipfile.Path
    named_encoding: str | None = None
    usual_encoding: str | None = None
    end: int | None = None
    broken: BrokenRows = field(default_factory=BrokenRows)
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def suffix(self) -> str:
        """The suffix that names its format, in lower case and without ``.gz``."""
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def line_count(self) -> int:
        """How many lines it has. Counting them refuses a file that is too large to hold."""
        size = 0
        lines = 0
        with self.binary() as file:
            for block in _blocks(file):
                size += len(block)
                lines += block.count(b"\n") or block.count(b"\r")
                limits.require_within(self, size=size, lines=lines)
        return lines

    def require_holdable(self) -> None:
        """Refuse a file that is too large to hold, by measuring it without holding it."""
        _ = self.line_count

    @cached_property
    def encoding(self) -> str:
        """The encoding that the user named, or else the one that its bytes show."""
        sample = self._sample()
        if self.named_encoding:
            return self._checked(self.named_encoding, sample)
        return self._guessed_encoding(sample)

    @contextmanager
    def binary(self) -> Iterator[Any]:
        """Open it as bytes, unpacked."""
        try:
            with self.path.open("rb") as stored:
                file: Any = stored
                if self.end is not None:
                    file = io.BufferedReader(_Head(file, self.end))
                if self.path.name.lower().endswith(".gz"):
                    file = gzip.GzipFile(fileobj=file)
                yield file
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError) as error:  # the last for a password
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"{self} cannot be read: {reason}") from error

    @contextmanager
    def text(self, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
        """Open it as text."""
        errors = "strict"
        if self.named_encoding:
            errors = "replace"
        elif self.broken.are_left_out:
            errors = "surrogateescape"
        with self.binary() as file:
            try:
                yield io.TextIOWrapper(file, self.encoding, errors, newline)
            except UnicodeError as error:
                raise self._misfit() from error

    def leaves_out_damaged(self, line: Place, text: str) -> bool:
        """Return whether the text from that line has bytes of another encoding, and note it if so."""
        if text.isascii() or not DAMAGED.search(text):
            return False
        self.broken.add(line, f"letters that are not in {self.encoding}", self._misfit())
        return True

    def undamaged(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Return the rows that have no bytes of another encoding. Each of the others is left out whole."""
        if not self.broken.are_left_out:
            return rows
        return ((line, cells) for line, cells in rows if not self.leaves_out_damaged(line, "".join(cells)))

    def lines(self) -> Iterator[str]:
        """Yield the lines, each ending in a line feed, or in a carriage return if that came alone."""
        blanks = 0
        with self.text(newline="") as text:
            read_line = partial(text.readline, limits.MAX_ROW_CHARACTERS + 1)
            for line in iter(read_line, ""):
                if line.isspace():
                    blanks += 1
                else:
                    blanks = 0
                if len(line) > limits.MAX_ROW_CHARACTERS:
                    raise limits.over_limit(self, limits.MAX_ROW_CHARACTERS, "characters in a line")
                if blanks > limits.MAX_ROWS:
                    raise limits.over_limit(self, limits.MAX_ROWS, "blank lines together")
                yield line.replace("\r\n", "\n")

    def _misfit(self) -> InputError:
        return InputError(f"{self} is not all in {self.encoding}: {_remedy()}")

    def _sample(self) -> bytes:
        """Return the first block, and two more from the next one that has an accent."""
        with self.binary() as file:
            blocks = _blocks(file)
            first_block = next(blocks, b"")
            from_accent = dropwhile(bytes.isascii, blocks)
            return first_block + b"".join(islice(from_accent, 2))

    def _guessed_encoding(self, sample: bytes) -> str:
        guess, *rivals = chardet.detect_all(
            sample,
            ignore_threshold=True,
            max_bytes=3 * BLOCK - 1,
            prefer_superset=True,
            exclude_encodings=NOT_FOR_TABLES,
            compat_names=False,
        )
        name = guess["encoding"] or ""
        if name.startswith("utf") or (name and sample.isascii()):
            return name

        media_type = guess.get("mime_type") or UNKNOWN_BYTES
        if not name and media_type != UNKNOWN_BYTES and not media_type.startswith("text/"):
            raise not_text(self, media_type)

        letters, damaged = _letter_counts(sample, "utf-8")
        is_likely = name and guess["confidence"] >= MIN_CONFIDENCE
        is_unexplained_json = self.suffix in JSON_LINES and not is_likely and not self.usual_encoding
        if self.broken.are_left_out and (letters > damaged or is_unexplained_json):
            return "utf-8"
        require(letters <= damaged, f"{self} seems to be UTF-8 with damaged characters: {_remedy()}")
        if self.usual_encoding:
            return self._checked(self.usual_encoding, sample)

        require(is_likely, f"{self} is not text, or its encoding is uncertain: {_remedy()}")
        close_rivals = [rival["encoding"] for rival in rivals if rival["confidence"] > NEAR * guess["confidence"]]
        if WESTERN in close_rivals:
            agree = sample.decode(name, "replace") == sample.decode(WESTERN, "replace")
            require(agree, f"{self} may be in {WESTERN} or in {name}: {_remedy()}")
        self.notes.append(
            f"{self.path.name} is not Unicode, and seems to be {name}. If letters look wrong, {_remedy()}."
        )
        return name

    def _checked(self, encoding: str, sample: bytes) -> str:
        try:
            letters, damaged = _letter_counts(sample, encoding)
        except (LookupError, ValueError) as error:
            raise InputError(f"data.encoding is {encoding}, which is not an encoding such as cp1251") from error
        require(damaged <= 1 + letters / 4, f"{self} is not in {encoding}: {_remedy()}")
        if damaged and len(sample) < 3 * BLOCK:  # a longer file was itself cut, perhaps within a character
            self.notes.append(f"{self.path.name} has {damaged:,} damaged characters, which are read as \ufffd.")
        return encoding


class _Head(io.RawIOBase):
    """The first bytes of an open file."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file = file
        self._left = size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._file.read(min(len(buffer), self._left))
        buffer[: len(block)] = block
        self._left -= len(block)
        return len(block)


def read_text(path: Path) -> str:
    """Return the whole text of a file."""
    file = File(path)
    file.require_holdable()
    with file.text() as text:
        return text.read().removeprefix("\ufeff")


def without_byte_order_marks(text: str) -> str:
    """Return a text with none at the start of any line, where files that were joined have them."""
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, BLOCK), b"")


def _letter_counts(content: bytes, encoding: str) -> tuple[int, int]:
    """Return how many characters beyond ASCII an encoding finds, and how many that it cannot read."""
    text = content.decode(encoding, "ignore")
    letters = len(text) - len(text.encode("ascii", "ignore"))
    damaged = len(content.decode(encoding, "replace")) - len(text)
    return letters, damaged


def _remedy() -> str:
    return f"save it as UTF-8, or name its encoding as {option('data.encoding')}"
