"""What a DataModule asks of the model that reads it."""

from collections.abc import Mapping

import torch

from datamodules.batches import Batches, Column, Featurizer
from datamodules.features.text import Texts
from rumorsift_core.arithmetic import Arithmetic


class Reader:
    """Declares which posts and features a model's batches hold. As it is, it asks for the column ``text``."""

    uses_source = False
    """Whether it reads the posts of other events."""
    starts_from_source = False
    """Whether those alone let it score, before the target has any label."""
    trains_on_source = False
    """Whether its training batches hold the source's posts too."""
    target_repeats = 1
    """How many times a pass takes each of the target's labelled posts."""
    shares_training = True
    """Whether each training batch is divided among the processes."""
    uses_time = False
    """Whether its batches need ``time`` ``[B]``, in seconds."""
    uses_ids = False
    """Whether its batches need ``id``, a NumPy array of the posts' ids. A text that is no post of a corpus has None."""
    keep_links = False
    """Whether its featurizers read links in full, or as one word."""
    arithmetic: Arithmetic | None = None
    """What a precision of auto means for its frozen encoders. A run's folder and saved weights keep their own."""
    batch_size = 32
    scoring_batch_size = 256
    scoring_tokens: int | None = None
    """If set, posts are scored in batches of like length that hold this many tokens."""
    unlabelled_per_batch = 0
    """How many unlabelled posts join each training batch."""
    version: str | None = None
    """Changes whenever ``prepare`` would give other columns."""
    start_id: str | None = None
    """Changes whenever it is started anew, since its featurizers may then give other features."""

    @property
    def featurizers(self) -> list[Featurizer]:
        """What makes the columns of its batches."""
        return [Texts()]

    def prepare(self, posts: Batches) -> Mapping[str, Column]:
        """Return the columns for every fit to read. Work that no target label changes is done here, once."""
        return posts.columns

    def columns_for(self, posts: Batches, device: torch.device) -> Mapping[str, Column]:
        """Call ``prepare`` for a fit on that device."""
        return self.prepare(posts)
