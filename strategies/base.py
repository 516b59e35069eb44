"""What a query strategy is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Set

from torch import Generator, Tensor


class Pool:
    """What the model makes of the N unlabelled posts, and of the posts that it has learnt from.

    Only the attributes that a strategy names in ``needs`` are computed.

    Attributes:
        size: N.
        positive: Index of the misinformation class.
        probabilities: ``[N, C]``.
        embeddings: ``[N, D]``, the input of the model's last layer.
        samples: ``[N, T, C]``, probabilities from T draws of the model (dropout or a posterior).
        sampler_scores: ``[N]``, from 0 to 1: how much each post resembles the labelled ones.
        labelled_embeddings: ``[L, D]``, the target's labelled posts.
        labels: ``[L]``, their class indices.
        source_embeddings: ``[S, D]``, posts of the source events. S is 0 where there are none.
        source_labels: ``[S]``, their class indices.
    """

    positive: int
    probabilities: Tensor
    embeddings: Tensor
    samples: Tensor
    sampler_scores: Tensor
    labelled_embeddings: Tensor
    labels: Tensor
    source_embeddings: Tensor
    source_labels: Tensor

    def __init__(self, size: int, **signals: Tensor | int) -> None:
        self.size = size
        vars(self).update(signals)


class Strategy(ABC):
    """Chooses the posts to label next."""

    needs: Set[str] = frozenset()
    """The attributes of ``Pool`` that ``query`` reads."""

    @abstractmethod
    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        """Return ``[min(count, N)]`` distinct positions in the pool, the most wanted first.

        All randomness comes from ``generator``, which is on the CPU.
        """


def highest(scores: Tensor, count: int) -> Tensor:
    """Return the positions of the ``count`` highest of ``[N]`` scores; ties go to the earlier position."""
    return scores.argsort(descending=True, stable=True)[:count]
