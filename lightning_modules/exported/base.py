"""What exported models share: a last layer that is fitted to another model's scores."""

from typing import NamedTuple, NoReturn

from torch import Tensor

from datamodules.batches import Batch
from lightning_modules.base import PostClassifier
from lightning_modules.layers.ridge import exact_solutions
from rumorsift_core.errors import InputError

RIDGES = (0.004, 0.04, 0.4)
LEAST_PROBABILITY = 1e-4
"""A teacher that is certain would otherwise give an endless logit."""
ONLY_SCORES = "An exported model only scores: to go on learning, use the run that it came from"


class Exported(PostClassifier):
    """A model that has learnt a run's model's scores, and cannot be trained."""

    supplies = frozenset({"probabilities"})

    def training_step(self, batch: Batch, batch_idx: int) -> NoReturn:
        raise InputError(ONLY_SCORES)

    def configure_optimizers(self) -> NoReturn:
        raise InputError(ONLY_SCORES)


class Imitation(NamedTuple):
    """A linear fit to N posts' logits.

    Attributes:
        shares: ``[N, C]``. The fit's weights are the sum of the posts' features times these.
        intercepts: ``[C]``.
        held_out: ``[N, C]`` probabilities, each of a fit that lacked its own post.
    """

    shares: Tensor
    intercepts: Tensor
    held_out: Tensor


def imitate(gram: Tensor, probabilities: Tensor) -> Imitation:
    """Fit ``[N, C]`` probabilities by ridge regression, from the ``[N, N]`` products of features of a length near 1."""
    logits = probabilities.double().clamp_min(LEAST_PROBABILITY).log()
    logits -= logits.mean(dim=1, keepdim=True)
    mean = logits.mean(dim=0)
    # The 1 is a constant feature.
    solutions = exact_solutions(gram + 1, logits - mean, RIDGES)
    best = min(solutions, key=lambda solution: float(solution.errors.square().sum()))
    intercepts = mean + best.weights.sum(dim=0)
    held_out = (logits - best.errors).softmax(dim=1)
    return Imitation(best.weights.float(), intercepts.float(), held_out.float())
