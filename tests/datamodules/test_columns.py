import copy

import numpy as np
import pytest
import torch

from datamodules.batches import Batches
from datamodules.columns import Packed, Pooled, Sequences, Strings, resident

pytestmark = pytest.mark.quick

LENGTHS = [3, 0, 9, 1, 4, 4]
TOKENS = Sequences.of(np.arange(sum(LENGTHS), dtype=np.float32), np.cumsum([0, *LENGTHS]))


def test_columns_move_to_the_device_while_they_fit_and_give_the_same_batches():
    columns = {"text": Strings(list("abcdef")), "tokens": TOKENS, "more": TOKENS}
    rows = torch.tensor([4, 1, 2, 4])
    moved = resident(columns, 6, torch.device("cpu"), room=100)
    assert [type(column) for column in moved.values()] == [Strings, Packed, Sequences]
    batch = moved["tokens"][rows]
    assert batch.values.equal(TOKENS[rows].values)
    assert batch.lengths.equal(TOKENS[rows].lengths)


@pytest.mark.parametrize("width", [1, 6, 7, 384])  # Arrow keeps up to 12 bytes within a view
@pytest.mark.parametrize("rows", [[], [2], [4, 0, 4, 3, 1]])
def test_pooled_vectors_are_a_copy_of_each_layers_rows(width, rows):
    vectors = np.random.default_rng(0).normal(size=(2, 5, width)).astype(np.float16)
    places = np.array([[0, 0, 1], [0, 1, 2], [1, 0, 1], [1, 1, 2], [1, 2, 3]])
    layers = [Sequences([layer[:2].copy(), layer[2:].copy()], places) for layer in vectors]
    rows = torch.tensor(rows, dtype=torch.long)
    expected = torch.from_numpy(vectors).transpose(0, 1)[rows]

    pooled = Pooled(layers)
    pooled[rows].zero_()
    assert pooled[rows].equal(expected)
    assert copy.deepcopy(pooled)[rows].equal(expected)


def test_batches_by_token_count_hold_every_post_once():
    groups = Batches({"tokens": TOKENS}, torch.tensor([0, 2, 3, 4, 5]), 99).groups(tokens=8)
    assert [group.tolist() for group in groups] == [[1], [3, 4], [0, 2]]
