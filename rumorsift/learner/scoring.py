"""Running a model over posts, outside training."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from pytorch_lightning import Trainer
from torch import Tensor
from torch.nn import functional as F

from datamodules.batches import Batches
from datamodules.ranks import Ranks
from datamodules.view import View
from lightning_modules import PostClassifier
from rumorsift.learner.posterior import conditioned, embedding_likeness, joint_draws, wording_likeness
from rumorsift_core.errors import InputError, require
from rumorsift_core.splits import shuffled
from strategies import Pool, Strategy
from strategies.base import subsample

MAX_SOURCE_EMBEDDINGS = 2000
MAX_COSTLY_CANDIDATES = 250_000
MAX_CONDITIONED = 2000
COSTLY = {"embeddings", "samples"}
FROM_THE_POSTS = {"labels", "source_labels", "texts", "labelled_texts", "times", "labelled_times"}
FROM_ANY_MODEL = {"covariance", "likeness"}
FROM_THE_MODEL = {
    "joint_samples": "samples",
    "labelled_embeddings": "embeddings",
    "labelled_probabilities": "probabilities",
    "source_embeddings": "embeddings",
}
SUM_TOLERANCE = 0.02
"""Several times what half precision can add to a sum of probabilities."""
ALONE = Ranks()


def signals(model: PostClassifier, batches: Batches, needs: Set[str], ranks: Ranks = ALONE) -> dict[str, Tensor]:
    """Return the probabilities and the signals in ``needs``, each with one row for every post, in their order.

    Ranks take whole batches in turn, so the result does not depend on how many there are.
    """
    groups = batches.groups(model.scoring_tokens)
    if ranks.size == 1:
        return _signals_of(model, batches, groups, needs)

    def score_share() -> tuple[Tensor, dict[str, Tensor]]:
        share = groups[ranks.rank :: ranks.size]
        values = _signals_of(model, batches, share, needs)
        return _joined(share).sort().values, {name: values[name].cpu() for name in values}

    shares = [(positions, values) for positions, values in ranks.on_each(score_share) if len(positions)]
    positions, order = torch.cat([positions for positions, _ in shares]).sort()
    assert positions.equal(torch.arange(len(batches.rows))), "every post is scored once"
    _, first = shares[0]
    return {name: torch.cat([values[name] for _, values in shares])[order].to(model.device) for name in first}


@torch.no_grad()
def _signals_of(model: PostClassifier, batches: Batches, groups: list[Tensor], needs: Set[str]) -> dict[str, Tensor]:
    """Score the posts at the positions in ``groups``. The rows come in order of position."""
    model.eval()
    wanted = {"probabilities"} | (needs & model.supplies)
    is_scored = torch.zeros(len(batches.rows), dtype=torch.bool).index_fill_(0, _joined(groups), True)
    places = is_scored.cumsum(0) - 1
    whole: dict[str, Tensor] = {}
    for group in groups:
        [batch] = model.on_device([batches.gather(batches.rows[group])])
        output = model.signals(batch, wanted)
        _require_signals(model, output, wanted, len(group))
        require(output["probabilities"].isfinite().all(), "Training diverged: lower model.learning_rate")
        for name in wanted:
            values = output[name].float()
            if name not in whole:  # filled in place: joining the batches would hold everything twice
                whole[name] = values.new_empty(int(places[-1]) + 1, *values.shape[1:])
            whole[name][places[group]] = values
    return whole


def _require_signals(model: PostClassifier, output: object, wanted: Set[str], count: int) -> None:
    """Refuse what a user's own ``signals`` gave for that many posts, unless it is what the model supplies."""
    method = f"{type(model).__name__}.signals"
    if not isinstance(output, Mapping):
        raise InputError(f'{method} must return a dictionary, as in {{"probabilities": probabilities}}')
    for name in sorted(wanted):
        values = output.get(name)
        require(
            isinstance(values, Tensor) and values.shape[:1] == (count,),
            f"{method} must give {name} as a tensor with a row for each post, since the model's supplies has it",
        )
    classes = len(model.task.classes)
    shape = [count, classes]
    given = list(output["probabilities"].shape)
    require(given == shape, f"{method} must give a probability for each class, {shape}, and not {given}")
    if "embeddings" in wanted:
        given = list(output["embeddings"].shape)
        require(len(given) == 2, f"{method} must give embeddings as [posts, width], and not {given}")
    if "samples" in wanted:
        given = list(output["samples"].shape)
        require(given[2:] == [classes], f"{method} must give samples as [posts, draws, {classes}], and not {given}")
    for name in sorted(wanted & {"probabilities", "samples"}):
        values = output[name].float()
        # A NaN passes, since it shows that training has diverged.
        is_faulty = (values < 0).any() | ((values.sum(dim=-1) - 1).abs() > SUM_TOLERANCE).any()
        require(not is_faulty, f"{method} must give {name} that are 0 or more and sum to 1: take the logits' softmax")


