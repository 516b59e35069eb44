"""A trained model, outside the loop."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import pandas as pd
import torch
from torch import Tensor

from datamodules.batches import UNLABELLED, Batches, Column
from datamodules.errors import require
from datamodules.features.encoder import Encoding, FrozenEncoder
from datamodules.tables.times import parse_times
from lightning_modules import PostClassifier
from rumorsift.loop.scoring import as_read, signals_here
from rumorsift.store.model import load_model

CHUNK = 4096
"""Texts whose features are held at once."""


class Detector:
    """Scores texts that the model has never seen. It reads the feature cache, and adds nothing to it."""

    def __init__(self, model: PostClassifier, device: str | torch.device = "cpu") -> None:
        self.model = model.to(device).eval()
        self._featurizers = [
            Encoding(featurizer, model.device, store=False) if isinstance(featurizer, FrozenEncoder) else featurizer
            for featurizer in model.featurizers
        ]

    @classmethod
    def load(cls, folder: str | Path, device: str | torch.device = "cpu") -> Self:
        """Load a run's latest model from the run's folder, or from a copy of its ``model`` folder."""
        folder = Path(folder).expanduser()
        return cls(load_model(folder / "model" if (folder / "model").is_dir() else folder), device)

    @property
    def columns(self) -> list[str]:
        return ["predicted", *(f"p_{name}" for name in self.model.task.classes)]

    def predict(self, texts: Iterable[str], times: Iterable[str] | None = None) -> pd.DataFrame:
        """Return a row for each text, with the columns ``predicted`` and ``p_<class>``, under a Series' index.

        A model that was trained with ``use_time`` needs the posts' ``times`` too.
        """
        require(not isinstance(texts, str), "predict takes a list of texts")
        index = texts.index if isinstance(texts, pd.Series) else None
        texts, seconds = list(texts), None
        for row, text in enumerate(texts):
            require(isinstance(text, str) and text.strip(), f"Text {row} is {text!r}, and has nothing to score")
        if self.model.uses_time and texts:
            written = pd.Series([] if times is None else list(times), dtype="str").fillna("")
            require(len(written) == len(texts), "This model needs a time for each text")
            seconds = parse_times(written).tolist()
        scores = self.score(texts, seconds)
        return scores if index is None else scores.set_axis(index)

    def score(self, texts: Sequence[str], seconds: Sequence[float] | None) -> pd.DataFrame:
        """Do as ``predict``, with times as seconds since 1970."""
        classes = self.model.task.classes
        probabilities = torch.empty(len(texts), len(classes))
        for start in range(0, len(texts), CHUNK):
            chunk = slice(start, start + CHUNK)
            probabilities[chunk] = self._probabilities(texts[chunk], seconds and seconds[chunk])
        table = pd.DataFrame(probabilities.numpy(), columns=self.columns[1:])
        table.insert(0, "predicted", [classes[index] for index in self.model.decide(probabilities).tolist()])
        return table

    @torch.no_grad()
    def _probabilities(self, texts: Sequence[str], seconds: Sequence[float] | None) -> Tensor:
        model, task = self.model, self.model.task
        columns: dict[str, Column] = {
            "label": torch.full((len(texts),), UNLABELLED),
            "domain": torch.full((len(texts),), task.domains.index(task.target) if task.target else 0),
        }
        if seconds:
            columns["time"] = torch.tensor(seconds, dtype=torch.float64).long()
        texts = as_read(texts, model.keep_links)
        for featurizer in self._featurizers:
            columns |= featurizer(texts, model.device).columns
        posts = Batches(columns, torch.arange(len(texts)), model.scoring_batch_size)
        posts = Batches(model.prepare(posts), posts.rows, posts.size)
        return signals_here(model, posts, posts.groups(model.scoring_tokens), set())["probabilities"].cpu()
