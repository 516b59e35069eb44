"""The settings that a run goes on with: those that it is given, and those that it recorded."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import strategies
from datamodules.base import PostsDataModule
from lightning_modules import PostClassifier
from rumorsift.describing.class_names import class_name, has_users_default
from rumorsift.describing.code import code_checksums
from rumorsift.describing.description import Description, is_default, plain
from rumorsift_core.arguments import defaults_of
from rumorsift_core.run.choices import ENCODER, REVISION, STRATEGY, choices_among
from rumorsift_core.run.identity import Identity, flattened
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.questions import SETTLE
from strategies import LookAhead, Strategy

DEFAULT_STRATEGY = LookAhead


class RunSettings:
    """They are worked out when they are first needed, since a model's depend on the language of the posts.

    Args:
        describe: Gives the settings that were asked for.
        digests: Gives the checksums of a benchmark's posts.
        recorded: The identity that the folder holds, if any.
        is_simulation: Whether edited code makes it another run.
    """

    def __init__(
        self,
        describe: Callable[[], Description],
        digests: Callable[[], dict[str, str]],
        recorded: Identity | None,
        is_simulation: bool,
    ) -> None:
        self._describe = describe
        self._digests = digests
        self._recorded = recorded
        self.is_simulation = is_simulation

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.description.config

    @cached_property
    def code(self) -> dict[str, str]:
        """The checksums of the user's own classes."""
        return code_checksums(self.config)

    @cached_property
    def identity(self) -> Identity:
        """The one to record. If the folder's is of the same run, that stays, and with it what the user once chose."""
        identity = Identity.of(self.config, self.description.changed, self._digests())
        recorded = self._recorded
        if recorded and not identity.differences(recorded):
            identity = replace(recorded, settings=identity.settings | recorded.settings)
        elif recorded:  # a default that the run has not had can only have been asked for
            overruled = identity.inherited_from(recorded)
            identity = identity.with_choices({name: identity.settings[name] for name in overruled})
        if self.is_simulation:
            identity = identity.with_choices(self.code)
        return identity

    def unrecorded_code(self, *parts: str) -> list[str]:
        """Return the checksums of the user's own code for these parts, where the identity has none."""
        if self.is_simulation:
            return []
        return [checksum for name, checksum in self.code.items() if name.startswith(parts)]

    @cached_property
    def description(self) -> Description:
        return self._describe()


def learner_description(
    model: PostClassifier, data: PostsDataModule, strategy: Strategy, is_default_strategy: bool, settle: float | None
) -> Description:
    """Return the settings of a learner's objects. A strategy that it has by default is not the user's choice."""
    defaults: dict[str, Any] = {"settle": SETTLE}
    if is_default_strategy:
        defaults["strategy"] = strategy
    return Description.of(model, data, {"strategy": strategy, "settle": settle}, defaults)


def inherited_settings(model: PostClassifier, recorded: Identity | None) -> dict[str, Any]:
    """Return a run's recorded values for the settings that a model was not given, where their defaults have changed."""
    if recorded is None or model.is_loaded:
        return {}
    defaults: dict[str, Any] = {}
    for kind in reversed(type(model).__mro__):
        defaults |= defaults_of(kind)
    settings = {"model": class_name(type(model))}
    for name, value in model.made_with.items():
        is_chosen = name in model.given or has_users_default(type(model), name)
        if not is_chosen and name in defaults and is_default(value, defaults[name]):
            settings[f"model.{name}"] = plain(value)
    inherited = Identity(settings, ["model"], {}).inherited_from(recorded)
    return {name.removeprefix("model."): value for name, value in inherited.items()}


def default_strategy(recorded: Identity | None) -> Strategy:
    """Return the strategy that a run has had by default, or else the one that a new run gets."""
    if recorded is None or STRATEGY in recorded.changed:
        return DEFAULT_STRATEGY()
    kind = getattr(strategies, str(recorded.settings.get(STRATEGY)), DEFAULT_STRATEGY)
    names = [name for name in defaults_of(kind) if f"{STRATEGY}.{name}" in recorded.settings]
    return kind(**{name: recorded.settings[f"{STRATEGY}.{name}"] for name in names})


def choices_of(description: Description, model: PostClassifier) -> dict[str, Any]:
    """Return what the user has asked for, of the settings that a run keeps for ``label`` and ``stories``."""
    values = flattened(description.config)
    if values["model"] != "KernelDetector":
        return {}
    choices = choices_among({name: values[name] for name in flattened(description.changed) if name in values})
    if any(name.startswith(STRATEGY) for name in choices):
        choices[STRATEGY] = values[STRATEGY]
    # The description has the exact values that these two turned out to mean.
    choices[ENCODER] = values[ENCODER]
    if model.made_with["encoder"] == "auto":
        choices[ENCODER] = "auto"
    if not model.made_with["revision"]:
        choices.pop(REVISION, None)
    return choices


def changes_of_model(ledger: Ledger, identity: Identity) -> list[str]:
    """Say where a person's run is about to get another model than the one that it has."""
    saved = ledger.model
    recorded = ledger.identity
    if saved is None or saved.stand_in or recorded is None:
        return []
    if identity.settings.get("model") != recorded.settings.get("model"):
        names = ["model"]
    else:
        names = [name for name in identity.settings if name.startswith("model.") and name in recorded.settings]
    changes = []
    for name in names:
        before = json.dumps(recorded.settings.get(name))
        after = json.dumps(identity.settings.get(name))
        if before != after:
            changes.append(f"{name} was {before} and is now {after}")
    if not changes:
        return []
    return [f"The model is fitted again with other settings: {'; '.join(changes)}."]


def about_inherited(settings: dict[str, Any]) -> str:
    """Say that a run goes on with these values, which are given by their dotted names."""
    values = ", ".join(f"{name}={json.dumps(value)}" for name, value in settings.items())
    return f"This run began under other defaults, and goes on with those that it recorded: {values}."
