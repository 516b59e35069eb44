"""What a query strategy is given, and what it must do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence, Set
from typing import TYPE_CHECKING, NoReturn

import torch
from torch import Generator, Tensor

CHUNK = 512
"""Rows worked on at once: enough for fast matrix products, few enough to stay in the processor's cache."""
CANDIDATES_PER_PICK = 5


class Pool:
    """What a strategy knows of the N unlabelled posts, and of the labelled ones.

    Only the attributes that a strategy names in ``needs`` are computed.

    Attributes:
        size: N, the number of unlabelled posts.
        positive: Index of the misinformation class.
        probabilities: ``[N, C]``, the model's probability of each of the C classes.
        embeddings: ``[N, D]``, the model's vector for each post.
        samples: ``[N, T, C]``, probabilities from T draws of the model (dropout or a posterior). They show how far
            each post's probabilities vary, but not which posts' vary together.
        joint_samples: From ``[n]`` positions and the generator to ``[n, T, C]`` probabilities, which vary as far as
            ``samples`` do, and together as ``covariance`` says.
        covariance: From ``[n]`` positions to the ``[n, n]`` posterior covariance of those posts' scores, where a
            label's noise has a variance of 1. It is the model's own, or that of a Gaussian process on its embeddings.
        likeness: From ``[n]`` positions to how alike those posts are, ``[n, n + L]``: to each other, and then to the
            latest labelled posts. It is 1 for a copy and near 0 for an unrelated post, with any model.
        sampler_scores: ``[N]``, from 0 to 1: how much each post resembles the labelled ones.
        labelled_embeddings: ``[L, D]``, the target's labelled posts.
        labelled_probabilities: ``[L, C]``, the model's probabilities for them, after it has learnt their labels.
        labels: ``[L]``, their class indices.
        source_embeddings: ``[S, D]``, posts of the source events. S is 0 where there are none.
        source_labels: ``[S]``, their class indices.
        texts: The N posts' texts.
        times: ``[N]``, their times in seconds since 1970.
        labelled_texts: The L labelled posts' texts.
        labelled_times: ``[L]``, their times.
    """

    positive: int
    probabilities: Tensor
    embeddings: Tensor
    samples: Tensor
    joint_samples: Callable[[Tensor, Generator], Tensor]
    covariance: Callable[[Tensor], Tensor]
    likeness: Callable[[Tensor], Tensor]
    sampler_scores: Tensor
    labelled_embeddings: Tensor
    labelled_probabilities: Tensor
    labels: Tensor
    source_embeddings: Tensor
    source_labels: Tensor
    texts: list[str]
    times: Tensor
    labelled_texts: list[str]
    labelled_times: Tensor

    def __init__(self, size: int, **signals: Tensor | list[str] | int | Callable[..., Tensor]) -> None:
        self.size = size
        vars(self).update(signals)

    if not TYPE_CHECKING:  # which would then allow any name

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(f"The pool has only what the strategy lists in needs, and {name!r} is not there")


class Strategy(ABC):
    """Chooses the posts to label next."""

    needs: Set[str] = frozenset()
    """The attributes of ``Pool`` that ``query`` reads."""
    starts_cold = False
    """Whether it can pick before two classes have labels. Without a source, it is then given equal probabilities."""

    @abstractmethod
    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        """Return ``[min(count, N)]`` distinct positions in the pool, the most wanted first.

        All randomness comes from ``generator``, which is on the CPU.
        """


def highest(scores: Tensor, count: int) -> Tensor:
    """Return the positions of the ``count`` highest of ``[N]`` scores; ties go to the earlier position."""
    if not 0 < count < len(scores):
        return scores.argsort(descending=True, stable=True)[:count]
    # Only those that may be among them are sorted. A NaN is never below the bar, and sorts first.
    bar = scores.topk(count).values[-1]
    is_below = scores < bar
    rows = (~is_below).nonzero()[:, 0]
    order = scores[rows].argsort(descending=True, stable=True)
    return rows[order[:count]]


def highest_of_costly(bounds: Tensor, measures: Sequence[Callable[[Tensor], Tensor]], count: int) -> Tensor:
    """Return what ``highest`` would for all N scores, but compute only those that could be among them.

    Args:
        bounds: ``[N]``. No score is above its bound.
        measures: Each goes from ``[n]`` positions to ``[n]`` values. The last gives the scores, and any others give
            closer bounds at less cost.
        count: How many positions are wanted.
    """
    if not (count and len(bounds)):
        return torch.arange(0)
    scores = torch.full_like(bounds, -torch.inf)
    waiting = bounds.argsort(descending=True, stable=True)
    bar = -torch.inf
    step = count
    while len(waiting):
        rows = waiting[:step]
        for measure in measures:
            values = in_chunks(measure, rows, CHUNK // 2)  # A measure makes many copies, whose pages must be reused.
            is_open = values >= bar
            rows = rows[is_open]
        scores[rows] = values[is_open]
        bar = float(scores.topk(min(count, len(scores))).values[-1])
        waiting = waiting[step:]
        waiting = waiting[bounds[waiting] >= bar]
        step *= 2  # Each step reads every score, so there must be few of them.
    return highest(scores, count)


def subsample(size: int, limit: int, generator: Generator) -> Tensor:
    """Return the positions below ``size`` in order, or a random ``limit`` of them where there are more."""
    if size <= limit:
        return torch.arange(size)
    return torch.randperm(size, generator=generator)[:limit].sort().values


def samples_with_shares(size: int, limit: int, count: int, generator: Generator) -> Iterator[tuple[Tensor, int]]:
    """Yield random samples of at most ``limit`` positions below ``size``, each with its share of ``count`` picks.

    There is one sample, unless that would leave too few candidates for each pick. No position is in two.
    """
    if not size:
        return
    rows = torch.randperm(size, generator=generator)[: max(limit, CANDIDATES_PER_PICK * count)]
    rows_left = len(rows)
    picks_left = min(count, size)
    for sample in rows.tensor_split(math.ceil(len(rows) / limit)):
        share = picks_left * len(sample) // rows_left
        rows_left -= len(sample)
        picks_left -= share
        if share:
            yield sample.sort().values, share


def in_chunks(function: Callable[[Tensor], Tensor], rows: Tensor, size: int = CHUNK) -> Tensor:
    """Return ``function(rows)``, ``[N, ...]`` to ``[N, ...]``, working on a few rows at a time."""
    first = function(rows[:size])
    # Small results kept in a list would pin the freed chunks between them, and memory would grow with N.
    result = first.new_empty(len(rows), *first.shape[1:])
    result[:size] = first
    for start in range(size, len(rows), size):
        result[start : start + size] = function(rows[start : start + size])
    return result


def precise(values: Tensor) -> Tensor:
    """Return the values in double precision, or in single on Apple's GPUs, which have no more."""
    if values.is_mps:
        return values.float()
    return values.double()


def require_at_least(minimum: float, **settings: float) -> None:
    """Refuse the first of the named settings that is below ``minimum``."""
    for name, value in settings.items():
        if not value >= minimum:
            raise ValueError(f"{name} must be {minimum} or more, not {value}")


def require_temperature(temperature: float) -> None:
    """Refuse a number that logits cannot be divided by."""
    if not 0 < temperature < torch.inf:
        raise ValueError(f"temperature must be a number above 0, not {temperature}")
