"""Uncertainty Herding, against worked numbers and against its definition."""

import pytest
import torch
from torch import tensor
from torch.nn.functional import normalize

from strategies import Pool, UncertaintyHerding
from strategies.base import CHUNK, samples_with_shares
from strategies.herding import herd, kernel_among, smallest_gap

pytestmark = pytest.mark.quick


def on_circle(*angles):
    return torch.stack([tensor(angles).cos(), tensor(angles).sin()], dim=1)


def picks(strategy, count, embeddings, labelled, probabilities):
    pool = Pool(len(embeddings), embeddings=embeddings, labelled_embeddings=labelled, probabilities=probabilities)
    return strategy.query(pool, count, torch.Generator().manual_seed(0)).tolist()


def test_each_pick_adds_the_most_covered_doubt():
    kernel = tensor([[1.0, 0.8, 0.0], [0.8, 1.0, 0.1], [0.0, 0.1, 1.0]])
    doubt = tensor([0.5, 0.5, 0.7])
    # The gains are 0.9, 0.97 and 0.75, and after the second post 0.1 and 0.63.
    assert herd(kernel, torch.zeros(3), doubt, 3).tolist() == [1, 2, 0]
    # Where labels half cover the first two, they are 0.4, 0.47 and 0.7.
    assert herd(kernel, tensor([0.5, 0.5, 0.0]), doubt, 1).tolist() == [2]


def test_the_radius_is_the_least_distance_between_labelled_posts_that_are_no_copies():
    points = tensor([[1.0, 0.0], [1.0, 0.0], [0.6, 0.8], [-1.0, 0.0]])
    assert smallest_gap(points) == pytest.approx(0.4**2 + 0.8**2)
    assert smallest_gap(points[:2]) is None


@pytest.mark.parametrize("size", [1, CHUNK, 2 * CHUNK + 7])
def test_the_kernel_has_every_pair(size):
    points = normalize(torch.randn(size, 12, generator=torch.Generator().manual_seed(0), dtype=torch.float64))
    torch.testing.assert_close(kernel_among(points, 0.5), (-(torch.cdist(points, points) ** 2) / 0.5).exp())


def test_it_turns_from_typical_posts_to_doubtful_ones_as_the_labels_draw_closer():
    embeddings = on_circle(0.0, 0.1, 0.2, 1.5)
    probabilities = tensor([[0.7, 0.3], [0.7, 0.3], [0.7, 0.3], [0.5, 0.5]])
    assert picks(UncertaintyHerding(), 1, embeddings, on_circle(3.0, 3.5), probabilities) == [1]
    assert picks(UncertaintyHerding(), 1, embeddings, on_circle(3.0, 3.01), probabilities) == [3]
    assert picks(UncertaintyHerding(temperature=0.2), 1, embeddings, on_circle(3.0, 3.5), probabilities) == [3]


@pytest.mark.parametrize("seed", range(3))
def test_leaving_gains_unmeasured_changes_no_pick(seed):
    generator = torch.Generator().manual_seed(seed)
    points = normalize(torch.randn(305, 12, generator=generator, dtype=torch.float64))
    probabilities = torch.randn(300, 3, generator=generator, dtype=torch.float64).softmax(dim=1)
    first, second = probabilities.topk(2).values.unbind(dim=1)
    kernel = (-((torch.cdist(points, points[:300]) / torch.pdist(points[300:]).min()) ** 2)).exp()
    chosen = list(range(300, 305))
    for _ in range(20):
        covers = kernel[:300].maximum(kernel[chosen].amax(dim=0))
        chosen.append(int((covers @ (1 - (first - second))).argmax()))
    assert picks(UncertaintyHerding(), 20, points[:300], points[300:], probabilities) == chosen[5:]


def test_a_later_sample_allows_for_the_picks_of_an_earlier_one():
    embeddings = on_circle(*[0.0] * 80, *[3.0] * 20)
    first, second = picks(UncertaintyHerding(sample_size=9), 2, embeddings, embeddings[:0], torch.full((100, 2), 0.5))
    assert first < 80 <= second


@pytest.mark.parametrize(
    ("size", "count", "expected"),
    [
        (30, 10, [(30, 10)]),
        (999, 10, [(100, 10)]),
        (999, 41, [(69, 13), (68, 14), (68, 14)]),
        (101, 200, [(51, 51), (50, 50)]),
    ],
)
def test_a_large_query_takes_several_samples(size, count, expected):
    samples = list(samples_with_shares(size, 100, count, torch.Generator()))
    assert [(len(rows), share) for rows, share in samples] == expected
    assert len(torch.cat([rows for rows, _ in samples]).unique()) == sum(length for length, _ in expected)
