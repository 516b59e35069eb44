"""Opening what is stored, in any format. This is the only way to upgrade/, so that all other code knows one format.

Whoever is going to write upgrades a folder itself. Whoever only reads gets an upgraded copy, which is then deleted.
"""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from rumorsift_core.database import Database, Format
from rumorsift_core.errors import InputError, LostFileError, require
from rumorsift_core.reading.contents import Contents
from rumorsift_core.run import journal
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.identity import Identity
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.model import DESCRIPTION, WEIGHTS, SavedModel, read_weights
from rumorsift_core.run.schema import FORMAT
from rumorsift_core.run.scores import SAVED
from rumorsift_core.run.upgrade.encoders import checkpoint_of_format_10, description_of_format_10
from rumorsift_core.run.upgrade.folders import (
    upgrade_folder,
    upgrade_journal,
    upgraded_copy,
    upgraded_identity,
    upgraded_stream_identity,
)
from rumorsift_core.run.upgrade.models import SAME_SINCE, upgrade_checkpoint, upgrade_description, upgrade_weights_file
from rumorsift_core.run.upgrade.texts import recover_texts
from rumorsift_core.storage import JOURNAL, LEDGER, Stamp, replacing, saving, stamp_of

IDENTITY: TypeAdapter[Identity | None] = TypeAdapter(Identity | None)
T = TypeVar("T")


def open_ledger(folder: RunFolder) -> Ledger:
    """Open a folder's ledger for writing, or make one. The caller holds the lock."""
    path = folder.path / LEDGER
    if not path.exists():
        with saving(path):
            path.touch(0o600)  # it will hold the posts, and the folder may be an open one that the user made
    if _is_earlier(path, FORMAT):
        _temporary_copy.cache_clear()
        upgrade_folder(folder)
    return Ledger(path, create=True)


def finish_upgrade(ledger: Ledger, table: Contents, is_whole: bool) -> list[str]:
    """Take from a table whatever an upgraded ledger still lacks, and return what a user should know."""
    return recover_texts(ledger, table, is_whole)


@contextmanager
def reading_ledger(folder: RunFolder) -> Iterator[Ledger]:
    """Open the ledger of a run that may still be going on, or that may not be written to."""
    path = folder.path / LEDGER
    require(path.exists(), f"There is no run in {folder.path}: fit with the same settings first")
    if _is_earlier(path, FORMAT):
        folder = _temporary_copy(folder.path.absolute(), stamp_of(path))  # which lasts at least as long as this name
    with closing(Ledger(folder.path / LEDGER)) as ledger:
        yield ledger


@contextmanager
def working_copy(folder: RunFolder) -> Iterator[RunFolder]:
    """Copy a run's ledger, scores and weights to a temporary folder, for work that may not be done in its own."""
    with tempfile.TemporaryDirectory(prefix="rumorsift-") as path:
        copy = RunFolder(path)
        with closing(Database(folder.path / LEDGER)) as ledger:
            ledger.copy_to(copy.path / LEDGER)
        copy.model.mkdir()
        for file in [folder.path / SAVED, folder.model / WEIGHTS, *folder.path.glob("*.safetensors")]:
            with suppress(FileNotFoundError):  # the ledger can give each of them again
                shutil.copyfile(file, copy.path / file.relative_to(folder.path))
        yield copy


def look_up(folder: RunFolder, question: Callable[[Ledger], T]) -> T | None:
    """Return what a function makes of a folder's ledger, or None if there is no run yet."""
    if not folder.has_ledger:
        return None
    with reading_ledger(folder) as ledger:
        return question(ledger)


def recorded_identity(folder: RunFolder) -> Identity | None:
    """Return the identity of the run or the stream in a folder, if it has one. That is quick, however large it is."""
    if folder.holds(JOURNAL):
        with closing(Database(folder.path / JOURNAL)) as database:
            if 0 < database.version < journal.FORMAT.version:
                return IDENTITY.validate_python(upgraded_stream_identity(database))
            identity = database.value("SELECT value FROM facts WHERE name = 'identity'")
        return IDENTITY.validate_json(identity or "null")
    if not folder.has_ledger:
        return None
    if not _is_earlier(folder.path / LEDGER, FORMAT):
        return look_up(folder, lambda ledger: ledger.identity)
    with closing(Database(folder.path / LEDGER)) as database:
        return IDENTITY.validate_python(upgraded_identity(database))


def open_journal(folder: RunFolder) -> journal.Journal:
    """Open a stream's journal for writing, or make one. The caller holds the lock."""
    path = folder.path / JOURNAL
    if path.exists() and _is_earlier(path, journal.FORMAT):
        with replacing(path) as draft:
            upgrade_journal(path, draft)
    return journal.Journal(path, create=True)


@contextmanager
def reading_journal(folder: RunFolder) -> Iterator[journal.Journal]:
    """Open the journal of a stream that may still be going on, or that may not be written to."""
    path = folder.path / JOURNAL
    with tempfile.TemporaryDirectory(prefix="rumorsift-") as copy:
        if _is_earlier(path, journal.FORMAT):
            upgrade_journal(path, Path(copy, JOURNAL))
            path = Path(copy, JOURNAL)
        with closing(journal.Journal(path)) as opened:
            yield opened


def read_model(folder: Path) -> tuple[SavedModel, bytes]:
    """Return how to build the model that is saved in a folder, and its weights as safetensors."""
    path = folder / DESCRIPTION
    if not (path.exists() and (folder / WEIGHTS).exists()):
        raise LostFileError(f"{folder} holds no trained model")
    try:
        fields = json.loads(path.read_bytes())
        version = int(fields["format"])
        require(version <= FORMAT.version, f"{folder} was written by a later rumorsift: upgrade to open it")
        if version < SAME_SINCE:
            fields = upgrade_description(fields)
        if version < 10:
            fields = description_of_format_10(fields)
        saved = TypeAdapter(SavedModel).validate_python(fields)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise LostFileError(f"{path} is damaged") from error
    weights = read_weights(folder / WEIGHTS)
    if version < SAME_SINCE:
        weights = upgrade_weights_file(weights, saved.init_args, version)
    return saved, weights


def current_checkpoint(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """Return a Lightning checkpoint of an earlier format in this one. Both have NumPy arrays as their weights."""
    version = checkpoint.get("format", 0)
    require(version <= FORMAT.version, "The checkpoint was written by a later rumorsift: upgrade to open it")
    if version < SAME_SINCE:
        checkpoint = {**checkpoint, **upgrade_checkpoint(checkpoint)}
    if version < 10:
        checkpoint = checkpoint_of_format_10(checkpoint)
    return {**checkpoint, "format": FORMAT.version}


@lru_cache(1)
def _temporary_copy(path: Path, _stamp: Stamp) -> RunFolder:
    """Return an upgraded copy of a run. The latest is kept, since a command may look at its run several times."""
    copy = RunFolder(None)
    upgraded_copy(RunFolder(path), copy.path)
    return copy


def _is_earlier(path: Path, format_: Format) -> bool:
    with closing(Database(path)) as database:
        return 0 < database.version < format_.version
