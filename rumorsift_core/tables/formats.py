"""Opening tables by their names: files, folders, zips and data sets."""

import glob
import os
import zipfile
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from rumorsift_core.errors import InputError, require
from rumorsift_core.storage import RUN_RECORDS
from rumorsift_core.tables import json_files, limits, records, workbooks
from rumorsift_core.tables.chats import chat_layout, chat_or_list, open_chat
from rumorsift_core.tables.delimited import open_delimited
from rumorsift_core.tables.other_kinds import refuse_other_kind
from rumorsift_core.tables.sheet import BrokenRows, Request, Sheet, as_text, reading
from rumorsift_core.tables.telegram_pages import is_telegram_page, open_telegram_page
from rumorsift_core.tables.text import File, without_byte_order_marks

WEB_SUFFIXES = (".js", ".html")
"""Some archives keep their posts in such files, among many that are only their viewer's."""
SUFFIXES = (".csv", ".tsv", *json_files.SUFFIXES, ".parquet", *workbooks.SUFFIXES, ".txt", *WEB_SUFFIXES)
OPENING = 2**16
"""How many characters show a text file's format. A chat may start with hundreds of notices."""


class Member(NamedTuple):
    """One of the tables that make up a set of posts. Unless the user named it, it may turn out to hold none."""

    name: str
    open: Callable[[], Sheet]
    is_named: bool = True


def members(source: Any, request: Request) -> list[Member]:
    """Return the tables of a file, a folder, a zip, a pattern, a list of those, a DataFrame or a data set."""
    if isinstance(source, list | tuple):
        return _members_of_list(source, request)
    if isinstance(source, pd.DataFrame):
        return [Member("The DataFrame", partial(records.open_frame, source))]
    if not isinstance(source, str | PathLike):
        is_data_set = type(source).__module__.startswith("datasets.")
        require(is_data_set, f"Posts come from a file, a DataFrame or a data set, not a {type(source).__name__}")
        return [_data_set_member(source, "The data set", request)]

    path = Path(source).expanduser()
    if str(source).startswith(records.HUB) or _is_data_set(path, request):
        name = str(source)
        if path.is_dir():
            name = str(path)
        return [_data_set_member(records.load_data_set(name), name, request)]

    tables = []
    for file in paths_in(path):
        tables += _members_of_file(file, path, request)
    require(tables or path.exists(), f"{path} does not exist")
    require(tables, f"{path} holds no table: no name in it ends in {', '.join(SUFFIXES)}")
    return tables


def paths_in(path: Path) -> list[Path]:
    """Return a file itself, or the tables and zips that a folder holds or a pattern matches."""
    paths: list[Path] = []
    for match in _matches(path):
        if match.is_dir():
            paths += filter(_may_hold_tables, _entries(match))
        else:
            paths.append(match)
    return paths


def other_files(source: Any) -> list[str]:
    """Return the names of whatever a source's folders and zips hold beside tables, such as pictures."""
    if not isinstance(source, list | tuple):
        source = [source]
    names = []
    for location in source:
        if isinstance(location, str | PathLike):
            for match in _matches(Path(location).expanduser()):
                names += _other_files_in(match)
    return names


def files_in(path: Path, request: Request) -> list[File]:
    """Return the tables in a zip, or else the file itself."""
    if not _is_zip(path):
        return [_file(path, request, end=request.ends.get(path))]
    archive, names = _open_zip(path)
    files = []
    size = 0
    for name in names:
        file = _file(zipfile.Path(archive, name), request)
        if file.suffix in SUFFIXES:
            files.append(file)
            size += archive.getinfo(name).file_size
    if request.whole:
        limits.require_within(path, size=size)
    return files


def open_file(file: File, request: Request) -> Sheet:
    """Open a file in the format that its suffix or its first line shows."""
    sheet = _open_format(file, request)
    sheet.broken = file.broken
    return chat_or_list(sheet)


def _open_format(file: File, request: Request) -> Sheet:
    if file.suffix in workbooks.SUFFIXES:
        return workbooks.open_workbook(file, request)
    require(request.part is None, f"{file} has no sheets: leave data.sheet out")
    if file.suffix == ".parquet":
        return records.open_parquet(file, request)
    if request.whole:
        file.require_holdable()
    with file.text() as text:
        opening = text.read(OPENING).lstrip("\ufeff \n")
    sheet = _open_text(file, opening, request)
    sheet.notes += file.notes
    return sheet


def _open_text(file: File, opening: str, request: Request) -> Sheet:
    looks_like_json = file.suffix not in (".csv", ".tsv") and json_files.is_json(opening)
    if file.suffix in json_files.SUFFIXES or looks_like_json:
        return json_files.open_json(file, request)
    if opening.startswith("<") and is_telegram_page(opening):
        return open_telegram_page(file, request)
    layout = chat_layout(opening)
    if layout:
        return open_chat(file, layout)
    refuse_other_kind(file, file.suffix, opening)
    return open_delimited(file, request)


