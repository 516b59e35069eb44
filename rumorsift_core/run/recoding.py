"""Recognising texts after their file was saved in one encoding and read in another."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

ENCODINGS = "utf-8 cp1252 latin-1 cp1250 cp1251 cp1257 koi8-r mac-roman ascii gbk cp932"
OTHER_ENCODINGS = """
    cp1253 cp1254 cp1255 cp1256 cp1258 cp874 cp437 cp775 cp850 cp852 cp857 cp866
    cp1125 koi8-u kz1048 ptcp154 hp-roman8 big5 euc-jp cp949 johab gb18030
    iso8859-2 iso8859-3 iso8859-4 iso8859-5 iso8859-6 iso8859-7 iso8859-8 iso8859-9 iso8859-10
    iso8859-13 iso8859-14 iso8859-15 iso8859-16
    mac-latin2 mac-cyrillic mac-greek mac-iceland mac-turkish
"""
"""What a guess may have taken a file for, though hardly anyone saves one so."""
EMOJI = re.compile("[\U00010000-\U0010ffff]")
SAMPLE = 100
MAX_SAMPLE_CHARACTERS = 1000
FEW = 3


class Recoding(NamedTuple):
    """A way of saving a file and reading it again."""

    saved: str
    read: str
    is_excel: bool

    def apply(self, text: str) -> str:
        if self.is_excel:  # it writes a mark for each half of an emoji
            text = EMOJI.sub("??", text)
        return text.encode(self.saved, "replace").decode(self.read, "replace").strip()


def recoded_pairs(originals: Sequence[str], others: Sequence[str]) -> list[tuple[str, str]]:
    """Pair texts with those ``others`` that the likeliest way of saving and reading would have made of them."""
    targets = set(others)
    originals = [text for text in originals if not text.isascii()]
    sample = _sample(originals)

    def matches(recoding: Recoding) -> int:
        return sum(recoding.apply(text) in targets for text in sample)

    likeliest = max(_recodings(), key=matches)
    pairs = [(text, likeliest.apply(text)) for text in originals]
    counts = Counter(result for _, result in pairs)  # texts that lost all of their letters can no longer be told apart
    return [(text, result) for text, result in pairs if result in targets and counts[result] == 1]


def _recodings() -> list[Recoding]:
    usual = ENCODINGS.split()
    ways = [*product(usual, usual, [False, True]), *product(usual, OTHER_ENCODINGS.split(), [False])]
    return [Recoding(saved, read, is_excel) for saved, read, is_excel in ways]


def _sample(texts: Sequence[str]) -> list[str]:
    """Return some short texts from all through the list."""
    spread = texts[:: len(texts) // SAMPLE + 1]
    short = [text for text in spread if len(text) <= MAX_SAMPLE_CHARACTERS]
    return short or sorted(spread, key=len)[:FEW]
