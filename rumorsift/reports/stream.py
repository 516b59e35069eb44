"""The report of a stream."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from rumorsift.reports.page import COLOURS, as_svg, new_chart, write_page
from rumorsift.streaming.journal import Journal, Post

POINTS = 100
MIN_STRETCH = 200
SECOND_LEVEL, FROZEN = "second level", "frozen after its first fit"


def confusions(posts: Iterable[Post], about: dict[str, Any], stretch: int) -> dict[str, dict[int, np.ndarray]]:
    """Count ``[label, predicted]`` for each model, in each ``stretch`` of the stream."""
    classes = len(about["classes"])
    counts: dict[str, dict[int, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.zeros((classes, classes))))
    names = [FROZEN, *(f"window of {size}" for size in about["windows"]), SECOND_LEVEL]
    for post in posts:
        if post.scores and post.label is not None:
            answers = [post.scores["frozen"], *post.scores["windows"], post.scores["chosen"]]
            for name, answer in zip(names, np.argmax(answers, axis=1), strict=True):
                counts[name][(post.place - 1) // stretch][post.label, answer] += 1
    return counts


def scores(confusion: np.ndarray) -> dict[str, float]:
    """Return the accuracy, and the macro F1 over the classes that occur or are predicted."""
    sizes = confusion.sum(axis=0) + confusion.sum(axis=1)
    macro_f1 = (2 * confusion.diagonal()[sizes > 0] / sizes[sizes > 0]).mean()
    return {"posts": int(confusion.sum()), "accuracy": confusion.trace() / confusion.sum(), "macro_f1": macro_f1}


def write_stream_report(journal: Journal, path: Path) -> dict[str, dict[str, float]]:
    """Write the scores, weights, chosen window and alarms over time. Return each model's overall scores."""
    points = min(POINTS, max(1, journal.seen // MIN_STRETCH))
    about, stretch = journal["about"], max(1, math.ceil(journal.seen / points))  # even, so the last is no stub
    counts = confusions(journal.posts(), about, stretch)
    totals = {name: scores(np.sum(list(parts.values()), axis=0)) for name, parts in counts.items()}
    alarms = [seen for [seen] in journal.database.execute("SELECT seen FROM steps WHERE alarm LIMIT 1000")]
    query = "SELECT max(seen), window, weights FROM steps GROUP BY learnt / ? ORDER BY 1"
    steps = journal.database.execute(query, (max(1, journal.learnt // (10 * POINTS)),)).fetchall()

    charts = {
        title: new_chart("Posts seen", title) for title in ("Macro F1", "Weight in the chosen window", "Chosen window")
    }
    score_chart, weight_chart, window_chart = charts.values()
    for name, colour in zip((SECOND_LEVEL, FROZEN), COLOURS, strict=False):
        places = [min(journal.seen, (part + 1) * stretch) for part in counts.get(name, ())]
        values = [scores(confusion)["macro_f1"] for confusion in counts.get(name, {}).values()]
        score_chart.plot(places, values, ".-", color=colour, label=name)
    places = [step[0] for step in steps]
    weights = [json.loads(weights)[about["windows"].index(window)] for _, window, weights in steps]
    for number, name in enumerate(about["members"]):
        weight_chart.step(places, [own[number] for own in weights], where="post", color=COLOURS[number % 7], label=name)
    window_chart.step(places, [step[1] for step in steps], where="post", color=COLOURS[0], label="labels in it")
    window_chart.set_yticks(about["windows"])
    for chart in charts.values():
        for number, seen in enumerate(alarms):
            chart.axvline(seen, color="black", linestyle=":", linewidth=0.8, label=None if number else "drift alarm")
    write_page(
        path,
        "stream.html",
        about=about,
        seen=journal.seen,
        learnt=journal.learnt,
        refits=journal.value("SELECT count(*) FROM steps WHERE refit"),
        alarms=len(alarms),
        totals=totals,
        stretch=stretch,
        charts={title: as_svg(chart) for title, chart in charts.items()} if totals else {},
    )
    return totals
