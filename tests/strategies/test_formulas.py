"""Each strategy against numbers small enough to work out on paper."""

import math

import pytest
import torch
from torch import tensor

from strategies import (
    BADGE,
    BALD,
    CLUE,
    TQS,
    CoreSet,
    DualAspect,
    Entropy,
    KMeans,
    LeastConfidence,
    Margin,
    MostLikely,
    Pool,
    ProbCover,
    TypiClust,
)
from strategies.cold_start import pure_radius, spread
from strategies.uncertainty import closeness, disagreement, entropy

pytestmark = pytest.mark.quick

THREE_CLASSES = tensor([[0.5, 0.5, 0.0], [0.52, 0.24, 0.24], [0.45, 0.4, 0.15], [0.9, 0.05, 0.05]])


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def picks(strategy, count, seed=0, **signals):
    size = len(next(iter(signals.values())))
    return strategy.query(Pool(size, **signals), count, seeded(seed)).tolist()


def binary(*positive):
    return tensor([[1 - p, p] for p in positive])


def line(*positions):
    return tensor(positions, dtype=torch.float32)[:, None]


def circle(*degrees):
    angles = line(*degrees).deg2rad()
    return torch.cat([angles.cos(), angles.sin()], dim=1)


def chord(degrees):
    return 2 * math.sin(math.radians(degrees) / 2)


def test_the_three_doubts_differ_with_three_classes():
    assert entropy(THREE_CLASSES).tolist() == pytest.approx([0.6931, 1.0251, 1.0104, 0.3944], abs=1e-4)
    assert closeness(THREE_CLASSES).tolist() == pytest.approx([1, 0.72, 0.95, 0.15])
    assert picks(Entropy(), 4, probabilities=THREE_CLASSES) == [1, 2, 0, 3]
    assert picks(Margin(), 4, probabilities=THREE_CLASSES) == [0, 2, 1, 3]
    assert picks(LeastConfidence(), 4, probabilities=THREE_CLASSES) == [2, 0, 1, 3]


@pytest.mark.parametrize("scale", [1e-5, 1e-3, 1, 30])
@pytest.mark.parametrize("kind", [Entropy, Margin, LeastConfidence])
def test_the_three_doubts_rank_alike_with_two_classes(kind, scale):
    probabilities = (scale * torch.randn(500, 2, generator=seeded())).softmax(dim=1)
    expected = sorted(range(500), key=lambda row: -min(probabilities[row].tolist()))
    assert picks(kind(), 500, probabilities=probabilities) == expected


def test_bald_wants_disagreement_not_doubt():
    samples = torch.stack([binary(0.5, 0.5), binary(0.2, 0.8), binary(0.0, 1.0)])
    # ln 2 less the entropy of a draw: ln 2, 0.5004 and 0.
    assert disagreement(samples).tolist() == pytest.approx([0, 0.1927, 0.6931], abs=1e-4)
    assert picks(BALD(), 3, samples=samples) == [2, 1, 0]


def test_bald_refuses_a_single_draw():
    with pytest.raises(ValueError, match="2 or more draws"):
        picks(BALD(), 1, samples=binary(0.2, 0.6)[:, None])


def test_most_likely_follows_the_positive_class():
    assert picks(MostLikely(), 4, probabilities=THREE_CLASSES, positive=0) == [3, 1, 0, 2]
    assert picks(MostLikely(), 4, probabilities=THREE_CLASSES, positive=2) == [1, 2, 3, 0]


def test_most_likely_orders_probabilities_that_round_to_one():
    assert picks(MostLikely(), 2, probabilities=tensor([[1e-9, 1], [1e-12, 1]]), positive=1) == [1, 0]


def test_dual_aspect_takes_the_most_doubtful_of_the_least_familiar():
    signals = {"probabilities": binary(0.5, 0.9, 0.6), "sampler_scores": tensor([0.9, 0.1, 0.2])}
    assert [picks(DualAspect(shortlist), 1, **signals) for shortlist in (1, 2, 3)] == [[1], [2], [0]]


def test_core_set_allows_for_its_own_picks():
    # 10 is furthest from 0. Then 4 is 4 away, -2 is 2 away, and 9 only 1.
    assert picks(CoreSet(), 4, embeddings=line(9, 4, 10, -2), labelled_embeddings=line(0)) == [2, 1, 3, 0]


def test_badge_starts_with_the_longest_gradient_and_draws_by_squared_distance():
    # The gradients are (-g, g) with g = 0.1 * 10, 0.4 * 5 and -0.25 * 4. From 2, the others are 1 and 3 away.
    signals = {"embeddings": line(10, 5, 4), "probabilities": binary(0.1, 0.4, 0.75)}
    draws = [picks(BADGE(), 2, seed, **signals) for seed in range(400)]
    assert {first for first, _ in draws} == {1}
    assert draws.count([1, 2]) / 400 == pytest.approx(9 / 10, abs=0.04)


def test_kmeans_takes_the_middles_of_the_shortlist_largest_cluster_first():
    embeddings = line(500, 100, 101, 102, 0, 1, 2, 3, 4, 501, 502)
    probabilities = binary(0.99, *[0.6] * 8, 0.99, 0.99)
    assert picks(KMeans(shortlist=4), 2, embeddings=embeddings, probabilities=probabilities) == [6, 2]


