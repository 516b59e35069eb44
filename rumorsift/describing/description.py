"""A run's settings as plain values, in the form of a config."""

import inspect
import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from datamodules.base import PostsDataModule
from lightning_modules import PostClassifier
from rumorsift.describing.class_names import class_name, short_name
from rumorsift_core.arguments import defaults_of


class Description(NamedTuple):
    """All of a run's settings, and those of them that the user chose and did not leave at their defaults."""

    config: dict[str, Any]
    changed: dict[str, Any]

    @classmethod
    def of(
        cls, model: PostClassifier, data: PostsDataModule, active: Mapping[str, Any], defaults: Mapping[str, Any]
    ) -> Self:
        """Describe objects that were built in Python, given the settings of the loop and those at their defaults."""
        model_settings = described(model, model.hparams)
        data_settings = described(data, data.settings | data.exact_settings)
        config = {"seed_everything": data.seed, "model": model_settings, "data": data_settings, "active": plain(active)}
        unchosen = model.followed.keys() | model.guessed
        chosen = {name: value for name, value in model.hparams.items() if name not in unchosen}
        changed: dict[str, Any] = {
            "seed_everything": data.seed,
            "model": _changed(model, chosen),
            "data": _changed(data, data.settings | data.exact_settings),
            "active": {},
        }
        for name, value in active.items():
            if name in defaults and is_default(value, defaults[name]):
                continue
            if hasattr(value, "__dict__"):
                changed["active"][name] = _changed(value, vars(value))
            else:
                changed["active"][name] = value
        return cls(config, changed)

    def with_llm(self, settings: Mapping[str, Any]) -> "Description":
        """Return it with an LLM's settings. A run that has no LLM records none."""
        chosen = {name: value for name, value in settings.items() if value is not None}
        return Description(self.config | {"llm": dict(settings)}, self.changed | {"llm": chosen})


def described(part: object, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return an object's class, with those of ``values`` that are its arguments."""
    names = defaults_of(type(part))
    description: dict[str, Any] = {"class_path": class_name(type(part))}
    arguments = {name: value for name, value in values.items() if name in names}
    if arguments:
        description["init_args"] = plain(arguments)
    return description


def plain(value: Any) -> Any:
    """Return a value as JSON holds it, with any object ``described``."""
    return json.loads(json.dumps(value, default=_described_argument))


def _described_argument(part: object) -> dict[str, Any]:
    if inspect.isfunction(part):  # by its own name, so that its code counts and two functions differ
        return {"class_path": short_name(f"{part.__module__}.{part.__name__}")}
    return described(part, getattr(part, "__dict__", {}))


def _changed(part: object, values: Mapping[str, Any]) -> dict[str, Any]:
    defaults = defaults_of(type(part))
    names = [name for name in values if name in defaults and not is_default(values[name], defaults[name])]
    return described(part, {name: values[name] for name in names})


def is_default(value: Any, default: Any) -> bool:
    """Compare as text, since 1 is one post and 1.0 is all of them."""
    if default is inspect.Parameter.empty:
        return False
    return json.dumps(plain(value)) == json.dumps(plain(default))
