"""Contrastive Active Learning, against worked numbers and against its definition."""

import math

import pytest
import torch
from torch import tensor

from strategies import CAL, Pool
from strategies.contrast import Contrast

pytestmark = pytest.mark.quick


def picks(neighbours, count, **signals):
    return CAL(neighbours).query(Pool(len(signals["embeddings"]), **signals), count, torch.Generator()).tolist()


def test_the_divergence_is_from_the_labelled_post_to_the_candidate():
    pool = Pool(
        3,
        embeddings=tensor([[0.0], [2.0], [1.0]]),
        probabilities=tensor([[0.2, 0.8]] * 3),
        labelled_embeddings=tensor([[0.0], [2.0]]),
        labelled_probabilities=tensor([[1.0, 0.0], [0.5, 0.5]]),
    )
    from_sure = math.log(5)
    from_even = (math.log(0.5 / 0.2) + math.log(0.5 / 0.8)) / 2
    from_both = (from_sure + from_even) / 2  # which are equally near
    assert Contrast(pool, 1)(torch.arange(3)).tolist() == pytest.approx([from_sure, from_even, from_both])


@pytest.mark.parametrize(
    ("neighbours", "expected"),
    [
        (1, [1, 2, 0, 3]),  # log 5 for 0.2 beside a sure 1, log 2, then -log 0.9 and -log 0.99
        (2, [3, 0, 1, 2]),  # both classes are near each post, so the surest differs most
        (10, [3, 0, 1, 2]),
    ],
)
def test_the_posts_that_contradict_their_neighbours_come_first(neighbours, expected):
    first_class = tensor([0.9, 0.2, 0.5, 0.01])
    signals = {
        "embeddings": tensor([[1.0], [2.0], [8.0], [9.0]]),
        "probabilities": torch.stack([first_class, 1 - first_class], dim=1),
        "labelled_embeddings": tensor([[0.0], [10.0]]),
        "labelled_probabilities": torch.eye(2),
    }
    assert picks(neighbours, 4, **signals) == expected


@pytest.mark.parametrize("has_bfloat16", [False, True])
@pytest.mark.parametrize(("classes", "directions"), [(2, 1), (2, 100), (5, 3), (5, 100)])
def test_leaving_posts_unmeasured_changes_no_pick(monkeypatch, has_bfloat16, classes, directions):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bfloat16})
    generator = torch.Generator().manual_seed(0)
    # Along few directions, as a fine-tuned encoder's vectors lie, bfloat16 cannot tell the neighbours apart.
    points = torch.randn(900, directions, generator=generator) @ torch.randn(directions, 100, generator=generator) + 50
    probabilities = (2 * torch.randn(900, classes, generator=generator)).softmax(dim=1)
    labelled = probabilities[:80]
    all_pairs = (labelled * (labelled / probabilities[80:, None]).log()).sum(dim=2)
    nearest = torch.cdist(points[80:].double(), points[:80].double()).argsort(dim=1)[:, :10]
    expected = all_pairs.gather(1, nearest).mean(dim=1)

    signals = {"embeddings": points[80:], "probabilities": probabilities[80:]}
    signals |= {"labelled_embeddings": points[:80], "labelled_probabilities": labelled}
    contrast = Contrast(Pool(820, **signals), 10)
    assert (contrast.loose_bounds() >= expected - 1e-5).all()
    assert (contrast.close_bounds(torch.arange(820)) >= expected - 1e-5).all()
    assert picks(10, 15, **signals) == expected.argsort(descending=True)[:15].tolist()
