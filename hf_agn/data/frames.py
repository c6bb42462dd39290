"""Reading rows that are in memory: a DataFrame, an Arrow table, or a list of records.

They are recognised by their methods, so that none of their libraries is imported or needed.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from hf_agn.data.table import Cells, Record, Table, distinct_names
from hf_agn.errors import InputError


def is_missing(value: object) -> bool:
    """Return whether a value is `None`, NaN, or pandas' `NA` or `NaT`."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def plain_value(value: object) -> object:
    """Convert a cell to built-in types: collections to lists, and missing values to `None`."""
    if type(value) is str:
        return value
    if is_missing(value):
        return None
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return list(value) if isinstance(value, tuple) else value


def is_sequence(value: object) -> bool:
    """Return whether a value has a length, and is not a string, bytes or a mapping."""
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def is_frame(data: object) -> bool:
    """Return whether `data` has named columns: a frame, a `Dataset` or a dict of columns."""
    if isinstance(data, Mapping):
        columns = list(data.values())
        return bool(columns) and all(is_sequence(c) and not is_frame(c) for c in columns)
    attributes = "itertuples", "iter_rows", "collect_schema", "column_names"
    return any(hasattr(type(data), name) for name in attributes)


def values_of(column: Any) -> Iterable[object]:
    """Return a column's values, unwrapped into Python objects if it is an Arrow array."""
    values: Iterable[object] = column.to_pylist() if hasattr(column, "to_pylist") else column
    return values


def _names_and_rows(frame: Any) -> tuple[Iterable[object], Iterable[Iterable[object]]]:
    """Return the column names and the rows of a dict of columns, or a pandas or Polars frame."""
    if isinstance(frame, Mapping):
        if len(set(map(len, frame.values()))) > 1:
            raise InputError("The columns have different lengths. Give each a value for every row.")
        return frame.keys(), zip(*map(values_of, frame.values()), strict=True)
    if hasattr(type(frame), "itertuples"):  # pandas
        return frame.columns, frame.itertuples(index=False, name=None)
    frame = frame.lazy().collect()  # Polars
    return frame.columns, frame.iter_rows()


def _frame_cells(frame: object) -> Iterator[Cells]:
    """Yield the cells of each row of a frame."""
    names, rows = _names_and_rows(frame)
    columns = distinct_names(list(map(str, names)))
    return (dict(zip(columns, map(plain_value, row), strict=True)) for row in rows)


def _record_cells(records: Iterable[object]) -> Iterator[Cells]:
    """Yield the cells of each record: a mapping, a text, a named tuple or `(text, label)`."""
    for number, record in enumerate(records, start=1):
        if isinstance(record, Mapping):
            yield {str(name): plain_value(value) for name, value in record.items()}
        elif isinstance(record, str) or is_missing(record):
            yield {"text": plain_value(record)}
        elif isinstance(record, tuple) and hasattr(record, "_asdict"):
            yield {name: plain_value(value) for name, value in record._asdict().items()}
        elif isinstance(record, tuple | list) and len(record) == 2:
            yield {"text": plain_value(record[0]), "label": plain_value(record[1])}
        else:
            raise InputError(
                f"Row {number} of the data is a {type(record).__name__}. Give each row as "
                '{"text": ..., "label": ...}.'
            )


def open_rows(data: Any, name: str) -> Table:
    """Open a frame, a `Dataset`, or an iterable of records or texts as a table called `name`."""
    if hasattr(type(data), "column_names"):
        from hf_agn.data.readers.parquet import arrow_table

        return arrow_table(data, name)
    cells = _frame_cells(data) if is_frame(data) else _record_cells(values_of(data))
    return Table.from_records(
        name, itertools.starmap(Record, enumerate(cells, start=1)), unit="row"
    )
