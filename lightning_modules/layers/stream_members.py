"""The members of a stream's ensemble, at one of their fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.batches import Ragged
from datamodules.errors import InputError
from ensembles import saving
from ensembles.committee import Committee, Posts, built_in_views
from ensembles.members import Member
from lightning_modules.layers.recency import RecencyRidges

MIN_LABELS_FOR_CLASSIFIERS = 50
"""With fewer, some classifiers cannot be fitted, so those members abstain."""
FITTED = "fitted."


class StreamMembers(nn.Module):
    """Kernel ridge regressions, and then any scikit-learn classifiers.

    Args:
        shape: V and D of a post's vectors.
        classes: C.
        half_lives: One kernel member for each.
        classifiers: The other members.
    """

    def __init__(
        self, shape: Sequence[int], classes: int, half_lives: Sequence[int], classifiers: Sequence[Member]
    ) -> None:
        super().__init__()
        self.ridges = RecencyRidges(shape, classes, half_lives) if half_lives else None
        self.committee = Committee(classifiers, built_in_views(True, None), classes)

    def fit(self, texts: Sequence[str], pooled: Tensor, ngrams: Ragged, labels: np.ndarray) -> None:
        """Learn N posts, the oldest first, with their ``[N, V, D]`` vectors."""
        if self.ridges:
            self.ridges.fit(pooled, ngrams, torch.from_numpy(labels))
        if self.committee.members and len(labels) >= MIN_LABELS_FOR_CLASSIFIERS:
            try:
                self.committee.fit(_as_posts(texts, pooled), labels, None, 0, torch.get_num_threads())
            except ValueError as error:
                raise InputError(str(error)) from error

    def forward(self, texts: Sequence[str], pooled: Tensor, ngrams: Ragged) -> np.ndarray:
        """Return each member's probabilities, ``[B, M, C]``."""
        committee = self.committee
        others = np.full((len(texts), len(committee.members), committee.classes), 1 / committee.classes)
        others = committee.ask(_as_posts(texts, pooled)) if committee.fitted else others
        own = [self.ridges(pooled, ngrams).cpu().numpy()] if self.ridges else []
        return np.concatenate([*own, others], axis=1).astype(np.float32)

    def _save_to_state_dict(self, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
        if self.committee.fitted:  # as a stack is saved, with no meta-model
            parts = saving.parts_of(self.committee.views, self.committee.fitted, (np.empty(0), None), None)
            state |= {prefix + FITTED + name: torch.tensor(array) for name, array in saving.to_arrays(parts).items()}

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
        committee, start = self.committee, prefix + FITTED
        if arrays := {
            key.removeprefix(start): own.cpu().numpy() for key, own in state.items() if key.startswith(start)
        }:
            try:
                parts = saving.from_arrays(arrays, saving.blanks(committee, "weights"))
                committee.views, committee.fitted = saving.assemble(parts, committee, "weights")[:2]
            except (ValueError, KeyError) as error:
                raise InputError(
                    f"The stream's saved members: {error}. Run the stream again to save them anew"
                ) from error


def _as_posts(texts: Sequence[str], pooled: Tensor) -> Posts:
    return Posts(texts, pooled.flatten(1).float().cpu().numpy(), np.empty(0))
