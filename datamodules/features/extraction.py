"""Running a model's featurizers on texts."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

import torch

from datamodules.batches import Column, Features, Featurizer
from datamodules.columns import merged
from datamodules.features.cache import mapped_files
from datamodules.features.encoder import Encoding, FrozenEncoder
from datamodules.features.reader import Reader
from datamodules.memo import Memo
from datamodules.ranks import Ranks
from rumorsift_core.links import without_links


class Extractor:
    """Makes a reader's columns, and keeps what the next call can use again.

    Args:
        store: Whether newly encoded texts go into the feature cache.
        keep_encoders: Whether an encoder's weights stay loaded, because more texts will come.
    """

    def __init__(self, store: bool = True, keep_encoders: bool = False) -> None:
        self.store = store
        self.keep_encoders = keep_encoders
        self.progress: Callable[[float], None] | None = None
        """Told the share of the new texts that has been encoded."""
        self.memo = Memo()
        self._encodings: dict[tuple[FrozenEncoder, torch.device], Encoding] = {}

    def __call__(
        self, reader: Reader, texts: Sequence[str], device: torch.device, ranks: Ranks, name: Hashable = None
    ) -> Features:
        """Return the features of all the texts. With a ``name`` for those, a repeat of the call costs nothing."""
        columns: dict[str, Column] = {}
        notes: tuple[str, ...] = ()
        for place, featurizer in enumerate(reader.featurizers):
            if isinstance(featurizer, FrozenEncoder):
                featurizer = featurizer.within(reader.arithmetic)
            make = partial(self._extract, featurizer, texts, reader.keep_links, device, ranks)
            if name is None:
                features = make()
            else:
                kind = (place, type(featurizer))
                key = (featurizer, reader.keep_links, name, cache_state(ranks))
                features = self.memo.get(kind, key, make)
            columns |= features.columns
            notes += features.notes
        return Features(columns, notes)

    def _extract(
        self, featurizer: Featurizer, texts: Sequence[str], keep_links: bool, device: torch.device, ranks: Ranks
    ) -> Features:
        if not keep_links:
            texts = [without_links(text) for text in texts]
        if isinstance(featurizer, FrozenEncoder):
            return self._encode(featurizer, texts, device, ranks)
        if ranks.size > 1 and texts and getattr(featurizer, "is_divided", False):
            return _extract_in_parts(featurizer, texts, device, ranks)
        return ranks.together(lambda: featurizer(texts, device))

    def _encode(self, encoder: FrozenEncoder, texts: Sequence[str], device: torch.device, ranks: Ranks) -> Features:
        encoding = self._encodings.get((encoder, device))
        if encoding is None:
            encoding = Encoding(encoder, device, self.store)
        encoding.progress = self.progress
        if self.keep_encoders:
            self._encodings[encoder, device] = encoding
        if ranks.size > 1 and encoder.token_layer != "ids":  # they divide the texts, and meet in the cache
            ranks.together(lambda: _encode_share(encoding, texts, ranks))
        return ranks.together(lambda: encoding(texts))


def cache_state(ranks: Ranks) -> int:
    """Return a number that changes when a cache file is damaged under the columns that read it. Make those anew."""
    if ranks.size > 1:  # a rank that made its columns anew alone would wait for the others for ever
        return 0
    return mapped_files.count_changed()


def _encode_share(encoding: Encoding, texts: Sequence[str], ranks: Ranks) -> None:
    distinct_texts = sorted(set(texts), key=lambda text: (len(text), text))
    share = distinct_texts[ranks.rank :: ranks.size]
    if share:
        encoding(share)


def _extract_in_parts(featurizer: Featurizer, texts: Sequence[str], device: torch.device, ranks: Ranks) -> Features:
    """Have each rank take a stretch of the texts."""
    parts = ranks.on_parts(len(texts), lambda rows: featurizer(texts[rows.start : rows.stop], device))
    _, columns = merged([(size, features.columns) for size, features in parts])
    _, first_features = parts[0]
    return Features(columns, first_features.notes)
