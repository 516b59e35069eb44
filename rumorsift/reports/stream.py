"""The report of a stream."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from rumorsift.reports.charts import COLOURS, Chart, finished, new_chart, styles
from rumorsift.reports.names import all_in_words
from rumorsift.reports.page import write_page
from rumorsift.reports.tables import Table, figures, words
from rumorsift_core.errors import InputError
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import Identity
from rumorsift_core.run.journal import About, Journal, Step, StreamedPost, in_effect
from rumorsift_core.run.opening import reading_journal

POINTS = 600
MOST_ALARMS_DRAWN = 1000
MIN_SPAN = 20
MAX_SPAN = 200
"""The scored posts that a point of a rolling score rests on. Between these it is a tenth of them all."""
SECOND_LEVEL = "second level"
FROZEN = "frozen after its first fit"
SCORES = {"accuracy": "Accuracy", "macro_f1": "Macro F1"}


def confusions(posts: Iterable[StreamedPost], about: About, stretch: int) -> tuple[dict[str, np.ndarray], list[int]]:
    """Count each model's ``[stretches, label, predicted]``, over stretches of that many scored posts.

    The list has the place in the stream at which each stretch ends.
    """
    models = [FROZEN, *(_window_name(size) for size in about.windows), SECOND_LEVEL]
    classes = len(about.classes)
    counts: dict[int, np.ndarray] = defaultdict(lambda: np.zeros((len(models), classes, classes)))
    ends = {}
    scored = 0
    for post in posts:
        if not post.scores or post.label is None:
            continue
        predicted = np.argmax([post.scores["frozen"], *post.scores["windows"], post.scores["chosen"]], axis=1)
        position = scored // stretch
        counts[position][range(len(models)), post.label, predicted] += 1
        ends[position] = post.place
        scored += 1
    if not counts:
        return {}, []
    by_model = np.stack(list(counts.values()), axis=1)
    return dict(zip(models, by_model, strict=True)), list(ends.values())


def _window_name(size: int) -> str:
    return f"window of {size}"


def scores(confusion: np.ndarray) -> dict[str, Any]:
    """Return the accuracy of ``[..., C, C]`` counts, and the macro F1 over the classes that occur or are predicted."""
    posts = confusion.sum(axis=(-2, -1))
    correct = confusion.diagonal(axis1=-2, axis2=-1)
    involved = confusion.sum(axis=-1) + confusion.sum(axis=-2)
    f1 = 2 * correct / involved.clip(min=1)
    return {
        "posts": posts.astype(int),
        "accuracy": correct.sum(axis=-1) / posts,
        "macro_f1": f1.sum(axis=-1) / (involved > 0).sum(axis=-1),
    }


def _rolling_scores(confusion: np.ndarray, width: int) -> dict[str, Any]:
    """Return the scores of every ``width`` stretches in a row, given ``[stretches, C, C]`` counts."""
    running_total = np.cumsum([np.zeros_like(confusion[0]), *confusion], axis=0)
    return scores(running_total[width:] - running_total[:-width])


@dataclass(frozen=True, eq=False)
class StreamResult:
    """A stream, as its journal has it.

    Attributes:
        folder: Where it is.
        about: Its names.
        identity: Its settings, and the checksum of a replay's posts.
        seen: How many posts it has had.
        learnt: How many labels it has learnt.
        learnt_after_prediction: How many of those are of posts that it had predicted.
        unpredicted: How many posts came before there was a model.
        refits: How often the members were fitted.
        alarms: The places of its drift alarms.
        steps: A sample of its decisions.
        totals: Each model's scores.
        span: The scored posts that each point of the rolling scores rests on.
        places: Where in the stream those points are.
        rolling: Each model's scores at those points.
    """

    folder: Path
    about: About
    identity: Identity
    seen: int
    learnt: int
    learnt_after_prediction: int
    unpredicted: int
    refits: int
    alarms: list[int]
    steps: list[Step]
    totals: dict[str, dict[str, Any]]
    span: int
    places: list[int]
    rolling: dict[str, dict[str, Any]]

    @classmethod
    def read(cls, folder: Path) -> Self:
        with reading_journal(RunFolder(folder)) as journal:
            return cls.of(folder, journal)

    @classmethod
    def of(cls, folder: Path, journal: Journal) -> Self:
        identity = journal.identity
        if not identity:
            raise InputError(f"{folder} has not started")
        scored = journal.scored
        stretch = max(1, math.ceil(scored / POINTS))
        counts, ends = confusions(journal.posts(), journal.about, stretch)

        span = min(MAX_SPAN, max(MIN_SPAN, scored // 10))
        width = math.ceil(span / stretch)
        whole_stretches = scored // stretch
        rolling = {}
        if whole_stretches > width:
            for model, confusion in counts.items():
                rolling[model] = _rolling_scores(confusion[:whole_stretches], width)

        return cls(
            folder=folder,
            about=journal.about,
            identity=in_effect(identity),
            seen=journal.seen,
            learnt=journal.learnt,
            learnt_after_prediction=journal.learnt_after_prediction,
            unpredicted=journal.unpredicted,
            refits=sum(1 for _ in journal.steps("refit")),
            alarms=[step.seen for step in journal.steps("alarm")],
            steps=list(journal.sample_of_steps(max(1, journal.learnt // POINTS))),
            totals={model: scores(confusion.sum(axis=0)) for model, confusion in counts.items()},
            span=width * stretch,
            places=ends[width - 1 : whole_stretches],
            rolling=rolling,
        )

    @property
    def title(self) -> str:
        """Its posts' name, and how far it got if it has not replayed them all."""
        length = self.about.length
        if length and self.seen < length:
            return f"{self.about.name}, stopped after {self.seen:,} of {length:,} posts"
        return self.about.name

    @property
    def name(self) -> str:
        """Its name where it stands alone."""
        pace = {name: value for name, value in self.chosen.items() if name.startswith("stream.")}
        if not pace:
            return self.title
        return f"{self.title}, {all_in_words(pace)}"

    @property
    def chosen(self) -> dict[str, Any]:
        """The settings of its pace and its model that the user chose."""
        names = [name for name in self.identity.changed if name.startswith(("stream.", "model."))]
        names.sort(key=lambda name: "model." in name)  # the pace comes first
        return {name: self.identity.settings.get(name) for name in names}

    @property
    def watches_drift(self) -> bool:
        return self.identity.settings.get("stream.drift", True)

    @property
    def made_by(self) -> str:
        sentences = f"{self.title}, as a stream. Members: {', '.join(self.about.members)}."
        if self.chosen:
            sentences += f" Settings: {all_in_words(self.chosen)}."
        return sentences

    @property
    def table(self) -> Table:
        """Each model's scores, and what it is."""
        meanings = {
            FROZEN: "The members as they were first fitted, with equal weights: what never learning again would give.",
            SECOND_LEVEL: "The stream's own answer. For each post it follows the window that has erred least of late.",
        }
        for size in self.about.windows:
            meaning = f"The latest members, weighted by how they did on the last {size:,} labels."
            meanings[_window_name(size)] = meaning
        models = list(self.totals)
        rows = list(self.totals.values())
        columns = {
            "Posts scored": figures(rows, "posts", ",d"),
            "Accuracy": figures(rows, "accuracy"),
            "Macro F1": figures(rows, "macro_f1"),
            "What it is": words([meanings[model] for model in models]),
        }
        return Table("Scores of the predictions that were made before their labels", "Model", models, columns)

    def charts(self, stream_name: str) -> list[Chart]:
        """Draw the rolling scores, the weights and the chosen window over time. Their files take the stream's name."""
        plots = {}
        if self.rolling:
            for score, title in SCORES.items():
                plots[f"{title} of the last {self.span:,} scored posts"] = self._plot_rolling(score)
        if self.totals:
            plots["Weight in the chosen window"] = self._plot_weights()
            plots["Chosen window"] = self._plot_windows()
        charts = []
        for title, axes in plots.items():
            self._mark_alarms(axes)
            charts.append(finished(axes, f"{title}: {stream_name}", f"{title}. {self.made_by}"))
        return charts

    def _plot_rolling(self, score: str) -> Axes:
        axes = new_chart("Posts seen", SCORES[score])
        for model, colour in zip((SECOND_LEVEL, FROZEN), COLOURS, strict=False):
            axes.plot(self.places, self.rolling[model][score], color=colour, linewidth=1.2, label=model)
        return axes

    def _plot_weights(self) -> Axes:
        axes = new_chart("Posts seen", "A member's weight")
        places = [step.seen for step in self.steps]
        weights = np.array([step.weights[self.about.windows.index(step.window)] for step in self.steps])
        for member, member_weights, look in zip(self.about.members, weights.T, styles(), strict=False):
            axes.step(places, member_weights, where="post", color=look["color"], label=member)
        return axes

    def _plot_windows(self) -> Axes:
        axes = new_chart("Posts seen", "Labels in the chosen window")
        places = [step.seen for step in self.steps]
        windows = [step.window for step in self.steps]
        axes.step(places, windows, COLOURS[0], where="post")
        axes.set_yticks(self.about.windows)
        return axes

    def _mark_alarms(self, axes: Axes) -> None:
        label: str | None = "drift alarm"
        for seen in self.alarms[:MOST_ALARMS_DRAWN]:
            axes.axvline(seen, color="black", linestyle=":", linewidth=0.8, label=label)
            label = None  # the legend names only the first


def write_stream_report(folder: RunFolder, journal: Journal) -> dict[str, dict[str, Any]]:
    """Write the page of one stream, and return each model's overall scores."""
    stream = StreamResult.of(folder.path, journal)
    write_page(folder.report, "stream.html", stream=stream)
    return stream.totals
