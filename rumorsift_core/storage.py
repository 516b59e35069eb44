"""Where data lives on disk, and how it gets there whole."""

import errno
import glob
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from rumorsift_core.errors import InputError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
DRAFT = ".draft"
LOCK = ".draft-lock"
LEDGER = "labels.sqlite"
JOURNAL = "stream.sqlite"
RUN_RECORDS = {LEDGER, JOURNAL}
"""A folder with one of these is a run's, whose tables are results and not posts."""

Stamp = tuple[int, int, int]


def data_folder() -> Path:
    """Return the folder of corpora and lexicons."""
    return Path(os.environ.get("RUMORSIFT_DATA") or platformdirs.user_data_dir("rumorsift")).expanduser()


def cache_folder() -> Path:
    """Return the folder of encoded texts."""
    return Path(os.environ.get("RUMORSIFT_CACHE") or platformdirs.user_cache_dir("rumorsift")).expanduser()


def absolute(path: str | None) -> str | None:
    """Return a path that holds from any working folder."""
    if not path:
        return path
    return str(Path(path).expanduser().absolute())


def stamp_of(path: Path) -> Stamp:
    """Return what changes whenever a file is written or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def changed_at(path: Path) -> int | None:
    """Return when a file was last written, in nanoseconds, or None if there is no file."""
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return None


def real_path(path: Path) -> Path:
    """Return where a path leads. Unlike ``resolve``, it leaves a loop of links for the write to report."""
    return Path(os.path.realpath(path))


def is_within(path: Path, other: Path) -> bool:
    """Return whether ``other`` exists and is ``path`` or a folder above it, by whatever links or spelling."""
    path = real_path(path)
    return other.exists() and any(part.exists() and part.samefile(other) for part in (path, *path.parents))


@contextmanager
def saving(path: Path) -> Iterator[None]:
    """Name ``path`` in the error of a full disk, which names no file, and in one that names its draft."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.errno in NO_ROOM or str(error.filename).endswith((DRAFT, LOCK))):
            raise OSError(f"{path} could not be saved: {os.strerror(error.errno)}") from error
        raise


@contextmanager
def replacing(path: Path, named: bool = False) -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of ``path``, and its permissions, in one step.

    Where the user has ``named`` the path, a link is followed, and a device or a pipe is written to directly.
    Any other link is itself replaced, so that a folder from elsewhere cannot lead to the user's files.
    """
    with saving(path):
        if named and path.exists() and not path.is_file():
            yield path
            return
        name_pattern = glob.escape(name_in_draft(path))
        if named:
            path = real_path(path)
            name_pattern = "*"
        path.parent.mkdir(parents=True, exist_ok=True)
        sweep_drafts(path.parent, name_pattern)

        draft = path.with_name(f".{name_in_draft(path)}.{uuid.uuid4().hex}{DRAFT}")
        with _holding(draft):
            if path.exists():
                draft.touch(0o600, exist_ok=False)  # private, until it has the file's permissions
            else:
                draft.touch(exist_ok=False)
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            copy_permissions(path, draft)
            draft.replace(path)


def name_in_draft(path: Path) -> str:
    """Return the part of a file's name that its draft has, since the draft's name must fit wherever the file's does."""
    return path.name[-48:]


def copy_permissions(old: Path, new: Path) -> None:
    """Give a file the owner, group and mode of the one that it will replace, if any, as far as the system allows."""
    if not old.is_file():
        return
    old_status = old.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, old_status.st_gid)
        with suppress(OSError):
            os.chown(new, old_status.st_uid, -1)
    mode = old_status.st_mode & 0o777
    if new.stat().st_gid != old_status.st_gid:
        mode &= ~stat.S_IRWXG  # those rights were another group's
    with suppress(OSError):  # some shares and memory sticks have no modes
        new.chmod(mode)


def sweep_drafts(folder: Path, pattern: str = "*") -> None:
    """Delete the drafts that killed processes left of these files. A live writer's stays."""
    any_uuid = "[0-9a-f]" * 32
    for path in list(folder.glob(f".{pattern}.{any_uuid}{DRAFT}*")):
        if path.suffix in (DRAFT, LOCK):
            with suppress(OSError), _holding(path.with_suffix(DRAFT), wait=False):  # it is in use, or another user's
                pass


@contextmanager
def _holding(draft: Path, wait: bool = True) -> Iterator[None]:
    """Hold a draft's lock, which the system drops if this process is killed, and leave neither file behind."""
    lock = draft.with_suffix(LOCK)  # a separate file, since Windows lets nothing else write to a locked one
    held = FileLock(lock).acquire(blocking=wait)
    try:
        with held:
            try:
                yield
            finally:
                draft.unlink(missing_ok=True)
    finally:
        with suppress(OSError):  # a sweeper may have it
            lock.unlink()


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
        import pooch  # here, since reading a table should not wait for it

        remedy = f"Get it from {self.url} and save it as {path}"
        try:
            pooch.retrieve(self.url, self.checksum, path.name, path.parent, progressbar=True)
        except OSError as error:
            raise InputError(f"{path.name} could not be downloaded ({type(error).__name__}). {remedy}") from error
        except ValueError as error:
            raise InputError(f"The download of {path.name} failed its checksum. {remedy}") from error
        return path
