"""FinDCL: fine-grained discrepancy contrastive learning (Yin et al., ICASSP 2024), adapted to short posts."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.batches import Batch, Batches, Featurizer
from datamodules.features.text import Texts
from lightning_modules.cross_domain.alterations import KINDS, alter
from lightning_modules.cross_domain.base import CrossDomain
from lightning_modules.task import Task
from rumorsift_core.splits import shuffled

WIDTH = 128
PAIRS, PAIR_EPOCHS, PAIR_BATCH = 1000, 5, 40
TEMPERATURE = 0.07


class FinDCL(CrossDomain):
    """Classifies a post by its text, and by how it differs from a learnt vector for the truth about its event."""

    @property
    def featurizers(self) -> list[Featurizer]:
        return [Texts(), *super().featurizers]

    def build(self, task: Task) -> None:
        super().build(task)
        self.content = _perceptron(self.pooled_width, WIDTH)
        self.private_post, self.private_truth = (_perceptron(self.pooled_width, WIDTH) for _ in range(2))
        self.discrepancy = _perceptron(2 * WIDTH, WIDTH)
        self.truths = nn.Parameter(torch.zeros(len(task.domains), self.pooled_width))
        self.detector = _perceptron(2 * WIDTH, len(task.classes))

    def observe(self, target: Batches, source: Batches) -> None:
        super().observe(target, source)
        texts = shuffled({text for batch in source or target for text in batch["text"]}, 0)[:PAIRS]
        altered, kinds = alter(texts)
        encoder = self.encoder.frozen.within(self.arithmetic)
        column = encoder([*texts, *altered], self.device).columns["pooled"]
        vectors = self.pooled({"pooled": torch.as_tensor(column[torch.arange(2 * len(texts))], device=self.device)})
        with torch.enable_grad():
            self._learn_discrepancies(
                vectors[: len(texts)], vectors[len(texts) :], torch.tensor(kinds, device=self.device)
            )

    @torch.no_grad()
    def on_train_start(self) -> None:
        """Start each event's truth at the mean of its posts that are not misinformation."""
        super().on_train_start()
        labelled: Any = self.trainer.train_dataloader
        sums, positive = torch.zeros_like(self.truths), self.task.positive_index
        for batch in self.on_device(labelled.dataset.in_order(self.scoring_batch_size)):
            true = batch["label"].ne(-1 if positive is None else positive)
            # The others add zeros. Without them a batch could be empty, which Apple's GPUs fail on.
            sums.index_add_(0, batch["domain"], self.pooled(batch) * true[:, None])
        self.truths.copy_(F.normalize(sums))

    def embed(self, batch: Batch) -> Tensor:
        posts, truths = self.pooled(batch), F.normalize(self.truths)
        match = (posts @ truths.T).softmax(dim=1)
        truth = match @ truths * self.pooled_width**0.5
        # The variance, as a share of the most that it can be, silences a post that matches no event.
        events = match.shape[1]
        certainty = match.var(dim=1, correction=0, keepdim=True) * events**2 / (events - 1) if events > 1 else 1
        private = torch.cat([self.private_truth(truth), self.private_post(posts)], dim=1)
        return torch.cat([self.content(posts), certainty * self.discrepancy(private)], dim=1)

    def _learn_discrepancies(self, originals: Tensor, altered: Tensor, kinds: Tensor) -> None:
        shared, classify = _perceptron(self.pooled_width, WIDTH), nn.Linear(WIDTH, KINDS)
        trained = nn.ModuleList([self.private_truth, self.private_post, self.discrepancy, shared, classify])
        optimizer = torch.optim.AdamW(trained.to(self.device).train().parameters(), self.hparams["learning_rate"])
        for _ in range(PAIR_EPOCHS):
            for rows in torch.randperm(len(kinds)).split(PAIR_BATCH):
                private = self.private_truth(originals[rows]), self.private_post(altered[rows])
                common = shared(originals[rows]), shared(altered[rows])
                delta = self.discrepancy(torch.cat(private, dim=1))
                apart = sum(F.cosine_similarity(*pair).relu().mean() for pair in zip(private, common, strict=True))
                loss = 1 - F.cosine_similarity(*common).mean() + apart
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


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.Dropout(0.5), nn.ReLU(), nn.Linear(WIDTH, outputs))
