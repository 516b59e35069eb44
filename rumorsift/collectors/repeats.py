"""Telling a new post from one that has been collected, although feeds edit posts and reuse ids."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from rumorsift.collectors.posts import CollectedPost, digest
from rumorsift_core.collected import Collected

SUFFIX = re.compile(r"~[0-9a-f]{16}$")


def note_shared(posts: Sequence[CollectedPost], record: Collected) -> None:
    """Remember the ids and links that several of a page's posts have, since those identify none."""
    counts: Counter[tuple[str, str]] = Counter()
    for post in set(posts):
        counts["id", post.id] += 1
        counts["url", post.url] += 1
    record.add_fingerprints(digest("shared", field, value) for (field, value), count in counts.items() if count > 1)


def new_posts(posts: Sequence[CollectedPost], record: Collected) -> Iterator[CollectedPost]:
    """Yield the posts that the record lacks, each with an id that no other has, and add them to it."""
    for post in posts:
        if not _is_collected(post, record):
            yield _with_a_free_id(post, record)
        remember(post, record)  # an edit too, which the next edit will resemble


def remember(post: CollectedPost, record: Collected) -> None:
    """Add a post to the record, as its source gave it or as it was written."""
    post = post._replace(id=SUFFIX.sub("", post.id))
    fingerprints = _fingerprints(post, has_unique_id=True, has_unique_url=bool(post.url))
    record.add_fingerprints([digest("id", post.id), *fingerprints])


def _is_collected(post: CollectedPost, record: Collected) -> bool:
    has_unique_id = not record.has_fingerprint(digest("shared", "id", post.id))
    has_unique_url = bool(post.url) and not record.has_fingerprint(digest("shared", "url", post.url))
    fingerprints = _fingerprints(post, has_unique_id, has_unique_url)
    return any(record.has_fingerprint(fingerprint) for fingerprint in fingerprints)


def _with_a_free_id(post: CollectedPost, record: Collected) -> CollectedPost:
    if record.has_fingerprint(digest("id", post.id)):
        return post._replace(id=f"{post.id}~{digest(post)}")
    return post


def _fingerprints(post: CollectedPost, has_unique_id: bool, has_unique_url: bool) -> Iterator[str]:
    """Yield what another version of this post would have in common with it. One of them is enough."""
    yield digest("all", post.id, post.url, post.time, post.text)
    if has_unique_id or has_unique_url:
        yield digest("id, url", post.id, post.url)
    if has_unique_url:
        yield digest("url, text", post.url, post.text)
    if has_unique_id:
        yield digest("id, text", post.id, post.text)
    if has_unique_id and post.time:  # a new headline often changes the link as well
        yield digest("id, time", post.id, post.time, urlsplit(post.url).netloc)
