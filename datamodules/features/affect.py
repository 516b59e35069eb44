"""The affect features of DDT (Hu et al., 2025, section 3.3.2)."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import pairwise
from statistics import fmean
from typing import Literal, NamedTuple, TypeVar

import simplemma
import torch
from nrclex import NRCLex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from torch import Tensor

from datamodules.batches import Features
from datamodules.features import lexicons
from datamodules.features.lexicons import EMOTIONS
from rumorsift_core.language import ENGLISH

T = TypeVar("T")
Family = Literal["emotion", "sentiment", "morality", "imageability", "hyperbole"]

SENTIMENTS = ("positive", "negative")
WORD = re.compile(r"(?<![^\W\d_])[^\W\d_]{1,40}(?![^\W\d_])")
APOSTROPHES = str.maketrans("\u2019\u02bc`", "'''")
# In Ukrainian an apostrophe is a letter of the word.
UKRAINIAN_WORD = re.compile(r"[^\W\d_]{1,40}(?:'[^\W\d_]{1,40})?")
COMPOUND = re.compile(r"\b\w{1,40}(?:-\w{1,40}){1,4}")
# The stop list is made for search; these entries call up an image like any other content word.
FUNCTION_WORDS = ENGLISH_STOP_WORDS - {"bill", "bottom", "call", "cry", "empty", "fire", "front", "mill", "top"}


class Word(NamedTuple):
    """A word in lower case, as written and in its dictionary form."""

    written: str
    lemma: str


Scorer = Callable[[list[Word]], list[float]]


def _nrc(categories: Sequence[str]) -> Scorer:
    lexicon = NRCLex(None)

    def score(words: list[Word]) -> list[float]:
        lexicon.load_token_list(word.lemma for word in words)
        return [category in lexicon.raw_emotion_scores for category in categories]

    return score


def _flags(categories: Sequence[T], categories_of: Callable[[str], Iterable[T]]) -> Scorer:
    """Return a scorer that says which of the categories any word is in, as written or as its lemma."""

    def score(words: list[Word]) -> list[float]:
        present: set[T] = set()
        for word in words:
            present.update(categories_of(word.written), categories_of(word.lemma))
        return [category in present for category in categories]

    return score


def _morality() -> Scorer:
    dictionary = lexicons.read_moral_foundations()
    return _flags(lexicons.MORAL_CATEGORIES, cache(dictionary.categories))


def _imageability() -> Scorer:
    ratings = lexicons.read_imageability()

    def score(words: list[Word]) -> list[float]:
        content_words = [word for word in words if FUNCTION_WORDS.isdisjoint(word)]
        word_ratings = [ratings[word.lemma] for word in content_words if word.lemma in ratings]
        if not word_ratings:
            return [0.0]
        return [fmean(word_ratings)]

    return score


def _hyperbole() -> Scorer:
    overstatements = lexicons.read_hyperbole()

    def score(words: list[Word]) -> list[float]:
        return [any(word.written in overstatements or word.lemma in overstatements for word in words)]

    return score


def _listed(read: Callable[[], Mapping[str, Set[str]]], categories: Sequence[str]) -> Scorer:
    lexicon = read()
    return _flags(categories, lambda form: lexicon.get(form, ()))


WIDTHS: dict[Family, int] = {
    "emotion": len(EMOTIONS),
    "sentiment": len(SENTIMENTS),
    "morality": len(lexicons.MORAL_CATEGORIES),
    "imageability": 1,
    "hyperbole": 1,
}
SCORERS: dict[str, dict[Family, Callable[[], Scorer]]] = {
    ENGLISH: {
        "emotion": partial(_nrc, EMOTIONS),
        "sentiment": partial(_nrc, SENTIMENTS),
        "morality": _morality,
        "imageability": _imageability,
        "hyperbole": _hyperbole,
    },
    "uk": {
        "emotion": partial(_listed, lexicons.read_ukrainian_emotions, EMOTIONS),
        "sentiment": partial(_listed, lexicons.read_ukrainian_tone, SENTIMENTS),
    },
}


def with_lexicons(families: Sequence[Family], language: str) -> tuple[list[Family], list[str]]:
    """Return the families that have a lexicon in that language, and a note of any that do not."""
    available = set(SCORERS.get(language, {}))
    lacks_emotions = language == "uk" and not lexicons.ukrainian_emotions_path().exists()
    if lacks_emotions:
        available.remove("emotion")
    kept = [family for family in families if family in available]
    lost = [family for family in families if family not in available]
    if not lost:
        return kept, []
    note = f"The posts' language is {language}, with no lexicon for {', '.join(lost)}: those features are left out."
    if lacks_emotions and "emotion" in lost:
        note += f" {lexicons.ukrainian_emotions_remedy()}."
    return kept, [note]


@dataclass(frozen=True)
class Affect:
    """Scores texts against the lexicons of the chosen families, as ``[N, segments, width]``.

    Attributes:
        families: The families, in the order of their columns.
        segments: The number of equal stretches of words that are scored apart.
        language: That of the texts, and so of the lexicons.
    """

    families: tuple[Family, ...]
    segments: int = 1
    language: str = ENGLISH
    is_divided = True

    @property
    def width(self) -> int:
        return sum(WIDTHS[family] for family in self.families)

    @cached_property
    def _scorers(self) -> list[Scorer]:
        return [SCORERS[self.language][family]() for family in self.families]

    def __call__(self, texts: Sequence[str], device: torch.device) -> Features:
        features = torch.zeros(len(texts), self.segments, self.width)
        if not self.families:
            return Features({"affect": features})
        lemmatise = cache(self._lemmatise)
        for row, text in enumerate(texts):
            words = [lemmatise(written) for written in self._split(text.lower())]
            edges = [len(words) * edge // self.segments for edge in range(self.segments + 1)]
            for segment, (start, stop) in enumerate(pairwise(edges)):
                features[row, segment] = self._score(words[start:stop])
        return Features({"affect": features})

    def _split(self, text: str) -> list[str]:
        """Return a text's words in order. In English, a hyphenated compound counts as well as its parts."""
        if self.language != ENGLISH:
            return UKRAINIAN_WORD.findall(text.translate(APOSTROPHES))
        matches = [*WORD.finditer(text), *COMPOUND.finditer(text)]
        matches.sort(key=re.Match.start)
        return [match[0] for match in matches]

    def _lemmatise(self, written: str) -> Word:
        return Word(written, simplemma.lemmatize(written, lang=self.language).lower())

    def _score(self, words: list[Word]) -> Tensor:
        """Return the ``[width]`` features of a stretch of words."""
        values = []
        for score in self._scorers:
            values += score(words)
        return torch.tensor(values)
