"""How settings name classes."""

import inspect
import sys
from collections.abc import Iterator
from typing import Any

PACKAGES = ("rumorsift", "lightning_modules", "datamodules", "strategies", "rumorsift_core")
LIBRARIES = ("sklearn", "xgboost")


def class_paths(settings: Any) -> Iterator[str]:
    """Yield the names of the classes in some nested settings."""
    if isinstance(settings, dict):
        if "class_path" in settings:
            yield str(settings["class_path"])
        settings = list(settings.values())
    if isinstance(settings, list):
        for value in settings:
            yield from class_paths(value)


def unimported_modules(settings: Any) -> list[str]:
    """Return the modules that only the user may import. A folder may come from anyone, and must not choose code."""
    modules = [path.rpartition(".")[0] for path in class_paths(settings)]
    foreign = [module for module in modules if module and module.partition(".")[0] not in LIBRARIES]
    return [module for module in foreign if module not in sys.modules]


def class_name(kind: type) -> str:
    """Return the name by which a config knows a class."""
    return short_name(f"{kind.__module__}.{kind.__name__}")


def short_name(path: str) -> str:
    """Return a built-in class's bare name, so that saved settings outlive a move of its file."""
    if path.partition(".")[0] in PACKAGES:
        return path.rpartition(".")[2]
    return path


def has_users_default(kind: type, argument: str) -> bool:
    """Return whether an argument's default is written in the user's own code. An edit of that is their choice."""
    for base in kind.__mro__:
        if "__init__" in vars(base) and argument in inspect.signature(base.__init__).parameters:  # type: ignore[misc]
            return base.__module__.partition(".")[0] not in PACKAGES
    return False
