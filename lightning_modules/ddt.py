"""DDT: dual-aspect active learning with domain-adversarial training (Hu et al., Mathematics 13(11):1752, 2025)."""

from collections.abc import Mapping, Sequence, Set
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.batches import UNLABELLED, Batch, Batches, Column, Featurizer, Ragged
from datamodules.features.affect import WIDTHS, Affect, Family, with_lexicons
from datamodules.features.arithmetic import Precision
from datamodules.features.ngrams import Ngrams
from lightning_modules.base import DRAWS, PostClassifier, dropout_on
from lightning_modules.layers.adversarial import reverse_gradient, two_layers
from lightning_modules.layers.dual_features import KERNEL_WIDTHS, AffectGRU, Fusion, TextCNN, fuse
from lightning_modules.layers.encoder import DEPTHS, Encoded, TextEncoder, TrainableLayers
from lightning_modules.layers.kernel import Points
from lightning_modules.layers.neighbours import NEIGHBOURS, Neighbours, sample_of
from lightning_modules.layers.ridge import RIDGE, KernelRidge
from lightning_modules.layers.shortcut import Shortcut
from lightning_modules.task import Task
from rumorsift_core.errors import require

ALL_FAMILIES = list(WIDTHS)


class Losses(NamedTuple):
    """The three terms of equations 9 and 10, unweighted. A term that does not apply is zero."""

    detector: Tensor
    domain: Tensor
    sampler: Tensor


