"""Finding posts by their words, authors and ids, however those are typed."""

import re
import unicodedata
from functools import lru_cache

import pandas as pd

from rumorsift_core.entities import without_entities
from rumorsift_core.tables.escaping import EXACT_ID_PREFIX

ALIKE = str.maketrans(
    {
        **dict.fromkeys("\u2018\u2019\u02bc\u02bb\u2032\u00b4`", "'"),
        **dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d", '"'),
        **dict(zip("łŁøØđĐ", "llOOdd", strict=True)),
        "\u0131": "i",  # Turkish's, which has no dot
        "\u0640": "",  # Arabic's stroke that only lengthens a word
    }
)
IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0610-\u061a\u064b-\u065f\u0670"  # accents, and Hebrew and Arabic vowels
    "\u00ad\u200b-\u200f\ufe0f]"  # characters that do not show
)
TERM = re.compile(r'"([^"]*)"?|(\S+)')
"""A phrase in quotation marks, which may still be being typed, or a word."""


def folded(text: str) -> str:
    """Return a text without its case, accents, style of apostrophe and widths of characters."""
    if text.isascii():
        return text.lower().replace("`", "'")
    apart = unicodedata.normalize("NFKD", text.translate(ALIKE)).casefold()
    return unicodedata.normalize("NFC", IGNORED.sub("", apart))


@lru_cache(2**18)
def _folded_name(name: str) -> str:
    return f"@{folded(name)}"  # as people type it, whether or not the table has the mark


class WordSearch:
    """Searches texts, and folds each only once."""

    def __init__(self) -> None:
        self._texts = pd.Series(dtype="str")
        self._folded = pd.Series(dtype="str")

    def find(self, texts: pd.Series, copies: pd.DataFrame, words: str) -> list[str]:
        """Return any post that has the words as its id, and then the posts that hold each word and quoted phrase.

        Args:
            texts: The posts' texts, by id.
            copies: The ``id``, ``post`` and ``author`` of each row. A word may be in the author of any copy.
            words: What a person typed.
        """
        self._fold(texts)
        matching = self._folded
        names = {name: _folded_name(name) for name in copies["author"].unique().tolist() if name}
        for term in _terms(words):
            authors = [name for name, folded_name in names.items() if term in folded_name]
            is_author = matching.index.isin(copies.loc[copies["author"].isin(authors), "post"])
            matching = matching[matching.str.contains(term, regex=False) | is_author]
        return list(dict.fromkeys([*_with_id(words, texts.index, copies), *matching.index.tolist()]))

    def _fold(self, texts: pd.Series) -> None:
        if texts.equals(self._texts):
            return
        known = dict(zip(self._texts.tolist(), self._folded.tolist(), strict=True))
        folded_texts = [known.get(text) or _searchable(text) for text in texts.tolist()]
        self._texts = texts
        self._folded = pd.Series(folded_texts, texts.index, dtype="str")


def _searchable(text: str) -> str:
    """Return a text as the page shows it, folded, and with single spaces so that a phrase may span two lines."""
    return " ".join(folded(without_entities(text)).split())


def _terms(words: str) -> list[str]:
    typed = _searchable(words)
    terms = [phrase.strip() or word for phrase, word in TERM.findall(typed)]
    return list(filter(None, terms)) or [typed]


def _with_id(words: str, posts: pd.Index, copies: pd.DataFrame) -> list[str]:
    """Return the posts that go by that id, or that have a copy which does."""
    id_ = words.strip().strip('"').removeprefix(EXACT_ID_PREFIX)
    row_ids = copies["id"].astype("str")
    is_named = row_ids.eq(id_) | row_ids.str.startswith(f"{id_}#")  # an id that posts share has a suffix
    return posts[posts.isin([id_, *copies.loc[is_named, "post"]])].tolist()
