"""FinDCL: fine-grained discrepancy contrastive learning (Yin et al., ICASSP 2024), adapted to short posts."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.batches import Batch, Batches, Featurizer
from datamodules.features.text import Texts
from lightning_modules.cross_domain.alterations import KINDS, alter
from lightning_modules.cross_domain.base import CrossDomain
from rumorsift_core.splits import shuffled
from rumorsift_core.task import Task

WIDTH = 128
PAIRS = 1000
PAIR_EPOCHS = 5
PAIR_BATCH = 40
TEMPERATURE = 0.07


class FinDCL(CrossDomain):
    """Classifies a post by its text, and by how it differs from a learnt vector for the truth about its event."""

    @property
    def featurizers(self) -> list[Featurizer]:
        return [Texts(), *super().featurizers]

    def build(self, task: Task) -> None:
        super().build(task)
        self.content = _perceptron(self.pooled_width, WIDTH)
        self.private_post = _perceptron(self.pooled_width, WIDTH)
        self.private_truth = _perceptron(self.pooled_width, WIDTH)
        self.discrepancy = _perceptron(2 * WIDTH, WIDTH)
        self.truths = nn.Parameter(torch.zeros(len(task.domains), self.pooled_width))
        self.detector = _perceptron(2 * WIDTH, len(task.classes))

    def observe(self, target: Batches, source: Batches) -> None:
        super().observe(target, source)
        distinct: set[str] = set()
        for batch in source or target:
            distinct.update(batch["text"])
        texts = shuffled(distinct, 0)[:PAIRS]
        altered, kinds = alter(texts)
        vectors = self._encode([*texts, *altered])
        with torch.enable_grad():
            self._learn_discrepancies(
                originals=vectors[: len(texts)],
                altered=vectors[len(texts) :],
                kinds=torch.tensor(kinds, device=self.device),
            )

    @torch.no_grad()
    def on_train_start(self) -> None:
        """Start each event's truth at the mean of its posts that are not misinformation."""
        super().on_train_start()
        labelled: Any = self.trainer.train_dataloader
        positive = self.task.positive_index
        sums = torch.zeros_like(self.truths)
        for batch in self.on_device(labelled.dataset.in_order(self.scoring_batch_size)):
            vectors = self.pooled(batch)
            if positive is not None:
                # Misinformation adds zeros. Without it a batch could be empty, which Apple's GPUs fail on.
                vectors = vectors * batch["label"].ne(positive)[:, None]
            sums.index_add_(0, batch["domain"], vectors)
        self.truths.copy_(F.normalize(sums))

    def embed(self, batch: Batch) -> Tensor:
        posts = self.pooled(batch)
        truths = F.normalize(self.truths)
        match = (posts @ truths.T).softmax(dim=1)
        truth = match @ truths * self.pooled_width**0.5
        certainty = _certainty(match)
        private = torch.cat([self.private_truth(truth), self.private_post(posts)], dim=1)
        return torch.cat([self.content(posts), certainty * self.discrepancy(private)], dim=1)

    def _encode(self, texts: list[str]) -> Tensor:
        """Return the standardised means of texts that are in no batch, ``[N, pooled_width]``."""
        encoder = self.encoder.frozen.within(self.arithmetic)
        column = encoder(texts, self.device).columns["pooled"]
        pooled = torch.as_tensor(column[torch.arange(len(texts))], device=self.device)
        return self.pooled({"pooled": pooled})

    def _learn_discrepancies(self, originals: Tensor, altered: Tensor, kinds: Tensor) -> None:
        """Train on N texts' vectors, those of their falsified copies, and the ``[N]`` kinds of falsification."""
        shared = _perceptron(self.pooled_width, WIDTH)
        classify = nn.Linear(WIDTH, KINDS)
        trained = nn.ModuleList([self.private_truth, self.private_post, self.discrepancy, shared, classify])
        trained.to(self.device).train()
        optimizer = torch.optim.AdamW(trained.parameters(), self.hparams["learning_rate"])
        for _ in range(PAIR_EPOCHS):
            for rows in torch.randperm(len(kinds)).split(PAIR_BATCH):
                private_original = self.private_truth(originals[rows])
                private_altered = self.private_post(altered[rows])
                shared_original = shared(originals[rows])
                shared_altered = shared(altered[rows])
                delta = self.discrepancy(torch.cat([private_original, private_altered], dim=1))

                overlap = _overlap(private_original, shared_original) + _overlap(private_altered, shared_altered)
                loss = 1 - F.cosine_similarity(shared_original, shared_altered).mean() + overlap
                loss = loss + contrastive_loss(delta, kinds[rows]) + F.cross_entropy(classify(delta), kinds[rows])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        optimizer.zero_grad()
        trained.eval()


def contrastive_loss(vectors: Tensor, kinds: Tensor) -> Tensor:
    """Return the supervised contrastive loss of ``[B, D]`` vectors. One with no partner of its kind is skipped."""
    itself = torch.eye(len(kinds), dtype=torch.bool, device=kinds.device)
    likeness = (F.normalize(vectors) @ F.normalize(vectors).T / TEMPERATURE).masked_fill(itself, -1e4)
    partners = (kinds[:, None] == kinds) & ~itself
    losses = -(likeness.log_softmax(dim=1) * partners).sum(dim=1) / partners.sum(dim=1).clamp_min(1)
    return losses.sum() / partners.any(dim=1).sum().clamp_min(1)


def _certainty(match: Tensor) -> Tensor | float:
    """Return the variance of ``[B, events]`` matches as a share of the most that it can be, ``[B, 1]``.

    This silences a post that matches no event.
    """
    events = match.shape[1]
    if events == 1:
        return 1.0
    return match.var(dim=1, correction=0, keepdim=True) * events**2 / (events - 1)


def _overlap(private: Tensor, shared: Tensor) -> Tensor:
    return F.cosine_similarity(private, shared).relu().mean()


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.Dropout(0.5), nn.ReLU(), nn.Linear(WIDTH, outputs))
