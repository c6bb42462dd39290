"""Read Parquet and Arrow data, from files or from memory."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow
import pyarrow.parquet

from hf_agn.data.columns import ColumnRequest
from hf_agn.data.readers.decoding import READING_ERRORS, File, open_bytes
from hf_agn.data.readers.packed import BLOCK_SIZE
from hf_agn.data.table import Record, Table
from hf_agn.errors import InputError, first_line

ROWS_PER_BATCH = 1024  # A convention, not tuned.
ARROW_SIGNATURE = b"ARROW1"


def class_names(features: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the class names of each `ClassLabel` column, from `datasets` features as JSON."""
    found = {}
    for column, kind in features.items():
        kind = kind[0] if isinstance(kind, list) else kind.get("feature", kind)
        if isinstance(kind, dict) and kind.get("_type") == "ClassLabel":
            found[column] = kind["names"]
    return found


def _with_class_names(value: object, names: list[str]) -> object:
    """Replace a class id, or each in a list, by its name. A negative id means no label."""
    if isinstance(value, list):
        return [_with_class_names(item, names) for item in value]
    if isinstance(value, int) and value < len(names):
        return names[value] if value >= 0 else None
    return value


def arrow_records(
    batches: Iterable[pyarrow.RecordBatch], names: Mapping[str, list[str]]
) -> Iterator[Record]:
    """Yield a numbered record for each row of Arrow batches, with class ids replaced by names.

    `names` maps each column of class ids to its class names, in the order of the ids.
    """
    rows = (row for batch in batches for row in batch.to_pylist())
    for number, row in enumerate(rows, start=1):
        for column in names.keys() & row.keys():
            row[column] = _with_class_names(row[column], names[column])
        yield Record(number, row)


def _table(batches: Iterable[pyarrow.RecordBatch], schema: pyarrow.Schema, name: str) -> Table:
    """Build a table from record batches, with the column types and class names of `schema`."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    names = class_names(described.get("info", {}).get("features", {}))
    table = Table.from_records(name, arrow_records(batches, names), unit="row")
    table.types = {field.name: field.type for field in schema if field.name not in names}
    table.class_names = names
    return table


@contextmanager
def _parsing(path: File, kind: str) -> Iterator[None]:
    """Turn a failure to parse `path` as the format `kind` into an `InputError`."""
    try:
        yield
    except (pyarrow.ArrowException, json.JSONDecodeError, *READING_ERRORS) as error:
        raise InputError(f"{path} is not a whole {kind} file: {first_line(error)}") from error


def _checked_batches(
    batches: Iterable[pyarrow.RecordBatch], path: File, kind: str
) -> Iterator[pyarrow.RecordBatch]:
    """Yield `batches`, reporting damage that shows only while they are read as an `InputError`."""
    with _parsing(path, kind):
        yield from batches


def read_parquet(path: File, request: ColumnRequest) -> Table:
    """Open a Parquet file as a table that streams its rows."""
    with _parsing(path, "Parquet"):
        file = pyarrow.parquet.ParquetFile(
            open_bytes(path), pre_buffer=False, buffer_size=BLOCK_SIZE
        )
        batches = _checked_batches(file.iter_batches(ROWS_PER_BATCH), path, "Parquet")
        return _table(batches, file.schema_arrow, str(path))


def read_arrow(path: File, request: ColumnRequest) -> Table:
    """Open an Arrow file as a table: a stream, as `save_to_disk` writes it, or Feather."""
    with _parsing(path, "Arrow"):
        with open_bytes(path) as file:
            is_stream = file.read(len(ARROW_SIGNATURE)) != ARROW_SIGNATURE
        if is_stream:
            reader = batches = pyarrow.ipc.open_stream(open_bytes(path))
        else:
            reader = pyarrow.ipc.open_file(open_bytes(path))
            batches = map(reader.get_batch, range(reader.num_record_batches))
        return _table(_checked_batches(batches, path, "Arrow"), reader.schema, str(path))


def arrow_table(rows: Any, name: str) -> Table:
    """Wrap an Arrow table, a record batch or a `Dataset` as a table called `name`."""
    if not hasattr(rows, "features"):
        return _table(pyarrow.table(rows).to_batches(ROWS_PER_BATCH), rows.schema, name)
    schema = rows.features.arrow_schema if rows.features else pyarrow.schema([])
    return _table(rows.with_format("arrow").iter(ROWS_PER_BATCH), schema, name)
