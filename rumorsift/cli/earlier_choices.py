"""A run's earlier choices, which hold until a command gives others."""

import json
from typing import Any

from rumorsift.cli.fit_options import FitOptions
from rumorsift.console import say
from rumorsift_core.run.choices import ENCODER, REVISION, STRATEGY
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import look_up


def keep_earlier_choices(fit: FitOptions, folder: RunFolder) -> None:
    """Put them beneath the command's options, and say which they are."""
    choices = look_up(folder, lambda ledger: ledger.choices) or {}
    kept = {name: value for name, value in choices.items() if _holds(name, choices, fit)}
    if kept:
        fit.add_defaults(kept)
        values = ", ".join(f"{name}={json.dumps(value)}" for name, value in kept.items())
        say(f"This run keeps its earlier settings: {values}. An option replaces any of these.")


def _holds(name: str, choices: dict[str, Any], fit: FitOptions) -> bool:
    if name in fit.names:
        return False
    if name in fit.values and fit.values[name] == choices[name]:  # so it need not be said
        return False
    if name == REVISION:
        return ENCODER not in fit.names
    if name.startswith(STRATEGY):
        # Only the user may have a class of their own imported, and its name has a dot.
        return STRATEGY not in fit.names and "." not in choices[STRATEGY]
    return True
