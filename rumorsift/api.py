"""The public names. ``rumorsift`` imports this on the first use of one."""

from datamodules.base import PostsDataModule
from datamodules.batches import Batch, Batches, Features, Featurizer
from datamodules.corpora import PHEME, Demo, FakeNewsNet, Table, Telegram
from datamodules.features.text import Texts
from lightning_modules import DDT, BertBaseline, KernelDetector, PostClassifier, StackingEnsemble, Task
from lightning_modules.base import dropout_on
from lightning_modules.cross_domain import EANN, EDDFN, MDFEND, FinDCL
from lightning_modules.layers.encoder import TextEncoder
from rumorsift.callback import ActiveLearning
from rumorsift.energy import Energy
from rumorsift.exporting.export import export_model
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.learner.claims import Claim, Claims
from rumorsift.learner.detector import Detector
from rumorsift.learner.stories import find_stories
from rumorsift.oracles.base import Oracle
from rumorsift.oracles.files import FileOracle
from rumorsift.oracles.llm.adviser import LLM
from rumorsift.oracles.simulation import SimulatedOracle
from rumorsift.reports.briefing import write_briefing
from rumorsift.stories.claims.reach import Reach
from rumorsift.stories.fact_checks.source import FactChecks
from rumorsift.stories.overview import Stories
from rumorsift.text_classifier import TextClassifier
from rumorsift_core.costs import Rates
from rumorsift_core.errors import InputError
from rumorsift_core.posts import Corpus, as_posts
from strategies import (
    BADGE,
    BALD,
    CAL,
    CLUE,
    EPIG,
    TQS,
    CoreSet,
    DualAspect,
    Entropy,
    KMeans,
    LeastConfidence,
    LookAhead,
    Margin,
    MostLikely,
    NewStories,
    Pool,
    ProbCover,
    Random,
    Strategy,
    TypiClust,
    UncertaintyHerding,
)
from strategies.base import highest

__all__ = [
    "BADGE",
    "BALD",
    "CAL",
    "CLUE",
    "DDT",
    "EANN",
    "EDDFN",
    "EPIG",
    "LLM",
    "MDFEND",
    "PHEME",
    "TQS",
    "ActiveLearner",
    "ActiveLearning",
    "Batch",
    "Batches",
    "BertBaseline",
    "Claim",
    "Claims",
    "CoreSet",
    "Corpus",
    "Demo",
    "Detector",
    "DualAspect",
    "Energy",
    "Entropy",
    "FactChecks",
    "FakeNewsNet",
    "Features",
    "Featurizer",
    "FileOracle",
    "FinDCL",
    "InputError",
    "KMeans",
    "KernelDetector",
    "LeastConfidence",
    "LookAhead",
    "Margin",
    "MostLikely",
    "NewStories",
    "Oracle",
    "Pool",
    "PostClassifier",
    "PostsDataModule",
    "ProbCover",
    "Random",
    "Rates",
    "Reach",
    "SimulatedOracle",
    "StackingEnsemble",
    "Stories",
    "Strategy",
    "Table",
    "Task",
    "Telegram",
    "TextClassifier",
    "TextEncoder",
    "Texts",
    "TypiClust",
    "UncertaintyHerding",
    "as_posts",
    "dropout_on",
    "export_model",
    "find_stories",
    "highest",
    "write_briefing",
]
