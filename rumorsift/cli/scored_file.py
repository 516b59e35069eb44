"""Scoring and writing a file in pieces, so that memory does not grow with it."""

import json
from codecs import BOM_UTF8, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.corpora.table_rows import with_short_texts
from datamodules.errors import InputError, require
from datamodules.ranks import Ranks
from datamodules.storage import replacing
from datamodules.tables import Sheet
from datamodules.tables.sheet import Row
from datamodules.tables.times import parse_times
from datamodules.tables.workbooks import SUFFIXES as WORKBOOKS
from rumorsift.learner.detector import CHUNK, Detector
from rumorsift.store.spreadsheet import write_csv

CHUNK_CHARACTERS = 2**24


def _chunks(rows: Iterable[Row], ranks: Ranks) -> Iterator[list[Row]]:
    chunk, characters = list[Row](), 0
    for row in rows:
        chunk.append(row)
        characters += sum(map(len, row[1]))
        if len(chunk) == CHUNK * ranks.size or characters > CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    yield chunk


def scored_rows(
    detector: Detector, sheet: Sheet, reopen: Callable[[], Sheet], text: str, time: str | None, ranks: Ranks
) -> Iterator[list[Any]]:
    """Yield each row with its scores. Every rank reads the whole file, and scores its own part of each chunk."""
    text_at, time_at = sheet.place(text) or 0, sheet.place(time or text) or 0

    def posts(chunk: list[Row]) -> dict[int, list[str]]:
        return {line: cells for line, cells in chunk if cells[text_at].strip()}

    def times(chunk: list[Row]) -> pd.Series:
        return pd.Series(
            {f"at line {line}": cells[time_at].strip() for line, cells in posts(chunk).items()}, dtype="str"
        )

    # One chunk whose dates are clear settles, for all the others, whether the day comes first.
    clear = times([])
    for chunk in _chunks(reopen().rows, ranks) if time else ():
        with suppress(InputError):
            if len(written := times(chunk)) and len(parse_times(written)):
                clear = written.rename("{} ".format)
                break

    def own_scores(chunk: list[Row]) -> dict[int, list[Any]]:
        own = chunk[ranks.rank :: ranks.size]
        texts = [cells[text_at].strip() for cells in posts(own).values()]
        seconds = parse_times(pd.concat([times(own), clear])).tolist()[: len(texts)] if time and texts else None
        return dict(zip(posts(own), detector.score(texts, seconds).to_numpy(object).tolist(), strict=True))

    for chunk in _chunks(with_short_texts(sheet, text_at), ranks):
        scores = {line: row for part in ranks.on_each(partial(own_scores, chunk)) for line, row in part.items()}
        yield from ([*cells, *scores.get(line, [None] * len(detector.columns))] for line, cells in chunk)


def is_from_excel(path: Path) -> bool:
    """Return whether a file is a workbook or has a byte-order mark. Other programs are better off without one."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in WORKBOOKS or file.read(3).startswith((BOM_UTF8, BOM_UTF16_LE))


def write_rows(path: Path, header: list[str], rows: Iterable[list[Any]], for_excel: bool) -> None:
    """Replace the file that the user named in one step, in the format that its suffix names."""
    if path.suffix.lower() != ".jsonl":
        write_csv(path, header, rows, for_people=for_excel, named=True)
        return
    require(len(set(header)) == len(header), "Two columns have the same name, which JSON cannot hold: write CSV")
    with replacing(path, named=True) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) + "\n" for row in rows)
