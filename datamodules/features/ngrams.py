"""A text's exact wording, which has the names, numbers and hashtags that an encoder blurs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.feature_extraction.text import HashingVectorizer

from datamodules.batches import Features, Sequences

BUCKETS = 2**16
# Past a post's length, words tell as much as character n-grams and are a tenth as many.
OPENING, MAX_CHARACTERS = 300, 20_000


@dataclass(frozen=True)
class Ngrams:
    """The distinct character 2- to 5-grams of each text's opening and the words of its rest, as sorted buckets.

    Hashing needs no vocabulary, so no text has a say in another's features.
    """

    def __call__(self, texts: Sequence[str], device: torch.device) -> Features:
        characters = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5)).build_analyzer()
        words = HashingVectorizer().build_analyzer()

        def pieces(text: str) -> list[str]:
            return characters(text[:OPENING]) + words(text[OPENING:MAX_CHARACTERS])

        counts = HashingVectorizer(analyzer=pieces, n_features=BUCKETS, alternate_sign=False, norm=None).transform(
            texts
        )
        buckets = torch.from_numpy(counts.indices).split(np.diff(counts.indptr).tolist())
        return Features({"ngrams": Sequences(buckets)})
