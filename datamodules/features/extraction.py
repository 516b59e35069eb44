"""Running a model's featurizers on texts."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

import torch

from datamodules.batches import Column, Features, Featurizer
from datamodules.columns import merged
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
        self.store, self.keep_encoders = store, keep_encoders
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
            key = (featurizer, reader.keep_links, name)
            features = make() if name is None else self.memo.get((place, type(featurizer)), key, make)
            columns |= features.columns
            notes += features.notes
        return Features(columns, notes)

    def _extract(
        self, featurizer: Featurizer, texts: Sequence[str], keep_links: bool, device: torch.device, ranks: Ranks
    ) -> Features:
        texts = texts if keep_links else [without_links(text) for text in texts]
        if ranks.size > 1 and texts and getattr(featurizer, "is_divided", False):
            parts = ranks.on_parts(len(texts), lambda own: featurizer(texts[own.start : own.stop], device))
            return Features(merged([(size, part.columns) for size, part in parts])[1], parts[0][1].notes)
        if not isinstance(featurizer, FrozenEncoder):
            return ranks.together(lambda: featurizer(texts, device))
        encoding = self._encodings.get((featurizer, device)) or Encoding(featurizer, device, self.store)
        encoding.progress = self.progress
        if self.keep_encoders:
            self._encodings[featurizer, device] = encoding
        if ranks.size > 1 and featurizer.token_layer != "ids":  # they divide the texts, and meet in the cache
            own = sorted(set(texts), key=lambda text: (len(text), text))[ranks.rank :: ranks.size]
            ranks.on_each(lambda: bool(own and encoding(own)))
        return ranks.together(lambda: encoding(texts))
