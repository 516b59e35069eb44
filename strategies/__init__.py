"""Query strategies: from tensors and a random generator to the posts worth labelling."""

from strategies.base import Pool, Strategy
from strategies.chance import Random
from strategies.clustering import CLUE, KMeans
from strategies.cold_start import ProbCover, TypiClust
from strategies.contrast import CAL
from strategies.diversity import BADGE, CoreSet
from strategies.herding import UncertaintyHerding
from strategies.information import EPIG
from strategies.look_ahead import LookAhead
from strategies.search import MostLikely, NewStories
from strategies.transfer import TQS, DualAspect
from strategies.uncertainty import BALD, Entropy, LeastConfidence, Margin

__all__ = [
    "BADGE",
    "BALD",
    "CAL",
    "CLUE",
    "EPIG",
    "TQS",
    "CoreSet",
    "DualAspect",
    "Entropy",
    "KMeans",
    "LeastConfidence",
    "LookAhead",
    "Margin",
    "MostLikely",
    "NewStories",
    "Pool",
    "ProbCover",
    "Random",
    "Strategy",
    "TypiClust",
    "UncertaintyHerding",
]
