"""EDDFN: embracing domain differences in fake news (Silva et al., AAAI 2021), on text alone."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.batches import Batch, Batches, Featurizer
from datamodules.features.text import Texts
from lightning_modules.cross_domain.base import CrossDomain
from lightning_modules.layers.adversarial import reverse_gradient, two_layers
from rumorsift_core.task import Task

HALF = 256
BUCKETS = 2**16
GRAPH_WORDS = 600
COMMUNITIES = 8
SPECIFIC_WEIGHT = 10
SHARED_WEIGHT = 5


class EDDFN(CrossDomain):
    """An autoencoder with two halves. One is trained to reveal a post's topics, and the other to hide them."""

    words: Tensor
    degrees: Tensor

    @property
    def featurizers(self) -> list[Featurizer]:
        return [Texts(), *super().featurizers]

    def build(self, task: Task) -> None:
        super().build(task)
        self.encode = nn.Sequential(two_layers(self.pooled_width, 2 * HALF, HALF), nn.ReLU())
        self.decode = two_layers(2 * HALF, self.pooled_width, HALF)
        self.detector = nn.Linear(2 * HALF, len(task.classes))
        self.specific = two_layers(HALF, COMMUNITIES, 2 * COMMUNITIES)
        self.shared = two_layers(HALF, COMMUNITIES, 2 * COMMUNITIES)
        self.register_buffer("words", torch.zeros(GRAPH_WORDS, dtype=torch.long))
        self.register_buffer("degrees", torch.zeros(GRAPH_WORDS, COMMUNITIES))

    def observe(self, target: Batches, source: Batches) -> None:
        """Find the topics: communities of the commonest words, joined where they share a post."""
        import networkx  # here, since every command imports this model and few use it

        super().observe(target, source)
        posts = _words(np.concatenate([batch["text"] for batch in chain(target, source)]))
        common = np.argsort(-posts.sum(axis=0), kind="stable")[:GRAPH_WORDS]
        together = sparse.triu(posts[:, common].T @ posts[:, common], k=1)
        graph = networkx.from_scipy_sparse_array(together)
        communities = sorted(networkx.community.louvain_communities(graph, seed=0), key=len, reverse=True)
        self.words.copy_(torch.from_numpy(common))
        for number, community in enumerate(communities):
            topic = min(number, COMMUNITIES - 1)  # the smallest communities share the last
            for word in community:
                self.degrees[word, topic] = graph.degree(word, weight="weight")

    def embed(self, batch: Batch) -> Tensor:
        return self.encode(self.pooled(batch))

    def topics(self, texts: Sequence[str]) -> Tensor:
        """Return each community's share of the degrees of a text's words, ``[B, COMMUNITIES]``."""
        common = self.words.cpu().numpy()
        present = torch.from_numpy(_words(texts)[:, common].toarray()).to(self.degrees)
        return F.normalize(present @ self.degrees, p=1)

    def domain_loss(self, batch: Batch, features: Tensor) -> Tensor:
        topics = self.topics(batch["text"])
        specific, shared = features.chunk(2, dim=1)
        decoding_loss = F.mse_loss(self.decode(features), self.pooled(batch))
        specific_loss = F.mse_loss(self.specific(specific).sigmoid(), topics)
        shared_loss = F.mse_loss(self.shared(reverse_gradient(shared, 1.0)).sigmoid(), topics)
        return decoding_loss + SPECIFIC_WEIGHT * specific_loss + SHARED_WEIGHT * shared_loss


def _words(texts: Sequence[str] | np.ndarray) -> sparse.csr_array:
    hasher = HashingVectorizer(n_features=BUCKETS, stop_words="english", binary=True, norm=None, alternate_sign=False)
    return sparse.csr_array(hasher.transform(texts))
