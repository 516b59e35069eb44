import pytest
import torch

from datamodules.corpora import Demo


@pytest.fixture
def built():
    """Build a model on the demo's posts. Return it with the data and the labels."""

    def build(model):
        data = Demo()
        cpu = torch.device("cpu")
        data.load(model.uses_source)
        model.featurize(data, cpu)
        model.start(data, cpu)
        data.prepare_for(model, cpu)
        return model, data, data.labels

    return build
