"""Running a model's featurizers on texts."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, partial

import torch

from datamodules.batches import Column, Features, Featurizer
from datamodules.columns import Strings, merged
from datamodules.features.cache import mapped_files
from datamodules.features.checking import features_by, name_of, require_featurizers, require_separate_rows
from datamodules.features.encoder import Encoding, FrozenEncoder
from datamodules.features.reader import Reader
from datamodules.memo import Memo
from datamodules.ranks import Ranks
from rumorsift_core.errors import require
from rumorsift_core.links import without_links

MIN_CHECKED = 100
"""A featurizer is checked on a pool of at least this many posts, and not again on new ones."""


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
        self,
        reader: Reader,
        texts: Sequence[str],
        device: torch.device,
        ranks: Ranks,
        name: Hashable = None,
        ids: Iterable[str | None] | None = None,
    ) -> Features:
        """Return the features of all the texts. With a ``name`` for those, a repeat of the call costs nothing."""
        columns: dict[str, Column] = {}
        notes: tuple[str, ...] = ()
        if reader.uses_ids:
            if ids is None:
                ids = [None] * len(texts)
            columns["id"] = Strings(list(ids))
        featurizers = reader.featurizers
        require_featurizers(featurizers, type(reader).__name__)
        as_read = cache(partial(_as_read, texts, reader.keep_links))
        is_checked = name is not None and len(texts) >= MIN_CHECKED
        for place, featurizer in enumerate(featurizers):
            if isinstance(featurizer, FrozenEncoder):
                featurizer = featurizer.within(reader.arithmetic)
            make = partial(self._extract, featurizer, as_read, device, ranks, is_checked)
            identity = _identity(featurizer, reader)
            if name is None or identity is None:
                features = make()
            else:
                kind = (place, type(featurizer))
                key = (identity, reader.keep_links, name, cache_state(ranks))
                features = self.memo.get(kind, key, make)
            repeated = ", ".join(features.columns.keys() & columns.keys() - {"text"})
            require(not repeated, f"The featurizer {name_of(featurizer)} gives {repeated}, as an earlier one does")
            columns |= features.columns
            notes += features.notes
        return Features(columns, notes)

    def _extract(
        self,
        featurizer: Featurizer,
        as_read: Callable[[], Sequence[str]],
        device: torch.device,
        ranks: Ranks,
        is_checked: bool,
    ) -> Features:
        texts = as_read()
        if isinstance(featurizer, FrozenEncoder):
            return self._encode(featurizer, texts, device, ranks)
        is_divided = getattr(featurizer, "is_divided", False)  # its promise to treat each text by itself
        if is_divided and ranks.size > 1 and texts:
            return _extract_in_parts(featurizer, texts, device, ranks)
        features = ranks.together(lambda: features_by(featurizer, texts, device))
        if is_checked and not is_divided:
            ranks.together(lambda: require_separate_rows(featurizer, texts, features, device))
        return features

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


def _as_read(texts: Sequence[str], keep_links: bool) -> Sequence[str]:
    if keep_links:
        return texts
    return [without_links(text) for text in texts]


def _identity(featurizer: Featurizer, reader: Reader) -> object:
    """Return what is equal only where the features are, or None if nothing is known to be.

    A frozen dataclass has all of its state in its fields. Any other featurizer may equal one that gives other features,
    or read what has changed since, so its work serves one start of one reader.
    """
    declared = vars(type(featurizer)).get("__dataclass_params__")  # a subclass's own attributes are not compared
    if not (declared and declared.frozen):
        return reader.start_id
    try:
        hash(featurizer)
    except TypeError:  # it holds a list or an array, which can change
        return reader.start_id
    return featurizer


def _encode_share(encoding: Encoding, texts: Sequence[str], ranks: Ranks) -> None:
    distinct_texts = sorted(set(texts), key=lambda text: (len(text), text))
    share = distinct_texts[ranks.rank :: ranks.size]
    if share:
        encoding(share)


def _extract_in_parts(featurizer: Featurizer, texts: Sequence[str], device: torch.device, ranks: Ranks) -> Features:
    """Have each rank take a stretch of the texts."""
    parts = ranks.on_parts(len(texts), lambda rows: features_by(featurizer, texts[rows.start : rows.stop], device))
    _, columns = merged([(size, features.columns) for size, features in parts])
    _, first_features = parts[0]
    return Features(columns, first_features.notes)
