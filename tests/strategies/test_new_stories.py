"""Looking for misinformation unlike any seen so far."""

import pandas as pd
import pytest
import torch

from rumorsift import ActiveLearner, KernelDetector, NewStories, Pool, Table
from strategies.search import novel


def test_a_chance_is_discounted_by_the_nearest_label_or_pick():
    # The last column is a labelled post. At first the gains are 0.9, 0.8, 0.7 * 0.36^1.5 = 0.15, 0.2 and 0.1.
    likeness = torch.eye(5, 6)
    likeness[0, 1] = likeness[1, 0] = 0.84  # which leaves the second 0.8 * 0.16^1.5 = 0.05
    likeness[2, 5] = 0.64
    assert novel(torch.tensor([0.9, 0.8, 0.7, 0.2, 0.1]), likeness, 5).tolist() == [0, 3, 2, 4, 1]


def test_one_story_cannot_fill_the_candidates_of_a_large_pool():
    stories = torch.arange(200_000).sub(99_999).clamp_min(0)  # half the pool is one story, and the likeliest
    chances = torch.where(stories == 0, 0.9, 0.5)
    compared = []

    def likeness(rows):
        compared.append(len(rows))
        return (stories[rows, None] == stories[rows]).float()

    pool = Pool(len(stories), probabilities=torch.stack([chances, 1 - chances], 1), positive=0, likeness=likeness)
    picks = NewStories(200).query(pool, 20, torch.Generator().manual_seed(0))
    assert stories[picks[0]] == 0
    assert len(stories[picks].unique()) == 20
    assert compared == [200]
    assert len(NewStories(10).query(pool, 30, torch.Generator()).unique()) == 30


@pytest.mark.parametrize("has_encoder", [False, True])
def test_a_batch_takes_each_story_once_and_passes_over_one_that_has_a_label(has_encoder, encoder):
    stories = ["the dam has burst upstream", "tap water is poisoned", "soldiers closed every bridge", "banks will fail"]
    endings = ["today", "they say", "I heard", "again", "now"]
    rows = []
    for number, story in enumerate(stories):
        rows += [(f"{number}-{ending}", f"Rumour: {story} {ending}") for ending in endings]
    posts = pd.DataFrame([*rows, ("x", "Lovely quiet morning with coffee")], columns=["id", "text"])
    model = KernelDetector(None)
    if has_encoder:
        model = KernelDetector(encoder)
    learner = ActiveLearner(model, Table(posts, classes=["fake", "real"]), NewStories(), audit=0)
    learner.teach({"0-today": "fake", "x": "real"})
    assert sorted(id_[0] for id_ in learner.query(3).index) == ["1", "2", "3"]
