"""A full disk, simulated by a limit on the size of files, or on a database's pages."""

import resource
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from rumorsift.store.ledger import Answer, Ledger


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def no_more_pages(ledger):
    ledger._db.execute("PRAGMA max_page_count = 1")
    yield
    ledger._db.execute("PRAGMA max_page_count = 100000")


@pytest.mark.parametrize(
    "full",
    [no_more_pages, lambda ledger: room_for(0), lambda ledger: room_for(ledger.path.stat().st_size)],
    ids=["statement", "journal", "commit"],
)
def test_a_ledger_that_cannot_grow_names_its_file_and_goes_on(full):
    answer = Answer("fake", "query", "page", None)
    with closing(Ledger(Path("labels.sqlite"), create=True)) as ledger:
        ledger.add_labels({"first": answer})
        with full(ledger), pytest.raises(OSError, match=r"^labels.sqlite could not be .*disk"):
            ledger.add_labels(dict.fromkeys(map(str, range(1000)), answer))
        ledger.add_labels({"second": answer})
        assert list(ledger.labels()) == ["first", "second"]
