"""What models see of a snapshot: its features and batches, and none of its hidden labels."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from datamodules.batches import UNLABELLED, Batches, Column, Features, Share, time_column
from datamodules.columns import Lot, joined, with_lot
from datamodules.features.extraction import Extractor, cache_state
from datamodules.features.reader import Reader
from datamodules.randomness import derive_seed
from datamodules.ranks import Ranks
from datamodules.rows_by_id import RowsById
from rumorsift_core.advice import Advice
from rumorsift_core.day_order import DayOrder
from rumorsift_core.snapshot import Snapshot
from rumorsift_core.tables.times import parse_times, read_times


class View:
    """It changes no post, and only remembers what it has computed of them.

    Args:
        snapshot: The posts.
        extractor: What computes their features.
        naming_rows: A context in which a faulty time is reported by its place in the user's file.

    Attributes:
        posts: Every post's ``text``, ``domain`` and ``time``, by id.
        labels: Those of the source and of the validation posts.
        columns: The features that its batches hold.
        advice: What its batches hold as ``advice``, ``[B, A, C]``, if there is any.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        extractor: Extractor,
        naming_rows: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self.origin = snapshot.origin
        self.seed = snapshot.seed
        self.digests = snapshot.digests
        self.labels = snapshot.without_hidden_labels().labels
        self.columns: Mapping[str, Column] = {}
        self._extractor = extractor
        self._naming_rows = naming_rows
        self._rows = RowsById(list(snapshot.shuffled_ids), snapshot.shuffled_rows)
        self._domain = torch.arange(0)
        self._times = time_column([])
        self._day_order = DayOrder()
        self._prepared: list[Lot] = []
        self._prepared_basis: object = None
        self.advice = snapshot.advice
        self._take(snapshot)

    def extend(self, snapshot: Snapshot) -> None:
        """Go on with a later snapshot of the same ``origin``. Only the posts that it has gained will need features."""
        self._rows.extend(snapshot.shuffled_ids[len(self.posts) :])
        self._take(snapshot)

    def advise(self, advice: Advice) -> None:
        """Serve this advice from now on."""
        if advice is not self.advice:
            self.advice = advice
            self._take(self.snapshot)

    def advised_pool(self) -> list[str]:
        """Return the pool's posts that have any advice, in its order."""
        is_advised = self._advice_column()[self._rows[self.split.pool], :, 0].isfinite().any(dim=1)
        return list(compress(self.split.pool, is_advised.tolist()))

    @property
    def unprepared(self) -> int:
        """How many posts the next ``prepare_for`` has to work on."""
        return len(self.posts) - sum(size for size, _ in self._prepared)

    def texts(self, ids: Sequence[str]) -> list[str]:
        return self.posts["text"].iloc[self._rows[ids].numpy()].tolist()

    def times(self) -> pd.Series:
        """Return the target posts' times in seconds, by id. Each must have one."""
        with self._naming_rows():
            return parse_times(self.posts.loc[self.posts["domain"].eq(self.task.target), "time"])

    def known_times(self, ids: Sequence[str]) -> Tensor:
        """Return these posts' ``[N]`` times in seconds, with ``NO_TIME`` for any that is missing or unclear."""
        return self._all_times()[self._rows[ids]]

    def featurize(self, reader: Reader, device: torch.device, ranks: Ranks) -> Features:
        """Give every post the features that the reader names, as its ``observe`` reads them."""
        reader.start_id = uuid.uuid4().hex
        features = self._extract(reader, device, ranks, first=0)
        self.columns = features.columns
        self._prepared = []
        return features

    def prepare_for(self, reader: Reader, device: torch.device, ranks: Ranks) -> None:
        """Give every post the columns that the reader's fits read. No post is prepared twice."""
        basis = (reader.version, cache_state(ranks))
        if basis != self._prepared_basis:
            self._prepared = []
            self._prepared_basis = basis
        size = self.unprepared
        if not size:
            return
        first = len(self.posts) - size
        columns = {
            **self._extract(reader, device, ranks, first).columns,
            "label": torch.full((size,), UNLABELLED),
            "domain": self._domain[first:],
        }
        source_rows = self._rows[self.split.source] - first
        posts = Batches(columns, torch.arange(size), reader.scoring_batch_size, source_rows=source_rows, ranks=ranks)
        self._prepared = with_lot(self._prepared, (size, reader.columns_for(posts, device)))
        self.columns = joined(self._prepared)

    def batches(self, ids: Sequence[str], size: int, labels: Mapping[str, str] | None = None) -> Batches:
        """Return batches of the posts ``ids``, in order, with their ``labels`` if those are given."""
        rows = self._rows[ids]
        label = torch.full((len(self.posts),), UNLABELLED)
        if labels is not None:
            label[rows] = self.class_indices([labels[id_] for id_ in ids])
        columns = dict(self.columns)
        if self.is_live:
            columns["time"] = self._all_times()
        if self.advice:
            columns["advice"] = self._advice_column()
        return Batches(columns | {"label": label, "domain": self._domain}, rows, size)

    def training_batches(
        self, reader: Reader, ids: Sequence[str], labels: Mapping[str, str], unlabelled: Sequence[str], ranks: Ranks
    ) -> Batches:
        """Return this rank's part of shuffled batches of the posts ``ids``, topped up with ``unlabelled`` ones."""
        batches = replace(self.batches(ids, reader.batch_size, labels), shuffle=True)
        if reader.unlabelled_per_batch:
            batches = replace(batches, extras=self._rows[unlabelled], extras_per_batch=reader.unlabelled_per_batch)
        if reader.shares_training:
            batches = batches.shared(Share(ranks.rank, ranks.size, derive_seed(self.seed, "order", len(ids))))
        return batches

    def class_indices(self, labels: Sequence[str]) -> Tensor:
        """Return each label's place among the classes, ``[N]``."""
        places = {name: place for place, name in enumerate(self.task.classes)}
        return torch.tensor([places[label] for label in labels], dtype=torch.long)

    def _take(self, snapshot: Snapshot) -> None:
        self.snapshot = replace(snapshot, labels=self.labels)
        self.posts = snapshot.posts
        self.split = snapshot.split
        self.task = self.advice.added_to(snapshot.task)
        self._advice_tensor: Tensor | None = None
        self.is_live = snapshot.is_live
        new_domains = self.posts["domain"].iloc[len(self._domain) :]
        self._domain = torch.cat([self._domain, torch.tensor(pd.Index(self.task.domains).get_indexer(new_domains))])

    def _extract(self, reader: Reader, device: torch.device, ranks: Ranks, first: int) -> Features:
        """Return the features of the posts from the row ``first`` on."""
        texts = self.posts["text"].iloc[first:].tolist()
        name = None
        if not first:  # those of all the posts are worth keeping for the next run of a sweep
            name = (self.origin, len(texts))
        columns, notes = self._extractor(reader, texts, device, ranks, name, self.posts.index[first:])
        if self.snapshot.vectors:
            columns = {**columns, "pooled": torch.from_numpy(np.stack(self.snapshot.vectors[first:]))[:, None]}
        if reader.uses_time and self.is_live:
            columns = {**columns, "time": self._all_times()[first:]}
        elif reader.uses_time:
            seconds = self.times().reindex(self.posts.index[first:], fill_value=0)
            columns = {**columns, "time": torch.tensor(seconds.to_numpy()).long()}
        return Features(columns, notes)

    def _advice_column(self) -> Tensor:
        if self._advice_tensor is None:
            self._advice_tensor = torch.from_numpy(self.advice.as_array(self.posts.index, self.task))
        return self._advice_tensor

    def _all_times(self) -> Tensor:
        done = len(self._times)
        if done < len(self.posts):
            written = self.posts["time"].iloc[done:]
            seconds, _, fault = read_times(written)
            if fault and done:  # the earlier posts may show whether the day or the month comes first
                self._day_order.update(self.posts["time"])
                seconds = read_times(written, self._day_order.orders).seconds
            self._times = torch.cat([self._times, time_column(seconds.to_numpy())])
        return self._times
