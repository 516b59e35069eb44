"""Running a model over posts, outside training."""

from collections.abc import Mapping, Sequence, Set
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.base import PostsDataModule
from datamodules.batches import Batches
from datamodules.ranks import Ranks
from lightning_modules import PostClassifier
from rumorsift.learner.posterior import conditioned, embedding_likeness, wording_likeness
from rumorsift_core.errors import require
from rumorsift_core.splits import shuffled
from strategies import Pool, Strategy
from strategies.base import subsample

MAX_SOURCE_EMBEDDINGS = 2000
MAX_COSTLY_CANDIDATES = 250_000
MAX_CONDITIONED = 2000
COSTLY = {"embeddings", "samples"}
FROM_THE_POSTS = {"labels", "source_labels", "texts", "labelled_texts", "times", "labelled_times"}
FROM_ANY_MODEL = {"covariance", "likeness"}
FROM_THE_MODEL = {"labelled_embeddings": "embeddings", "source_embeddings": "embeddings"}
ALONE = Ranks()


def signals(model: PostClassifier, batches: Batches, needs: Set[str], ranks: Ranks = ALONE) -> dict[str, Tensor]:
    """Return the probabilities and the signals in ``needs``, each with one row for every post, in their order.

    Ranks take whole batches in turn, so the result does not depend on how many there are.
    """
    groups = batches.groups(model.scoring_tokens)
    if ranks.size == 1:
        return _signals_of(model, batches, groups, needs)

    def own() -> tuple[Tensor, dict[str, Tensor]]:
        share = groups[ranks.rank :: ranks.size]
        found = _signals_of(model, batches, share, needs)
        return torch.cat([torch.arange(0), *share]).sort().values, {name: found[name].cpu() for name in found}

    parts = [part for part in ranks.on_each(own) if len(part[0])]
    positions, order = torch.cat([positions for positions, _ in parts]).sort()
    assert positions.equal(torch.arange(len(batches.rows))), "every post is scored once"
    return {name: torch.cat([found[name] for _, found in parts])[order].to(model.device) for name in parts[0][1]}


def signals_for(
    model: PostClassifier, data: PostsDataModule, ids: Sequence[str], needs: Set[str], ranks: Ranks | None = None
) -> dict[str, Tensor]:
    """Return ``signals`` for some of a corpus's posts, in its Trainer's precision and by default on all its ranks."""
    with data.trainer.precision_plugin.forward_context() if data.trainer else nullcontext():
        return signals(model, data.batches(ids, model.scoring_batch_size), needs, ranks or data.ranks)


@torch.no_grad()
def _signals_of(model: PostClassifier, batches: Batches, groups: list[Tensor], needs: Set[str]) -> dict[str, Tensor]:
    """Score the posts at the positions in ``groups``. The rows come in order of position."""
    model.eval()
    wanted, whole = {"probabilities"} | (needs & model.supplies), dict[str, Tensor]()
    is_own = torch.zeros(len(batches.rows), dtype=torch.bool).index_fill_(
        0, torch.cat([torch.arange(0), *groups]), True
    )
    places = is_own.cumsum(0) - 1
    for group in groups:
        [batch] = model.on_device([batches.gather(batches.rows[group])])
        output = model.signals(batch, wanted)
        require(output["probabilities"].isfinite().all(), "Training diverged: lower model.learning_rate")
        for name in wanted:
            values = output[name].float()
            if name not in whole:  # filled in place: joining the batches would hold everything twice
                whole[name] = values.new_empty(int(places[-1]) + 1, *values.shape[1:])
            whole[name][places[group]] = values
    return whole


def require_needs(strategy: Strategy, model: PostClassifier, data: PostsDataModule) -> None:
    """Refuse a strategy that needs what this model and corpus cannot give."""
    available = {*model.supplies, *FROM_THE_POSTS, *FROM_ANY_MODEL, *([] if data.positive is None else ["positive"])}
    unmet = sorted(need for need in strategy.needs if FROM_THE_MODEL.get(need, need) not in available)
    require(
        not unmet,
        f"{type(strategy).__name__} needs {' and '.join(unmet)}, which {type(model).__name__} cannot "
        "supply with these settings: choose another active.strategy",
    )


def needs_a_classifier(strategy: Strategy) -> bool:
    """Return whether a strategy reads anything that means nothing until two classes have been learnt."""
    harmless = {"embeddings", "positive", *FROM_THE_POSTS, *FROM_THE_MODEL, *FROM_ANY_MODEL}
    return not (strategy.starts_cold or strategy.needs <= harmless)


