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
    if outer.global_rank:
        reseed(torch.initial_seed(), "rank", outer.global_rank)  # or every rank would drop the same units
    with quiet():
        trainer = _inner_trainer(outer, epochs)
        with interruptible(trainer):
            trainer.fit(twin, batches)
    model.zero_grad()


def _inner_trainer(outer: Any, epochs: int) -> Trainer:
    callbacks: list[Callback] = []
    if outer.world_size > 1:
        callbacks.append(_MeanGradient(outer.strategy.reduce))
    has_bar = outer.progress_bar_callback or any(isinstance(callback, VanishingBar) for callback in outer.callbacks)
    if outer.is_global_zero and has_bar:
        callbacks.append(VanishingBar("Pre-training"))

    devices: int | list[int] = 1
    if outer.strategy.root_device.index is not None:
        devices = [outer.strategy.root_device.index]
    return Trainer(
        accelerator=outer.accelerator,
        devices=devices,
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


class _MeanGradient(Callback):
    """Averages the ranks' gradients. A second DDP cannot be started from inside the first one's hook."""

    def __init__(self, mean: Callable[[Any], Any]) -> None:
        self.mean = mean

    def on_after_backward(self, trainer: Trainer, pl_module: LightningModule) -> None:
        gradients = [parameter.grad for parameter in pl_module.parameters() if parameter.grad is not None]
        means = self.mean(torch.cat([gradient.flatten() for gradient in gradients]))
        sizes = [gradient.numel() for gradient in gradients]
        for gradient, mean in zip(gradients, means.split(sizes), strict=True):
            gradient.copy_(mean.view_as(gradient))
