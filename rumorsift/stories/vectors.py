"""Posts as vectors whose product says how alike their claims are. No label has a part in them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize

from datamodules.batches import Featurizer
from datamodules.columns import Lot, joined, with_lot
from datamodules.features.extraction import Extractor
from datamodules.features.ngrams import BUCKETS, Ngrams
from datamodules.features.reader import Reader
from datamodules.ranks import Ranks
from lightning_modules.layers.encoder import DEPTHS, TextEncoder
from lightning_modules.layers.kernel import wording_matrix
from lightning_modules.layers.scaling import TfIdf
from rumorsift.store.facts import StoryEncoder
from rumorsift.stories.floods import places_in_floods

SKETCH, SKETCH_ALONE, SKETCH_ENTRIES = 768, 2048, 4
"""The width to which the wording is projected, beside an encoder and without one, and the entries of each n-gram."""
MAX_OBSERVED, CHUNK = 20_000, 2048
PRIOR_POSTS = 5
"""The centre is shrunk as if by this many more posts, or a handful that agree would be left with nothing in common."""
FLOOD_WORDINGS = 10
"""A flood of near copies has one meaning, but it takes this many to show the words that people put around a claim."""


class PostVectors(Reader):
    """Holds the features of a growing list of posts, which are those that the models have cached."""

    def __init__(self, settings: StoryEncoder, device: torch.device) -> None:
        name, revision, max_length, precision = (
            settings.name,
            settings.revision,
            settings.max_length,
            settings.precision,
        )
        self.encoder = name and TextEncoder(name, revision, DEPTHS, max_length=max_length, precision=precision).frozen
        self._device, self._extractor = device, Extractor(keep_encoders=True)
        self._queries = Extractor(store=False, keep_encoders=True)
        self._projection = _projection(SKETCH if name else SKETCH_ALONE)
        self.clear()

    @property
    def featurizers(self) -> list[Featurizer]:
        return [Ngrams(), *([self.encoder] if self.encoder else [])]

    def clear(self) -> None:
        self.count, self._parts = 0, list[Lot]()

    def extend(self, texts: Sequence[str]) -> None:
        self._parts = with_lot(self._parts, (len(texts), self._extractor(self, texts, self._device, Ranks()).columns))
        self._columns: Mapping[str, Any] = joined(self._parts)
        self.count += len(texts)

    def observe(self, texts: Sequence[str]) -> None:
        """Learn what the posts so far, whose texts these are, have in common: that tells no story from another."""
        step = self.count // MAX_OBSERVED + 1
        sample = torch.arange(self.count)[::step]
        places = torch.from_numpy(places_in_floods(texts[::step]))
        self._tfidf = TfIdf(BUCKETS)
        self._tfidf.fit(self._columns["ngrams"][rows] for rows in sample[places < FLOOD_WORDINGS].split(CHUNK))
        if self.encoder:
            distinct = sample[places == 0]
            mean = sum(_meaning(self._columns, rows).sum(axis=0) for rows in distinct.split(CHUNK)) / len(distinct)
            self._centre = mean * self.count / (self.count + PRIOR_POSTS)

    def __getitem__(self, places: np.ndarray) -> np.ndarray:
        """Return ``[B, D]`` vectors of length 1, half of each for the meaning and half for the wording."""
        rows = torch.tensor(places)
        # A random projection keeps the cosines, and makes a story's mean as small as one post's vector.
        wording = normalize((wording_matrix(self._columns["ngrams"][rows], self._tfidf) @ self._projection).toarray())
        if not self.encoder:
            return wording
        return np.hstack([normalize(_meaning(self._columns, rows) - self._centre), wording]) / np.float32(2**0.5)

    def cosines(self, words: str) -> np.ndarray:
        """Return how near each post is in meaning to some words, ``[N]``."""
        columns, count = self._columns, self.count
        [query] = _meaning(self._queries(self, [words], self._device, Ranks()).columns, torch.arange(1))
        return np.concatenate([_meaning(columns, rows) @ query for rows in torch.arange(count).split(CHUNK)])


def _meaning(columns: Mapping[str, Any], rows: torch.Tensor) -> np.ndarray:
    return normalize(columns["pooled"][rows][:, -1].float().numpy())


def _projection(width: int) -> sparse.csr_array:
    random, count = np.random.default_rng(0), BUCKETS * SKETCH_ENTRIES
    signs, columns = random.choice(np.array([-1, 1], "f4"), count), random.integers(width, size=count, dtype=np.int32)
    return sparse.csr_array((signs, columns, np.arange(0, count + 1, SKETCH_ENTRIES, dtype=np.int32)), (BUCKETS, width))
