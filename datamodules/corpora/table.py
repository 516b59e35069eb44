"""A user's own table of posts."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import pandas as pd

from datamodules.base import PostsDataModule
from datamodules.corpora.earlier import EarlierLabels, RunReader, read_earlier
from rumorsift_core.bulk import no_garbage_collection
from rumorsift_core.errors import InputError, require
from rumorsift_core.labels import Name, class_names, find_class, label_key, none_keys
from rumorsift_core.language import MIXED, detect_language
from rumorsift_core.posts import Corpus
from rumorsift_core.reading.classes import label_column
from rumorsift_core.reading.contents import WHOLE_TABLE, Contents, ContentsReader
from rumorsift_core.reading.files import STANDARD_INPUT as STANDARD_INPUT
from rumorsift_core.reading.files import Files
from rumorsift_core.reading.rows import ROLES
from rumorsift_core.reading.sources import Reading
from rumorsift_core.reading.summary import about_classes
from rumorsift_core.splits import SplitName
from rumorsift_core.storage import absolute
from rumorsift_core.tables.sheet import in_words
from rumorsift_core.tables.times import TimeError, parse_times

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict

    Source: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame | Dataset | DatasetDict
else:
    Source = str | list[str]  # the only kinds that a command line or YAML can give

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
        positive: The class that is misinformation. Common names for it are recognised.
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
    """

    read_run: ClassVar[RunReader] = staticmethod(lambda _: None)
    """Opens a run's folder that is given as the source. ``rumorsift`` sets it, since its store knows that format."""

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
        positive: Name | None = None,
        target: str | None = None,
        language: str | None = None,
        split: SplitName = "random",
        test: float = 0.2,
        validation: float = 0.0,
        test_path: Source | None = None,
        source: Source | None = None,
        encoding: str | None = None,
        author: Column = None,
        url: Column = None,
    ) -> None:
        super().__init__(target or WHOLE_TABLE, split, test, validation)
        self._files, self._test_files, self._source_files = map(Files.of, (path, test_path, source))
        self.settings |= {name: own.setting for name, own in self._all_files.items()}
        self._classes, self._positive, self._language = class_names(classes), positive, language
        named = {"id": id, "text": text, "label": label, "domain": domain, "time": time, "author": author, "url": url}
        names = {role: str(name) for role, name in named.items() if name not in (None, "")}
        self.reading = Reading(names, sheet, encoding)
        self._required: Collection[str] = ROLES
        self._known_classes: Sequence[Name] | None = None
        self._label_columns: Collection[str] | None = None
        self._target, self.names_target = target, target is not None
        self.names_classes, self.names_positive = classes is not None, positive is not None

    @property
    def files(self) -> list[str]:
        """The files that ``path`` names."""
        return self._files.names

    @cached_property
    def path(self) -> str | None:  # type: ignore[override]
        return self._files.first

    @property
    def source_path(self) -> str | None:
        return self._source_files.first

    @cached_property
    def title(self) -> str:  # type: ignore[override]
        return self._files.title

    def recall(
        self, encoding: str | None, classes: Sequence[Name] | None = None, label_columns: Collection[str] | None = None
    ) -> None:
        """Read the table as its run needs: in its encoding, with its classes, and with no new column of labels."""
        if "contents" in vars(self):
            used = {label_column(part.columns) for part in self.contents.read.parts} - {"", "label"}
            has_new_column = label_columns is not None and not used <= set(label_columns)
            lost = {label_key(name) for name in classes or () if not find_class(name, self.contents.classes)}
            if (has_new_column and "label" not in self.reading.names) or lost & (none_keys(["0"]) - {""}):
                del self.contents  # to be read again
        self.reading = replace(self.reading, usual_encoding=encoding)
        self._known_classes, self._label_columns = classes, label_columns

    def take_texts_as_written(self) -> None:
        """Read the texts as releases up to 0.3.0 did, with no platform's mapping."""
        self.reading = replace(self.reading, names={"text": "text", **self.reading.names})

    def with_posts(self, source: Source | None) -> Self:
        """Return a table with these settings and other posts. With None it has no posts, but still names its files."""
        other = type(self)(source, **{name: own for name, own in self.settings.items() if name not in self._all_files})
        other.seed, other.follows_seed = self.seed, self.follows_seed
        classes = vars(self).get("classes", self._known_classes)  # those of its run, once a learner has opened one
        other.recall(self.reading.usual_encoding, classes, self._label_columns)
        if source is None:
            other._files, other._test_files, other._source_files = (own.unread() for own in self._all_files.values())
        return other

    def more(self, source: Source) -> "Table":
        """Return a table of more posts for this one's pool. Only its column of texts is needed."""
        other = Table(source, classes=list(self.classes), positive=self.positive)
        other.reading, other.target, other._required = self._for_others("domain"), self.target, ["text"]
        require(
            other.contents.corpus.posts["split"].eq("").all(),
            "Added posts join the pool, but these have a split column that holds some out: leave those rows out",
        )
        return other

    def held_out(self, taken: pd.Index) -> pd.DataFrame:
        """Return the test and validation posts that it names, under ids that are not ``taken``."""
        posts = self.contents.corpus.posts
        posts = posts[posts["split"].ne("")]
        labels = [find_class(label, self.classes) for label in posts["label"]]
        return posts.assign(label=labels).set_axis([f"{id_}#test" if id_ in taken else id_ for id_ in posts.index])

    @property
    def paths(self) -> list[str | None]:
        return [name for own in self._all_files.values() for name in own.names]

    @property
    def has_posts(self) -> bool:
        """Whether it names a table that can be read now. If not, its posts come from a run's folder or a stream."""
        return self._files.is_readable

    @cached_property
    @no_garbage_collection()
    def contents(self) -> Contents:
        contents = ContentsReader(
            self._files,
            self.reading,
            self._test_files,
            self._required,
            classes=self._classes,
            positive=self._positive,
            target=self._target,
            event=self.target,
            known_classes=self._known_classes,
            label_columns=self._label_columns,
            source_classes=self.earlier.classes if self.earlier else None,
            source_positive=self.earlier.positive if self.earlier else None,
        ).read()
        self.target = contents.target
        return contents

    @cached_property
    def earlier(self) -> EarlierLabels | None:
        """The labels that ``source`` holds."""
        if self._source_files.source is None:
            return None
        require(not self.source_path or absolute(self.source_path) != absolute(self.path), "data.source is data.path")
        reading = self._for_others("id", "domain", "time", "author", "url")
        classes = self._classes or self._known_classes
        return read_earlier(self._source_files, reading, classes, self._positive, Table.read_run)

    @cached_property
    def classes(self) -> tuple[str, ...]:  # type: ignore[override]
        """The label names, as they were given or as they were found in the table."""
        return self.contents.classes

    @cached_property
    def positive(self) -> str | None:  # type: ignore[override]
        return self.contents.positive

    @cached_property
    def language(self) -> str:  # type: ignore[override]
        if self._language:
            return self._language.lower()
        posts = self.contents.corpus.posts if self.has_posts or not hasattr(self, "posts") else self.posts
        return detect_language(posts["text"].tolist()) if len(posts) else MIXED

    @property
    def exact_settings(self) -> dict[str, Any]:
        exact = {name: own.exact for name, own in self._all_files.items()}
        return exact | {"target": self._target and self.target, "encoding": self.encoding}

    @property
    def encoding(self) -> str | None:
        """The encoding that was given, either now or earlier in the same run."""
        return self.reading.encoding or self.reading.usual_encoding

    def read(self, with_source: bool) -> Corpus:
        posts, notes = self.contents.corpus
        if not (with_source and self.earlier):
            return self.contents.corpus
        self.earlier.notes(self.classes, self.positive)  # which refuses a source that does not fit
        source = self.earlier.as_posts(self.classes, self.positive)
        # A copy of one of these posts would give its hidden label away.
        return Corpus(pd.concat([posts, source[~source["wording"].isin(posts["wording"])]]).sort_index(), notes)

    def history(self) -> Corpus:
        posts, notes = self.contents.unmerged  # merged, an early post could take a later copy's label
        if posts["time"].ne("").any():
            with self._naming_lines():
                parse_times(posts["time"])
        return Corpus(posts, (*self.contents.summary, *notes, about_classes(self.classes, self.positive)))

    def divide(self, posts: pd.DataFrame, with_source: bool, draw: bool = True) -> None:
        with self._naming_lines():
            super().divide(posts, with_source, draw)

    def times(self) -> pd.Series:
        with self._naming_lines():
            return super().times()

    @property
    def notes(self) -> list[str]:
        notes = [*self.contents.summary, *self.contents.corpus.notes]
        notes += self.earlier.notes(self.classes, self.positive) if self.earlier else []
        return [*notes, about_classes(self.classes, self.positive)]

    @contextmanager
    def _naming_lines(self) -> Iterator[None]:
        """Report a faulty time by its row, since a post's id may not be in the file."""
        try:
            yield
        except TimeError as error:
            posts, read = self.contents.corpus.posts, self.contents.read
            if read.parts and not read.has("time"):
                raise InputError(f"{read.origin} has no column of times: name one as --data.time") from error
            posts = posts if error.post in posts.index else self.contents.unmerged.posts
            if error.post not in posts.index:  # it came from an earlier table
                raise
            place = in_words(posts["place"].loc[[error.post]].iloc[0])
            raise InputError(f"{read.origin}, {place}: the post {error.fault}") from error

    def _read_once(self, with_source: bool) -> Corpus:
        return self.read(with_source)

    @property
    def _all_files(self) -> dict[str, Files]:
        return {"path": self._files, "test_path": self._test_files, "source": self._source_files}

    def _for_others(self, *unnamed: str) -> Reading:
        """Return how to read another table with this one's columns. That one may well be Unicode."""
        names = {role: name for role, name in self.reading.names.items() if role not in unnamed}
        return Reading(names, usual_encoding=self.encoding)
