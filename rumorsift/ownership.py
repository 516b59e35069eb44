"""The files that belong to a run, which no other command may write over."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from datamodules.resources import RESOURCES
from rumorsift_core.errors import require
from rumorsift_core.run.folder import DERIVED
from rumorsift_core.run.identity import flattened
from rumorsift_core.storage import data_folder, is_within, real_path
from rumorsift_core.tables.formats import RUN_RECORDS, paths_in

TABLES = ("data.path", "data.test_path", "data.source")
BATCHES = "batch-[0-9][0-9][0-9]*-????.*"
CORPORA = ("pheme", "fakenewsnet", "telegram", "lexicons")


def refuse_a_runs_file(path: Path, remedy: str) -> None:
    """Refuse a name that some run's folder keeps for itself, whether or not the run has written it yet."""
    for place in (real_path(path.parent) / path.name, real_path(path)):
        for part in (place, *place.parents):
            is_kept = part.name.lower() in (*RUN_RECORDS, *DERIVED, "batches") and _is_run(part.parent)
            require(not is_kept, f"{path} belongs to its run, in {part.parent}: {remedy}")


def refuse_a_runs_input(path: Path, run: Path, remedy: str) -> None:
    """Refuse a file that ``run`` reads, or that another does which is close to it or to the file."""
    if not path.is_file():
        return
    real, run = real_path(path), real_path(run)
    require(not any(real.parent.glob(BATCHES)), f"{path} is among a run's batches and answers: {remedy}")
    shared = [RESOURCES, *(data_folder() / name for name in CORPORA)]
    require(not any(is_within(path, folder) for folder in shared), f"{path} is a corpus or a lexicon: {remedy}")
    run = run.parent if run.name == "model" and _is_run(run.parent) else run
    homes = {run.parent, *(folder / name for folder in (Path.cwd(), real.parent) for name in (".", "runs"))}
    for folder in dict.fromkeys([run, real.parent, *(child for home in homes for child in home.glob("*"))]):
        require(not _reads(folder, path), f"{path} is an input of the run in {folder}: {remedy}")


def _is_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in RUN_RECORDS)


def _reads(folder: Path, path: Path) -> bool:
    with suppress(OSError, yaml.YAMLError, AttributeError):  # a neighbour's folder may be private, or damaged
        return _is_run(folder) and any(is_within(path, own) or _is_copy(path, own) for own in _inputs(folder))
    return False


def _is_copy(path: Path, table: Path) -> bool:
    """A project that was moved or copied has its table under the old name. Earlier scores of that name are no table."""
    if real_path(path).name != table.name:
        return False
    with path.open("rb") as file:
        return b"predicted" not in file.readline()


def _inputs(run: Path) -> Iterator[Path]:
    for name, values in flattened(yaml.safe_load((run / "config.yaml").read_bytes())).items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, str) and (name in TABLES or Path(value).expanduser().is_file()):
                yield Path(value).expanduser()
                yield from paths_in(Path(value).expanduser()) if name in TABLES else ()  # those of a pattern
