"""What the active-learning loop asks of a model."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from datamodules.batches import Batch, Batches, Column, Featurizer
from datamodules.errors import require
from datamodules.language import ENGLISH, encoder_for
from lightning_modules.metrics import classification_scores

DRAWS = 16
"""How many draws of a model make up ``samples``."""


@dataclass(frozen=True)
class Task:
    """What a model is to tell apart.

    Attributes:
        classes: The label names, in the order of the outputs.
        positive: The class that is misinformation.
        domains: The events that it trains on.
        target: The one of them that it is to score.
        language: The posts' ISO 639-1 code, or ``mixed``.
    """

    classes: list[str]
    positive: str | None
    domains: list[str]
    target: str | None = None
    language: str = ENGLISH

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.classes.index(self.positive)


class PostClassifier(LightningModule, ABC):
    """A model that can sit in the loop. The attributes declare what the loop should do for it."""

    supplies: Set[str] = frozenset({"probabilities", "embeddings"})
    """The signals that it can give a strategy."""
    uses_source = False
    """Whether it reads the posts of other events."""
    trains_on_source = False
    """Whether each round's batches hold the source's posts too."""
    target_repeats = 1
    """How many times a pass takes each of the target's labelled posts."""
    shares_training = True
    """Whether several processes can share a fit."""
    uses_time = False
    """Whether its batches need ``time`` ``[B]``, in seconds."""
    keep_links = False
    """Whether its featurizers read links in full, or as one word."""
    pretrain_epochs = 0
    """Passes over the source before the first round, made with ``pretraining`` set."""
    pretraining = False
    warm_start = False
    """Whether a round goes on from the last round's weights."""
    batch_size = 32
    scoring_batch_size = 256
    scoring_tokens: int | None = None
    """If set, posts are scored in batches of like length that hold this many tokens."""
    unlabelled_per_batch = 0
    """How many unlabelled posts join each training batch."""
    exact_settings: Mapping[str, str] = {}
    """The settings that may be written loosely, such as an encoder's ``revision``, as they were understood."""

    task: Task
    _weight = 1.0

    @classmethod
    def localised(cls, settings: Mapping[str, Any], language: str) -> tuple[dict[str, Any], list[str]]:
        """Return the settings that posts in that language change, and what to tell the user of it."""
        encoder = settings.get("encoder")
        if encoder == "auto":
            encoder = encoder_for(language)
            return {"encoder": encoder}, [f"The posts' language is {language}, so the encoder is {encoder}."]
        if encoder and language != ENGLISH and not re.search("(?i)multilingual|xlm|labse", encoder):
            return {}, [f"The posts' language is {language}. If {encoder} cannot read it, set --model.encoder auto."]
        return {}, []

    @property
    @abstractmethod
    def featurizers(self) -> list[Featurizer]:
        """What makes the columns of its batches. ``task`` is set by then."""

    def build(self, task: Task) -> None:
        """Make the layers."""
        self.task = task
        self._scored: list[tuple[Tensor, Tensor]] = []

    def observe(self, target: Batches, source: Batches) -> None:
        """Learn what needs no target label, such as scaling, from the pool and the labelled source."""

    def prepare(self, posts: Batches) -> Mapping[str, Column]:
        """Return the columns for every round to read. Work that no target label changes is done here, once."""
        return posts.columns

    @abstractmethod
    def signals(self, batch: Batch, needs: Set[str]) -> dict[str, Tensor]:
        """Return ``probabilities`` ``[B, C]`` and any other of ``supplies`` that is in ``needs``."""

    def forward(self, batch: Batch) -> Tensor:
        """Return the probabilities, ``[B, C]``."""
        return self.signals(batch, frozenset())["probabilities"]

    def decide(self, probabilities: Tensor) -> Tensor:
        """Return the predicted classes ``[B]`` for ``[B, C]`` probabilities."""
        return probabilities.argmax(dim=1)

    def findings(self, test: Batches) -> dict[str, Any]:
        """Return anything else that the report should show. It is for scoring: ``test`` has its labels."""
        return {}

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        self._weight = batch.get("weight", 1.0)

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        # DDP takes the plain mean of the processes' gradients, though their parts of a batch differ in size.
        super().backward(loss * self._weight, *args, **kwargs)

    def on_train_start(self) -> None:
        # Encoders load in evaluation mode, and Lightning leaves each module in the mode that it finds.
        self.train()

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._scored.append((self(batch), batch["label"]))

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["task"] = asdict(self.task)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.build(Task(**checkpoint["task"]))

    def adam(self, rate: float, rates: Mapping[str, float], decay: bool = True) -> Any:
        """Return what ``configure_optimizers`` should, with other ``rates`` for parameters whose names start so.

        With ``decay`` the optimiser is AdamW, and its rates fall to zero over this fit's steps.
        """
        groups: dict[float, list[nn.Parameter]] = {}
        for name, parameter in self.named_parameters():
            own = next((own for prefix, own in rates.items() if name.startswith(prefix)), rate)
            groups.setdefault(own, []).append(parameter)
        # Lightning cannot clip a fused optimiser's gradients under mixed precision.
        can_fuse = not (self.trainer.gradient_clip_val and "mixed" in self.trainer.precision)
        optimizer = torch.optim.AdamW(
            [{"params": parameters, "lr": own} for own, parameters in groups.items()],
            weight_decay=0.01 if decay else 0.0,
            fused=can_fuse and self.device.type in ("cpu", "cuda"),
        )
        steps = self.planned_steps
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - decay * step / steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def count_step(self) -> None:
        """Count a step that needed no optimiser, so that checkpoints and ``max_steps`` work.

        Stepping Lightning's stand-in optimiser would count it too, but fails in the loss scaler of ``16-mixed``.
        """
        progress = self.trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress
        progress.increment_ready()
        progress.increment_completed()

    @property
    def planned_steps(self) -> float:
        """The optimiser steps that this fit will take, unless it is stopped early."""
        steps = self.trainer.estimated_stepping_batches
        return steps if steps > 0 else math.inf

    def require_positive(self, *settings: str) -> None:
        """Refuse any of these settings that is zero or less."""
        for name in settings:
            value = self.hparams[name]
            require(value is None or 0 < value < math.inf, f"model.{name} must be above 0, not {value}")

    def require_not_negative(self, *settings: str) -> None:
        """Refuse any of these settings that is below zero."""
        for name in settings:
            require(0 <= self.hparams[name] < math.inf, f"model.{name} must be 0 or more, not {self.hparams[name]}")

    def _log_scores(self, stage: str) -> None:
        probabilities, labels = (torch.cat(parts).cpu() for parts in zip(*self._scored, strict=True))
        self._scored.clear()
        scores = classification_scores(probabilities, labels, self.task.positive_index, self.decide(probabilities))
        self.log_dict({f"{stage}_{name}": value for name, value in scores.items()})

    def on_device(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Yield batches on the model's device."""
        return (self.transfer_batch_to_device(batch, self.device, 0) for batch in batches)


@contextmanager
def dropout_on(model: nn.Module) -> Iterator[None]:
    """Switch a model's dropout layers on, and afterwards back to the mode that each was in."""
    modes = {module: module.training for module in model.modules() if isinstance(module, nn.Dropout)}
    try:
        for module in modes:
            module.train()
        yield
    finally:
        for module, training in modes.items():
            module.train(training)
