"""The fast algorithms against the plain ones that they stand for."""

from collections import Counter
from itertools import permutations

import pytest
import torch

from strategies import BADGE, CoreSet, Pool, geometry
from strategies.geometry import kmeans_plus_plus, squared_distances


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def plain_core_set(points, labelled, count):
    distances = torch.full((len(points),), torch.inf, dtype=torch.float64)
    for centre in labelled:
        distances = distances.minimum((points - centre).square().sum(dim=1))
    picks = []
    for _ in range(min(count, len(points))):
        picks.append(int(distances.argmax()))
        distances = distances.minimum((points - points[picks[-1]]).square().sum(dim=1))
        distances[picks] = -1
    return picks


@pytest.mark.parametrize("seed", range(40))
def test_lazy_core_set_makes_the_plain_greedy_picks(seed):
    generator = seeded(seed)

    def below(limit):
        return int(torch.randint(1, limit, (), generator=generator))

    size = below(1500)
    labelled = below(300)
    width = below(40)
    topics = below(60)
    count = below(50)
    if seed % 5 == 0:
        labelled = 0
    centres = 100 + 3 * torch.randn(topics, width, generator=generator)
    points = centres[torch.randint(topics, (size + labelled,), generator=generator)]
    points += torch.randn(points.shape, generator=generator)
    if seed % 2:  # Many exact ties and copies, which must go to the earlier position.
        points = (points / 4).round()
    pool = Pool(size, embeddings=points[:size], labelled_embeddings=points[size:])

    picks = CoreSet().query(pool, count, generator).tolist()

    assert picks == plain_core_set(points[:size].double(), points[size:].double(), count)


def measure_of(points):
    return lambda rows, columns: squared_distances(points[rows], points[columns])


@pytest.mark.parametrize("proposals", [1, 8])
def test_rejection_sampling_has_the_distribution_of_kmeans_plus_plus(proposals, monkeypatch):
    monkeypatch.setattr(geometry, "PROPOSALS", proposals)  # With 1, the bounds are often measured afresh.
    points = torch.tensor([[0.0], [2], [5], [6], [-3]])
    weights = torch.tensor([1.0, 3, 1, 1, 2])
    distances = (points - points.T).square()
    generator = seeded(0)

    draws = Counter(tuple(kmeans_plus_plus(measure_of(points), weights, 0, 3, generator).tolist()) for _ in range(1000))

    for second, third in permutations(range(1, 5), 2):
        before = weights * distances[0]
        after = weights * distances[[0, second]].amin(dim=0)
        chance = float(before[second] / before.sum() * after[third] / after.sum())
        assert draws[0, second, third] == pytest.approx(1000 * chance, abs=4 * (1000 * chance) ** 0.5)


@pytest.mark.parametrize("classes", [2, 3])
def test_badge_picks_as_if_it_had_formed_the_gradients(classes):
    generator = seeded(0)
    embeddings = torch.randn(600, 12, generator=generator, dtype=torch.float64)
    layer = torch.randn(12, classes, generator=generator, dtype=torch.float64)

    def loss(layer, embedding):
        return -(embedding @ layer).log_softmax(dim=0).max()

    gradients = torch.vmap(torch.func.grad(loss), in_dims=(None, 0))(layer, embeddings).flatten(1)
    first = int(gradients.norm(dim=1).argmax())
    pool = Pool(600, embeddings=embeddings, probabilities=(embeddings @ layer).softmax(dim=1))

    expected = kmeans_plus_plus(measure_of(gradients), torch.ones(600), first, 30, seeded(1))
    assert BADGE().query(pool, 30, seeded(1)).equal(expected)
