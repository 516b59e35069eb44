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
        self._ids = ids
        self._rows = rows
        self._places = dict(zip(ids, count()))

    def extend(self, ids: Sequence[str]) -> None:
        """Give these posts the next rows."""
        self._rows = np.append(self._rows, np.arange(len(ids)) + len(self._rows))
        self._places.update(zip(ids, count(len(self._ids))))
        self._ids += ids

    def __getitem__(self, ids: Sequence[str]) -> Tensor:
        rows = np.empty(len(ids), np.int64)
        for start in range(0, len(ids), RUN):
            run = list(ids[start : start + RUN])
            first_place = self._places[run[0]]
            stretch = slice(first_place, first_place + len(run))
            if run == self._ids[stretch]:
                rows[start : start + RUN] = self._rows[stretch]
            else:
                rows[start : start + RUN] = self._rows[[self._places[id_] for id_ in run]]
        return torch.from_numpy(rows)
