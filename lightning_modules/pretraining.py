"""Passes over the source events, before a model's first fit."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch.utils.data import DataLoader

from datamodules.randomness import reseed
from lightning_modules.fitting import VanishingBar, interruptible, quiet


def pretrain(model: LightningModule, batches: DataLoader, epochs: int, outer: Any) -> None:
    """Fit with ``pretraining`` set, on the outer Trainer's device but without its limits, callbacks and loggers."""
    twin: Any = copy.copy(model)  # the same weights under another Trainer, since the model is inside one already
    twin.pretraining = True
    vars(twin).pop("configure_optimizers", None)  # one that the command line gave is for the rounds
    device, has_bar = outer.strategy.root_device, any(isinstance(own, VanishingBar) for own in outer.callbacks)
    callbacks: list[Callback] = [_MeanGradient(outer.strategy.reduce)] if outer.world_size > 1 else []
    if outer.is_global_zero and (has_bar or outer.progress_bar_callback):
        callbacks.append(VanishingBar("Pre-training"))
    if outer.global_rank:
        reseed(torch.initial_seed(), "rank", outer.global_rank)  # or every rank would drop the same units
    with quiet():
        trainer = Trainer(
            accelerator=outer.accelerator,
            devices=1 if device.index is None else [device.index],
            plugins=[LightningEnvironment()],
            precision=outer.precision,
            callbacks=callbacks,
            max_epochs=epochs,
            fast_dev_run=outer.fast_dev_run,
            limit_train_batches=outer.limit_train_batches,
            accumulate_grad_batches=outer.accumulate_grad_batches,
            gradient_clip_val=outer.gradient_clip_val,
            gradient_clip_algorithm=outer.gradient_clip_algorithm,
            benchmark=torch.backends.cudnn.benchmark,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        with interruptible(trainer):
            trainer.fit(twin, batches)
    model.zero_grad()


class _MeanGradient(Callback):
    """Averages the ranks' gradients. A second DDP cannot be started from inside the first one's hook."""

    def __init__(self, mean: Callable[[Any], Any]) -> None:
        self.mean = mean

    def on_after_backward(self, trainer: Trainer, pl_module: LightningModule) -> None:
        gradients = [parameter.grad for parameter in pl_module.parameters() if parameter.grad is not None]
        means = self.mean(torch.cat([gradient.flatten() for gradient in gradients]))
        for gradient, mean in zip(gradients, means.split([gradient.numel() for gradient in gradients]), strict=True):
            gradient.copy_(mean.view_as(gradient))
