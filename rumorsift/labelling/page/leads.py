"""The unlabelled posts that are likeliest to be misinformation, and why."""

from typing import Any

import pandas as pd

from datamodules.duplicates import Shingles
from lightning_modules import KernelDetector
from rumorsift.labelling.experiment import Plan
from rumorsift.loop.run import Run
from rumorsift.loop.start import Start
from rumorsift.store.scores import SAVED

CONSIDERED, LEADS, REASONS = 300, 15, 2
MAX_LABELS = 5000


def find_leads(run: Run, start: Start, plan: Plan) -> list[dict[str, Any]]:
    """Return groups of near-duplicates, each with its scores by id and the labelled posts most like it."""
    model, data = start.model, run.data
    assert isinstance(model, KernelDetector)
    if data.positive is None or not plan.unlabelled or len(set(plan.labels.values())) < 2:
        return []
    top = pd.read_parquet(run.folder.path / SAVED).loc[plan.unlabelled, f"p_{data.positive}"].nlargest(CONSIDERED)
    shingles = Shingles(data.posts.loc[top.index, "text"].tolist())
    near = {pair for block in shingles.near_pairs(shingles) for pair in zip(*block, strict=True)}
    groups: dict[int, list[int]] = {}
    for place in range(len(top)):
        groups.setdefault(next((first for first in groups if (first, place) in near), place), []).append(place)
    chosen, labelled = list(groups.values())[:LEADS], list(plan.labels)[-MAX_LABELS:]

    firsts = [top.index[group[0]] for group in chosen]
    some, others = (next(iter(data.batches(ids, len(ids)))) for ids in (firsts, labelled))
    some, others = (model.transfer_batch_to_device(batch, model.device, 0) for batch in (some, others))
    nearest = model.likeness(some, others).topk(min(REASONS, len(labelled))).indices.tolist()
    return [
        {"group": top.iloc[group].to_dict(), "nearest": [labelled[place] for place in places]}
        for group, places in zip(chosen, nearest, strict=True)
    ]
