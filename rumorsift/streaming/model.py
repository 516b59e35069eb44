"""The stream's members: what they read, and how they are fitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ensembles.committee import built_in_views, require_views
from ensembles.members import Description, make_members
from lightning_modules.layers.encoder import DEPTHS, TextEncoder
from lightning_modules.layers.stream_members import StreamMembers
from lightning_modules.stream_detector import StreamDetector
from rumorsift.streaming.features import Features
from rumorsift_core.arithmetic import Pooling, Precision
from rumorsift_core.errors import require
from rumorsift_core.language import ENGLISH, encoder_for

SECOND_ENCODER = "FacebookAI/roberta-base"
SECOND_DEPTHS = [0.75]
HALF_LIVES = [25, 100, 300]
WINDOWS = [100, 300, 1000]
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
        pooling: How a layer's tokens become one vector. auto follows the encoder's authors in its last layer.
        prompt: It goes before each text. With null it is the one that the encoder's authors ask for.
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
        pooling: Pooling = "auto",
        prompt: str | None = None,
    ) -> None:
        require(windows and len(set(windows)) == len(windows), "model.windows must name one size or more, each once")
        require(half_lives or members, "model.half_lives or model.members must name a member")
        require(min(*half_lives, *windows, memory - 1) > 0, "model.half_lives, windows and memory must be above 0")
        require(max(memory, *windows) <= 20_000, "model.memory and model.windows are limited to 20,000 labels")
        self.encoder = encoder
        self.second_encoder = second_encoder
        self.precision = encoder_precision
        self.pooling = pooling
        self.prompt = prompt
        self.half_lives = half_lives
        self.windows = sorted(windows, reverse=True)
        self.memory = memory
        self.descriptions = list(members)
        self.members = make_members(members)
        require_views(self.members, built_in_views(True, None))
        self.names = [f"half-life {half_life}" for half_life in half_lives]
        self.names += [member.name for member in self.members]

    def detector(self, language: str) -> StreamDetector:
        """Return the model that will hold what the stream learns of posts in that language."""
        return StreamDetector(self._encoders(language), self.precision, list(self.half_lives), self.descriptions)

    def fit(self, features: Features, labels: np.ndarray, classes: int) -> StreamMembers:
        """Return members that are fitted on these posts."""
        members = StreamMembers(features.pooled.shape[1:], classes, self.half_lives, self.members)
        members.fit(features.texts, features.pooled, features.ngrams, labels)
        return members

    def _encoders(self, language: str) -> list[dict[str, Any]]:
        """Return the exact encoders for posts in that language, as ``StreamDetector`` takes them."""
        name = self.encoder
        if name == "auto":
            name = encoder_for(language)
        first, first_settings = _exact_encoder(name, DEPTHS, self.pooling, self.prompt)
        encoders = [first_settings]
        second_name = self._second_name(language)
        if second_name:
            second, second_settings = _exact_encoder(second_name, SECOND_DEPTHS, self.pooling, self.prompt)
            require(first.width == second.width, f"{name} and {second_name} differ in width")
            encoders.append(second_settings)
        return encoders

    def _second_name(self, language: str) -> str | None:
        if self.second_encoder != "auto":
            return self.second_encoder
        if self.encoder == "auto" and language == ENGLISH:
            return SECOND_ENCODER
        return None


def _exact_encoder(
    name: str, depths: Sequence[float], pooling: Pooling, prompt: str | None
) -> tuple[TextEncoder, dict[str, Any]]:
    """Return an encoder, and the arguments that make just the same one again."""
    encoder = TextEncoder(name, None, depths, pooling=pooling, prompt=prompt)
    settings: dict[str, Any] = {"name": encoder.name, "revision": encoder.version, "depths": depths}
    return encoder, settings | {"pooling": pooling, "prompt": encoder.recipe.prompt} | encoder.guessed_settings
