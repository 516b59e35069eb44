"""A stream's posts as its members read them, and as its journal stores them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from datamodules.columns import Ragged
from datamodules.features.encoder import Encoding
from lightning_modules.layers.text_scaling import ngrams_of
from lightning_modules.stream_detector import pooled_by
from rumorsift_core.links import without_links
from rumorsift_core.run.journal import StoredFeatures


class Features(NamedTuple):
    """N texts as the members read them: with ``[N, V, D]`` float16 vectors and each one's n-gram buckets."""

    texts: Sequence[str]
    pooled: Tensor
    ngrams: Ragged


def featurize(encodings: Sequence[Encoding], texts: Sequence[str]) -> Features:
    """Return the features of a few texts."""
    texts = [without_links(text) for text in texts]
    return Features(texts, pooled_by(encodings, texts), ngrams_of(texts))


def as_stored(features: Features) -> list[StoredFeatures]:
    """Return each post's features as the journal takes them."""
    posts = zip(features.texts, features.pooled, features.ngrams.split(), strict=True)
    return [StoredFeatures(text, pooled.numpy(), ngrams.int().numpy()) for text, pooled, ngrams in posts]


def from_stored(posts: Sequence[StoredFeatures]) -> Features:
    """Join the features that the journal gave."""
    pooled = torch.from_numpy(np.stack([post.pooled for post in posts]))
    buckets = torch.from_numpy(np.concatenate([post.ngrams for post in posts]))
    lengths = torch.tensor([len(post.ngrams) for post in posts])
    return Features([post.text for post in posts], pooled, Ragged(buckets, lengths))
