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
    ledger = learner.run.ledger
    data = learner.data
    if not data.snapshot.is_labelled or "embeddings" not in learner.model.supplies:
        return False
    if len(data.split.pool) < MIN_POSTS or not ledger.answers.queried():
        return False
    saved = ledger.map
    return saved is None or saved.rounds != ledger.rounds.count()


def map_queries(learner: ActiveLearner) -> None:
    """Put a t-SNE map of the fitted model in the ledger. It reads hidden labels, so it comes after the last pick."""
    from sklearn.manifold import TSNE

    ledger = learner.run.ledger
    data = learner.data
    queried = list(dict.fromkeys(id_ for _, id_, _ in ledger.answers.queried()))
    asked = set(queried)
    parts = {
        "source": shuffled(data.split.source, 0)[:POSTS],
        "target": [id_ for id_ in data.split.pool if id_ not in asked][:POSTS],
        "queried": shuffled(queried, 0)[:POSTS],
    }
    posts = []
    for part, ids in parts.items():
        posts += [(part, id_) for id_ in ids]
    batches = data.batches([id_ for _, id_ in posts], learner.model.scoring_batch_size)
    vectors = signals(learner.model, batches, {"embeddings"})["embeddings"].cpu().numpy()
    places = TSNE(perplexity=min(30, len(vectors) / 4), max_iter=500, random_state=0).fit_transform(vectors)

    points = []
    for (x, y), (part, id_) in zip(places.astype(float).round(2).tolist(), posts, strict=True):
        label = None
        if part != "source":  # the source's labels are no secret, but the picture is of the target's classes
            label = data.labels[id_]
        points.append((x, y, part, label))
    ledger.map = Map(ledger.rounds.count(), points)
