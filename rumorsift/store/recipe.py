"""Keeping a run that began before format 4 to the recipe that it began with.

That format brought model settings whose defaults change results. In an earlier folder, such a setting that is left at
its default has the value in the model's ``first_recipe``.
"""

import copy
from dataclasses import replace

import lightning_modules
from lightning_modules import PostClassifier
from rumorsift.store.description import Description
from rumorsift.store.folder import RunFolder
from rumorsift.store.identity import Identity
from rumorsift.store.ledger import Ledger

KEPT = (
    "This run began with an earlier version, and keeps that version's model settings. "
    "A new run would need fewer labels: see the changelog."
)


def has_first_recipe(folder: RunFolder) -> bool:
    """Return whether the folder had labels before format 4."""
    return bool(folder.look_up(lambda ledger: ledger.began_early))


def in_first_recipe(description: Description, model: PostClassifier) -> Description:
    """Return the settings as such a folder has them. The recipe's values are its defaults, so its hash stays."""
    config, changed = copy.deepcopy(description.config), copy.deepcopy(description.changed)
    settings = config["model"].get("init_args", {})
    settings |= model.kept_from_first_recipe(settings)
    for name, value in model.first_recipe.items():
        if settings.get(name) == value:
            changed.get("model", {}).get("init_args", {}).pop(name, None)
    return Description(config, changed)


def comparable_identity(ledger: Ledger) -> Identity:
    """Return a run's identity with its recipe spelt out, so that runs of the two recipes are never pooled."""
    identity = ledger.identity or Identity({}, [], {})
    kind = getattr(lightning_modules, str(identity.settings.get("model")), PostClassifier)
    recipe = {f"model.{name}": value for name, value in kind.first_recipe.items()} if ledger.began_early else {}
    return replace(identity, settings=recipe | identity.settings, changed=sorted({*identity.changed, *recipe}))
