"""The only part of the loop that reads the test labels."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from datamodules.base import PostsDataModule
from datamodules.duplicates import Shingles
from lightning_modules import PostClassifier
from lightning_modules.metrics import classification_scores
from rumorsift.store.ledger import Prediction


class Examiner:
    """Marks predictions for the test posts. Nothing that it computes goes back into the loop."""

    def __init__(self, data: PostsDataModule, hidden_labels: Mapping[str, str]) -> None:
        self._data = data
        self._labels = {id_: hidden_labels[id_] for id_ in data.split.test}
        self._shingles = Shingles(data.posts.loc[data.split.test, "text"].tolist())
        self._compared: set[str] = set()
        self._repeats = np.zeros(len(self._labels), dtype=bool)

    def mark(
        self, model: PostClassifier, probabilities: Tensor, labelled: Collection[str]
    ) -> tuple[list[Prediction], dict[str, Any]]:
        """Pair ``[test posts, C]`` probabilities with their posts and true labels, and score them.

        The figures are the metrics, what the best constant answer gets, and how much is owed to repeated posts.
        """
        data, predicted = self._data, model.decide(probabilities)
        if new := sorted(set(labelled) - self._compared):
            self._repeats |= self._shingles.nearly_repeat(Shingles(data.posts.loc[new, "text"].tolist()))
            self._compared.update(new)
        labels = data.class_indices(list(self._labels.values()))
        fresh = predicted.eq(labels)[torch.from_numpy(~self._repeats)]
        names = [data.classes[index] for index in predicted.tolist()]
        rows = zip(self._labels, self._labels.values(), names, probabilities.tolist(), strict=True)
        return [Prediction(*row) for row in rows], {
            **classification_scores(probabilities, labels, model.task.positive_index, predicted),
            "majority_accuracy": max(Counter(self._labels.values()).values()) / len(labels),
            "near_duplicates": float(self._repeats.mean()),
            "accuracy_without_duplicates": float(fresh.float().mean()) if len(fresh) else None,
        }

    def findings(self, model: PostClassifier) -> dict[str, Any]:
        """Let a model score its own parts for the report."""
        return model.findings(self._data.batches(list(self._labels), model.scoring_batch_size, self._labels))
