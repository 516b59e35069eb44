"""Weights as they come from a file or a checkpoint."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from rumorsift_core.run.upgrade.weights import upgrade_weights


def in_current_layout(state: Mapping[str, Any], settings: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a ``state_dict`` of any release as a model with these settings loads it."""
    arrays = {}
    for name, value in state.items():
        if isinstance(value, Tensor):
            with suppress(TypeError):  # NumPy has no bfloat16, and no such tensor needs upgrading
                arrays[name] = value.detach().cpu().numpy()
    upgraded = upgrade_weights(arrays, settings)
    changed = {name: torch.tensor(array) for name, array in upgraded.items() if array is not arrays.get(name)}
    if not changed:
        return state
    removed = arrays.keys() - upgraded.keys()
    return {name: value for name, value in state.items() if name not in removed} | changed