@pytest.mark.parametrize(("temperature", "expected"), [(100, 1), (1, 2), (0.1, 3)])
def test_clue_pulls_the_centre_towards_doubt(temperature, expected):
    # At temperature 1 the weights are 0.325 thrice and 0.693, which puts the centre at 5.7.
    # Equal weights put it at 4.25, and the last post alone at 10.
    signals = {"embeddings": line(-3, 4, 6, 10), "probabilities": binary(0.9, 0.9, 0.9, 0.5)}
    assert picks(CLUE(temperature), 1, **signals) == [expected]


def test_spread_is_the_mean_squared_distance_to_the_nearest_others():
    assert spread(line(0, 1, 3, 7), 2).tolist() == [(1 + 9) / 2, (1 + 4) / 2, (4 + 9) / 2, (16 + 36) / 2]


def test_typiclust_takes_dense_middles_largest_cluster_first():
    # The squared angles to the three nearest sum to 7.25 for 6, and to 9 for 181: the least in each cluster.
    embeddings = circle(176, 179, 180, 181, 183, 188, 0, 1, 4, 5, 6, 7.5, 10)
    assert picks(TypiClust(), 2, embeddings=embeddings, labelled_embeddings=circle()) == [10, 3]


def test_typiclust_prefers_a_cluster_without_labels_unless_it_is_small():
    signals = {"embeddings": circle(0, 2, 3, 4, 6, 179, 180, 181), "labelled_embeddings": circle(1)}
    assert picks(TypiClust(neighbours=2, min_cluster_size=4), 1, **signals) == [2]
    assert picks(TypiClust(min_cluster_size=3), 1, **signals)[0] in {5, 6, 7}


def test_typiclust_takes_the_first_of_two_posts_that_tie():
    for embeddings in torch.randn(50, 2, 64, generator=torch.Generator().manual_seed(0)):
        assert picks(TypiClust(), 1, embeddings=embeddings, labelled_embeddings=embeddings[:0]) == [0]


def test_probcover_counts_only_what_is_not_covered():
    embeddings = circle(0, 1, 2, 3, 90, 98, 106, 180, 181, 270)
    strategy = ProbCover(radius=chord(10))
    assert picks(strategy, 3, embeddings=embeddings, labelled_embeddings=circle(5)) == [5, 7, 9]


def test_probcover_halves_the_radius_once_all_is_covered():
    embeddings = circle(1, 25, 33, 39, -30)
    # At about 20 degrees, the ball around 25 holds three uncovered posts, and that around -30 one.
    assert picks(ProbCover(chord(42)), 2, embeddings=embeddings, labelled_embeddings=circle(0)) == [1, 4]


@pytest.mark.parametrize(("purity", "degrees"), [(1, 30), (0.5, 40), (0, 80)])
def test_the_pure_radius_reaches_the_other_cluster(purity, degrees):
    # The nearest points of the other cluster are 50, 40, 30, 30 and 80 degrees away.
    radius = pure_radius(circle(0, 10, 20, 50, 100), tensor([0, 0, 0, 1, 1]), purity)
    assert radius == pytest.approx(chord(degrees))


def test_tqs_adds_committee_margin_and_domainness():
    votes = torch.stack([binary(0.2, 0.4, 0.6), binary(0.9, 0.9, 0.9)])
    scores = TQS().score(binary(0.4, 0.9), votes, tensor([0.75, 0.35]))
    # The bell curve is 0.9974 at its mean and 0.6049 one deviation away.
    assert scores.tolist() == pytest.approx([0.2 + 0.8 + 0.9974, 0 + 0.2 + 0.6049], abs=1e-4)


def blobs(*centres):
    """Thirty points around each centre, far from the origin."""
    return 1000 + line(*centres).repeat_interleave(30, 0) + torch.randn(30 * len(centres), 16, generator=seeded())


def tqs_pool(source, labelled):
    return Pool(
        90,
        probabilities=binary(*[0.5] * 90),
        embeddings=blobs(-2, 0, 2),
        labelled_embeddings=labelled,
        labels=torch.arange(60) // 30,
        source_embeddings=source,
        source_labels=torch.ones(len(source), dtype=torch.long),
    )


def test_the_tqs_committee_learns_and_splits_between_the_classes():
    votes = TQS().votes(tqs_pool(blobs(2), blobs(-2, 2)), seeded())[:, :, 1].view(3, 30, 5)
    assert votes[0].max() < 0.1
    assert votes[2].min() > 0.9
    left, middle, right = votes.std(dim=2).mean(dim=1)
    assert middle > 5 * max(left, right)


@pytest.mark.parametrize(
    ("source", "labelled", "familiar", "novel"),
    [(blobs(2), blobs(-2, 2), 2, 0), (torch.empty(0, 16), blobs(-2, -2), 0, 2)],
)
def test_tqs_domainness_is_against_the_source_or_else_the_labelled(source, labelled, familiar, novel):
    domainness = TQS().domainness(tqs_pool(source, labelled), seeded()).view(3, 30).mean(dim=1)
    assert domainness[familiar] < 0.5
    assert domainness[novel] > 0.9


def test_tqs_draws_from_its_shortlist_in_proportion_to_the_score():
    nothing = torch.empty(0, 1)
    no_labels = torch.arange(0)
    signals = {"probabilities": binary(0.5, 0.99, 0.9), "embeddings": line(1, 2, 3), "labels": no_labels}
    signals |= {"labelled_embeddings": nothing, "source_embeddings": nothing, "source_labels": no_labels}
    draws = [picks(TQS(), 1, seed, **signals)[0] for seed in range(600)]
    # With nothing to learn from, the scores are 1.997, 1.017 and 1.197.
    assert set(draws) == {0, 2}
    assert draws.count(0) / 600 == pytest.approx(1.997 / (1.997 + 1.197), abs=0.05)
