"""Randomness that depends on where a run is, and not on how it got there."""

import hashlib
import os
import random

import numpy as np
import torch


def global_seed() -> int:
    """Return the seed that ``seed_everything`` was given, or 0."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


def derive_seed(seed: int, *purpose: object) -> int:
    """Return a seed of its own for each purpose, such as a round's training."""
    return int.from_bytes(hashlib.sha256(repr((seed, *purpose)).encode()).digest()[:4])


def reseed(seed: int, *purpose: object) -> None:
    """Set the generators that dropout and shuffling draw from. ``seed_everything`` would replace the user's seed."""
    for set_seed in (random.seed, np.random.seed, torch.manual_seed):
        set_seed(derive_seed(seed, *purpose))
