"""The pictures of a run's t-SNE map."""

from collections.abc import Mapping, Sequence

from rumorsift.reports.page import COLOURS, as_svg, new_chart

Points = Sequence[tuple[float, float, str, str | None]]


def pictures(points: Points, classes: list[str]) -> dict[str, str]:
    """Return SVGs by title: the queried posts against the classes, and against the source and the target."""
    queried = [point for point in points if point[2] == "queried"]
    by_class = {name: [point for point in points if point[3] == name] for name in classes}
    by_domain = {
        name: [point for point in points if (point[2] == "source") == (name == "source")]
        for name in ("source", "target")
    }
    drawn = {"Queried posts and the classes": _picture(by_class, queried)}
    return drawn | ({"Queried posts, source and target": _picture(by_domain, queried)} if by_domain["source"] else {})


def _picture(groups: Mapping[str, Points], queried: Points) -> str:
    def places(points: Points) -> tuple[list[float], list[float]]:
        return [point[0] for point in points], [point[1] for point in points]

    chart = new_chart("", "")
    chart.axis("off")
    for number, (name, points) in enumerate(groups.items()):
        chart.plot(*places(points), ".", markersize=4, alpha=0.6, color=COLOURS[number % len(COLOURS)], label=name)
    chart.plot(*places(queried), "o", markersize=4.5, mfc="none", mew=0.5, color="black", label="queried")
    return as_svg(chart)
