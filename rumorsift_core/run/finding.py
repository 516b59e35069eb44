"""Finding the run that a table already has, and reading the table as that run did."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import yaml

from datamodules.base import PostsDataModule
from datamodules.corpora import Table
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.errors import InputError
from rumorsift_core.storage import absolute


def folder_for_table(table: PostsDataModule, root: Path) -> Path:
    """Return the folder of a person's labels. It depends on the file alone, so no change of settings hides them.

    Several files have the folder that one of them has already, or else the first one's.
    """
    folders = [
        _folder_for(name, root) for name in (table.files if isinstance(table, Table) else []) or [str(table.path)]
    ]
    return next((folder for folder in folders if folder.exists()), folders[0])


def recall_run(table: PostsDataModule, run_dir: str | Path | None, root: Path) -> None:
    """Have a table that is not yet read use its run's encoding, classes and columns of labels."""
    if not isinstance(table, Table):
        return
    if (folder := RunFolder(run_dir or folder_for_table(table, root))).has_ledger:
        with folder.reading() as ledger:
            table.recall(ledger.table_encoding, ledger.classes_in_use, ledger.label_columns)
            if run_dir and ledger.began_early and ledger.is_simulation:  # it can go on only with the very same texts
                table.take_texts_as_written()
    elif not run_dir:
        table.recall(None, _simulated_classes(table, root))


def _simulated_classes(table: Table, root: Path) -> list[str] | None:
    """Return the classes that a simulation found in this table. Its folder's name depends on them."""
    for config in sorted(root.glob("*/config.yaml")):
        with suppress(OSError, yaml.YAMLError, KeyError, TypeError, InputError):  # a neighbour may be damaged
            if b"Table" not in (text := config.read_bytes()):  # quicker than parsing a whole sweep's
                continue
            given = yaml.safe_load(text)["data"]["init_args"]
            if given["path"] == absolute(table.path) and not given["classes"]:
                with RunFolder(config.parent).reading() as ledger:
                    if ledger.is_simulation:
                        return ledger.classes_in_use
    return None


def _folder_for(file: str, root: Path) -> Path:
    path = Path(file).expanduser()
    try:
        name = os.path.relpath(path.resolve()) if path.exists() else file
    except ValueError:  # on Windows, no relative path leads to another drive
        name = str(path.resolve())
    stem = path.stem if path.exists() else path.stem.replace("*", "").replace("?", "")  # a pattern's, on Windows
    return root / f"{stem or 'posts'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
