"""The steps that Lightning takes with any of the models: optimising on several ranks, and scoring held-out posts."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from datamodules.batches import Batch
from datamodules.randomness import reseed
from lightning_modules.metrics import ClassificationMetrics
from rumorsift_core.task import Task


class WithSteps(LightningModule, ABC):
    """A module whose ``forward`` gives a batch's probabilities. A subclass adds the ``training_step``."""

    task: Task
    _batch_weight = 1.0

    @abstractmethod
    def decide(self, probabilities: Tensor) -> Tensor: ...

    def adam(self, rate: float, rates: Mapping[str, float], decay: bool = True) -> Any:
        """Return the optimiser and its schedule, for ``configure_optimizers``.

        ``rates`` gives other learning rates, by the start of a parameter's name. With ``decay`` the optimiser is AdamW,
        and its rates fall to zero over this fit's steps.
        """
        groups: dict[float, list[nn.Parameter]] = {}
        for name, parameter in self.named_parameters():
            group_rate = next((rates[prefix] for prefix in rates if name.startswith(prefix)), rate)
            groups.setdefault(group_rate, []).append(parameter)
        # Lightning cannot clip a fused optimiser's gradients under mixed precision.
        can_fuse = not (self.trainer.gradient_clip_val and "mixed" in self.trainer.precision)
        optimizer = torch.optim.AdamW(
            [{"params": parameters, "lr": group_rate} for group_rate, parameters in groups.items()],
            weight_decay=0.01 if decay else 0.0,
            fused=can_fuse and self.device.type in ("cpu", "cuda"),
        )
        steps = self.planned_steps if decay else math.inf
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    @property
    def planned_steps(self) -> float:
        """The optimiser steps that this fit will take, unless it is stopped early."""
        steps = self.trainer.estimated_stepping_batches
        if steps <= 0:
            return math.inf
        return steps

    def on_train_start(self) -> None:
        # Encoders load in evaluation mode, and Lightning leaves each module in the mode that it finds.
        self.train()
        if self.global_rank:
            reseed(torch.initial_seed(), "rank", self.global_rank)  # or every rank would drop the same units

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        self._batch_weight = batch.get("weight", 1.0)

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        if self.trainer.world_size > 1:  # DDP waits for every parameter's gradient, even that of an idle head
            trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
            loss = loss + 0 * sum(parameter.view(-1)[:1].sum() for parameter in trained)
        # DDP takes the plain mean of the processes' gradients, though their parts of a batch differ in size.
        super().backward(loss * self._batch_weight, *args, **kwargs)

    def on_validation_epoch_start(self) -> None:
        # New ones for each pass: those that a test has reset in inference mode could not be updated in a fit.
        self._metrics = ClassificationMetrics(len(self.task.classes), self.task.positive_index)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        probabilities = self(batch)
        self._metrics.update(probabilities, batch["label"], self.decide(probabilities))

    def on_validation_epoch_end(self) -> None:
        self._log_metrics("val")

    def on_test_epoch_start(self) -> None:
        WithSteps.on_validation_epoch_start(self)

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def on_test_epoch_end(self) -> None:
        self._log_metrics("test")

    def _log_metrics(self, stage: str) -> None:
        scores = self._metrics.compute()
        self.log_dict({f"{stage}_{name}": value for name, value in scores.items()}, sync_dist=True)
