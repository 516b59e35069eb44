"""The report of a stream."""

import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from rumorsift.reports.charts import COLOURS, Chart, finished, new_chart, styles
from rumorsift.reports.names import all_in_words
from rumorsift.reports.page import write_page
from rumorsift.reports.tables import Table, figures, words
from rumorsift.store.identity import Identity
from rumorsift.store.journal import JOURNAL, About, Journal, Post, Step, in_effect
from rumorsift_core.errors import require

POINTS = 600
MOST_ALARMS_DRAWN = 1000
MIN_SPAN, MAX_SPAN = 20, 200
"""The scored posts that a point of a rolling score rests on. Between these it is a tenth of them all."""
SECOND_LEVEL, FROZEN = "second level", "frozen after its first fit"
SCORES = {"accuracy": "Accuracy", "macro_f1": "Macro F1"}


def confusions(posts: Iterable[Post], about: About, stretch: int) -> tuple[dict[str, np.ndarray], list[int]]:
    """Count each model's ``[stretches, label, predicted]``, over stretches of that many scored posts.

    The list has the place in the stream at which each stretch ends.
    """
    names, classes = [FROZEN, *(f"window of {size}" for size in about.windows), SECOND_LEVEL], len(about.classes)
    counts: dict[int, np.ndarray] = defaultdict(lambda: np.zeros((len(names), classes, classes)))
    ends = {}
    for number, post in enumerate(post for post in posts if post.scores and post.label is not None):
        answers = np.argmax([post.scores["frozen"], *post.scores["windows"], post.scores["chosen"]], axis=1)
        counts[number // stretch][range(len(names)), post.label, answers] += 1
        ends[number // stretch] = post.place
    return dict(zip(names, np.stack([*counts.values()], axis=1), strict=True)) if counts else {}, [*ends.values()]


def scores(confusion: np.ndarray) -> dict[str, Any]:
    """Return the accuracy of ``[..., C, C]`` counts, and the macro F1 over the classes that occur or are predicted."""
    right, involved = confusion.diagonal(0, -2, -1), confusion.sum(-1) + confusion.sum(-2)
    posts, f1 = confusion.sum((-2, -1)), 2 * right / involved.clip(1)
    return {
        "posts": posts.astype(int),
        "accuracy": right.sum(-1) / posts,
        "macro_f1": f1.sum(-1) / (involved > 0).sum(-1),
    }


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
        with closing(Journal(folder / JOURNAL, create=False)) as journal:
            return cls.of(journal)

    @classmethod
    def of(cls, journal: Journal) -> Self:
        identity, scored = journal.identity, journal.scored
        require(identity, f"{journal.path.parent} has not started")
        assert identity
        stretch = max(1, math.ceil(scored / POINTS))
        counts, ends = confusions(journal.posts(), journal.about, stretch)
        width, whole = math.ceil(min(MAX_SPAN, max(MIN_SPAN, scored // 10)) / stretch), scored // stretch
        rolling = {}
        for name, own in counts.items() if whole > width else ():
            so_far = np.cumsum([np.zeros_like(own[0]), *own[:whole]], axis=0)
            rolling[name] = scores(so_far[width:] - so_far[:-width])
        return cls(
            folder=journal.path.parent,
            about=journal.about,
            identity=in_effect(identity),
            seen=journal.seen,
            learnt=journal.learnt,
            learnt_after_prediction=journal.learnt_after_prediction,
            unpredicted=journal.unpredicted,
            refits=sum(1 for _ in journal.steps("refit")),
            alarms=[step.seen for step in journal.steps("alarm")],
            steps=list(journal.sample_of_steps(max(1, journal.learnt // POINTS))),
            totals={name: scores(own.sum(axis=0)) for name, own in counts.items()},
            span=width * stretch,
            places=ends[width - 1 : whole],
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
        """The settings of its pace and its model that are not at their defaults."""
        names = [name for name in self.identity.changed if name.startswith(("stream.", "model."))]
        return {name: self.identity.settings.get(name) for name in sorted(names, key=lambda name: "model." in name)}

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
        } | {
            f"window of {size}": f"The latest members, weighted by how they did on the last {size:,} labels."
            for size in self.about.windows
        }
        rows = list(self.totals.values())
        columns = {"Posts scored": figures(rows, "posts", ",d")}
        columns |= {title: figures(rows, name) for name, title in SCORES.items()}
        columns |= {"What it is": words([meanings[name] for name in self.totals])}
        return Table("Scores of the predictions that were made before their labels", "Model", [*self.totals], columns)

    def charts(self, stream_name: str) -> list[Chart]:
        """Draw the rolling scores, the weights and the chosen window over time. Their files take the stream's name."""
        charts = {}
        for score, title in SCORES.items() if self.rolling else ():
            charts[f"{title} of the last {self.span:,} scored posts"] = chart = new_chart("Posts seen", title)
            for name, colour in zip((SECOND_LEVEL, FROZEN), COLOURS, strict=False):
                chart.plot(self.places, self.rolling[name][score], color=colour, linewidth=1.2, label=name)
        if self.totals:
            charts |= {"Weight in the chosen window": self._weights(), "Chosen window": self._windows()}
        for chart in charts.values():
            for number, seen in enumerate(self.alarms[:MOST_ALARMS_DRAWN]):
                chart.axvline(
                    seen, color="black", linestyle=":", linewidth=0.8, label=None if number else "drift alarm"
                )
        return [
            finished(chart, f"{title}: {stream_name}", f"{title}. {self.made_by}") for title, chart in charts.items()
        ]

    def _weights(self) -> Axes:
        chart, places = new_chart("Posts seen", "A member's weight"), [step.seen for step in self.steps]
        weights = np.array([step.weights[self.about.windows.index(step.window)] for step in self.steps])
        for name, own, look in zip(self.about.members, weights.T, styles(), strict=False):
            chart.step(places, own, where="post", color=look["color"], label=name)
        return chart

    def _windows(self) -> Axes:
        chart = new_chart("Posts seen", "Labels in the chosen window")
        chart.step([step.seen for step in self.steps], [step.window for step in self.steps], COLOURS[0], where="post")
        chart.set_yticks(self.about.windows)
        return chart


def write_stream_report(journal: Journal, path: Path) -> dict[str, dict[str, Any]]:
    """Write a stream's own page, and return each model's overall scores."""
    write_page(path, "stream.html", stream=(stream := StreamResult.of(journal)))
    return stream.totals
