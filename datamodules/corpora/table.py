"""A user's own table of posts."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import pandas as pd

from datamodules.base import PostsDataModule, absolute, find_event
from datamodules.corpora.earlier import EarlierLabels, RunReader
from datamodules.errors import InputError, require
from datamodules.labels import NO_LABEL, Name, class_names, find_class, label_key, none_keys, recognise
from datamodules.language import MIXED, detect_language
from datamodules.posts import Corpus, one_spelling, refuse_rows
from datamodules.reading.classes import classified, label_column, with_usable_labels
from datamodules.reading.notes import Notes
from datamodules.reading.posts import identified, one_post_for_each_wording, post_parts
from datamodules.reading.rows import ROLES, Rows, read_rows
from datamodules.reading.sources import Reading
from datamodules.reading.summary import about_classes, summary
from datamodules.splits import TEST, SplitName
from datamodules.tables.records import HUB
from datamodules.tables.sheet import in_words
from datamodules.tables.times import TimeError, parse_times

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict

    Source: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame | Dataset | DatasetDict
else:
    Source = str | list[str]  # the only kinds that a command line or YAML can give

WHOLE_TABLE = "all posts"
STANDARD_INPUT = "-"
Column = str | int | None
"""A column's name, or its number counted from 1."""


@dataclass(frozen=True)
class Contents:
    """A table, as it was when it was read.

    Attributes:
        read: Its rows, as they were read.
        rows: The same rows by their places, each also with its ``given`` id, its ``name`` and its class as ``label``.
        summary: How it was understood, in a sentence or two.
        unmerged: The rows that have a text, as posts, in the file's order.
        corpus: One post for each wording.
        classes: The label names.
        positive: The class that is misinformation, if that is known.
    """

    read: Rows
    rows: pd.DataFrame
    summary: list[str]
    unmerged: Corpus
    corpus: Corpus
    classes: tuple[str, ...]
    positive: str | None


