"""The stream's members: what they read, and how they are fitted."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from datamodules.batches import Ragged
from datamodules.errors import InputError, require
from datamodules.features.encoder import Encoding, Precision
from datamodules.features.ngrams import Ngrams
from datamodules.language import ENGLISH, encoder_for
from datamodules.links import without_links
from ensembles.committee import Committee, Posts, built_in_views
from ensembles.members import Description, make_members
from lightning_modules.layers.encoder import DEPTHS, TextEncoder
from lightning_modules.layers.recency import RecencyRidges
from rumorsift.store.journal import Features

SECOND_ENCODER, SECOND_DEPTH = "FacebookAI/roberta-base", 0.75
HALF_LIVES, WINDOWS = [25, 100, 300], [100, 300, 1000]
NO_MEMBERS: list[Description] = []
MIN_LABELS_FOR_MEMBERS = 50
"""With fewer, some classifiers cannot be fitted, so those members abstain."""
CPU = torch.device("cpu")


class StreamEnsemble:
    """Members that are fitted on the latest labels, under one meta-model for each window.

    Args:
        encoder: A name on the Hugging Face hub, a folder, or auto to suit the posts' language.
        second_encoder: Another of the same width, or null. auto is RoBERTa, for English with encoder at auto.
        encoder_precision: The arithmetic of the encoders. auto is bfloat16 where the hardware has it.
        half_lives: One kernel member for each: the number of later labels that halves a post's weight.
        members: More members, as StackingEnsemble takes them.
        windows: One meta-model for each: the number of latest labels that its weights are fitted on.
        memory: The number of latest labels that the members are fitted on.
    """

    def __init__(
        self,
        encoder: str = "auto",
        second_encoder: str | None = "auto",
        encoder_precision: Precision = "auto",
        half_lives: Sequence[int] = HALF_LIVES,
        members: Sequence[Description] = NO_MEMBERS,
        windows: Sequence[int] = WINDOWS,
        memory: int = 2500,
    ) -> None:
        require(windows and len(set(windows)) == len(windows), "model.windows must name one size or more, each once")
        require(half_lives or members, "model.half_lives or model.members must name a member")
        require(min(*half_lives, *windows, memory - 1) > 0, "model.half_lives, windows and memory must be above 0")
        require(max(memory, *windows) <= 20_000, "model.memory and model.windows are limited to 20,000 labels")
        self.encoder, self.second_encoder, self.precision = encoder, second_encoder, encoder_precision
        self.half_lives, self.windows, self.memory = half_lives, sorted(windows, reverse=True), memory
        self.members = make_members(members)
        Committee(self.members, built_in_views(True, None), 0)
        self.names = [*(f"half-life {half_life}" for half_life in half_lives), *(m.name for m in self.members)]

    def encoders(self, language: str) -> list[TextEncoder]:
        """Return the encoders for posts in that language."""
        first, second = encoder_for(language) if self.encoder == "auto" else self.encoder, self.second_encoder
        if second == "auto":
            second = SECOND_ENCODER if self.encoder == "auto" and language == ENGLISH else None
        chosen = [(first, DEPTHS), *([(second, [SECOND_DEPTH])] if second else [])]
        encoders = [TextEncoder(name, None, depths, precision=self.precision) for name, depths in chosen]
        require(encoders[0].width == encoders[-1].width, f"{first} and {second} differ in width")
        return encoders

    def fit(self, known: Features, labels: np.ndarray, classes: int) -> Callable[[Features], np.ndarray]:
        """Fit the members, and return a function from posts to their ``[N, M, C]`` probabilities."""
        parts: list[Callable[[Features], np.ndarray]] = []
        if self.half_lives:
            ridges = RecencyRidges(known.pooled, known.ngrams, torch.from_numpy(labels), classes, self.half_lives)
            parts.append(lambda posts: ridges(posts.pooled, posts.ngrams).numpy())
        if self.members and len(labels) < MIN_LABELS_FOR_MEMBERS:
            parts.append(lambda posts: np.full((len(posts.texts), len(self.members), classes), 1 / classes))
        elif self.members:
            committee = Committee(self.members, built_in_views(True, None), classes)
            try:
                committee.fit(_as_posts(known), labels, None, 0, torch.get_num_threads())
            except ValueError as error:
                raise InputError(str(error)) from error
            parts.append(lambda posts: committee.ask(_as_posts(posts)))
        return lambda posts: np.concatenate([part(posts) for part in parts], axis=1).astype(np.float32)


def featurize(encodings: Sequence[Encoding], texts: Sequence[str]) -> Features:
    """Return the features of a few texts."""
    texts, rows = [without_links(text) for text in texts], torch.arange(len(texts))
    pooled = torch.cat([torch.as_tensor(encoding(texts).columns["pooled"][rows]) for encoding in encodings], dim=1)
    ngrams = Ngrams()(texts, CPU).columns["ngrams"][rows]
    assert isinstance(ngrams, Ragged)
    return Features(texts, pooled, ngrams)


def _as_posts(features: Features) -> Posts:
    return Posts(features.texts, features.pooled.flatten(1).float().numpy(), np.empty(0))
