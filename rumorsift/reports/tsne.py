"""The pictures of a run's t-SNE map."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from rumorsift.reports.charts import Chart, finished, new_chart, styles

Points = Sequence[tuple[float, float, str, str | None]]


def pictures(points: Points, classes: list[str], made_by: str) -> dict[str, Chart]:
    """Return charts by title: the queried posts against the classes, and against the source and the target."""
    queried = [point for point in points if point[2] == "queried"]
    by_class = {name: [point for point in points if point[3] == name] for name in classes}
    by_domain = {
        name: [point for point in points if (point[2] == "source") == (name == "source")]
        for name in ("source", "target")
    }
    maps = {"Queried posts and the classes": by_class}
    maps |= {"Queried posts, source and target": by_domain} if by_domain["source"] else {}
    return {title: finished(_picture(own, queried), f"{title}, by t-SNE", made_by) for title, own in maps.items()}


def _picture(groups: Mapping[str, Points], queried: Points) -> Axes:
    def places(points: Points) -> tuple[list[float], list[float]]:
        return [point[0] for point in points], [point[1] for point in points]

    chart = new_chart("", "")
    chart.axis("off")
    for (name, points), look in zip(groups.items(), styles(), strict=False):
        chart.plot(*places(points), ".", markersize=4, alpha=0.6, color=look["color"], label=name)
    chart.plot(*places(queried), "o", markersize=4.5, mfc="none", mew=0.5, color="black", label="queried")
    return chart
