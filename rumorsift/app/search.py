"""Finding posts by their words and authors, however those are typed."""

import re
import unicodedata
from functools import lru_cache

import pandas as pd

# Apostrophes, quotation marks, Turkish's dotless i, and Arabic's stroke that only lengthens a word.
ALIKE = dict.fromkeys(map(ord, "\u2018\u2019\u02bc\u02bb\u2032\u00b4`"), "'")
ALIKE |= dict.fromkeys(map(ord, "\u201c\u201d\u201e\u00ab\u00bb"), '"') | {0x131: "i", 0x640: ""}
ALIKE |= {ord(own): plain for own, plain in zip("łŁøØđĐ", "llOOdd", strict=True)}
IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0610-\u061a\u064b-\u065f\u0670"  # accents, and Hebrew and Arabic vowels
    "\u00ad\u200b-\u200f\ufe0f]"  # characters that do not show
)


def folded(text: str) -> str:
    """Return a text without its case, accents, style of apostrophe and widths of characters."""
    if text.isascii():
        return text.lower().replace("`", "'")
    apart = unicodedata.normalize("NFKD", text.translate(ALIKE)).casefold()
    return unicodedata.normalize("NFC", IGNORED.sub("", apart))


@lru_cache(2**18)
def _folded_name(name: str) -> str:
    return f"@{folded(name)}"  # as people type it, whether or not the table has the mark


class Search:
    """Searches texts, and folds each only once."""

    def __init__(self) -> None:
        self._texts = self._folded = pd.Series(dtype="str")

    def find(self, texts: pd.Series, copies: pd.DataFrame, words: str) -> list[str]:
        """Return the ids of the posts that hold each word, in their text or in the ``author`` of any copy."""
        if not texts.equals(self._texts):
            known = dict(zip(self._texts.tolist(), self._folded.tolist(), strict=True))
            each = [known.get(text) or folded(text) for text in texts.tolist()]
            self._texts, self._folded = texts, pd.Series(each, texts.index, dtype="str")
        found, names = self._folded, {name: _folded_name(name) for name in copies["author"].unique().tolist() if name}
        for word in folded(words).split():
            authors = [name for name, own in names.items() if word in own]
            is_author = found.index.isin(copies.loc[copies["author"].isin(authors), "post"])
            found = found[found.str.contains(word, regex=False) | is_author]
        return found.index.tolist()
