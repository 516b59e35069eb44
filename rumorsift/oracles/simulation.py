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
from rumorsift.learner.scoring import Scorer
from rumorsift.oracles.base import Oracle
from rumorsift_core.errors import require
from rumorsift_core.run.facts import Findings
from rumorsift_core.run.rounds import Prediction
from rumorsift_core.shingles import Shingles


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
        data = self.learner.data
        label = self._truth[id_]
        generator = random.Random(derive_seed(data.seed, "oracle", id_))
        if generator.random() < self.error_rate:
            return generator.choice([other for other in data.classes if other != label])
        return label


class Evaluator:
    """Scores a model's predictions for the test posts. The model is given their texts alone."""

    def __init__(self, data: PostsDataModule) -> None:
        self._labels = data.snapshot.labels_of(data.split.test)
        self._shingles = Shingles(data.view.texts(data.split.test))
        self._compared: set[str] = set()
        self._repeats = np.zeros(len(self._labels), dtype=bool)

    def __call__(self, scorer: Scorer, labelled: Sequence[str]) -> Evaluation:
        """Return the metrics, what the best constant answer gets, and how much is owed to repeats of ``labelled``."""
        model = scorer.model
        view = scorer.view
        signals = scorer.signals(list(self._labels), {"members"})
        probabilities = signals["probabilities"].cpu()
        labels = view.class_indices(list(self._labels.values()))
        predicted = model.decide(probabilities)

        newly_labelled = sorted(set(labelled) - self._compared)
        if newly_labelled:
            self._repeats |= self._shingles.nearly_repeat(Shingles(view.texts(newly_labelled)))
            self._compared.update(newly_labelled)
        hits_without_repeats = predicted.eq(labels)[torch.from_numpy(~self._repeats)]
        figures: dict[str, float | None] = {
            **classification_scores(probabilities, labels, model.task.positive_index, predicted),
            "majority_accuracy": max(Counter(self._labels.values()).values()) / len(labels),
            "near_duplicates": float(self._repeats.mean()),
            "accuracy_without_duplicates": None,
        }
        if len(hits_without_repeats):
            figures["accuracy_without_duplicates"] = float(hits_without_repeats.float().mean())

        names = [view.task.classes[index] for index in predicted.tolist()]
        rows = zip(self._labels, self._labels.values(), names, probabilities.tolist(), strict=True)
        findings = Findings()
        if "members" in signals:
            findings = _of_members(model, signals["members"].cpu(), labels)
        return Evaluation(figures, [Prediction(*row) for row in rows], findings)


def _of_members(model: PostClassifier, probabilities: Tensor, labels: Tensor) -> Findings:
    """Score an ensemble's members, given their ``[N, M, C]`` probabilities."""
    weights, note = model.describe_members()
    members = []
    for (name, weight), of_member in zip(weights.items(), probabilities.unbind(1), strict=True):
        scores = classification_scores(of_member, labels, model.task.positive_index, of_member.argmax(dim=1))
        members.append((name, scores | {"weight": weight}))
    return Findings(members, note)
