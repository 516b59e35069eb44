"""A closed-form detector on cached features."""

import copy
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.batches import Batch, Batches, Column, Features, Featurizer
from datamodules.features.arithmetic import Precision
from datamodules.features.ngrams import BUCKETS, Ngrams
from lightning_modules.base import DRAWS
from lightning_modules.closed_form import ClosedForm
from lightning_modules.layers.calibration import Threshold
from lightning_modules.layers.encoder import DEPTHS, TextEncoder
from lightning_modules.layers.kernel import Points, kernel
from lightning_modules.layers.neighbours import NEIGHBOURS, Neighbours, sample_of
from lightning_modules.layers.ridge import RIDGE, KernelRidge, signed_targets
from lightning_modules.layers.scaling import PrincipalAxes, Standardise, TfIdf
from lightning_modules.layers.timeline import Timeline
from lightning_modules.task import Task
from rumorsift_core.errors import require

SOURCE_SUPPORT = 1024
MAX_SOURCE_POSTS = 20_000


class KernelDetector(ClosedForm):
    """Kernel ridge regression on an encoder's layers and on character n-grams, with calibrated probabilities.

    Args:
        encoder: A name on the Hugging Face hub, a folder, auto to suit the posts' language, or null to compare
            the wording alone.
        revision: A branch, tag or commit of the encoder.
        max_length: The tokens that the encoder reads at once.
        encoder_precision: The arithmetic of the encoder. auto is bfloat16 where the hardware has it. On other x86
            processors it is int8 for all-mpnet-base-v2, and float32 for the rest.
        depths: The layers whose means are compared, as shares of the encoder's depth.
        width: Each layer is reduced to this many principal axes of the pool, once, so that a round is quick.
        use_source: Whether other labelled events serve as a prior.
        use_time: Whether posts that are close in time count as alike. With null, they do once posts with times are
            added to a pool that has labels.
        max_support: Past this many labels the fit turns to a low-rank form.
        neighbours: How many of a post's nearest pool posts are compared along with it. 0 turns this off.
        pieces: A longer text is read in up to this many pieces. With 1 it is cut.
        ridge: The variance of a label's noise. With null it is chosen by leave-one-out error.
        adapt_to_rarity: Whether a rare class gets a calibration and a threshold that suit it.
    """

    supplies: Set[str] = frozenset({"probabilities", "embeddings", "samples"})
    scoring_batch_size = 2048
    is_calibrated = True
    suits_eight_bits = True
    first_recipe: Mapping[str, Any] = {"neighbours": 0, "pieces": 1, "ridge": None, "adapt_to_rarity": False}

    def __init__(
        self,
        encoder: str | None = "sentence-transformers/all-mpnet-base-v2",
        revision: str | None = None,
        max_length: int = 128,
        encoder_precision: Precision = "auto",
        depths: Sequence[float] = DEPTHS,
        width: int = 256,
        use_source: bool = True,
        use_time: bool | None = None,
        max_support: int = 2048,
        neighbours: int = NEIGHBOURS,
        pieces: int = 4,
        ridge: float | None = RIDGE,
        adapt_to_rarity: bool = True,
    ) -> None:
        super().__init__()
        self.require_positive("width", "max_support", "pieces", "ridge")
        self.require_not_negative("neighbours")
        require(depths, "model.depths must name a layer")
        self.encoder: TextEncoder | None = None
        if encoder is None:
            self.supplies = self.supplies - {"embeddings"}
        else:
            self.encoder = TextEncoder(encoder, revision, depths, max_length=max_length, precision=encoder_precision)
            self.exact_settings = self.encoder.exact_settings
        self.uses_source = self.starts_from_source = use_source
        self.uses_time, self._is_live = bool(use_time), False

    @property
    def featurizers(self) -> list[Featurizer]:
        if not self.encoder:
            return [Ngrams(), _no_vectors]
        return [Ngrams(), replace(self.encoder.frozen, pieces=self.hparams["pieces"])]

    def build(self, task: Task) -> None:
        super().build(task)
        classes, settings = len(task.classes), self.hparams
        views, width = (len(self.encoder.layers), self.encoder.width) if self.encoder else (0, 1)
        self.standardise = Standardise(views, width)
        self.axes = PrincipalAxes(views, width, min(width, settings["width"]))
        self.tfidf = TfIdf(BUCKETS)
        self.neighbours = Neighbours(settings["neighbours"]) if settings["neighbours"] else None
        shared = {"ridge": settings["ridge"], "stretches": settings["adapt_to_rarity"]}
        self.ridge = KernelRidge(classes, settings["max_support"], **shared)
        self.flagging = Threshold() if settings["adapt_to_rarity"] else None
        self.source = _SourcePrior(views, width, classes) if len(task.domains) > 1 else None
        may_use_time = settings["use_time"] is not False
        self.timeline = Timeline() if may_use_time else None
        self.timed_ridge = KernelRidge(classes, settings["max_support"], True, **shared) if may_use_time else None

    def setup(self, stage: str) -> None:
        super().setup(stage)
        self._is_live = getattr(getattr(self.trainer, "datamodule", None), "is_live", False)

    @property
    def takes_times(self) -> bool:  # type: ignore[override]
        return bool(self.timeline and self.timeline.is_live)

    def observe(self, target: Batches, source: Batches) -> None:
        self.standardise.fit(batch["pooled"] for batch in target)
        self.axes.fit(self.standardise(batch["pooled"]) for batch in self.on_device(target))
        self.tfidf.fit(batch["ngrams"] for batch in self.on_device(target))
        if self.timeline and self.uses_time:
            self.timeline.fit(torch.cat([batch["time"] for batch in self.on_device(target)]))
        if self.source:
            rows = source.rows[torch.randperm(len(source.rows))[:MAX_SOURCE_POSTS]]
            self.source.fit(next(self.on_device(Batches(source.columns, rows, len(rows)))))
            self.source.centre(self.on_device(target))
        if self.neighbours:
            [sample] = self.on_device(sample_of(target))
            self.neighbours.fit(self._own_points(sample), self.tfidf)

    def prepare(self, posts: Batches) -> Mapping[str, Column]:
        count, (views, _, kept) = len(posts.rows), self.axes.axes.shape
        vectors, priors = torch.empty(count, views, kept), torch.zeros(count, self.ridge.classes)
        context = torch.zeros(count, self.neighbours.width if self.neighbours else 0, dtype=torch.half)
        target, source = posts.target_and_source()
        for group, batch in zip(target.groups(), self.on_device(target), strict=True):
            points, rows = self._own_points(batch), target.rows[group]
            points = self.neighbours(points, self.tfidf) if self.neighbours else points
            vectors[rows], priors[rows] = points.vectors.cpu(), points.prior.cpu()
            context[rows] = points.context.cpu().half()
        for group, batch in zip(source.groups(), self.on_device(source), strict=True):
            vectors[source.rows[group]] = self._vectors(batch).cpu()
        others = {name: column for name, column in posts.columns.items() if name != "pooled"}
        return others | {"vectors": vectors, "prior": priors, "context": context}

    def reset(self) -> None:
        """Forget the target's labels, so that the source alone scores."""
        for part in filter(None, (self.ridge, self.timed_ridge, self.timeline, self.flagging)):
            part.forget()
        if self.source:  # its classes' shares are the best guess at the target's
            self.ridge.calibration.intercepts.copy_(self.source.ridge.calibration.intercepts)

    def learn(self, batch: Batch) -> None:
        points = self._points(batch)
        held_out = self.ridge.fit(points, batch["label"], self.tfidf)
        if self.flagging:
            self.flagging.fit(held_out, batch["label"].cpu(), self.task.positive_index)
        if self.timeline and self.timed_ridge and "time" in batch:
            self.timeline.mark_labelled(batch["time"], self._is_live)
            self.timed_ridge.fit(self._points(batch), batch["label"], self.tfidf)

    def signals(self, batch: Batch, needs: Set[str]) -> dict[str, Tensor]:
        points = self._points(batch)
        logits = self.ridge(points, self.tfidf)
        if self.timeline and self.timed_ridge and len(self.timed_ridge.weights) and "time" in batch:
            logits = logits.lerp(self.timed_ridge(points, self.tfidf), self.timeline.trust(batch["time"])[:, None])
        signals = {"probabilities": logits.softmax(dim=1), "embeddings": points.vectors.flatten(1)}
        if "samples" in needs:
            spread = self.ridge.calibration.slope * self.ridge.variance(points, self.tfidf).sqrt()
            # One set of draws for all posts, in opposite pairs, so that chance does not rank them.
            noise = torch.randn(DRAWS // 2, logits.shape[1], generator=torch.Generator().manual_seed(0)).to(logits)
            signals["samples"] = (logits[:, None] + spread[:, None, None] * torch.cat([noise, -noise])).softmax(dim=2)
        return signals

    @property
    def threshold(self) -> float | None:  # type: ignore[override]
        return self.flagging.value if self.flagging else None

    def decide(self, probabilities: Tensor) -> Tensor:
        # Among several classes the likeliest can be below the threshold, which is only meant to flag more.
        likeliest = probabilities.argmax(dim=1)
        if (positive := self.task.positive_index) is None:
            return likeliest
        return super().decide(probabilities).masked_fill(likeliest == positive, positive)

    def covariance(self, batch: Batch) -> Tensor:
        ridge = self.timed_ridge if self.timed_ridge and (self.uses_time or self.takes_times) else self.ridge
        return ridge.covariance(self._points(batch), self.tfidf)

    def held_out(self, labelled: Batches) -> Tensor:
        [batch] = self.on_device(labelled.in_order(len(labelled.rows)))
        ridge, points = self.ridge, self._points(batch)
        if self.timed_ridge and "time" in batch:  # each post has labels on both sides of it, as in a backlog
            (timeline := Timeline().to(self.device)).fit(batch["time"])
            ridge, points = self.timed_ridge, points._replace(ranks=timeline(batch["time"]))
        return copy.deepcopy(ridge).fit(points, batch["label"], self.tfidf)

    def likeness(self, some: Batch, others: Batch) -> Tensor:
        """Return how alike each of the A posts of one batch is to each of the B posts of another, ``[A, B]``."""
        return kernel(self._points(some), self._points(others), self.tfidf, timed=False)

    def _points(self, batch: Batch) -> Points:
        untimed = torch.zeros_like(batch["prior"][:, 0])
        ranks = self.timeline(batch["time"]) if self.timeline and "time" in batch else untimed
        return Points(batch["vectors"], batch["ngrams"], batch["prior"], ranks, batch["context"].float())

    def _vectors(self, batch: Batch) -> Tensor:
        return self.axes(self.standardise(batch["pooled"])).float() / self.axes.axes.shape[1] ** 0.5

    def _own_points(self, batch: Batch) -> Points:
        """Return the points of a batch that has not been prepared, each by itself."""
        vectors = self._vectors(batch)
        points = Points.of_text(vectors, batch["ngrams"], self.ridge.classes)._replace(vectors=vectors)
        return points._replace(prior=self.source(batch)) if self.source else points


def _no_vectors(texts: Sequence[str], device: torch.device) -> Features:
    return Features({"pooled": torch.zeros(len(texts), 0, 1)})


class _SourcePrior(torch.nn.Module):
    """What other events say of a post, ``[B, C]``, relative to the target's average post."""

    offset: Tensor

    def __init__(self, views: int, width: int, classes: int) -> None:
        super().__init__()
        self.standardise = Standardise(views, width)
        self.tfidf = TfIdf(BUCKETS)
        self.ridge = KernelRidge(classes, SOURCE_SUPPORT)
        self.register_buffer("offset", torch.zeros(classes))

    def fit(self, source: Batch) -> None:
        self.standardise.fit(source["pooled"].split(1024))
        self.tfidf.fit([source["ngrams"]])
        # An event's share of rumours says nothing of another's, and would be learnt from its names and places.
        targets, events = (signed_targets(source["label"], self.ridge.classes), F.one_hot(source["domain"]).float())
        targets = targets - events @ (events.T @ targets / events.sum(dim=0).clamp_min(1)[:, None])
        self.ridge.fit(self._points(source), source["label"], self.tfidf, targets)

    def centre(self, target: Any) -> None:
        self.offset += torch.cat([self(batch) for batch in target]).mean(dim=0)

    def forward(self, batch: Batch) -> Tensor:
        return self.ridge.scores(self._points(batch), self.tfidf) - self.offset

    def _points(self, batch: Batch) -> Points:
        return Points.of_text(self.standardise(batch["pooled"]), batch["ngrams"], self.ridge.classes)
