"""A LightningModule that builds itself for a corpus of posts."""

import inspect
import math
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.utilities import rank_zero_info
from torch import Tensor, nn

from datamodules.base import PostsDataModule
from datamodules.batches import Batch, Batches, Column, Featurizer
from datamodules.columns import resident
from datamodules.features.arithmetic import fastest_arithmetic, recorded_arithmetic
from datamodules.features.reader import Reader
from datamodules.randomness import reseed
from lightning_modules.divided import prepare_divided, take_first_buffers
from lightning_modules.internals import spawns_processes
from lightning_modules.layers.encoder import TextEncoder
from lightning_modules.metrics import ClassificationMetrics
from lightning_modules.pretraining import pretrain
from lightning_modules.saved_weights import in_current_layout
from lightning_modules.task import Task
from rumorsift_core.errors import require
from rumorsift_core.language import ENGLISH, encoder_for

DRAWS = 16
"""How many draws of a model make up ``samples``."""
MAX_OBSERVED = 50_000
DEVICE_SHARE = 0.25
"""The share of a GPU's free memory that cached features may take."""


class PostClassifier(LightningModule, Reader, ABC):
    """A classifier of posts. In ``setup`` it takes its task from the DataModule, builds itself and pre-trains."""

    supplies: Set[str] = frozenset({"probabilities", "embeddings"})
    """The signals that it can give a strategy."""
    pretrain_epochs = 0
    """Passes over the source before the first fit, made with ``pretraining`` set."""
    pretraining = False
    warm_start = False
    """Whether a round goes on from the last round's weights."""
    exact_settings: Mapping[str, str] = {}
    """The exact values of settings that a user may leave open, such as an encoder's ``revision``."""

    first_recipe: Mapping[str, Any] = {}
    """What the settings that came with run folder format 4 were, in effect, before it."""
    is_calibrated = False
    """Whether its probabilities are fitted to scores that never saw their labels."""
    threshold: float | None = None
    """The probability from which a post counts as misinformation. With None the likeliest class is taken."""
    takes_times = False
    """Whether it was fitted on a live pool's times. Its batches then need ``time``, which a post may lack."""
    suits_eight_bits = False
    """Whether it has been shown to be as accurate on vectors that were encoded in 8 bits."""

    task: Task
    is_pretrained = False
    is_loaded = False
    """Whether its weights came from a file. A learner starts from those, and otherwise from new ones."""
    started_for: object = None
    """What a learner last started it for."""
    _weight = 1.0

    def __init__(self) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)  # which finds the subclass's arguments
        self._replaced: dict[str, Any] = {}
        self.localised_settings: dict[str, Any] = {}
        self.notes: list[str] = []
        """Messages for the user about how the model reads these posts."""

    @property
    @abstractmethod
    def featurizers(self) -> list[Featurizer]:
        """The featurizers that compute the columns of this model's batches. ``task`` is set before this is read."""

    def localise(self, language: str) -> None:
        """Choose any automatic settings to suit posts in this language, and record their exact values."""
        for encoder in (module for module in self.modules() if isinstance(module, TextEncoder)):
            if encoder.name == "auto":
                encoder.choose(encoder_for(language))
                self.note(f"The posts' language is {language}, so the encoder is {encoder.name}.")
            elif language != ENGLISH and not re.search("(?i)multilingual|xlm|labse", encoder.name) and encoder.is_named:
                self.note(
                    f"The posts' language is {language}. If {encoder.name} cannot read it, set model.encoder to auto."
                )
        self.pin(**self.exact_settings)

    def pin(self, **settings: Any) -> None:
        """Record the exact values of these settings, for checkpoints and the run's config."""
        self.localised_settings |= {name: value for name, value in settings.items() if name in self.hparams}
        self.hparams.update(self.localised_settings)

    def kept_from_first_recipe(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the ``first_recipe``'s values for those of the settings that are at their defaults."""
        defaults: dict[str, Any] = {}
        for kind in reversed(type(self).__mro__):
            if "first_recipe" in vars(kind):
                defaults |= {name: own.default for name, own in inspect.signature(kind.__init__).parameters.items()}  # type: ignore[misc]
        names = self.first_recipe.keys() & settings.keys()
        return {name: self.first_recipe[name] for name in sorted(names) if settings[name] == defaults[name]}

    def follow_recipe(self, is_first: bool) -> None:
        """Take the first recipe for the next ``build``, or go back to the settings that it was given."""
        self.hparams.update(self._replaced)
        kept = self.kept_from_first_recipe(self.hparams) if is_first else {}
        self._replaced = {name: self.hparams[name] for name in kept}
        self.hparams.update(kept)

    def note(self, *notes: str) -> None:
        """Add messages for the user about how the model reads these posts."""
        self.notes = list(dict.fromkeys([*self.notes, *notes]))

    def build(self, task: Task) -> None:
        """Make the layers."""
        self.task, self.version = task, uuid.uuid4().hex
        self.is_loaded, self.started_for = False, None
        self._starting_weights: dict[str, Tensor] | None = None

    def observe(self, target: Batches, source: Batches) -> None:
        """Learn what needs no target label, such as scaling, from the pool and the labelled source."""

    def setup(self, stage: str) -> None:
        trainer, known = self.trainer, len(self.notes)
        data = getattr(trainer, "datamodule", None)
        if self.version is None:
            require(isinstance(data, PostsDataModule), "A model builds itself from its posts: give them as datamodule=")
            require(
                not spawns_processes(trainer),
                "Layers that are built in spawned processes would be lost with them: use strategy='ddp' in a script",
            )
            assert data
            data.load(self.uses_source, is_new_run=True)
            self.arithmetic = fastest_arithmetic(self.device, self.suits_eight_bits)
            self.featurize(data, self.device)
            self.start(data, self.device)
        if isinstance(data, PostsDataModule):
            self.require_classes(data)
            if stage == "fit":
                self.pretrain(data, trainer)
                self.train()
            for note in [*data.notes, *self.notes] if len(self.notes) > known else ():
                rank_zero_info(note)

    def featurize(self, data: PostsDataModule, device: torch.device) -> None:
        """Take the task from a loaded corpus, and have it compute the features."""
        self.localise(data.language)
        self.task = Task.of(data)
        self.note(*data.featurize(self, device).notes)

    @torch.no_grad()
    def start(self, data: PostsDataModule, device: torch.device) -> None:
        """After ``featurize``, build new layers and ``observe`` the posts."""
        reseed(data.seed, "start")
        self.build(self.task)
        self.is_pretrained, size = False, self.scoring_batch_size
        source = data.batches(data.split.source, size, data.labels)
        self.to(device).eval().observe(data.batches(data.split.pool[:MAX_OBSERVED], size), source)
        if data.ranks.size > 1:
            take_first_buffers(self, data.ranks)
        if self.uses_source and not data.split.source:
            loss = ", and there is no domain loss" if self.pretrain_epochs else ""
            self.note(f"No other event has labels, so the model learns from this one alone{loss}.")

    def pretrain(self, data: PostsDataModule, trainer: Trainer) -> bool:
        """Pre-train on the labelled source and the unlabelled pool, once. Return whether this call did."""
        if self.is_pretrained or not (self.uses_source and self.pretrain_epochs and data.split.source):
            return False
        if self._starting_weights:  # a fast_dev_run has trained it since it was built
            self.reset()
            self._starting_weights = None
        data.prepare_for(self, trainer.strategy.root_device)
        batches = data.training_batches(self, data.split.source, data.split.pool)
        pretrain(self, batches.loader(), self.pretrain_epochs, trainer)
        self.to(trainer.strategy.root_device)
        self.is_pretrained = not getattr(trainer, "fast_dev_run", False)
        return self.is_pretrained

    def reset(self) -> None:
        """Restore the starting weights. The first call takes the current weights as those."""
        if self._starting_weights is None:
            self._starting_weights = {name: value.to("cpu", copy=True) for name, value in self.state_dict().items()}
        self.load_state_dict(self._starting_weights)

    @torch.no_grad()
    def columns_for(self, posts: Batches, device: torch.device) -> Mapping[str, Column]:
        was_training = self.training
        self.to(device).eval()
        columns = self.prepare(posts) if posts.ranks.size == 1 else prepare_divided(self, posts)
        self.train(was_training)
        room = room_for_features(device)
        if not room:
            return columns
        return resident(columns, len(posts.rows), device, room)

    @abstractmethod
    def signals(self, batch: Batch, needs: Set[str]) -> dict[str, Tensor]:
        """Return ``probabilities`` ``[B, C]`` and any other of ``supplies`` that is in ``needs``."""

    def forward(self, batch: Batch) -> Tensor:
        """Return the probabilities, ``[B, C]``."""
        return self.signals(batch, frozenset())["probabilities"]

    def decide(self, probabilities: Tensor) -> Tensor:
        """Return the predicted classes ``[B]`` for ``[B, C]`` probabilities."""
        if self.threshold is None or (positive := self.task.positive_index) is None:
            return probabilities.argmax(dim=1)
        others = probabilities.index_fill(1, probabilities.new_tensor([positive], dtype=torch.long), -1).argmax(dim=1)
        return others.masked_fill(probabilities[:, positive] >= self.threshold, positive)

    def covariance(self, batch: Batch) -> Tensor | None:
        """Return its scores' posterior covariance ``[B, B]``, where a label's noise is 1, if it has a posterior."""
        return None

    def held_out(self, labelled: Batches) -> Tensor | None:
        """Return the posts' probabilities ``[N, C]``, each from the other labels alone, if it can give those."""
        return None

    def describe_members(self) -> tuple[dict[str, float], str]:
        """Return the weight of each of an ensemble's members by name, and a sentence that says what a weight means.

        Only a model that supplies the signal ``members``, its M members' probabilities ``[B, M, C]``, needs this.
        """
        raise NotImplementedError

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        self._weight = batch.get("weight", 1.0)

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        if self.trainer.world_size > 1:  # DDP waits for every parameter's gradient, even that of an idle head
            loss = loss + 0 * sum(own.view(-1)[:1].sum() for own in self.parameters() if own.requires_grad)
        # DDP takes the plain mean of the processes' gradients, though their parts of a batch differ in size.
        super().backward(loss * self._weight, *args, **kwargs)

    def on_train_start(self) -> None:
        # Encoders load in evaluation mode, and Lightning leaves each module in the mode that it finds.
        self.train()
        if rank := self.global_rank:
            reseed(torch.initial_seed(), "rank", rank)  # or every rank would drop the same units

    def on_validation_epoch_start(self) -> None:
        self._start_metrics()

    def on_test_epoch_start(self) -> None:
        self._start_metrics()

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        probabilities = self(batch)
        self._metrics.update(probabilities, batch["label"], self.decide(probabilities))

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"task": asdict(self.task), "arithmetic": self.arithmetic}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.pin(**{name: own for name, own in self.first_recipe.items() if name not in checkpoint["hyper_parameters"]})
        checkpoint["state_dict"] = in_current_layout(checkpoint["state_dict"], self.hparams)
        self.arithmetic = recorded_arithmetic(checkpoint)
        self.build(Task(**checkpoint["task"]))
        self.is_pretrained = self.is_loaded = True

    def adam(self, rate: float, rates: Mapping[str, float], decay: bool = True) -> Any:
        """Return the optimiser and its schedule, for ``configure_optimizers``.

        ``rates`` gives other learning rates, by the start of a parameter's name. With ``decay`` the optimiser is AdamW,
        and its rates fall to zero over this fit's steps.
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

    @property
    def planned_steps(self) -> float:
        """The optimiser steps that this fit will take, unless it is stopped early."""
        steps = self.trainer.estimated_stepping_batches
        return steps if steps > 0 else math.inf

    def require_classes(self, data: PostsDataModule) -> None:
        """Refuse posts that have other classes than it was built for."""
        own, theirs = self.task.classes, list(data.classes)
        require(own == theirs, f"The model's classes are {', '.join(own)}, but the posts' are {', '.join(theirs)}")

    def require_positive(self, *settings: str) -> None:
        """Refuse any of these settings that is zero or less."""
        for name in settings:
            value = self.hparams[name]
            require(value is None or 0 < value < math.inf, f"model.{name} must be above 0, not {value}")

    def require_not_negative(self, *settings: str) -> None:
        """Refuse any of these settings that is below zero."""
        for name in settings:
            require(0 <= self.hparams[name] < math.inf, f"model.{name} must be 0 or more, not {self.hparams[name]}")

    def _start_metrics(self) -> None:
        # New ones for each pass: those that a test has reset in inference mode could not be updated in a fit.
        self._metrics = ClassificationMetrics(len(self.task.classes), self.task.positive_index)

    def _log_scores(self, stage: str) -> None:
        scores = self._metrics.compute()
        self.log_dict({f"{stage}_{name}": value for name, value in scores.items()}, sync_dist=True)

    def on_device(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Yield batches on the model's device."""
        return (self.transfer_batch_to_device(batch, self.device, 0) for batch in batches)


def room_for_features(device: torch.device) -> int:
    """Return the bytes that features may take on a device. Only CUDA's memory is apart from the CPU's."""
    if device.type != "cuda":
        return 0
    free, _ = torch.cuda.mem_get_info(device)
    return int(DEVICE_SHARE * free)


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
