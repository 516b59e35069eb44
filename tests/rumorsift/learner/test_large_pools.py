"""The quick ways through a large pool give what the plain ones do."""

import copy
import hashlib
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import torch

from datamodules.columns import Pooled, Sequences
from datamodules.features.cache import Block, Index
from datamodules.rows_by_id import RowsById
from rumorsift import ActiveLearner, KernelDetector, Table
from rumorsift_core import day_order, posts
from rumorsift_core.reading.contents import ContentsReader
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.posts import Post
from rumorsift_core.splits import shuffled
from strategies.base import highest
from tests.support import table_rows


def test_the_random_order_is_that_of_the_ids_checksums():
    ids = list(map(str, range(3000)))
    assert shuffled(ids, 7) == sorted(ids, key=lambda id_: hashlib.sha256(f"7:{id_}".encode()).digest())
    assert shuffled([], 7) == []


def test_a_digest_is_that_of_its_rows(monkeypatch):
    monkeypatch.setattr(posts, "CHUNK", 2)
    frame = pd.DataFrame({"text": ["a", "é", ""], "test": [True, False, True], "time": [1.0, 2.5, 3.0]}, list("xyz"))
    rows = "x\x1fa\x1fTrue\x1f1.0\x1ey\x1fé\x1fFalse\x1f2.5\x1ez\x1f\x1fTrue\x1f3.0\x1e"
    assert posts.digest(frame) == hashlib.sha256(rows.encode()).hexdigest()[:16]


def test_the_index_tells_apart_keys_that_begin_alike_and_finds_the_earlier_copy():
    def block(*keys):
        return Block(np.array(keys, "S16"), np.zeros((2, 8)), np.arange(3), np.zeros(2, bool))

    index = Index([block(b"\xff\xffb", b"\xff\xff\0a"), block(b"\xff\xffa", b"\xff\xffb")])
    found = index.find(np.array([b"\xff\xffc", b"\xff\xffb", b"\xff\xff", b"\xff\xffa", b"\xff\xff\0a"], "S16"))
    assert found[:, :2].tolist() == [[-1, -1], [0, 0], [-1, -1], [1, 0], [0, 1]]


def test_pooled_vectors_come_from_their_own_blocks():
    random, rows = np.random.default_rng(0), torch.tensor([9, 0, 3, 3, 19])
    layers = []
    for count in (3, 2):
        blocks, starts = list(random.normal(size=(count, 5, 8)).astype(np.float16)), random.integers(5, size=20)
        layers.append(Sequences(blocks, np.stack([random.integers(count, size=20), starts, starts + 1], axis=1)))
    expected, pooled = torch.stack([layer[rows].values for layer in layers], dim=1), Pooled(layers)
    assert pooled[rows].equal(expected)
    assert copy.deepcopy(pooled)[rows].equal(expected)
    layers[0].places[0, 1] = 5
    with pytest.raises(AssertionError):
        Pooled(layers)[rows]


def test_rows_are_found_in_any_order_and_after_more_posts():
    order = np.random.default_rng(0).permutation(500)
    rows, kept = RowsById(list(map(str, order)), order), [*np.delete(order, [0, 70, 300]).tolist(), 501, 500]
    rows.extend(["500", "501"])
    for wanted in (kept, kept[::-1], [7, 7], []):
        assert rows[list(map(str, wanted))].tolist() == wanted


@pytest.mark.parametrize("count", [0, 1, 3, 20, 50, 60])
def test_the_highest_scores_are_the_head_of_a_stable_sort(count):
    scores = torch.randint(5, (50,), generator=torch.Generator().manual_seed(0)).float()
    scores[[7, 30]], scores[11] = torch.nan, torch.inf
    assert highest(scores, count).equal(scores.argsort(descending=True, stable=True)[:count])


def test_a_growing_column_of_times_is_read_once_for_each_date(monkeypatch):
    read, settle = [], day_order.settle_order
    monkeypatch.setattr(day_order, "settle_order", lambda times: read.append(len(times)) or settle(times))
    order, times = day_order.DayOrder(), [f"01/02/2024 10:{minute:02}" for minute in range(60)]
    order.update(pd.Series(times))
    assert order.orders == ("dmy", "mdy")
    assert order.update(pd.Series([*times, "13/02/2024 09:00"]))
    assert not order.update(pd.Series([*times, "13/02/2024 09:00", "01/02/2024 11:00", "1700000000", ""]))
    assert (order.orders, read) == (("dmy",), [1, 2, 2])


def test_the_first_posts_leave_every_index_in_place_whether_or_not_they_are_saved(tmp_path):
    with closing(Ledger(tmp_path / "labels.sqlite", create=True)) as ledger:
        query, post = "SELECT name, sql FROM sqlite_master ORDER BY name", Post("1", "t1", 0, "One", "", "")
        schema = ledger.select(query)
        with pytest.raises(sqlite3.IntegrityError):
            ledger.posts.add([post, post])
        assert (ledger.select(query), ledger.posts.all()) == (schema, [])
        ledger.posts.add([post])
        assert (ledger.select(query), ledger.posts.find("wording", ["t1"])) == (schema, [post])


def test_a_learner_reads_its_table_once(tmp_path, monkeypatch):
    readers = []
    read = ContentsReader.read

    def counted(reader):
        readers.append(reader)
        return read(reader)

    monkeypatch.setattr(ContentsReader, "read", counted)
    for openings in (1, 2):
        ActiveLearner(KernelDetector(None), Table(pd.DataFrame(table_rows(30))), run_dir=tmp_path / "run").refit()
        assert len(readers) == openings
