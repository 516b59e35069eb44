"""``lightning test`` on another event or file. The model stays exactly as it was fitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from datamodules.base import PostsDataModule
from datamodules.batches import Batch
from lightning_modules.steps import WithSteps
from rumorsift.cli.checkpoints import find_checkpoint
from rumorsift.cli.learnt_posts import without_learnt
from rumorsift.cli.other_posts import OtherPosts, data_to_read, read_other_posts, settings_for
from rumorsift.cli.settings import Settings
from rumorsift.cli.trained import load_detector
from rumorsift.cli.trainers import Trainers
from rumorsift.console import one_line, say
from rumorsift.learner.detector import Detector
from rumorsift_core.figures import counted
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.tables.times import parse_times
from rumorsift_core.vectors import VECTOR


class _Scores(WithSteps):
    """Has Lightning report a detector's ``probabilities`` as it reports any model's."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.task = detector.model.task
        self._detector = detector

    def forward(self, batch: Batch) -> Tensor:
        return batch["probabilities"]

    def decide(self, probabilities: Tensor) -> Tensor:
        return self._detector.model.decide(probabilities)


def score_other_posts(settings: Settings, arguments: Sequence[str], folder: RunFolder, ckpt_path: str | None) -> None:
    """Score a folder's model on the labelled posts that the ``arguments`` name, and print the metrics.

    ``settings`` are those arguments over the run's own.
    """
    # The run's own Trainer may log to its folder.
    trainers = Trainers(settings_for(settings.description().config["data"], arguments))
    checkpoint = find_checkpoint(ckpt_path, folder)
    detector = load_detector(folder, checkpoint, trainers.device)
    task = detector.model.task
    data = data_to_read(settings, arguments, folder, task)
    other = without_learnt(read_other_posts(data, task), detector.model, folder, checkpoint)
    for sentence in (*other.notes, *_about_lacks(other, detector)):
        say(one_line(sentence))
    say(one_line(f"Scoring {counted(len(other.posts), 'labelled post')} of {other.name}."))
    batch = {
        "probabilities": _probabilities(other, detector, data),
        "label": torch.tensor(pd.Index(task.classes).get_indexer(other.posts["label"])),
    }
    batches: Any = [batch]
    trainers.first.test(_Scores(detector), DataLoader(batches, batch_size=None))


def _about_lacks(other: OtherPosts, detector: Detector) -> list[str]:
    """Say which of the model's classes, advisers and times these posts do not have."""
    task = detector.model.task
    sentences = []
    labels = set(other.posts["label"])
    absent = [name for name in task.classes if name not in labels]
    if absent:
        sentences.append(f"No post has the label {', '.join(absent)}, so the scores say nothing of finding such posts.")
    for name in task.advisers:
        if name in other.advice.advisers:
            count = other.posts.index.isin(other.advice.by_adviser[name].index).sum()
            sentences.append(f"{name} advises on {count:,} of the posts.")
        else:
            sentences.append(f"The posts have no advice from {name}, so they are scored without.")
    if detector.model.takes_times and other.posts["time"].eq("").all():
        sentences.append("The model also reads times, but these posts have none, so they are scored by text alone.")
    return sentences


def _probabilities(other: OtherPosts, detector: Detector, data: PostsDataModule) -> Tensor:
    """Return the posts' probabilities, ``[N, C]``."""
    posts = other.posts
    if detector.model.uses_time and not detector.model.takes_times:
        with data.naming_rows():  # which a detector cannot do
            parse_times(posts["time"])
    advice = {}
    for name, opinions in other.advice.by_adviser.items():
        by_id = opinions.to_dict("index")
        advice[name] = [by_id.get(id_) for id_ in posts.index]
    vectors = None
    if VECTOR in posts:
        vectors = np.stack(posts[VECTOR].tolist())
    scores = detector.predict(posts["text"], posts["time"], advice, vectors, posts.index)
    return torch.tensor(scores.drop(columns="predicted").to_numpy())
