"""A closed-form detector on cached features."""

import copy
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from datamodules.base import PostsDataModule
from datamodules.batches import Batch, Batches, Column, Features, Featurizer
from datamodules.features.encoder import FrozenEncoder
from datamodules.features.ngrams import BUCKETS, Ngrams
from lightning_modules.base import DRAWS
from lightning_modules.closed_form import ClosedForm
from lightning_modules.internals import attached_trainer
from lightning_modules.layers.advice_prior import AdvicePrior
from lightning_modules.layers.calibration import Threshold, with_likeliest_flagged
from lightning_modules.layers.encoder import TextEncoder
from lightning_modules.layers.kernel import Points, kernel
from lightning_modules.layers.neighbours import NEIGHBOURS, Neighbours, blank_context, sample_of
from lightning_modules.layers.ridge import RIDGE, KernelRidge
from lightning_modules.layers.scaling import PrincipalAxes, Standardise, StandardiseAnyScale, TfIdf
from lightning_modules.layers.source_prior import SourcePrior
from lightning_modules.layers.timeline import Timeline
from rumorsift_core.arithmetic import Pooling, Precision
from rumorsift_core.errors import require
from rumorsift_core.language import QUICK_ENCODERS, QUICK_ENGLISH_ENCODER
from rumorsift_core.task import Task

DEPTHS = [0.67, 1.0]  # a list, as YAML gives it
VECTOR_LAYERS = 2
"""A user's own vectors count as this many of an encoder's layers."""
MAX_SOURCE_POSTS = 20_000
THRESHOLD_POSTS = 2048
"""The threshold is chosen on this many of the pool's posts."""


