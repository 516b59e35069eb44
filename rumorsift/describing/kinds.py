"""Telling a user that a part, such as a model or a strategy, is of the wrong kind."""

import inspect

from datamodules.base import PostsDataModule
from lightning_modules import PostClassifier
from rumorsift_core.errors import InputError
from strategies import Strategy

ROLES = {PostClassifier: "a model", PostsDataModule: "a corpus", Strategy: "a strategy"}


def require_kind(part: object, base: type, setting: str) -> None:
    """Refuse an argument from Python that is no instance of ``base``."""
    if isinstance(part, base):
        return
    if isinstance(part, str):
        raise InputError(f"{setting} must be an instance of rumorsift.{base.__name__}, and not the text {part!r}")
    if not isinstance(part, type):
        raise InputError(fault_of(type(part), base, setting))
    name = part.__name__
    raise InputError(
        fault_of(part, base, setting)
        or f"{setting} must be an instance of rumorsift.{base.__name__}, and not a class: give {name}() for {name}"
    )


def fault_of(kind: type, base: type, setting: str) -> str | None:
    """Say why a class cannot make what a setting needs, unless it can."""
    wanted = f"{setting} must be a subclass of rumorsift.{base.__name__}"
    if not issubclass(kind, base):
        role = next((role for other, role in ROLES.items() if issubclass(kind, other)), "not one")
        return f"{wanted}, but {kind.__name__} is {role}"
    if inspect.isabstract(kind):
        missing = " and ".join(sorted(vars(kind)["__abstractmethods__"]))
        return f"{wanted} that defines {missing}, which {kind.__name__} lacks"
    return None
