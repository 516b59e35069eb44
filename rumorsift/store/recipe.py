"""Keeping a run that began before format 4 to the recipe that it began with.

That format brought model settings whose defaults change results. In an earlier folder, such a setting that is left at
its default has the value in the model's ``first_recipe``.
"""

import copy
from dataclasses import replace
from pathlib import Path

import lightning_modules
from datamodules.base import PostsDataModule
from datamodules.corpora import Table
from lightning_modules import PostClassifier
from rumorsift.store.description import Description
from rumorsift.store.folder import RunFolder, recall_run
from rumorsift.store.identity import Identity
from rumorsift.store.ledger import Ledger

SECOND_RECIPE_FORMAT = 4
KEPT = "This run began with an earlier version, and keeps its recipe. A new run needs fewer labels: see the changelog."


def has_first_recipe(folder: RunFolder) -> bool:
    """Return whether the folder had labels before format 4."""
    if not folder.has_ledger:
        return False
    with folder.reading() as ledger:
        return _began_early(ledger)


def read_as_before(data: PostsDataModule, run_dir: str | Path | None, root: Path) -> None:
    """Have a table that is not yet read suit its run. An early simulation can go on only with the very same texts."""
    recall_run(data, run_dir, root)
    if run_dir and isinstance(data, Table):
        folder = RunFolder(run_dir)
        if has_first_recipe(folder) and not folder.holds_a_persons_labels:
            data.take_texts_as_written()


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
    recipe = {f"model.{name}": value for name, value in kind.first_recipe.items()} if _began_early(ledger) else {}
    return replace(identity, settings=recipe | identity.settings, changed=sorted({*identity.changed, *recipe}))


def _began_early(ledger: Ledger) -> bool:
    return ledger.has_first_recipe or (
        ledger.value("PRAGMA user_version") < SECOND_RECIPE_FORMAT and ledger.entries() > 0
    )
