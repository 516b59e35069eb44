import pytest
import torch
from pytorch_lightning import Trainer

from datamodules.corpora import Demo
from datamodules.ranks import Ranks
from lightning_modules.base import featurize, start


@pytest.fixture
def built():
    """Build a model on the demo's posts. Return it with the data and the labels."""

    def build(model):
        data = Demo()
        trainer = Trainer(accelerator="cpu", barebones=True)
        data.load(model.uses_source)
        featurize(model, data.view, data.language, trainer)
        start(model, data.view, trainer)
        data.view.prepare_for(model, torch.device("cpu"), Ranks())
        return model, data, data.labels

    return build
