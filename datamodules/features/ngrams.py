"""A text's exact wording, which has the names, numbers and hashtags that an encoder blurs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from sklearn.feature_extraction.text import HashingVectorizer

from datamodules.batches import Features
from datamodules.columns import Sequences

BUCKETS = 2**16
# Past a post's length, words tell as much as character n-grams and are a tenth as many.
OPENING, MAX_CHARACTERS = 300, 20_000


@dataclass(frozen=True)
class Ngrams:
    """The distinct character 2- to 5-grams of each text's opening and the words of its rest, as sorted buckets.

    Hashing needs no vocabulary, so no text has a say in another's features.
    """

    is_divided = True

    def __call__(self, texts: Sequence[str], device: torch.device) -> Features:
        characters = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5)).build_analyzer()
        words = HashingVectorizer().build_analyzer()

        of_word = lru_cache(2**16)(characters)  # no n-gram crosses a space, and words repeat

        def pieces(text: str) -> set[str]:
            return set(words(text[OPENING:MAX_CHARACTERS])).union(*map(of_word, text[:OPENING].split()))

        hasher = HashingVectorizer(analyzer=pieces, n_features=BUCKETS, alternate_sign=False, norm=None, dtype="f4")
        counts = hasher.transform(texts)
        return Features({"ngrams": Sequences.of(counts.indices, counts.indptr)})
