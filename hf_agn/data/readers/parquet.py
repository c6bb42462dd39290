"""Reading Parquet."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from hf_agn.data.columns import ColumnRequest
from hf_agn.data.readers.decoding import open_bytes
from hf_agn.data.table import Record, Table
from hf_agn.errors import InputError, first_line
from hf_agn.options import Settings

ROWS_PER_BATCH = 1024


def class_names(features: Settings) -> dict[str, list[str]]:
    """The names of each `ClassLabel` column, from `datasets` features in their JSON form."""
    found = {}
    for column, kind in features.items():
        kind = kind[0] if isinstance(kind, list) else kind.get("feature", kind)
        if isinstance(kind, dict) and kind.get("_type") == "ClassLabel":
            found[column] = kind["names"]
    return found


def _named(value: object, names: list[str]) -> object:
    if isinstance(value, list):
        return [_named(item, names) for item in value]
    if isinstance(value, int) and value < len(names):
        return names[value] if value >= 0 else None
    return value


def arrow_records(
    batches: Iterable[pyarrow.RecordBatch], names: Mapping[str, list[str]]
) -> Iterator[Record]:
    rows = (row for batch in batches for row in batch.to_pylist())
    for number, row in enumerate(rows, start=1):
        for column in names.keys() & row.keys():
            row[column] = _named(row[column], names[column])
        yield Record(number, row)


def _batches(file: pyarrow.parquet.ParquetFile, path: Path) -> Iterator[pyarrow.RecordBatch]:
    try:
        yield from file.iter_batches(ROWS_PER_BATCH)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {first_line(error)}") from error


def read_parquet(path: Path, request: ColumnRequest) -> Table:
    try:
        file = pyarrow.parquet.ParquetFile(open_bytes(path), pre_buffer=False, buffer_size=2**20)
        schema = file.schema_arrow
        described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    except (pyarrow.ArrowException, OSError, EOFError, ValueError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {first_line(error)}") from error
    names = class_names(described.get("info", {}).get("features", {}))
    table = Table.from_records(str(path), arrow_records(_batches(file, path), names), unit="row")
    table.types = {field.name: field.type for field in schema if field.name not in names}
    table.class_names = names
    return table


def arrow_table(rows: Any, name: str) -> Table:
    """An Arrow table or batch, or a `Dataset`."""
    if hasattr(rows, "features"):
        batches = rows.with_format("arrow").iter(ROWS_PER_BATCH)
        names = class_names(rows.features.to_dict()) if rows.features else {}
    else:
        batches = pyarrow.table(rows).to_batches(ROWS_PER_BATCH)
        names = {}
    table = Table.from_records(name, arrow_records(batches, names), unit="row")
    table.class_names = names
    return table
