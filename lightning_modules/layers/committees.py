"""A fitted committee as part of a module's state, so that it is saved in one step like any model's weights."""

from collections.abc import Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ensembles import archive, saving
from ensembles.committee import Committee, Posts
from ensembles.meta import Meta
from rumorsift_core.errors import InputError, OtherVersionError

FITTED = "fitted."
NO_META = (np.empty(0), None)


def committee_state(
    committee: Committee, prefix: str, meta: Any = NO_META, threshold: float | None = None
) -> dict[str, Tensor]:
    """Return what a committee has learnt, with any meta-model and threshold above it."""
    parts = saving.parts_of(committee.views, committee.fitted, meta, threshold)
    return {prefix + FITTED + name: torch.tensor(array) for name, array in saving.to_arrays(parts).items()}


def load_committee(
    committee: Committee, state: MutableMapping[str, Tensor], prefix: str, kind: Meta = "weights"
) -> tuple[Any, float | None]:
    """Move what a committee had learnt from the state into it. Return the meta-model and the threshold."""
    arrays = {}
    for key in list(state):
        if key.startswith(prefix + FITTED):
            arrays[key.removeprefix(prefix + FITTED)] = state.pop(key).cpu().numpy()
    try:
        parts = saving.from_arrays(arrays, saving.blanks(committee, kind))
        committee.views, committee.fitted, meta, threshold = saving.assemble(parts, committee, kind)
    except KeyError as error:
        raise ValueError(f"it lacks {error}, so it is damaged or has other settings") from error
    return meta, threshold


def as_posts(texts: Sequence[str], pooled: Tensor, affect: Tensor | None = None) -> Posts:
    """Return N texts as a committee reads them, given their ``[N, V, D]`` vectors and any ``[N, A]`` affect."""
    vectors = pooled.flatten(1).float().cpu().numpy()
    if affect is None:
        return Posts(texts, vectors, np.empty(0))
    return Posts(texts, vectors, affect.cpu().numpy())


@contextmanager
def as_input_error(before: str = "", after: str = "") -> Iterator[None]:
    """Make a fault that ``ensembles`` finds an ``InputError``, with these words around the fault's message."""
    try:
        yield
    except archive.VersionError as error:
        raise OtherVersionError(f"{before}{error}{after}") from error
    except ValueError as error:
        raise InputError(f"{before}{error}{after}") from error
