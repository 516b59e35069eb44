"""The replies that have been paid for, which all runs share. It holds no text, address or key."""

import hashlib
import json
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from rumorsift_core.advice import Opinion
from rumorsift_core.database import Format, Record
from rumorsift_core.errors import InputError
from rumorsift_core.storage import cache_folder

FORMAT = Format(1, "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, opinion TEXT NOT NULL) WITHOUT ROWID;")
TEXTS = "CREATE TABLE IF NOT EXISTS texts (text TEXT, key TEXT, PRIMARY KEY (text, key)) WITHOUT ROWID"
"""Which replies are about which text, by its ``key_of``. A new ``FORMAT`` for it would lose paid replies."""


def key_of(*parts: object) -> str:
    """Return a checksum of plain values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class ReplyCache:
    """Opinions by their keys. Any number of threads and processes may use it at once."""

    def __init__(self) -> None:
        self._folder = _path().parent
        self._folder.mkdir(parents=True, exist_ok=True)
        self._turn = threading.Lock()
        with FileLock(self._folder / "opening.lock"):
            self._database = _open(_path())
            self._database.connection.execute(TEXTS)

    def get(self, key: str) -> Opinion | None:
        """Return the opinion under a key, which is empty if the reply was no advice, or else None."""
        with self._turn:
            written = self._database.value("SELECT opinion FROM replies WHERE key = ?", key)
        if written is None:
            return None
        return json.loads(written)

    def put(self, key: str, opinion: Opinion, text: str) -> None:
        """Keep an opinion, with a hash of the text that it is about, by which it can be erased."""
        with self._turn, self._database.transaction():
            self._database.write("REPLACE INTO replies VALUES (?, ?)", [(key, json.dumps(opinion))])
            self._database.write("REPLACE INTO texts VALUES (?, ?)", [(key_of(text), key)])

    def erase(self, text_keys: Collection[str]) -> None:
        """Erase the replies about the texts that have these as their ``key_of``."""
        database = self._database
        rows = [[key] for key in text_keys]
        with self._turn:
            database.value("PRAGMA secure_delete = ON")
            with database.transaction():
                database.write("DELETE FROM replies WHERE key IN (SELECT key FROM texts WHERE text = ?)", rows)
                database.write("DELETE FROM texts WHERE text = ?", rows)
            database.connection.execute("VACUUM")

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def reserved(self, key: str) -> Iterator[None]:
        """Make any other run that wants this reply wait for it, and not pay for it too."""
        path = self._folder / f"{key}.lock"
        with FileLock(path):
            yield
        with suppress(OSError):
            path.unlink()


def erase_replies(text_keys: Collection[str]) -> list[Path]:
    """Erase the replies about these texts, if there is a cache. Return it if it may not be changed."""
    path = _path()
    try:
        if text_keys and path.exists():
            with closing(ReplyCache()) as cache:
                cache.erase(text_keys)
    except OSError:
        return [path]
    return []


def _path() -> Path:
    return cache_folder() / "llm" / f"replies-{FORMAT.version}.sqlite"


def _open(path: Path) -> Record:
    try:
        return Record(path, FORMAT, create=True)
    except InputError:  # it is damaged
        path.unlink(missing_ok=True)
        return Record(path, FORMAT, create=True)
