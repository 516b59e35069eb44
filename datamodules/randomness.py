"""Randomness that depends on where a run is, and not on how it got there."""

import hashlib
import os
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode


def global_seed() -> int:
    """Return the seed that ``seed_everything`` was given, or 0."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


def derive_seed(seed: int, *purpose: object) -> int:
    """Return a different seed for each purpose, such as a round's training."""
    return int.from_bytes(hashlib.sha256(repr((seed, *purpose)).encode()).digest()[:4])


def reseed(seed: int, *purpose: object) -> None:
    """Set the generators that dropout and shuffling draw from. ``seed_everything`` would replace the user's seed."""
    derived_seed = derive_seed(seed, *purpose)
    random.seed(derived_seed)
    np.random.seed(derived_seed)
    torch.manual_seed(derived_seed)


class PrivateDraws(TorchFunctionMode):
    """Within it, this thread fills new weights from a private generator.

    ``fork_rng`` would not do: by putting the global generator back, it rewinds a fit in another thread.
    """

    def __init__(self) -> None:
        super().__init__()
        self._generator = torch.Generator()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        options = dict(kwargs or {})
        draws = "generator" in options or func in (torch.Tensor.normal_, torch.Tensor.uniform_)
        if draws and options.get("generator") is None:
            options["generator"] = self._generator
        return func(*args, **options)
