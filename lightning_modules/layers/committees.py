"""A fitted committee as part of a module's state, so that it is saved in one step like any model's weights."""

from collections.abc import Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ensembles import archive, format_2, saving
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
    keys, blanks = [key for key in state if key.startswith(prefix + FITTED)], saving.blanks(committee, kind)
    arrays = {key.removeprefix(prefix + FITTED): state.pop(key).cpu().numpy() for key in keys}
    try:
        if (old := state.pop(prefix + format_2.KEY, None)) is not None:
            parts = format_2.read(old.cpu().numpy().tobytes(), blanks)
        else:
            parts = saving.from_arrays(arrays, blanks)
        committee.views, committee.fitted, meta, threshold = saving.assemble(parts, committee, kind)
    except KeyError as error:
        raise ValueError(f"it lacks {error}, so it is damaged or has other settings") from error
    return meta, threshold


def as_posts(texts: Sequence[str], pooled: Tensor, affect: Tensor | None = None) -> Posts:
    """Return N texts as a committee reads them, given their ``[N, V, D]`` vectors and any ``[N, A]`` affect."""
    return Posts(
        texts, pooled.flatten(1).float().cpu().numpy(), np.empty(0) if affect is None else affect.cpu().numpy()
    )


@contextmanager
def as_input_error(before: str = "", after: str = "") -> Iterator[None]:
    """Make a fault that ``ensembles`` finds an ``InputError``, with these words around its own."""
    try:
        yield
    except ValueError as error:
        kind = OtherVersionError if isinstance(error, archive.VersionError) else InputError
        raise kind(f"{before}{error}{after}") from error
