"""SQLite files that carry their format's version, and fail as any other file does."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from pydantic import TypeAdapter

from rumorsift_core.errors import InputError, require

FAULTS_OF_THE_FILE = {
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN),
    *(sqlite3.SQLITE_READONLY, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CORRUPT),
}
T = TypeVar("T")


class Record:
    """A database with a table of ``facts``. Each method that writes is a transaction, or joins the one that is open.

    Args:
        path: The file.
        steps: The scripts that take it from each format to the next.
        create: Whether to make it, or bring it up to this release's format. Reading an older one changes nothing.
    """

    def __init__(self, path: Path, steps: Sequence[str], create: bool) -> None:
        self.path, self.database, self._depth = path, open_database(path, steps, create), 0

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make all the writes in the block, or none."""
        self._depth += 1
        try:
            with self.database if self._depth == 1 else nullcontext():
                yield
        finally:
            self._depth -= 1

    def value(self, query: str, *values: Any) -> Any:
        """Return a query's first value, or None."""
        return (self.database.execute(query, values).fetchone() or [None])[0]

    def select_in(self, query: str, column: str, values: Iterable[str]) -> list[Any]:
        """Return the rows of a query whose ``column`` has one of any number of values."""
        condition = f"WHERE {column} IN (SELECT value FROM json_each(?))"
        return self.database.execute(f"{query} {condition}", (json.dumps(list(values)),)).fetchall()

    def write(self, statement: str, rows: Iterable[Any]) -> None:
        """Run a statement once for each row of values."""
        with self.transaction():
            self.database.executemany(statement, rows)


class Fact(Generic[T]):
    """An attribute of a ``Record`` that is kept as JSON, and is checked against its type when it is read."""

    def __init__(self, kind: Any, default: Any = None) -> None:
        self._type, self._default = TypeAdapter(kind), json.dumps(default)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, record: Record, owner: type | None = None) -> T:
        saved = record.value("SELECT value FROM facts WHERE name = ?", self.name)
        return self._type.validate_python(json.loads(self._default if saved in (None, "null") else saved))

    def __set__(self, record: Record, value: T) -> None:
        record.write("REPLACE INTO facts VALUES (?, ?)", [(self.name, json.dumps(self._type.dump_python(value)))])


def open_database(path: Path, steps: Sequence[str], create: bool) -> sqlite3.Connection:
    """Connect and, with ``create``, run the scripts in ``steps`` that the file has not had, each whole or not at all.

    The default rollback journal stays: WAL is unsafe on the file systems that clusters share.
    Threads may share the connection if they take turns. A fault of the disk is an ``OSError``, after which
    a ``with`` block has been rolled back and the connection still works.
    """
    try:
        # Not as_uri, which makes a network share's server the URI's host: SQLite refuses any host.
        address = f"file:{quote(bytes(path.absolute()), safe='')}?mode={'rwc' if create else 'rw'}"
        database = sqlite3.connect(address, timeout=60, uri=True, check_same_thread=False, factory=_Connection)
        database.path = path
        [version] = database.execute("PRAGMA user_version").fetchone()
        is_empty = not database.execute("SELECT 1 FROM sqlite_master").fetchone()
        require(version or (create and is_empty), f"{path} is not a run's record")
        require(version <= len(steps), f"{path} was written by a later rumorsift: upgrade to open it")
        for number in range(version, len(steps)) if create else ():
            with database:
                database.executescript(f"BEGIN; {steps[number]} PRAGMA user_version = {number + 1};")
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} cannot be opened: {error}") from error
    return database


def _naming_the_file(method: Callable[..., Any]) -> Any:
    def call(self: "_Connection | _Cursor", *arguments: Any) -> Any:
        try:
            return method(self, *arguments)
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF not in FAULTS_OF_THE_FILE:  # the other bits are detail
                raise
            raise OSError(f"{self.path} could not be read or saved: {error}") from error

    return call


class _Cursor(sqlite3.Cursor):
    path = property(lambda self: self.connection.path)
    execute = _naming_the_file(sqlite3.Cursor.execute)
    executemany = _naming_the_file(sqlite3.Cursor.executemany)
    fetchone = _naming_the_file(sqlite3.Cursor.fetchone)
    fetchall = _naming_the_file(sqlite3.Cursor.fetchall)
    __next__ = _naming_the_file(sqlite3.Cursor.__next__)


class _Connection(sqlite3.Connection):
    path: Path
    executescript = _naming_the_file(sqlite3.Connection.executescript)
    commit = _naming_the_file(sqlite3.Connection.commit)
    __exit__ = _naming_the_file(sqlite3.Connection.__exit__)

    def execute(self, *arguments: Any) -> sqlite3.Cursor:
        return self.cursor(_Cursor).execute(*arguments)

    def executemany(self, *arguments: Any) -> sqlite3.Cursor:
        return self.cursor(_Cursor).executemany(*arguments)
