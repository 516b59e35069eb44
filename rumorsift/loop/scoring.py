"""Running a model over posts, outside training."""

from collections.abc import Mapping, Sequence, Set

import torch
from torch import Tensor

from datamodules.base import PostsDataModule
from datamodules.batches import Batches, Features, Featurizer
from datamodules.errors import require
from datamodules.features.encoder import FrozenEncoder
from datamodules.features.text import without_links
from datamodules.splits import shuffled
from lightning_modules import PostClassifier
from rumorsift.cluster import ranks
from strategies import Pool
from strategies.base import subsample

MAX_SOURCE_EMBEDDINGS = 2000
MAX_COSTLY_CANDIDATES = 250_000
COSTLY = {"embeddings", "samples"}
FROM_THE_RUN = {"positive", "labels", "source_labels"}
FROM_THE_MODEL = {"labelled_embeddings": "embeddings", "source_embeddings": "embeddings"}


def as_read(texts: Sequence[str], keep_links: bool) -> Sequence[str]:
    """Return the texts as a model's featurizers get them."""
    return texts if keep_links else [without_links(text) for text in texts]


def featurize(
    featurizer: Featurizer, texts: Sequence[str], keep_links: bool, device: torch.device, shared: bool = False
) -> Features:
    """Run a featurizer on every text. If ``shared``, the ranks divide the encoding and meet in the cache."""
    texts = as_read(texts, keep_links)
    if shared and ranks.size() > 1 and isinstance(featurizer, FrozenEncoder) and featurizer.token_layer != "ids":
        own = sorted(set(texts), key=lambda text: (len(text), text))[ranks.rank() :: ranks.size()]
        ranks.on_each(lambda: bool(own and featurizer(own, device)))
    return featurizer(texts, device)


def signals(model: PostClassifier, batches: Batches, needs: Set[str] = frozenset()) -> dict[str, Tensor]:
    """Return the probabilities and the signals in ``needs``, each with one row for every post, in their order.

    Ranks take whole batches in turn, so the result does not depend on how many there are.
    """
    groups = batches.groups(model.scoring_tokens)
    if ranks.size() == 1:
        return signals_here(model, batches, groups, needs)

    def own() -> tuple[Tensor, dict[str, Tensor]]:
        share = groups[ranks.rank() :: ranks.size()]
        found = signals_here(model, batches, share, needs)
        return torch.cat([torch.arange(0), *share]).sort().values, {name: found[name].cpu() for name in found}

    parts = [part for part in ranks.on_each(own) if len(part[0])]
    positions, order = torch.cat([positions for positions, _ in parts]).sort()
    assert positions.equal(torch.arange(len(batches.rows))), "every post is scored once"
    return {name: torch.cat([found[name] for _, found in parts])[order].to(model.device) for name in parts[0][1]}


@torch.no_grad()
def signals_here(model: PostClassifier, batches: Batches, groups: list[Tensor], needs: Set[str]) -> dict[str, Tensor]:
    """Score the posts at the positions in ``groups`` in this process. The rows come in order of position."""
    model.eval()
    wanted, whole = {"probabilities"} | (needs & model.supplies), dict[str, Tensor]()
    positions = torch.cat([torch.arange(0), *groups]).sort().values
    for group in groups:
        [batch] = model.on_device([batches.gather(batches.rows[group])])
        output = model.signals(batch, wanted)
        require(output["probabilities"].isfinite().all(), "Training diverged: lower model.learning_rate")
        for name in wanted:
            values = output[name].float()
            if name not in whole:  # filled in place: joining the batches would hold everything twice
                whole[name] = values.new_empty(len(positions), *values.shape[1:])
            whole[name][torch.searchsorted(positions, group)] = values
    return whole


def shortlisted(ids: list[str], needs: Set[str], count: int, generator: torch.Generator) -> list[str]:
    """Return the posts to pick from: all, or a random shortlist where a strategy's inputs would be too large."""
    limit = max(MAX_COSTLY_CANDIDATES, count)
    if len(ids) <= limit or not needs & COSTLY:
        return ids
    return [ids[position] for position in subsample(len(ids), limit, generator).tolist()]


def unmet_needs(needs: Set[str], model: PostClassifier, data: PostsDataModule) -> list[str]:
    """Return whatever a strategy needs that this model and corpus cannot give."""
    available = {*model.supplies, *FROM_THE_RUN} - ({"positive"} if data.positive is None else set())
    return sorted(need for need in needs if FROM_THE_MODEL.get(need, need) not in available)


def describe_pool(
    model: PostClassifier, data: PostsDataModule, ids: Sequence[str], labels: Mapping[str, str], needs: Set[str]
) -> Pool:
    """Compute what a strategy ``needs`` of the unlabelled posts ``ids``, and nothing else."""
    size = model.scoring_batch_size
    found: dict[str, Tensor | int] = {}
    if needs & model.supplies:
        found |= signals(model, data.batches(ids, size), needs)

    def embed(others: Sequence[str]) -> Tensor:
        # One stand-in post gives an empty result its width.
        return signals(model, data.batches(others or ids[:1], size), {"embeddings"})["embeddings"][: len(others)]

    if "labelled_embeddings" in needs:
        found["labelled_embeddings"] = embed(list(labels))
    if "labels" in needs:
        found["labels"] = data.class_indices(list(labels.values())).to(model.device)
    if needs & {"source_embeddings", "source_labels"}:
        source = shuffled(data.split.source, 0)[:MAX_SOURCE_EMBEDDINGS]
        found["source_embeddings"] = embed(source)
        found["source_labels"] = data.class_indices([data.given_labels[id_] for id_ in source]).to(model.device)
    if model.task.positive_index is not None:
        found["positive"] = model.task.positive_index
    return Pool(len(ids), **{name: found[name] for name in needs})
