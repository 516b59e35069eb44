"""SQLite files that carry their format's version, and fail as any other file does."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import quote

from pydantic import TypeAdapter

from rumorsift_core.errors import InputError, require

FAULTS_OF_THE_FILE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
}
T = TypeVar("T")


class BusyError(OSError):
    """Another connection has held the database for too long."""


class Format(NamedTuple):
    """A kind of database as this release writes it: its version, and the script that makes its tables."""

    version: int
    tables: str


class Database:
    """A connection. Each method that writes is a transaction, or joins the one that is open.

    The default rollback journal stays, since WAL is unsafe on the file systems that clusters share. Threads may share
    the connection if they take turns. A fault of the disk is an ``OSError``, after which any transaction has been
    rolled back and the connection still works.

    Args:
        path: The file.
        create: Whether to make the file if there is none.
    """

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        self._is_in_block = False
        mode = "rwc" if create else "rw"
        # Not as_uri, which makes a network share's server the URI's host: SQLite refuses any host.
        address = f"file:{quote(bytes(path.absolute()), safe='')}?mode={mode}"
        try:
            connection = sqlite3.connect(address, timeout=60, uri=True, check_same_thread=False, factory=_Connection)
            # A transaction that reads before it writes would otherwise fail at once, and not wait for another writer.
            connection.isolation_level = "IMMEDIATE"
            connection.path = path
            self.connection = connection
            self.version: int = self.value("PRAGMA user_version")
            self.is_empty = not self.value("SELECT 1 FROM sqlite_master")
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} cannot be opened: {error}") from error

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make all the writes in the block, or none."""
        if self._is_in_block:
            yield
            return
        self._is_in_block = True
        try:
            with self.connection:
                yield
        finally:
            self._is_in_block = False

    @contextmanager
    def holding_still(self) -> Iterator[None]:
        """Keep every other process from committing, for as long as the block reads."""
        self.connection.execute("BEGIN")
        try:
            self.value("SELECT 1 FROM sqlite_master")  # the first read takes the lock
            yield
        finally:
            self.connection.rollback()

    def select(self, query: str, *values: Any) -> list[Any]:
        """Return all of a query's rows."""
        return self.connection.execute(query, values).fetchall()

    def value(self, query: str, *values: Any) -> Any:
        """Return a query's first value, or None."""
        row = self.connection.execute(query, values).fetchone()
        if row is None:
            return None
        return row[0]

    def select_in(self, query: str, column: str, values: Iterable[str]) -> list[Any]:
        """Return the rows of a query whose ``column`` has one of any number of values."""
        return self.select(f"{query} WHERE {column} IN (SELECT value FROM json_each(?))", json.dumps(list(values)))

    def delete_in(self, table: str, column: str, values: Iterable[str]) -> None:
        """Delete the rows whose ``column`` has one of any number of values."""
        statement = f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))"
        self.write(statement, [[json.dumps(list(values))]])

    def write(self, statement: str, rows: Iterable[Any]) -> None:
        """Run a statement once for each row of values."""
        with self.transaction():
            self.connection.executemany(statement, rows)

    def copy_to(self, path: Path) -> None:
        """Write the database, as it is between two transactions, to a new or empty file."""
        copy = Database(path, create=True)
        try:
            self.connection.backup(copy.connection)
        except OSError as error:  # the fault may be in either file
            raise OSError(f"{self.path} could not be copied to {path}: {error.__cause__}") from error
        finally:
            copy.close()


class Record(Database):
    """A database in this release's format.

    Args:
        path: The file.
        format_: What it must hold.
        create: Whether to make the file and its tables if there are none.
    """

    def __init__(self, path: Path, format_: Format, create: bool = False) -> None:
        super().__init__(path, create)
        if create and self.is_empty:
            with self.connection:
                self.connection.executescript(f"BEGIN; {format_.tables} PRAGMA user_version = {format_.version};")
            self.version = format_.version
        require(self.version <= format_.version, f"{path} was written by a later rumorsift: upgrade to open it")
        require(self.version == format_.version, f"{path} is not a run's record")


class Fact(Generic[T]):
    """An attribute of a ``Record`` that is kept as JSON, and is checked against its type when it is read."""

    def __init__(self, kind: Any, default: Any = None) -> None:
        self._type = TypeAdapter(kind)
        self._default = json.dumps(default)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, record: Database, owner: type | None = None) -> T:
        saved = record.value("SELECT value FROM facts WHERE name = ?", self.name)
        if saved in (None, "null"):
            saved = self._default
        return self._type.validate_python(json.loads(saved))

    def __set__(self, record: Database, value: T) -> None:
        saved = json.dumps(self._type.dump_python(value))
        record.write("REPLACE INTO facts VALUES (?, ?)", [(self.name, saved)])


def now() -> str:
    """Return the time as the databases write it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def _naming_the_file(method: Callable[..., Any]) -> Any:
    def call(self: "_Connection | _Cursor", *arguments: Any) -> Any:
        try:
            return method(self, *arguments)
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the other bits are detail
            if code not in FAULTS_OF_THE_FILE:
                raise
            message = f"{self.path} could not be read or saved: {error}"
            if code == sqlite3.SQLITE_BUSY:
                raise BusyError(message) from error
            raise OSError(message) from error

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
    backup = _naming_the_file(sqlite3.Connection.backup)
    commit = _naming_the_file(sqlite3.Connection.commit)
    __exit__ = _naming_the_file(sqlite3.Connection.__exit__)

    def execute(self, *arguments: Any) -> sqlite3.Cursor:
        return self.cursor(_Cursor).execute(*arguments)

    def executemany(self, *arguments: Any) -> sqlite3.Cursor:
        return self.cursor(_Cursor).executemany(*arguments)
