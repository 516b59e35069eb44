"""EPIG, against worked numbers and against its definition, and the draws that it reads."""

import math

import pandas as pd
import pytest
import torch
from torch import tensor

from rumorsift import ActiveLearner, BertBaseline, KernelDetector, Table
from rumorsift.learner.posterior import joint_draws
from strategies import EPIG, Pool
from strategies.information import PredictiveInformation
from strategies.uncertainty import entropy
from tests.support import table_rows


def two_classes(first_class):
    return torch.stack([first_class, 1 - first_class], dim=-1)


def picks(draws, count):
    pool = Pool(len(draws), joint_samples=lambda rows, generator: draws[rows])
    return EPIG().query(pool, count, torch.Generator()).tolist()


@pytest.mark.quick
def test_a_label_is_worth_what_it_tells_of_the_other_posts():
    alone = [1.0, 0.0, 1.0, 0.0]
    noisy = [0.5, 0.5, 0.5, 0.5]
    story = [1.0, 1.0, 0.0, 0.0]
    denial = [0.0, 0.0, 1.0, 1.0]
    draws = two_classes(tensor([alone, noisy, story, denial]))
    # A label tells one bit of each post that moves with it or against it, and nothing of the others.
    bits = PredictiveInformation(draws)(torch.arange(4)) / math.log(2)
    assert bits.tolist() == pytest.approx([1 / 4, 0, 2 / 4, 2 / 4], abs=1e-5)
    assert picks(draws, 4) == [2, 3, 0, 1]


@pytest.mark.quick
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_the_information_is_the_papers_and_its_bounds_change_no_pick(seed, classes):
    generator = torch.Generator().manual_seed(seed)
    scales = 3 * torch.rand(150, 1, 1, generator=generator)
    draws = (scales * torch.randn(150, 8, classes, generator=generator)).double().softmax(dim=2)
    joint = torch.einsum("ntc,mtd->nmcd", draws, draws).flatten(2) / 8
    own = entropy(draws.mean(dim=1))
    expected = (own[:, None] + own - entropy(joint)).mean(dim=1)

    information = PredictiveInformation(draws)
    assert information(torch.arange(150)).tolist() == pytest.approx(expected.tolist(), rel=1e-3, abs=1e-9)
    assert (information.bounds() >= expected).all()
    assert picks(draws, 10) == expected.argsort(descending=True)[:10].tolist()


@pytest.mark.quick
def test_joint_draws_vary_as_far_as_the_samples_and_together_as_the_covariance():
    odds = tensor([[0.0, 2.0], [-3.0, 3.0], [1.0, -1.0], [2.0, 2.0]])
    covariance = tensor([[4.0, 2.0, 0, 0], [2.0, 1.0, 0, 0], [0, 0, 9.0, 0], [0, 0, 0, 0]])  # singular, as with copies
    draws = joint_draws(two_classes(odds.sigmoid()), covariance, torch.Generator().manual_seed(0))
    drawn_odds = draws[:, :, 0].double().logit()
    assert drawn_odds.std(dim=1).tolist() == pytest.approx([1, 3, 1, 0], rel=0.15, abs=1e-5)
    assert drawn_odds.mean(dim=1).tolist() == pytest.approx([1, 0, 0, 2], abs=0.4)
    _, with_copy, with_other = drawn_odds[:3].corrcoef()[0].tolist()
    assert with_copy > 0.99
    assert abs(with_other) < 0.15


class Drawing(EPIG):
    needs = frozenset({"joint_samples", "texts"})

    def query(self, pool, count, generator):
        self.texts = pool.texts
        self.draws = pool.joint_samples(torch.arange(pool.size), generator)
        return super().query(pool, count, generator)


@pytest.mark.parametrize("kind", [KernelDetector, BertBaseline])
def test_a_models_draws_move_rewordings_together_and_other_posts_hardly(kind, encoder):
    rows = table_rows(40)
    texts = [row["text"] for row in rows]
    reworded = f"{texts[-1]} today"
    posts = Table(pd.DataFrame({"id": range(41), "text": [*texts, reworded]}), classes=["fake", "real"])
    strategy = Drawing()
    learner = ActiveLearner(kind(encoder), posts, strategy, audit=0, trainer={"max_epochs": 2})
    learner.teach({number: row["label"] for number, row in enumerate(rows[:10])})
    learner.query(3)
    correlations = pd.DataFrame(strategy.draws[:, :, 0].T.numpy(), columns=strategy.texts).corr()[reworded]
    assert correlations.drop(reworded).idxmax() == texts[-1]
    assert correlations.abs().median() < 0.3
