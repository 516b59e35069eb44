"""The members of a stream's ensemble, at one of their fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.batches import Ragged
from ensembles.committee import Committee, built_in_views
from ensembles.members import Member
from lightning_modules.layers.committees import FITTED, as_input_error, as_posts, committee_state, load_committee
from lightning_modules.layers.recency import RecencyRidges

MIN_LABELS_FOR_CLASSIFIERS = 50
"""With fewer, some classifiers cannot be fitted, so those members abstain."""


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
        self.ridges: RecencyRidges | None = None
        if half_lives:
            self.ridges = RecencyRidges(shape, classes, half_lives)
        self.committee = Committee(classifiers, built_in_views(tokens=True, lemmas=None), classes)

    def fit(self, texts: Sequence[str], pooled: Tensor, ngrams: Ragged, labels: np.ndarray) -> None:
        """Learn N posts, the oldest first, with their ``[N, V, D]`` vectors."""
        if self.ridges:
            self.ridges.fit(pooled, ngrams, torch.from_numpy(labels))
        if self.committee.members and len(labels) >= MIN_LABELS_FOR_CLASSIFIERS:
            with as_input_error():
                self.committee.fit(as_posts(texts, pooled), labels, folds=None, seed=0, jobs=torch.get_num_threads())

    def forward(self, texts: Sequence[str], pooled: Tensor, ngrams: Ragged) -> np.ndarray:
        """Return each member's probabilities, ``[B, M, C]``."""
        committee = self.committee
        if committee.fitted:
            answers = committee.ask(as_posts(texts, pooled))
        else:
            answers = np.full((len(texts), len(committee.members), committee.classes), 1 / committee.classes)
        if self.ridges:
            answers = np.concatenate([self.ridges(pooled, ngrams).cpu().numpy(), answers], axis=1)
        return answers.astype(np.float32)

    def _save_to_state_dict(self, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
        if self.committee.fitted:
            state |= committee_state(self.committee, prefix)

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
        if any(key.startswith(prefix + FITTED) for key in state):
            with as_input_error("The stream's saved members: ", ". Run the stream again to save them anew"):
                load_committee(self.committee, state, prefix)
