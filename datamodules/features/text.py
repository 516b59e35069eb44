"""Texts themselves, and the clean-up that comes before any feature."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from datamodules.batches import Features
from datamodules.columns import Strings

LINK = re.compile(r"https?://\S+", re.IGNORECASE)


def without_links(text: str) -> str:
    """Replace each link by one word. A shortened link is a dozen random tokens that say only that it exists."""
    return " ".join(LINK.sub("http", text).split())


@dataclass(frozen=True)
class Texts:
    """Gives the column ``text``, for models that make their own features."""

    def __call__(self, texts: Sequence[str], device: torch.device) -> Features:
        return Features({"text": Strings(texts)})
