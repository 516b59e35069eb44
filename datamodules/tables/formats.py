"""Opening tables by their names: files, folders, zips and data sets."""

import glob
import os
import zipfile
from collections.abc import Callable, Collection
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from datamodules.errors import require
from datamodules.tables import json_files, limits, records, workbooks
from datamodules.tables.chats import is_chat, open_chat
from datamodules.tables.delimited import open_delimited
from datamodules.tables.sheet import Request, Sheet, as_text, reading
from datamodules.tables.text import File

SUFFIXES = (".csv", ".tsv", *json_files.SUFFIXES, ".parquet", *workbooks.SUFFIXES, ".txt")
RUN_RECORDS = {"labels.sqlite", "stream.sqlite"}
"""A folder with one of these is a run's, whose tables are results and not posts."""


class Member(NamedTuple):
    """One of the tables that make up a set of posts. Unless the user named it, it may turn out to hold none."""

    name: str
    open: Callable[[], Sheet]
    is_named: bool = True


def members(source: Any, request: Request) -> list[Member]:
    """Return the tables of a file, a folder, a zip, a pattern, a list of those, a DataFrame or a data set."""
    if isinstance(source, list | tuple):
        require(source and all(isinstance(own, str | PathLike) for own in source), "A list of tables must name files")
        named = [(own, member) for own in dict.fromkeys(map(os.fspath, source)) for member in members(own, request)]
        return [one if one.is_named else one._replace(name=f"{own}{os.sep}{one.name}") for own, one in named]
    if isinstance(source, pd.DataFrame):
        return [Member("The DataFrame", partial(records.open_frame, source))]
    if not isinstance(source, str | PathLike):
        is_data_set = type(source).__module__.startswith("datasets.")
        require(is_data_set, f"Posts come from a file, a DataFrame or a data set, not a {type(source).__name__}")
        return [Member("The data set", partial(_open_data_set, source, "The data set", request))]
    path = Path(source).expanduser()
    if str(source).startswith(records.HUB) or _is_data_set(path, request):
        name = str(path if path.is_dir() else source)
        return [Member(name, partial(_open_data_set, records.load_data_set(name), name, request))]
    found = [file for own in paths_in(path) for file in files_in(own, request)]
    require(found or path.exists(), f"{path} does not exist")
    require(found, f"{path} holds no table: no name in it ends in {', '.join(SUFFIXES)}")
    return [
        Member(str(file).removeprefix(f"{path}{os.sep}"), partial(open_file, file, request), file.path is path)
        for file in found
    ]


def paths_in(path: Path) -> list[Path]:
    """Return a file itself, or the tables and zips that a folder holds or a pattern matches."""
    if not path.exists():
        return [own for name in sorted(glob.glob(str(path))) for own in paths_in(Path(name))]  # noqa: PTH207
    if not path.is_dir():
        return [path]
    found = []
    for folder, folders, names in os.walk(path):
        is_run = not RUN_RECORDS.isdisjoint(names)
        folders[:] = [] if is_run else sorted(filter(_is_visible, folders))
        found += [] if is_run else [Path(folder, name) for name in sorted(filter(_is_visible, names))]
    return [own for own in found if File(own).suffix in (*SUFFIXES, ".zip") and own.is_file()]


def files_in(path: Path, request: Request) -> list[File]:
    """Return the tables in a zip, or else the file itself."""
    make = partial(File, given=request.encoding, usual=request.usual_encoding)
    if path.suffix.lower() != ".zip":
        return [make(path, end=request.ends.get(path))]
    with reading(path, "a zip"):
        archive = zipfile.ZipFile(path)
    visible = (name for name in sorted(set(archive.namelist())) if all(map(_is_visible, name.split("/"))))
    files = {name: file for name in visible if (file := make(zipfile.Path(archive, name))).suffix in SUFFIXES}
    if request.whole:
        limits.require_within(path, size=sum(archive.getinfo(name).file_size for name in files))
    return list(files.values())


def open_file(file: File, request: Request) -> Sheet:
    """Open a file in the format that its suffix or its first line shows."""
    if file.suffix in workbooks.SUFFIXES:
        return workbooks.open_workbook(file, request)
    require(request.part is None, f"{file} has no sheets: leave data.sheet out")
    if file.suffix == ".parquet":
        return records.open_parquet(file, request)
    if request.whole:
        limits.require_within(file, lines=file.line_count)
    with file.text() as text:
        first_line = text.read(2**12).lstrip("\ufeff \n").partition("\n")[0]
    if file.suffix in json_files.SUFFIXES or (file.suffix not in (".csv", ".tsv") and json_files.is_json(first_line)):
        sheet = json_files.open_json(file, request)
    elif is_chat(first_line):
        sheet = open_chat(file)
    else:
        is_page = first_line.lower().startswith(("<!doctype", "<html", "<?xml"))
        require(not is_page, f"{file} is HTML or XML, and not a table: export it as JSON or CSV")
        sheet = open_delimited(file, request)
    sheet.notes += file.notes
    return sheet


def read_table(path: Path, required: Collection[str], optional: Collection[str] = ()) -> pd.DataFrame:
    """Return the named columns of a file as stripped strings, indexed by each row's line."""
    require(path.exists(), f"{path} does not exist")
    sheet = open_file(File(path), Request(list(required), list(optional)))
    places = {name: place for name in (*required, *optional) if (place := sheet.place(name)) is not None}
    if missing := [name for name in required if name not in places]:
        raise sheet.lacks(", ".join(missing))
    rows, size = {}, 0
    for line, cells in sheet.rows:
        rows[line] = [as_text(cells[place]).strip() for place in places.values()]
        limits.require_within(path, size := size + sum(map(len, rows[line])), len(rows))
    require(rows, f"{path} has a header but no rows")
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=list(places), dtype="str")


def _open_data_set(found: Any, name: str, request: Request) -> Sheet:
    return workbooks.choose(records.data_set_splits(found, name), request, name)


def _is_data_set(path: Path, request: Request) -> bool:
    """Return whether ``datasets`` should read a folder: it saved it, or one of the folder's splits is asked for."""
    if not path.is_dir():
        return False
    has_splits = request.part is not None and not any(File(own).suffix in workbooks.SUFFIXES for own in paths_in(path))
    return has_splits or any((path / name).exists() for name in records.SAVED)


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$", "__MACOSX"))
