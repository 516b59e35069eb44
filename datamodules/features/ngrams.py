"""Character n-grams, which catch the names, numbers and hashtags that an encoder blurs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.feature_extraction.text import HashingVectorizer

from datamodules.batches import Features, Sequences

BUCKETS = 2**16
MAX_CHARACTERS = 2000


@dataclass(frozen=True)
class CharacterNgrams:
    """The distinct 2- to 5-grams within each text's words, as sorted bucket numbers.

    Hashing needs no vocabulary, so no text has a say in another's features.
    """

    def __call__(self, texts: Sequence[str], device: torch.device) -> Features:
        hasher = HashingVectorizer(
            analyzer="char_wb", ngram_range=(2, 5), n_features=BUCKETS, alternate_sign=False, norm=None
        )
        counts = hasher.transform(text[:MAX_CHARACTERS] for text in texts)
        buckets = torch.from_numpy(counts.indices).split(np.diff(counts.indptr).tolist())
        return Features({"ngrams": Sequences(buckets)})
