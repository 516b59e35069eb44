"""Fact-checks as schema.org's ClaimReview has them, and as Google's Fact Check Tools answer with them."""

import html
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

from rumorsift_core.errors import InputError
from rumorsift_core.options import option
from rumorsift_core.reading.notes import Notes
from rumorsift_core.run.fact_checks import FactCheck
from rumorsift_core.tables import json_files, limits
from rumorsift_core.tables.grids import TOP
from rumorsift_core.tables.sheet import NO_COLUMN, Place, as_text, is_number
from rumorsift_core.tables.text import File

SUFFIXES = (*json_files.SUFFIXES, ".jsonld")
RATING_NUMBER = "reviewRating.ratingValue"
# Where each layout keeps the parts of a fact-check, the likeliest place first.
SCHEMA = {
    "text": ["claimReviewed", "itemReviewed.text"],
    "id": ["identifier", "identifier.value", "id"],
    "verdict": ["reviewRating.alternateName", "reviewRating.name", "reviewRating", RATING_NUMBER],
    "url": ["url", "url.@id", "mainEntityOfPage", "mainEntityOfPage.@id"],
    "title": ["headline", "name"],
    "publisher": ["author.name", "author", "publisher.name"],
    "date": ["datePublished"],
}
GOOGLE = {
    "text": ["text"],
    "id": [],
    "verdict": ["claimReview.textualRating"],
    "url": ["claimReview.url"],
    "title": ["claimReview.title"],
    "publisher": ["claimReview.publisher.name", "claimReview.publisher.site"],
    "date": ["claimReview.reviewDate"],
}
Review = dict[str, Any]


class Reviews:
    """The reviews at any depth of a JSON file. It is read as a ``ClaimTable`` is, and has the same attributes.

    Args:
        file: The file.
        names: The dotted names that the user gave, by part. They start from each review.

    Attributes:
        is_markup: Whether the file has reviews at all. Flat records that only borrow their names are a table.
    """

    def __init__(self, file: File, names: Mapping[str, str]) -> None:
        self._file = file
        self._names = names
        self.format = "ClaimReview JSON"
        self.used: dict[str, str] = {}
        self.notes = Notes()
        self._reviews = self._reviews_in_file()
        self._top = list(islice(self._reviews, TOP))
        self.is_markup = any(map(_is_marked_up, self._top))

        headline_paths = self._paths(SCHEMA, "title") + self._paths(GOOGLE, "title")
        self.is_headline = names.get("text") in (NO_COLUMN, *headline_paths)

    def claims(self) -> Iterator[tuple[Place, FactCheck]]:
        """Yield each review's fact-check, which may lack its text or its id."""
        for number, review in enumerate(chain(self._top, self._reviews), start=1):
            yield f"review {number}", self._claim(review)
        self.notes.add(*self._file.notes)

    def lacks(self, part: str) -> InputError:
        """Return the refusal for a named value that no review has."""
        setting = option(f"claims.{part}")
        lack = f"{self._file} has no review with a value called {self._names[part]}"
        return InputError(f"{lack}. Give its path within each review as {setting}")

    def _reviews_in_file(self) -> Iterator[Review]:
        self._file.require_holdable()
        other_records: list[Place] = []
        for number, (line, value) in enumerate(json_files.json_values(self._file), start=1):
            reviews = list(_reviews_in(value))
            yield from reviews
            if not reviews:
                other_records.append(line or f"record {number}")
                limits.require_within(self._file, rows=len(other_records))
        self.notes.lose(other_records, "no ClaimReview")

    def _claim(self, review: Review) -> FactCheck:
        layout = GOOGLE
        if _is_claim_review(review):
            layout = SCHEMA
        paths = {part: self._paths(layout, part) for part in layout}
        if self._names.get("text") == NO_COLUMN:
            paths["text"] = paths["title"]
        fields = {part: self._part(review, part, paths[part]) for part in layout}
        if self.is_headline:
            fields["title"] = ""
        if layout is SCHEMA:  # it is lifted from web pages
            fields["text"] = html.unescape(fields["text"])
            fields["title"] = html.unescape(fields["title"])
        return FactCheck(**fields, is_headline=self.is_headline)

    def _paths(self, layout: Mapping[str, list[str]], part: str) -> list[str]:
        if part not in self._names:
            return layout[part]
        if self._names[part] == NO_COLUMN:
            return []
        return [self._names[part]]

    def _part(self, review: Review, part: str, paths: list[str]) -> str:
        """Return the first text under one of these dotted names, and note that name as used."""
        for path in paths:
            text = _text(review, path)
            if path == RATING_NUMBER:
                text = _with_scale(text, review)
            if text:
                self.used.setdefault(part, path)
                return text
        return ""


def _reviews_in(value: Any) -> Iterator[Review]:
    """Yield the reviews at any depth of a JSON value, in order. One of Google's claims comes once for each review."""
    waiting = [value]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting.extend(reversed(node))
        elif not isinstance(node, dict):
            continue
        elif _is_claim_review(node):
            yield node
        elif "claimReview" in node and "text" in node:
            reviews = _as_list(node["claimReview"]) or [None]  # a claim with no review still counts
            for review in reviews:
                yield node | {"claimReview": review}
        else:
            waiting.extend(reversed(node.values()))


def _is_claim_review(node: dict[str, Any]) -> bool:
    if "claimReviewed" in node:
        return True
    return any(str(kind).endswith("ClaimReview") for kind in _as_list(node.get("@type")))


def _is_marked_up(review: Review) -> bool:
    return not review.keys().isdisjoint(["@type", "reviewRating", "itemReviewed", "claimReview"])


def _with_scale(rating: str, review: Review) -> str:
    """Return a rating that is a number. Publishers write -1 for none."""
    best = _text(review, "reviewRating.bestRating")
    if rating.startswith("-"):
        return ""
    if rating and best:
        return f"{rating} out of {best}"
    return rating


def _text(review: Review, path: str) -> str:
    """Return the first text under a dotted name. Any step may hold one value or a list."""
    for candidate in _values_under(review, path):
        if isinstance(candidate, dict):
            candidate = candidate.get("@value")
        if isinstance(candidate, dict | list):
            continue
        text = as_text(candidate).strip()
        if text:
            return text
    return ""


def _values_under(review: Review, path: str) -> list[Any]:
    nodes: list[Any] = [review]
    for step in path.split("."):
        if is_number(step):
            nodes = nodes[int(step) : int(step) + 1]
            continue
        children = []
        for node in nodes:
            if isinstance(node, dict):
                children.extend(_as_list(node.get(step)))
        nodes = children
    return nodes


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value]
