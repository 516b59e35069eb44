"""A text's exact wording, which has the names, numbers and hashtags that an encoder blurs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from scipy.sparse import csr_matrix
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
        hashing = {"n_features": BUCKETS, "alternate_sign": False, "norm": None, "dtype": "f4"}
        # No n-gram crosses a space, and words repeat, so each distinct word is cut up and hashed once.
        places: dict[str, int] = {}
        openings = [[places.setdefault(word, len(places)) for word in text[:OPENING].split()] for text in texts]
        held, starts = np.fromiter(chain.from_iterable(openings), "i4"), np.cumsum([0, *map(len, openings)])
        words = csr_matrix((np.ones(len(held), "f4"), held, starts), (len(texts), len(places) + 1))
        of_words = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **hashing).transform([*places, ""])
        rests = HashingVectorizer(**hashing).transform(text[OPENING:MAX_CHARACTERS] for text in texts)
        counts = words @ of_words + rests
        counts.sort_indices()
        return Features({"ngrams": Sequences.of(counts.indices, counts.indptr)})
