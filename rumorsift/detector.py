"""A trained model, outside the loop."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import pandas as pd
import torch

from datamodules.batches import UNLABELLED, Batches, Column
from datamodules.errors import require
from datamodules.times import parse_times
from lightning_modules import PostClassifier
from rumorsift.loop.scoring import featurize, signals
from rumorsift.store.model import load_model


class Detector:
    """Scores texts that the model has never seen."""

    def __init__(self, model: PostClassifier) -> None:
        self.model = model.eval()

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Load a run's latest model from the run's folder, or from a copy of its ``model`` folder."""
        folder = Path(folder)
        return cls(load_model(folder / "model" if (folder / "model").is_dir() else folder))

    def predict(self, texts: Sequence[str], times: Sequence[str] | None = None) -> pd.DataFrame:
        """Return a row for each text, with the columns ``predicted`` and ``p_<class>``.

        A model that was trained with ``use_time`` needs the posts' ``times`` too.
        """
        require(not isinstance(texts, str) and len(texts), "predict takes a list of one text or more")
        texts, model, classes = list(texts), self.model, self.model.task.classes
        for row, text in enumerate(texts):
            require(isinstance(text, str) and text.strip(), f"Text {row} is {text!r}, and has nothing to score")
        columns: dict[str, Column] = {"label": torch.full((len(texts),), UNLABELLED)}
        if model.uses_time:
            written = pd.Series([] if times is None else list(times), dtype="str").fillna("")
            require(len(written) == len(texts), "This model needs a time for each text")
            columns["time"] = torch.tensor(parse_times(written).to_numpy()).long()
        for featurizer in model.featurizers:
            columns |= featurize(featurizer, texts, model.keep_links, model.device).columns
        posts = Batches(columns, torch.arange(len(texts)), model.scoring_batch_size)
        with torch.no_grad():
            posts = Batches(model.prepare(posts), posts.rows, posts.size)
        probabilities = signals(model, posts)["probabilities"].cpu()
        table = pd.DataFrame(probabilities.numpy(), columns=[f"p_{name}" for name in classes])
        table.insert(0, "predicted", [classes[index] for index in probabilities.argmax(dim=1).tolist()])
        return table
