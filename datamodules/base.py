"""What every corpus has in common: a split, labels and the four dataloaders."""

import copy
import inspect
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd
import torch
from pytorch_lightning import LightningDataModule, Trainer
from pytorch_lightning.utilities import rank_zero_warn
from pytorch_lightning.utilities.parsing import collect_init_args
from torch import Tensor
from torch.utils.data import DataLoader

from datamodules.batches import Batches
from datamodules.features.extraction import Extractor
from datamodules.features.reader import Reader
from datamodules.randomness import global_seed
from datamodules.ranks import Ranks
from datamodules.view import View
from rumorsift_core.advice import NO_ADVICE, Advice
from rumorsift_core.errors import require
from rumorsift_core.language import ENGLISH
from rumorsift_core.posts import Corpus, digest, find_event
from rumorsift_core.snapshot import Holdout, Snapshot
from rumorsift_core.splits import Split, SplitName, require_shares
from rumorsift_core.storage import absolute
from rumorsift_core.task import Task

PLAIN_TEXT = Reader()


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
    is_read_once = True
    """Whether its settings alone decide its posts, so that the runs of a sweep can share one reading."""
    naming_rows: Callable[[], AbstractContextManager[None]] = nullcontext

    posts: pd.DataFrame
    """Every post's ``text``, ``domain`` and ``time``, by id, once the corpus is loaded."""
    labels: dict[str, str]
    """The labels that the dataloaders give, by id."""
    split: Split
    snapshot: Snapshot
    view: View

    def __init__(self, target: str, split: SplitName = "random", test: float = 0.2, validation: float = 0.0) -> None:
        super().__init__()
        require_shares(test, validation)
        frame: Any = inspect.currentframe()
        self.settings: dict[str, Any] = collect_init_args(frame, [], classes=(type(self),))[-1]
        """The arguments that it was made with."""
        self.target = target
        self.holdout = Holdout(split, test, validation)
        self.ranks = Ranks()
        self.extractor = Extractor()
        self._notes: Sequence[str] = ()
        self._loaded: tuple[bool, int] | None = None
        self._taught: list[str] | None = None

    @abstractmethod
    def read(self, with_source: bool) -> Corpus:
        """Read the corpus. The source may be left out unless asked for."""

    def read_advice(self) -> Advice:
        """Return any advice that comes with the posts."""
        return NO_ADVICE

    @property
    def has_advice(self) -> bool:
        """Whether any is to come with the posts."""
        return bool(self.read_advice())

    @property
    def has_vectors(self) -> bool:
        """Whether the posts come with vectors of the user's own."""
        return False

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
        name = f"{self.title}, {self.target}"
        if self.snapshot.has_fixed_test:
            return f"{name}, fixed split"
        if self.split.test:
            return f"{name}, {self.holdout.kind} split"
        return name

    @property
    def predict_ids(self) -> list[str]:
        """The test posts, and then the pool's posts that have no label."""
        return self.split.test + sorted(id_ for id_ in self.split.pool if id_ not in self.labels)

    def load(self, with_source: bool, is_new_run: bool = False) -> None:
        """Read and split the corpus, unless that has been done. A new run takes the latest ``seed_everything``."""
        if is_new_run and self.follows_seed:  # it holds until the next, so a fitted model's test posts stay the same
            self.seed = global_seed()
        if self._loaded == (with_source, self.seed):
            return
        if self.is_read_once:
            key = (type(self), repr(self.settings), with_source)
            posts, self._notes = self.extractor.memo.get("corpus", key, lambda: self.read(with_source))
        else:
            posts, self._notes = self.read(with_source)
        with self.naming_rows():
            self.show(_divided(self, posts, with_source).with_advice(self.read_advice()), with_source)

    def show(self, snapshot: Snapshot, with_source: bool) -> None:
        """Serve these posts from now on. The features of those that it served before stay, if they are the same."""
        if self._loaded == (with_source, snapshot.seed) and snapshot.origin == self.view.origin:
            self.view.extend(snapshot)
        else:
            self.view = View(snapshot, self.extractor, self.naming_rows)
        self._loaded = (with_source, snapshot.seed)
        self.snapshot = snapshot
        self.posts = snapshot.posts
        self.split = snapshot.split
        self.labels = snapshot.labels
        self.target = str(snapshot.task.target)

    def checksums(self, with_times: bool) -> dict[str, str]:
        """Return checksums that identify these posts and labels."""
        if with_times:
            return self.snapshot.digests | {"time": digest(self.times().to_frame())}
        return self.snapshot.digests

    def times(self) -> pd.Series:
        """Return the target posts' times in seconds, by id."""
        return self.view.times()

    def batches(self, ids: Sequence[str], size: int, labels: Mapping[str, str] | None = None) -> Batches:
        """Return batches of the posts ``ids``, in order, with their ``labels`` if those are given."""
        return self.view.batches(ids, size, labels)

    def class_indices(self, labels: Sequence[str]) -> Tensor:
        """Return each label's place in ``classes``, ``[N]``."""
        return self.view.class_indices(labels)

    def prepare_data(self) -> None:
        self.load(_reader_of(self.trainer).uses_source)  # reading downloads whatever is missing

    def setup(self, stage: str | None = None) -> None:
        self.ranks = Ranks.of(self.trainer) if self.trainer else Ranks()
        self.load(_reader_of(self.trainer).uses_source)

    def train_dataloader(self) -> DataLoader:
        """The pool's labelled posts, and whichever others the model asks for."""
        reader = _prepared_reader(self)
        taught = self._taught
        if taught is None:
            taught = [id_ for id_ in self.split.pool if id_ in self.labels]
        require(taught, "No post has a label yet, so there is nothing to fit: use an ActiveLearner")
        ids = taught * reader.target_repeats
        if reader.trains_on_source:
            ids += self.split.source
        unlabelled = [id_ for id_ in self.split.pool if id_ not in self.labels]
        return self.view.training_batches(reader, ids, self.labels, unlabelled, self.ranks).loader()

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        """The validation posts. Every rank scores them all, so that all agree on stopping early."""
        if not self.split.validation:
            if self.trainer and self.trainer.state.fn == "fit":
                warnings.filterwarnings("ignore", "Total length of `list` across ranks is zero")  # which is meant
                return []
            rank_zero_warn("No posts are held out for validation: give the DataModule a share such as validation=0.1.")
        return _scoring_loader(self, self.split.validation, self.labels)

    def test_dataloader(self) -> DataLoader:
        """The test posts."""
        require(self.split.test, f"{self.title} has no test posts, as it lacks labels: give some as test_path")
        return _scoring_loader(self, self.split.test, self.labels)

    def predict_dataloader(self) -> DataLoader:
        """The posts of ``predict_ids``, in that order and without their labels."""
        return _scoring_loader(self, self.predict_ids, None)


