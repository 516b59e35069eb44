"""Reading a long text past its opening."""

import textwrap
from collections.abc import Callable, Sequence

import numpy as np
import torch

from datamodules.batches import Column
from datamodules.columns import Sequences

BYTES_PER_TOKEN = 4
"""In UTF-8. It is about right for English, Ukrainian and Chinese alike, and needs no tokenizer."""
CHUNK = 1024


def later_pieces(text: str, pieces: int, max_length: int) -> list[str]:
    """Return what follows a text's first piece, in pieces of whole words that an encoder can read."""
    opening = text[: BYTES_PER_TOKEN * max_length]
    size = BYTES_PER_TOKEN * max_length // round(len(opening.encode()) / len(opening))
    return textwrap.wrap(text[: (pieces + 1) * size], size, break_on_hyphens=False)[1:pieces]


def with_later_pieces(
    openings: Sequences, pieces: Sequence[Sequence[str]], encode: Callable[[list[str]], Column], max_length: int
) -> Sequences:
    """Return each text's ``[1, D]`` vector as the mean of its opening's and its pieces', weighted by their lengths.

    ``encode`` gives the pieces' ``[1, D]`` vectors. A text with no pieces keeps its own where it lies.
    """
    if not len(rows := np.flatnonzero([bool(own) for own in pieces])):
        return openings
    flat = [piece for own in pieces for piece in own]
    vectors, counts = encode(flat), torch.tensor([len(own) for own in pieces])
    weights, starts = torch.tensor([len(piece.encode()) for piece in flat]), counts.cumsum(0) - counts
    weights = weights / (BYTES_PER_TOKEN * max_length)
    means = []
    for own in torch.from_numpy(rows).split(CHUNK):
        span = torch.arange(int(starts[own[0]]), int(starts[own[-1]] + counts[own[-1]]))
        owner, later = torch.arange(len(own)).repeat_interleave(counts[own]), vectors[span]
        assert isinstance(later, torch.Tensor)
        total = openings[own].values.float().index_add(0, owner, later[:, 0] * weights[span, None])
        means.append((total / torch.ones(len(own)).index_add(0, owner, weights[span])[:, None]).half())
    places, order = openings.places.copy(), np.arange(len(rows))
    places[rows] = np.stack([np.full(len(rows), len(openings.blocks)), order, order + 1], axis=1)
    return Sequences([*openings.blocks, torch.cat(means).numpy()], places)
