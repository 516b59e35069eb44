"""A user's own table of posts."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.base import PostsDataModule, SplitName, find_event
from datamodules.duplicates import wording_key
from datamodules.errors import InputError, require
from datamodules.labels import NO_LABEL, Name, choose_classes, find_class, label_key, recognise
from datamodules.language import MIXED, detect_language
from datamodules.posts import ROUNDED_ID, Corpus, one_spelling, refuse_rows
from datamodules.tables import Sheet, open_sheet
from datamodules.tables.escaping import unescaped
from datamodules.tables.formats import encoding_notes
from datamodules.tables.records import HUB
from datamodules.tables.sheet import MissingColumnError, Row

MAX_TEXT_CHARACTERS = 1_000_000
WHOLE_TABLE = "all posts"
STANDARD_INPUT = "-"


@dataclass(frozen=True)
class Contents:
    """A table, as it was when it was read.

    Attributes:
        header: The columns' names.
        rows: Every row's cells, in the file's order.
        wordings: Each row's ``wording_key``, which names its post.
        unmerged: The rows that have a text, as posts, in the file's order.
        corpus: One post for each wording.
        classes: The label names.
        positive: The class that is misinformation, if that is known.
    """

    header: list[str]
    rows: list[list[str]]
    wordings: list[str]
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
        rows["wording"] = [wording_key(text) for text in rows["text"].tolist()]
        wordings, notes = rows["wording"].tolist(), encoding_notes(str(self.path))

        rows = _leave_out(rows, rows["text"].eq(""), "no text", notes)
        require(len(rows), f"{sheet.origin} has no text in its column {self._columns['text']}")
        classes = choose_classes(rows["label"].tolist(), self._classes)
        rows = rows.assign(id=_ids(rows, sheet.origin, notes), label=_labels(rows, classes, sheet.origin, notes))
        unmerged = Corpus(rows.set_index("id"), tuple(notes))
        posts = _one_post_for_each_wording(self._with_events(rows, notes), self.target, notes)
        positive = self._find_positive(classes)
        return Contents(
            sheet.header, list(cells.values()), wordings, unmerged, Corpus(posts, tuple(notes)), classes, positive
        )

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
        return _leave_out(rows.assign(domain=events), idle, "another domain and no label", notes)

    def _find_positive(self, classes: tuple[str, ...]) -> str | None:
        if self._positive is None:
            return recognise(classes)
        positive = find_class(self._positive, classes)
        require(positive, f"data.positive is {self._positive}, but the classes are {', '.join(classes)}")
        return positive


def open_posts(path: str, required: Collection[str], part: str | None, whole: bool = True) -> Sheet:
    """Open a user's table, with any escaping of ours undone."""
    try:
        sheet = open_sheet(path, required, part, whole)
    except MissingColumnError as error:
        raise InputError(f"{error}. Name a column by an option such as --data.text") from error
    rows = ((line, [unescaped(cell) for cell in cells]) for line, cells in sheet.rows)
    return Sheet(sheet.origin, [unescaped(name) for name in sheet.header], rows)


def with_short_texts(sheet: Sheet, place: int) -> Iterator[Row]:
    """Yield the rows, and refuse one whose text is past the limit."""
    for line, cells in sheet.rows:
        if len(cells[place]) > MAX_TEXT_CHARACTERS:
            raise InputError(f"{sheet.origin}, line {line}: the text is over {MAX_TEXT_CHARACTERS:,} characters")
        yield line, cells


def _ids(rows: pd.DataFrame, origin: str, notes: list[str]) -> pd.Series:
    ids = rows["id"]
    if ids.str.fullmatch(r"(\d+\.0)?").all():  # whole numbers that passed through a float
        ids = ids.str.removesuffix(".0")
    if (rounded := ids.str.fullmatch(ROUNDED_ID)).any():
        notes.append(
            f"A spreadsheet has rounded {rounded.sum():,} ids ({_lines(rounded)}): those posts go by their text."
        )
    ids = ids.mask(ids.eq("") | rounded, rows["wording"])
    shared = ids.duplicated() & ~rows.assign(id=ids).duplicated(["id", "wording"])
    refuse_rows(rows, shared, "id", "belongs to another post too", origin)
    return ids


def _labels(rows: pd.DataFrame, classes: tuple[str, ...], origin: str, notes: list[str]) -> pd.Series:
    known = dict.fromkeys(NO_LABEL, "") | {label_key(name): name for name in classes}
    labels = rows["label"].map({label: known.get(label_key(label)) for label in rows["label"].unique()})
    refuse_rows(rows, labels.isna(), "label", f"is not one of {', '.join(classes)}", origin)
    if len(blanks := rows["label"][labels.eq("") & rows["label"].ne("")]):
        notes.append(f"{len(blanks)} labels such as {blanks.iloc[0]!r} count as no label.")
    return labels.astype("str")


def _one_post_for_each_wording(rows: pd.DataFrame, target: str, notes: list[str]) -> pd.DataFrame:
    """Keep the target's copy of a text, under its least id, so that the file's order does not matter."""
    complete = rows["label"].ne("").all()
    ours = rows["domain"].eq(target)
    rows = _leave_out(rows, ~ours & rows["wording"].isin(rows["wording"][ours]), "a text that the target has", notes)
    labels = rows["label"].mask(rows["label"].eq("")).groupby(rows["wording"])
    disputed = labels.transform("nunique") > 1
    rows = rows.assign(label=labels.transform("first").fillna("").mask(disputed, ""))
    useless = disputed & (complete | rows["domain"].ne(target))
    if (disputed & ~useless).any():
        notes.append(f"Copies of one text have different labels, and count as unlabelled: {_lines(disputed)}.")
    rows = _leave_out(rows, useless, "copies of one text under different labels", notes)
    require(rows["domain"].eq(target).any(), "Every text has copies under different labels")
    posts = rows.sort_values("id", kind="stable").drop_duplicates("wording").set_index("id")
    if repeats := len(rows) - len(posts):
        notes.append(f"{repeats:,} rows repeat another's text: each text is asked about, and counted, once.")
    return posts


def _leave_out(rows: pd.DataFrame, faulty: pd.Series, fault: str, notes: list[str]) -> pd.DataFrame:
    if faulty.any():
        notes.append(f"Left out {faulty.sum():,} rows with {fault}: {_lines(faulty)}.")
    return rows[~faulty]


def _lines(chosen: pd.Series) -> str:
    lines: Iterable[int] = chosen.index[chosen][:5]
    return "line " + ", ".join(map(str, lines)) + (" and more" if chosen.sum() > 5 else "")
