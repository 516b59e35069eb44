import math

import pytest
import torch

from datamodules.batches import Ragged
from lightning_modules import KernelDetector
from lightning_modules.layers import ridge as ridges
from lightning_modules.layers.calibration import Calibration
from lightning_modules.layers.kernel import Points, kernel, kernel_times, self_kernel
from lightning_modules.layers.ridge import KernelRidge, signed_targets
from lightning_modules.layers.scaling import TfIdf

TFIDF = TfIdf(50)


def blobs(labels, classes=2, seed=0):
    generator = torch.Generator().manual_seed(seed)
    vectors = 0.2 * torch.randn(len(labels), 2, 8, generator=generator) + torch.eye(8)[labels][:, None]
    ngrams = Ragged.of([torch.randperm(50, generator=generator)[:5].sort().values.int() for _ in labels])
    prior = 0.2 * torch.randn(len(labels), classes, generator=generator)
    return Points(vectors, ngrams, prior, torch.rand(len(labels), generator=generator))


def test_the_kernel_against_worked_numbers():
    ngrams = Ragged.of([torch.tensor([1, 2]), torch.tensor([2, 3])])
    points = Points(
        torch.tensor([[[0.0, 0]], [[1, 1]]]), ngrams, torch.tensor([[1.0, -1], [2, -2]]), torch.tensor([0, 0.15])
    )
    text, prior = (math.exp(-1) + 0.5) / 2 + 0.2, 0.25 * 2
    assert kernel(points, points, TFIDF, False)[0, 1] == pytest.approx(text + prior)
    timed = kernel(points, points, TFIDF, True)
    assert timed[0, 1] == pytest.approx(text * (0.6 + 0.4 / math.e) + 0.05 / math.e + prior)
    assert torch.allclose(timed.diag(), self_kernel(points, True))


@pytest.mark.parametrize("seed", range(3))
def test_the_closed_forms_equal_plain_solves(monkeypatch, seed):
    monkeypatch.setattr(ridges, "RIDGES", (0.3,))
    labels = torch.arange(15) % 3
    points, new, model = blobs(labels, 3, seed), blobs(labels[:4], 3, 99), KernelRidge(3)
    held_out = model.fit(points, labels, TFIDF)

    gram, cross = (kernel(points, points, TFIDF, False) + 0.3 * torch.eye(15), kernel(new, points, TFIDF, False))
    residuals = signed_targets(labels, 3) - 0.5 * points.prior
    assert torch.allclose(kernel_times(new, points, TFIDF, residuals), cross @ residuals, atol=1e-4)
    assert torch.allclose(
        model.scores(new, TFIDF), cross @ torch.linalg.solve(gram, residuals) + 0.5 * new.prior, atol=1e-4
    )
    variance = self_kernel(new, False) - (cross @ torch.linalg.solve(gram, cross.T)).diag()
    assert torch.allclose(model.variance(new, TFIDF), variance, atol=1e-4)
    without_first = gram[0, 1:] @ torch.linalg.solve(gram[1:, 1:], residuals[1:]) + 0.5 * points.prior[0]
    assert torch.allclose(held_out[0], without_first, atol=1e-4)


def test_past_its_support_it_keeps_a_fixed_size_and_finds_a_rare_class():
    labels = torch.cat([torch.arange(590) % 2, torch.full((10,), 2)])
    model = KernelRidge(3, max_support=40)
    model.fit(blobs(labels, 3), labels, TFIDF)
    assert len(model.vectors) == 40
    right = model(blobs(labels, 3, seed=1), TFIDF).argmax(dim=1) == labels
    assert right.float().mean() > 0.95
    assert right[-10:].sum() >= 7


@pytest.mark.parametrize("labels", [[0], [0, 1], [0, 1, 2], [1, 1, 1]])
def test_it_learns_from_its_first_few_labels(labels):
    labels, model = torch.tensor(labels), KernelRidge(3)
    model.fit(blobs(labels, 3), labels, TFIDF)
    assert model(blobs(labels, 3, seed=1), TFIDF).argmax(dim=1).tolist() == labels.tolist()


def test_calibration_recovers_a_known_slope_and_intercept():
    generator = torch.Generator().manual_seed(0)
    scores = torch.randn(20_000, 1, generator=generator) * torch.tensor([-0.5, 0.5])
    labels = torch.bernoulli((2 * 3 * scores[:, 1] - 1).sigmoid(), generator=generator).long()
    calibration = Calibration(2)
    calibration.fit(scores, labels)
    assert calibration.slope == pytest.approx(3, abs=0.1)
    assert calibration.intercepts.diff() == pytest.approx(-1, abs=0.1)


def test_time_counts_in_the_labelled_period_and_fades_after_it(built, encoder):
    outputs = []
    for use_time in (False, True):
        model, data, labels = built(KernelDetector(encoder, use_time=use_time))
        model.learn(next(iter(data.batches(data.split.pool[:40], 40, labels))))
        batch = next(iter(data.batches(data.split.test, 24)))
        outputs.append((model(batch), model(batch | {"time": batch.get("time", 0) + 10 * 86400})))
    (text_now, text_later), (timed_now, timed_later) = outputs
    assert (timed_now - text_now).abs().max() > 0.01
    assert torch.allclose(timed_later, text_later, atol=1e-5)


def test_posterior_draws_disagree_less_on_labelled_posts(built, encoder):
    model, data, labels = built(KernelDetector(encoder))
    known = next(iter(data.batches(data.split.pool[:40], 40, labels)))
    model.learn(known)
    unseen = next(iter(data.batches(data.split.test, 24)))
    spreads = [model.signals(batch, {"samples"})["samples"].logit().std(dim=1) for batch in (known, unseen)]
    assert spreads[0].max() < spreads[1].min()
