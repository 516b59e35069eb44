"""Where each platform's export keeps a post's parts."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rumorsift_core.entities import without_entities
from rumorsift_core.tables.nested import MAX_DEPTH, first, joined, objects, pick
from rumorsift_core.tables.sheet import as_text

Record = Mapping[str, Any]
Part = Callable[[Record], Any]
LINE_BREAK = re.compile(r"<br ?/?>|</(li|div|h\d)>", re.IGNORECASE)
PARAGRAPH_END = re.compile(r"</(p|blockquote|pre)>", re.IGNORECASE)
TAG = re.compile(
    r"</?(a|b|i|u|s|p|em|strong|span|div|del|code|pre|blockquote|ul|ol|li|h\d|img|wbr|sub|sup)(\s[^<>]*+)?/?>",
    re.IGNORECASE,
)
X_TEXTS = ["note_tweet.text", "note_tweet.note_tweet_results.result.text", "extended_tweet.full_text"]
X_TEXTS += ["legacy.full_text", "full_text", "text"]


class Platform(NamedTuple):
    """A layout of posts.

    Attributes:
        name: What people call it.
        signs: Its ways of being recognised, each a few names that a post has together.
        columns: How to find those of a post's parts that do not go by a usual name.
        replaces: Its own fields that have a part's name. Any other column of such a name is the user's.
    """

    name: str
    signs: Sequence[str]
    columns: Mapping[str, Part]
    replaces: Sequence[str] = ()


def recognise_platform(records: Sequence[Record]) -> Platform | None:
    """Return the platform that a table's first records come from, if it is a known one."""
    posts = list(map(post_in, records))
    for platform in PLATFORMS:
        for names in map(str.split, platform.signs):
            if any(all(pick(post, name) is not None for name in names) for post in posts):
                return platform
    return None


def post_in(record: Record) -> Record:
    """Return the platform's own object, which a collector such as Zeeschuimer, or a feed, may have wrapped."""
    for name in ("data", "post", "tweet"):
        record = record[name] if isinstance(record.get(name), dict) and not record.get("text") else record
    return record


def _at(*names: str) -> Part:
    return lambda post: first(post, *names)


def _without_entities(value: Any) -> str:
    return without_entities(joined(value))


def _without_markup(value: Any) -> str:
    return _without_entities(TAG.sub("", LINE_BREAK.sub("\n", PARAGRAPH_END.sub("\n\n", as_text(value))))).strip()


def _x_text(post: Record) -> str:
    """A retweet's own text is cut short, and so is a long post's."""
    retweets = [own for own in objects(post.get("referenced_tweets")) if own.get("type") == "retweeted"]
    original = retweets[0] if retweets else first(post, "retweeted_status", "legacy.retweeted_status_result.result")
    return _without_entities(first(pick(original, "tweet") or original, *X_TEXTS) or first(post, *X_TEXTS))


_x_id = _at("rest_id", "id_str", "id")
_x_author = _at(
    "author.username",
    "user.screen_name",
    *(f"core.user_results.result.{own}.screen_name" for own in ("core", "legacy")),
)


def _x_url(post: Record) -> str | None:
    id_ = as_text(_x_id(post))
    return f"https://x.com/{_x_author(post) or 'i'}/status/{id_}" if id_.isdecimal() else None


def _bluesky_url(post: Record) -> str | None:
    found = re.fullmatch(r"at://([^/]+)/app\.bsky\.feed\.post/([^/]+)", as_text(post.get("uri")))
    return f"https://bsky.app/profile/{first(post, 'author.handle') or found[1]}/post/{found[2]}" if found else None


def _crowdtangle_id(post: Record) -> str:
    path, _, query = as_text(post.get("url")).partition("#")[0].partition("?")
    found = re.search(r"\b(?:story_fbid|fbid|v)=(\w+)", query)  # as after photo.php
    return found[1] if found else path.rstrip("/ ").rpartition("/")[2]


def _telegram_id(post: Record) -> str | None:
    return None if post.get("id") is None else f"{as_text(post.get('chat_id'))}_{as_text(post['id'])}"


def _telegram_text(post: Record) -> str:
    rich = "\n".join(filter(None, _paragraphs(post.get("rich_message"))))
    return joined(first(post, "text", "text_entities")) or rich or joined(pick(post, "poll.question"))


def _paragraphs(block: Any, depth: int = MAX_DEPTH) -> Iterator[str]:
    if isinstance(block, dict) and depth:
        yield from (joined(block.get(name)) for name in ("title", "text"))
        for name in ("blocks", "block", "items", "rows", "cells", "caption"):
            for inner in [block.get(name), *objects(block.get(name))]:
                yield from _paragraphs(inner, depth - 1)


PLATFORMS = (
    Platform(
        "Telegram Desktop",
        ["chat_id chat_type date"],
        {
            "id": _telegram_id,
            "text": _telegram_text,
            "time": _at("date_unixtime", "date"),
            "author": _at("from", "actor", "from_id", "chat"),
        },
        ("id", "text", "author"),
    ),
    Platform(
        "X",
        [
            *("rest_id legacy", "text referenced_tweets", "text edit_history_tweet_ids", "text note_tweet"),
            *("text author_id author.username", "text public_metrics.retweet_count", "text __twarc"),
            *("extended_tweet.full_text", "retweeted_status.id", "id_str user.screen_name", "id_str truncated"),
        ],
        {
            "id": _x_id,
            "text": _x_text,
            "time": _at("legacy.created_at", "created_at"),
            "author": lambda post: _x_author(post) or first(post, "author_id"),
            "url": _x_url,
            "shares": _at("public_metrics.retweet_count", "legacy.retweet_count", "retweet_count"),
        },
        ("id", "text"),
    ),
    Platform(
        "Bluesky",
        ["uri record.text"],
        {
            "id": _at("uri"),
            "text": _at("record.text"),
            "time": _at("record.createdAt", "record.created_at", "indexedAt"),
            "author": _at("author.handle"),
            "url": _bluesky_url,
            "shares": _at("repostCount", "repost_count"),
        },
        ("id",),
    ),
    Platform(
        "Mastodon",
        ["content account.acct"],
        {
            "id": _at("uri", "id"),
            "text": lambda post: _without_markup(first(post, "reblog.content", "content")),
            "time": _at("created_at"),
            "author": _at("account.acct"),
            "url": _at("reblog.url", "url", "uri"),
            "shares": _at("reblog.reblogs_count", "reblogs_count"),
        },
        ("id", "url"),
    ),
    Platform("4CAT", ["thread_id body"], {"text": lambda post: _without_markup(post.get("body"))}),
    Platform(
        "CrowdTangle",
        ["post_created user_name"],
        {
            "id": _crowdtangle_id,
            # On Facebook the description is a link's, and on Instagram there is no message.
            "text": lambda post: post.get("message", post.get("description")),
            "author": _at("user_name", "page_name", "group_name", "account"),
        },
    ),
    Platform(
        "Meta Content Library",
        ["creation_time post_owner.name", "creation_time mcl_url"],
        {
            "author": _at("post_owner.name", "post_owner.username"),
            "url": _at("mcl_url"),
            "shares": _at("statistics.share_count"),
        },
    ),
)
