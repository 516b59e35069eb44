"""The settings that were chosen for a user's own run, which hold until a command gives others."""

import json
from collections.abc import Set
from functools import partial
from typing import Any

from rumorsift.cli.own_table import OwnTable
from rumorsift.console import say
from rumorsift_core.language import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.opening import look_up

ENCODER = "model.encoder"
REVISION = "model.revision"
STRATEGY = "active.strategy"


def keep_earlier_choices(own_table: OwnTable, folder: RunFolder) -> None:
    """Put the run's choices of model, strategy and language beneath the command's options, and say which they are."""
    choices = look_up(folder, partial(_choices, given=own_table.fit.names))
    if not choices:
        return
    own_table.fit.add_defaults(choices)
    values = ", ".join(f"{name}={json.dumps(value)}" for name, value in choices.items() if name != REVISION)
    say(f"This run keeps what was chosen for it before: {values}. An option replaces any of these.")


def _choices(ledger: Ledger, given: Set[str]) -> dict[str, Any]:
    recorded = ledger.identity
    if recorded is None:  # the page has stopped before its first round
        return _encoder(ledger, given)
    if ledger.is_benchmark or recorded.settings.get("model") != "KernelDetector":
        return {}
    groups = ["model.", "data.language"]
    # Only the user may have a class of their own imported, and its name has a dot.
    if STRATEGY not in given and "." not in recorded.settings.get(STRATEGY, ""):
        groups.append(STRATEGY)
    names = [name for name in recorded.changed if name.startswith(tuple(groups))]
    choices = {name: recorded.settings.get(name) for name in names if name not in {*given, ENCODER, REVISION}}
    return _encoder(ledger, given) | choices


def _encoder(ledger: Ledger, given: Set[str]) -> dict[str, Any]:
    """Return the encoder that the run has, unless that is left to the posts' language."""
    if ENCODER in given:
        return {}
    wanted = ledger.wanted_encoder
    saved = ledger.model
    recorded = ledger.identity
    if recorded is None or saved is None or saved.stand_in:  # so the record may be a stand-in's
        if wanted == "auto":
            return {}
        return {ENCODER: wanted or None}
    if wanted == "auto" and recorded.settings.get(ENCODER) in (ENGLISH_ENCODER, MULTILINGUAL_ENCODER):
        return {}
    return {name: recorded.settings.get(name) for name in (ENCODER, REVISION) if name not in given}
