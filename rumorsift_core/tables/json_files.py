"""JSON and JSON Lines, read a value at a time."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from rumorsift_core.errors import InputError, require
from rumorsift_core.tables import limits
from rumorsift_core.tables.grids import TOP, find_start, grid_sheet
from rumorsift_core.tables.sheet import MissingColumnError, Place, Request, Row, Sheet, as_text, column_key, in_words
from rumorsift_core.tables.text import JSON_LINES, File
from rumorsift_core.tables.wrappers import Record, unwrapped

SUFFIXES = (*JSON_LINES, ".json")
BLOCK, AHEAD = 2**20, 2**12
# One value is held whole, and takes many times its size.
MAX_CHARACTERS, MAX_CONTAINERS, MAX_VALUES = 2**29, 5_000_000, 20_000_000
GAP = re.compile(r"[\s,\ufeff]*+")
ARRAY_OF_ROWS = re.compile(r"\[\s*+[\[{\]]")
NEXT_VALUE = re.compile(r'(?<=\n)[{\["]')
"""The lines within a value that is laid out for people are indented."""


def is_json(first_line: str) -> bool:
    """Return whether a file of another name that starts so is JSON."""
    return first_line.strip() in ("[", "{", "[{") or bool(re.match(r'\[? *+\{ *+"[^"]*+" *+:', first_line))


def json_values(file: File) -> Iterator[tuple[int | None, Any]]:
    """Yield each value with its line. The items of an array of rows come one at a time, with no line."""
    decode, buffer, end = json.JSONDecoder().raw_decode, "", 0
    line, counted = 1, 0  # the line of that position in the buffer
    array_line = 0
    in_array = is_read = is_short = False
    has_lines = file.suffix in JSON_LINES  # only then does a broken value leave the others whole
    with file.text() as text:
        while True:
            start = GAP.match(buffer, end).end()  # type: ignore[union-attr]
            if not is_read and (is_short or len(buffer) - start < AHEAD):
                line, buffer = line + buffer.count("\n", counted, start), buffer[start:]
                more = text.read(max(BLOCK, min(15 * len(buffer), MAX_CHARACTERS // 4)))
                buffer, end, is_read, is_short, counted = buffer + more, 0, not more, False, 0
                _require_holdable(file, buffer)
            elif start == len(buffer):
                if in_array:
                    refusal = InputError(f"{file} is not valid JSON: it ends before its array does")
                    _leave_out(file, has_lines, array_line, "[", refusal)
                return
            elif buffer[start] == "]" if in_array else ARRAY_OF_ROWS.match(buffer, start):
                in_array, end = not in_array, start + 1
                line, counted = line + buffer.count("\n", counted, start), start
                array_line = line
            else:
                try:
                    value, end = decode(buffer, start)
                except (ValueError, RecursionError) as error:
                    at, reason = getattr(error, "pos", start), getattr(error, "msg", "it is too long or deep")
                    following = NEXT_VALUE.search(buffer, start + 1)
                    may_be_cut = len(buffer) - at < AHEAD or reason.startswith("Unterminated")
                    is_short = not is_read and (may_be_cut or (has_lines and not following))
                    if is_short:
                        continue
                    faulty = line + buffer[counted : max(start + 1, at)].rstrip().count("\n")
                    refusal = InputError(f"{file}, line {faulty} is not valid JSON: {reason.removesuffix(' at')}")
                    line, counted = line + buffer.count("\n", counted, start), start
                    end = following.start() if following else len(buffer)
                    _leave_out(file, has_lines, line, buffer[start:end], refusal)
                    in_array = False
                    continue
                line, counted = line + buffer.count("\n", counted, start), start
                has_lines = has_lines or not in_array
                if not file.leaves_out_damaged(line, buffer[start:end]):
                    yield None if in_array else line, value


def _leave_out(file: File, has_lines: bool, first_line: int, text: str, refusal: InputError) -> None:
    if not has_lines:
        raise refusal
    for number, line in enumerate(text.split("\n"), start=first_line):
        if line.strip():
            file.broken.add(number, "JSON that is not valid", refusal)


def json_records(file: File, request: Request | None = None) -> Iterator[tuple[Place, Record]]:
    """Yield the objects with their places. With a ``request``, any that wrap posts give those."""
    values = json_values(file)
    opening, count, last_line = list(islice(values, 2)), 0, None
    is_only = len(opening) == 1 and opening[0][0] is not None
    for own_line, value in chain(opening, values):
        line, last_line = own_line if own_line != last_line else None, own_line
        if not isinstance(value, dict):
            count += 1
            place = line or f"record {count}"
            refusal = InputError(f"{file}, {in_words(place)} is not an object with named values")
            file.broken.add(place, "JSON that is not an object", refusal)
            continue
        may_wrap = is_only or "text" not in value
        if (inner := unwrapped(value, request, is_only) if request and may_wrap else None) is None:
            count += 1
            yield line or f"record {count}", value
        for record in inner or ():
            count += 1
            yield f"record {count}" if is_only or not line else f"{line}, record {count}", record


def open_json(file: File, request: Request) -> Sheet:
    """Read the file once for its columns, since any record may add one."""
    with file.text() as text:
        if text.read(AHEAD).lstrip("\ufeff[], \t\n")[:1] not in ("{", "") and not _has_objects(file):
            return _open_rows(file, request)
        if request.whole and file.line_count > limits.MAX_ROWS:  # JSON Lines can be counted without parsing them
            blocks = iter(partial(text.read, BLOCK), "")
            limits.require_within(file, rows=sum(block.count("}\n{") for block in blocks))
    spellings: dict[str, None] = {}
    for count, (_, record) in enumerate(json_records(file, request)):
        if not record.keys() <= spellings.keys():
            spellings |= dict.fromkeys(record)
            if len(spellings) > limits.MAX_COLUMNS:
                raise limits.over_limit(file, limits.MAX_COLUMNS, "columns")
        if request.whole and not count % 1024:
            limits.require_within(file, rows=count, cells=count * len(spellings))
    if not spellings:
        require(not file.broken.places, f"{file} has no line that can be read as a JSON object")
        raise MissingColumnError(f"{file} is empty")
    columns: dict[str, tuple[int, str]] = {}
    places = {name: columns.setdefault(column_key(name), (len(columns), name))[0] for name in spellings}

    def rows() -> Iterator[Row]:
        for place, record in json_records(file, request):
            if len(places) > len(columns) and len({places.get(name) for name in record}) < len(record):
                reason = "two values of nearly the same name"
                file.broken.add(place, reason, InputError(f"{file}, {in_words(place)} has {reason}"))
                continue
            cells: list[Any] = [None] * len(columns)
            for name in record.keys() & places.keys():  # the file may have grown since
                cells[places[name]] = record[name]
            yield place, cells

    return Sheet(str(file), "JSON", [as_text(name) for _, name in columns.values()], rows())


def _has_objects(file: File) -> bool:
    """Return whether a file that starts with something else is of objects all the same, or has no value at all."""
    values = [value for _, value in islice(json_values(file), TOP)]
    return not values or any(isinstance(value, dict) for value in values)


def _open_rows(file: File, request: Request) -> Sheet:
    """Read arrays of cells, or a list of texts."""
    values = json_values(file)
    opening = list(islice(values, 2))
    is_list = len(opening) == 1 and opening[0][0] is not None and isinstance(opening[0][1], list)
    items = opening[0][1] if is_list else (value for _, value in chain(opening, values))
    rows: Iterator[Row] = (
        (f"record {count}", list(map(as_text, item if isinstance(item, list) else [item])))
        for count, item in enumerate(items, start=1)
    )
    top = list(islice(rows, TOP))
    start = find_start(file, [cells for _, cells in top], request)
    return grid_sheet(str(file), "JSON", top, start, chain(top[start.row + bool(start.header) :], rows), request)


def _require_holdable(file: File, text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise limits.over_limit(file, MAX_CHARACTERS, "characters in one JSON value")
    if text.count("{") + text.count("[") > MAX_CONTAINERS:
        raise limits.over_limit(file, MAX_CONTAINERS, "objects and arrays in one JSON value")
    if text.count(",") > MAX_VALUES:
        raise limits.over_limit(file, MAX_VALUES, "values in one JSON value")
