"""Scoring files in pieces, so that memory does not grow with them."""

from codecs import BOM_UTF8, BOM_UTF16_LE
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from datamodules.ranks import Ranks
from rumorsift.learner.detector import CHUNK, Detector
from rumorsift_core.errors import InputError, require
from rumorsift_core.reading.layout import merged
from rumorsift_core.reading.notes import Notes
from rumorsift_core.reading.sources import Reading, Tables
from rumorsift_core.reading.summary import about_table
from rumorsift_core.tables.sheet import Place, as_text, in_words
from rumorsift_core.tables.times import TimeError, parse_times, read_times, settle_order
from rumorsift_core.tables.workbooks import SUFFIXES as WORKBOOKS

CHUNK_CHARACTERS = 2**24


class Post(NamedTuple):
    """A row to score, and its cells."""

    place: Place
    text: str
    time: str
    cells: list[Any]


class PostsFile:
    """The tables to score, as one. They are read again for each use.

    Args:
        source: What the user named.
        reading: How to read it.
        keeps_types: Whether the cells keep their types, and are not turned to text.
    """

    def __init__(self, source: str | list[str], reading: Reading, keeps_types: bool) -> None:
        self._source, self._reading, self._keeps_types, self.notes = source, reading, keeps_types, Notes()
        self.name = source if isinstance(source, str) else "The input"
        tables = [(own.format, own.columns) for _, own in Tables(source, reading, Notes())]
        self.formats = list(dict.fromkeys(about_table(*table) for table in tables))
        self.columns, self._positions = merged([columns for _, columns in tables])

    def __iter__(self) -> Iterator[Post]:
        self.notes = Notes()
        tables, width = Tables(self._source, self._reading, self.notes), len(self.columns.header)
        text_at, time_at = self.columns.places["text"], self.columns.places.get("time")
        for (name, layout), positions in zip(tables, self._positions, strict=True):
            for place, own, _ in tables.rows(name, layout):
                cells: list[Any] = [None] * width
                for position, cell in zip(positions, own, strict=True):
                    cells[position] = cell if self._keeps_types else as_text(cell)
                time = "" if time_at is None else as_text(cells[time_at])
                yield Post(place, (cells[text_at] or "").strip(), time, cells)


def _chunks(posts: Iterable[Post], ranks: Ranks) -> Iterator[list[Post]]:
    chunk, characters = list[Post](), 0
    for post in posts:
        chunk.append(post)
        characters += sum(len(as_text(cell)) + 8 for cell in post.cells)
        if len(chunk) == CHUNK * ranks.size or characters > CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    yield chunk


def scored_rows(detector: Detector, file: PostsFile, ranks: Ranks) -> Iterator[list[Any]]:
    """Yield each row with its scores. Every rank reads the whole file, and scores its own part of each chunk."""
    model, has_times, orders = detector.model, "time" in file.columns.places, None
    if has_times if model.takes_times else model.uses_time:
        require(has_times, f"This model reads times, but {file.name} has none: give --data.time")
        orders = settle_order(post.time for post in file if post.text)

    def own_scores(chunk: list[Post]) -> dict[int, list[Any]]:
        own = {at: post for at, post in enumerate(chunk) if post.text and at % ranks.size == ranks.rank}
        seconds = None
        if orders and own:
            times = pd.Series({post.place: post.time for post in own.values()})
            try:
                seconds = (read_times(times, orders)[0] if model.takes_times else parse_times(times, orders)).tolist()
            except TimeError as error:
                raise InputError(f"{file.name}, {in_words(error.post)}: the post {error.fault}") from error
        scores = detector.score([post.text for post in own.values()], seconds)
        return dict(zip(own, scores.to_numpy(object).tolist(), strict=True))

    for chunk in _chunks(file, ranks):
        scores = {at: row for part in ranks.on_each(partial(own_scores, chunk)) for at, row in part.items()}
        yield from ([*post.cells, *scores.get(at, [None] * len(detector.columns))] for at, post in enumerate(chunk))


def is_from_excel(path: Path) -> bool:
    """Return whether a file is a workbook or has a byte-order mark. Other programs are better off without one."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in WORKBOOKS or file.read(3).startswith((BOM_UTF8, BOM_UTF16_LE))