class KernelDetector(ClosedForm):
    """Kernel ridge regression on an encoder's layers and on character n-grams, with calibrated probabilities.

    Where posts have advice, it learns from the labels what each adviser is worth. Where they have vectors of
    their own, it reads those, and has no encoder.

    Args:
        encoder: A name on the Hugging Face hub, a folder, auto to suit the posts' language, or null to compare
            the wording alone.
        revision: A branch, tag or commit of the encoder.
        max_length: The tokens that the encoder reads at once.
        encoder_precision: The arithmetic of the encoder. On most x86 processors auto is int8 for the default
            encoders and all-mpnet-base-v2. Otherwise it is bfloat16 where the hardware has it, or else float32.
        depths: The layers that are compared, as shares of the encoder's depth.
        width: Each layer is reduced to this many principal axes of the pool, once, so that a round is quick.
        use_source: Whether other labelled events serve as a prior.
        use_time: Whether posts that are close in time count as alike. With null, they do once posts with times are
            added to a pool that has labels.
        max_support: Past this many labels the fit turns to a low-rank form.
        neighbours: How many of a post's nearest pool posts are compared along with it. 0 turns this off.
        pieces: A longer text is read in up to this many pieces. With 1 it is cut.
        ridge: The variance of a label's noise. With null it is chosen by leave-one-out error.
        adapt_to_rarity: Whether a rare class gets a calibration and a threshold that suit it.
        pooling: How a layer's tokens become one vector. auto follows the encoder's authors in its last layer.
        prompt: It goes before each text. With null it is the one that the encoder's authors ask for.
        auto_encoders: What an encoder of auto means, for English and for the other languages.
        wording_weight: How many of the encoder's layers the wording counts as.
        ngrams_suit_script: Whether words have shorter n-grams in scripts whose characters are syllables, as in Chinese.
        balance_classes: Whether adapt_to_rarity's threshold also aims at the best macro F1 on the pool.
    """

    supplies: Set[str] = frozenset({"probabilities", "embeddings", "samples"})
    scoring_batch_size = 2048
    is_calibrated = True
    takes_advice = True
    suits_eight_bits = True

    def __init__(
        self,
        encoder: str | None = QUICK_ENGLISH_ENCODER,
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
        pooling: Pooling = "auto",
        prompt: str | None = None,
        auto_encoders: Sequence[str] = QUICK_ENCODERS,
        wording_weight: float = 2.0,
        ngrams_suit_script: bool = True,
        balance_classes: bool = True,
    ) -> None:
        super().__init__()
        self.require_positive("width", "max_support", "pieces", "ridge", "wording_weight")
        self.require_not_negative("neighbours")
        require(depths, "model.depths must name a layer")
        self._set_aside: dict[str, Any] = {}
        self._make_encoder()
        self.uses_source = use_source
        self.starts_from_source = use_source
        self.uses_time = bool(use_time)
        self._is_live = False

    def adopt(self, settings: Mapping[str, Any]) -> None:
        if self.hparams["depths"] != DEPTHS:  # a subclass's own, which nothing records
            settings = {name: value for name, value in settings.items() if name != "depths"}
        news = self._news_in(settings)
        is_another_encoder = news.keys() & {"encoder", "depths", "auto_encoders", "encoder_precision"}
        super().adopt(settings)
        if is_another_encoder and [self.encoder] == self._made_encoder:  # a subclass may have put its own in its place
            self._make_encoder()

    def expect_vectors(self, has_vectors: bool) -> None:
        if has_vectors == bool(self._set_aside):
            return
        if has_vectors:  # its settings then say that it has no encoder, so a saved model never looks for one
            self._set_aside = {name: self.hparams[name] for name in ("encoder", "revision")}
            self.pin(encoder=None, revision=None)
        else:
            self.pin(**self._set_aside)
            self._set_aside = {}
        self._make_encoder()
        self.started_for = None
        self.weight_changes += 1

    @property
    def featurizers(self) -> list[Featurizer]:
        ngrams = Ngrams(self.hparams["ngrams_suit_script"])
        if not self.encoder:
            return [ngrams, _no_vectors]
        return [ngrams, replace(self.encoder.frozen, pieces=self.hparams["pieces"])]

    def build(self, task: Task) -> None:
        self.expect_vectors(bool(task.vector_width))
        super().build(task)
        settings = self.hparams
        classes = len(task.classes)
        views = 0
        width = 1
        wording_weight = settings["wording_weight"]
        scaling = Standardise
        if task.vector_width:
            views = 1
            width = task.vector_width
            wording_weight /= VECTOR_LAYERS
            scaling = StandardiseAnyScale
        elif self.encoder:
            views = len(self.encoder.layers)
            width = self.encoder.width
        self.standardise = scaling(views, width)
        self.axes = PrincipalAxes(views, width, min(width, settings["width"]))
        self.tfidf = TfIdf(BUCKETS, wording_weight)
        self.ridge = self._new_ridge()

        self.neighbours: Neighbours | None = None
        self.flagging: Threshold | None = None
        self.source: SourcePrior | None = None
        self.timeline: Timeline | None = None
        self.timed_ridge: KernelRidge | None = None
        if settings["neighbours"]:
            self.neighbours = Neighbours(settings["neighbours"])
        if settings["adapt_to_rarity"]:
            self.flagging = Threshold()
        if len(task.domains) > 1:
            self.source = SourcePrior(scaling(views, width), classes)
        if settings["use_time"] is not False:
            self.timeline = Timeline()
            self.timed_ridge = self._new_ridge(timed=True)
        self._build_for_advice()

    def setup(self, stage: str) -> None:
        super().setup(stage)
        data = getattr(self.trainer, "datamodule", None)
        self._is_live = isinstance(data, PostsDataModule) and data.view.is_live

    @property
    def takes_times(self) -> bool:  # type: ignore[override]
        return self.timeline is not None and self.timeline.is_live

    def observe(self, target: Batches, source: Batches) -> None:
        self.standardise.fit(batch["pooled"] for batch in target)
        self.axes.fit(self.standardise(batch["pooled"]) for batch in self.on_device(target))
        self.tfidf.fit(batch["ngrams"] for batch in self.on_device(target))
        if self.timeline and self.uses_time:
            self.timeline.fit(torch.cat([batch["time"] for batch in self.on_device(target)]))
        if self.source:
            order = torch.randperm(len(source.rows))
            rows = source.rows[order[:MAX_SOURCE_POSTS]]
            self.source.fit(next(self.on_device(Batches(source.columns, rows, len(rows)))))
            self.source.centre(self.on_device(target))
        if self.neighbours:
            [sample] = self.on_device(sample_of(target))
            self.neighbours.fit(self._unprepared_points(sample), self.tfidf)

    def observe_advice(self, pool: Batches) -> None:
        self._build_for_advice()
        if self.advice:
            [batch] = self.on_device(pool.in_order(len(pool.rows)))
            self.advice.views.fit(self._points(batch), batch["advice"])
            self.advice.forget()

    def prepare(self, posts: Batches) -> Mapping[str, Column]:
        count = len(posts.rows)
        views, _, kept = self.axes.axes.shape
        vectors = torch.empty(count, views, kept)
        priors = torch.zeros(count, self.ridge.classes)
        context = blank_context(count, self.neighbours)

        target, source = posts.target_and_source()
        for group, batch in zip(target.groups(), self.on_device(target), strict=True):
            points = self._unprepared_points(batch)
            if self.neighbours:
                points = self.neighbours(points, self.tfidf)
            rows = target.rows[group]
            vectors[rows] = points.vectors.cpu()
            priors[rows] = points.prior.cpu()
            context[rows] = points.context.cpu().half()
        for group, batch in zip(source.groups(), self.on_device(source), strict=True):
            vectors[source.rows[group]] = self._vectors(batch).cpu()

        others = {name: column for name, column in posts.columns.items() if name != "pooled"}
        return others | {"vectors": vectors, "prior": priors, "context": context}

    def reset(self) -> None:
        """Forget the target's labels, so that the source and the advice alone score."""
        for part in (*self._ridges(False), *self._ridges(True), self.timeline, self.flagging, self.advice):
            if part:
                part.forget()
        if self.advice and self.advised_ridge and len(self.advice.views.shares):
            log_shares = self.advice.views.shares.mean(dim=0).clamp_min(1e-3).log()
            for ridge in (self.ridge, self.advised_ridge):
                ridge.calibration.intercepts.copy_(log_shares)
        if self.source:  # its classes' shares are the best guess at the target's
            self.ridge.calibration.intercepts.copy_(self.source.ridge.calibration.intercepts)

    def learn(self, batch: Batch) -> None:
        labels = batch["label"]
        has_times = self.timeline is not None and "time" in batch
        if self.timeline and has_times:
            self.timeline.mark_labelled(batch["time"], self._is_live)  # which can change the points' ranks
        if self.advice:
            self.advice.fit(self._points(batch), batch["advice"], labels, self.tfidf)

        held_out = {}
        for is_advised in {False, self.advice is not None}:
            points = self._hinted_points(batch, is_advised)
            ridge, timed_ridge = self._ridges(is_advised)
            assert ridge
            held_out[is_advised] = ridge.fit(points, labels, self.tfidf)
            if timed_ridge and has_times:
                timed_ridge.fit(points, labels, self.tfidf)
        if self.flagging:
            probabilities = held_out[False]
            if self.advice:
                probabilities = held_out[True].where(self._are_advised(batch)[:, None].cpu(), probabilities)
            self.flagging.fit(probabilities, labels.cpu(), self.task.positive_index)
            if self.hparams["balance_classes"]:
                self._balance_classes(self.flagging)

    def signals(self, batch: Batch, needs: Set[str]) -> dict[str, Tensor]:
        are_advised = self._are_advised(batch)
        if are_advised.all() or not are_advised.any():
            return self._signals(batch, needs, is_advised=bool(are_advised.any()))
        advised_rows = are_advised.nonzero()[:, 0]
        other_rows = (~are_advised).nonzero()[:, 0]
        advised = self._signals(_rows_of(batch, advised_rows), needs, is_advised=True)
        others = self._signals(_rows_of(batch, other_rows), needs, is_advised=False)
        order = torch.cat([advised_rows, other_rows]).argsort()
        return {name: torch.cat([advised[name], others[name]])[order] for name in advised}

    @property
    def threshold(self) -> float | None:  # type: ignore[override]
        if self.flagging is None:
            return None
        return self.flagging.value

    def decide(self, probabilities: Tensor) -> Tensor:
        return with_likeliest_flagged(super().decide(probabilities), probabilities, self.task.positive_index)

    def covariance(self, batch: Batch) -> Tensor:
        is_advised = self.advice is not None
        ridge, timed_ridge = self._ridges(is_advised)
        if timed_ridge and (self.uses_time or self.takes_times):
            ridge = timed_ridge
        assert ridge
        return ridge.covariance(self._hinted_points(batch, is_advised), self.tfidf)

    def held_out(self, labelled: Batches) -> Tensor:
        [batch] = self.on_device(labelled.in_order(len(labelled.rows)))
        ridge = self.ridge
        points = self._points(batch)
        if self.advice:
            advice = copy.deepcopy(self.advice)
            advice.fit(points, batch["advice"], batch["label"], self.tfidf)
            points = advice(points, batch["advice"])
        if self.timed_ridge and "time" in batch:  # each post has labels on both sides of it, as in a backlog
            timeline = Timeline().to(self.device)
            timeline.fit(batch["time"])
            ridge = self.timed_ridge
            points = points._replace(ranks=timeline(batch["time"]))
        return copy.deepcopy(ridge).fit(points, batch["label"], self.tfidf)

    def likeness(self, posts: Batch, others: Batch) -> Tensor:
        """Return how alike each of the A posts of one batch is to each of the B posts of another, ``[A, B]``."""
        return kernel(self._points(posts), self._points(others), self.tfidf, timed=False)

    def _make_encoder(self) -> None:
        """It stays frozen, since training it on the source or on advice gains nothing that is clear."""
        self.encoder: TextEncoder | None = None
        self.exact_settings = {}
        if self.hparams["encoder"] is not None:
            self.encoder = text_encoder(self.hparams)
            self.exact_settings = self.encoder.exact_settings
        self._made_encoder = [self.encoder]  # in a list, or it would be a second submodule
        if self.encoder or self._set_aside:
            self.supplies = self.supplies | (type(self).supplies & {"embeddings"})
        else:
            self.supplies = self.supplies - {"embeddings"}

    def _balance_classes(self, flagging: Threshold) -> None:
        """The labels cannot show how common a class is, since strategies seek some posts out. The pool's scores can."""
        data = getattr(attached_trainer(self), "datamodule", None)
        positive = self.task.positive_index
        if isinstance(data, PostsDataModule) and positive is not None:
            [sample] = self.on_device(data.view.batches(data.view.split.pool[:THRESHOLD_POSTS], THRESHOLD_POSTS))
            flagging.balance(self(sample)[:, positive].cpu())

    def _new_ridge(self, timed: bool = False) -> KernelRidge:
        settings = self.hparams
        classes = len(self.task.classes)
        return KernelRidge(classes, settings["max_support"], timed, settings["ridge"], settings["adapt_to_rarity"])

    def _build_for_advice(self) -> None:
        """Posts that have advice get ridges of their own, since their texts only have to mend what that gets wrong."""
        self.advice: AdvicePrior | None = None
        self.advised_ridge: KernelRidge | None = None
        self.advised_timed_ridge: KernelRidge | None = None
        if not self.task.advisers:
            return
        self.advice = AdvicePrior().to(self.device)
        self.advised_ridge = self._new_ridge().to(self.device)
        if self.timed_ridge:
            self.advised_timed_ridge = self._new_ridge(timed=True).to(self.device)

    def _ridges(self, is_advised: bool) -> tuple[KernelRidge | None, KernelRidge | None]:
        """Return the ridge for posts with advice or for those without, and the one that also reads their times."""
        if is_advised:
            return self.advised_ridge, self.advised_timed_ridge
        return self.ridge, self.timed_ridge

    def _are_advised(self, batch: Batch) -> Tensor:
        if not (self.advice and "advice" in batch):
            return torch.zeros_like(batch["prior"][:, 0], dtype=torch.bool)
        return batch["advice"][:, :, 0].isfinite().any(dim=1)

    def _signals(self, batch: Batch, needs: Set[str], is_advised: bool) -> dict[str, Tensor]:
        points = self._hinted_points(batch, is_advised)
        ridge, timed_ridge = self._ridges(is_advised)
        assert ridge
        logits = ridge(points, self.tfidf)
        if self.timeline and timed_ridge and timed_ridge.is_fitted and "time" in batch:
            timed_logits = timed_ridge(points, self.tfidf)
            trust = self.timeline.trust(batch["time"])
            logits = logits.lerp(timed_logits, trust[:, None])
        signals = {"probabilities": logits.softmax(dim=1), "embeddings": points.vectors.flatten(1)}
        if "samples" in needs:
            spread = ridge.calibration.slope * ridge.variance(points, self.tfidf).sqrt()
            signals["samples"] = _posterior_draws(logits, spread)
        return signals

    def _hinted_points(self, batch: Batch, is_advised: bool) -> Points:
        points = self._points(batch)
        if not self.advice:
            return points
        if is_advised:
            return self.advice(points, batch["advice"])
        return self.advice(points, None)

    def _points(self, batch: Batch) -> Points:
        if self.timeline and "time" in batch:
            ranks = self.timeline(batch["time"])
        else:
            ranks = torch.zeros_like(batch["prior"][:, 0])
        return Points(batch["vectors"], batch["ngrams"], batch["prior"], ranks, batch["context"].float())

    def _vectors(self, batch: Batch) -> Tensor:
        width = self.axes.axes.shape[1]
        return self.axes(self.standardise(batch["pooled"])).float() / width**0.5

    def _unprepared_points(self, batch: Batch) -> Points:
        """Return the points of a batch that has not been prepared, each by itself."""
        points = Points.of_scaled(self._vectors(batch), batch["ngrams"], self.ridge.classes)
        if self.source:
            return points._replace(prior=self.source(batch))
        return points


