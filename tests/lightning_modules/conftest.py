import pytest
import torch

from datamodules.corpora import Demo
from lightning_modules import Task


@pytest.fixture
def built():
    """Build a model on the demo's posts. Return it with the data and the target's labels."""

    def build(model):
        data = Demo()
        labels = data.divide(data.read(True).posts, 0, model.uses_source)
        model.task = Task(list(data.classes), data.positive, data.domains)
        texts, cpu = data.posts["text"].tolist(), torch.device("cpu")
        data.columns = {name: column for make in model.featurizers for name, column in make(texts, cpu).columns.items()}
        data.columns |= {"time": torch.tensor(data.times().reindex(data.posts.index, fill_value=0).to_numpy()).long()}
        torch.manual_seed(0)
        model.build(model.task)
        with torch.no_grad():
            model.eval().observe(
                data.batches(data.split.pool, 64), data.batches(data.split.source, 64, data.given_labels)
            )
            data.columns = model.prepare(data.batches(data.posts.index.tolist(), 64))
        return model, data, labels

    return build
