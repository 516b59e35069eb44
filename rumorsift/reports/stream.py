"""The report of a stream."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np

from rumorsift.reports.page import COLOURS, as_svg, new_chart, write_page
from rumorsift.store.journal import About, Journal, Post

POINTS = 100
MIN_STRETCH = 200
SECOND_LEVEL, FROZEN = "second level", "frozen after its first fit"


def confusions(posts: Iterable[Post], about: About, stretch: int) -> dict[str, dict[int, np.ndarray]]:
    """Count ``[label, predicted]`` for each model, in each ``stretch`` of the stream."""
    classes = len(about.classes)
    counts: dict[str, dict[int, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.zeros((classes, classes))))
    names = [FROZEN, *(f"window of {size}" for size in about.windows), SECOND_LEVEL]
    for post in posts:
        if post.scores and post.label is not None:
            answers = [post.scores["frozen"], *post.scores["windows"], post.scores["chosen"]]
            for name, answer in zip(names, np.argmax(answers, axis=1), strict=True):
                counts[name][(post.place - 1) // stretch][post.label, answer] += 1
    return counts


def scores(confusion: np.ndarray) -> dict[str, float]:
    """Return the accuracy, and the macro F1 over the classes that occur or are predicted."""
    from sklearn.metrics import f1_score

    cells = confusion.nonzero()
    macro_f1 = f1_score(*cells, average="macro", sample_weight=confusion[cells])
    return {"posts": int(confusion.sum()), "accuracy": confusion.trace() / confusion.sum(), "macro_f1": macro_f1}


def write_stream_report(journal: Journal, path: Path) -> dict[str, dict[str, float]]:
    """Write the scores, weights, chosen window and alarms over time. Return each model's overall scores."""
    points = min(POINTS, max(1, journal.seen // MIN_STRETCH))
    about, stretch = journal.about, max(1, math.ceil(journal.seen / points))  # even, so the last is no stub
    counts = confusions(journal.posts(), about, stretch)
    totals = {name: scores(np.sum(list(parts.values()), axis=0)) for name, parts in counts.items()}
    alarms = [step.seen for step in islice(journal.steps("alarm"), 1000)]
    steps = list(journal.sample_of_steps(max(1, journal.learnt // (10 * POINTS))))

    charts = {
        title: new_chart("Posts seen", title) for title in ("Macro F1", "Weight in the chosen window", "Chosen window")
    }
    score_chart, weight_chart, window_chart = charts.values()
    for name, colour in zip((SECOND_LEVEL, FROZEN), COLOURS, strict=False):
        places = [min(journal.seen, (part + 1) * stretch) for part in counts.get(name, ())]
        values = [scores(confusion)["macro_f1"] for confusion in counts.get(name, {}).values()]
        score_chart.plot(places, values, ".-", color=colour, label=name)
    places = [step.seen for step in steps]
    weights = [step.weights[about.windows.index(step.window)] for step in steps]
    for number, name in enumerate(about.members):
        weight_chart.step(places, [own[number] for own in weights], where="post", color=COLOURS[number % 7], label=name)
    window_chart.step(places, [step.window for step in steps], where="post", color=COLOURS[0], label="labels in it")
    window_chart.set_yticks(about.windows)
    for chart in charts.values():
        for number, seen in enumerate(alarms):
            chart.axvline(seen, color="black", linestyle=":", linewidth=0.8, label=None if number else "drift alarm")
    write_page(
        path,
        "stream.html",
        about=about,
        seen=journal.seen,
        learnt=journal.learnt,
        refits=sum(1 for _ in journal.steps("refit")),
        alarms=len(alarms),
        totals=totals,
        stretch=stretch,
        charts={title: as_svg(chart) for title, chart in charts.items()} if totals else {},
    )
    return totals
