"""SQLite files that carry their format's version."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from datamodules.errors import InputError, require


def open_database(path: Path, steps: Sequence[str], create: bool) -> sqlite3.Connection:
    """Connect and, with ``create``, run the scripts in ``steps`` that the file has not had, each whole or not at all.

    The default rollback journal stays: WAL is unsafe on the file systems that clusters share.
    Threads may share the connection if they take turns.
    """
    try:
        address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
        database = sqlite3.connect(address, 60, uri=True, check_same_thread=False)
        [version] = database.execute("PRAGMA user_version").fetchone()
        is_empty = not database.execute("SELECT 1 FROM sqlite_master").fetchone()
        require(version or (create and is_empty), f"{path} is not a run's record")
        require(version <= len(steps), f"{path} was written by a later rumorsift: upgrade to open it")
        for number in range(version, len(steps)) if create else ():
            database.executescript(f"BEGIN; {steps[number]} PRAGMA user_version = {number + 1}; COMMIT;")
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} cannot be opened: {error}") from error
    return database
