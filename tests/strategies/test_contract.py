"""What every strategy promises, given only the signals that it declares."""

import inspect

import pytest
import torch

import strategies
from strategies import Pool
from strategies.base import CHUNK

pytestmark = pytest.mark.quick

ALL = [getattr(strategies, name) for name in strategies.__all__ if name not in {"Pool", "Strategy"}]
SETTINGS = [(kind, name) for kind in ALL for name in inspect.signature(kind).parameters]


def signals(size=60, labelled=12, source=20, classes=2, seen=None, sharpness=1.0, change=lambda x: x):
    generator = torch.Generator().manual_seed(0)

    def normal(*shape):
        return torch.randn(shape, generator=generator)

    factors = change(normal(size, 8)).float()
    directions = torch.nn.functional.normalize(factors)
    samples = (sharpness * normal(size, 4, classes)).softmax(dim=-1)
    return {
        "covariance": lambda rows: factors[rows] @ factors[rows].T,
        "likeness": lambda rows: directions[rows] @ torch.cat([directions[rows], torch.eye(8)[:labelled]]).T,
        "positive": 1,
        "probabilities": (sharpness * normal(size, classes)).softmax(dim=-1),
        "samples": samples,
        "joint_samples": lambda rows, generator: samples[rows],
        "sampler_scores": normal(size).sigmoid(),
        "embeddings": change(normal(size, 8)),
        "labelled_embeddings": change(normal(labelled, 8)),
        "source_embeddings": change(normal(source, 8)),
        "labelled_probabilities": (sharpness * normal(labelled, classes)).softmax(dim=-1),
        "labels": torch.arange(labelled) % (seen or classes),
        "source_labels": torch.arange(source) % (seen or classes),
    }


def query(strategy, inputs, count=10, seed=0):
    pool = Pool(len(inputs["embeddings"]), **{name: inputs[name] for name in strategy.needs})
    return strategy.query(pool, count, torch.Generator().manual_seed(seed))


def assert_valid(picks, size, count):
    assert picks.dtype == torch.long
    assert picks.shape == (min(size, count),)
    assert len(set(picks.tolist()) & set(range(size))) == len(picks)


CASES = {
    "ordinary": signals(),
    "pool smaller than the query": signals(size=7),
    "one post": signals(size=1),
    "empty pool": signals(size=0),
    "several chunks": signals(size=2 * CHUNK + 1),
    "identical rows": signals(sharpness=0, change=lambda x: torch.full_like(x, 0.3)),
    "zero rows": signals(change=torch.zeros_like),
    "two distinct rows": signals(change=lambda x: x[:, :1].sign().expand(-1, 8)),
    "one class seen": signals(seen=1, source=0),
    "three classes": signals(classes=3),
    "no source": signals(source=0),
    "no labelled posts": signals(labelled=0),
    "one labelled post": signals(labelled=1),
    "no labels at all": signals(labelled=0, source=0),
    "a model that is sure of everything": signals(sharpness=1e9),
    "half precision": signals(change=torch.Tensor.bfloat16),
    "double precision": signals(change=torch.Tensor.double),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("kind", ALL)
def test_picks_are_distinct_and_repeatable_and_nothing_is_modified(kind, case):
    inputs = CASES[case]
    strategy = kind()
    before = {name: value.clone() for name, value in inputs.items() if torch.is_tensor(value)}
    global_state = torch.get_rng_state()

    picks = query(strategy, inputs)

    assert_valid(picks, len(inputs["embeddings"]), 10)
    with torch.inference_mode():
        assert query(strategy, inputs).equal(picks)
    assert all(inputs[name].equal(value) for name, value in before.items())
    assert torch.get_rng_state().equal(global_state)


@pytest.mark.parametrize("count", [0, 1, 60])
@pytest.mark.parametrize("kind", ALL)
def test_none_one_or_all_can_be_asked_for(kind, count):
    assert_valid(query(kind(), signals(), count), 60, count)


@pytest.mark.parametrize("scale", [2.0**-20, 2.0**20])
@pytest.mark.parametrize("kind", [kind for kind in ALL if "embeddings" in kind.needs])
def test_the_scale_of_the_embeddings_does_not_matter(kind, scale):
    assert query(kind(), signals(change=lambda x: x * scale)).equal(query(kind(), signals()))


@pytest.mark.parametrize("sample_size", [3, 20])
@pytest.mark.parametrize("kind", [kind for kind, name in SETTINGS if name == "sample_size"])
def test_a_subsample_fills_the_query_from_the_whole_pool(kind, sample_size):
    picks = query(kind(sample_size=sample_size), signals())
    assert_valid(picks, 60, 10)
    assert picks.max() >= 20


@pytest.mark.parametrize("value", [-1, float("nan")])
@pytest.mark.parametrize(("kind", "name"), SETTINGS)
def test_a_bad_setting_is_refused_by_name(kind, name, value):
    with pytest.raises(ValueError, match=f"^{name} must be .*, not {value}$"):
        kind(**{name: value})
