"""Telling a new post from one that has been collected, although feeds edit posts and reuse ids."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from rumorsift.collectors.posts import Post, digest
from rumorsift.store.collected import Collected

SUFFIX = re.compile(r"~[0-9a-f]{16}$")


def note_shared(posts: Sequence[Post], record: Collected) -> None:
    """Remember the ids and links that several of a page's posts have, since those identify none."""
    counts = Counter(part for post in set(posts) for part in (("id", post.id), ("url", post.url)))
    record.add_fingerprints(digest("shared", *part) for part, count in counts.items() if count > 1)


def new_posts(posts: Sequence[Post], record: Collected) -> Iterator[Post]:
    """Yield the posts that the record lacks, each with an id that no other has, and add them to it."""
    for post in posts:
        is_own_id = not record.has_fingerprint(digest("shared", "id", post.id))
        is_own_url = bool(post.url) and not record.has_fingerprint(digest("shared", "url", post.url))
        if not any(map(record.has_fingerprint, _fingerprints(post, is_own_id, is_own_url))):
            is_taken = record.has_fingerprint(digest("id", post.id))
            yield post._replace(id=f"{post.id}~{digest(post)}") if is_taken else post
        remember(post, record)  # an edit too, which the next edit will resemble


def remember(post: Post, record: Collected) -> None:
    """Add a post to the record, as its source gave it or as it was written."""
    post = post._replace(id=SUFFIX.sub("", post.id))
    record.add_fingerprints([digest("id", post.id), *_fingerprints(post, True, bool(post.url))])


def _fingerprints(post: Post, is_own_id: bool, is_own_url: bool) -> Iterator[str]:
    """Yield what another version of this post would have in common with it. One of them is enough."""
    yield digest("all", post.id, post.url, post.time, post.text)
    if is_own_id or is_own_url:
        yield digest("id, url", post.id, post.url)
    if is_own_url:
        yield digest("url, text", post.url, post.text)
    if is_own_id:
        yield digest("id, text", post.id, post.text)
    if is_own_id and post.time:  # a new headline often changes the link as well
        yield digest("id, time", post.id, post.time, urlsplit(post.url).netloc)
