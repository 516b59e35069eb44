"""A run's settings as plain values, in the form of a config."""

import inspect
import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from datamodules.base import PostsDataModule
from lightning_modules import PostClassifier

PACKAGES = ("rumorsift", "lightning_modules", "datamodules", "strategies")


class Description(NamedTuple):
    """All of a run's settings, and those of them that are not defaults."""

    config: dict[str, Any]
    changed: dict[str, Any]

    @classmethod
    def of(cls, model: PostClassifier, data: PostsDataModule, **active: Any) -> Self:
        """Describe objects that were built in Python. Every setting of theirs counts as changed."""
        config = {
            "seed_everything": data.seed,
            "model": described(model, model.hparams),
            "data": described(data, data.settings | data.exact_settings),
            "active": active,
        }
        plain = json.loads(json.dumps(config, default=lambda part: described(part, getattr(part, "__dict__", {}))))
        return cls(plain, plain)


def described(part: object, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return an object's class, with those of ``values`` that are its arguments."""
    names = set[str]()
    for kind in type(part).__mro__[:-1]:
        parameters = inspect.signature(kind.__init__).parameters  # type: ignore[misc]
        names |= parameters.keys()
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            break
    arguments = {name: value for name, value in values.items() if name in names}
    return {"class_path": class_name(type(part))} | ({"init_args": arguments} if arguments else {})


def class_paths(settings: Any) -> Iterator[str]:
    """Yield the names of the classes in some nested settings."""
    if isinstance(settings, dict):
        if "class_path" in settings:
            yield str(settings["class_path"])
        settings = list(settings.values())
    if isinstance(settings, list):
        for value in settings:
            yield from class_paths(value)


def class_name(kind: type) -> str:
    """Return the name by which a config knows a class."""
    return short_name(f"{kind.__module__}.{kind.__name__}")


def short_name(path: str) -> str:
    """Return a built-in class's bare name, so that saved settings outlive a move of its file."""
    return path.rpartition(".")[2] if path.partition(".")[0] in PACKAGES else path
