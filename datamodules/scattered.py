"""Gathering vectors from many blocks in one step.

A batch's vectors lie in hundreds of blocks, and a slice for each would double a round's time. So Arrow copies them.
Its binary views refer to values in many buffers, each by the buffer's number and an offset within it.
"""

import threading
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

VIEW = "V16"
"""To NumPy, a binary view is 16 opaque bytes. NumPy picks them out, since Arrow has no ``take`` for them."""


class ScatteredVectors:
    """An ``[N, L, D]`` array whose vectors stay in their blocks until they are taken.

    Args:
        blocks: ``[M, D]`` arrays of one type, each under 2 GB.
        positions: ``[N, L]``: each vector's row in the blocks, as if they were laid end to end.
    """

    def __init__(self, blocks: Sequence[np.ndarray], positions: np.ndarray) -> None:
        self._dtype = blocks[0].dtype
        self._width = blocks[0].shape[1]
        vectors = pa.concat_arrays([_as_views(block) for block in blocks])
        _, view_buffer, *self._buffers = vectors.buffers()
        self._views = np.frombuffer(view_buffer, VIEW, len(vectors))[positions]
        # To make an array of thousands of buffers is slow, so batches of one size take turns to refill the same one.
        self._lock = threading.Lock()
        self._make_batch(0)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Return a copy of the vectors of ``[B]`` rows, as ``[B, L, D]``."""
        views = self._views.take(rows, axis=0)
        with self._lock:
            if len(self._batch) != views.size:
                self._make_batch(views.size)
            self._batch_views[:] = views.ravel()
            _, _, content = self._batch.cast(pa.large_binary()).buffers()  # the cast lays the values end to end
        values = np.frombuffer(content, self._dtype, count=views.size * self._width)
        return values.reshape(*views.shape, self._width)

    def _make_batch(self, size: int) -> None:
        self._batch_views = np.zeros(size, VIEW)
        view_buffer = pa.py_buffer(self._batch_views)
        self._batch = pa.Array.from_buffers(pa.binary_view(), size, [None, view_buffer, *self._buffers])


def _as_views(block: np.ndarray) -> pa.Array:
    """Return an Arrow array with a value for each row of an ``[M, D]`` block, which is not copied."""
    row_type = pa.binary(block[0].nbytes)
    rows = pa.Array.from_buffers(row_type, len(block), [None, pa.py_buffer(block)])
    return rows.cast(pa.binary_view())
