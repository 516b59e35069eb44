"""Where data lives on disk, and how it gets there whole."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import pooch

from datamodules.errors import InputError

RESOURCES = Path(__file__).parent / "resources"


def data_folder() -> Path:
    """Return the folder of corpora and lexicons."""
    return Path(os.environ.get("RUMORSIFT_DATA") or platformdirs.user_data_dir("rumorsift")).expanduser()


def cache_folder() -> Path:
    """Return the folder of encoded texts."""
    return Path(os.environ.get("RUMORSIFT_CACHE") or platformdirs.user_cache_dir("rumorsift")).expanduser()


def is_within(path: Path, other: Path) -> bool:
    """Return whether ``other`` exists and is ``path`` or a folder above it, by whatever links or spelling."""
    path = Path(os.path.realpath(path))
    return other.exists() and any(part.exists() and part.samefile(other) for part in (path, *path.parents))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of ``path`` in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.draft")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def sweep_drafts(folder: Path, pattern: str = "*") -> None:
    """Delete the drafts that killed processes left of these files. The caller must hold their lock."""
    for draft in folder.glob(f".{pattern}.*.draft"):
        draft.unlink()


@dataclass(frozen=True)
class Download:
    """A published file.

    Attributes:
        name: Its path within the data folder.
        url: Where it is published.
        checksum: ``algorithm:digest``, if one is known.
    """

    name: str
    url: str
    checksum: str | None

    def fetch(self) -> Path:
        """Return the file's path, downloading it first if it is missing."""
        path = data_folder() / self.name
        if path.exists():
            return path
        remedy = f"Get it from {self.url} and save it as {path}"
        try:
            pooch.retrieve(self.url, self.checksum, path.name, path.parent, progressbar=True)
        except OSError as error:
            raise InputError(f"{path.name} could not be downloaded ({type(error).__name__}). {remedy}") from error
        except ValueError as error:
            raise InputError(f"The download of {path.name} failed its checksum. {remedy}") from error
        return path
