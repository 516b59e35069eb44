"""Finding posts that repeat each other."""

import hashlib
import unicodedata
from collections.abc import Sequence

from rumorsift_core.links import LINK, LINK_TO_SPACE

MIN_WORDS_BESIDE_LINKS = 5


def wording_key(text: str) -> str:
    """Return a name that texts share if they differ only in case, in spacing, or in their links.

    In a text of few words the link is the content, so there it counts. In a longer one, text that follows a link
    with no space between adds a suffix to the name.
    """
    plain = unicodedata.normalize("NFKC", text)
    if "://" not in plain:  # far quicker than the patterns below
        return f"t{_checksum(plain.casefold().split())}"
    words = LINK_TO_SPACE.sub("", plain).casefold().split()
    # The letter keeps a spreadsheet from taking it for a number.
    if len(words) < MIN_WORDS_BESIDE_LINKS:
        return f"t{_checksum(words + LINK_TO_SPACE.findall(plain))}"
    stem = f"t{_checksum(words)}"
    joined_words = _words_joined_to_links(text)
    if joined_words:
        return f"{stem}-{_checksum(joined_words)}"
    return stem


def _words_joined_to_links(text: str) -> list[str]:
    # From the text as it was written, where a full-width comma still ends a link.
    links = " ".join(LINK_TO_SPACE.findall(text))
    return unicodedata.normalize("NFKC", LINK.sub("", links)).casefold().split()


def wording_stem(key: str) -> str:
    """Return a ``wording_key`` without its suffix."""
    return key.partition("-")[0]


def links_of(text: str) -> str:
    """Return a text's links, which tell apart the texts that share a ``wording_key``."""
    if "://" not in text:
        return ""
    return " ".join(LINK.findall(text))


def _checksum(words: Sequence[str]) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:15]
