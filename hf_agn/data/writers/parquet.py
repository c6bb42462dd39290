"""Write rows as a Parquet file."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pyarrow.parquet

from hf_agn.data.cells import Formatted, cell_text
from hf_agn.data.table import Cells
from hf_agn.errors import InputError, first_line

ROWS_PER_GROUP = 16_384  # Set by hand, not tuned.
CONVERSION_ERRORS = (pyarrow.ArrowException, OverflowError, UnicodeError, TypeError)


def _as_texts(values: Iterable[object]) -> pyarrow.Array:
    """Return values as an Arrow array of strings, keeping `None` as null."""
    return pyarrow.array([None if v is None else cell_text(v) for v in values], pyarrow.string())


def _array(values: list[object], kind: pyarrow.DataType) -> pyarrow.Array:
    """Return values as an Arrow array of the type `kind`, or of strings if they do not fit.

    If `kind` is `None`, Arrow infers the type.
    """
    values = [value.plain() if isinstance(value, Formatted) else value for value in values]
    try:
        return pyarrow.array(values, kind)
    except CONVERSION_ERRORS:
        return _as_texts(values)


def _common_type(kinds: Iterable[pyarrow.DataType]) -> pyarrow.DataType:
    """Return the Arrow type that can hold all of `kinds`, or string if there is none."""
    schemas = [pyarrow.schema([("column", kind)]) for kind in kinds]
    try:
        return pyarrow.unify_schemas(schemas, promote_options="permissive").types[0]
    except pyarrow.ArrowException:
        return pyarrow.string()


def _converted(part: pyarrow.Table, field: pyarrow.Field) -> pyarrow.Array:
    """Return the column that `field` names from the Arrow table `part`, cast to the field's type.

    If the table lacks that column, the result is all nulls.
    """
    if field.name not in part.column_names:
        return pyarrow.nulls(len(part), field.type)
    column = part[field.name]
    if column.type == field.type:
        return column
    if field.type == pyarrow.string():
        return _as_texts(column.to_pylist())
    return pyarrow.array(column.to_pylist(), field.type)


def write_parquet(
    path: Path, columns: Sequence[str], rows: Iterable[Cells], types: Mapping[str, object]
) -> None:
    """Write rows as Parquet, holding only one row group in memory at a time.

    A column's type is known only after its last row, so the rows first go to temporary Arrow files.

    Args:
        path: The file. The temporary files are left beside it, for the caller to remove.
        columns: The first columns, in order. Any others that the rows have follow them.
        rows: Each row's cells, by column name.
        types: The Arrow types of the columns whose type is known. The others are inferred.
    """
    kinds: dict[str, set[pyarrow.DataType]] = {column: set() for column in columns}
    remaining = iter(rows)
    parts: list[Path] = []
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
