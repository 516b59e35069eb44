"""The only part of the loop that reads the test labels."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
import torch
from torch import Tensor

from datamodules.base import PostsDataModule
from datamodules.duplicates import Shingles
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

    def predictions(self, probabilities: Tensor) -> list[Prediction]:
        """Pair ``[test posts, C]`` probabilities with their posts and true labels."""
        predicted = [self._data.classes[index] for index in probabilities.argmax(dim=1).tolist()]
        rows = zip(self._labels, self._labels.values(), predicted, probabilities.tolist(), strict=True)
        return [Prediction(*row) for row in rows]

    def scores(self, probabilities: Tensor, positive: int | None, labelled: Collection[str]) -> dict[str, float | None]:
        """Return the metrics, what the best constant answer gets, and how much is owed to repeated posts."""
        if new := sorted(set(labelled) - self._compared):
            self._repeats |= self._shingles.nearly_repeat(Shingles(self._data.posts.loc[new, "text"].tolist()))
            self._compared.update(new)
        labels = self._data.class_indices(list(self._labels.values()))
        fresh = probabilities.argmax(dim=1).eq(labels)[torch.from_numpy(~self._repeats)]
        return {
            **classification_scores(probabilities, labels, positive),
            "majority_accuracy": max(Counter(self._labels.values()).values()) / len(labels),
            "near_duplicates": float(self._repeats.mean()),
            "accuracy_without_duplicates": float(fresh.float().mean()) if len(fresh) else None,
        }
