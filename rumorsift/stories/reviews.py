"""Fact-checks as schema.org's ClaimReview has them, and as Google's Fact Check Tools answer with them."""

import html
from collections.abc import Iterator
from typing import Any

from rumorsift_core.run.claims import Claim
from rumorsift_core.tables.sheet import as_text


def reviews_in(value: Any) -> Iterator[Claim]:
    """Yield the fact-checks at any depth of a JSON value, in order. One may lack its text or its id."""
    waiting = [value]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting.extend(reversed(node))
        elif not isinstance(node, dict):
            continue
        elif _is_claim_review(node):
            yield _from_schema(node)
        elif "claimReview" in node and "text" in node:
            reviews = _as_list(node["claimReview"]) or [None]  # a claim with no review still counts
            for review in reviews:
                yield _from_google(node, review)
        else:
            waiting.extend(reversed(node.values()))


def _is_claim_review(node: dict[str, Any]) -> bool:
    if "claimReviewed" in node:
        return True
    return any(str(kind).endswith("ClaimReview") for kind in _as_list(node.get("@type")))


def _from_schema(review: dict[str, Any]) -> Claim:
    return Claim(
        id=_text(review, "identifier", "identifier.value", "id"),
        text=html.unescape(_text(review, "claimReviewed", "itemReviewed.text")),  # it is lifted from web pages
        verdict=_text(review, "reviewRating.alternateName", "reviewRating.name", "reviewRating") or _number(review),
        url=_text(review, "url", "url.@id", "mainEntityOfPage", "mainEntityOfPage.@id"),
        title=html.unescape(_text(review, "headline", "name")),
        publisher=_text(review, "author.name", "author", "publisher.name"),
        date=_text(review, "datePublished"),
    )


def _from_google(claim: dict[str, Any], review: Any) -> Claim:
    return Claim(
        id="",
        text=_text(claim, "text"),
        verdict=_text(review, "textualRating"),
        url=_text(review, "url"),
        title=_text(review, "title"),
        publisher=_text(review, "publisher.name", "publisher.site"),
        date=_text(review, "reviewDate"),
    )


def _number(review: dict[str, Any]) -> str:
    """Return a rating that has no name. Publishers write -1 for none."""
    rating = _text(review, "reviewRating.ratingValue")
    best = _text(review, "reviewRating.bestRating")
    if rating.startswith("-"):
        return ""
    if rating and best:
        return f"{rating} out of {best}"
    return rating


def _text(value: Any, *names: str) -> str:
    """Return the first text under one of these dotted names. Any step may hold one value or a list."""
    for name in names:
        for candidate in _values_under(value, name):
            if isinstance(candidate, dict):
                candidate = candidate.get("@value")
            if isinstance(candidate, dict | list):
                continue
            text = as_text(candidate).strip()
            if text:
                return text
    return ""


def _values_under(value: Any, dotted_name: str) -> list[Any]:
    nodes = [value]
    for step in dotted_name.split("."):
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
