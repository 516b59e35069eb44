import math

import pytest
import torch

from strategies import LookAhead, Pool
from strategies.look_ahead import log_doubt, settle

pytestmark = pytest.mark.quick


def query(chances, covariance, count, **settings):
    chances = torch.tensor(chances)
    probabilities = torch.stack([chances, 1 - chances], dim=1)
    pool = Pool(len(chances), probabilities=probabilities, covariance=lambda rows: covariance[rows][:, rows])
    return LookAhead(**settings).query(pool, count, torch.Generator()).tolist()


def stories(*sizes):
    """Posts that are copies within a story, and have nothing to do with other stories."""
    return torch.block_diag(*(torch.full((size, size), 5.0) for size in sizes))


def test_doubt_is_a_bell_curve_in_the_log_odds_of_the_two_likeliest_classes():
    probabilities = torch.tensor([[0.4, 0.2, 0.4], [0.1, 0.6, 0.3]])
    assert log_doubt(probabilities).tolist() == pytest.approx([0, -((math.log(2) / 1.2) ** 2) / 2])


def test_it_takes_one_post_of_each_story_the_largest_first():
    assert query([0.5] * 9, stories(1, 5, 3), 3) == [1, 6, 0]


def test_a_large_story_that_is_in_no_doubt_gives_way():
    assert query([0.55] + [0.99] * 5, stories(1, 5), 1) == [0]


def test_picks_past_half_the_candidates_go_by_doubt():
    assert query([0.5, 0.51, 0.52, 0.53, 0.9, 0.6], stories(1, 3, 2), 6, candidates=4) == [1, 0, 2, 3, 5, 4]


@pytest.mark.parametrize("seed", range(3))
def test_each_pick_is_the_best_that_solving_for_every_candidate_finds(seed):
    generator = torch.Generator().manual_seed(seed)
    factors = torch.randn(12, 5, generator=generator).double()
    doubt = torch.rand(12, generator=generator).double()
    covariance = factors @ factors.T

    def variance_left(rows):
        noisy = covariance[rows][:, rows] + torch.eye(len(rows))
        removed = covariance[:, rows] @ torch.linalg.solve(noisy, covariance[rows])
        return doubt @ (covariance - removed).diag()

    picks = []
    for _ in range(4):
        gains = {}
        for row in set(range(12)) - set(picks):
            gains[row] = doubt[row] * (variance_left(picks) - variance_left([*picks, row]))
        picks.append(max(gains, key=gains.get))
    assert settle(covariance, doubt, 4).tolist() == picks
