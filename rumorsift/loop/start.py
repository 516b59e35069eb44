"""What every round begins from. No target label has a part in it."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import torch

from datamodules.batches import Batches, Column, Share
from datamodules.columns import resident
from lightning_modules import PostClassifier
from rumorsift.cluster import ranks
from rumorsift.loop.randomness import derive_seed, reseed
from rumorsift.loop.scoring import featurize
from rumorsift.loop.setup import Setup
from rumorsift.store.model import load_weights, read_weights, save_weights
from rumorsift.tracking.energy import Cost

MAX_OBSERVED = 50_000
DEVICE_SHARE = 0.25
"""The share of a GPU's free memory that cached features may take."""


class Start(NamedTuple):
    """The model before any round, the columns that it reads, and what they cost to make."""

    model: PostClassifier
    columns: Mapping[str, Column]
    notes: list[str]
    costs: dict[str, Cost]


def make_start(setup: Setup) -> Start:
    """Compute the features, fit the scaling and pre-train, unless the folder has the result of that."""
    model, data, energy, costs = setup.model, setup.data, setup.energy, {}
    energy.start()
    notes = add_features(setup)
    costs["Features"] = Cost.together(ranks.on_each(energy.stop))

    energy.start()
    reseed(setup.settings.seed, "start")
    model.build(setup.task)
    saved = setup.folder.pretrained(setup.identity.start_key)
    if weights := ranks.on_first(lambda: read_weights(saved) if saved.exists() else None):
        load_weights(model, weights)
    else:
        size = model.scoring_batch_size
        with torch.no_grad():
            source = data.batches(data.split.source, size, data.given_labels)
            model.to(setup.trainers.device).eval().observe(data.batches(data.split.pool[:MAX_OBSERVED], size), source)
    prepare_columns(setup)
    if model.uses_source and not data.split.source:
        if model.pretrain_epochs or model.trains_on_source:
            loss = " and there is no domain loss" if model.pretrain_epochs else ""
            notes.append(f"There are no other events, so nothing is learnt from a source{loss}.")
    elif model.uses_source and model.pretrain_epochs and not weights:
        model.pretraining = True
        labels = {id_: data.given_labels[id_] for id_ in data.split.source}
        batches = training_batches(setup, list(labels), labels, data.split.pool, "pre-training")
        setup.trainers.pretrain(model, batches, model.pretrain_epochs, setup.folder.path / "pre-training")
        model.pretraining = False
        ranks.on_first(lambda: save_weights(model, saved))
    costs["Scaling and pre-training"] = Cost.together(ranks.on_each(energy.stop))
    return Start(model.cpu(), data.columns, notes, costs)


def add_features(setup: Setup, shared: bool = True) -> list[str]:
    """Give the data its columns, and return the featurizers' notes. Unless ``shared``, this rank works alone."""
    model, texts, notes = setup.model, setup.data.posts["text"].tolist(), list[str]()
    columns: dict[str, Column] = dict(setup.times)
    for place, featurizer in enumerate(model.featurizers):
        key = (featurizer, model.keep_links, repr(setup.data.digests))
        make = partial(featurize, featurizer, texts, model.keep_links, setup.trainers.device, shared)
        features = setup.memo.get((place, type(featurizer)), key, make)
        columns |= features.columns
        notes += features.notes
    setup.data.columns = columns
    return notes


@torch.no_grad()
def prepare_columns(setup: Setup) -> None:
    """Replace the data's columns by those that every round reads, on the GPU as far as they fit."""
    data, device = setup.data, setup.trainers.device
    posts = data.batches(data.posts.index.tolist(), setup.model.scoring_batch_size)
    data.columns = setup.model.to(device).eval().prepare(posts)
    if device.type == "cuda":
        room = int(DEVICE_SHARE * torch.cuda.mem_get_info(device)[0])
        data.columns = resident(data.columns, len(data.posts), device, room)


def training_batches(
    setup: Setup, ids: list[str], labels: Mapping[str, str], unlabelled: list[str], purpose: object
) -> Batches:
    """Return this rank's part of the batches of a fit."""
    model, seed = setup.model, setup.settings.seed
    if ranks.rank():
        reseed(seed, "rank", ranks.rank(), purpose)  # or every rank would drop the same units
    batches = setup.data.batches(ids, model.batch_size, labels, True, unlabelled, model.unlabelled_per_batch)
    return batches.shared(Share(ranks.rank(), ranks.size(), derive_seed(seed, "order", purpose)))
