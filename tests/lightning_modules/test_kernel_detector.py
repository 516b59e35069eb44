import pytest
import torch

from lightning_modules import KernelDetector
from lightning_modules.layers.neighbours import Neighbours
from rumorsift import DDT, Detector

pytestmark = pytest.mark.quick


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


@pytest.mark.parametrize("kind", [KernelDetector, DDT])
def test_source_posts_get_no_neighbours_but_keep_their_embeddings(built, encoder, monkeypatch, kind):
    sizes = []
    forward = Neighbours.forward

    def counting_forward(neighbours, points, tfidf):
        sizes.append(len(points.vectors))
        return forward(neighbours, points, tfidf)

    monkeypatch.setattr(Neighbours, "forward", counting_forward)
    model, data, _ = built(kind(encoder))
    assert sum(sizes) == data.split.target_size < len(data.posts)
    ids = data.split.source
    [source] = data.batches(ids, len(ids))
    with torch.no_grad():
        embeddings = model.signals(source, {"embeddings"})["embeddings"]
    assert embeddings.numpy() == pytest.approx(Detector(model).embed(data.posts["text"][ids]), abs=1e-5)
