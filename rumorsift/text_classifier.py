"""The kernel detector as a scikit-learn estimator."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from datamodules.features.arithmetic import fastest_arithmetic
from lightning_modules import KernelDetector, Task
from lightning_modules.base import MAX_OBSERVED
from lightning_modules.layers.neighbours import NEIGHBOURS
from lightning_modules.layers.ridge import RIDGE
from rumorsift.learner.detector import Detector
from rumorsift_core.errors import require
from rumorsift_core.language import detect_language

Texts = Iterable[str] | ArrayLike


class TextClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of raw texts, which is a ``KernelDetector`` with no run.

    Args:
        encoder: A name on the Hugging Face hub, a folder, auto to suit the texts' language, or None to compare the
            wording alone.
        language: The texts' ISO 639-1 code. By default it is detected.
        ridge: The variance of a label's noise. With None it is chosen by leave-one-out error.
        neighbours: How many of a text's nearest training texts are compared along with it.
        wording_weight: How many of the encoder's layers the wording counts as.
        settings: Any other arguments of ``KernelDetector``, by name.
        device: The device to work on.
        cache: Whether to keep the texts' vectors in the feature cache, so that no fold or round encodes one again.

    Attributes:
        classes_: The labels, in the order of the columns of ``predict_proba``.
        detector_: The fitted ``Detector``, whose classes are the labels' positions.
    """

    def __init__(
        self,
        encoder: str | None = "auto",
        *,
        language: str | None = None,
        ridge: float | None = RIDGE,
        neighbours: int = NEIGHBOURS,
        wording_weight: float = 2.0,
        settings: dict[str, Any] | None = None,
        device: str = "cpu",
        cache: bool = True,
    ) -> None:
        self.encoder = encoder
        self.language = language
        self.ridge = ridge
        self.neighbours = neighbours
        self.wording_weight = wording_weight
        self.settings = settings
        self.device = device
        self.cache = cache

    def fit(self, X: Texts, y: ArrayLike) -> Self:  # noqa: N803 - scikit-learn's names
        """Learn the texts' labels. A text whose label is None or NaN is unlabelled, and shows what the pool is like."""
        texts = _as_texts(X)
        labels = _as_labels(y)
        require(len(labels) == len(texts), f"There are {len(texts):,} texts and {len(labels):,} labels")
        labelled = np.flatnonzero(pd.notna(labels))
        known_labels = _of_one_kind(labels[labelled].tolist())
        check_classification_targets(known_labels)
        classes, positions = np.unique(known_labels, return_inverse=True)
        require(len(classes) > 1, f"A classifier needs two classes, and the labels have {len(classes)} class")

        detector = Detector(self._new_model(texts, len(classes)), self.device, store=self.cache)
        pool = np.random.default_rng(0).permutation(len(texts))[:MAX_OBSERVED]
        detector.observe([texts[row] for row in pool])
        detector.learn([texts[row] for row in labelled], torch.from_numpy(positions))
        self.classes_ = classes
        self.detector_ = detector
        return self

    def predict_proba(self, X: Texts) -> np.ndarray:  # noqa: N803
        """Return each text's calibrated probability of each of ``classes_``, ``[N, C]``."""
        check_is_fitted(self)
        probabilities = self.detector_.signal("probabilities", _as_texts(X), None).double().numpy()
        probabilities = probabilities.reshape(-1, len(self.classes_))
        return probabilities / probabilities.sum(axis=1, keepdims=True)  # to double precision

    def predict(self, X: Texts) -> np.ndarray:  # noqa: N803
        """Return each text's likeliest class, ``[N]``."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def embed(self, X: Texts) -> np.ndarray:  # noqa: N803
        """Return each text's vector, ``[N, D]``, for a strategy that seeks diverse texts."""
        check_is_fitted(self)
        return self.detector_.embed(_as_texts(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    def _new_model(self, texts: list[str], classes: int) -> KernelDetector:
        settings = self.settings or {}
        require(not settings.get("use_time"), "A TextClassifier is given no times: leave use_time out")
        model = KernelDetector(
            self.encoder, ridge=self.ridge, neighbours=self.neighbours, wording_weight=self.wording_weight, **settings
        )
        language = self.language or detect_language(texts)
        model.localise(language.lower())
        model.arithmetic = fastest_arithmetic(torch.device(self.device), model.suits_eight_bits)
        # With no misinformation class it has no threshold, so it predicts the likeliest class, as scikit-learn expects.
        model.build(Task([str(position) for position in range(classes)], positive=None, language=language))
        return model


def _as_texts(table: Any) -> list[str]:
    """Return the texts of a list, or of an array or a DataFrame that has one column."""
    require(not isinstance(table, str | Mapping), "Give a list of texts, or a column of them")
    if not hasattr(table, "shape"):
        table = list(table)
    array = np.asarray(table, dtype=object)
    require(array.ndim and array.shape[1:] in ((), (1,)), f"Give one column of texts, and not the shape {array.shape}")
    texts = array.ravel().tolist()
    for row, text in enumerate(texts):
        require(isinstance(text, str), f"Text {row} is {text!r}, which is not a string")
    return texts


def _as_labels(labels: ArrayLike) -> np.ndarray:
    """Return them as objects, since an array of strings would turn NaN into a class."""
    require(labels is not None, "TextClassifier requires y to be passed, but the target y is None")
    return column_or_1d(np.asarray(labels, dtype=object), warn=True)


def _of_one_kind(labels: list[Any]) -> np.ndarray:
    """Return them as an array, which would silently make strings of numbers that are among strings."""
    names = [label for label in labels if isinstance(label, str)]
    require(len(names) in (0, len(labels)), "The labels mix strings and numbers: give one kind")
    require(all(name.strip() for name in names), "A label is blank: give None for a text that has no label")
    return np.array(labels)
