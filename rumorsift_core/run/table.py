"""A user's table as a run takes it: its files, how to read them, and any earlier event's labels."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from rumorsift_core.bulk import no_garbage_collection
from rumorsift_core.errors import InputError, require
from rumorsift_core.labels import Name, class_names, find_class, label_key, none_keys
from rumorsift_core.options import option
from rumorsift_core.positive import Positive, grouped
from rumorsift_core.reading.classes import label_column
from rumorsift_core.reading.contents import ALL_NAMED, WHOLE_TABLE, Contents, ContentsReader
from rumorsift_core.reading.earlier import EarlierLabels, labels_of_table
from rumorsift_core.reading.files import Files
from rumorsift_core.reading.forgotten import Forgotten
from rumorsift_core.reading.layout import Columns
from rumorsift_core.reading.sources import Reading
from rumorsift_core.reading.summary import about_classes
from rumorsift_core.run.earlier import labels_of_run
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.storage import LEDGER, absolute
from rumorsift_core.tables.sheet import NO_COLUMN, in_words
from rumorsift_core.tables.times import TimeError
from rumorsift_core.task import Task
from rumorsift_core.vectors import NO_VECTORS, GivenVectors

COLUMN_SETTINGS = ("id", "text", "label", "domain", "time", "author", "url", "replies")
NO_FILES = Files.of(None)


class Habits(NamedTuple):
    """How a run has read its table so far, which holds wherever the settings are silent.

    Attributes:
        encoding: That of any file that is not Unicode.
        classes: The classes. A simulation's are open until it has a label.
        label_columns: The columns that have given labels. No other is guessed to hold any.
        columns: Those to read as if the user had named them, by role.
        advice: The columns that were last named as advice.
        past_advice: All that have ever given any.
        forgotten: The posts and authors to leave out.
    """

    encoding: str | None = None
    classes: Sequence[Name] | None = None
    label_columns: Collection[str] | None = None
    columns: Mapping[str, str] = {}
    advice: Sequence[str] = ()
    past_advice: Sequence[str] = ()
    forgotten: Forgotten = Forgotten()

    @classmethod
    def of(cls, ledger: Ledger) -> "Habits":
        task = ledger.task
        classes = None
        if task and (ledger.answers.labels() or not ledger.is_benchmark):
            classes = task.classes
        if not task or ledger.is_benchmark:
            return cls(ledger.encoding, classes, None, ledger.columns)
        headers = ledger.posts.headers()
        label_columns = {label_column(Columns(headers[number], places)) for number, places in ledger.roles.items()}
        past_advice = ledger.advice.columns()
        return cls(
            ledger.encoding,
            classes,
            label_columns,
            ledger.columns,
            ledger.advice_columns,
            past_advice,
            ledger.forgotten,
        )


@dataclass(frozen=True, eq=False)
class PostsTable:
    """It is read once, when its ``contents`` are first wanted. To read it again or otherwise, make another.

    Attributes:
        files: The posts. With none, they come from a run's folder or a stream.
        test_files: A second table, of test posts.
        source_files: An earlier event's run folder or labelled table.
        reading: How the user wants the files read.
        classes: The label names that the user gave.
        positive: The one, or the several, that they gave as misinformation.
        advice: The columns that they named as advice. With None, a run reads those that it had.
        vectors: Those that they gave for its rows.
        target: The event that they named.
        event: What all of its posts belong to if they named none.
        required: The roles whose columns it must have, if the user named them.
        habits: What its run knows of it.
        known_held_out: Its ``held_out`` posts, where another process has read them.
    """

    files: Files = NO_FILES
    test_files: Files = NO_FILES
    source_files: Files = NO_FILES
    reading: Reading = field(default_factory=Reading)
    classes: Sequence[Name] | None = None
    positive: Positive | None = None
    advice: Sequence[str] | None = None
    vectors: GivenVectors = NO_VECTORS
    target: str | None = None
    event: str = WHOLE_TABLE
    required: Collection[str] = ALL_NAMED
    habits: Habits = field(default_factory=Habits)
    known_held_out: pd.DataFrame | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """Make one from any of the settings of the DataModule ``Table``."""
        names = {role: str(settings[role]) for role in COLUMN_SETTINGS if settings.get(role) not in (None, "")}
        vectors = GivenVectors.of(settings.get("vectors"))
        if vectors:
            _require_one_table(settings)
        return cls(
            files=Files.of(settings.get("path")),
            test_files=Files.of(settings.get("test_path")),
            source_files=Files.of(settings.get("source")),
            reading=Reading(names, settings.get("sheet"), settings.get("encoding"), settings.get("timezone")),
            classes=class_names(settings.get("classes")),
            positive=settings.get("positive"),
            advice=named_advice(settings.get("advice")),
            vectors=vectors,
            target=settings.get("target"),
            event=settings.get("target") or WHOLE_TABLE,
        )

    @property
    def has_posts(self) -> bool:
        """Whether it names a table that can be read now."""
        return self.files.is_readable

    @property
    def paths(self) -> list[str]:
        """All the files that it reads."""
        return [*self.files.names, *self.test_files.names, *self.source_files.names, *self.vectors.names]

    @property
    def encoding(self) -> str | None:
        """The encoding that was given, either now or earlier in the same run."""
        return self.reading.encoding or self.habits.encoding

    @property
    def advice_names(self) -> Sequence[str]:
        """The columns of advice that were named, either now or earlier in the same run."""
        if self.advice is None:
            return self.habits.advice
        return self.advice

    @cached_property
    @no_garbage_collection()
    def contents(self) -> Contents:
        names = {**self.habits.columns, **self.reading.names}
        reading = replace(self.reading, names=names, usual_encoding=self.habits.encoding)
        required = set(self.required)
        if self.advice is None:  # a run keeps the advice of a column that has gone
            required.discard("advice")
        reader = ContentsReader(
            self.files,
            reading,
            self.test_files,
            required,
            classes=self.classes,
            positive=self.positive,
            advice=self.advice_names,
            vectors=self.vectors,
            past_advice=self.habits.past_advice,
            target=self.target,
            event=self.event,
            known_classes=self.habits.classes,
            label_columns=self.habits.label_columns,
            forgotten=self.habits.forgotten,
        )
        if self.earlier:
            reader = replace(reader, source_classes=self.earlier.classes, source_positive=self.earlier.positive)
        return reader.read()

    @cached_property
    def earlier(self) -> EarlierLabels | None:
        """The labels that the source holds."""
        if self.source_files.source is None:
            return None
        path = self.source_files.first
        require(not path or absolute(path) != absolute(self.files.first), "data.source is data.path")
        if path and (Path(path).expanduser() / LEDGER).exists():
            return labels_of_run(Path(path).expanduser())
        reading = self._reading_without("id", "domain", "time", "author", "url")
        return labels_of_table(self.source_files, reading, self.classes or self.habits.classes, self.positive)

    @property
    def held_out(self) -> pd.DataFrame:
        """The test and validation posts that it names."""
        if self.known_held_out is not None:
            return self.known_held_out
        posts = self.contents.corpus.posts
        return posts[posts["split"].ne("")]

    def notes(self, classes: Sequence[str], positive: str | None) -> list[str]:
        """Return messages on how it was read, for a run with these classes."""
        _, about_advice = self.contents.advice.read(classes, positive)
        notes = [*self.contents.summary, *self.contents.corpus.notes, *about_advice]
        if self.earlier:
            notes.append(self.earlier.note(classes, positive))
        return [*notes, about_classes(classes, positive)]

    def with_habits(self, habits: Habits) -> Self:
        """Return the table as a run with these habits reads it. It is not read again if that would change nothing."""
        table = replace(self, habits=habits)
        if "contents" in vars(self) and self._reads_alike(habits):
            vars(table).update(contents=self.contents, earlier=self.earlier)
        return table

    def with_posts(self, source: Any) -> Self:
        """Return a table with these settings, and with other posts alone."""
        return replace(self, files=Files.of(source), test_files=NO_FILES, source_files=NO_FILES)

    def without_posts(self, held_out: pd.DataFrame | None = None) -> Self:
        """Return a table that names the same files, and reads none of them. It may be told its held-out posts."""
        return replace(
            self,
            files=self.files.unread(),
            test_files=self.test_files.unread(),
            source_files=self.source_files.unread(),
            known_held_out=held_out,
        )

    def more(self, source: Any, task: Task, vectors: Any = None) -> "PostsTable":
        """Return a table of more posts for the pool of a run with this task. Only its column of texts is needed."""
        table = PostsTable(
            files=Files.of(source),
            reading=self._reading_without("domain"),
            classes=task.classes,
            positive=task.positive,
            advice=self.advice_names,
            vectors=GivenVectors.of(vectors),
            event=task.target or WHOLE_TABLE,
            required=["text"],
            habits=Habits(self.encoding, past_advice=self.habits.past_advice, forgotten=self.habits.forgotten),
        )
        require(
            table.held_out.empty,
            "Added posts join the pool, but these have a split column that holds some out: leave those rows out",
        )
        return table

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """Report a faulty time by its row, since a post's id may not be in the file."""
        try:
            yield
        except TimeError as error:
            read = self.contents.read
            if read.parts and not read.has("time"):
                raise InputError(f"{read.origin} has no column of times: name one as {option('data.time')}") from error
            for posts in (self.contents.corpus.posts, self.contents.unmerged.posts):
                if error.post in posts.index:
                    place = in_words(posts["place"].loc[[error.post]].iloc[0])
                    raise InputError(f"{read.origin}, {place}: the post {error.fault}") from error
            raise  # it came from an earlier table

    def _reads_alike(self, habits: Habits) -> bool:
        if (self.reading.encoding or habits.encoding) != self.encoding or habits.columns != self.habits.columns:
            return False
        if habits.forgotten != self.habits.forgotten:
            return False
        if self.advice is None and list(habits.advice) != list(self.habits.advice):
            return False
        if not set(habits.past_advice) <= {*self.habits.past_advice, *self.advice_names}:
            return False
        if habits.label_columns is not None and "label" not in self.reading.names:
            guessed = {label_column(part.columns) for part in self.contents.read.parts} - {"", "label"}
            if not guessed <= set(habits.label_columns):
                return False
        if grouped(self.contents.classes, [str(name) for name in habits.classes or ()]) != self.contents.classes:
            return False
        # A class such as none was taken to mean no label.
        lost = {label_key(name) for name in habits.classes or () if not find_class(name, self.contents.classes)}
        return lost.isdisjoint(none_keys(["0"]) - {""})

    def _reading_without(self, *roles: str) -> Reading:
        """Return how to read another table with this one's other columns. That one may well be Unicode."""
        names = {role: name for role, name in self.reading.names.items() if role not in roles}
        return Reading(names, timezone=self.reading.timezone, usual_encoding=self.encoding)


def _require_one_table(settings: Mapping[str, Any]) -> None:
    """Refuse settings that would bring posts without vectors, or vectors without posts."""
    about = f"{option('data.vectors')} has a row for each row of {option('data.path')}"
    require(settings.get("path") is not None, f"{about}: give that table too")
    require(
        settings.get("test_path") is None,
        f"{about}, and none for {option('data.test_path')}: put the test posts in that table, "
        "with test in a column called split",
    )
    require(
        settings.get("source") is None,
        f"{about}, and none for {option('data.source')}: put the source's posts in that table, "
        f"with each post's event in a column called domain, and give {option('data.target')}",
    )


def named_advice(setting: Sequence[str] | str | None) -> list[str] | None:
    """Return the columns of a setting, which may be one string with commas."""
    names = class_names(setting)
    if names is None:
        return None
    return list(dict.fromkeys(str(name) for name in names if name not in ("", NO_COLUMN)))
