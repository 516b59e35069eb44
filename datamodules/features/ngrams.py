"""A text's exact wording, which has the names, numbers and hashtags that an encoder blurs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import xxhash
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import HashingVectorizer

from datamodules.batches import Features
from datamodules.columns import Sequences
from rumorsift_core.links import UNSPACED

BUCKETS = 2**16
# Past a post's length, words tell as much as character n-grams and are a tenth as many.
OPENING = 300
MAX_CHARACTERS = 20_000
SYLLABIC = re.compile(f"[\u0900-\u0dff\u1200-\u139f{UNSPACED}]")
"""India's scripts, Ethiopia's, and those of East and South-East Asia. One character is about a syllable, or a word."""


@dataclass(frozen=True)
class Ngrams:
    """The distinct character 2- to 5-grams of each text's opening and the words of its rest, as sorted buckets.

    Hashing needs no vocabulary, so no text has a say in another's features.

    Attributes:
        suits_script: Whether a word in a ``SYLLABIC`` script has 1- to 3-grams, since longer ones seldom recur there.
    """

    suits_script: bool = False
    is_divided = True

    def __call__(self, texts: Sequence[str], device: torch.device) -> Features:
        hashing = {"n_features": BUCKETS, "alternate_sign": False, "norm": None, "dtype": "f4"}
        # No n-gram crosses a space, and words repeat, so each distinct word is cut up and hashed once.
        words, word_counts = _opening_words(texts)
        ngrams_of_words = HashingVectorizer(analyzer=_analyzer(self.suits_script), **hashing).transform(words)
        later_words = HashingVectorizer(**hashing).transform(text[OPENING:MAX_CHARACTERS] for text in texts)
        counts = word_counts @ ngrams_of_words + later_words
        counts.sort_indices()
        return Features({"ngrams": Sequences.of(counts.indices, counts.indptr)})


@dataclass(frozen=True)
class NgramKeys:
    """The same n-grams and words as sorted 64-bit keys. Unlike a bucket, a key stands for one of them alone."""

    is_divided = True

    def __call__(self, texts: Sequence[str], device: torch.device) -> Features:
        ngrams_of = _analyzer(suits_script=True)
        words_of = HashingVectorizer().build_analyzer()
        keys_of_word = cache(lambda word: _keys(ngrams_of(word)))
        keys_by_text = []
        for text in texts:
            opening = [keys_of_word(word) for word in text[:OPENING].split()]
            rest = _keys(words_of(text[OPENING:MAX_CHARACTERS]))
            keys_by_text.append(np.unique(np.concatenate([*opening, rest])))
        offsets = np.cumsum([0, *map(len, keys_by_text)])
        return Features({"ngram_keys": Sequences.of(np.concatenate(keys_by_text), offsets)})


def _keys(ngrams: Sequence[str]) -> np.ndarray:
    hashes = [xxhash.xxh3_64_intdigest(ngram.encode(errors="replace")) for ngram in ngrams]
    return np.array(hashes, np.uint64).view(np.int64)


def _analyzer(suits_script: bool) -> Callable[[str], list[str]]:
    """Return what cuts a word into n-grams."""
    long_ngrams = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5)).build_analyzer()
    short_ngrams = HashingVectorizer(analyzer="char_wb", ngram_range=(1, 3)).build_analyzer()

    def ngrams(word: str) -> list[str]:
        if suits_script and SYLLABIC.search(word):
            return short_ngrams(word)
        return long_ngrams(word)

    return ngrams


def _opening_words(texts: Sequence[str]) -> tuple[list[str], csr_matrix]:
    """Return the W distinct words of the texts' openings, and how often each text has each, ``[N, W]``."""
    numbers = {"": 0}  # scikit-learn refuses to hash no words at all
    word_numbers = []
    starts = [0]
    for text in texts:
        word_numbers += [numbers.setdefault(word, len(numbers)) for word in text[:OPENING].split()]
        starts.append(len(word_numbers))
    ones = np.ones(len(word_numbers), "f4")
    counts = csr_matrix((ones, np.array(word_numbers, "i4"), starts), shape=(len(texts), len(numbers)))
    return list(numbers), counts
