"""What a run and its group are called in Weights & Biases.

A report names arms by what differs among them. A run is logged before the others exist, so it goes by its own settings.
"""

import re
from dataclasses import asdict
from typing import Any

from rumorsift.reports.results import SEED, identity_with_trainer
from rumorsift_core.arguments import as_list
from rumorsift_core.run.choices import REVISION, STRATEGY
from rumorsift_core.run.identity import CODE, Identity, flattened, short_hash
from rumorsift_core.run.ledger import Ledger

# W&B refuses a name or a group above 128 characters, and a job type above 64.
LONGEST_NAME = 128
LONGEST_JOB_TYPE = 64
LONGEST_ARM = 64
LONGEST_VALUE = 24
CLASSES = ("model", STRATEGY)
FIRST = (f"{STRATEGY}.", "model.", "active.oracle", "llm.model", "data.advice")
"""The settings that say most about a method, and so come first in a name that has no room for all."""


def names_of(ledger: Ledger) -> dict[str, str]:
    """Return a run's ``group``, which its arm's other seeds and events share, its ``name`` and its ``job_type``."""
    identity = identity_with_trainer(ledger)
    data = ledger.data
    assert data
    method = _method(ledger, identity)
    group = f"{_in_words(method, identity.changed)} ({short_hash(method)})"
    seed = f"seed {identity.settings.get(SEED) or 0}"
    room = LONGEST_NAME - len(f"{group}: , {seed}".encode())
    return {
        "group": group,
        "name": f"{group}: {_cut(data.name, room)}, {seed}",
        "job_type": _cut(data.name, LONGEST_JOB_TYPE),
    }


def _method(ledger: Ledger, identity: Identity) -> dict[str, Any]:
    """Return all that decides a run's figures, but for its posts, its seed and its budget."""
    settings = identity.settings
    method = {name: settings[name] for name in settings if name != SEED and not name.startswith("data")}
    config = flattened(ledger.config)
    # A checksum of the source or of the vectors differs from event to event, so a file goes by its path.
    others = {
        "data.advice": settings.get("data.advice"),
        "data.source": as_list(config.get("data.source")),
        "active.settle": config.get("active.settle"),
    }
    if ledger.task and ledger.task.vector_width:
        others["vectors"] = config.get("data.vectors") or identity.digests.get("vectors") or ledger.task.vector_width
    method |= {name: value for name, value in others.items() if value}
    return method | given_rates(ledger)


def given_rates(ledger: Ledger) -> dict[str, float]:
    """Return the rates that price a run's rounds, by their dotted names."""
    rates = asdict(ledger.rounds.rates())
    return {f"active.rates.{name}": float(rate) for name, rate in rates.items() if rate is not None}


def _in_words(method: dict[str, Any], chosen: list[str]) -> str:
    """Return the model, the strategy, and as many of the chosen settings as there is room for."""
    words = _cut(", ".join(str(method.get(name)).rpartition(".")[2] for name in CLASSES), LONGEST_ARM)
    names = [name for name in chosen if name not in (*CLASSES, REVISION) and not name.endswith(CODE)]
    for name in sorted(names, key=_importance):
        value = method.get(name)
        if not isinstance(value, str | int | float):
            continue
        longer = f"{words}, {name.rpartition('.')[2]}={_cut(_last_part(str(value)), LONGEST_VALUE)}"
        if len(longer.encode()) <= LONGEST_ARM:
            words = longer
    return words


def _importance(name: str) -> int:
    return next((place for place, start in enumerate(FIRST) if name.startswith(start)), len(FIRST))


def _last_part(path: str) -> str:
    """Return a file's or a folder's own name, without the folders that it is in."""
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def _cut(text: str, size: int) -> str:
    """Return the text in at most so many bytes, without its middle if it is longer."""
    encoded = text.encode(errors="replace")
    if len(encoded) > size:
        head = size // 3
        tail = size - head - len("...")
        encoded = encoded[:head] + b"..." + encoded[-tail:]
    return encoded.decode(errors="ignore")
