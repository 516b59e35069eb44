"""A user's own table of posts."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.base import PostsDataModule, SplitName, find_event
from datamodules.corpora.table_rows import (
    leave_out,
    one_post_for_each_wording,
    open_posts,
    post_ids,
    post_labels,
    with_short_texts,
)
from datamodules.duplicates import links_of, wording_key
from datamodules.errors import require
from datamodules.labels import Name, choose_classes, find_class, recognise
from datamodules.language import MIXED, detect_language
from datamodules.posts import Corpus, one_spelling, refuse_rows
from datamodules.tables.formats import encoding_notes
from datamodules.tables.records import HUB

WHOLE_TABLE = "all posts"
STANDARD_INPUT = "-"


@dataclass(frozen=True)
class Contents:
    """A table, as it was when it was read.

    Attributes:
        header: The columns' names.
        rows: Every row's cells, in the file's order.
        wordings: Each row's ``wording_key``, which names its post.
        links: Each row's links.
        unmerged: The rows that have a text, as posts, in the file's order.
        corpus: One post for each wording.
        classes: The label names.
        positive: The class that is misinformation, if that is known.
    """

    header: list[str]
    rows: list[list[str]]
    wordings: list[str]
    links: list[str]
    unmerged: Corpus
    corpus: Corpus
    classes: tuple[str, ...]
    positive: str | None


class Table(PostsDataModule):
    """Posts from a CSV, TSV, JSON Lines, Parquet or Excel file, or from a Hugging Face data set.

    With every post labelled, a run simulates the labelling and scores itself on held-out posts. Otherwise it
    starts from whatever labels there are, and asks a person for more.

    Args:
        path: The file, a data set's folder, or hf://datasets/owner/name.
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
        test: The share held out for scoring, where every post is labelled.
        validation: The share held out for early stopping, where every post is labelled.
    """

    def __init__(
        self,
        path: str | None = None,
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
    ) -> None:
        super().__init__(target or WHOLE_TABLE, split, test, validation)
        require(path, "Name the table of posts as --data.path")
        self.path, self.title = path, Path(str(path)).name
        self._sheet, self._classes, self._positive, self._language = sheet, classes, positive, language
        self._columns = {"id": id, "text": text or "text", "label": label, "domain": domain, "time": time}
        self._target, self.names_classes, self.names_positive = target, classes is not None, positive is not None

    @cached_property
    def contents(self) -> Contents:
        sheet = open_posts(str(self.path), [name for name in self._columns.values() if name], self._sheet)
        places = {role: sheet.place(name or role) for role, name in self._columns.items()}
        cells = dict(with_short_texts(sheet, places["text"] or 0))
        require(cells, f"{sheet.origin} has a header but no rows")
        columns = {
            role: "" if place is None else [row[place].strip() for row in cells.values()]
            for role, place in places.items()
        }
        rows = pd.DataFrame(columns, index=list(cells), dtype="str")
        wordings, links = ([name(text) for text in rows["text"].tolist()] for name in (wording_key, links_of))
        rows, notes = rows.assign(wording=wordings, links=links), encoding_notes(str(self.path))

        rows = leave_out(rows, rows["text"].eq(""), "no text", notes)
        require(len(rows), f"{sheet.origin} has no text in its column {self._columns['text']}")
        classes = choose_classes(rows["label"].tolist(), self._classes)
        rows = rows.assign(
            id=post_ids(rows, sheet.origin, notes), label=post_labels(rows, classes, sheet.origin, notes)
        )
        unmerged = Corpus(rows.set_index("id"), tuple(notes))
        posts = one_post_for_each_wording(self._with_events(rows, notes), self.target, notes)
        corpus, positive = Corpus(posts, tuple(notes)), self._find_positive(classes)
        return Contents(sheet.header, list(cells.values()), wordings, links, unmerged, corpus, classes, positive)

    @cached_property
    def classes(self) -> tuple[str, ...]:  # type: ignore[override]
        return choose_classes([], self._classes) if self.path == STANDARD_INPUT else self.contents.classes

    @cached_property
    def positive(self) -> str | None:  # type: ignore[override]
        return self._find_positive(self.classes) if self.path == STANDARD_INPUT else self.contents.positive

    @cached_property
    def language(self) -> str:  # type: ignore[override]
        if self._language or self.path == STANDARD_INPUT:
            return (self._language or MIXED).lower()
        return detect_language(self.contents.corpus.posts["text"].tolist())

    @property
    def exact_settings(self) -> dict[str, Any]:
        exact = super().exact_settings | {"target": self._target and self.target}
        return exact | {"path": self.path} if str(self.path).startswith((HUB, STANDARD_INPUT)) else exact

    def read(self, with_source: bool) -> Corpus:
        posts, notes = self.contents.corpus
        if self.positive is None:
            notes += ("No class is known to be misinformation, so figures are macro averages: set --data.positive.",)
        elif not self.names_positive:
            notes += (f"Of the classes {', '.join(self.classes)}, {self.positive!r} is taken to be misinformation.",)
        return Corpus(posts, notes)

    def history(self) -> Corpus:
        return self.contents.unmerged  # merged, an early post could take a later copy's label

    def _with_events(self, rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        events = one_spelling(rows["domain"])
        if self._target is None:
            if events.nunique() > 1:
                notes.append(f"The {events.nunique()} domains count as one. --data.target makes the others a source.")
            return rows.assign(domain=WHOLE_TABLE)
        require(events.ne("").any(), f"data.target is {self._target}, but {self.path} has no column called domain")
        refuse_rows(rows, events.eq(""), "domain", "is empty", self.path)
        self.target = find_event(self._target, sorted(events.unique()))
        idle = events.ne(self.target) & rows["label"].eq("")
        return leave_out(rows.assign(domain=events), idle, "another domain and no label", notes)

    def _find_positive(self, classes: tuple[str, ...]) -> str | None:
        if self._positive is None:
            return recognise(classes)
        positive = find_class(self._positive, classes)
        require(positive, f"data.positive is {self._positive}, but the classes are {', '.join(classes)}")
        return positive
