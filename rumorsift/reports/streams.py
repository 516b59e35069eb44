"""Several streams side by side."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from rumorsift.reports.charts import Chart, finished, new_chart, styles
from rumorsift.reports.names import alike, all_in_words, differences, numbered, shared, shown
from rumorsift.reports.stream import FROZEN, SCORES, SECOND_LEVEL, StreamResult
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
        """The scores of each one's own answers, and of its frozen members."""
        rows = []
        for name, stream in self.by_name.items():
            own, frozen = (stream.totals.get(model, {}) for model in (SECOND_LEVEL, FROZEN))
            rows.append(
                {"data": stream.about.name, "stream": name, "posts": stream.seen, "learnt": stream.learnt}
                | {"scored": own.get("posts", 0)}
                | {score: own.get(score, math.nan) for score in SCORES}
                | {f"frozen_{score}": frozen.get(score, math.nan) for score in SCORES}
                | {"members": " | ".join(stream.about.members), "settings": all_in_words(stream.chosen)}
                | {"folders": shown(stream.folder)}
            )
        return rows

    @property
    def tables(self) -> list[Table]:
        counts = {"Posts": "posts", "Labels learnt": "learnt", "Posts scored": "scored"}
        columns = {title: figures(self.rows, name, ",d") for title, name in counts.items()}
        columns |= {title: figures(self.rows, name) for name, title in SCORES.items()}
        columns |= {"Macro F1 if frozen": figures(self.rows, "frozen_macro_f1")}
        columns |= {"Members": words([", ".join(stream.about.members) for stream in self.by_name.values()])}
        columns |= {"Settings": words([row["settings"] for row in self.rows])}
        return [Table("Each stream's own answers", "Stream", [*self.by_name], columns)]

    @property
    def charts(self) -> list[Chart]:
        """The rolling scores of streams that replayed the same posts."""
        replays = defaultdict(list)
        for (name, stream), look in zip(self.by_name.items(), styles(), strict=False):
            if stream.rolling and (posts := stream.identity.digests.get("posts")):
                replays[posts].append((name, stream, look["color"]))
        groups = [rivals for rivals in replays.values() if len(rivals) > 1]
        titles = numbered(f"Streams on {rivals[0][1].about.name}" for rivals in groups)
        charts = []
        for title, rivals in zip(titles, groups, strict=True):
            chart = new_chart("Posts seen", "Rolling macro F1")
            for name, stream, colour in rivals:
                chart.plot(stream.places, stream.rolling[SECOND_LEVEL]["macro_f1"], color=colour, label=name)
            caption = f"{title}: each one's own answers."
            settings = shared([stream.chosen for _, stream, _ in rivals])
            if settings:
                caption += f" All have {all_in_words(settings)}."
            charts.append(finished(chart, title, caption))
        return charts
