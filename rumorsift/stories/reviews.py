"""Fact-checks as schema.org's ClaimReview has them, and as Google's Fact Check Tools answer with them."""

import html
from collections.abc import Iterator
from typing import Any

from rumorsift.store.claims import Claim
from rumorsift_core.tables.sheet import as_text


def reviews_in(value: Any) -> Iterator[Claim]:
    """Yield the fact-checks at any depth of a JSON value, in order. One may lack its text or its id."""
    waiting = [value]
    while waiting:
        own = waiting.pop()
        if isinstance(own, list):
            waiting += reversed(own)
        elif not isinstance(own, dict):
            continue
        elif "claimReviewed" in own or any(str(kind).endswith("ClaimReview") for kind in _all(own.get("@type"))):
            yield _from_schema(own)
        elif "claimReview" in own and "text" in own:
            yield from (_from_google(own, review) for review in _all(own["claimReview"]) or [None])
        else:
            waiting += reversed(own.values())


def _from_schema(review: dict[str, Any]) -> Claim:
    return Claim(
        _text(review, "identifier", "identifier.value", "id"),
        html.unescape(_text(review, "claimReviewed", "itemReviewed.text")),  # it is lifted from web pages
        _text(review, "reviewRating.alternateName", "reviewRating.name", "reviewRating") or _number(review),
        _text(review, "url", "url.@id", "mainEntityOfPage", "mainEntityOfPage.@id"),
        html.unescape(_text(review, "headline", "name")),
        _text(review, "author.name", "author", "publisher.name"),
        _text(review, "datePublished"),
    )


def _from_google(claim: dict[str, Any], review: Any) -> Claim:
    verdict, url, title = (_text(review, name) for name in ("textualRating", "url", "title"))
    publisher = _text(review, "publisher.name", "publisher.site")
    return Claim("", _text(claim, "text"), verdict, url, title, publisher, _text(review, "reviewDate"))


def _number(review: dict[str, Any]) -> str:
    """Return a rating that has no name. Publishers write -1 for none."""
    value, best = (_text(review, f"reviewRating.{name}") for name in ("ratingValue", "bestRating"))
    return "" if value.startswith("-") else f"{value} out of {best}" if value and best else value


def _text(value: Any, *names: str) -> str:
    """Return the first text under one of these dotted names. Any step may hold one value or a list."""
    for name in names:
        found = [value]
        for step in name.split("."):
            found = [inner for own in found if isinstance(own, dict) for inner in _all(own.get(step))]
        for own in found:
            own = own.get("@value") if isinstance(own, dict) else own
            if not isinstance(own, dict | list) and (text := as_text(own).strip()):
                return text
    return ""


def _all(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
