"""Which encoder a run has, or will have once it is fitted."""

from collections.abc import Mapping
from typing import Any

from lightning_modules import KernelDetector
from lightning_modules.kernel_detector import text_encoder
from rumorsift_core.arguments import defaults_of
from rumorsift_core.arithmetic import Arithmetic
from rumorsift_core.language import QUICK_ENCODERS, encoder_for
from rumorsift_core.run.facts import StoryEncoder
from rumorsift_core.run.ledger import Ledger


def model_settings(ledger: Ledger) -> Mapping[str, Any]:
    """Return the arguments of the run's own model, and not those of its stand-in."""
    saved = ledger.model
    settings = ledger.arguments("model")
    if saved:
        settings = saved.base_settings | settings
    if ledger.config and not (saved and saved.stand_in):
        return settings
    # The page may have stopped early.
    chosen = {name.removeprefix("model."): value for name, value in ledger.choices.items()}
    return settings | {"encoder": "auto", "revision": None} | chosen


def encoder_name(settings: Mapping[str, Any], language: str) -> str | None:
    """Return the encoder that a model's arguments name, or that auto means to its stories."""
    name = settings.get("encoder", "auto")
    if name == "auto":
        return encoder_for(language, settings.get("auto_encoders", QUICK_ENCODERS))
    return name


def story_encoder(settings: Mapping[str, Any], language: str, arithmetic: Arithmetic | None) -> StoryEncoder:
    """Return the exact encoder that a model's settings name, so that the features which it has cached serve."""
    settings = {**defaults_of(KernelDetector), "encoder": "auto", **settings}
    settings["encoder"] = encoder_name(settings, language)
    if settings["encoder"] is None:
        return StoryEncoder(None)
    if settings["pooling"] == "cls":  # unless an encoder was trained for it, its first token says little of a claim
        settings["pooling"] = "mean"
    settings["depths"] = sorted({*settings["depths"], 1.0})
    encoder = text_encoder(settings)
    exact = encoder.frozen.within(arithmetic)
    pooling = encoder.settings["pooling"]
    depths = tuple(settings["depths"])
    return StoryEncoder(exact.name, exact.version, exact.max_length, exact.precision, pooling, exact.prompt, depths)
