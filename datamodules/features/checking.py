"""What a featurizer must be and give. A user's own may give plain arrays, which become columns here."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from scipy.sparse import issparse
from torch import Tensor

from datamodules.batches import Column, Features, Featurizer
from datamodules.columns import Pooled, Sequences, SparseRows, Strings
from rumorsift_core.errors import InputError, require

RESERVED = ("advice", "domain", "id", "label", "time", "weight")
"""What a batch may hold that no featurizer gives."""
PROBED_TEXTS = 128
ROUNDING = 0.05
"""The share of a column's size by which half precision, in batches of other sizes, may change it."""


def name_of(featurizer: object) -> str:
    """Return a function's or a class's name, or that of an object's class."""
    return getattr(featurizer, "__name__", type(featurizer).__name__)


def require_featurizers(featurizers: object, owner: str) -> None:
    """Refuse all but a list of things that can be called as featurizers are."""
    if not isinstance(featurizers, list | tuple):
        raise InputError(f"{owner}.featurizers must be a property that gives a list, such as [Texts()]")
    for featurizer in featurizers:
        name = name_of(featurizer)
        require(not isinstance(featurizer, type), f"{owner}.featurizers has the class {name}: give it {name}()")
        if isinstance(featurizer, str | Mapping):  # as a saved model is given one that was its argument
            raise InputError(f"{owner} must make its featurizers from its settings, as {featurizer!r} is no Featurizer")
        try:
            inspect.signature(featurizer).bind("texts", "device")
        except TypeError as error:
            raise InputError(f"{name} is no Featurizer, as it cannot be called with (texts, device)") from error


@torch.no_grad()
def features_by(featurizer: Featurizer, texts: Sequence[str], device: torch.device) -> Features:
    """Call a featurizer, and return what it gives as columns with a row for each text."""
    name = name_of(featurizer)
    features = featurizer(texts, device)
    if not isinstance(features, Features):
        features = Features(features)
    require(
        isinstance(features.columns, Mapping),
        f'The featurizer {name} must return its columns by name, as in {{"length": lengths}}',
    )
    columns = {}
    for key, values in features.columns.items():
        subject = f"The featurizer {name}'s column {key!r}"
        require(key not in RESERVED, f"{subject} needs another name, as batches keep {', '.join(RESERVED)}")
        columns[key] = _as_column(values, len(texts), subject)
    return Features(columns, tuple(features.notes))


def require_separate_rows(featurizer: Featurizer, texts: Sequence[str], whole: Features, device: torch.device) -> None:
    """Refuse one whose rows change with the other texts. It would learn from test posts, and fail on new ones."""
    count = min(PROBED_TEXTS, len(texts) // 2)
    rows = torch.arange(count)
    for key, column in features_by(featurizer, texts[:count], device).columns.items():
        alone = column[rows]
        among_all = whole.columns[key][rows]
        # Padding may make a column wider.
        if not (isinstance(alone, Tensor) and isinstance(among_all, Tensor) and alone.shape == among_all.shape):
            continue
        change = (alone.double() - among_all.double()).norm()
        require(
            change <= ROUNDING * among_all.double().norm(),
            f"The featurizer {name_of(featurizer)}'s column {key!r} changes with the other texts that it is given: "
            "fit a vocabulary or a scaling in the model's observe",
        )


def _as_column(values: Any, count: int, subject: str) -> Column:
    if isinstance(values, Pooled | Sequences | Strings):
        return values
    if not (isinstance(values, Tensor) or issparse(values)):
        values = _as_array(values, subject)
    require(values.shape[:1] == (count,), f"{subject} has the shape {list(values.shape)}, but there are {count} texts")
    not_finite = f"{subject} has values that are NaN or infinite"
    if issparse(values):
        rows = SparseRows(values)
        require(np.isfinite(rows.matrix.data).all(), not_finite)
        return rows
    if isinstance(values, np.ndarray) and values.dtype == object:
        return Strings(values.tolist())
    if isinstance(values, np.ndarray):
        values = torch.tensor(values)
    require(values.layout == torch.strided, f"{subject} is a sparse tensor: give a dense one, or SciPy's sparse matrix")
    require(values.isfinite().all(), not_finite)
    return values.detach().cpu()


def _as_array(values: Any, subject: str) -> np.ndarray:
    """Return an array of texts as objects, or one of numbers. Fractions get single precision, as layers have it."""
    if isinstance(values, list | tuple) and all(isinstance(value, str) for value in values):
        return np.array(values, dtype=object)  # or each would take the room of the longest
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{subject} has rows of different lengths: pad them") from error
    if array.dtype.kind == "f":
        return array.astype(np.float32, order="C", copy=False)
    if array.dtype.kind in "biu":
        return array.copy()  # torch takes no view that runs backwards
    require(all(isinstance(value, str) for value in array.flat), f"{subject} must be an array of numbers or of texts")
    return array.astype(object)
