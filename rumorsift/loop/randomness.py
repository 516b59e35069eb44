"""Randomness that depends on where a run is, and not on how it got there."""

import hashlib

from pytorch_lightning import seed_everything


def derive_seed(seed: int, *purpose: object) -> int:
    """Return a seed of its own for each purpose, such as a round's training."""
    return int.from_bytes(hashlib.sha256(repr((seed, *purpose)).encode()).digest()[:4])


def reseed(seed: int, *purpose: object) -> None:
    """Set the global generators, which dropout and shuffling draw from."""
    seed_everything(derive_seed(seed, *purpose), verbose=False)
