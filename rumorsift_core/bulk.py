"""Keeping work on millions of posts linear."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def rough_order(hashes: np.ndarray) -> np.ndarray:
    """Return the ``[N]`` positions that sort byte strings by their first two bytes, in one linear pass."""
    leading_pairs = hashes.view(">u2")[:: hashes.itemsize // 2]
    return leading_pairs.astype(np.uint16).argsort(kind="stable")


def sorted_order(hashes: np.ndarray) -> np.ndarray:
    """Return a stable ``argsort`` of byte strings. Hashes are spread evenly, so the rough order leaves little to do."""
    rough = rough_order(hashes)
    return rough[hashes[rough].argsort(kind="stable")]


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Pause the search for cycles, which would walk a table's rows again and again while they are being made."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
