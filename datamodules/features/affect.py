"""The affect features of DDT (Hu et al., 2025, section 3.3.2)."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from statistics import fmean
from typing import Literal, NamedTuple

import simplemma
import torch
from nrclex import NRCLex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from datamodules.batches import Features
from datamodules.features import lexicons

Family = Literal["emotion", "sentiment", "morality", "imageability", "hyperbole"]

EMOTIONS = ("anger", "fear", "anticipation", "trust", "surprise", "sadness", "joy", "disgust")
SENTIMENTS = ("positive", "negative")
WORD = re.compile(r"(?<![^\W\d_])[^\W\d_]{1,40}(?![^\W\d_])")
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


FAMILIES: dict[Family, tuple[int, Callable[[], Scorer]]] = {
    "emotion": (len(EMOTIONS), partial(_nrc, EMOTIONS)),
    "sentiment": (len(SENTIMENTS), partial(_nrc, SENTIMENTS)),
    "morality": (len(lexicons.MORAL_CATEGORIES), _morality),
    "imageability": (1, _imageability),
    "hyperbole": (1, _hyperbole),
}


@dataclass(frozen=True)
class Affect:
    """Scores English texts against the lexicons of the chosen families, as ``[N, segments, width]``.

    Attributes:
        families: The families, in the order of their columns.
        segments: The number of equal stretches of words that are scored apart.
    """

    families: tuple[Family, ...]
    segments: int = 1

    @property
    def width(self) -> int:
        return sum(FAMILIES[family][0] for family in self.families)

    def __call__(self, texts: Sequence[str], device: torch.device) -> Features:
        scorers = [FAMILIES[family][1]() for family in self.families]
        word = cache(lambda written: Word(written, simplemma.lemmatize(written, lang="en").lower()))
        features = torch.zeros(len(texts), self.segments, self.width)
        for row, text in enumerate(map(str.lower, texts)):
            found = sorted([*WORD.finditer(text), *COMPOUND.finditer(text)], key=re.Match.start)
            words = [word(match[0]) for match in found]
            for segment in range(self.segments):
                start, stop = (len(words) * edge // self.segments for edge in (segment, segment + 1))
                values = [value for score in scorers for value in score(words[start:stop])]
                features[row, segment] = torch.tensor(values)
        return Features({"affect": features})