class DDT(PostClassifier):
    """A text CNN and an affect Bi-GRU, fused, under a detector, a domain discriminator and a sampler.

    Args:
        encoder: A name on the Hugging Face hub, a folder, or auto to suit the posts' language.
        revision: A branch, tag or commit of the encoder.
        trainable_layers: How many of the encoder's top layers train, or all.
        max_length: Texts are cut to this many tokens.
        encoder_precision: The arithmetic of the frozen layers. auto is bfloat16 where the hardware has it.
        keep_links: Whether the encoder reads links in full, or as one word.
        affect: The families of affect features. Those with no lexicon in the posts' language are left out.
        affect_segments: The number of stretches of a post that the Bi-GRU reads in turn.
        projection: Narrow token vectors to this width before the CNN.
        filters: The CNN's filters of each width.
        fusion: product is text * affect, gate is text * (1 + affect), and concat sets them side by side.
        depths: The layers, as shares of the encoder's depth, whose means go straight to the detector, along
            with character n-grams. With none, the detector reads the fused vector alone.
        kernel_share: The share of the logits that comes from a closed-form fit to those same inputs.
        dropout: The share of the fused vector that is dropped in training. Other inputs lose half as much.
        detector_weight: The weight of the detector's loss in pre-training (the paper's lambda_r).
        domain_weight: The weight of the domain discriminator's loss in pre-training (lambda_d).
        sampler_weight: The weight of the sampler's loss in pre-training (lambda_s).
        finetune_sampler_weight: The weight of the sampler's loss in each round (lambda_t).
        reversal: The strength of gradient reversal.
        ramp_reversal: Whether that strength rises from zero over pre-training.
        detach_sampler: Whether the sampler reads the fused vector without training it.
        sampler_reads: The fused vector, or for an ablation only its text or its affect.
        use_source: Whether to pre-train on other events.
        pretrain_epochs: Passes over the source events. trainer.max_epochs sets those of each round.
        warm_start: Whether a round starts from the last round's weights, or from the pre-trained ones.
        batch_size: Labelled posts in a batch.
        unlabelled_per_batch: Unlabelled posts in a batch.
        learning_rate: AdamW's first rate, which falls to zero over each fit.
        encoder_learning_rate: The same for the encoder's layers.
        neighbours: How many of a post's nearest pool posts the closed-form fit compares along with it. 0 turns this
            off.
        ridge: The variance of a label's noise in that fit. With null it is chosen by leave-one-out error.
    """

    supplies = frozenset({"probabilities", "embeddings", "sampler_scores"})
    first_recipe: Mapping[str, Any] = {"neighbours": 0, "ridge": None}

    def __init__(
        self,
        encoder: str = "sentence-transformers/all-mpnet-base-v2",
        revision: str | None = None,
        trainable_layers: TrainableLayers = 0,
        max_length: int = 128,
        encoder_precision: Precision = "auto",
        keep_links: bool = False,
        affect: Sequence[Family] = ALL_FAMILIES,
        affect_segments: int = 1,
        projection: int | None = 64,
        filters: int = 32,
        fusion: Fusion = "gate",
        depths: Sequence[float] = DEPTHS,
        kernel_share: float = 0.6,
        dropout: float = 0.5,
        detector_weight: float = 1.0,
        domain_weight: float = 1.0,
        sampler_weight: float = 1.0,
        finetune_sampler_weight: float = 1.0,
        reversal: float = 0.1,
        ramp_reversal: bool = True,
        detach_sampler: bool = True,
        sampler_reads: Literal["fused", "text", "affect"] = "fused",
        use_source: bool = True,
        pretrain_epochs: int = 2,
        warm_start: bool = False,
        batch_size: int = 32,
        unlabelled_per_batch: int = 16,
        learning_rate: float = 1e-3,
        encoder_learning_rate: float = 2e-5,
        neighbours: int = NEIGHBOURS,
        ridge: float | None = RIDGE,
    ) -> None:
        super().__init__()
        self.require_positive("affect_segments", "projection", "filters", "batch_size", "unlabelled_per_batch")
        self.require_positive("learning_rate", "encoder_learning_rate", "ridge")
        self.require_not_negative("detector_weight", "domain_weight", "sampler_weight", "finetune_sampler_weight")
        self.require_not_negative("reversal", "pretrain_epochs", "neighbours")
        require(len(set(affect)) == len(affect), "model.affect must name each family once")
        require(0 <= dropout < 1, f"model.dropout must be from 0 to below 1, not {dropout}")
        require(0 <= kernel_share <= 1, f"model.kernel_share must be from 0 to 1, not {kernel_share}")
        require(depths or not kernel_share, "model.kernel_share must be 0 where model.depths is empty")

        self.encoder = TextEncoder(
            encoder, revision, depths, True, trainable_layers, "mean", max_length, encoder_precision
        )
        self.exact_settings = self.encoder.exact_settings
        self.uses_source, self.scoring_tokens = use_source, self.encoder.scoring_tokens
        self.supplies = DDT.supplies | ({"samples"} if dropout and kernel_share < 1 else set())
        self.keep_links, self.warm_start, self.pretrain_epochs = keep_links, warm_start, pretrain_epochs
        self.batch_size, self.unlabelled_per_batch = batch_size, unlabelled_per_batch
        self.fusion, self.kernel_share = fusion, kernel_share
        self.starts_from_source = use_source and pretrain_epochs > 0 and kernel_share < 1

    def localise(self, language: str) -> None:
        super().localise(language)
        families, left_out = with_lexicons(self.hparams["affect"], language)
        self.pin(affect=families)
        self.note(*left_out)

    @property
    def affect(self) -> Affect:
        return Affect(tuple(self.hparams["affect"]), self.hparams["affect_segments"], self.task.language)

    @property
    def featurizers(self) -> list[Featurizer]:
        # The lexicons come first, so that a missing one is reported before the long wait for the encoder.
        return [self.affect, *([Ngrams()] if self.encoder.layers else []), self.encoder.frozen]

    def build(self, task: Task) -> None:
        super().build(task)
        settings, classes = self.hparams, len(task.classes)
        width, dropout = len(KERNEL_WIDTHS) * settings["filters"], settings["dropout"]
        fused = 2 * width if self.fusion == "concat" else width
        self.encoder.build()
        self.text_cnn = TextCNN(self.encoder.width, settings["filters"], settings["projection"], dropout / 2)
        self.affect_gru = AffectGRU(self.affect.width, width)
        self.detector = nn.Sequential(nn.Dropout(dropout), nn.Linear(fused, classes))
        self.discriminator = two_layers(fused, len(task.domains))
        self.sampler = two_layers(fused if settings["sampler_reads"] == "fused" else width, 1)
        views = len(self.encoder.layers)
        self.shortcut = Shortcut(views, self.encoder.width, classes, dropout / 2) if views else None
        self.ridge = KernelRidge(classes, ridge=settings["ridge"]) if self.kernel_share else None
        self.neighbours = Neighbours(settings["neighbours"]) if self.ridge and settings["neighbours"] else None

    def observe(self, target: Batches, source: Batches) -> None:
        if self.shortcut:
            pooled = (self.encoder(batch).pooled for batch in self.on_device(target))
            self.shortcut.observe(pooled, (batch["ngrams"] for batch in self.on_device(target)))
        if self.shortcut and self.neighbours:
            [sample] = self.on_device(sample_of(target))
            self.neighbours.fit(self._frozen_points(sample), self.shortcut.tfidf)

    def prepare(self, posts: Batches) -> Mapping[str, Column]:
        if not self.shortcut:
            return posts.columns
        context = torch.zeros(len(posts.rows), self.neighbours.width if self.neighbours else 0, dtype=torch.half)
        if self.neighbours:
            light = {name: posts.columns[name] for name in ("pooled", "ngrams") if name in posts.columns}
            target = Batches(light, posts.target_and_source()[0].rows, 1024)
            for group, batch in zip(target.groups(), self.on_device(target), strict=True):
                points = self.neighbours(self._frozen_points(batch), self.shortcut.tfidf)
                context[target.rows[group]] = points.context.cpu().half()
        return {**posts.columns, "context": context}

    def extract(self, batch: Batch, encoded: Encoded) -> tuple[Tensor, Tensor, Tensor]:
        """Return the fused vectors ``[B, F]``, those that the sampler reads, and the network's logits ``[B, C]``."""
        text, affect = self.text_cnn(encoded.tokens), self.affect_gru(batch["affect"])
        fused = fuse(text, affect, self.fusion)
        logits = self.detector(fused)
        if self.shortcut:
            logits = logits + self.shortcut(encoded.pooled, batch["ngrams"])
        return fused, {"fused": fused, "text": text, "affect": affect}[self.hparams["sampler_reads"]], logits

    def losses(self, batch: Batch, reversal: float) -> Losses:
        """Return the losses of a batch of labelled and unlabelled posts, at this strength of gradient reversal."""
        fused, sampled, logits = self.extract(batch, self.encoder(batch))
        likeness = self.sampler(sampled.detach() if self.hparams["detach_sampler"] else sampled)[:, 0]
        domain = fused.new_zeros(())
        if self.pretraining:
            # Equation 9's minus sign is the reversal. With both, the discriminator would learn to fail.
            domain = F.cross_entropy(self.discriminator(reverse_gradient(fused, reversal)), batch["domain"])
        return Losses(
            detector=F.cross_entropy(logits, batch["label"], ignore_index=UNLABELLED),
            domain=domain,
            sampler=F.binary_cross_entropy_with_logits(likeness, batch["label"].ne(UNLABELLED).float()),
        )

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        settings = self.hparams
        ramp = self.global_step / self.planned_steps if settings["ramp_reversal"] else 1
        detector, domain, sampler = self.losses(batch, ramp * settings["reversal"])
        if self.pretraining:
            loss = settings["detector_weight"] * detector + settings["domain_weight"] * domain
            loss = loss + settings["sampler_weight"] * sampler
        else:
            loss = detector + settings["finetune_sampler_weight"] * sampler
        self.log("train_loss", loss, batch_size=len(batch["label"]))
        return loss

    def configure_optimizers(self) -> Any:
        rate = self.hparams["learning_rate"]
        rates = {"encoder": self.hparams["encoder_learning_rate"]}
        if self.shortcut:
            rates["shortcut.ngram_weights"] = rate * (3 if self.pretraining else 10)  # an n-gram is seldom seen
        return self.adam(rate, rates)

    def on_train_start(self) -> None:
        self._fit_ridge()
        super().on_train_start()

    def on_train_epoch_end(self) -> None:
        if self.encoder.trains:
            self._fit_ridge()
            self.train()

    def signals(self, batch: Batch, needs: Set[str]) -> dict[str, Tensor]:
        encoded = self.encoder(batch)
        fused, sampled, logits = self.extract(batch, encoded)
        closed_form: Tensor | float = 0.0
        if self.ridge and self.shortcut and not self.pretraining:
            closed_form = self.ridge(
                self._points(encoded.pooled, batch["ngrams"], batch["context"]), self.shortcut.tfidf
            )

        def probabilities(logits: Tensor) -> Tensor:
            return ((1 - self.kernel_share) * logits.float() + self.kernel_share * closed_form).softmax(dim=1)

        signals = {
            "probabilities": probabilities(logits),
            "sampler_scores": self.sampler(sampled)[:, 0].float().sigmoid(),
        }
        if "embeddings" in needs:
            signals["embeddings"] = fused
        if "samples" in needs:
            with dropout_on(self):
                signals["samples"] = torch.stack(
                    [probabilities(self.extract(batch, encoded)[2]) for _ in range(DRAWS)], 1
                )
        return signals

    def _points(self, pooled: Tensor, ngrams: Ragged, context: Tensor) -> Points:
        assert self.shortcut
        return self.shortcut.points(pooled, ngrams)._replace(context=context.float())

    def _frozen_points(self, batch: Batch) -> Points:
        """Return the points that neighbours are found by. They lack any layer that trains, and so never change."""
        assert self.shortcut
        scaling, ngrams = self.shortcut.standardise, batch["ngrams"]
        pooled = batch.get("pooled", scaling.mean[:0].expand(len(ngrams.lengths), -1, -1))
        views = pooled.shape[1]
        return Points.of_text((pooled - scaling.mean[:views]) * scaling.scale[:views], ngrams, len(self.task.classes))

    @torch.no_grad()
    def _fit_ridge(self) -> None:
        if not self.ridge or not self.shortcut or self.pretraining:
            return
        self.eval()
        labelled: Any = self.trainer.train_dataloader
        batches = self.on_device(labelled.dataset.in_order(self.scoring_batch_size))
        parts = [(self.encoder(batch).pooled, batch["ngrams"], batch["context"], batch["label"]) for batch in batches]
        pooled, ngrams, context, labels = zip(*parts, strict=True)
        points = self._points(torch.cat(pooled), Ragged(*map(torch.cat, zip(*ngrams, strict=True))), torch.cat(context))
        self.ridge.fit(points, torch.cat(labels), self.shortcut.tfidf)
