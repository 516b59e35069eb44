"""A user's own table of posts."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import pandas as pd

from datamodules.base import PostsDataModule, absolute, find_event
from datamodules.corpora.earlier import EarlierLabels, RunReader
from datamodules.corpora.table_rows import (
    exact_ids,
    leave_out,
    one_post_for_each_wording,
    open_posts,
    post_ids,
    post_labels,
    post_parts,
    with_short_texts,
)
from datamodules.duplicates import wording_key
from datamodules.errors import require
from datamodules.labels import NO_LABEL, Name, choose_classes, find_class, label_key, recognise
from datamodules.language import MIXED, detect_language
from datamodules.posts import Corpus, one_spelling, refuse_rows
from datamodules.splits import TEST, SplitName
from datamodules.tables.formats import encoding_notes
from datamodules.tables.records import HUB

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict

    Source: TypeAlias = str | PathLike[str] | pd.DataFrame | Dataset | DatasetDict
else:
    Source = str  # the only kind that a command line or YAML can give

WHOLE_TABLE = "all posts"
STANDARD_INPUT = "-"
ROLES = ("id", "text", "label", "domain", "time", "split")


@dataclass(frozen=True)
class Contents:
    """A table, as it was when it was read.

    Attributes:
        header: The columns' names.
        cells: Every row's cells, in the file's order.
        rows: The same rows' ``given`` id, ``name``, ``text``, ``wording`` and ``label``, by line.
        has_labels: Whether there is a column of labels.
        unmerged: The rows that have a text, as posts, in the file's order.
        corpus: One post for each wording.
        classes: The label names.
        positive: The class that is misinformation, if that is known.
    """

    header: list[str]
    cells: list[list[str]]
    rows: pd.DataFrame
    has_labels: bool
    unmerged: Corpus
    corpus: Corpus
    classes: tuple[str, ...]
    positive: str | None


class Table(PostsDataModule):
    """Posts from a DataFrame, a Hugging Face data set, or a CSV, TSV, JSON Lines, Parquet or Excel file.

    With every post labelled, a run simulates the labelling and scores itself on held-out posts. Otherwise it
    starts from whatever labels there are, and asks a person for more.

    Args:
        path: The file, a data set's folder, or hf://datasets/owner/name. In Python, also the table itself.
        sheet: The workbook's sheet or the data set's split, where several hold posts.
        id: The column of ids, if it is not called id. With none, an id is made from the text.
        text: The column of texts, if it is not called text.
        label: The column of labels, if it is not called label.
        domain: The column of events, if it is not called domain.
        time: The column of times, if it is not called time.
        classes: The label names, such as fake,real. By default, those in the file.
        positive: The class that is misinformation. Common names for it are recognised.
        target: The event to detect misinformation in, with the others as the source. By default, the whole table.
        language: The posts' ISO 639-1 code, such as en. By default it is detected.
        split: Whether the test posts are drawn at random, within each class, or are the last.
        test: The share held out for scoring, where every post is labelled and no test posts are given.
        validation: The share held out for early stopping, where every post is labelled.
        test_path: A second table with the same columns, whose posts are the test posts. A split column does the same.
        source: An earlier event's labels, which rank these posts from the start: a table with the same columns, or a
            run's folder.
    """

    read_run: ClassVar[RunReader] = staticmethod(lambda _: None)
    """Opens a run's folder that is given as the source. ``rumorsift`` sets it, since its store knows that format."""

    def __init__(
        self,
        path: Source | None = None,
        sheet: str | None = None,
        id: str | None = None,
        text: str | None = None,
        label: str | None = None,
        domain: str | None = None,
        time: str | None = None,
        classes: list[Name] | str | None = None,
        positive: Name | None = None,
        target: str | None = None,
        language: str | None = None,
        split: SplitName = "random",
        test: float = 0.2,
        validation: float = 0.0,
        test_path: Source | None = None,
        source: Source | None = None,
    ) -> None:
        super().__init__(target or WHOLE_TABLE, split, test, validation)
        tables = [fspath(own) if isinstance(own, PathLike) else own for own in (path, test_path, source)]
        self._source, self._test_source, self._earlier = tables
        self.path, self.test_path, self.source_path = (own if isinstance(own, str) else None for own in tables)
        self.settings |= self._files
        self.title = Path(self.path).name if self.path else "Posts"
        self._sheet, self._classes, self._positive, self._language = sheet, classes, positive, language
        self._columns = dict(zip(ROLES, (id, text or "text", label, domain, time, None), strict=True))
        self._required = [name for name in self._columns.values() if name]
        self._target, self.names_target = target, target is not None
        self.names_classes, self.names_positive = classes is not None, positive is not None

    def with_posts(self, source: Source | None) -> Self:
        """Return a table with these settings and other posts. With None it has no posts, but still names its files."""
        other = type(self)(source, **{name: own for name, own in self.settings.items() if name not in self._files})
        other.seed, other.follows_seed = self.seed, self.follows_seed
        if source is None:
            other.path, other.test_path, other.source_path, other.title = *self.paths, self.title
        return other

    def more(self, source: Source) -> "Table":
        """Return a table of more posts for this one's pool. Only its column of texts is needed."""
        columns = {role: name for role, name in self._columns.items() if name and role not in ("domain", "split")}
        other = Table(source, classes=list(self.classes), positive=self.positive, **columns)  # type: ignore[arg-type]
        other.target, other._required = self.target, [columns["text"]]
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
        return list(self._files.values())

    @property
    def has_posts(self) -> bool:
        """Whether it names a table that can be read now. If not, its posts come from a run's folder or a stream."""
        return self._source is not None and self.path != STANDARD_INPUT

    @cached_property
    def contents(self) -> Contents:
        notes: list[str] = []
        header, cells, everything, origin, has_labels = self._read_rows(self._source, self._sheet, notes)
        rows = self._identified(everything, origin, notes)
        everything["name"] = rows["id"].reindex(everything.index).fillna(everything["id"])
        if isinstance(frame := self._source, pd.DataFrame) and everything["id"].eq("").all() and frame.index.is_unique:
            everything["name"] = [str(name) for name in frame.index[everything.index - 1]]
        if self._test_source is not None:
            rows = pd.concat([rows, self._test_rows(rows, notes)])
        is_unlabelled = rows["label"].map(label_key).isin(NO_LABEL).all()
        written = self.earlier.classes if self.earlier and is_unlabelled else rows["label"].tolist()
        classes = choose_classes(written, self._classes)
        rows = rows.assign(label=post_labels(rows, classes, origin, notes))
        rows = rows.assign(split=post_parts(rows, origin, notes))
        everything = everything.assign(given=everything["id"], label=rows["label"].reindex(everything.index).fillna(""))
        unmerged = Corpus(rows.set_index("id"), tuple(notes))
        posts = one_post_for_each_wording(self._with_events(rows, notes), self.target, notes)
        corpus, positive = Corpus(posts, tuple(notes)), self._find_positive(classes)
        return Contents(header, cells, everything, has_labels, unmerged, corpus, classes, positive)

    @cached_property
    def earlier(self) -> EarlierLabels | None:
        """The labels that ``source`` holds."""
        if self._earlier is None:
            return None
        require(not self.source_path or absolute(self.source_path) != absolute(self.path), "data.source is data.path")
        if self.source_path and (run := Table.read_run(Path(self.source_path).expanduser())):
            return run
        columns = {role: name for role, name in self._columns.items() if name and role in ("text", "label")}
        other = Table(self._earlier, **columns)  # type: ignore[arg-type]
        require(other.contents.has_labels, f"The source {other.title} has no column called label")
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
        exact = {
            name: own if str(own).startswith((HUB, STANDARD_INPUT)) else absolute(own)
            for name, own in self._files.items()
        }
        return exact | {"target": self._target and self.target}

    def read(self, with_source: bool) -> Corpus:
        posts, notes = self.contents.corpus
        if not (with_source and self.earlier):
            return self.contents.corpus
        self.earlier.notes(self.classes, self.positive)  # which refuses a source that does not fit
        source = self.earlier.as_posts(self.classes, self.positive)
        # A copy of one of these posts would give its hidden label away.
        return Corpus(pd.concat([posts, source[~source["wording"].isin(posts["wording"])]]).sort_index(), notes)

    def history(self) -> Corpus:
        return self.contents.unmerged  # merged, an early post could take a later copy's label

    @property
    def notes(self) -> list[str]:
        notes = list(self.contents.corpus.notes)
        notes += self.earlier.notes(self.classes, self.positive) if self.earlier else []
        if self.positive is None:
            notes.append("No class is known to be misinformation, so figures are macro averages: set --data.positive.")
        elif not self.names_positive:
            notes.append(f"Of the classes {', '.join(self.classes)}, {self.positive!r} is taken to be misinformation.")
        return notes

    @property
    def _files(self) -> dict[str, str | None]:
        return {"path": self.path, "test_path": self.test_path, "source": self.source_path}

    def _read_once(self, with_source: bool) -> Corpus:
        return self.read(with_source)

    def _read_rows(self, source: Any, part: str | None, notes: list[str]) -> tuple[Any, ...]:
        """Return a table's header, cells, rows by role, name, and whether it has a column of labels."""
        if not self.has_posts:
            return [], [], pd.DataFrame(columns=[*ROLES, "wording"], dtype="str"), self.title, False
        sheet = open_posts(source, self._required, part)
        places = {role: sheet.place(name or role) for role, name in self._columns.items()}
        cells = dict(with_short_texts(sheet, places["text"] or 0))
        require(cells, f"{sheet.origin} has a header but no rows")
        columns = {
            role: "" if place is None else [row[place].strip() for row in cells.values()]
            for role, place in places.items()
        }
        rows = pd.DataFrame(columns, index=list(cells), dtype="str")
        require(rows["text"].ne("").any(), f"{sheet.origin} has no text in its column {self._columns['text']}")
        notes += encoding_notes(source) if isinstance(source, str) else []
        rows = rows.assign(id=exact_ids(rows, notes), wording=[wording_key(text) for text in rows["text"].tolist()])
        return sheet.header, list(cells.values()), rows, sheet.origin, places["label"] is not None

    def _identified(self, rows: pd.DataFrame, origin: str, notes: list[str]) -> pd.DataFrame:
        rows = leave_out(rows, rows["text"].eq(""), "no text", notes)
        return rows.assign(id=post_ids(rows, origin))

    def _test_rows(self, others: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        is_same = self._test_source is self._source or (self.path and self.path == self.test_path)
        require(not is_same or self._sheet, "data.test_path is the same table as data.path")
        _, _, rows, origin, _ = self._read_rows(self._test_source, TEST if is_same else None, notes)
        rows = self._identified(rows, origin, notes).rename(index=lambda line: f"{line} of {origin}")
        ids = rows["id"].mask(rows["id"].isin(others["id"]), "test-" + rows["id"])  # both may count from 1
        return rows.assign(id=ids, split=TEST, domain=rows["domain"].replace("", self._target or ""))

    def _with_events(self, rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        events = one_spelling(rows["domain"])
        if self._target is None or not len(rows):
            if events.nunique() > 1:
                notes.append(f"The {events.nunique()} domains count as one. --data.target makes the others a source.")
            return rows.assign(domain=self.target)
        require(events.ne("").any(), f"data.target is {self._target}, but {self.title} has no column called domain")
        refuse_rows(rows, events.eq(""), "domain", "is empty", self.title)
        self.target = find_event(self._target, sorted(events.unique()))
        rows = rows.assign(domain=events)
        rows = leave_out(rows, events.ne(self.target) & rows["label"].eq(""), "another domain and no label", notes)
        is_held_out = rows["domain"].ne(self.target) & rows["split"].eq(TEST)
        return leave_out(rows, is_held_out, "another domain among the test posts", notes)

    def _find_positive(self, classes: tuple[str, ...]) -> str | None:
        if self._positive is None:
            known = self.earlier and self.earlier.positive
            return recognise(classes) or (find_class(known, classes) if known else None)
        positive = find_class(self._positive, classes)
        require(positive, f"data.positive is {self._positive}, but the classes are {', '.join(classes)}")
        return positive