def text_encoder(settings: Mapping[str, Any]) -> TextEncoder:
    """Return the encoder of a ``KernelDetector`` with these arguments."""
    return TextEncoder(
        settings["encoder"],
        settings["revision"],
        settings["depths"],
        max_length=settings["max_length"],
        precision=settings["encoder_precision"],
        pooling=settings["pooling"],
        prompt=settings["prompt"],
        auto_encoders=settings["auto_encoders"],
    )


def frozen_encoder(settings: Mapping[str, Any]) -> FrozenEncoder:
    """Return what encodes the posts of a ``KernelDetector`` with these arguments, without making one."""
    return replace(text_encoder(settings).frozen, pieces=settings["pieces"])


def _rows_of(batch: Batch, rows: Tensor) -> Batch:
    """Return what scoring reads of ``[N]`` of a prepared batch's posts."""
    names = batch.keys() & {"vectors", "prior", "context", "time", "advice"}
    return {name: batch[name][rows] for name in names} | {"ngrams": batch["ngrams"].take(rows)}


def _no_vectors(texts: Sequence[str], device: torch.device) -> Features:
    return Features({"pooled": torch.zeros(len(texts), 0, 1)})


def _posterior_draws(logits: Tensor, spread: Tensor) -> Tensor:
    """Return ``[B, DRAWS, C]`` probabilities around ``[B, C]`` logits that have ``[B]`` standard deviations."""
    # One set of draws for all posts, in opposite pairs, so that chance does not rank them.
    generator = torch.Generator().manual_seed(0)
    half = torch.randn(DRAWS // 2, logits.shape[1], generator=generator).to(logits)
    noise = torch.cat([half, -half])
    return (logits[:, None] + spread[:, None, None] * noise).softmax(dim=2)
