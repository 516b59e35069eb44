"""The only part of active learning that reads hidden labels: the pool's to answer, and the test posts' to score."""

import random
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from datamodules.base import PostsDataModule
from datamodules.randomness import derive_seed
from lightning_modules import PostClassifier
from lightning_modules.metrics import classification_scores
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.learner.round import Evaluation
from rumorsift.learner.scoring import signals_for
from rumorsift.oracles.base import Oracle
from rumorsift_core.run.facts import Findings
from rumorsift_core.run.ledger import Prediction
from rumorsift_core.duplicates import Shingles
from rumorsift_core.errors import require


class SimulatedOracle(Oracle):
    """Answers with the corpus's own labels.

    Args:
        error_rate: The chance that a post gets another class instead. Which posts do depends only on the seed.
    """

    who = "simulated"

    def __init__(self, error_rate: float = 0.0) -> None:
        require(0 <= error_rate <= 1, f"active.oracle.error_rate must be from 0 to 1, not {error_rate}")
        self.error_rate = error_rate

    def begin(self, learner: ActiveLearner) -> None:
        super().begin(learner)
        self._truth = learner.data.labels

    def answer(self, ids: Sequence[str]) -> dict[str, str]:
        require(self._truth.keys() >= set(ids), f"{type(self).__name__} needs a label for every post")
        return {id_: self._label(id_) for id_ in ids}

    def _label(self, id_: str) -> str:
        data, label = self.learner.data, self._truth[id_]
        generator = random.Random(derive_seed(data.seed, "oracle", id_))
        if generator.random() < self.error_rate:
            return generator.choice([other for other in data.classes if other != label])
        return label


class Evaluator:
    """Scores a model's predictions for the test posts. The model is given their texts alone."""

    def __init__(self, model: PostClassifier, data: PostsDataModule) -> None:
        self._model, self._data = model, data
        self._labels = {id_: data.labels[id_] for id_ in data.split.test}
        self._shingles = Shingles(data.posts.loc[data.split.test, "text"].tolist())
        self._compared: set[str] = set()
        self._repeats = np.zeros(len(self._labels), dtype=bool)

    def __call__(self, labelled: Sequence[str]) -> Evaluation:
        """Return the metrics, what the best constant answer gets, and how much is owed to repeats of ``labelled``."""
        model, data = self._model, self._data
        found = {name: own.cpu() for name, own in signals_for(model, data, list(self._labels), {"members"}).items()}
        probabilities, labels = found["probabilities"], data.class_indices(list(self._labels.values()))
        predicted = model.decide(probabilities)
        if new := sorted(set(labelled) - self._compared):
            self._repeats |= self._shingles.nearly_repeat(Shingles(data.posts.loc[new, "text"].tolist()))
            self._compared.update(new)
        fresh = predicted.eq(labels)[torch.from_numpy(~self._repeats)]
        names = [data.classes[index] for index in predicted.tolist()]
        rows = zip(self._labels, self._labels.values(), names, probabilities.tolist(), strict=True)
        figures = {
            **classification_scores(probabilities, labels, model.task.positive_index, predicted),
            "majority_accuracy": max(Counter(self._labels.values()).values()) / len(labels),
            "near_duplicates": float(self._repeats.mean()),
            "accuracy_without_duplicates": float(fresh.float().mean()) if len(fresh) else None,
        }
        findings = self._of_members(found["members"], labels) if "members" in found else Findings()
        return Evaluation(figures, [Prediction(*row) for row in rows], findings)

    def _of_members(self, probabilities: Tensor, labels: Tensor) -> Findings:
        (weights, note), positive = self._model.describe_members(), self._model.task.positive_index
        members = [
            (name, classification_scores(own, labels, positive, own.argmax(dim=1)) | {"weight": weight})
            for (name, weight), own in zip(weights.items(), probabilities.unbind(1), strict=True)
        ]
        return Findings(members, note)
