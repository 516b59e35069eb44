"""A user's own table of posts."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import pandas as pd

from datamodules.base import PostsDataModule, detached
from rumorsift_core.advice import Advice
from rumorsift_core.labels import Name, members
from rumorsift_core.language import MIXED, detect_language
from rumorsift_core.positive import names_in
from rumorsift_core.posts import Corpus
from rumorsift_core.reading.contents import WHOLE_TABLE
from rumorsift_core.reading.summary import about_classes
from rumorsift_core.run.table import PostsTable
from rumorsift_core.snapshot import Snapshot
from rumorsift_core.splits import TEST_SHARE, SplitName
from rumorsift_core.tables.times import parse_times

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict
    from numpy.typing import ArrayLike

    Source: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame | Dataset | DatasetDict
    Vectors: TypeAlias = str | PathLike[str] | ArrayLike
else:
    Source = str | list[str]  # the only kinds that a command line or YAML can give
    Vectors = str

Column = str | int | None
"""A column's name, or its number counted from 1."""


class Table(PostsDataModule):
    """Posts from a table or a platform's export, from several, or from a DataFrame or a Hugging Face data set.

    With every post labelled, a run simulates the labelling and scores itself on held-out posts. Otherwise it
    starts from whatever labels there are, and asks a person for more.

    Args:
        path: A file, a list of them, a folder, a zip, or hf://datasets/owner/name. In Python, also the table itself.
        sheet: The workbook's sheet or the data set's split, where several hold posts.
        id: The column of ids, if it is not called id. If there is no such column, ids are made from the texts.
        text: The column of texts, if it has no usual name. Any column may be given by a dotted name, or its number.
        label: The column of labels, if it has no usual name. To ignore the table's labels, give the word none.
        domain: The column of events, if it is not called domain.
        time: The column of times, if it has no usual name.
        classes: The label names, such as fake,real. By default, those in the file.
        positive: The class that is misinformation. Common names for it are recognised. Several, such as
            false,pants-fire, are read as one class.
        target: The event to detect misinformation in, with the others as the source. By default, the whole table.
        language: The posts' ISO 639-1 code, such as en. By default it is detected.
        split: Whether the test posts are drawn at random, within each class, or are the last.
        test: The share held out for scoring, where every post is labelled and no test posts are given.
        validation: The share held out for early stopping, where every post is labelled.
        test_path: A second table with the same columns, whose posts are the test posts. A split column does the same.
        source: Labels from an earlier event, which rank these posts before any has a label. Give a run's folder, or a
            table whose columns of texts and labels have the same names.
        encoding: The encoding of text files, such as cp1251, instead of the guess. A run remembers it.
        author: The column of authors, if it has no usual name. No model reads it.
        url: The column of the posts' addresses, if it has no usual name. No model reads it.
        timezone: The zone of times that state none, or only a name such as IST. Give a place, such as Asia/Kolkata.
        replies: The field that holds a post's replies, if it has no usual name. To leave them out, give the word none.
        advice: The columns that hold imperfect answers, such as a large model's: class names, or the probability of
            the misinformation class. To drop a run's earlier columns, give the word none.
        vectors: A .npy file with a vector for each row of the table, which the kernel detector reads in place of an
            encoder's. In Python, also the array itself. To drop a run's earlier vectors, give the word none.
    """

    is_read_once = False

    def __init__(
        self,
        path: Source | None = None,
        sheet: str | None = None,
        id: Column = None,
        text: Column = None,
        label: Column = None,
        domain: Column = None,
        time: Column = None,
        classes: list[Name] | str | None = None,
        positive: list[Name] | Name | None = None,
        target: str | None = None,
        language: str | None = None,
        split: SplitName = "random",
        test: float = TEST_SHARE,
        validation: float = 0.0,
        test_path: Source | None = None,
        source: Source | None = None,
        encoding: str | None = None,
        author: Column = None,
        url: Column = None,
        timezone: str | None = None,
        replies: Column = None,
        advice: list[str] | str | None = None,
        vectors: Vectors | None = None,
    ) -> None:
        super().__init__(target or WHOLE_TABLE, split, test, validation)
        columns = {"id": id, "text": text, "label": label, "domain": domain, "time": time, "author": author, "url": url}
        files = {"path": path, "test_path": test_path, "source": source}
        others: dict[str, Any] = {
            "sheet": sheet,
            "encoding": encoding,
            "classes": classes,
            "positive": positive,
            "target": target,
            "timezone": timezone,
            "replies": replies,
            "advice": advice,
            "vectors": vectors,
        }
        self.table = PostsTable.of(columns | files | others)
        self.path = self.table.files.first
        self.title = self.table.files.title
        self.settings |= {
            "path": self.table.files.setting,
            "test_path": self.table.test_files.setting,
            "source": self.table.source_files.setting,
            "vectors": self.table.vectors.setting,
        }
        self._language = language

    def with_table(self, table: PostsTable) -> Self:
        """Return a DataModule with the same settings, which has yet to load this reading of its table."""
        other = detached(self)
        other.table = table
        other._loaded = None
        for name in ("classes", "positive"):
            vars(other).pop(name, None)
        return other

    @property
    def files(self) -> list[str]:
        """The files that ``path`` names."""
        return self.table.files.names

    @property
    def paths(self) -> list[str | None]:
        return list(self.table.paths)

    @cached_property
    def classes(self) -> tuple[str, ...]:  # type: ignore[override]
        """The label names, as they were given or as they were found in the table."""
        return self.table.contents.classes

    @cached_property
    def positive(self) -> str | None:  # type: ignore[override]
        return self.table.contents.positive

    @cached_property
    def language(self) -> str:  # type: ignore[override]
        if self._language:  # so the table need not be read
            return self._language.lower()
        posts = self.table.contents.corpus.posts
        if self._loaded and not self.table.has_posts:
            posts = self.posts
        return self.language_of(posts)

    def language_of(self, posts: pd.DataFrame) -> str:
        """Return the language that was given, or else that of these posts' texts."""
        if self._language:
            return self._language.lower()
        if posts.empty:
            return MIXED
        return detect_language(posts["text"].tolist())

    @property
    def encoding(self) -> str | None:
        """The encoding that was given, either now or earlier in the same run."""
        return self.table.encoding

    @property
    def exact_settings(self) -> dict[str, Any]:
        table = self.table
        settings: dict[str, Any] = {
            "path": table.files.exact,
            "test_path": table.test_files.exact,
            "source": table.source_files.exact,
            "vectors": table.vectors.exact,
            "target": self.target if table.target else None,
            "encoding": table.encoding,
        }
        if table.positive is not None and self.positive and len(names_in(table.positive, self.classes)) > 1:
            settings["positive"] = members(self.positive)  # one run, however the group was written
        return settings

    @property
    def notes(self) -> list[str]:
        return self.table.notes(self.classes, self.positive)

    def naming_rows(self) -> AbstractContextManager[None]:
        return self.table.naming_rows()

    def show(self, snapshot: Snapshot, with_source: bool) -> None:
        super().show(snapshot, with_source)
        # A run's classes may be more than its table's, or in another order.
        self.classes = tuple(snapshot.task.classes)
        self.positive = snapshot.task.positive

    def read(self, with_source: bool) -> Corpus:
        posts, notes = self.table.contents.corpus
        earlier = self.table.earlier
        if earlier:
            earlier.require_usable(self.classes, self.positive)
        if not (with_source and earlier):
            return Corpus(posts, notes)
        source = earlier.as_posts(self.classes, self.positive)
        # A copy of one of these posts would give its hidden label away.
        source = source[~source["wording"].isin(posts["wording"])]
        return Corpus(pd.concat([posts, source]).sort_index(), notes)

    @property
    def has_advice(self) -> bool:
        return bool(self.table.advice)

    @property
    def has_vectors(self) -> bool:
        if self._loaded:  # a run's folder may have given them
            return bool(self.snapshot.vectors)
        return bool(self.table.vectors)

    def read_advice(self) -> Advice:
        advice, _ = self.table.contents.advice.read(self.classes, self.positive)
        return advice

    def history(self) -> Corpus:
        contents = self.table.contents
        posts, notes = contents.unmerged  # merged, an early post could take a later copy's label
        if posts["time"].ne("").any():
            with self.naming_rows():
                parse_times(posts["time"])
        return Corpus(posts, (*contents.summary, *notes, about_classes(self.classes, self.positive)))
