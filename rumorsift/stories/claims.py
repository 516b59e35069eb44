"""Reading a list of known fact-checks."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from rumorsift.store.claims import Claim
from rumorsift.stories.reviews import reviews_in
from rumorsift_core.errors import InputError, require
from rumorsift_core.posts import ROUNDED_ID
from rumorsift_core.reading.notes import Notes
from rumorsift_core.tables import json_files, limits
from rumorsift_core.tables.formats import files_in, open_file, paths_in
from rumorsift_core.tables.grids import TOP
from rumorsift_core.tables.records import open_frame
from rumorsift_core.tables.roles import is_prose, spelling
from rumorsift_core.tables.sheet import Place, Request, Sheet, as_text, in_words
from rumorsift_core.tables.text import File

log = logging.getLogger(__name__)

MAX_CLAIMS, MAX_CHARACTERS = 200_000, 200_000_000
# The likeliest first: beside a column of claims, one called text holds the fact-checker's article.
_NAMES = {
    "id": "id claim_id vclaim_id",
    "text": "claim vclaim claim_text claim_reviewed statement text текст texte texto title headline",
    "verdict": "verdict rating textual_rating truth_rating review_rating ruling veracity label",
    "url": "url fact_check_url review_url article_url link permalink",
    "title": "title headline",
    "publisher": "publisher fact_checker checker organisation organization",
    "date": "review_date date_published published_at published date",
}
NAMES = {field: names.split() for field, names in _NAMES.items()}
REQUEST = Request(optional=list(chain(*NAMES.values())))
Found = Iterator[tuple[Place, Claim]]


def read_claims(source: str | PathLike[str] | pd.DataFrame, say: Callable[[str], None] = log.warning) -> list[Claim]:
    """Return the fact-checks of a table or of ClaimReview JSON, each with an id of its own.

    Args:
        source: A file, a folder, a zip, a pattern or a DataFrame.
        say: Told of each kind of row that is left out, and of a guessed encoding.
    """
    origin, notes = "The DataFrame" if isinstance(source, pd.DataFrame) else str(source), Notes()
    claims: dict[str, Claim] = {}
    seen, size = set[Claim](), 0
    for count, (place, claim) in enumerate(_rows(source, notes), start=1):
        if count > MAX_CLAIMS:
            raise limits.over_limit(origin, MAX_CLAIMS, "claims")
        size += sum(len(part) for part in claim if isinstance(part, str))
        if size > MAX_CHARACTERS:
            raise limits.over_limit(origin, MAX_CHARACTERS, "characters in its claims")
        if not claim.text or claim in seen:
            notes.lose([place], "a fact-check that is there already" if claim.text else "no claim")
            continue
        seen.add(claim)
        if not claim.id or re.fullmatch(ROUNDED_ID, claim.id):
            claim = claim._replace(id=hashlib.sha256(repr(claim[1:]).encode()).hexdigest()[:12])
        if claims.setdefault(claim.id, claim) != claim:
            raise InputError(f"{origin}, {in_words(place)}: another claim has the id {claim.id[:60]}")
    require(claims, f"{origin} holds no claims")
    for sentence in notes.sentences():
        say(f"{origin}: {sentence}")
    return list(claims.values())


def _rows(source: Any, notes: Notes) -> Found:
    if isinstance(source, pd.DataFrame):
        yield from _in_table(open_frame(source), notes)
        return
    require(
        isinstance(source, str | PathLike), f"Claims come from a file or a DataFrame, not a {type(source).__name__}"
    )
    path = Path(source).expanduser()
    files = [file for own in paths_in(path) for file in files_in(own, REQUEST)]
    require(files or path.exists(), f"{path} does not exist")
    for file in files:
        of_file = f" of {file.path.name}" if len(files) > 1 else ""
        yield from ((f"{place}{of_file}", claim) for place, claim in _in_file(file, notes))


def _in_file(file: File, notes: Notes) -> Found:
    count = 0
    if file.suffix in (*json_files.SUFFIXES, ".jsonld"):
        limits.require_within(file, lines=file.line_count)
        others = list[Place]()
        for number, (line, value) in enumerate(json_files.json_values(file), start=1):
            before = count
            for count, claim in enumerate(reviews_in(value), start=before + 1):
                yield f"review {count}", claim
            if count == before:
                others.append(line or f"record {number}")
                limits.require_within(file, rows=len(others))
    if count:
        notes.lose(others, "no ClaimReview")
        notes.add(*file.notes)
    else:
        yield from _in_table(open_file(file, REQUEST), notes)


def _in_table(sheet: Sheet, notes: Notes) -> Found:
    top = list(islice(sheet.rows, TOP))
    places = _places(sheet, [list(map(as_text, cells)) for _, cells in top])
    is_headline = sheet.has_header and spelling(sheet.header[places["text"]]) in NAMES["title"]
    for place, cells in chain(top, sheet.rows):
        parts = {field: as_text(cells[at]).strip() for field, at in places.items()}
        yield place, Claim(**{"id": ""} | parts, is_headline=is_headline)
    notes.add(*sheet.notes)
    for reason, lost in sheet.left_out.items():
        notes.lose(lost, reason)


def _places(sheet: Sheet, top: list[list[str]]) -> dict[str, int]:
    """Return the column of each field that the table has."""
    if not sheet.has_header and len(sheet.header) == 1:
        return {"text": 0}
    header = list(map(spelling, sheet.header))
    found = {
        field: [header.index(own) for own in map(spelling, names) if own in header] for field, names in NAMES.items()
    }
    if not found["text"]:
        raise sheet.lacks("text or claim")
    found["text"].sort(key=lambda place: not is_prose(row[place] for row in top))  # a claim column may hold ids
    found["title"] = [place for place in found["title"] if place != found["text"][0]]
    places = {field: own[0] for field, own in found.items() if own}
    for place in places.values():
        require(header.count(header[place]) == 1, f"{sheet.origin} has two columns called {sheet.header[place]}")
    return places
