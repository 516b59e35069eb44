"""Importing a command's libraries in as little time as they allow."""

import gc
import sys
from importlib import import_module
from types import ModuleType


def import_command(name: str) -> ModuleType:
    """Import a module, and keep the garbage collector from walking the libraries' objects, now and from now on."""
    if name in sys.modules:
        return sys.modules[name]
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
