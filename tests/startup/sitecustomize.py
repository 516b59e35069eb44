"""What every process of a test does first. ``conftest`` imports it, and has child processes find it as they start."""

import gc
import os
import sqlite3
from contextlib import suppress

gc.set_threshold(50_000)  # walking torch's objects again and again takes a third of the time of importing them

# The page's learner gives way to other programs, so a test that waits for it would wait for every other test too.
os.nice = lambda _: 0

# Waiting for the disk guards against a cut in power alone: a killed process has lost no write either way.
os.fsync = lambda _: None
_connect = sqlite3.connect


def _connect_without_waiting(*arguments, **options):
    database = _connect(*arguments, **options)
    with suppress(sqlite3.DatabaseError):  # a damaged file is for the caller to find
        sqlite3.Connection.execute(database, "PRAGMA synchronous = OFF")
    return database


sqlite3.connect = _connect_without_waiting
