"""Finding the posts in JSON that wraps them: an API's page, a chat, or one of pandas' layouts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rumorsift_core.tables.nested import leaves, objects, pick
from rumorsift_core.tables.roles import TEXT_NAMES, WEAK_NAMES, spelling
from rumorsift_core.tables.sheet import Request

Record = dict[str, Any]
PAGES = ("data", "messages", "feed", "posts", "statuses", "tweets", "items", "results")


def unwrapped(value: Record, request: Request, is_only: bool) -> Iterable[Record] | None:
    """Return the records that an object wraps, or None if it is one itself.

    Args:
        value: The object.
        request: What is wanted. A record has the columns that it requires, and a wrapper does not.
        is_only: Whether it is all that its file holds, so that any layout is likely.
    """
    required = request.required
    if is_only and (frame := _frame(value, required)) is not None:
        return frame
    if "text" in value or any(pick(value, name) is not None for name in required):
        return None
    if chats := [*objects(pick(value, "chats.list")), *objects(pick(value, "left_chats.list"))]:
        return (message for chat in chats for message in _messages(chat))
    if isinstance(value.get("messages"), list) and {"id", "type"} <= value.keys():
        return _messages(value)
    if _is_from_x(value):
        return _tweets(value)
    page = next(filter(None, (objects(value.get(name)) for name in PAGES)), None)
    records = page or (_longest_list(value) if is_only else None)
    if not records or request.is_post(value):
        return None
    names = {spelling(name) for name, own in value.items() if isinstance(own, str)}
    names -= WEAK_NAMES if is_only else set()  # a whole data set has a title and a description
    names -= {"message"} if page and (is_only or "data" in value) else set()  # and an API's reply has its status
    return None if _names_text(names, required) else records


def _longest_list(value: Record) -> list[Record] | None:
    """Return an object's longest list of objects, unless the object is a post and the list only its attachments."""
    records = max((objects(leaf) for _, leaf in leaves(value)), key=len, default=[])
    names = [name.rpartition(".")[2] for name, leaf in leaves(value) if isinstance(leaf, str)]
    are_posts = len(records) > 1 and _names_text(records[0], ())
    return records if records and (are_posts or not _names_text(names, ())) else None


def _messages(chat: Record) -> Iterator[Record]:
    about = {"chat": chat.get("name"), "chat_id": chat.get("id"), "chat_type": chat.get("type")}
    return (message | about for message in objects(chat.get("messages")))


def _is_from_x(page: Record) -> bool:
    signs = ("includes", "matching_rules", "__twarc", "meta.newest_id", "data.edit_history_tweet_ids")
    return isinstance(page.get("data"), list | dict) and any(pick(page, sign) is not None for sign in signs)


def _tweets(page: Record) -> Iterator[Record]:
    """Yield a page's tweets as twarc flattens them, with their authors and the tweets that they refer to."""
    users, tweets = (
        {str(item.get("id")): item for item in objects(pick(page, f"includes.{name}"))} for name in ("users", "tweets")
    )
    for tweet in objects(page["data"] if isinstance(page["data"], list) else [page["data"]]):
        referred = [own | tweets.get(str(own.get("id")), {}) for own in objects(tweet.get("referenced_tweets"))]
        yield {"author": users.get(str(tweet.get("author_id")))} | tweet | {"referenced_tweets": referred}


def _frame(value: Record, required: Sequence[str]) -> Iterable[Record] | None:
    """Return the rows of a DataFrame that was saved by its columns, by its index, or split."""
    names, data, parts = value.get("columns"), value.get("data"), list(value.values())
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return (dict(zip(map(str, names), row, strict=False)) for row in data)
    if not parts or _is_from_x(value) or any("." in name and pick(value, name) is not None for name in required):
        return None
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts) and not objects(parts[0]):
        return (dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True))
    if not all(isinstance(part, dict) for part in parts):
        return None
    is_rectangular = all(part.keys() == parts[0].keys() for part in parts)
    if is_rectangular and (_names_text(value, required) or all(map(str.isdecimal, parts[0]))):
        return _indexed({key: {name: part[key] for name, part in value.items()} for key in parts[0]})
    is_nested = any(objects(leaf) for _, leaf in leaves(parts[0]))
    return _indexed(value) if _names_text(parts[0], required) or (len(parts) > 2 and not is_nested) else None


def _indexed(rows: dict[str, Record]) -> Iterable[Record]:
    """Keep the index as the id, unless it merely counts the rows or they have ids."""
    if all(key == str(number) or "id" in map(str.lower, row) for number, (key, row) in enumerate(rows.items())):
        return rows.values()
    return ({"id": key} | row for key, row in rows.items())


def _names_text(names: Iterable[str], required: Sequence[str]) -> bool:
    wanted = {spelling(name.partition(".")[0]) for name in required} or TEXT_NAMES
    return any(spelling(name) in wanted for name in names)
