"""The labels that the other labels speak against."""

from collections.abc import Mapping

import pandas as pd
import torch
from torch import Tensor

from datamodules.view import View
from lightning_modules import PostClassifier
from rumorsift.learner import posterior
from rumorsift.learner.cycle import Cycle
from rumorsift_core.run.answers import has_two_classes


def find_doubts(cycle: Cycle, count: int | None = None, who: str | None = None) -> pd.DataFrame:
    """Return the labels by post id, the least likely by leave-one-out first. The model must be prepared or fitted.

    The columns are ``label``, the class ``predicted`` without that label, and its ``probability``. A post whose label
    has been confirmed or changed is left out, and with ``who`` so is any whose label that person did not give.
    """
    view = cycle.data.view
    answers = cycle.run.ledger.answers
    classes = pd.Index(view.task.classes)
    labels = cycle.run.questions.labels
    if has_two_classes(labels):
        chances = _held_out(cycle.model, view, labels)
    else:
        labels = {}
        chances = torch.empty(0, len(classes))
    best, predicted = chances.max(dim=1)
    table = pd.Series(labels, pd.Index(list(labels), "str"), "str").to_frame("label")
    table = table.assign(predicted=classes[predicted.numpy()], probability=best.numpy())
    chances_of_labels = chances[range(len(table)), classes.get_indexer(table["label"])]
    table = table.iloc[chances_of_labels.argsort(stable=True).numpy()]

    listed = labels.keys() - answers.reconsidered(labels)
    if who is not None:
        people = answers.by_person()
        listed = {id_ for id_ in listed if who in people[id_] and people[id_][who].label == labels[id_]}
    return table[table.index.isin(listed)][:count]


@torch.no_grad()
def _held_out(model: PostClassifier, view: View, labels: Mapping[str, str]) -> Tensor:
    ids = list(labels)
    batches = view.batches(ids, len(ids), labels)
    chances = model.held_out(batches)
    if chances is not None:
        return chances
    pooled = torch.zeros(len(ids), 0, 1)
    if "pooled" in batches.columns:
        pooled = torch.as_tensor(batches.columns["pooled"][batches.rows]).cpu()
    classes = view.class_indices(list(labels.values()))
    return posterior.held_out(view.texts(ids), pooled, classes, len(view.task.classes))
