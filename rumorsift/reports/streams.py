"""Several streams side by side."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from rumorsift.reports.charts import Chart, finished, new_chart, styles
from rumorsift.reports.names import alike, all_in_words, differences, numbered, shared, shown
from rumorsift.reports.stream import FROZEN, SECOND_LEVEL, StreamResult
from rumorsift.reports.tables import Table, figures, words


class Streams:
    """Streams, each named by its data and by what was varied among them."""

    def __init__(self, streams: Sequence[StreamResult]) -> None:
        names = {}
        for namesakes in alike(streams, lambda stream: stream.about.name):
            varied = differences([stream.identity.settings for stream in namesakes])
            for stream, parts in zip(namesakes, varied, strict=True):
                names[stream] = ", ".join([stream.title, *parts])
        self.by_name = dict(zip(numbered(names.values()), names, strict=True))

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The scores of each one's answers, and of its frozen members."""
        return [_row(name, stream) for name, stream in self.by_name.items()]

    @property
    def tables(self) -> list[Table]:
        members = [", ".join(stream.about.members) for stream in self.by_name.values()]
        columns = {
            "Posts": figures(self.rows, "posts", ",d"),
            "Labels learnt": figures(self.rows, "learnt", ",d"),
            "Posts scored": figures(self.rows, "scored", ",d"),
            "Accuracy": figures(self.rows, "accuracy"),
            "Macro F1": figures(self.rows, "macro_f1"),
            "Macro F1 if frozen": figures(self.rows, "frozen_macro_f1"),
            "Members": words(members),
            "Settings": words([row["settings"] for row in self.rows]),
        }
        return [Table("Each stream's own answers", "Stream", list(self.by_name), columns)]

    @property
    def charts(self) -> list[Chart]:
        """The rolling scores of streams that replayed the same posts."""
        replays = defaultdict(list)
        for (name, stream), look in zip(self.by_name.items(), styles(), strict=False):
            checksum = stream.identity.digests.get("posts")
            if stream.rolling and checksum:
                replays[checksum].append(_Line(name, stream, look["color"]))
        groups = [lines for lines in replays.values() if len(lines) > 1]
        titles = numbered(f"Streams on {lines[0].stream.about.name}" for lines in groups)
        return [_chart(title, lines) for title, lines in zip(titles, groups, strict=True)]


class _Line(NamedTuple):
    """A stream in a chart of several."""

    name: str
    stream: StreamResult
    colour: str


def _chart(title: str, lines: Sequence[_Line]) -> Chart:
    axes = new_chart("Posts seen", "Rolling macro F1")
    for name, stream, colour in lines:
        axes.plot(stream.places, stream.rolling[SECOND_LEVEL]["macro_f1"], color=colour, label=name)
    caption = f"{title}: each one's own answers."
    settings = shared([line.stream.chosen for line in lines])
    if settings:
        caption += f" All have {all_in_words(settings)}."
    return finished(axes, title, caption)


def _row(name: str, stream: StreamResult) -> dict[str, Any]:
    scores = stream.totals.get(SECOND_LEVEL, {})
    frozen_scores = stream.totals.get(FROZEN, {})
    return {
        "data": stream.about.name,
        "stream": name,
        "posts": stream.seen,
        "learnt": stream.learnt,
        "scored": scores.get("posts", 0),
        "accuracy": scores.get("accuracy", math.nan),
        "macro_f1": scores.get("macro_f1", math.nan),
        "frozen_accuracy": frozen_scores.get("accuracy", math.nan),
        "frozen_macro_f1": frozen_scores.get("macro_f1", math.nan),
        "members": " | ".join(stream.about.members),
        "settings": all_in_words(stream.chosen),
        "folders": shown(stream.folder),
    }
