"""Reading and writing Parquet."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from hf_agn.data.readers.decoding import open_bytes
from hf_agn.data.table import Record, Table, cell_text
from hf_agn.errors import InputError, first_line

ROWS_PER_BATCH = 1024
ROWS_PER_GROUP = 16_384
CONVERSION_ERRORS = (pyarrow.ArrowException, OverflowError, UnicodeError, TypeError)


def class_names(features: Mapping[str, Any]) -> dict[str, list[str]]:
    """The names of each `ClassLabel` column, from `datasets` features in their JSON form."""
    found = {}
    for column, kind in features.items():
        kind = kind[0] if isinstance(kind, list) else kind.get("feature", kind)
        if isinstance(kind, dict) and kind.get("_type") == "ClassLabel":
            found[column] = kind["names"]
    return found


def _named(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_named(item, names) for item in value]
    if isinstance(value, int) and value < len(names):
        return names[value] if value >= 0 else None
    return value


def arrow_records(batches: Iterable[Any], names: Mapping[str, list[str]]) -> Iterator[Record]:
    rows = (row for batch in batches for row in batch.to_pylist())
    for number, row in enumerate(rows, start=1):
        for column in names.keys() & row.keys():
            row[column] = _named(row[column], names[column])
        yield Record(number, row)


def _batches(file: Any, path: Path) -> Iterator[Any]:
    try:
        yield from file.iter_batches(ROWS_PER_BATCH)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {first_line(error)}") from error


def read_parquet(path: Path) -> Table:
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


def _as_texts(values: Iterable[Any]) -> Any:
    return pyarrow.array([None if v is None else cell_text(v) for v in values], pyarrow.string())


def _array(values: list[Any], kind: Any) -> Any:
    try:
        return pyarrow.array(values, kind)
    except CONVERSION_ERRORS:
        return _as_texts(values)


def _common_type(kinds: Iterable[Any]) -> Any:
    schemas = [pyarrow.schema([("column", kind)]) for kind in kinds]
    try:
        return pyarrow.unify_schemas(schemas, promote_options="permissive").types[0]
    except pyarrow.ArrowException:
        return pyarrow.string()


def _converted(part: Any, field: Any) -> Any:
    if field.name not in part.column_names:
        return pyarrow.nulls(len(part), field.type)
    column = part[field.name]
    if column.type == field.type:
        return column
    if field.type == pyarrow.string():
        return _as_texts(column.to_pylist())
    return pyarrow.array(column.to_pylist(), field.type)


def write_parquet(
    path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]], types: Mapping[str, Any]
) -> None:
    """A column's type is known only after its last row, so the rows wait in parts beside `path`."""
    kinds: dict[str, set[Any]] = {column: set() for column in columns}
    remaining, parts = iter(rows), list[Path]()
    while batch := list(itertools.islice(remaining, ROWS_PER_GROUP)):
        names = dict.fromkeys(name for row in batch for name in row)
        arrays = {name: _array([row.get(name) for row in batch], types.get(name)) for name in names}
        for name, array in arrays.items():
            kinds.setdefault(name, set()).add(array.type)
        parts.append(path.with_name(f"{len(parts)}.arrow"))
        part = pyarrow.table(arrays)
        with pyarrow.ipc.new_stream(str(parts[-1]), part.schema) as spool:
            spool.write_table(part)
    schema = pyarrow.schema((name, _common_type(found)) for name, found in kinds.items())
    try:
        with pyarrow.parquet.ParquetWriter(path, schema) as writer:
            for waiting in parts:
                with pyarrow.OSFile(str(waiting)) as file:
                    part = pyarrow.ipc.open_stream(file).read_all()
                writer.write_table(
                    pyarrow.table([_converted(part, f) for f in schema], schema=schema)
                )
    except CONVERSION_ERRORS as error:
        raise InputError(
            f"These rows do not fit Parquet: {first_line(error)}. Give a .jsonl file for --output."
        ) from error
