"""Texts themselves, as a feature."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from datamodules.batches import Features
from datamodules.columns import Strings


@dataclass(frozen=True)
class Texts:
    """The featurizer that gives batches the column ``text``, a NumPy array of strings."""

    def __call__(self, texts: Sequence[str], device: torch.device) -> Features:
        return Features({"text": Strings(texts)})
