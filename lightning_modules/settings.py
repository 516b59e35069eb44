"""A model's settings: checking them, making them exact, and following those that a run recorded."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pytorch_lightning import LightningModule

from lightning_modules.internals import attached_trainer
from lightning_modules.layers.encoder import TextEncoder
from rumorsift_core.arguments import as_list, defaults_of
from rumorsift_core.errors import require
from rumorsift_core.language import ENGLISH, encoder_for


class WithSettings(LightningModule):
    """A module whose ``hparams`` are its class's arguments."""

    exact_settings: Mapping[str, str] = {}
    """The exact values of settings that a user may leave open, such as an encoder's ``revision``."""

    given: frozenset[str]

    def __new__(cls, *values: Any, **named_values: Any) -> Self:
        """Note which arguments were given, since one may equal its default."""
        model = super().__new__(cls)
        model.given = frozenset([*list(defaults_of(cls))[: len(values)], *named_values])
        return model

    def __init__(self) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)  # which finds the subclass's arguments
        self.made_with: dict[str, Any] = dict(self.hparams)
        self.followed: Mapping[str, Any] = {}
        self.localised_settings: dict[str, Any] = {}
        self.guessed: set[str] = set()
        """The settings whose values are nobody's choice, though they are no defaults. A run keeps to them."""
        self.notes: list[str] = []
        """Messages for the user about how the model reads these posts."""

    def localise(self, language: str) -> None:
        """Choose any automatic settings to suit posts in this language, and record their exact values."""
        for encoder in encoders_of(self):
            if encoder.name == "auto":
                encoder.choose(encoder_for(language, encoder.auto_encoders))
                self.note(f"The posts' language is {language}, so the encoder is {encoder.name}.")
            elif language != ENGLISH and encoder.is_named and not re.search("(?i)multilingual|xlm|labse", encoder.name):
                self.note(
                    f"The posts' language is {language}. If {encoder.name} cannot read it, set model.encoder to auto."
                )
            self._go_by_guesses(encoder)
        self.pin(**self.exact_settings)

    def pin(self, **settings: Any) -> None:
        """Record the exact values of these settings, for checkpoints and the run's config."""
        self.localised_settings |= {name: value for name, value in settings.items() if name in self.hparams}
        self.hparams.update(self.localised_settings)

    def adopt(self, settings: Mapping[str, Any]) -> None:
        """Take saved settings that it was not made with, such as those of its base class, before it is built."""
        news = self._news_in(settings)
        self.pin(**settings)
        for encoder in encoders_of(self):
            encoder.adopt(news)

    @property
    def base_settings(self) -> dict[str, Any]:
        """The plain settings of its base classes that its own class does not take."""
        arguments = defaults_of(type(self))
        settings = {}
        for name, value in self.hparams.items():
            if name not in arguments and all(isinstance(item, int | float | str | None) for item in as_list(value)):
                settings[name] = value
        return settings

    def follow(self, recorded: Mapping[str, Any]) -> None:
        """Be the model that these settings make, together with the others that it was made with, until the next call.

        A run's model is fitted in place, so it cannot simply be replaced by another.
        """
        if recorded == self.followed:
            return
        made_with = self.made_with
        trainer = attached_trainer(self)
        arguments = defaults_of(type(self))
        type(self).__init__(
            self, **{name: value for name, value in {**made_with, **recorded}.items() if name in arguments}
        )
        self.adopt({name: value for name, value in recorded.items() if name not in arguments})
        self.made_with = made_with
        self.followed = recorded
        self.trainer = trainer

    def read_files(self, folder: Path) -> None:
        """Take what a saved model keeps in its folder beside its settings and weights, before it is built."""

    def note(self, *notes: str) -> None:
        """Add messages for the user about how the model reads these posts."""
        self.notes = list(dict.fromkeys([*self.notes, *notes]))

    def require_positive(self, *settings: str) -> None:
        """Refuse any of these settings that is zero or less."""
        for name in settings:
            value = self.hparams[name]
            require(value is None or 0 < value < math.inf, f"model.{name} must be above 0, not {value}")

    def require_not_negative(self, *settings: str) -> None:
        """Refuse any of these settings that is below zero."""
        for name in settings:
            value = self.hparams[name]
            require(0 <= value < math.inf, f"model.{name} must be 0 or more, not {value}")

    def _news_in(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return those that it has, but with another value."""
        return {name: value for name, value in settings.items() if self.hparams.get(name, value) != value}

    def _go_by_guesses(self, encoder: TextEncoder) -> None:
        guesses = encoder.guessed_settings
        if guesses:
            self.pin(**guesses)
            self.guessed |= guesses.keys()
            values = " and ".join(f"the {name} {value!r}" for name, value in guesses.items())
            self.note(f"The hub could not be asked how {encoder.name} is meant to be used, so it has {values}.")


def require_known_recipes(model: LightningModule) -> None:
    """Refuse to guess how a saved model's encoder was used, which was known when the model was fitted."""
    for encoder in encoders_of(model):
        require(
            encoder.name == "auto" or not encoder.guessed_settings,
            f"The hub must be asked once how {encoder.name} is meant to be used: run this with a network",
        )


def encoders_of(model: LightningModule) -> list[TextEncoder]:
    """Return the pretrained encoders that a model reads."""
    return [module for module in model.modules() if isinstance(module, TextEncoder)]
