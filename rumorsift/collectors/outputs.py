"""Where posts go: a folder of JSON Lines files, or standard output."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from filelock import FileLock, Timeout

from rumorsift.collectors.posts import CollectedPost, Line, digest
from rumorsift.collectors.repeats import remember_line
from rumorsift.console import printable_lines
from rumorsift_core.collected import Collected
from rumorsift_core.errors import InputError, require
from rumorsift_core.options import option
from rumorsift_core.storage import RUN_RECORDS, saving

# These two are hidden, so that no reader takes them for posts.
RECORD = ".collect.sqlite"
LOCK = ".collect.lock"
FILES = "posts-????-??-??.jsonl"
HAS_LINES = digest("lines")


class Output(NamedTuple):
    """A record of what has been collected, and a function that returns once more posts are safe."""

    record: Collected
    write: Callable[[Sequence[Line]], None]


@contextmanager
def standard_output() -> Iterator[Output]:
    """Write to standard output, and remember nothing afterwards."""
    with TemporaryDirectory(prefix="rumorsift-") as folder, closing(Collected(Path(folder, RECORD))) as record:
        yield Output(record, _print)


@contextmanager
def folder_output(folder: Path) -> Iterator[Output]:
    """Be a folder's only collector. Posts reach its files before its record, which first catches up with them."""
    require(not folder.is_file(), f"{folder} is a file: give a folder as {option('output')}")
    require(
        not any((folder / name).exists() for name in RUN_RECORDS),
        f"{folder} is a run's: give another {option('output')}",
    )
    try:
        with saving(folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder} has another collector: give all the sources to one, or use two folders") from None
    with lock, closing(Collected(folder / RECORD)) as record:
        # A record that is only fingerprints cannot tell which line an edit belongs to.
        has_lines = record.has_fingerprint(HAS_LINES)
        for path in sorted(folder.glob(FILES)):
            if not has_lines or path.stat().st_size != record.size(path.name):
                _catch_up(path, record)
        if not has_lines:
            record.add_fingerprints([HAS_LINES])
        yield Output(record, partial(_append, folder, record))


def _as_json(lines: Sequence[Line]) -> str:
    texts = []
    for line in lines:
        fields = line.post._asdict()
        if line.edited:
            fields["edited"] = line.edited
        texts.append(json.dumps(fields, ensure_ascii=False) + "\n")
    return "".join(texts)


def _print(lines: Sequence[Line]) -> None:
    print(printable_lines(_as_json(lines)), end="", flush=True)


def _append(folder: Path, record: Collected, lines: Sequence[Line]) -> None:
    path = folder / f"posts-{datetime.now(UTC):%Y-%m-%d}.jsonl"
    with saving(path):
        try:
            with path.open("ab") as file:
                file.write(_as_json(lines).encode())
                file.flush()
                os.fsync(file.fileno())
                record.set_size(path.name, file.tell())
        except OSError:
            with suppress(OSError):
                _end_at_a_line(path)  # the folder stays readable while the disk is full
            raise


def _catch_up(path: Path, record: Collected) -> None:
    with saving(path):
        _end_at_a_line(path)
    if path.exists():
        with record.transaction(), path.open("rb") as file:
            for written in file:
                line = _line_in(written)
                if line:
                    remember_line(line, record)
            record.set_size(path.name, file.tell())


def _end_at_a_line(path: Path) -> None:
    """Take away a last line that is torn, whose post will be fetched again. No whole line is ever changed."""
    with path.open("r+b") as file:
        rest = b"".join(line for line in file if not line.endswith(b"\n"))
        if _line_in(rest):
            file.write(b"\n")
        elif rest:
            file.truncate(file.tell() - len(rest))
        os.fsync(file.fileno())
    if not path.stat().st_size:
        path.unlink()


def _line_in(written: bytes) -> Line | None:
    try:
        fields = json.loads(written)
        post = CollectedPost(*(str(fields[name]) for name in CollectedPost._fields))
        return Line(post, str(fields.get("edited", "")))
    except (ValueError, LookupError, TypeError):
        return None
