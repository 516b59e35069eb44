"""The sliding-window method of OLTW-TEC (section 3), and an alarm for drift. Posts come oldest first."""

from collections.abc import Sequence

import numpy as np

from ensembles.weights import error_products, solved_weights

PULL = 50.0
"""How firmly a window's weights are held towards equal ones: a short window cannot tell close members apart."""


def window_weights(scores: np.ndarray, labels: np.ndarray, windows: Sequence[int]) -> np.ndarray:
    """Return ``[W, M]`` weights, each row fitted on that many of the latest of ``[N, M, C]`` probabilities."""
    return np.stack([solved_weights(error_products(scores[-size:], labels[-size:]), PULL) for size in windows])


def best_window(scores: np.ndarray, labels: np.ndarray) -> int:
    """The second level: return which of the windows' ``[N, W, C]`` earlier predictions had the least squared error."""
    return int(error_products(scores, labels).diagonal().argmin())


def has_drifted(errors: Sequence[bool]) -> bool:
    """Return whether ADWIN finds a change in the rate of errors."""
    from river.drift import ADWIN

    detector = ADWIN()
    for error in errors:
        detector.update(error)
        if detector.drift_detected:
            return True
    return False
