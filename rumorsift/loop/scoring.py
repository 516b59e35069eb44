"""Running a model over posts, outside training."""

from collections.abc import Mapping, Sequence, Set

import torch
from torch import Tensor

from datamodules.base import PostsDataModule
from datamodules.batches import Batches, Features, Featurizer
from datamodules.errors import require
from datamodules.features.text import without_links
from datamodules.splits import shuffled
from lightning_modules import PostClassifier
from strategies import Pool

MAX_SOURCE_EMBEDDINGS = 2000
FROM_THE_RUN = {"positive", "labels", "source_labels"}
FROM_THE_MODEL = {"labelled_embeddings": "embeddings", "source_embeddings": "embeddings"}


def featurize(featurizer: Featurizer, texts: Sequence[str], keep_links: bool, device: torch.device) -> Features:
    """Run a featurizer on texts prepared as the model reads them."""
    return featurizer(texts if keep_links else [without_links(text) for text in texts], device)


@torch.no_grad()
def signals(model: PostClassifier, batches: Batches, needs: Set[str] = frozenset()) -> dict[str, Tensor]:
    """Return the probabilities and the signals in ``needs``, each with a row for every post."""
    model.eval()
    wanted = {"probabilities"} | (needs & model.supplies)
    parts: dict[str, list[Tensor]] = {name: [] for name in wanted}
    for batch in model.on_device(batches):
        output = model.signals(batch, wanted)
        for name in wanted:
            parts[name].append(output[name].float())
    whole = {name: torch.cat(tensors) for name, tensors in parts.items()}
    require(whole["probabilities"].isfinite().all(), "Training diverged: lower model.learning_rate")
    return whole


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
