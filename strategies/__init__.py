"""Query strategies: from tensors and a random generator to the posts worth labelling."""

from strategies.base import Pool, Strategy
from strategies.chance import Random
from strategies.transfer import DualAspect
from strategies.uncertainty import Entropy

__all__ = ["DualAspect", "Entropy", "Pool", "Random", "Strategy"]
