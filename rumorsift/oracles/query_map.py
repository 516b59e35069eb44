"""Where the queried posts lie in the model's space: figure 4 of the DDT paper."""

from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.learner.scoring import signals
from rumorsift_core.run.facts import Map
from rumorsift_core.splits import shuffled

POSTS = 400
"""The most that are shown of each of the source, the queried posts and the rest of the pool."""
MIN_POSTS = 10


def lacks_map(learner: ActiveLearner) -> bool:
    """Return whether the latest round could have a map, and has none."""
    ledger, data = learner.run.ledger, learner.data
    is_possible = (
        data.snapshot.is_labelled and "embeddings" in learner.model.supplies and len(data.split.pool) >= MIN_POSTS
    )
    return bool(is_possible and ledger.answers.queried()) and not (
        ledger.map and ledger.map.rounds == ledger.rounds.count()
    )


def map_queries(learner: ActiveLearner) -> None:
    """Put a t-SNE map of the fitted model in the ledger. It reads hidden labels, so it comes after the last pick."""
    from sklearn.manifold import TSNE

    ledger, data = learner.run.ledger, learner.data
    queried = list(dict.fromkeys(id_ for _, id_, _ in ledger.answers.queried()))
    asked = set(queried)
    parts = {
        "source": shuffled(data.split.source, 0)[:POSTS],
        "target": [id_ for id_ in data.split.pool if id_ not in asked][:POSTS],
        "queried": shuffled(queried, 0)[:POSTS],
    }
    batches = data.batches([id_ for ids in parts.values() for id_ in ids], learner.model.scoring_batch_size)
    vectors = signals(learner.model, batches, {"embeddings"})["embeddings"].cpu().numpy()
    places = TSNE(perplexity=min(30, len(vectors) / 4), max_iter=500, random_state=0).fit_transform(vectors)
    # The source's labels are no secret, but the picture is of the target's classes.
    about = [(part, None if part == "source" else data.labels[id_]) for part, ids in parts.items() for id_ in ids]
    points = [(x, y, *post) for (x, y), post in zip(places.astype(float).round(2).tolist(), about, strict=True)]
    ledger.map = Map(ledger.rounds.count(), points)
