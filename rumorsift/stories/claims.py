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

from rumorsift.stories.reviews import reviews_in
from rumorsift_core.errors import InputError, require
from rumorsift_core.posts import ROUNDED_ID
from rumorsift_core.reading.notes import Notes
from rumorsift_core.run.claims import Claim
from rumorsift_core.tables import json_files, limits
from rumorsift_core.tables.formats import files_in, open_file, paths_in
from rumorsift_core.tables.grids import TOP
from rumorsift_core.tables.records import open_frame
from rumorsift_core.tables.roles import is_prose, spelling
from rumorsift_core.tables.sheet import Place, Request, Sheet, as_text, in_words
from rumorsift_core.tables.text import File

log = logging.getLogger(__name__)

MAX_CLAIMS = 200_000
MAX_CHARACTERS = 200_000_000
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
PlacedClaims = Iterator[tuple[Place, Claim]]


def read_claims(source: str | PathLike[str] | pd.DataFrame, say: Callable[[str], None] = log.warning) -> list[Claim]:
    """Return the fact-checks of a table or of ClaimReview JSON, each with an id of its own.

    Args:
        source: A file, a folder, a zip, a pattern or a DataFrame.
        say: Told of each kind of row that is left out, and of a guessed encoding.
    """
    origin = "The DataFrame" if isinstance(source, pd.DataFrame) else str(source)
    notes = Notes()
    claims: dict[str, Claim] = {}
    seen: set[Claim] = set()
    for place, claim in _within_limits(_in_source(source, notes), origin):
        if not claim.text:
            notes.lose([place], "no claim")
            continue
        if claim in seen:
            notes.lose([place], "a fact-check that is there already")
            continue
        seen.add(claim)
        claim = _with_id(claim)
        if claims.setdefault(claim.id, claim) != claim:
            raise InputError(f"{origin}, {in_words(place)}: another claim has the id {claim.id[:60]}")
    require(claims, f"{origin} holds no claims")
    for sentence in notes.sentences():
        say(f"{origin}: {sentence}")
    return list(claims.values())


def _within_limits(claims: PlacedClaims, origin: str) -> PlacedClaims:
    characters = 0
    for count, (place, claim) in enumerate(claims, start=1):
        if count > MAX_CLAIMS:
            raise limits.over_limit(origin, MAX_CLAIMS, "claims")
        characters += sum(len(part) for part in claim if isinstance(part, str))
        if characters > MAX_CHARACTERS:
            raise limits.over_limit(origin, MAX_CHARACTERS, "characters in its claims")
        yield place, claim


def _with_id(claim: Claim) -> Claim:
    """Give a claim an id from its other fields, if it has none or a spreadsheet has rounded it."""
    if claim.id and not re.fullmatch(ROUNDED_ID, claim.id):
        return claim
    digest = hashlib.sha256(repr(claim[1:]).encode()).hexdigest()
    return claim._replace(id=digest[:12])


def _in_source(source: Any, notes: Notes) -> PlacedClaims:
    if isinstance(source, pd.DataFrame):
        yield from _in_table(open_frame(source), notes)
        return
    require(
        isinstance(source, str | PathLike), f"Claims come from a file or a DataFrame, not a {type(source).__name__}"
    )
    path = Path(source).expanduser()
    files: list[File] = []
    for matching_path in paths_in(path):
        files.extend(files_in(matching_path, REQUEST))
    require(files or path.exists(), f"{path} does not exist")
    for file in files:
        for place, claim in _in_file(file, notes):
            if len(files) > 1:
                place = f"{place} of {file.path.name}"
            yield str(place), claim


def _in_file(file: File, notes: Notes) -> PlacedClaims:
    """Yield a file's ClaimReviews or, if it has none, its rows."""
    review_count = 0
    other_records: list[Place] = []
    if file.suffix in (*json_files.SUFFIXES, ".jsonld"):
        limits.require_within(file, lines=file.line_count)
        for number, (line, value) in enumerate(json_files.json_values(file), start=1):
            count_before = review_count
            for claim in reviews_in(value):
                review_count += 1
                yield f"review {review_count}", claim
            if review_count == count_before:
                other_records.append(line or f"record {number}")
                limits.require_within(file, rows=len(other_records))
    if review_count:
        notes.lose(other_records, "no ClaimReview")
        notes.add(*file.notes)
    else:
        yield from _in_table(open_file(file, REQUEST), notes)


def _in_table(sheet: Sheet, notes: Notes) -> PlacedClaims:
    top = list(islice(sheet.rows, TOP))
    columns = _field_columns(sheet, [list(map(as_text, cells)) for _, cells in top])
    is_headline = sheet.has_header and spelling(sheet.header[columns["text"]]) in NAMES["title"]
    for place, cells in chain(top, sheet.rows):
        fields = {field: as_text(cells[column]).strip() for field, column in columns.items()}
        fields.setdefault("id", "")
        yield place, Claim(**fields, is_headline=is_headline)
    notes.add(*sheet.notes)
    for reason, places in sheet.left_out.items():
        notes.lose(places, reason)


def _field_columns(sheet: Sheet, top: list[list[str]]) -> dict[str, int]:
    """Return the column of each field that the table has."""
    if not sheet.has_header and len(sheet.header) == 1:
        return {"text": 0}
    header = [spelling(name) for name in sheet.header]
    candidates = {}
    for field, names in NAMES.items():
        candidates[field] = [header.index(name) for name in map(spelling, names) if name in header]
    if not candidates["text"]:
        raise sheet.lacks("text or claim")
    candidates["text"].sort(key=lambda column: not is_prose(row[column] for row in top))  # a claim column may hold ids
    text_column = candidates["text"][0]
    candidates["title"] = [column for column in candidates["title"] if column != text_column]

    chosen = {field: columns[0] for field, columns in candidates.items() if columns}
    for column in chosen.values():
        require(header.count(header[column]) == 1, f"{sheet.origin} has two columns called {sheet.header[column]}")
    return chosen
