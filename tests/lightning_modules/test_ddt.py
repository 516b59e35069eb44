from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from lightning_modules import DDT, BertBaseline
from lightning_modules.layers.dual_features import fuse

pytestmark = pytest.mark.quick


def mixed_batch(data):
    labelled = data.batches(data.split.source[::15], 16, data.labels)
    return next(iter(replace(labelled, extras=data.batches(data.split.pool, 1).rows, extras_per_batch=8)))


def gradients(loss, part):
    by_parameter = torch.autograd.grad(loss, list(part.parameters()), retain_graph=True)
    return torch.cat([gradient.flatten() for gradient in by_parameter])


def test_reversal_flips_the_extractors_gradient_and_not_the_discriminators(built, encoder):
    model, data, _ = built(DDT(encoder))
    model.pretraining = True
    batch = mixed_batch(data)
    plain = F.cross_entropy(model.discriminator(model.extract(batch, model.encoder(batch)).fused), batch["domain"])
    reversed_ = model.losses(batch, reversal=0.5).domain
    assert reversed_ == plain
    for part, factor in ((model.text_cnn, -0.5), (model.affect_gru, -0.5), (model.discriminator, 1)):
        assert gradients(plain, part).abs().sum() > 0
        assert torch.allclose(gradients(reversed_, part), factor * gradients(plain, part), atol=1e-7)


@pytest.mark.filterwarnings("ignore:You are trying to `self.log")
def test_equations_9_and_10_weigh_their_own_terms(built, encoder):
    weights = {"detector_weight": 2, "domain_weight": 3, "sampler_weight": 5, "finetune_sampler_weight": 7}
    model, data, _ = built(DDT(encoder, ramp_reversal=False, **weights))
    batch = mixed_batch(data)
    model.pretraining = True
    detector, domain, sampler = model.losses(batch, 1)
    assert torch.allclose(model.training_step(batch, 0), 2 * detector + 3 * domain + 5 * sampler)
    model.pretraining = False
    assert torch.allclose(model.training_step(batch, 0), detector + 7 * sampler)


def test_the_sampler_learns_to_score_labelled_posts_higher(built, encoder):
    model, data, _ = built(DDT(encoder, detach_sampler=False))
    batch = mixed_batch(data)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(30):
        optimizer.zero_grad()
        model.losses(batch, 0).sampler.backward()
        optimizer.step()
    model.pretraining = True
    scores = model.signals(batch, {"sampler_scores"})["sampler_scores"]
    assert scores[:16].min() > 0.5 > scores[16:].max()


def test_a_posts_features_do_not_depend_on_its_batch(built, encoder):
    model, data, _ = built(DDT(encoder, kernel_share=0, trainable_layers=1))
    together = torch.cat([model(batch) for batch in data.batches(data.split.test, 24)])
    alone = torch.cat([model(batch) for batch in data.batches(data.split.test, 1)])
    assert torch.allclose(together, alone, atol=1e-5)


@pytest.mark.parametrize(("trainable", "layers", "embeddings"), [(1, 1, False), (3, 3, False), ("all", 3, True)])
def test_unfreezing_keeps_the_encoders_output_and_trains_only_the_top(built, encoder, trainable, layers, embeddings):
    outputs = []
    for setting in (0, trainable):
        model, data, _ = built(BertBaseline(encoder, trainable_layers=setting, encoder_precision="float32"))
        outputs.append(model.encoder(next(iter(data.batches(data.split.test, 24)))).pooled)
    assert torch.allclose(*outputs, atol=5e-3)
    names = [name for name, _ in model.encoder.named_parameters()]
    assert sum(name.endswith("query.weight") for name in names) == layers
    assert any("embeddings" in name for name in names) == embeddings


def test_dropout_is_on_for_the_draws_alone(built, encoder):
    model, data, _ = built(DDT(encoder, kernel_share=0))
    batch = next(iter(data.batches(data.split.test, 24)))
    signals = model.signals(batch, {"samples"})
    assert signals["samples"].std(dim=1).min() > 0
    assert torch.equal(signals["probabilities"], model(batch))


def test_fusions():
    text = torch.tensor([[2.0, 3.0]])
    affect = torch.tensor([[0.5, -1.0]])
    assert fuse(text, affect, "product").tolist() == [[1, -3]]
    assert fuse(text, affect, "gate").tolist() == [[3, 0]]
    assert fuse(text, affect, "concat").tolist() == [[2, 3, 0.5, -1]]
