"""A run's settings as plain values, in the form of a config."""

import inspect
import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from datamodules.base import PostsDataModule
from lightning_modules import PostClassifier
from rumorsift.describing.class_names import class_name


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
