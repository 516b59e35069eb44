"""The files that belong to a run, which no other command may write over."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from datamodules.resources import RESOURCES
from rumorsift_core.arguments import as_list
from rumorsift_core.errors import require
from rumorsift_core.run.folder import BATCHES, DERIVED
from rumorsift_core.run.identity import flattened
from rumorsift_core.storage import RUN_RECORDS, data_folder, is_within, real_path
from rumorsift_core.tables.formats import paths_in

TABLES = ("data.path", "data.test_path", "data.source")
BATCH_FILES = "batch-[0-9][0-9][0-9]*-????.*"
CORPORA = ("pheme", "fakenewsnet", "telegram", "lexicons")


def refuse_a_runs_file(path: Path, remedy: str) -> None:
    """Refuse a name that some run's folder keeps for itself, whether or not the run has written it yet."""
    for place in (real_path(path.parent) / path.name, real_path(path)):
        for part in (place, *place.parents):
            is_kept = part.name.lower() in (*RUN_RECORDS, *DERIVED, BATCHES) and _is_run(part.parent)
            require(not is_kept, f"{path} belongs to its run, in {part.parent}: {remedy}")


def refuse_a_runs_input(path: Path, run: Path, remedy: str) -> None:
    """Refuse a file that ``run`` reads, or that another does which is close to it or to the file."""
    if not path.is_file():
        return
    home = real_path(path).parent
    require(not any(home.glob(BATCH_FILES)), f"{path} is among a run's batches and answers: {remedy}")
    shared = [RESOURCES, *(data_folder() / name for name in CORPORA)]
    require(not any(is_within(path, folder) for folder in shared), f"{path} is a corpus or a lexicon: {remedy}")
    run = real_path(run)
    if run.name == "model" and _is_run(run.parent):
        run = run.parent
    folders = [run, home]
    for parent in {run.parent, Path.cwd(), Path.cwd() / "runs", home, home / "runs"}:
        folders += parent.glob("*")
    for folder in dict.fromkeys(folders):
        require(not _reads(folder, path), f"{path} is an input of the run in {folder}: {remedy}")


def _is_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in RUN_RECORDS)


def _reads(folder: Path, path: Path) -> bool:
    with suppress(OSError, yaml.YAMLError, AttributeError):  # a neighbour's folder may be private, or damaged
        if _is_run(folder):
            return any(is_within(path, table) or _is_copy(path, table) for table in _inputs(folder))
    return False


def _is_copy(path: Path, table: Path) -> bool:
    """A project that was moved or copied has its table under the old name. Earlier scores of that name are no table."""
    if real_path(path).name != table.name:
        return False
    with path.open("rb") as file:
        return b"predicted" not in file.readline()


def _inputs(run: Path) -> Iterator[Path]:
    settings = flattened(yaml.safe_load((run / "config.yaml").read_bytes()))
    for name, values in settings.items():
        for path in (Path(value).expanduser() for value in as_list(values) if isinstance(value, str)):
            if name in TABLES:
                yield path
                yield from paths_in(path)  # those of a pattern
            elif path.is_file():
                yield path
