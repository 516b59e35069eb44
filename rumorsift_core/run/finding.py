"""Finding the folder that a run already has, where the user names none."""

import glob
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from rumorsift_core.errors import InputError
from rumorsift_core.labels import is_group
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import Identity
from rumorsift_core.run.opening import look_up, recorded_identity
from rumorsift_core.run.table import Habits, PostsTable
from rumorsift_core.storage import absolute

RUNS = Path("runs")
"""Where a command keeps a run whose folder the user does not name."""
HASH = "[0-9a-f]" * 8
_identities: dict[tuple[Path, int], Identity] = {}
"""By folder and the time of its last change, since each run of a sweep looks at the folders of all the others."""


def folders_named(root: Path, name: str, identity: Identity) -> Iterator[tuple[Path, Identity]]:
    """Yield each folder that a run of the config ``name`` has got by default, with the identity that it recorded.

    The one that a new run with this identity would get comes first. The hash in a folder's name only keeps it apart
    from its neighbours, so the caller compares what each one recorded.
    """
    likeliest = new_folder(root, name, identity)
    others = sorted(set(root.glob(f"{glob.escape(name)}-{HASH}")) - {likeliest})
    for path in (likeliest, *others):
        recorded = _identity_of(path)
        if recorded:
            yield path, recorded


def new_folder(root: Path, name: str, identity: Identity) -> Path:
    """Return where a run of the config ``name`` goes if no folder holds it yet."""
    return root / f"{name}-{identity.hash}"


def folder_for_table(files: list[str], root: Path) -> Path:
    """Return the folder of a person's labels. It depends on the file alone, so no change of settings hides them.

    Several files have the folder that one of them has already, or else the first one's.
    """
    folders = [_folder_for(file, root) for file in files]
    return next((folder for folder in folders if folder.exists()), folders[0])


def habits_for(table: PostsTable, run_dir: str | Path | None, root: Path) -> Habits:
    """Return how a table's run has read it, before that run is opened."""
    if run_dir:
        return look_up(RunFolder(run_dir), Habits.of) or Habits()
    if not table.files.names:
        return Habits()
    habits = look_up(RunFolder(folder_for_table(table.files.names, root)), Habits.of)
    return habits or _habits_of_a_simulation(table, root)


def holds_a_persons_labels(folder: RunFolder) -> bool:
    """Return whether a folder has answers on a user's own posts."""
    return bool(look_up(folder, lambda ledger: ledger.answers.entry_count() and not ledger.is_benchmark))


def _identity_of(path: Path) -> Identity | None:
    try:
        key = (path.absolute(), path.stat().st_mtime_ns)
        identity = _identities.get(key) or recorded_identity(RunFolder(path))
    except Exception:  # a neighbour may be private, and damage can show as any error of SQLite or of JSON
        return None
    if identity:
        _identities[key] = identity
    return identity


def _habits_of_a_simulation(table: PostsTable, root: Path) -> Habits:
    """Return the classes that a simulation found in this table, since its checksum of the table depends on them."""
    for config in sorted(root.glob("*/config.yaml")):
        with suppress(OSError, yaml.YAMLError, KeyError, TypeError, InputError):  # a neighbour may be damaged
            text = config.read_bytes()
            if b"Table" not in text:  # quicker than parsing a whole sweep's
                continue
            settings = yaml.safe_load(text)["data"]["init_args"]
            if settings["path"] != absolute(table.files.first) or settings["classes"]:
                continue
            classes = look_up(
                RunFolder(config.parent), lambda ledger: ledger.is_benchmark and Habits.of(ledger).classes
            )
            if classes and not any(is_group(str(name)) for name in classes):  # a group holds for its own run alone
                return Habits(classes=classes)
    return Habits()


def _folder_for(file: str, root: Path) -> Path:
    path = Path(file).expanduser()
    if path.exists():
        stem = path.stem
        try:
            name = os.path.relpath(path.resolve())
        except ValueError:  # on Windows, no relative path leads to another drive
            name = str(path.resolve())
    else:
        stem = path.stem.replace("*", "").replace("?", "")  # a pattern's, on Windows
        name = file
    return root / f"{stem or 'posts'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
