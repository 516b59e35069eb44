"""A folder that appears only once it is complete."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rumorsift_core.errors import require
from rumorsift_core.run.folder import PRIVATE, RunFolder
from rumorsift_core.run.model import DESCRIPTION
from rumorsift_core.storage import DRAFT, JOURNAL, LEDGER, name_in_draft, real_path, saving

DRAFT_INSIDE = f".copy{DRAFT}"


@contextmanager
def new_folder(destination: Path, is_private: bool) -> Iterator[Path]:
    """Yield a folder to fill. It then becomes ``destination`` in one step, or moves into it if that is an empty one."""
    _require_free(destination)
    path = real_path(destination)
    exists = path.is_dir()  # it may be a mount point or a shell's working folder, so it must stay
    if exists:
        draft = RunFolder(path / DRAFT_INSIDE)
    else:
        draft = RunFolder(path.with_name(f".{name_in_draft(path)}{DRAFT}"))
    require(not draft.path.is_symlink(), f"{draft.path} is in the way: delete it")
    # One level down, a killed copy is never taken for one of its neighbours' runs.
    filled = draft.path / "copy"
    with saving(destination), ExitStack() as cleanup, draft.locked():
        cleanup.callback(shutil.rmtree, draft.path, ignore_errors=True)  # after the lock, which Windows cannot delete
        shutil.rmtree(filled, ignore_errors=True)
        filled.mkdir()
        yield filled
        _require_free(path)  # a run may have begun there meanwhile
        if exists:
            _protect(path, is_private)
            _move_into(filled, path)
        else:
            _protect(filled, is_private)
            filled.rename(path)


def _require_free(path: Path) -> None:
    if path.exists():
        is_empty = path.is_dir() and all(entry.name == DRAFT_INSIDE for entry in path.iterdir())
        require(is_empty, f"{path} already exists, and is not an empty folder: give a new one")


def _protect(folder: Path, is_private: bool) -> None:
    if is_private:
        with suppress(OSError):  # some shares and memory sticks have no modes
            folder.chmod(PRIVATE)


def _move_into(folder: Path, destination: Path) -> None:
    """The record comes last, since that is what makes a folder a run or a model."""
    for path in sorted(folder.iterdir(), key=lambda path: path.name in (LEDGER, JOURNAL, DESCRIPTION)):
        path.rename(destination / path.name)
