"""Where each platform's export keeps a post's parts."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rumorsift_core.entities import without_entities
from rumorsift_core.tables.nested import MAX_DEPTH, first, joined, objects, pick
from rumorsift_core.tables.sheet import as_text

Record = Mapping[str, Any]
Getter = Callable[[Record], Any]
"""Finds one of a post's parts in its record."""
LINE_BREAK = re.compile(r"<br ?/?>|</(li|div|h\d)>", re.IGNORECASE)
PARAGRAPH_END = re.compile(r"</(p|blockquote|pre)>", re.IGNORECASE)
TAG = re.compile(
    r"</?(a|b|i|u|s|p|em|strong|span|div|del|code|pre|blockquote|ul|ol|li|h\d|img|wbr|sub|sup)(\s[^<>]*+)?/?>",
    re.IGNORECASE,
)
X_TEXTS = (
    "note_tweet.text",
    "note_tweet.note_tweet_results.result.text",
    "extended_tweet.full_text",
    "legacy.full_text",
    "full_text",
    "text",
)


class Platform(NamedTuple):
    """A layout of posts.

    Attributes:
        name: What people call it.
        signs: Its ways of being recognised, each a few names that a post has together.
        columns: How to find those of a post's parts that do not go by a usual name.
        replaces: Those of its fields that have a part's name. Any other column of such a name is the user's.
    """

    name: str
    signs: Sequence[str]
    columns: Mapping[str, Getter]
    replaces: Sequence[str] = ()


def recognise_platform(records: Sequence[Record]) -> Platform | None:
    """Return the platform that a table's first records come from, if it is a known one."""
    posts = [post_in(record) for record in records]
    for platform in PLATFORMS:
        for sign in platform.signs:
            names = sign.split()
            if any(_has_all(post, names) for post in posts):
                return platform
    return None


def post_in(record: Record) -> Record:
    """Return the platform's own object, which a collector such as Zeeschuimer, or a feed, may have wrapped."""
    for name in ("data", "post", "tweet"):
        if isinstance(record.get(name), dict) and not record.get("text"):
            record = record[name]
    return record


def _has_all(post: Record, names: Sequence[str]) -> bool:
    return all(pick(post, name) is not None for name in names)


def _first_of(*names: str) -> Getter:
    return lambda post: first(post, *names)


def _without_markup(value: Any) -> str:
    text = PARAGRAPH_END.sub("\n\n", as_text(value))
    text = LINE_BREAK.sub("\n", text)
    text = TAG.sub("", text)
    return without_entities(text).strip()


def _x_text(post: Record) -> str:
    """A retweet's text is cut short, and so is a long post's."""
    text = first(_x_original(post), *X_TEXTS) or first(post, *X_TEXTS)
    return without_entities(joined(text))


def _x_original(post: Record) -> Any:
    """Return the post that a retweet repeats, or None."""
    original = first(post, "retweeted_status", "legacy.retweeted_status_result.result")
    for tweet in objects(post.get("referenced_tweets")):
        if tweet.get("type") == "retweeted":
            original = tweet
            break
    return pick(original, "tweet") or original


_x_id = _first_of("rest_id", "id_str", "id")
_x_author = _first_of(
    "author.username",
    "user.screen_name",
    "core.user_results.result.core.screen_name",
    "core.user_results.result.legacy.screen_name",
)


def _x_url(post: Record) -> str | None:
    id_ = as_text(_x_id(post))
    if not id_.isdecimal():
        return None
    author = _x_author(post) or "i"
    return f"https://x.com/{author}/status/{id_}"


def _bluesky_url(post: Record) -> str | None:
    uri = re.fullmatch(r"at://([^/]+)/app\.bsky\.feed\.post/([^/]+)", as_text(post.get("uri")))
    if not uri:
        return None
    account, post_key = uri.groups()
    author = first(post, "author.handle") or account
    return f"https://bsky.app/profile/{author}/post/{post_key}"