def _joined(groups: list[Tensor]) -> Tensor:
    return torch.cat([torch.arange(0), *groups])


def unmet_needs(strategy: Strategy, model: PostClassifier, has_positive: bool = True) -> list[str]:
    """Return what a strategy needs and this model cannot give, such as a misinformation class where there is none."""
    available = {*model.supplies, *FROM_THE_POSTS, *FROM_ANY_MODEL}
    if has_positive:
        available.add("positive")
    return sorted(need for need in strategy.needs if FROM_THE_MODEL.get(need, need) not in available)


def require_needs(strategy: Strategy, model: PostClassifier, has_positive: bool = True) -> None:
    """Refuse a strategy that has ``unmet_needs``."""
    unmet = unmet_needs(strategy, model, has_positive)
    known = Pool.__annotations__
    for need in unmet:
        require(need in known, f"{type(strategy).__name__} needs {need}, which is not one of: {', '.join(known)}")
    require(
        not unmet,
        f"{type(strategy).__name__} needs {' and '.join(unmet)}, which {type(model).__name__} cannot "
        "supply with these settings: choose another active.strategy",
    )


def needs_a_classifier(strategy: Strategy) -> bool:
    """Return whether a strategy reads anything that means nothing until two classes have been learnt."""
    harmless = {"embeddings", "positive", *FROM_THE_POSTS, *FROM_ANY_MODEL}
    return not (strategy.starts_cold or {FROM_THE_MODEL.get(need, need) for need in strategy.needs} <= harmless)


