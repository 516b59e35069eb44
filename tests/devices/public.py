"""The names of all the models and strategies, so that a new one cannot be left out of the tests."""

import lightning_modules
import strategies
from rumorsift import PostClassifier, Strategy, api

PUBLIC = {name: getattr(module, name) for module in (api, lightning_modules, strategies) for name in module.__all__}


def _subclasses(base):
    return [name for name, kind in PUBLIC.items() if base in getattr(kind, "__mro__", ())[1:]]


MODELS = _subclasses(PostClassifier)
STRATEGIES = _subclasses(Strategy)
