"""A small head that stands in for any run's model."""

from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from datamodules.batches import Batch, Featurizer
from datamodules.features.ngrams import NgramKeys
from lightning_modules.exported.base import Exported, imitate
from lightning_modules.layers.calibration import Threshold, with_likeliest_flagged
from lightning_modules.layers.encoder import TextEncoder
from lightning_modules.layers.kernel import wording_kernel, wording_matrix
from lightning_modules.layers.scaling import StandardiseAnyScale, TfIdf
from lightning_modules.layers.vocabulary import Vocabulary
from rumorsift_core.errors import require
from rumorsift_core.task import Task

MIN_POSTS = 5
"""It keeps nothing that fewer distinct posts have."""
NGRAMS = 2**15


class Distilled(Exported):
    """One linear layer on a frozen encoder's vectors, and on the n-grams that at least five posts have.

    Args:
        encoder: The arguments of its ``TextEncoder``. With none it reads the wording, and any vectors of the user's.
        pieces: A longer text is read in up to this many pieces.
        keep_links: Whether it reads links in full, or as one word.
    """

    scoring_batch_size = 2048

    def __init__(self, encoder: dict[str, Any] | None = None, pieces: int = 1, keep_links: bool = False) -> None:
        super().__init__()
        self.keep_links = keep_links
        self.encoder: TextEncoder | None = None
        if encoder:
            self.encoder = TextEncoder(**encoder)
            require(
                self.encoder.version == encoder["revision"],
                f"The encoder {self.encoder.name} has changed since this model was exported",
            )

    @property
    def featurizers(self) -> list[Featurizer]:
        if not self.encoder:
            return [NgramKeys()]
        return [NgramKeys(), replace(self.encoder.frozen, pieces=self.hparams["pieces"])]

    def build(self, task: Task) -> None:
        super().build(task)
        classes = len(task.classes)
        self.width = task.vector_width
        if self.encoder:
            self.width = len(self.encoder.layers) * self.encoder.width
        self.standardise = StandardiseAnyScale(self.width)
        self.vocabulary = Vocabulary(NGRAMS)
        self.tfidf = TfIdf(NGRAMS)
        self.flagging = Threshold()
        self.vector_weights = _blank(self.width, classes)
        self.ngram_weights = _blank(NGRAMS, classes)
        self.intercepts = _blank(classes)

    @torch.no_grad()
    def imitate(self, posts: Batch, own_words: Sequence[str], probabilities: Tensor, threshold: float | None) -> Tensor:
        """Learn ``[N, C]`` probabilities of distinct posts, on the CPU. Return each post's, had it been left out.

        Only a post's ``own_words`` count towards an n-gram's being common.
        """
        counted = NgramKeys()(own_words, self.device).columns["ngram_keys"]
        self.vocabulary.fit(counted[torch.arange(len(own_words))], MIN_POSTS)
        ngrams = self.vocabulary(posts["ngram_keys"])
        self.tfidf.fit([ngrams])
        gram = wording_kernel(ngrams, ngrams, self.tfidf)
        vectors = torch.zeros(len(probabilities), 0)
        share = 1.0
        if self.width:
            pooled = posts["pooled"].flatten(1)
            is_common = pooled.ne(0).sum(dim=0) >= MIN_POSTS  # a user's own vectors may count words
            self.standardise.fit([pooled * is_common])
            vectors = self.standardise(pooled).float()
            gram.addmm_(vectors, vectors.T, alpha=1 / self.width)
            share = 0.5

        fit = imitate(share * gram, probabilities)
        shares = share * fit.shares
        self.vector_weights.copy_(vectors.T @ shares / max(self.width, 1))
        self.ngram_weights.copy_(torch.from_numpy(wording_matrix(ngrams, self.tfidf).T @ shares.numpy()))
        self.intercepts.copy_(fit.intercepts)
        if threshold is not None:
            self.flagging.chosen = torch.tensor([threshold])
        return fit.held_out

    def signals(self, batch: Batch, needs: Set[str]) -> dict[str, Tensor]:
        logits = self.tfidf(self.vocabulary(batch["ngram_keys"]), self.ngram_weights) + self.intercepts
        if self.width:
            logits += self.standardise(batch["pooled"].flatten(1)).float() @ self.vector_weights
        return {"probabilities": logits.softmax(dim=1)}

    @property
    def threshold(self) -> float | None:  # type: ignore[override]
        return self.flagging.value

    def decide(self, probabilities: Tensor) -> Tensor:
        return with_likeliest_flagged(super().decide(probabilities), probabilities, self.task.positive_index)


def _blank(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape), requires_grad=False)
