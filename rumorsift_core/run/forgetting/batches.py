"""Erasing posts from the batches that a run wrote for people to label. All other rows stay, with any answers."""

import csv
import io
import json
import re
from pathlib import Path
from typing import Any

from rumorsift_core.duplicates import links_of
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.storage import replacing
from rumorsift_core.tables.escaping import unescaped
from rumorsift_core.tables.limits import MAX_ROW_CHARACTERS

NAME = re.compile(r"batch-\d+-[0-9a-f]{4}\.(csv|json)")
HEADER = re.compile(r"\ufeff?ref([,;\t])id\1text\1label\r?\n")
"""A spreadsheet may have saved it with another separator."""
COLUMNS = ("ref", "id", "text", "label")


def is_own_batch(path: Path) -> bool:
    """Return whether a file is still laid out as the run wrote it. Any other is somebody's own."""
    if not (NAME.fullmatch(path.name) and path.is_file()):
        return False
    if path.suffix == ".csv":
        return bool(HEADER.match(_read(path)))
    try:
        return all(_is_bare_task(task) for task in json.loads(_read(path)))
    except (ValueError, TypeError, AttributeError):
        return False


def erase_from_batch(path: Path, ledger: Ledger) -> None:
    """Write one of the run's own batches without the forgotten posts, if it has any."""
    if path.suffix == ".csv":
        _erase_from_sheet(path, _Copies(ledger))
    else:
        _erase_from_tasks(path, _Copies(ledger))


class _Copies:
    """Tells the forgotten copies of a text from those that stay, when the ledger has only their hashes."""

    def __init__(self, ledger: Ledger) -> None:
        self._posts = ledger.posts
        self._forgotten = ledger.forgotten

    def is_forgotten(self, ref: str, id_: str, text: str) -> bool:
        if not self._forgotten.covers([ref]):
            return False
        posts = self._posts.find("wording", [ref])
        return not any(post.id == id_ and links_of(post.text or "") == links_of(text) for post in posts)

    def has_other(self, ref: str) -> bool:
        return bool(self._posts.find("wording", [ref]))


def _erase_from_sheet(path: Path, copies: _Copies) -> None:
    content = _read(path)
    header = HEADER.match(content)
    assert header
    separator = header[1]
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    rows = list(csv.reader(io.StringIO(content[header.end() :], newline=""), delimiter=separator))
    kept_rows = []
    for row in rows:
        ref, id_, text, label, *_ = *row, *[""] * len(COLUMNS)
        if not copies.is_forgotten(ref, unescaped(id_), text):
            kept_rows.append(row)
        elif label and copies.has_other(ref):  # the answer still counts, for the copy that stays
            kept_rows.append([ref, "", "", label])
    if kept_rows != rows:
        written = io.StringIO(newline="")
        csv.writer(written, delimiter=separator).writerows(kept_rows)
        _write(path, header[0] + written.getvalue())


def _erase_from_tasks(path: Path, copies: _Copies) -> None:
    tasks = json.loads(_read(path))
    kept_tasks = []
    for task in tasks:
        data = task["data"]
        if not copies.is_forgotten(data["ref"], data["item_id"], data["text"]):
            kept_tasks.append(task)
    if kept_tasks != tasks:
        _write(path, json.dumps(kept_tasks, ensure_ascii=False, indent=1))


def _is_bare_task(task: Any) -> bool:
    return task.keys() == {"data"} and task["data"].keys() == {"text", "item_id", "ref"}


def _read(path: Path) -> str:
    """A spreadsheet may have saved it in any code page. Such bytes are written back as they are."""
    return path.read_bytes().decode(errors="surrogateescape")


def _write(path: Path, content: str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode(errors="surrogateescape"))
