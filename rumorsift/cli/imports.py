"""Importing a command's libraries in as little time as they allow."""

import gc
import logging
import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import ModuleType

READ_BY_LIGHTNING = {"Metric": "metric", "MetricCollection": "collections", "__version__": "__about__"}
"""Lightning imports torchmetrics for these names, and the whole of that package imports transformers."""


def import_command(name: str) -> ModuleType:
    """Import a module, and keep the garbage collector from walking the libraries' objects, now and from now on."""
    if name in sys.modules:
        return sys.modules[name]
    _defer_torchmetrics()
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def _defer_torchmetrics() -> None:
    """Take Lightning's names from their own modules, and run the package's ``__init__`` once any other is asked for."""
    if "torchmetrics" in sys.modules:
        return
    spec = find_spec("torchmetrics")
    assert spec and spec.loader
    package, loader = sys.modules.setdefault(spec.name, module_from_spec(spec)), spec.loader

    def look_up(name: str) -> object:
        if name in READ_BY_LIGHTNING:
            import_module("torchmetrics.utilities")  # first, as in the whole package, since it is in a cycle
            return getattr(import_module(f"torchmetrics.{READ_BY_LIGHTNING[name]}"), name)
        del package.__getattr__
        loader.exec_module(package)
        return getattr(package, name)

    vars(package).update(__getattr__=look_up, _logger=logging.getLogger(spec.name))
