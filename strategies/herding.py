"""The strategy that covers the model's doubt, and so moves from typical posts to doubtful ones as labels come."""

import torch
from torch import Generator, Tensor
from torch.nn.functional import normalize

from strategies.base import CHUNK, Pool, Strategy, in_chunks, require_at_least, require_temperature, samples_with_shares
from strategies.geometry import SAME, nearest_distances, squared_distances
from strategies.uncertainty import closeness, relative, tempered

GLANCE = 64
"""How many out-of-date gains are measured again at once."""


def smallest_gap(points: Tensor) -> float | None:
    """Return the least squared distance between two of ``[N, D]`` unit vectors that differ, if any do."""

    def gaps(chunk: Tensor) -> Tensor:
        distances = squared_distances(chunk, points)
        return distances.masked_fill_(distances < SAME, torch.inf).amin(dim=1)

    if len(points) < 2:
        return None
    gap = float(in_chunks(gaps, points).min())
    if gap == torch.inf:
        return None
    return gap


def bell(distances: Tensor, squared_radius: float) -> Tensor:
    """Turn squared distances between unit vectors into a Gaussian kernel, in place."""
    distances.masked_fill_(distances < SAME, 0)  # A small radius would magnify the rounding between copies.
    return distances.div_(-squared_radius).clamp_(min=-40).exp_()  # Smaller numbers are slow, and add nothing.


def kernel_among(points: Tensor, squared_radius: float) -> Tensor:
    """Return the ``[N, N]`` Gaussian kernel of ``[N, D]`` unit vectors. It is symmetric, so only half is computed."""
    kernel = points.new_empty(len(points), len(points))
    for start in range(0, len(points), CHUNK):
        end = start + CHUNK
        block = bell(squared_distances(points[start:end], points[start:]), squared_radius)
        kernel[start:end, start:] = block
        kernel[start:, start:end] = block.T
    return kernel


def herd(kernel: Tensor, covered: Tensor, doubt: Tensor, count: int) -> Tensor:
    """Take, again and again, the post that adds the most to the sum of each post's doubt times its cover.

    A gain can only shrink as posts are picked. So an old one is an upper bound, and few need be measured again.

    Args:
        kernel: ``[N, N]``, how far each post would cover each other.
        covered: ``[N]``, how far the labelled posts cover each.
        doubt: ``[N]`` weights.
        count: At most N.

    Returns:
        ``[count]`` positions.
    """
    gains = torch.full_like(doubt, torch.inf)
    picks: list[int] = []
    for _ in range(count):
        is_old = gains > 0
        while is_old[gains.argmax()]:
            rows = gains.masked_fill(~is_old, -1).topk(min(GLANCE, int(is_old.sum()))).indices
            gains[rows] = kernel[rows].sub_(covered).clamp_(min=0) @ doubt
            is_old[rows] = False
        pick = int(gains.argmax())
        picks.append(pick)
        gains[pick] = -1
        covered = covered.maximum(kernel[pick])
    return torch.tensor(picks, dtype=torch.long)


class UncertaintyHerding(Strategy):
    """Keep taking the post that is near the most doubt that no labelled or taken post is near (Bae et al., 2025).

    Args:
        radius: The kernel's width, between embeddings scaled to length 1. With 0 it is the least distance between two
            labelled posts, or 1 until there are two.
        temperature: Divides the logits. The lower it is, the more the doubtful posts outweigh the rest.
        sample_size: A larger pool is cut to this many posts at random.
    """

    needs = frozenset({"probabilities", "embeddings", "labelled_embeddings"})
    starts_cold = True

    def __init__(self, radius: float = 0.0, temperature: float = 1.0, sample_size: int = 5000) -> None:
        require_at_least(0, radius=radius)
        require_temperature(temperature)
        require_at_least(1, sample_size=sample_size)
        self.radius = radius
        self.temperature = temperature
        self.sample_size = sample_size

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        labelled = normalize(pool.labelled_embeddings.float()).cpu()
        squared_radius = self.radius**2 or smallest_gap(labelled) or 1.0
        picks = torch.arange(0)
        for rows, share in samples_with_shares(pool.size, self.sample_size, count, generator):
            points = normalize(pool.embeddings[rows].float()).cpu()
            kernel = kernel_among(points, squared_radius)
            covered = bell(nearest_distances(points, labelled), squared_radius)
            doubt = relative(closeness(tempered(pool.probabilities[rows], self.temperature)))
            best = herd(kernel, covered, doubt.cpu(), share)
            picks = torch.cat([picks, rows[best]])
            labelled = torch.cat([labelled, points[best]])
        return picks
