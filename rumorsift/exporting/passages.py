"""The parts of posts that show an n-gram to be common. A quoted sentence would otherwise be spelt out in an export."""

import re
from collections.abc import Sequence

from rumorsift_core.links import CHINESE_AND_JAPANESE, THAI_AND_ITS_LIKE, without_links

MAX_CHARACTERS = 2000
"""To count less of a text is always safe, and a common word is common in openings too."""
WORDS = 3
CONTACT = re.compile(r"(?<![\w.+-])[\w.+-]*+@[\w.-]+|[+(]?\d(?:[ ().-]{0,2}\d){4,}")
"""A handle, an e-mail address, or a number of five digits or more."""
SPACED = rf"[^\s{CHINESE_AND_JAPANESE}{THAI_AND_ITS_LIKE}]"
WORD = rf"(?:[{CHINESE_AND_JAPANESE}]{{2}}|[{THAI_AND_ITS_LIKE}]{{4}}|(?<!{SPACED}){SPACED}++)"
PASSAGE = re.compile(rf"(?=({WORD}(?:\s*+{WORD}){{{WORDS - 1}}}))")
"""It looks ahead, so that passages overlap. In a script without spaces, one starts at each character."""
PUNCTUATION = re.compile(r"\W+")


def own_words(texts: Sequence[str]) -> list[str]:
    """Return each text with spaces in place of its contact details, and of the passages that an earlier text has."""
    earlier: set[str] = set()
    parts = []
    for text in texts:
        opening = CONTACT.sub(_blank, without_links(text)[:MAX_CHARACTERS])
        characters = list(opening)
        passages = set()
        for match in PASSAGE.finditer(opening):
            passage = PUNCTUATION.sub("", match[1]).casefold()
            passages.add(passage)
            if passage in earlier:
                characters[match.start(1) : match.end(1)] = " " * len(match[1])
        earlier |= passages
        parts.append("".join(characters))
    return parts


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])
