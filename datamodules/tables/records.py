"""Formats whose values have names and types: JSON, Parquet, DataFrames and Hugging Face data sets."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from datamodules.errors import InputError, require
from datamodules.tables.sheet import Row, Sheet, column_key
from datamodules.tables.text import read_lines, read_text

HUB = "hf://datasets/"
MAX_COLUMNS = 10_000
BATCH = 1024


@contextmanager
def reading(origin: object, kind: str) -> Iterator[None]:
    """Report in one line whatever a format's library raises. The libraries share no narrower class."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{origin} cannot be read as {kind}: {str(error)[:200] or type(error).__name__}") from error


def as_text(value: Any) -> str:
    """Return a value as a CSV file would hold it. A float too large to be exact shows as such."""
    if isinstance(value, str):
        # JSON can hold half of an emoji, which no encoding can write.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < 1e15 else f"{value:.14E}"
    if isinstance(value, list | dict):
        return as_text(json.dumps(value, ensure_ascii=False, default=str))
    return "" if value is None or value != value else str(value)


def json_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the objects of a JSON Lines file with their lines, or those of a JSON array with their places."""

    def parsed(text: str, place: str) -> Any:
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{place} is not valid JSON: {error}") from error

    records: Iterable[tuple[int, Any]]
    if next(filter(str.strip, read_lines(path)), "").lstrip().startswith("["):
        records = enumerate(parsed(read_text(path), str(path)), start=1)
    else:
        lines = enumerate(read_lines(path), start=1)
        records = ((number, parsed(line, f"{path}, line {number}")) for number, line in lines if line.strip())
    for number, record in records:
        require(isinstance(record, dict), f"{path}, record {number} is not an object with named values")
        yield number, record


def open_json(path: Path, required: Collection[str]) -> Sheet:
    """Read the file once for its columns, since any record may add one."""
    spellings: dict[str, None] = {}
    for _, record in json_records(path):
        spellings |= dict.fromkeys(record)
        require(len(spellings) <= MAX_COLUMNS, f"{path} is over the limit of {MAX_COLUMNS:,} columns")
    columns: dict[str, list[str]] = {}
    for name in spellings:
        columns.setdefault(column_key(name), []).append(name)

    def rows() -> Iterator[Row]:
        for number, record in json_records(path):
            values = [[record[name] for name in names if name in record] or [None] for names in columns.values()]
            require(max(map(len, values)) == 1, f"{path}, record {number} has two values of nearly the same name")
            yield number, [as_text(value) for [value] in values]

    return Sheet.of(str(path), [as_text(names[0]) for names in columns.values()], rows(), required)


def open_parquet(path: Path, required: Collection[str]) -> Sheet:
    """Read a Parquet file a batch at a time."""
    from pyarrow import parquet

    with reading(path, "Parquet"):
        file = parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
    return _arrow_sheet(str(path), file.schema_arrow, file.iter_batches(BATCH), required)


def open_frame(frame: pd.DataFrame, required: Collection[str]) -> Sheet:
    """Read a DataFrame. An index that has a name is one of its columns, and rows are numbered from 1."""
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    values = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    rows = enumerate((list(map(as_text, row)) for row in values), start=1)
    return Sheet.of("The DataFrame", [str(name) for name in frame], rows, required)


def load_data_set(source: str) -> Any:
    """Return the data set at ``hf://datasets/owner/name[:subset]``, or in a folder."""
    with reading(source, "a Hugging Face data set"):
        import datasets

        if source.startswith(HUB):
            name, _, subset = source.removeprefix(HUB).partition(":")
            return datasets.load_dataset(name, subset or None)
        if any(Path(source, name).exists() for name in ("state.json", "dataset_dict.json")):
            return datasets.load_from_disk(source)
        return datasets.load_dataset(str(Path(source).absolute()))


def data_set_splits(found: Any, source: str, required: Collection[str]) -> Mapping[str, Callable[[], Sheet]]:
    """Return what opens each split of a Hugging Face data set."""

    def opener(split: Any) -> Callable[[], Sheet]:
        return lambda: _arrow_sheet(
            source, split.features.arrow_schema, split.with_format("arrow").iter(BATCH), required
        )

    return {name: opener(split) for name, split in (found if isinstance(found, dict) else {"all": found}).items()}


def _arrow_sheet(origin: str, schema: pa.Schema, batches: Iterable[Any], required: Collection[str]) -> Sheet:
    with reading(origin, "a table"):
        # Hugging Face stores a class as its number, with the names in the schema and -1 for no label.
        features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
        classes = {name: kind["names"] for name, kind in features.items() if "names" in kind}

    def column(name: str, values: list[Any]) -> Iterable[str]:
        names = dict(enumerate(classes.get(name, ())))
        return map(as_text, map(names.get, values) if names else values)

    def cells() -> Iterator[list[str]]:
        with reading(origin, "a table"):
            for batch in batches:
                columns = (
                    column(name, values.to_pylist()) for name, values in zip(schema.names, batch.columns, strict=True)
                )
                yield from map(list, zip(*columns, strict=True))

    return Sheet.of(origin, schema.names, enumerate(cells(), start=1), required)