class Table(PostsDataModule):
    """Posts from a table or a platform's export, from several, or from a DataFrame or a Hugging Face data set.

    With every post labelled, a run simulates the labelling and scores itself on held-out posts. Otherwise it
    starts from whatever labels there are, and asks a person for more.

    Args:
        path: A file, a list of them, a folder, a zip, or hf://datasets/owner/name. In Python, also the table itself.
        sheet: The workbook's sheet or the data set's split, where several hold posts.
        id: The column of ids, if it is not called id. With none, an id is made from the text.
        text: The column of texts, if it has no usual name. Any column may be given by a dotted name, or its number.
        label: The column of labels, if it has no usual name. With none, no column is used.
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
        source: An earlier event's labels, which rank these posts from the start: a run's folder, or a table with
            the same columns of texts and labels.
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
        tables = {"path": _as_names(path), "test_path": _as_names(test_path), "source": _as_names(source)}
        self._source, self._test_source, self._earlier = tables.values()
        self._files = {name: own if isinstance(own, str | list) else None for name, own in tables.items()}
        self.settings |= self._files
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
        """What ``path`` names."""
        return _listed(self._files["path"])

    @cached_property
    def path(self) -> str | None:  # type: ignore[override]
        return next(iter(self.files), None)

    @property
    def source_path(self) -> str | None:
        return next(iter(_listed(self._files["source"])), None)

    @cached_property
    def title(self) -> str:  # type: ignore[override]
        name = Path(self.path).absolute().name if self.path else "Posts"
        return name + (f" and {len(self.files) - 1} more" if self.files[1:] else "")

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
        other = type(self)(source, **{name: own for name, own in self.settings.items() if name not in self._files})
        other.seed, other.follows_seed = self.seed, self.follows_seed
        other.recall(self.reading.usual_encoding, self._known_classes, self._label_columns)
        other._files = self._files if source is None else other._files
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
        return [name for own in self._files.values() for name in _listed(own)]

    @property
    def has_posts(self) -> bool:
        """Whether it names a table that can be read now. If not, its posts come from a run's folder or a stream."""
        return self._source is not None and self.path != STANDARD_INPUT

    @cached_property
    def contents(self) -> Contents:
        notes = Notes()
        read = self._read_rows(self._source, self.reading, notes, self._label_columns)
        rows, origin = identified(read.frame, notes), read.origin
        names = rows["id"].reindex(read.frame.index).fillna(read.frame["id"])
        if isinstance(frame := self._source, pd.DataFrame) and read.frame["id"].eq("").all() and frame.index.is_unique:
            names = [str(name) for name in frame.index[read.frame.index - 1]]
        if self._test_source is not None:
            rows = pd.concat([rows, self._test_rows(rows, notes)])
        is_unlabelled = all(label_key(label) in NO_LABEL for label in rows["label"].unique())
        written = self.earlier.classes if self.earlier and is_unlabelled else None
        rows, classes = classified(rows, origin, self._classes, notes, self._known_classes or written, written)
        rows = rows.assign(split=post_parts(rows, origin, notes))
        labels = rows["label"].reindex(read.frame.index).fillna("")
        everything = read.frame.assign(given=read.frame["id"], name=names, label=labels)
        rows = rows[["id", "text", "label", "domain", "time", "split", "wording", "written"]].assign(place=rows.index)
        unmerged = Corpus(rows.set_index("id"), notes.sentences())
        posts = one_post_for_each_wording(self._with_events(rows, notes), self.target, notes)
        corpus, positive = Corpus(posts, notes.sentences()), self._find_positive(classes)
        return Contents(read, everything, summary(read, len(posts)), unmerged, corpus, classes, positive)

    @cached_property
    def earlier(self) -> EarlierLabels | None:
        """The labels that ``source`` holds."""
        if self._earlier is None:
            return None
        require(not self.source_path or absolute(self.source_path) != absolute(self.path), "data.source is data.path")
        if self.source_path and (run := Table.read_run(Path(self.source_path).expanduser())):
            return run
        other = Table(self._earlier)
        other.reading = self._for_others("id", "domain", "time", "author", "url")
        other._known_classes = self._classes or self._known_classes
        require(other.contents.read.has("label"), f"The source {other.title} has no column called label")
        posts, rows = other.contents.corpus.posts, other.contents.unmerged.posts
        posts = posts.assign(domain=one_spelling(rows["domain"][~rows.index.duplicated()]))[posts["label"].ne("")]
        positive = find_class(self._positive, other.classes) if self._positive is not None else None
        found = posts[["text", "label", "domain"]].itertuples(index=False, name=None)
        return EarlierLabels(other.title, list(found), positive or other.positive)

    @cached_property
    def classes(self) -> tuple[str, ...]:  # type: ignore[override]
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
        exact = {name: _exact(own) for name, own in self._files.items()}
        return exact | {"target": self._target and self.target, "encoding": self.encoding}

    @property
    def encoding(self) -> str | None:
        """The encoding that it was given, now or in its run before."""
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

    def _read_rows(self, source: Any, reading: Reading, notes: Notes, in_use: Collection[str] | None = None) -> Rows:
        if not self.has_posts:
            return Rows.none(self.title)
        rows = read_rows(source, reading, notes, self._required)
        return rows if "label" in reading.names else with_usable_labels(rows, self._classes, notes, in_use)

    def _for_others(self, *unnamed: str) -> Reading:
        """Return how to read another table with this one's columns. That one may well be Unicode."""
        names = {role: name for role, name in self.reading.names.items() if role not in unnamed}
        return Reading(names, usual_encoding=self.encoding)

    def _test_rows(self, others: pd.DataFrame, notes: Notes) -> pd.DataFrame:
        is_same = self._test_source is self._source or (self.path and self._files["path"] == self._files["test_path"])
        require(not is_same or self.reading.sheet, "data.test_path is the same table as data.path")
        read = self._read_rows(self._test_source, replace(self.reading, sheet=TEST if is_same else None), notes)
        rows = identified(read.frame.rename(index=lambda line: f"{line} of {read.origin}"), notes)
        ids = rows["id"].mask(rows["id"].isin(others["id"]), "test-" + rows["id"])  # both may count from 1
        return rows.assign(id=ids, split=TEST, domain=rows["domain"].replace("", self._target or ""))

    def _with_events(self, rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
        events = one_spelling(rows["domain"])
        if self._target is None or not len(rows):
            if events.nunique() > 1:
                notes.add(f"The {events.nunique()} domains count as one. --data.target makes the others a source.")
            return rows.assign(domain=self.target)
        require(events.ne("").any(), f"data.target is {self._target}, but {self.title} has no column called domain")
        refuse_rows(rows, events.eq(""), "domain", "is empty", self.title)
        self.target = find_event(self._target, sorted(events.unique()))
        rows = rows.assign(domain=events)
        rows = notes.leave_out(rows, events.ne(self.target) & rows["label"].eq(""), "another domain and no label")
        is_held_out = rows["domain"].ne(self.target) & rows["split"].eq(TEST)
        return notes.leave_out(rows, is_held_out, "another domain among the test posts")

    def _find_positive(self, classes: tuple[str, ...]) -> str | None:
        if self._positive is None:
            known = self.earlier and self.earlier.positive
            return recognise(classes) or (find_class(known, classes) if known else None)
        positive = find_class(self._positive, classes)
        require(positive, f"data.positive is {self._positive}, but the classes are {', '.join(classes)}")
        return positive


def _as_names(source: Any) -> Any:
    """Return a path or a list of them as strings, and any other table as it is."""
    if isinstance(source, list | tuple):
        return [_as_names(own) for own in source]
    return fspath(source) if isinstance(source, PathLike) else source


def _listed(files: str | list[str] | None) -> list[str]:
    return [files] if isinstance(files, str) else [own for own in files or () if isinstance(own, str)]


def _exact(files: Any) -> Any:
    if isinstance(files, list):
        return list(map(_exact, files))
    return files if str(files).startswith((HUB, STANDARD_INPUT)) else absolute(files)
