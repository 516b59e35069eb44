"""The stream's members: what they read, and how they are fitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from datamodules.features.encoder import Encoding
from ensembles.committee import Committee, built_in_views
from ensembles.members import Description, make_members
from lightning_modules.layers.encoder import DEPTHS, TextEncoder
from lightning_modules.layers.stream_members import StreamMembers
from lightning_modules.layers.text_scaling import ngrams_of
from lightning_modules.stream_detector import StreamDetector, pooled_by
from rumorsift_core.arithmetic import Precision
from rumorsift_core.errors import require
from rumorsift_core.language import ENGLISH, encoder_for
from rumorsift_core.links import without_links
from rumorsift_core.run.journal import Features

SECOND_ENCODER, SECOND_DEPTH = "FacebookAI/roberta-base", 0.75
HALF_LIVES, WINDOWS = [25, 100, 300], [100, 300, 1000]
NO_MEMBERS: list[Description] = []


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
        self.descriptions, self.members = list(members), make_members(members)
        Committee(self.members, built_in_views(True, None), 0)
        self.names = [*(f"half-life {half_life}" for half_life in half_lives), *(m.name for m in self.members)]

    def _encoders(self, language: str) -> list[dict[str, Any]]:
        """Return the exact encoders for posts in that language, as ``StreamDetector`` takes them."""
        first, second = encoder_for(language) if self.encoder == "auto" else self.encoder, self.second_encoder
        if second == "auto":
            second = SECOND_ENCODER if self.encoder == "auto" and language == ENGLISH else None
        chosen = [(first, DEPTHS), *([(second, [SECOND_DEPTH])] if second else [])]
        encoders = [(TextEncoder(name, None, depths), depths) for name, depths in chosen]
        require(encoders[0][0].width == encoders[-1][0].width, f"{first} and {second} differ in width")
        return [{"name": own.name, "revision": own.frozen.version, "depths": depths} for own, depths in encoders]

    def detector(self, language: str) -> StreamDetector:
        """Return the model that will hold what the stream learns of posts in that language."""
        return StreamDetector(self._encoders(language), self.precision, list(self.half_lives), self.descriptions)

    def fit(self, known: Features, labels: np.ndarray, classes: int) -> StreamMembers:
        """Return members that are fitted on these posts."""
        members = StreamMembers(known.pooled.shape[1:], classes, self.half_lives, self.members)
        members.fit(*known, labels)
        return members


def featurize(encodings: Sequence[Encoding], texts: Sequence[str]) -> Features:
    """Return the features of a few texts."""
    texts = [without_links(text) for text in texts]
    return Features(texts, pooled_by(encodings, texts), ngrams_of(texts))
