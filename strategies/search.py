"""The strategies for finding misinformation, rather than for teaching the model."""

import torch
from torch import Generator, Tensor
from torch.nn import functional as F

from strategies.base import Pool, Strategy, highest, precise, require_at_least

NOVELTY_POWER = 1.5


class MostLikely(Strategy):
    """Take the posts most likely to be misinformation."""

    needs = frozenset({"probabilities", "positive"})

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        classes = list(pool.probabilities.unbind(dim=1))
        positive = classes.pop(pool.positive)
        others = torch.stack(classes).sum(dim=0)
        # The odds still tell posts apart when their probability has been rounded to 1.
        return highest(positive / others, count)


class NewStories(Strategy):
    """Take likely misinformation that is unlike every post labelled or picked so far.

    Args:
        candidates: This many posts are compared. Half are the likeliest, and half are drawn by their probability.
    """

    needs = frozenset({"probabilities", "positive", "likeness"})

    def __init__(self, candidates: int = 2000) -> None:
        require_at_least(2, candidates=candidates)
        self.candidates = candidates

    def query(self, pool: Pool, count: int, generator: Generator) -> Tensor:
        count = min(count, pool.size)
        if count == 0:
            return torch.arange(0)
        chances = precise(pool.probabilities[:, pool.positive].cpu()).clamp_min(1e-30)
        # In a large pool the likeliest posts can all be one story.
        turns = chances / torch.empty_like(chances).exponential_(generator=generator)
        turns[highest(chances, self.candidates // 2)] = torch.inf
        order = highest(turns, self.candidates + count)
        rows = order[: self.candidates]
        others = order[self.candidates :]
        picks = novel(chances[rows], pool.likeness(rows).cpu(), min(count, len(rows)))
        return torch.cat([rows[picks], others])[:count]


def novel(chances: Tensor, likeness: Tensor, count: int) -> Tensor:
    """Take, again and again, the post whose chance, discounted by its likeness to the nearest one seen, is highest.

    Args:
        chances: ``[N]``, all above 0.
        likeness: ``[N, N + L]``, to each other and to the labelled posts.
        count: At most N.

    Returns:
        ``[count]`` positions.
    """
    to_labelled = likeness[:, len(chances) :]
    nearest = F.pad(to_labelled, (0, 1)).amax(dim=1)  # The column of zeros serves where nothing is labelled.
    picks: list[int] = []
    for _ in range(count):
        gains = chances * (1 - nearest).clamp_min(1e-6) ** NOVELTY_POWER
        gains[picks] = -1
        pick = int(gains.argmax())
        picks.append(pick)
        nearest = nearest.maximum(likeness[:, pick])
    return torch.tensor(picks)
