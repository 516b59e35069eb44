"""The unlabelled posts that are likeliest to be misinformation, and why."""

from datamodules.duplicates import Shingles
from lightning_modules import KernelDetector
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.store.facts import Lead
from rumorsift.store.scores import read_scores

CONSIDERED, LEADS, REASONS = 300, 15, 2
MAX_LABELS = 5000


def find_leads(learner: ActiveLearner) -> list[Lead]:
    """Return groups of near-duplicates by the latest scores, each with the labelled posts most like it."""
    model, data, labels = learner.model, learner.data, learner.questions.labels
    assert isinstance(model, KernelDetector)
    if data.positive is None or len(labels) == len(data.split.pool) or not learner.can_score(labels):
        return []
    top = read_scores(learner.folder.path)[f"p_{data.positive}"].drop(list(labels)).nlargest(CONSIDERED)
    shingles = Shingles(data.posts.loc[top.index, "text"].tolist())
    near = {pair for block in shingles.near_pairs(shingles) for pair in zip(*block, strict=True)}
    groups: dict[int, list[int]] = {}
    for place in range(len(top)):
        groups.setdefault(next((first for first in groups if (first, place) in near), place), []).append(place)
    chosen, labelled = list(groups.values())[:LEADS], list(labels)[-MAX_LABELS:]

    firsts = [top.index[group[0]] for group in chosen]
    nearest: list[list[int]] = [[] for _ in chosen]
    if labelled:
        some, others = model.on_device(next(iter(data.batches(ids, len(ids)))) for ids in (firsts, labelled))
        nearest = model.likeness(some, others).topk(min(REASONS, len(labelled))).indices.tolist()
    return [
        Lead(top.iloc[group].to_dict(), [labelled[place] for place in places])
        for group, places in zip(chosen, nearest, strict=True)
    ]
