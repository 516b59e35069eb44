"""Build a misinformation detector for a new event from very few labels."""

import sys
from importlib import import_module
from typing import Any

_HOMES = {
    "datamodules.base": ["PostsDataModule"],
    "datamodules.corpora": ["Demo", "FakeNewsNet", "PHEME", "Table", "Telegram"],
    "datamodules.errors": ["InputError"],
    "datamodules.posts": ["Corpus", "as_posts"],
    "lightning_modules": ["BertBaseline", "DDT", "KernelDetector", "PostClassifier", "StackingEnsemble", "Task"],
    "lightning_modules.cross_domain": ["EANN", "EDDFN", "FinDCL", "MDFEND"],
    "lightning_modules.layers.encoder": ["TextEncoder"],
    "rumorsift.prediction.detector": ["Detector"],
    "rumorsift.labelling.file_oracle": ["FileOracle"],
    "rumorsift.loop.callback": ["ActiveLearning"],
    "rumorsift.labelling.experiment": ["Experiment"],
    "rumorsift.labelling.oracles": ["Oracle", "SimulatedOracle"],
    "strategies": [
        *("Pool", "Strategy", "BADGE", "BALD", "CLUE", "CoreSet", "DualAspect", "Entropy", "KMeans"),
        *("LeastConfidence", "Margin", "MostLikely", "ProbCover", "Random", "TQS", "TypiClust"),
    ],
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    """Import a public name on first use: torch takes seconds to load, and ``--help`` needs none of it."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'rumorsift' has no attribute {name!r}")


def short_class_name(path: str) -> str:
    """Return a built-in class's bare name, so that saved settings outlive a move of its file."""
    module, _, name = path.rpartition(".")
    return name if name in __all__ and getattr(sys.modules.get(module), name, None) is __getattr__(name) else path
