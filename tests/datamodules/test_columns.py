import numpy as np
import pytest
import torch

from datamodules.batches import Batches
from datamodules.columns import Packed, Sequences, Strings, resident

pytestmark = pytest.mark.quick

LENGTHS = [3, 0, 9, 1, 4, 4]
TOKENS = Sequences.of(np.arange(sum(LENGTHS), dtype=np.float32), np.cumsum([0, *LENGTHS]))


def test_columns_move_to_the_device_while_they_fit_and_give_the_same_batches():
    columns, rows = {"text": Strings(list("abcdef")), "tokens": TOKENS, "more": TOKENS}, torch.tensor([4, 1, 2, 4])
    moved = resident(columns, 6, torch.device("cpu"), room=100)
    assert [type(column) for column in moved.values()] == [Strings, Packed, Sequences]
    assert [own.tolist() for own in moved["tokens"][rows].split()] == [own.tolist() for own in TOKENS[rows].split()]


def test_batches_by_token_count_hold_every_post_once():
    groups = Batches({"tokens": TOKENS}, torch.tensor([0, 2, 3, 4, 5]), 99).groups(tokens=8)
    assert [group.tolist() for group in groups] == [[1], [3, 4], [0, 2]]
