"""Finding posts' rows, for a whole pool at a time."""

from collections.abc import Sequence
from itertools import count

import numpy as np
import torch
from torch import Tensor

RUN = 64


class RowsById:
    """Each post's row in the columns.

    A round asks for nearly the whole pool, in its order. A dict of a million ids does not fit in the processor's cache,
    so a run of ids that is in the order given here takes one look-up and one comparison.
    """

    def __init__(self, ids: list[str], rows: np.ndarray) -> None:
        self._ids, self._rows, self._places = ids, rows, dict(zip(ids, count()))

    def extend(self, ids: Sequence[str]) -> None:
        """Give these posts the next rows."""
        self._rows = np.append(self._rows, np.arange(len(ids)) + len(self._rows))
        self._places.update(zip(ids, count(len(self._ids))))
        self._ids += ids

    def __getitem__(self, ids: Sequence[str]) -> Tensor:
        rows = np.empty(len(ids), np.int64)
        for start in range(0, len(ids), RUN):
            some = list(ids[start : start + RUN])
            run = slice(first := self._places[some[0]], first + len(some))
            places = run if some == self._ids[run] else [self._places[id_] for id_ in some]
            rows[start : start + RUN] = self._rows[places]
        return torch.from_numpy(rows)