def pick(
    strategy: Strategy,
    model: PostClassifier,
    data: PostsDataModule,
    candidates: list[str],
    labels: Mapping[str, str],
    count: int,
    generator: torch.Generator,
    probabilities: Tensor | None = None,
) -> list[str]:
    """Return ``count`` of the candidates, whose ``[N, C]`` probabilities may be known already."""
    needs, limit = set(strategy.needs), max(MAX_COSTLY_CANDIDATES, count)
    if not count:
        return []
    if len(candidates) > limit and needs & COSTLY:  # a random shortlist, or the strategy's inputs would be too large
        kept = subsample(len(candidates), limit, generator)
        candidates = [candidates[position] for position in kept.tolist()]
        probabilities = None if probabilities is None else probabilities[kept]
    pool = describe_pool(model, data, candidates, labels, needs, probabilities)

    def query() -> list[str]:
        positions = strategy.query(pool, count, generator).tolist()
        require(
            len(positions) == count == len({position for position in positions if position in range(pool.size)}),
            f"{type(strategy).__name__}.query must return {count} distinct positions below {pool.size}",
        )
        return [candidates[position] for position in positions]

    return data.ranks.on_first(query)


def describe_pool(
    model: PostClassifier,
    data: PostsDataModule,
    ids: Sequence[str],
    labels: Mapping[str, str],
    needs: Set[str],
    probabilities: Tensor | None = None,
) -> Pool:
    """Compute what a strategy ``needs`` of the unlabelled posts ``ids``, except for any known ``probabilities``."""

    def embed(others: Sequence[str]) -> Tensor:
        # One stand-in post gives an empty result its width.
        return signals_for(model, data, others or ids[:1], {"embeddings"})["embeddings"][: len(others)]

    known = {} if probabilities is None else {"probabilities": probabilities.to(model.device)}
    lacking = (needs & model.supplies) - known.keys()
    found: dict[str, Any] = (signals_for(model, data, ids, lacking) if lacking else {}) | known
    for prefix, own in (("", ids), ("labelled_", labels)):
        if f"{prefix}texts" in needs:
            found[f"{prefix}texts"] = data.posts["text"][list(own)].tolist()
        if f"{prefix}times" in needs:
            found[f"{prefix}times"] = torch.tensor(data.times()[list(own)].to_numpy()).long()
    if "labelled_embeddings" in needs:
        found["labelled_embeddings"] = embed(list(labels))
    if "labels" in needs:
        found["labels"] = data.class_indices(list(labels.values())).to(model.device)
    if needs & {"source_embeddings", "source_labels"}:
        source = shuffled(data.split.source, 0)[:MAX_SOURCE_EMBEDDINGS]
        found["source_embeddings"] = embed(source)
        found["source_labels"] = data.class_indices([data.labels[id_] for id_ in source]).to(model.device)
    found |= {"positive": model.task.positive_index, "covariance": partial(_covariance, model, data, ids, labels)}
    found["likeness"] = partial(_likeness, model, data, ids, labels)
    return Pool(len(ids), **{name: found[name] for name in needs})


@torch.no_grad()
def _covariance(
    model: PostClassifier, data: PostsDataModule, ids: Sequence[str], labels: Mapping[str, str], positions: Tensor
) -> Tensor:
    """Work on this rank alone, since only the first one queries."""
    some, labelled = [ids[position] for position in positions.tolist()], list(labels)[-MAX_CONDITIONED:]
    if (own := model.covariance(next(model.on_device(data.batches(some, len(some)))))) is not None:
        return own
    if "embeddings" in model.supplies:
        likeness = embedding_likeness(signals_for(model, data, labelled + some, {"embeddings"}, ALONE)["embeddings"])
    else:
        likeness = wording_likeness(data.posts["text"][labelled + some].tolist())
    return conditioned(likeness, len(labelled))


def _likeness(
    model: PostClassifier, data: PostsDataModule, ids: Sequence[str], labels: Mapping[str, str], positions: Tensor
) -> Tensor:
    """Return the mean of the cosines of the posts' wording and of any embeddings, on this rank alone."""
    posts = [ids[position] for position in positions.tolist()] + list(labels)[-MAX_CONDITIONED:]
    likeness = wording_likeness(data.posts["text"][posts].tolist())[: len(positions)]
    if "embeddings" not in model.supplies:
        return likeness
    embeddings = signals_for(model, data, posts, {"embeddings"}, ALONE)["embeddings"].cpu()
    directions = F.normalize(embeddings - embeddings.mean(dim=0))  # all of an event's posts share its subject
    return (likeness + directions[: len(positions)] @ directions.T) / 2
