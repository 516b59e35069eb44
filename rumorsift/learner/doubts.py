"""The labels that the other labels speak against."""

from collections.abc import Mapping

import pandas as pd
import torch
from torch import Tensor

from datamodules.base import PostsDataModule
from lightning_modules import PostClassifier
from rumorsift.learner import posterior
from rumorsift.learner.cycle import LearnerState
from rumorsift_core.run.answers import has_two_classes


def find_doubts(learner: LearnerState, count: int | None = None, who: str | None = None) -> pd.DataFrame:
    """Return the labels by post id, the least likely by leave-one-out first. The model must be prepared or fitted.

    The columns are ``label``, the class ``predicted`` without that label, and its ``probability``. A post whose label
    has been confirmed or changed is left out, and with ``who`` so is any whose label that person did not give.
    """
    labels, ledger, classes = learner.questions.labels, learner.ledger, pd.Index(learner.data.classes)
    labels = labels if has_two_classes(labels) else {}
    chances = _held_out(learner.model, learner.data, labels) if labels else torch.empty(0, len(classes))
    table = pd.Series(labels, pd.Index(list(labels), "str"), "str").to_frame("label")
    best, predicted = chances.max(dim=1)
    table = table.assign(predicted=classes[predicted.numpy()], probability=best.numpy())
    table = table.iloc[chances[range(len(table)), classes.get_indexer(table["label"])].argsort(stable=True).numpy()]
    people, seen = ledger.answers_by_person(), ledger.reconsidered(labels)
    own = {
        id_ for id_, label in labels.items() if who is None or (who in people[id_] and people[id_][who].label == label)
    }
    return table[table.index.isin(own - seen)][:count]


@torch.no_grad()
def _held_out(model: PostClassifier, data: PostsDataModule, labels: Mapping[str, str]) -> Tensor:
    batches = data.batches(ids := list(labels), len(ids), labels)
    columns, rows = batches.columns, batches.rows
    if (own := model.held_out(batches)) is not None:
        return own
    pooled = torch.as_tensor(columns["pooled"][rows]).cpu() if "pooled" in columns else torch.zeros(len(ids), 0, 1)
    return posterior.held_out(
        data.posts["text"][ids].tolist(), pooled, data.class_indices(list(labels.values())), len(data.classes)
    )