def detached(data: PostsDataModule) -> Any:
    """Return a copy for one run, which keeps its seed and split. It shares the loaded posts and their features."""
    twin = copy.copy(data)
    twin.follows_seed = False
    return twin


def order_classes(data: PostsDataModule, recorded: Task | None) -> None:
    """Give the loaded posts' classes the order of a run that has the same ones, since its weights are in that."""
    task = data.snapshot.task
    if recorded is None or recorded.classes == task.classes or set(recorded.classes) != set(task.classes):
        return
    assert data._loaded
    with_source, _ = data._loaded
    data._loaded = None  # so that it gets a new view, since other runs may share the old one
    data.classes = tuple(recorded.classes)
    data.show(replace(data.snapshot, task=replace(task, classes=recorded.classes)), with_source)


@contextmanager
def teaching(data: PostsDataModule, view: View, labels: Mapping[str, str]) -> Iterator[None]:
    """Have a DataModule serve a run's posts with these labels alone, for as long as a round lasts."""
    served = {
        "view": view,
        "snapshot": view.snapshot,
        "posts": view.posts,
        "split": view.split,
        "labels": view.labels | dict(labels),
        "_taught": list(labels),
    }
    before = {name: getattr(data, name) for name in served}
    vars(data).update(served)
    try:
        yield
    finally:
        vars(data).update(before)


def _divided(data: PostsDataModule, posts: pd.DataFrame, with_source: bool) -> Snapshot:
    events = sorted(posts["domain"].unique()) or [data.target]
    target = find_event(data.target, events)
    if "split" not in posts:
        posts = posts.assign(split="")
    if not with_source:
        posts = posts[posts["domain"].eq(target)]
        events = [target]
    return Snapshot.of(posts, Task(list(data.classes), data.positive, events, target), data.seed, data.holdout)


def _reader_of(trainer: Trainer | None) -> Reader:
    if trainer and isinstance(trainer.lightning_module, Reader):
        return trainer.lightning_module
    return PLAIN_TEXT


def _prepared_reader(data: PostsDataModule) -> Reader:
    reader = _reader_of(data.trainer)
    device = data.trainer.strategy.root_device if data.trainer else torch.device("cpu")
    data.view.prepare_for(reader, device, data.ranks)
    return reader


def _scoring_loader(data: PostsDataModule, ids: Sequence[str], labels: Mapping[str, str] | None) -> DataLoader:
    return data.batches(ids, _prepared_reader(data).scoring_batch_size, labels).loader()