def read_table(path: Path, required: Collection[str], optional: Collection[str] = ()) -> pd.DataFrame:
    """Return the named columns of a file as stripped strings, indexed by each row's line."""
    require(path.exists(), f"{path} does not exist")
    sheet = open_file(File(path), Request(list(required), list(optional)))
    places = {}
    for name in [*required, *optional]:
        place = sheet.place(name)
        if place is not None:
            places[name] = place
    missing = [name for name in required if name not in places]
    if missing:
        raise sheet.lacks(", ".join(missing))

    rows = {}
    size = 0
    for line, cells in sheet.rows:
        rows[line] = [without_byte_order_marks(as_text(cells[place])).strip() for place in places.values()]
        size += sum(map(len, rows[line]))
        limits.require_within(path, size=size, rows=len(rows))
    require(rows, f"{path} has a header but no rows")
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=list(places), dtype="str")


def _file(path: Path | zipfile.Path, request: Request, end: int | None = None) -> File:
    return File(
        path,
        named_encoding=request.encoding,
        usual_encoding=request.usual_encoding,
        end=end,
        broken=BrokenRows(are_left_out=request.is_followed),
    )


def _members_of_list(sources: Sequence[Any], request: Request) -> list[Member]:
    are_names = all(isinstance(source, str | PathLike) for source in sources)
    require(sources and are_names, "A list of tables must name files")
    tables = []
    for location in dict.fromkeys(map(os.fspath, sources)):
        for member in members(location, request):
            if not member.is_named:
                member = member._replace(name=f"{location}{os.sep}{member.name}")
            tables.append(member)
    return tables


def _other_files_in(top: Path) -> list[str]:
    if _is_saved_data_set(top):
        return []
    paths = [top]
    if top.is_dir():
        paths = _entries(top)
    names = []
    for path in paths:
        name = as_text(str(path.relative_to(top.parent)))
        if _is_zip(path):
            with suppress(OSError, InputError):  # its reading will say so
                names += [f"{name}/{inner}" for inner in _others_in_zip(path, path.stat().st_mtime_ns)]
        elif path != top and not _may_hold_tables(path):
            names.append(name)
    return names


def _data_set_member(data_set: Any, name: str, request: Request) -> Member:
    def open_split() -> Sheet:
        return workbooks.choose(records.data_set_splits(data_set, name), request, name)

    return Member(name, open_split)


def _is_data_set(path: Path, request: Request) -> bool:
    """Return whether ``datasets`` should read a folder: it saved it, or one of the folder's splits is asked for."""
    if not path.is_dir():
        return False
    if _is_saved_data_set(path):
        return True
    if request.part is None:
        return False
    has_workbooks = any(File(file).suffix in workbooks.SUFFIXES for file in paths_in(path))
    return not has_workbooks


def _is_saved_data_set(folder: Path) -> bool:
    return any((folder / name).exists() for name in records.SAVED)


def _matches(path: Path) -> list[Path]:
    if path.exists():
        return [path]
    return [match for match in map(Path, sorted(glob.glob(str(path)))) if match.exists()]  # noqa: PTH207


def _entries(top: Path) -> list[Path]:
    """Return the visible files in a folder at any depth, and the folders within it that cannot be searched."""
    entries: list[Path] = []
    faults: list[OSError] = []
    for folder, subfolders, names in os.walk(top, onerror=faults.append):
        if not RUN_RECORDS.isdisjoint(names):
            subfolders.clear()
            continue
        subfolders[:] = sorted(filter(_is_visible, subfolders))
        entries += [Path(folder, name) for name in sorted(names) if _is_visible(name)]
        for name in subfolders:
            if Path(folder, name).is_symlink():  # the walk does not follow those
                entries.append(Path(folder, name))
    return entries + [Path(fault.filename) for fault in faults]


def _members_of_file(path: Path, top: Path, request: Request) -> list[Member]:
    """Return the tables of a file or a zip. One that cannot be unpacked fails as a table does, once it is opened."""

    def member(location: object, open_sheet: Callable[[], Sheet]) -> Member:
        name = str(location).removeprefix(f"{top}{os.sep}")
        return Member(name, open_sheet, is_named=location is top)

    try:
        files = files_in(path, request)
    except InputError as fault:
        return [member(path, partial(_fail, fault))]
    return [member(file.path, partial(open_file, file, request)) for file in files]


def _fail(fault: InputError) -> Sheet:
    raise fault


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _open_zip(path: Path) -> tuple[zipfile.ZipFile, list[str]]:
    """Return a zip and the names of its visible files."""
    with reading(path, "a zip"):
        archive = zipfile.ZipFile(path)
    names = sorted(name for name in set(archive.namelist()) if not name.endswith("/"))
    return archive, [name for name in names if all(map(_is_visible, name.split("/")))]


def others_in_zip(path: Path) -> list[str]:
    """Return the names of whatever a zip holds beside tables, such as pictures."""
    archive, names = _open_zip(path)
    archive.close()
    return [name for name in names if File(Path(name)).suffix not in SUFFIXES]


@lru_cache(256)  # the page asks every second
def _others_in_zip(path: Path, _changed_at: int) -> list[str]:
    return others_in_zip(path)


def _may_hold_tables(path: Path) -> bool:
    return File(path).suffix in (*SUFFIXES, ".zip") and path.is_file()


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$", "__MACOSX"))
