"""What every corpus has in common: a split, features, and the labels that a model may see."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor

from datamodules.batches import UNLABELLED, Batches, Column
from datamodules.errors import require
from datamodules.language import ENGLISH
from datamodules.posts import Corpus, digest, letters
from datamodules.splits import Split, shuffled
from datamodules.tables.times import parse_times

SplitName = Literal["random", "stratified", "chronological"]


class PostsDataModule(LightningDataModule, ABC):
    """Posts from a target event to learn, and from source events to learn from.

    Args:
        target: The event to detect misinformation in. All others are the source.
        split: Whether the test posts are drawn at random, within each class, or are the event's last.
        test: The share of the event held out for scoring.
        validation: The share held out for early stopping. Its labels are not counted in the budget.
    """

    classes: tuple[str, ...]
    """The label names, in the order of a model's outputs."""
    positive: str | None
    """The class that is misinformation."""
    title: str
    """The corpus's name in reports."""
    language = ENGLISH
    """The posts' ISO 639-1 code, or ``mixed``."""
    path: str | None = None
    """Where the user says that the corpus is."""

    def __init__(self, target: str, split: SplitName = "random", test: float = 0.2, validation: float = 0.0) -> None:
        super().__init__()
        require(0 < test < 1, f"data.test is a share between 0 and 1, not {test}")
        require(0 <= validation < 1 - test, f"data.validation is a share from 0 to below {1 - test:g}")
        self.target = target
        self.split_name = split
        self.test_share = test
        self.validation_share = validation
        self.columns: Mapping[str, Column] = {}

    @abstractmethod
    def read(self, with_source: bool) -> Corpus:
        """Read the corpus. The source may be left out unless asked for."""

    def divide(self, posts: pd.DataFrame, seed: int, with_source: bool, hold_out: bool = True) -> dict[str, str]:
        """Split the corpus. Return the labels of the pool and test posts, and keep no copy of them.

        With a label missing, or without ``hold_out``, there are no test posts and every label is given.
        """
        events = sorted(posts["domain"].unique())
        self.target = find_event(self.target, events)
        target = posts[posts["domain"].eq(self.target)]
        posts = posts if with_source else target
        source = posts.index.difference(target.index).tolist()
        self.domains = events if with_source else [self.target]
        if hold_out and target["label"].ne("").all():
            self.split = self._split(target, source, seed)
            given = self.split.validation
        else:
            self.split = Split(source, shuffled(target.index.tolist(), seed), [], [])
            given = target.index[target["label"].ne("")].tolist()

        identifying = target[["text", "label"]]
        if self.split_name == "chronological":
            identifying = identifying.assign(test=target.index.isin(self.split.test))
        self.digests = {"target": digest(identifying)}
        if source:
            self.digests["source"] = digest(posts.loc[source, ["text", "label", "domain"]])

        self.posts = posts.drop(columns="label")
        self._rows = {id_: row for row, id_ in enumerate(posts.index.tolist())}
        self._domain = torch.tensor(pd.Index(self.domains).get_indexer(posts["domain"]))
        labels = dict(zip(self._rows, posts["label"].tolist(), strict=True))
        self.given_labels = {id_: labels.pop(id_) for id_ in source + given}
        return labels if self.split.test else {}

    def batches(
        self,
        ids: Sequence[str],
        size: int,
        labels: Mapping[str, str] | None = None,
        shuffle: bool = False,
        unlabelled: Sequence[str] = (),
        unlabelled_per_batch: int = 0,
    ) -> Batches:
        """Return batches of the posts ``ids`` with their ``labels``, topped up with ``unlabelled`` posts."""
        rows = self._rows_of(ids)
        label = torch.full((len(self.posts),), UNLABELLED)
        if labels is not None:
            label[rows] = self.class_indices([labels[id_] for id_ in ids])
        columns = {**self.columns, "label": label, "domain": self._domain}
        extras = self._rows_of(unlabelled if unlabelled_per_batch else ())
        return Batches(columns, rows, size, shuffle, extras, unlabelled_per_batch)

    def history(self) -> Corpus:
        """Return every event's posts, each with no more than was known of it at its own time."""
        return self.read(with_source=True)

    def times(self) -> pd.Series:
        """Return the target posts' times in seconds, by id."""
        return parse_times(self.posts.loc[self.posts["domain"].eq(self.target), "time"])

    @property
    def exact_settings(self) -> dict[str, Any]:
        """The settings that may be written loosely, as they were understood."""
        return {"target": self.target, "path": self.path and str(Path(self.path).expanduser().absolute())}

    def class_indices(self, labels: Sequence[str]) -> Tensor:
        """Return each label's place in ``classes``, ``[N]``."""
        places = {name: place for place, name in enumerate(self.classes)}
        return torch.tensor([places[label] for label in labels], dtype=torch.long)

    def _rows_of(self, ids: Sequence[str]) -> Tensor:
        return torch.tensor([self._rows[id_] for id_ in ids], dtype=torch.long)

    def _split(self, target: pd.DataFrame, source: list[str], seed: int) -> Split:
        order = shuffled(target.index.tolist(), seed)
        tests, validations = (round(share * len(target)) for share in (self.test_share, self.validation_share))
        require(
            0 < tests < len(target) - validations and (validations or not self.validation_share),
            f"{self.target} has {len(target)} posts, too few to split",
        )
        if self.split_name == "chronological":
            test = set(parse_times(target["time"]).sort_values(kind="stable").index[-tests:])
        elif self.split_name == "stratified":
            # Each class gives up its first posts in turn, at a pace that is its share of the event.
            by_class = target.loc[order].groupby("label")["label"]
            progress = (by_class.cumcount() + 0.5) / by_class.transform("size")
            test = set(progress.sort_values(kind="stable").index[:tests])
        else:
            test = set(order[:tests])
        rest = [id_ for id_ in order if id_ not in test]
        pool, validation = rest[: len(rest) - validations], rest[len(rest) - validations :]
        return Split(source, pool, validation, sorted(test))


def find_event(name: str, events: Sequence[str]) -> str:
    """Return the event that ``name`` is, or begins, so that ``Germanwings`` finds ``germanwings-crash``."""
    matches = [event for event in events if letters(event) == letters(name)]
    matches = matches or [event for event in events if letters(name) and letters(event).startswith(letters(name))]
    require(len(matches) == 1, f"The target {name!r} is not one of the events: {', '.join(events[:20])}")
    return matches[0]
