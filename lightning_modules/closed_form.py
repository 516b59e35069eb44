"""Models that learn all of their labels in one step."""

from abc import abstractmethod
from typing import Any

import torch
from torch import nn

from datamodules.batches import Batch
from lightning_modules.base import PostClassifier
from lightning_modules.internals import count_step


class ClosedForm(PostClassifier):
    """A model with no optimiser. A fit is one call of ``learn``, whatever ``max_epochs`` is."""

    batch_size = 2**62
    shares_training = False  # every rank fits on every label, and they divide the encoding and the scoring
    _is_first_step = True

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False

    @abstractmethod
    def learn(self, batch: Batch) -> None:
        """Fit a batch of all the labelled posts, in place of whatever was learnt before."""

    def setup(self, stage: str) -> None:
        super().setup(stage)
        self.trainer.num_sanity_val_steps = 0  # before its fit it has nothing to score with
        if self.trainer.world_size > 1:
            self.stand_in = _UnsavedParameter()

    def reset(self) -> None:
        """Do nothing, since no fit depends on the last."""

    def training_step(self, batch: Batch, batch_idx: int) -> None:
        if self._is_first_step:  # min_epochs can force more
            self.learn(batch)
        self._is_first_step = False
        self.trainer.should_stop = True
        count_step(self.trainer)

    def on_train_start(self) -> None:
        self._is_first_step = True

    def configure_optimizers(self) -> Any:
        return []  # with None, Lightning would warn of a fit that has no optimiser


class _UnsavedParameter(nn.Module):
    """DDP refuses a model that has no parameter."""

    def __init__(self) -> None:
        super().__init__()
        self.unused = nn.Parameter(torch.zeros(()))

    def _save_to_state_dict(self, *_: Any, **__: Any) -> None:
        pass

    def _load_from_state_dict(self, *_: Any, **__: Any) -> None:
        pass
