"""One stream, from its settings to its report."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import pandas as pd
import torch

from datamodules.base import PostsDataModule
from datamodules.features.arithmetic import fastest_arithmetic
from lightning_modules import Task
from rumorsift.describing.class_names import class_name
from rumorsift.describing.code import code_checksums
from rumorsift.describing.description import Description
from rumorsift.learner.saved import weights_of
from rumorsift.reports.stream import write_stream_report
from rumorsift.streaming.features import featurize
from rumorsift.streaming.learner import Pace, StreamLearner
from rumorsift.streaming.model import StreamEnsemble
from rumorsift.streaming.sources import follow, replay
from rumorsift_core.errors import require
from rumorsift_core.links import without_links
from rumorsift_core.options import option
from rumorsift_core.posts import digest
from rumorsift_core.reading.files import STANDARD_INPUT
from rumorsift_core.run.derived import write_config
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import Identity
from rumorsift_core.run.journal import About, Journal, StreamedPost, in_effect
from rumorsift_core.run.model import WEIGHTS, SavedModel, write_description, write_weights
from rumorsift_core.run.opening import open_journal
from rumorsift_core.run.scores import prediction_columns
from rumorsift_core.spreadsheet import append_csv, write_csv
from rumorsift_core.storage import JOURNAL
from rumorsift_core.tables.times import parse_times


class Stream:
    """A stream whose settings and data have been checked.

    Args:
        data: The posts to replay, or a Table of standard input.
        model: The members.
        pace: When labels come.
        description: The settings, for the record.

    Attributes:
        posts: Those to replay, in time order, or None if it is live.
        notes: What the user is told before it starts.
    """

    def __init__(self, data: PostsDataModule, model: StreamEnsemble, pace: Pace, description: Description) -> None:
        self.data = data
        self.model = model
        self.pace = pace
        self.config = description.config
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.is_live = data.path == STANDARD_INPUT
        self.posts: pd.DataFrame | None = None
        self.notes: list[str] = []
        if not self.is_live:
            self.posts, self.notes = _in_time_order(data)
            require(
                len(self.posts) > pace.first,
                f"All {len(self.posts)} posts would be learnt before any is predicted: lower {option('stream.first')}",
            )
        self.detector = model.detector(data.language)
        names = " and ".join(encoder.frozen.name for encoder in self.detector.encoders)
        self.notes.append(f"The posts' language is {data.language}, and they are read by {names}.")
        self.identity = self._identity(description)

    def run(self, folder: RunFolder, say: Callable[[str], None]) -> dict[str, dict[str, float]]:
        """Go on from where the folder's journal ends, and write the report and the model. Return the scores."""
        classes = list(self.data.classes)
        predictions = folder.path / "predictions.csv"
        header = ["id", "label", *prediction_columns(classes), "window", "asked"]
        with folder.locked(JOURNAL), closing(open_journal(folder)) as journal:
            self._record_settings(folder, journal)
            for note in self.notes:
                say(note)
            write_csv(predictions, header, _rows(journal.posts(), classes))
            learner = StreamLearner(self.model, self.pace, journal, len(classes))
            try:
                append_csv(predictions, _rows(self._new_posts(learner), classes), line_by_line=True)
            finally:  # a live stream usually ends by Ctrl+C
                write_csv(predictions, header, _rows(journal.posts(), classes))  # now with the labels that came late
                totals = write_stream_report(folder, journal)
                self._save_model(folder, learner)
        return totals

    def _identity(self, description: Description) -> Identity:
        digests = {"encoders": " ".join(encoder.frozen.version for encoder in self.detector.encoders)}
        checksums = {}
        if self.posts is not None:
            digests["posts"] = digest(self.posts[["text", "label"]])
            checksums = code_checksums(self.config)
        identity = Identity.of(description.config, description.changed, digests)
        return in_effect(identity).with_choices(checksums)

    def _record_settings(self, folder: RunFolder, journal: Journal) -> None:
        """Refuse a journal that holds another stream's posts."""
        recorded = journal.identity
        if recorded and journal.seen:
            self.identity.require_same(in_effect(recorded), folder.path)
            # What the user once chose stays a choice, although it may since have become the default.
            choices = {name: value for name, value in self.identity.settings.items() if name in recorded.changed}
            self.identity = self.identity.with_choices(choices)
        name = "Standard input"
        length = None
        if self.posts is not None:
            name = self.data.title
            length = len(self.posts)
        with journal.transaction():
            journal.identity = self.identity
            journal.about = About(
                name, list(self.data.classes), self.model.windows, self.model.names, self.notes, length
            )
            if journal.arithmetic is None:
                journal.arithmetic = fastest_arithmetic(self.device)
        self.detector.arithmetic = journal.arithmetic
        write_config(folder, self.config)

    def _new_posts(self, learner: StreamLearner) -> Iterator[StreamedPost]:
        encodings = self.detector.encodings(self.device, store=not self.is_live)
        features_of = partial(featurize, encodings)
        if self.posts is None:
            return follow(learner, sys.stdin.buffer, sys.stdout, self.data.classes, features_of)
        texts = [without_links(text) for text in self.posts["text"].iloc[: self.pace.stop_after]]
        for encoding in encodings:  # all at once fills its batches better, and no text's vector depends on another
            encoding(texts)
        return replay(learner, self.posts, self.data.classes, features_of)

    def _save_model(self, folder: RunFolder, learner: StreamLearner) -> None:
        latest = learner.latest()
        if latest is None:
            return
        members, weights = latest
        task = Task(list(self.data.classes), self.data.positive, language=self.data.language)
        model = self.detector
        model.build(task)
        model.members = members
        model.weights = torch.tensor(weights, dtype=torch.float64)
        write_weights(folder.model / WEIGHTS, weights_of(model))
        saved = SavedModel(class_name(type(model)), task, dict(model.hparams), arithmetic=model.arithmetic)
        write_description(folder.model, saved)


def _in_time_order(data: PostsDataModule) -> tuple[pd.DataFrame, list[str]]:
    """Return the posts to replay, and what the user should know of them."""
    history = data.history()
    notes = list(history.notes)
    require(history.posts["time"].ne("").any(), f"{data.title} has no times, so it cannot be replayed in order")
    order = parse_times(history.posts["time"]).to_numpy().argsort(kind="stable")
    posts = history.posts.iloc[order]
    is_repeat = posts.index.duplicated()
    if is_repeat.any():
        notes.append(f"Left out {is_repeat.sum():,} rows that repeat an earlier one's id and text.")
    return posts[~is_repeat], notes


def _rows(posts: Iterable[StreamedPost], classes: Sequence[str]) -> Iterator[list[Any]]:
    for post in posts:
        if not post.scores:
            continue
        label = None
        if post.label is not None:
            label = classes[post.label]
        yield [post.id, label, classes[post.predicted], *post.scores["chosen"], post.window, int(post.asked)]
