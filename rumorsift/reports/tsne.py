"""The pictures of a run's t-SNE map."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from rumorsift.reports.charts import Chart, finished, new_chart, styles


class Point(NamedTuple):
    """A post's place on the map, its part in the run, such as source or queried, and its class."""

    x: float
    y: float
    part: str
    label: str | None


def pictures(
    rows: Sequence[tuple[float, float, str, str | None]], classes: list[str], made_by: str
) -> dict[str, Chart]:
    """Return charts by title: the queried posts against the classes, and against the source and the target."""
    points = [Point(*row) for row in rows]
    queried = [point for point in points if point.part == "queried"]
    source = [point for point in points if point.part == "source"]
    target = [point for point in points if point.part != "source"]
    by_class = {}
    for name in classes:
        by_class[name] = [point for point in points if point.label == name]

    maps = {"Queried posts and the classes": by_class}
    if source:
        maps["Queried posts, source and target"] = {"source": source, "target": target}
    charts = {}
    for title, groups in maps.items():
        charts[title] = finished(_picture(groups, queried), f"{title}, by t-SNE", made_by)
    return charts


def _picture(groups: Mapping[str, Sequence[Point]], queried: Sequence[Point]) -> Axes:
    axes = new_chart("", "")
    axes.axis("off")
    for (name, points), look in zip(groups.items(), styles(), strict=False):
        _plot(axes, points, ".", markersize=4, alpha=0.6, color=look["color"], label=name)
    _plot(axes, queried, "o", markersize=4.5, mfc="none", mew=0.5, color="black", label="queried")
    return axes


def _plot(axes: Axes, points: Sequence[Point], marker: str, **look: Any) -> None:
    x = [point.x for point in points]
    y = [point.y for point in points]
    axes.plot(x, y, marker, **look)