def _crowdtangle_id(post: Record) -> str:
    url, _, _ = as_text(post.get("url")).partition("#")
    path, _, query = url.partition("?")
    parameter = re.search(r"\b(?:story_fbid|fbid|v)=(\w+)", query)  # as after photo.php
    if parameter:
        return parameter[1]
    return path.rstrip("/ ").split("/")[-1]


def _telegram_id(post: Record) -> str | None:
    if post.get("id") is None:
        return None
    return f"{as_text(post.get('chat_id'))}_{as_text(post['id'])}"


def _telegram_text(post: Record) -> str:
    plain_text = joined(first(post, "text", "text_entities"))
    rich_text = "\n".join(filter(None, _paragraphs(post.get("rich_message"))))
    return plain_text or rich_text or joined(pick(post, "poll.question"))


def _paragraphs(block: Any, depth: int = MAX_DEPTH) -> Iterator[str]:
    if not isinstance(block, dict) or not depth:
        return
    yield joined(block.get("title"))
    yield joined(block.get("text"))
    for name in ("blocks", "block", "items", "rows", "cells", "caption"):
        content = block.get(name)  # one block, or a list of them
        for inner in [content, *objects(content)]:
            yield from _paragraphs(inner, depth - 1)


PLATFORMS = (
    Platform(
        "Telegram Desktop",
        ["chat_id chat_type date"],
        {
            "id": _telegram_id,
            "text": _telegram_text,
            "time": _first_of("date_unixtime", "date"),
            "author": _first_of("from", "actor", "from_id", "chat"),
        },
        replaces=("id", "text", "author"),
    ),
    Platform(
        "X",
        [
            "rest_id legacy",
            "text referenced_tweets",
            "text edit_history_tweet_ids",
            "text note_tweet",
            "text author_id author.username",
            "text public_metrics.retweet_count",
            "text __twarc",
            "extended_tweet.full_text",
            "retweeted_status.id",
            "id_str user.screen_name",
            "id_str truncated",
        ],
        {
            "id": _x_id,
            "text": _x_text,
            "time": _first_of("legacy.created_at", "created_at"),
            "author": lambda post: _x_author(post) or first(post, "author_id"),
            "url": _x_url,
            "shares": _first_of("public_metrics.retweet_count", "legacy.retweet_count", "retweet_count"),
        },
        replaces=("id", "text"),
    ),
    Platform(
        "Bluesky",
        ["uri record.text"],
        {
            "id": _first_of("uri"),
            "text": _first_of("record.text"),
            "time": _first_of("record.createdAt", "record.created_at", "indexedAt"),
            "author": _first_of("author.handle"),
            "url": _bluesky_url,
            "shares": _first_of("repostCount", "repost_count"),
        },
        replaces=("id",),
    ),
    Platform(
        "Mastodon",
        ["content account.acct"],
        {
            "id": _first_of("uri", "id"),
            "text": lambda post: _without_markup(first(post, "reblog.content", "content")),
            "time": _first_of("created_at"),
            "author": _first_of("account.acct"),
            "url": _first_of("reblog.url", "url", "uri"),
            "shares": _first_of("reblog.reblogs_count", "reblogs_count"),
        },
        replaces=("id", "url"),
    ),
    Platform("4CAT", ["thread_id body"], {"text": lambda post: _without_markup(post.get("body"))}),
    Platform(
        "CrowdTangle",
        ["post_created user_name"],
        {
            "id": _crowdtangle_id,
            # On Facebook the description is a link's, and on Instagram there is no message.
            "text": lambda post: post.get("message", post.get("description")),
            "author": _first_of("user_name", "page_name", "group_name", "account"),
        },
    ),
    Platform(
        "Meta Content Library",
        ["creation_time post_owner.name", "creation_time mcl_url"],
        {
            "author": _first_of("post_owner.name", "post_owner.username"),
            "url": _first_of("mcl_url"),
            "shares": _first_of("statistics.share_count"),
        },
    ),
)
