"""A whole table as posts, with its classes, its events and its test posts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from rumorsift_core.errors import require
from rumorsift_core.labels import NO_LABEL, Name, find_class, label_key
from rumorsift_core.options import option
from rumorsift_core.positive import Positive
from rumorsift_core.posts import Corpus, find_event, one_spelling, refuse_rows
from rumorsift_core.reading.advice import AdviceColumns, require_advice_columns
from rumorsift_core.reading.classes import classified, with_usable_labels, without_advice_as_labels
from rumorsift_core.reading.files import Files
from rumorsift_core.reading.forgotten import Forgotten
from rumorsift_core.reading.notes import Notes
from rumorsift_core.reading.posts import identified, one_post_for_each_wording, post_parts
from rumorsift_core.reading.rows import ROLES, Rows, read_rows
from rumorsift_core.reading.sources import Reading
from rumorsift_core.reading.summary import about_times, summary
from rumorsift_core.reading.vectors import about_vectors, vectors_of_texts
from rumorsift_core.splits import TEST
from rumorsift_core.tables.times import read_times
from rumorsift_core.vectors import NO_VECTORS, VECTOR, GivenVectors, as_column

ALL_NAMED = (*ROLES, "advice")
WHOLE_TABLE = "all posts"
POST_COLUMNS = ["id", "text", "label", "domain", "time", "split", "wording"]


@dataclass(frozen=True)
class Contents:
    """A table, as it was when it was read.

    Attributes:
        read: Its rows, as they were read.
        rows: The same rows by their places, each also with its ``given`` id, its ``name`` and its class as ``label``.
        summary: How it was understood, in a sentence or two.
        unmerged: The rows that have a text, as posts, in the file's order.
        corpus: One post for each wording, with its ``vector`` if the user gave any.
        classes: The label names.
        positive: The class that is misinformation, if that is known.
        target: The target event, as the table spells it.
        advice: The columns that the user named as advice, by the ids of ``corpus``.
        notes: What the sentences of ``corpus`` were made from.
        forgotten_count: How many rows were left out because its run has forgotten them.
    """

    read: Rows
    rows: pd.DataFrame
    summary: list[str]
    unmerged: Corpus
    corpus: Corpus
    classes: tuple[str, ...]
    positive: str | None
    target: str
    advice: AdviceColumns
    notes: Notes
    forgotten_count: int


@dataclass(frozen=True)
class ContentsReader:
    """A table, and what its user, its run and its source have said of it.

    Attributes:
        files: The table.
        reading: How its files are read.
        test_files: A second table, of test posts.
        required: The roles whose columns it must have, if the user named them.
        classes: The label names that the user gave.
        positive: The one, or the several, that they gave as misinformation.
        advice: The columns that they named as advice.
        vectors: Those that they gave for its rows.
        past_advice: The columns that have ever given its run advice, which are labels only if they are named so.
        target: The event that they named.
        event: What all of its posts belong to if they named none.
        known_classes: The label names that its run has.
        label_columns: The columns of labels that its run uses.
        source_classes: The label names of its source, which an unlabelled table takes.
        source_positive: The one of those that is misinformation.
        forgotten: What its run has forgotten, which is left out.
    """

    files: Files
    reading: Reading
    test_files: Files = field(default_factory=lambda: Files.of(None))
    required: Collection[str] = ALL_NAMED
    classes: Sequence[Name] | None = None
    positive: Positive | None = None
    advice: Sequence[str] = ()
    vectors: GivenVectors = NO_VECTORS
    past_advice: Collection[str] = ()
    target: str | None = None
    event: str = WHOLE_TABLE
    known_classes: Sequence[Name] | None = None
    label_columns: Collection[str] | None = None
    source_classes: list[str] | None = None
    source_positive: str | None = None
    forgotten: Forgotten = field(default_factory=Forgotten)

    def read(self) -> Contents:
        """Read the table, and any table of test posts."""
        notes = Notes()
        table = self._rows(self.files, self.reading, notes, self.label_columns)
        rows = self._with_vectors(table, notes)  # first, since they line up with all of the file's rows
        are_forgotten = self.forgotten.among(table)
        forgotten_count = int(are_forgotten.sum())
        table = table.without(are_forgotten)
        rows = identified(rows[~are_forgotten], notes)
        names = self._row_names(table.frame, rows["id"])
        tables = [table]
        if self.test_files.source is not None:
            test_table = self._test_table(notes)
            are_forgotten = self.forgotten.among(test_table)
            forgotten_count += int(are_forgotten.sum())
            tables.append(test_table.without(are_forgotten))
            rows = pd.concat([rows, self._test_rows(tables[-1], rows, notes)])

        inherited = self._inherited_classes(rows["label"].unique().tolist())
        known = self.known_classes or inherited
        rows, classes, positive = classified(rows, table.origin, self.classes, self.positive, notes, known, inherited)
        if not positive and self.source_positive:
            positive = find_class(self.source_positive, classes)
        rows = rows.assign(split=post_parts(rows, table.origin, notes))
        labels = rows["label"].reindex(table.frame.index).fillna("")
        named_rows = table.frame.assign(given=table.frame["id"], name=names, label=labels)

        times = read_times(table.frame["time"])
        notes.add(*about_times(table.frame["time"], times))

        rows = rows.filter([*POST_COLUMNS, VECTOR]).assign(place=rows.index)
        unmerged = Corpus(rows.set_index("id"), notes.sentences())
        rows, target = self._with_events(rows, notes)
        posts = one_post_for_each_wording(rows, target, notes)
        if VECTOR in posts and len(posts):
            notes.add(*about_vectors(rows, posts))
        return Contents(
            read=table,
            rows=named_rows,
            summary=summary(table, len(posts), times.seconds),
            unmerged=unmerged,
            corpus=Corpus(posts, notes.sentences()),
            classes=classes,
            positive=positive,
            target=target,
            advice=self._advice(tables, posts),
            notes=notes,
            forgotten_count=forgotten_count,
        )

    def _with_vectors(self, table: Rows, notes: Notes) -> pd.DataFrame:
        """Return its rows. If there are vectors, each row that has a text carries its own from here on."""
        rows = table.frame
        if not (self.vectors and table.parts):
            return rows
        has_text = rows["text"].ne("").tolist()
        vectors = vectors_of_texts(self.vectors, rows.index.tolist(), has_text, notes, table.origin, len(table.parts))
        column = np.full(len(rows), None)
        column[has_text] = as_column(vectors)
        return rows.assign(**{VECTOR: column})

    def _row_names(self, rows: pd.DataFrame, ids: pd.Series) -> pd.Series:
        """Return what the user calls each row: its post's id, or its index in a DataFrame that has no ids."""
        source = self.files.source
        if isinstance(source, pd.DataFrame) and rows["id"].eq("").all() and source.index.is_unique:
            names = pd.Series(list(map(str, source.index)), range(1, len(source) + 1), dtype="str")
            ids = names.reindex(rows.index).fillna(ids)  # a reply is no row of it
        return ids.reindex(rows.index).fillna(rows["id"])

    def _inherited_classes(self, written: list[str]) -> Sequence[str] | None:
        """Return the source's or the run's classes, if the table has too few labels to show classes of its own."""
        labels = [label for label in written if label_key(label) not in NO_LABEL]
        known = [str(name) for name in self.known_classes or ()]
        if not labels:
            return self.source_classes or known or None
        is_complete = len(labels) == len(written)
        if not is_complete and all(find_class(label, known) for label in labels):
            return known
        return None

    def _rows(self, files: Files, reading: Reading, notes: Notes, in_use: Collection[str] | None = None) -> Rows:
        if not self.files.is_readable:
            return Rows.none(self.files.title)
        rows = without_advice_as_labels(read_rows(files.source, reading, notes, self.required), self.advice)
        if "label" in reading.names:
            return rows
        rows = without_advice_as_labels(rows, self.past_advice)
        return with_usable_labels(rows, self.classes, notes, in_use)

    def _advice(self, tables: list[Rows], posts: pd.DataFrame) -> AdviceColumns:
        if not self.advice:
            return AdviceColumns([], [], pd.Series())
        if "advice" in self.required:
            require_advice_columns(tables[0], self.advice)
        wordings = pd.concat([table.frame["wording"] for table in tables])
        post_by_wording = pd.Series(posts.index, posts["wording"].to_numpy())
        parts = [part for table in tables for part in table.parts]
        return AdviceColumns(parts, self.advice, wordings.map(post_by_wording))

    def _test_table(self, notes: Notes) -> Rows:
        has_same_names = self.files.first and self.files.setting == self.test_files.setting
        sheet = None
        if self.test_files.source is self.files.source or has_same_names:
            require(self.reading.sheet, "data.test_path is the same table as data.path")
            sheet = TEST
        return self._rows(self.test_files, replace(self.reading, sheet=sheet), notes)

    def _test_rows(self, table: Rows, others: pd.DataFrame, notes: Notes) -> pd.DataFrame:
        rows = identified(table.frame.rename(index=lambda line: f"{line} of {table.origin}"), notes)
        ids = rows["id"].mask(rows["id"].isin(others["id"]), "test-" + rows["id"])  # both may count from 1
        return rows.assign(id=ids, split=TEST, domain=rows["domain"].replace("", self.target or ""))

    def _with_events(self, rows: pd.DataFrame, notes: Notes) -> tuple[pd.DataFrame, str]:
        """Return the rows that can be used, each with its event, and the target."""
        events = one_spelling(rows["domain"])
        title = self.files.title
        if self.target is None or not len(rows):
            if events.nunique() > 1:
                notes.add(
                    f"The {events.nunique()} domains count as one. {option('data.target')} makes the others a source."
                )
            return rows.assign(domain=self.event), self.event
        require(events.ne("").any(), f"data.target is {self.target}, but {title} has no column called domain")
        refuse_rows(rows, events.eq(""), "domain", "is empty", title)
        target = find_event(self.target, sorted(events.unique()))
        rows = rows.assign(domain=events)
        is_unlabelled_source = events.ne(target) & rows["label"].eq("")
        rows = notes.leave_out(rows, is_unlabelled_source, "another domain and no label")
        is_held_out = rows["domain"].ne(target) & rows["split"].eq(TEST)
        rows = notes.leave_out(rows, is_held_out, "another domain among the test posts")
        return rows, target
