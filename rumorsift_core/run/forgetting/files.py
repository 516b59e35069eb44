"""Erasing posts from the files beside the ledger. Those that are derived go whole, and a user's own are only named."""

from pathlib import Path

from rumorsift_core.reading.notes import SHOWN
from rumorsift_core.run.download import CSV, WORKBOOK
from rumorsift_core.run.folder import (
    BATCHES,
    CLAIM_SUMMARY,
    DERIVED,
    LABELLING_SETUP,
    ONE_PERSONS,
    STAGED,
    STORY_SUMMARY,
    TABS,
    TABS_DRAFT,
    RunFolder,
)
from rumorsift_core.run.forgetting.batches import erase_from_batch, is_own_batch
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.model import DESCRIPTION, WEIGHTS
from rumorsift_core.run.scores import SAVED
from rumorsift_core.storage import LEDGER, is_within, sweep_drafts

ERASED = (
    STAGED.format("*"),
    f"model/{WEIGHTS}",
    "pretrained-*.safetensors",
    "round-*/**/*.ckpt",
    "checkpoints/*.ckpt",
    "lightning_logs/**/*.ckpt",
    "wandb/*/files/media/table/queried_posts_*.table.json",
    SAVED,
    CSV,
    WORKBOOK,
    ONE_PERSONS,
    "predictions.csv",
    "report.html",
    STORY_SUMMARY,
    CLAIM_SUMMARY,
    TABS,
    TABS_DRAFT,
)
"""The files that a run writes, and that may hold a post."""
WITHOUT_POSTS = (LEDGER, *DERIVED, f"model/{DESCRIPTION}", f"{BATCHES}/{LABELLING_SETUP}")
"""The visible files that hold nothing of a post once it is forgotten."""
OUT_OF_REACH = (
    "Forgetting cannot reach the input files, other runs and copies of this one, exports, or W&B. "
    "Notes that only mention a post stay."
)


def erase_from_files(folder: RunFolder, ledger: Ledger) -> None:
    """Leave nothing in the run's own files of what the ledger has forgotten."""
    for path in _derived_files(folder):
        path.unlink(missing_ok=True)
    for home in (folder.path, folder.model, folder.path / BATCHES):
        sweep_drafts(home)
    for path in _own_batches(folder):
        erase_from_batch(path, ledger)


def about_reach(folder: RunFolder) -> list[str]:
    """Return sentences that name where a forgotten post may still be."""
    names = _other_files(folder)
    if not names:
        return [OUT_OF_REACH]
    listed = ", ".join(names[:SHOWN])
    if len(names) > SHOWN:
        listed += f" and {len(names) - SHOWN:,} more"
    return [OUT_OF_REACH, f"It also leaves these in the run's folder as they are, so check them yourself: {listed}."]


def _derived_files(folder: RunFolder) -> list[Path]:
    paths = [path for pattern in ERASED for path in folder.path.glob(pattern)]
    return [path for path in paths if path.is_file() and is_within(path.parent, folder.path)]


def _own_batches(folder: RunFolder) -> list[Path]:
    return [path for path in folder.path.glob(f"{BATCHES}/*") if is_own_batch(path)]


def _other_files(folder: RunFolder) -> list[str]:
    """Return the visible files that forgetting does not touch. Of those deep in a folder, that is named instead."""
    known = {*_derived_files(folder), *_own_batches(folder), *(folder.path / name for name in WITHOUT_POSTS)}
    names = set()
    for path in folder.path.rglob("*"):
        parts = path.relative_to(folder.path).parts
        is_hidden = parts[0].startswith(".") or path.name.startswith(".")
        if path.is_file() and path not in known and not is_hidden and not path.name.startswith(f"{LEDGER}-"):
            names.add("/".join(parts[:2]))
    return sorted(names)
