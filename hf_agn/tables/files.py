"""Opening one file, or standard input, as a table."""

import io
import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from hf_agn.errors import InputError, first_line, listing
from hf_agn.tables.columns import LABEL_NAMES, TEXT_NAMES, ColumnRequest, name_key
from hf_agn.tables.decoding import open_lines, stream_lines
from hf_agn.tables.delimited import DELIMITERS, read_delimited
from hf_agn.tables.json_rows import is_json_object, read_json, read_json_lines
from hf_agn.tables.table import Record, Table

DELIMITED, JSON_LINES = (".csv", ".tsv", ".tab"), (".jsonl", ".ndjson")
SUFFIXES = (*DELIMITED, *JSON_LINES, ".json", ".parquet", ".txt")


def suffix_of(path: Path) -> str:
    """The extension that tells the format, before any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _parquet_records(path: Path) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(path).iter_batches(1024)
        rows = (row for batch in batches for row in batch.to_pylist())
        yield from itertools.starmap(Record, enumerate(rows, start=1))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {first_line(error)}") from error


def _is_header(line: str, request: ColumnRequest) -> bool:
    cells = {name_key(cell) for cell in re.split(f"[{DELIMITERS}]", line)}
    if cells & {"text", *map(name_key, request.usual_text)} or line.startswith("sep="):
        return True
    return bool(cells.intersection(TEXT_NAMES) and cells.intersection(LABEL_NAMES))


def _read_unmarked(lines: Iterator[str], name: str, request: ColumnRequest, plain: bool) -> Table:
    """Tell the format from the first line, without waiting for a second: a pipe may be live."""
    head = list(itertools.islice(lines, 1))
    first, lines = "".join(head), itertools.chain(head, lines)
    if is_json_object(first):
        return read_json_lines(lines, name, look_ahead=1)
    if not plain or request.text or _is_header(first, request):
        return read_delimited(lines, name, request)
    texts = (Record(n, {"text": line.rstrip("\r\n")}) for n, line in enumerate(lines, start=1))
    return Table.from_records(name, texts, look_ahead=1)


def _standard_input() -> IO[bytes]:
    """A reader of our own: Python aborts at exit if a thread still waits on the shared one."""
    shared = sys.stdin.buffer
    return io.BufferedReader(shared.raw) if isinstance(shared, io.BufferedReader) else shared


def open_file(path: Path, request: ColumnRequest, *, plain_lines: bool = False) -> Table:
    """With `plain_lines`, a file that is neither JSON nor headed holds one text on each line."""
    if str(path) == "-":
        name = "standard input"
        return _read_unmarked(stream_lines(_standard_input(), name), name, request, plain_lines)
    if not path.exists():
        raise InputError(f"There is no file at {path}. Check the path.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give one file: {listing(SUFFIXES)}.")
    suffix = suffix_of(path)
    if suffix == ".parquet":
        return Table.from_records(str(path), _parquet_records(path), unit="row")
    if suffix in (".json", *JSON_LINES):
        return read_json(open_lines(path), str(path), one_per_line=suffix in JSON_LINES)
    if suffix in DELIMITED:
        return read_delimited(open_lines(path), str(path), request)
    return _read_unmarked(open_lines(path), str(path), request, plain_lines)
