"""Formats whose columns have names and types: Parquet, DataFrames and Hugging Face data sets."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rumorsift_core.tables.limits import require_within
from rumorsift_core.tables.sheet import Request, Sheet, reading
from rumorsift_core.tables.text import File

HUB = "hf://datasets/"
SAVED = ("state.json", "dataset_dict.json")
"""The files by which a folder shows that ``datasets`` saved it."""
BATCH = 1024


def open_parquet(file: File, request: Request) -> Sheet:
    """Read a Parquet file a batch at a time."""
    from pyarrow import parquet

    with file.binary() as content, reading(file, "Parquet"):
        table = parquet.ParquetFile(content)
        about, schema = table.metadata, table.schema_arrow
        groups = [about.row_group(number) for number in range(about.num_row_groups)]
        cells = sum(group.column(number).num_values for group in groups for number in range(about.num_columns))
        if request.whole:
            require_within(file, sum(group.total_byte_size for group in groups), about.num_rows, cells)
        strings = [column.path for column in table.schema if column.physical_type == "BYTE_ARRAY"]

    def batches() -> Iterator[pa.RecordBatch]:
        with file.binary() as content:
            # As dictionaries, so that a string that is stored once can be measured before it is repeated.
            table = parquet.ParquetFile(content, read_dictionary=strings, buffer_size=2**20, pre_buffer=False)
            for group in range(len(groups)):
                yield from table.iter_batches(BATCH, [group], use_threads=False)

    return _arrow_sheet(str(file), "Parquet", schema, batches())


def open_frame(frame: pd.DataFrame) -> Sheet:
    """Read a DataFrame. An index that has a name is one of its columns, and rows are numbered from 1."""
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    values = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    rows = ([cell.tolist() if getattr(cell, "ndim", 0) else cell for cell in row] for row in values)
    return Sheet("The DataFrame", "held in memory", [str(name) for name in frame], enumerate(rows, start=1))


def load_data_set(source: str) -> Any:
    """Return the data set at ``hf://datasets/owner/name[:subset]``, or in a folder."""
    with reading(source, "a Hugging Face data set"):
        import datasets

        if source.startswith(HUB):
            name, _, subset = source.removeprefix(HUB).partition(":")
            return datasets.load_dataset(name, subset or None)
        if any(Path(source, name).exists() for name in SAVED):
            return datasets.load_from_disk(source)
        return datasets.load_dataset(str(Path(source).absolute()))


def data_set_splits(found: Any, source: str) -> Mapping[str, Callable[[], Sheet]]:
    """Return what opens each split of a Hugging Face data set."""

    def opener(split: Any) -> Callable[[], Sheet]:
        schema = split.features.arrow_schema
        return lambda: _arrow_sheet(source, "a data set", schema, split.with_format("arrow").iter(BATCH))

    return {name: opener(split) for name, split in (found if isinstance(found, dict) else {"all": found}).items()}


def _arrow_sheet(origin: str, format: str, schema: pa.Schema, batches: Iterable[Any]) -> Sheet:
    with reading(origin, format):
        # Hugging Face stores a class as its number, with the names in the schema and -1 for no label.
        features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
        classes = {name: dict(enumerate(kind["names"])) for name, kind in features.items() if "names" in kind}

    def column(name: str, values: Any) -> Iterable[Any]:
        values = values.cast(values.type.value_type) if pa.types.is_dictionary(values.type) else values
        return map(classes[name].get, values.to_pylist()) if name in classes else values.to_pylist()

    def cells() -> Iterator[list[Any]]:
        with reading(origin, format):
            for batch in batches:
                require_within(origin, size=sum(map(_unpacked_size, batch.columns)))
                yield from map(list, zip(*map(column, schema.names, batch.columns), strict=True))

    return Sheet(origin, format, schema.names, enumerate(cells(), start=1))


def _unpacked_size(values: Any) -> int:
    if isinstance(values, pa.DictionaryArray) and values.type.value_type in (pa.string(), pa.binary()):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    if isinstance(values, pa.StructArray):
        return sum(map(_unpacked_size, values.flatten()))
    return _unpacked_size(values.values) if isinstance(values, pa.ListArray | pa.LargeListArray) else values.nbytes
