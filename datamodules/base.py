"""What every corpus has in common: a split, labels, features and the four dataloaders."""

import bisect
import inspect
import uuid
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import pandas as pd
import pyarrow as pa
import torch
from pytorch_lightning import LightningDataModule
from pytorch_lightning.utilities import rank_zero_warn
from pytorch_lightning.utilities.parsing import collect_init_args
from torch import Tensor
from torch.utils.data import DataLoader

from datamodules.batches import UNLABELLED, Batches, Column, Features, Share, time_column
from datamodules.columns import Lot, joined, with_lot
from datamodules.features.extraction import Extractor
from datamodules.features.reader import Reader
from datamodules.randomness import derive_seed, global_seed
from datamodules.ranks import Ranks
from datamodules.rows_by_id import RowsById
from rumorsift_core.day_order import DayOrder
from rumorsift_core.errors import require
from rumorsift_core.language import ENGLISH
from rumorsift_core.posts import Corpus, digest, find_event
from rumorsift_core.splits import TEST, VALIDATION, Split, SplitName, place_in_order, random_order, split_posts
from rumorsift_core.storage import absolute
from rumorsift_core.tables.times import parse_times, read_times

PLAIN_TEXT = Reader()
REPACK_EVERY = 1024


class PostsDataModule(LightningDataModule, ABC):
    """The base class of corpora. It holds a target event, and source events that a model may learn from first.

    Args:
        target: The event to detect misinformation in. All others are the source.
        split: Whether the test posts are drawn at random, within each class, or are the event's last.
        test: The share of the event held out for scoring.
        validation: The share held out for early stopping. Its labels are not counted in the budget.
    """

    classes: tuple[str, ...]
    """The label names, in the order of a model's outputs."""
    positive: str | None = None
    """The class that is misinformation."""
    title = "Posts"
    """The corpus's name in reports."""
    language = ENGLISH
    """The posts' ISO 639-1 code, or ``mixed``."""
    path: str | None = None
    """Where the user says that the corpus is."""

    follows_seed = True
    """Whether each new run takes its ``seed`` from ``seed_everything``."""

    posts: pd.DataFrame
    """Every post's ``text``, ``domain`` and ``time``, by id, once the corpus is loaded."""
    labels: dict[str, str]
    """The labels that the dataloaders give, by id."""
    split: Split
    domains: list[str]
    is_live = False
    """Whether posts with times have joined since the first label. Batches then have ``time``, which a post may lack."""

    def __init__(self, target: str, split: SplitName = "random", test: float = 0.2, validation: float = 0.0) -> None:
        super().__init__()
        require(0 < test < 1, f"data.test is a share between 0 and 1, not {test}")
        require(0 <= validation < 1 - test, f"data.validation is a share from 0 to below {1 - test:g}")
        frame: Any = inspect.currentframe()
        self.settings: dict[str, Any] = collect_init_args(frame, [], classes=(type(self),))[-1]
        """The arguments that it was made with."""
        self.target, self.split_name, self.test_share, self.validation_share = target, split, test, validation
        self._notes: Sequence[str] = ()
        self.ranks, self.extractor = Ranks(), Extractor()
        self._divided: tuple[bool, int] | None = None
        self._is_own_split = False

    @abstractmethod
    def read(self, with_source: bool) -> Corpus:
        """Read the corpus. The source may be left out unless asked for."""

    def history(self) -> Corpus:
        """Return every event's posts, with only what was known about each when it was posted."""
        return self.read(with_source=True)

    @cached_property
    def seed(self) -> int:
        """What the split, and all other randomness of a run, derive from."""
        return global_seed()

    @property
    def exact_settings(self) -> dict[str, Any]:
        """The exact values of settings that a user may abbreviate or leave open."""
        return {"target": self.target, "path": absolute(self.path)}

    @property
    def notes(self) -> list[str]:
        """Messages for the user about how the posts were read."""
        return list(self._notes)

    @property
    def paths(self) -> list[str | None]:
        """The files that it reads."""
        return [self.path]

    @property
    def display_name(self) -> str:
        """The corpus, its target and its split, in words, once it is loaded."""
        split = "fixed" if self.has_fixed_test else self.split_name
        return f"{self.title}, {self.target}" + (f", {split} split" if self.split.test else "")

    def checksums(self, with_times: bool) -> dict[str, str]:
        """Return checksums that identify these posts and labels."""
        return self.digests | ({"time": digest(self.times().to_frame())} if with_times else {})

    def prepare_data(self) -> None:
        self.load(self._reader.uses_source)  # reading downloads whatever is missing

    def setup(self, stage: str | None = None) -> None:
        self.ranks = Ranks.of(self.trainer) if self.trainer else Ranks()
        self.load(self._reader.uses_source)

    def train_dataloader(self) -> DataLoader:
        """The pool's labelled posts, and whichever others the model asks for."""
        reader = self._prepared_reader()
        ids = self._taught * reader.target_repeats + (self.split.source if reader.trains_on_source else [])
        require(self._taught, "No post has a label yet, so there is nothing to fit: use an ActiveLearner")
        return self.training_batches(reader, ids, [id_ for id_ in self.split.pool if id_ not in self.labels]).loader()

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        """The validation posts. Every rank scores them all, so that all agree on stopping early."""
        if not self.split.validation:
            if self.trainer and self.trainer.state.fn == "fit":
                warnings.filterwarnings("ignore", "Total length of `list` across ranks is zero")  # which is meant
                return []
            rank_zero_warn("No posts are held out for validation: give the DataModule a share such as validation=0.1.")
        return self._scoring_loader(self.split.validation, self.labels)

    def test_dataloader(self) -> DataLoader:
        """The test posts."""
        require(self.split.test, f"{self.title} has no test posts, as it lacks labels: give some as test_path")
        return self._scoring_loader(self.split.test, self.labels)

    def predict_dataloader(self) -> DataLoader:
        """The posts of ``predict_ids``, in that order and without their labels."""
        return self._scoring_loader(self.predict_ids, None)

    @property
    def predict_ids(self) -> list[str]:
        """The test posts, and then the pool's posts that have no label."""
        return self.split.test + sorted(id_ for id_ in self.split.pool if id_ not in self.labels)

    def take_seed(self) -> int:
        """Return the seed for a new run. It holds until the next one, so a fitted model's test posts stay the same."""
        if self.follows_seed:
            self.seed = global_seed()
        return self.seed

    def load(self, with_source: bool, is_new_run: bool = False) -> None:
        """Read and split the corpus, unless that has been done. A new run drops any posts that a learner gave it."""
        if is_new_run:
            self.take_seed()
        if self._divided != (with_source, self.seed) or (is_new_run and not self._is_own_split):
            posts, self._notes = self._read_once(with_source)
            self.divide(posts, with_source)

    def divide(self, posts: pd.DataFrame, with_source: bool, draw: bool = True) -> None:
        """Take these posts. With ``draw``, and a label for each of the target's, draw any test and validation posts."""
        events = sorted({*posts["domain"].unique(), *([] if draw and len(posts) else [self.target])})
        self.target = find_event(self.target, events)
        posts = posts if "split" in posts else posts.assign(split="")
        target = posts[posts["domain"].eq(self.target)]
        posts, self.domains = (posts, events) if with_source else (target, [self.target])
        is_source = posts["domain"].ne(self.target).to_numpy()
        source = sorted(posts.index[is_source].tolist())
        self.is_labelled = draw and len(target) > 0 and bool(target["label"].ne("").all())
        """Whether every post has its label, so that a simulation can answer."""
        shares = (self.test_share, self.validation_share) if self.is_labelled else (0, 0)
        order = random_order(ids := posts.index.tolist(), self.seed)
        order = order[is_source[order].argsort(kind="stable")]
        mixed = posts.filter(["label", "time", "split"]).iloc[order]
        # Every round goes through the ids in this order. Made in it, they are read straight through memory.
        mixed = mixed.set_axis(mixed.index.astype(object))
        self.split = split_posts(mixed.iloc[: len(target)], source, self.split_name, *shares)
        self.has_fixed_test = bool(target["split"].eq(TEST).any())

        identifying = target[["text", "label"]]
        if target["split"].isin([TEST, VALIDATION]).any():
            identifying = identifying.assign(split=target["split"])
        elif self.split_name == "chronological":
            identifying = identifying.assign(test=target.index.isin(self.split.test))
        self.digests = {"target": digest(identifying)} if self.is_labelled else {}
        if source:
            self.digests["source"] = digest(posts.loc[source, ["text", "label", "domain"]])

        self.posts = posts.reindex(columns=["text", "domain", "time"], fill_value="")
        self._rows = RowsById(mixed.index.tolist(), order)
        self._domain = torch.tensor(pd.Index(self.domains).get_indexer(posts["domain"]))
        labels = posts["label"].astype("category").tolist()  # one string for each class
        self.labels = {id_: label for id_, label in zip(ids, labels, strict=True) if label}
        self._taught = self.split.pool if self.is_labelled else [id_ for id_ in self.split.pool if id_ in self.labels]
        self._divided, self._is_own_split = (with_source, self.seed), draw
        self._name = repr(self.digests) if self.is_labelled else uuid.uuid4()
        self._prepared: tuple[object, list[Lot]] = (None, [])
        self.is_live, self._times, self._day_order = False, time_column([]), DayOrder()
        self.columns: Mapping[str, Column] = {}

    def extend(self, posts: pd.DataFrame) -> None:
        """Add unlabelled posts to the pool. Only they will need features."""
        pool = self.split.pool.copy()
        self._rows.extend(ids := posts.index.tolist())
        for id_ in ids:
            bisect.insort(pool, id_, key=partial(place_in_order, self.seed))
        self.posts = pd.concat([self.posts, posts[["text", "time"]].assign(domain=self.target)])
        if len(self.posts) % REPACK_EVERY < len(posts):  # each addition leaves a chunk, and they slow every later one
            self.posts = pa.Table.from_pandas(self.posts).combine_chunks().to_pandas()
        self._domain = torch.cat([self._domain, torch.full((len(posts),), self.domains.index(self.target))])
        self.split, self._name = replace(self.split, pool=pool), uuid.uuid4()

    @contextmanager
    def teaching(self, labels: Mapping[str, str]) -> Iterator[None]:
        """Give the pool these labels alone, and take the test posts' away, for as long as a round lasts."""
        whole = self.labels, self._taught
        given = {id_: self.labels[id_] for id_ in (*self.split.source, *self.split.validation)}
        self.labels, self._taught = given | dict(labels), list(labels)
        try:
            yield
        finally:
            self.labels, self._taught = whole

    def posts_of(self, ids: Sequence[str]) -> pd.DataFrame:
        """Return these ``posts``, in that order. For a whole pool it is quicker than ``loc``."""
        return self.posts.iloc[self._rows[ids].numpy()]

    def times(self) -> pd.Series:
        """Return the target posts' times in seconds, by id."""
        return parse_times(self.posts.loc[self.posts["domain"].eq(self.target), "time"])

    def known_times(self, ids: Sequence[str]) -> Tensor:
        """Return these posts' ``[N]`` times in seconds, with ``NO_TIME`` for any that is missing or unclear."""
        return self._all_times()[self._rows[ids]]

    def featurize(self, reader: Reader, device: torch.device) -> Features:
        """Give every post the features that the reader names, as its ``observe`` reads them."""
        features = self._extract(reader, device, 0)
        self.columns, self._prepared = features.columns, (None, [])
        return features

    def prepare_for(self, reader: Reader, device: torch.device) -> None:
        """Give every post the columns that the reader's fits read. No post is prepared twice."""
        parts = self._prepared[1] if self._prepared[0] == reader.version else []
        if (done := sum(size for size, _ in parts)) < len(self.posts):
            size, columns = len(self.posts) - done, self._extract(reader, device, done).columns
            columns = {**columns, "label": torch.full((size,), UNLABELLED), "domain": self._domain[done:]}
            source = self._rows[self.split.source] - done
            posts = Batches(
                columns, torch.arange(size), reader.scoring_batch_size, source_rows=source, ranks=self.ranks
            )
            parts = with_lot(parts, (size, reader.columns_for(posts, device)))
            self.columns, self._prepared = joined(parts), (reader.version, parts)

    @property
    def unprepared(self) -> int:
        """How many posts the next ``prepare_for`` has to work on."""
        return len(self.posts) - sum(size for size, _ in self._prepared[1])

    def batches(self, ids: Sequence[str], size: int, labels: Mapping[str, str] | None = None) -> Batches:
        """Return batches of the posts ``ids``, in order, with their ``labels`` if those are given."""
        rows, label = self._rows[ids], torch.full((len(self.posts),), UNLABELLED)
        if labels is not None:
            label[rows] = self.class_indices([labels[id_] for id_ in ids])
        times = {"time": self._all_times()} if self.is_live else {}
        return Batches({**self.columns, **times, "label": label, "domain": self._domain}, rows, size)

    def training_batches(self, reader: Reader, ids: Sequence[str], unlabelled: Sequence[str]) -> Batches:
        """Return this rank's part of shuffled batches of the posts ``ids``, topped up with ``unlabelled`` ones."""
        extras = self._rows[unlabelled if reader.unlabelled_per_batch else ()]
        batches = self.batches(ids, reader.batch_size, self.labels)
        batches = replace(batches, shuffle=True, extras=extras, extras_per_batch=reader.unlabelled_per_batch)
        if not reader.shares_training:
            return batches
        return batches.shared(Share(*self.ranks, derive_seed(self.seed, "order", len(ids))))

    def class_indices(self, labels: Sequence[str]) -> Tensor:
        """Return each label's place in ``classes``, ``[N]``."""
        places = {name: place for place, name in enumerate(self.classes)}
        return torch.tensor([places[label] for label in labels], dtype=torch.long)

    @property
    def _reader(self) -> Reader:
        module = self.trainer and self.trainer.lightning_module
        return module if isinstance(module, Reader) else PLAIN_TEXT

    def _prepared_reader(self) -> Reader:
        self.prepare_for(self._reader, self.trainer.strategy.root_device if self.trainer else torch.device("cpu"))
        return self._reader

    def _scoring_loader(self, ids: Sequence[str], labels: Mapping[str, str] | None) -> DataLoader:
        size = self._prepared_reader().scoring_batch_size
        return self.batches(ids, size, labels).loader()

    def _read_once(self, with_source: bool) -> Corpus:
        key = (type(self), repr(self.settings), with_source)
        return self.extractor.memo.get("corpus", key, lambda: self.read(with_source))

    def _extract(self, reader: Reader, device: torch.device, first: int) -> Features:
        texts = self.posts["text"].iloc[first:].tolist()
        columns, notes = self.extractor(reader, texts, device, self.ranks, None if first else self._name)
        if reader.uses_time and self.is_live:
            columns = {**columns, "time": self._all_times()[first:]}
        elif reader.uses_time:
            seconds = self.times().reindex(self.posts.index[first:], fill_value=0)
            columns = {**columns, "time": torch.tensor(seconds.to_numpy()).long()}
        return Features(columns, notes)

    def _all_times(self) -> Tensor:
        if (done := len(self._times)) < len(self.posts):
            seconds, fault = read_times(self.posts["time"].iloc[done:])
            if fault and done:  # the earlier posts may show whether the day or the month comes first
                self._day_order.update(self.posts["time"])
                seconds = read_times(self.posts["time"].iloc[done:], self._day_order.orders)[0]
            self._times = torch.cat([self._times, time_column(seconds.to_numpy())])
        return self._times
