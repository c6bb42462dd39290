"""Opening one file, or standard input, as a table."""

import io
import itertools
import pkgutil
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from hf_agn.data.columns import LABEL_NAMES, TEXT_NAMES, ColumnRequest, name_key
from hf_agn.data.readers.decoding import open_pieces, stream_pieces, whole_lines
from hf_agn.data.readers.delimited import DELIMITERS, read_delimited
from hf_agn.data.readers.json_rows import is_json_object, read_json_lines
from hf_agn.data.readers.plain_texts import is_fasttext, read_fasttext, read_text_folder
from hf_agn.data.table import SAMPLE_ROWS, Record, Table
from hf_agn.errors import InputError

# Each takes a path and a `ColumnRequest`, and gives a `Table`. It is imported when it is needed.
READERS = {
    ".csv": "delimited:read_delimited_file",
    ".tsv": "delimited:read_delimited_file",
    ".tab": "delimited:read_delimited_file",
    ".json": "json_rows:read_json_file",
    ".jsonl": "json_rows:read_json_lines_file",
    ".ndjson": "json_rows:read_json_lines_file",
    ".parquet": "parquet:read_parquet",
    ".xlsx": "workbooks:read_workbook",
    ".xlsm": "workbooks:read_workbook",
}
SUFFIXES = (*READERS, ".txt")


def suffix_of(path: Path) -> str:
    """The extension that tells the format, before any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _is_header(line: str, request: ColumnRequest) -> bool:
    cells = {name_key(cell) for cell in re.split(f"[{DELIMITERS}]", line)}
    if cells & {"text", *map(name_key, request.usual.text)} or line.startswith("sep="):
        return True
    return bool(cells.intersection(TEXT_NAMES) and cells.intersection(LABEL_NAMES))


def _read_unmarked(pieces: Iterator[str], name: str, request: ColumnRequest, plain: bool) -> Table:
    """Tell the format from the first line, without waiting for a second: a pipe may be live."""
    lines = whole_lines(pieces, name)
    head = list(itertools.islice(lines, 1))
    while not plain and head and not head[-1].strip() and len(head) < SAMPLE_ROWS:
        head.append(next(lines, ""))
    first, lines = "".join(head[-1:]), itertools.chain(head, lines)
    look_ahead = 1 if plain else SAMPLE_ROWS
    if is_json_object(first):
        return read_json_lines(lines, name, look_ahead)
    if is_fasttext(first):
        return read_fasttext(lines, name, look_ahead)
    if not plain or request.text or request.pair or _is_header(first, request):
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
        return _read_unmarked(stream_pieces(_standard_input(), name), name, request, plain_lines)
    if not path.exists():
        raise InputError(f"There is no file at {path}. Check the path.")
    if path.is_dir():
        return read_text_folder(path)
    if reader := READERS.get(suffix_of(path)):
        table: Table = pkgutil.resolve_name(f"{__package__}.{reader}")(path, request)
        return table
    return _read_unmarked(open_pieces(path), str(path), request, plain_lines)
