"""Contrastive Active Learning, against worked numbers and against its definition."""

import math

import pytest
import torch
from torch import tensor

from strategies import CAL, Pool
from strategies.contrast import divergences, greatest_divergence

pytestmark = pytest.mark.quick


def picks(neighbours, count, **signals):
    return CAL(neighbours).query(Pool(len(signals["embeddings"]), **signals), count, torch.Generator()).tolist()


def test_the_divergence_is_from_the_labelled_post_to_the_candidate():
    [[from_sure, from_even]] = divergences(tensor([[[1.0, 0.0], [0.5, 0.5]]]), tensor([[0.2, 0.8]]).log()).tolist()
    assert from_sure == pytest.approx(math.log(5))
    assert from_even == pytest.approx(math.log(1.25))  # (log 2.5 + log 0.625) / 2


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


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_leaving_posts_unmeasured_changes_no_pick(seed, classes):
    generator = torch.Generator().manual_seed(seed)
    points = torch.randn(900, 6, generator=generator, dtype=torch.float64)
    probabilities = (2 * torch.randn(900, classes, generator=generator, dtype=torch.float64)).softmax(dim=1)
    labelled, pool = probabilities[:40], probabilities[40:]
    all_pairs = (labelled * (labelled / pool[:, None]).log()).sum(dim=2)
    nearest = torch.cdist(points[40:], points[:40]).argsort(dim=1)[:, :10]
    expected = all_pairs.gather(1, nearest).mean(dim=1).argsort(descending=True)[:15]

    assert (greatest_divergence(labelled, pool.log()) >= all_pairs.amax(dim=1) - 1e-9).all()
    signals = {"embeddings": points[40:] + 1000, "labelled_embeddings": points[:40] + 1000}
    assert picks(10, 15, probabilities=pool, labelled_probabilities=labelled, **signals) == expected.tolist()
