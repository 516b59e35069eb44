"""Invented posts, for trying the product without a download."""

from typing import Any

from datamodules.base import PostsDataModule
from datamodules.corpora.pheme import CLASSES, read_compact
from datamodules.resources import RESOURCES
from rumorsift_core.posts import Corpus


class Demo(PostsDataModule):
    """360 model-written and model-labelled posts about three invented events.

    Args:
        target: harbour-fire, dam-warning or metro-blackout.
    """

    title = "Demo"
    classes = CLASSES
    positive = "rumour"

    def __init__(self, target: str = "harbour-fire", **kwargs: Any) -> None:
        super().__init__(target, **kwargs)

    def read(self, with_source: bool) -> Corpus:
        note = "The demo's posts are model-written and model-labelled: their accuracy means nothing."
        return Corpus(read_compact(RESOURCES / "demo_posts.csv"), (note,))
