import math

import pytest
import torch

from lightning_modules import DDT
from lightning_modules.cross_domain import EANN, EDDFN, MDFEND, FinDCL
from lightning_modules.cross_domain.alterations import FABRICATION, alter
from lightning_modules.cross_domain.findcl import contrastive_loss


@pytest.mark.parametrize("kind", [EANN, EDDFN, MDFEND, FinDCL])
def test_every_weight_has_a_part_in_training(built, encoder, kind):
    model, data, _ = built(kind(encoder))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.01 * torch.randn_like(parameter)
    batch = next(iter(data.batches(data.split.source, 200, data.labels)))
    model.training_step(batch, 0).backward()
    idle = {name for name, parameter in model.named_parameters() if not parameter.grad.any()}
    assert idle <= {"attention.bias"}  # a softmax ignores a constant


def test_eanns_domain_loss_is_reversed_for_its_features(built, encoder):
    model, data, _ = built(EANN(encoder))
    batch = next(iter(data.batches(data.split.source, 8)))
    features = torch.randn(8, 32, requires_grad=True)
    plain = torch.nn.functional.cross_entropy(model.discriminator(features), batch["domain"])
    [reversed_] = torch.autograd.grad(model.domain_loss(batch, features), features)
    [forward] = torch.autograd.grad(plain, features)
    assert torch.allclose(reversed_, -forward)


def test_eddfns_topics_tell_events_apart(built, encoder):
    model, data, _ = built(EDDFN(encoder))
    topics = [model.topics(texts.tolist()).mean(dim=0) for _, texts in data.posts.groupby("domain")["text"]]
    assert [float(shares.sum()) for shares in topics] == pytest.approx([1] * 3, abs=0.02)
    assert len({int(shares.argmax()) for shares in topics}) > 1


def test_alterations_and_the_contrastive_loss_against_worked_examples():
    changes = {"it is true": "it is not true", "not so": "so", "says Ann to Bob": "says Bob to Ann"}
    for text, changed in changes.items():
        altered, kinds = alter([text, "another"])
        if kinds[0] == FABRICATION:
            assert altered[0] == "another"
        else:
            assert altered[0] == changed
    vectors = torch.tensor([[1.0, 0], [0.6, 0.8], [0, 1]])
    expected = (math.log1p(math.exp(-0.6 / 0.07)) + math.log1p(math.exp(0.2 / 0.07))) / 2
    assert contrastive_loss(vectors, torch.tensor([0, 0, 1])) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("reads", "moved"), [("fused", [True, True]), ("text", [True, False]), ("affect", [False, True])]
)
def test_an_ablated_sampler_is_blind_to_the_other_aspect(built, encoder, reads, moved):
    model, data, _ = built(DDT(encoder, sampler_reads=reads))
    first, second = list(data.batches(data.split.pool[:16], 8))

    def scores(**changed):
        return model.signals(first | changed, frozenset())["sampler_scores"]

    assert [not scores(**{name: second[name]}).equal(scores()) for name in ("tokens", "affect")] == moved