@dataclass(frozen=True)
class Scorer:
    """A started model on the posts that it was prepared for, in a Trainer's precision and on its ranks."""

    model: PostClassifier
    view: View
    trainer: Trainer

    def signals(self, ids: Sequence[str], needs: Set[str], ranks: Ranks | None = None) -> dict[str, Tensor]:
        """Return ``signals`` for these posts."""
        batches = self.view.batches(ids, self.model.scoring_batch_size)
        with self.trainer.precision_plugin.forward_context():
            return signals(self.model, batches, needs, ranks or Ranks.of(self.trainer))

    def pick(
        self,
        strategy: Strategy,
        candidates: list[str],
        labels: Mapping[str, str],
        count: int,
        generator: torch.Generator,
        probabilities: Tensor | None = None,
    ) -> list[str]:
        """Return ``count`` of the candidates, whose ``[N, C]`` probabilities may be known already."""
        if not count:
            return []
        limit = max(MAX_COSTLY_CANDIDATES, count)
        if len(candidates) > limit and COSTLY.intersection(strategy.needs):
            # A random shortlist, or the strategy's inputs would be too large.
            kept = subsample(len(candidates), limit, generator)
            candidates = [candidates[position] for position in kept.tolist()]
            if probabilities is not None:
                probabilities = probabilities[kept]
        pool = self.describe_pool(candidates, labels, set(strategy.needs), probabilities)

        def query() -> list[str]:
            positions = torch.as_tensor(strategy.query(pool, count, generator)).tolist()
            valid = {position for position in positions if position in range(pool.size)}
            require(
                len(positions) == len(valid) == count,
                f"{type(strategy).__name__}.query must return {count} distinct positions below {pool.size}",
            )
            return [candidates[position] for position in positions]

        return Ranks.of(self.trainer).on_first(query)

    def describe_pool(
        self, ids: Sequence[str], labels: Mapping[str, str], needs: Set[str], probabilities: Tensor | None = None
    ) -> Pool:
        """Compute what a strategy ``needs`` of the unlabelled posts ``ids``, except for any known ``probabilities``."""
        view = self.view
        labelled = list(labels)
        inputs: dict[str, Any] = {
            "positive": self.model.task.positive_index,
            "covariance": partial(self._covariance, ids, labelled[-MAX_CONDITIONED:]),
            "joint_samples": partial(self._joint_samples, ids, labelled[-MAX_CONDITIONED:]),
            "likeness": partial(self._likeness, ids, labelled[-MAX_CONDITIONED:]),
        }
        if probabilities is not None:
            inputs["probabilities"] = probabilities.to(self.model.device)
        lacking = (needs & self.model.supplies) - inputs.keys()
        if lacking:
            inputs = self.signals(ids, lacking) | inputs
        for prefix, posts in (("", ids), ("labelled_", labelled)):
            if f"{prefix}texts" in needs:
                inputs[f"{prefix}texts"] = view.texts(posts)
            if f"{prefix}times" in needs:
                inputs[f"{prefix}times"] = torch.tensor(view.times()[list(posts)].to_numpy()).long()
        of_labelled = {name for name in ("embeddings", "probabilities") if f"labelled_{name}" in needs}
        if of_labelled:
            for name, values in self._signals_of_any(labelled, of_labelled, ids[0]).items():
                inputs[f"labelled_{name}"] = values
        if "labels" in needs:
            inputs["labels"] = view.class_indices(list(labels.values())).to(self.model.device)
        if needs & {"source_embeddings", "source_labels"}:
            source = shuffled(view.split.source, 0)[:MAX_SOURCE_EMBEDDINGS]
            inputs["source_embeddings"] = self._signals_of_any(source, {"embeddings"}, ids[0])["embeddings"]
            inputs["source_labels"] = view.class_indices([view.labels[id_] for id_ in source]).to(self.model.device)
        return Pool(len(ids), **{name: inputs[name] for name in needs})

    def _signals_of_any(self, ids: Sequence[str], needs: Set[str], any_post: str) -> dict[str, Tensor]:
        """Return ``signals`` for N posts. Where N is 0, the other post gives the results their widths."""
        return {name: values[: len(ids)] for name, values in self.signals(ids or [any_post], needs).items()}

    @torch.no_grad()
    def _covariance(self, ids: Sequence[str], labelled: list[str], positions: Tensor) -> Tensor:
        """Work on this rank alone, since only the first one queries."""
        asked = [ids[position] for position in positions.tolist()]
        batch = next(self.model.on_device(self.view.batches(asked, len(asked))))
        covariance = self.model.covariance(batch)
        if covariance is not None:
            return covariance
        if "embeddings" in self.model.supplies:
            likeness = embedding_likeness(self.signals(labelled + asked, {"embeddings"}, ALONE)["embeddings"])
        else:
            likeness = wording_likeness(self.view.texts(labelled + asked))
        return conditioned(likeness, len(labelled))

    def _joint_samples(
        self, ids: Sequence[str], labelled: list[str], positions: Tensor, generator: torch.Generator
    ) -> Tensor:
        """Work on this rank alone, and on the CPU, where the generator is."""
        asked = [ids[position] for position in positions.tolist()]
        samples = self.signals(asked, {"samples"}, ALONE)["samples"]
        return joint_draws(samples.cpu(), self._covariance(ids, labelled, positions).cpu(), generator)

    def _likeness(self, ids: Sequence[str], labelled: list[str], positions: Tensor) -> Tensor:
        """Return the mean of the cosines of the posts' wording and of any embeddings, on this rank alone."""
        posts = [ids[position] for position in positions.tolist()] + labelled
        likeness = wording_likeness(self.view.texts(posts))[: len(positions)]
        if "embeddings" not in self.model.supplies:
            return likeness
        embeddings = self.signals(posts, {"embeddings"}, ALONE)["embeddings"].cpu()
        directions = F.normalize(embeddings - embeddings.mean(dim=0))  # all of an event's posts share its subject
        return (likeness + directions[: len(positions)] @ directions.T) / 2
