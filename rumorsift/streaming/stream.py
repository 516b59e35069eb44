"""One stream, from its settings to its report."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from datamodules.base import PostsDataModule
from datamodules.features.arithmetic import fastest_arithmetic
from lightning_modules import Task
from rumorsift.describing.class_names import class_name
from rumorsift.describing.description import Description
from rumorsift.learner.saved import WEIGHTS, describe_model, save_weights
from rumorsift.reports.stream import write_stream_report
from rumorsift.streaming.learner import Pace, StreamLearner
from rumorsift.streaming.model import StreamEnsemble, featurize
from rumorsift.streaming.sources import follow, replay
from rumorsift_core.errors import require
from rumorsift_core.links import without_links
from rumorsift_core.posts import digest
from rumorsift_core.reading.files import STANDARD_INPUT
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import Identity
from rumorsift_core.run.journal import JOURNAL, About, Journal, Post, in_effect
from rumorsift_core.run.model import SavedModel
from rumorsift_core.spreadsheet import append_csv, write_csv
from rumorsift_core.tables.times import parse_times


class Stream:
    """A stream whose settings and data have been checked.

    Args:
        data: The posts to replay, or a Table of standard input.
        model: The members.
        pace: When labels come.
        description: The settings, for the record.
        folder: Gives the stream's folder from a name for its settings and posts.
    """

    def __init__(
        self,
        data: PostsDataModule,
        model: StreamEnsemble,
        pace: Pace,
        description: Description,
        folder: Callable[[str], Path],
    ) -> None:
        self.data, self.model, self.pace, self.config = data, model, pace, description.config
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.is_live = self.data.path == STANDARD_INPUT
        self.posts, self.notes, digests = None, list[str](), {}
        if not self.is_live:
            self.posts, self.notes = _in_time_order(self.data)
            require(
                len(self.posts) > self.pace.first,
                f"All {len(self.posts)} posts would be learnt before any is predicted: lower --stream.first",
            )
            digests = {"posts": digest(self.posts[["text", "label"]])}
        self.detector = self.model.detector(self.data.language)
        self.encoders = self.detector.encoders
        names = " and ".join(encoder.frozen.name for encoder in self.encoders)
        self.notes.append(f"The posts' language is {self.data.language}, and they are read by {names}.")

        digests["encoders"] = " ".join(encoder.frozen.version for encoder in self.encoders)
        self.identity = Identity.of(*description, digests)
        if not self.is_live:
            self.identity = self.identity.with_code(self.config)
        self.folder = RunFolder(folder(self.identity.hash), *data.paths)

    def run(self, say: Callable[[str], None]) -> dict[str, dict[str, float]]:
        """Go on from where the folder's journal ends, and write the report and the model. Return the scores."""
        folder, classes = self.folder, list(self.data.classes)
        with folder.locked(JOURNAL), closing(Journal(folder.path / JOURNAL)) as journal:
            if journal.seen and (stored := journal.identity):
                in_effect(self.identity).require_same(in_effect(stored), folder.path)
            name = "Standard input" if self.is_live else self.data.title
            length = None if self.posts is None else len(self.posts)
            with journal.transaction():
                journal.identity = self.identity
                journal.arithmetic = journal.arithmetic or fastest_arithmetic(self.device)
                journal.about = About(name, classes, self.model.windows, self.model.names, self.notes, length)
            self.detector.arithmetic = journal.arithmetic
            folder.write_config(self.config)
            for note in self.notes:
                say(note)
            predictions = folder.path / "predictions.csv"
            header = ["id", "label", "predicted", *(f"p_{name}" for name in classes), "window", "asked"]
            write_csv(predictions, header, _rows(journal.posts(), classes))
            learner = StreamLearner(self.model, self.pace, journal, len(classes))
            try:
                append_csv(predictions, _rows(self._new_posts(learner), classes), line_by_line=True)
            finally:  # a live stream usually ends by Ctrl+C
                write_csv(predictions, header, _rows(journal.posts(), classes))  # now with the labels that came late
                totals = write_stream_report(journal, folder.report)
                self._save_model(learner)
        return totals

    def _save_model(self, learner: StreamLearner) -> None:
        if not (latest := learner.latest()):
            return
        model, task = self.detector, Task(list(self.data.classes), self.data.positive, language=self.data.language)
        model.build(task)
        model.members, model.weights = latest[0], torch.tensor(latest[1], dtype=torch.float64)
        save_weights(model, self.folder.model / WEIGHTS)
        saved = SavedModel(class_name(type(model)), task, dict(model.hparams), arithmetic=model.arithmetic)
        describe_model(self.folder.model, saved)

    def _new_posts(self, learner: StreamLearner) -> Iterator[Post]:
        encodings = self.detector.encodings(self.device, store=not self.is_live)
        if self.posts is None:
            return follow(learner, sys.stdin.buffer, sys.stdout, self.data.classes, partial(featurize, encodings))
        for encoding in encodings:  # all at once fills its batches better, and no text's vector depends on another
            encoding([without_links(text) for text in self.posts["text"].iloc[: self.pace.stop_after]])
        return replay(learner, self.posts, self.data.classes, partial(featurize, encodings))


def _in_time_order(data: PostsDataModule) -> tuple[pd.DataFrame, list[str]]:
    posts, notes = data.history()
    require(posts["time"].ne("").any(), f"{data.title} has no times, so it cannot be replayed in order")
    posts = posts.iloc[parse_times(posts["time"]).to_numpy().argsort(kind="stable")]
    if repeats := posts.index.duplicated().sum():
        notes += (f"Left out {repeats:,} rows that repeat an earlier one's id and text.",)
    return posts[~posts.index.duplicated()], list(notes)


def _rows(posts: Iterable[Post], classes: Sequence[str]) -> Iterator[list[Any]]:
    for post in posts:
        if post.scores:
            label, chosen = None if post.label is None else classes[post.label], post.scores["chosen"]
            yield [post.id, label, classes[post.predicted], *chosen, post.window, int(post.asked)]
