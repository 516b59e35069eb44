"""A featurizer, a model and a query strategy of one's own, for the study in sweep.yaml."""

import re
import zlib
from collections.abc import Sequence, Set
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rumorsift import Batch, Featurizer, Pool, PostClassifier, Strategy, Task, highest


@dataclass(frozen=True)
class HashedWords:
    """Which words and marks a text has, hashed into a vector of length 1."""

    buckets: int

    def __call__(self, texts: Sequence[str], device: torch.device) -> dict[str, Tensor]:
        words = torch.zeros(len(texts), self.buckets)
        for row, text in enumerate(texts):
            for word in re.findall(r"\w+|[^\w\s]", text.lower()):
                words[row, zlib.crc32(word.encode()) % self.buckets] = 1
        return {"words": F.normalize(words)}


class SharedAndOwn(PostClassifier):
    """Logistic regression with one weight that all events share for each word, and one for the target alone.

    Args:
        buckets: How many words it tells apart.
        source_weight: How much a post of another event counts in the loss, beside one of the target.
    """

    supplies = frozenset({"probabilities"})
    uses_source = True
    trains_on_source = True
    batch_size = 256

    def __init__(self, buckets: int = 4096, source_weight: float = 0.1) -> None:
        super().__init__()
        self.words = HashedWords(buckets)
        self.source_weight = source_weight

    @property
    def featurizers(self) -> list[Featurizer]:
        return [self.words]

    def build(self, task: Task) -> None:
        super().build(task)
        self.shared = nn.Linear(self.words.buckets, len(task.classes))
        self.own = nn.Linear(self.words.buckets, len(task.classes))
        self.target = task.domains.index(task.target)

    def logits(self, batch: Batch) -> Tensor:
        """Return ``[B, C]``."""
        is_target = batch["domain"].eq(self.target)
        return self.shared(batch["words"]) + is_target[:, None] * self.own(batch["words"])

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        losses = F.cross_entropy(self.logits(batch), batch["label"], reduction="none")
        weights = torch.where(batch["domain"].eq(self.target), 1.0, self.source_weight)
        loss = (weights * losses).mean()
        self.log("train_loss", loss, batch_size=len(losses))
        return loss

    def configure_optimizers(self) -> object:
        return self.adam(0.1, {})

    def signals(self, batch: Batch, needs: Set[str]) -> dict[str, Tensor]:
        return {"probabilities": self.logits(batch).softmax(dim=1)}


class DoubtPerWord(Strategy):
    """Ask about the posts that give the most doubt for the least reading."""

    needs = frozenset({"probabilities", "texts"})

    def query(self, pool: Pool, count: int, generator: torch.Generator) -> Tensor:
        entropies = torch.special.entr(pool.probabilities).sum(dim=1).cpu()
        words = torch.tensor([len(text.split()) for text in pool.texts])
        return highest(entropies / words.sqrt(), count)
