"""What a source gives."""

import hashlib
import json
from typing import NamedTuple


class CollectedPost(NamedTuple):
    """A line of the output. A part that the source does not give is empty."""

    id: str
    text: str
    time: str
    author: str
    url: str


class Page(NamedTuple):
    """One answer's posts, the newest first, and the link to older ones if there is one."""

    posts: list[CollectedPost]
    older: str = ""


class SourceError(Exception):
    """A source could not be read. The message holds no part of its address but the host."""


class GoneError(SourceError):
    """Asking for this page again would not help."""


class BusyError(SourceError):
    """The server asks to be left alone for some seconds."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


def digest(*parts: object) -> str:
    """Return 16 hexadecimal digits that stand for these values."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
