"""Where the queried posts lie in the model's space: figure 4 of the DDT paper."""

from typing import TYPE_CHECKING, Any

from datamodules.splits import shuffled
from rumorsift.loop.scoring import signals_here
from rumorsift.reports.page import COLOURS, as_svg, new_chart

if TYPE_CHECKING:
    from rumorsift.loop.run import Run

POSTS = 400
"""The most that are shown of each of the source, the queried posts and the rest of the pool."""
MIN_POSTS = 10


def map_queries(run: "Run") -> None:
    """Put a t-SNE map of the latest model in the ledger. It reads hidden labels, so it comes after the last pick."""
    ledger, data, model = run.keeper.ledger, run.data, run.model
    queried = list(dict.fromkeys(id_ for _, id_, _ in ledger.queried()))
    possible = queried and run.hidden_labels and "embeddings" in model.supplies and len(data.split.pool) >= MIN_POSTS
    if not (run.settings.config.tsne and possible) or (ledger["map"] or {}).get("rounds") == ledger.round_count():
        return
    from sklearn.manifold import TSNE

    run.restore(run.folder.latest_weights(ledger))
    asked = set(queried)
    parts = {
        "source": shuffled(data.split.source, 0)[:POSTS],
        "target": [id_ for id_ in data.split.pool if id_ not in asked][:POSTS],
        "queried": shuffled(queried, 0)[:POSTS],
    }
    batches = data.batches([id_ for ids in parts.values() for id_ in ids], model.scoring_batch_size)
    vectors = signals_here(model, batches, batches.groups(), {"embeddings"})["embeddings"].cpu().numpy()
    places = TSNE(perplexity=min(30, len(vectors) / 4), max_iter=500, random_state=0).fit_transform(vectors)
    posts = [(part, run.hidden_labels.get(id_)) for part, ids in parts.items() for id_ in ids]
    points = [[*place, *post] for place, post in zip(places.astype(float).round(2).tolist(), posts, strict=True)]
    ledger.update(map={"rounds": ledger.round_count(), "points": points})


def pictures(points: list[list[Any]], classes: list[str]) -> dict[str, str]:
    """Return SVGs by title: the queried posts against the classes, and against the source and the target."""
    queried = [point for point in points if point[2] == "queried"]
    by_class = {name: [point for point in points if point[3] == name] for name in classes}
    by_domain = {
        name: [point for point in points if (point[2] == "source") == (name == "source")]
        for name in ("source", "target")
    }
    drawn = {"Queried posts and the classes": _picture(by_class, queried)}
    return drawn | ({"Queried posts, source and target": _picture(by_domain, queried)} if by_domain["source"] else {})


def _picture(groups: dict[str, list[list[Any]]], queried: list[list[Any]]) -> str:
    def places(points: list[list[Any]]) -> tuple[list[float], list[float]]:
        return [point[0] for point in points], [point[1] for point in points]

    chart = new_chart("", "")
    chart.axis("off")
    for number, (name, points) in enumerate(groups.items()):
        chart.plot(*places(points), ".", markersize=4, alpha=0.6, color=COLOURS[number % len(COLOURS)], label=name)
    chart.plot(*places(queried), "o", markersize=4.5, mfc="none", mew=0.5, color="black", label="queried")
    return as_svg(chart)
