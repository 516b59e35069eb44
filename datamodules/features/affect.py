"""The affect features of DDT (Hu et al., 2025, section 3.3.2)."""

import re
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache, cached_property, partial
from statistics import fmean
from typing import Literal, NamedTuple

import simplemma
import torch
from nrclex import NRCLex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from datamodules.batches import Features
from datamodules.features import lexicons
from datamodules.features.lexicons import EMOTIONS
from rumorsift_core.language import ENGLISH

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


def _morality() -> Scorer:
    categories = cache(lexicons.read_moral_foundations().categories)

    def score(words: list[Word]) -> list[float]:
        found = {category for word in words for form in word for category in categories(form)}
        return [category in found for category in lexicons.MORAL_CATEGORIES]

    return score


def _imageability() -> Scorer:
    ratings = lexicons.read_imageability()

    def score(words: list[Word]) -> list[float]:
        content = [word for word in words if FUNCTION_WORDS.isdisjoint(word)]
        rated = [ratings[word.lemma] for word in content if word.lemma in ratings]
        return [fmean(rated) if rated else 0.0]

    return score


def _hyperbole() -> Scorer:
    overstating = lexicons.read_hyperbole()
    return lambda words: [any(not overstating.isdisjoint(word) for word in words)]


def _listed(read: Callable[[], Mapping[str, Set[str]]], categories: Sequence[str]) -> Scorer:
    lexicon = read()

    def score(words: list[Word]) -> list[float]:
        found = {category for word in words for form in word for category in lexicon.get(form, ())}
        return [category in found for category in categories]

    return score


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
    absent = {"emotion"} if language == "uk" and not lexicons.ukrainian_emotions_path().exists() else set()
    kept = [family for family in families if family in SCORERS.get(language, {}).keys() - absent]
    if not (lost := [family for family in families if family not in kept]):
        return kept, []
    note = f"The posts' language is {language}, with no lexicon for {', '.join(lost)}: those features are left out."
    return kept, [f"{note} {lexicons.ukrainian_emotions_remedy()}." if absent & set(lost) else note]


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
        word = cache(lambda written: Word(written, simplemma.lemmatize(written, lang=self.language).lower()))
        features = torch.zeros(len(texts), self.segments, self.width)
        for row, text in enumerate(map(str.lower, texts if self.families else [])):
            if self.language == ENGLISH:
                found = sorted([*WORD.finditer(text), *COMPOUND.finditer(text)], key=re.Match.start)
            else:
                found = list(UKRAINIAN_WORD.finditer(text.translate(APOSTROPHES)))
            words = [word(match[0]) for match in found]
            for segment in range(self.segments):
                start, stop = (len(words) * edge // self.segments for edge in (segment, segment + 1))
                values = [value for score in self._scorers for value in score(words[start:stop])]
                features[row, segment] = torch.tensor(values)
        return Features({"affect": features})
