"""Open one file, or standard input, as a table, with the reader for its format."""

import io
import itertools
import pkgutil
import re
import sys
from collections.abc import Iterator
from pathlib import PurePath
from typing import IO

from hf_agn.data.columns import LABEL_NAMES, TEXT_NAMES, ColumnRequest, name_key
from hf_agn.data.readers import mail
from hf_agn.data.readers.decoding import File, open_line_pieces, reading, stream_pieces, whole_lines
from hf_agn.data.readers.delimited import is_a_table, read_delimited, take_head
from hf_agn.data.readers.dialects import DELIMITERS, given_dialect
from hf_agn.data.readers.json_rows import is_json_row, read_json_lines
from hf_agn.data.readers.plain_texts import (
    is_fasttext,
    read_fasttext,
    read_labels_first,
    read_lines,
    start_with_labels,
)
from hf_agn.data.readers.unsupported import check_first_lines, check_suffix
from hf_agn.data.table import SAMPLE_ROWS, NoRowsError, Table

# The reader for each extension, as "module:function", imported only when it is needed. It takes a
# path and a `ColumnRequest`, and returns a `Table`.
READERS = {
    ".csv": "delimited:read_delimited_file",
    ".tsv": "delimited:read_delimited_file",
    ".tab": "delimited:read_delimited_file",
    ".json": "json_rows:read_json_file",
    ".jsonl": "json_rows:read_json_file",
    ".ndjson": "json_rows:read_json_file",
    ".parquet": "parquet:read_parquet",
    ".arrow": "parquet:read_arrow",
    ".feather": "parquet:read_arrow",
    ".ipc": "parquet:read_arrow",
    ".xlsx": "workbooks:read_workbook",
    ".xlsm": "workbooks:read_workbook",
    ".yml": "rasa:read_rasa",
    ".yaml": "rasa:read_rasa",
}
SUFFIXES = (*READERS, *mail.MAIL_SUFFIXES, ".txt")


def suffix_of(path: File) -> str:
    """Return a file's extension in lower case, ignoring a final `.gz`."""
    return PurePath(path.name.lower().removesuffix(".gz")).suffix


def _may_be_a_header(line: str, request: ColumnRequest) -> bool:
    """Return whether a file's first line may be a CSV header, and not a text to classify.

    It may if it is Excel's `sep=` line, has a cell "text" or the name of the model's text column,
    or has common names for both a text and a label column.
    """
    cells = {name_key(cell) for cell in re.split(f"[{DELIMITERS}]", line)}
    if cells & {"text", *map(name_key, request.usual.text)} or line.startswith("sep="):
        return True
    return bool(cells.intersection(TEXT_NAMES) and cells.intersection(LABEL_NAMES))


def _read_by_content(pieces: Iterator[str], name: str, request: ColumnRequest) -> Table:
    """Read a file as a table, detecting its format from its first lines and not its extension.

    `pieces` are its decoded lines, a very long one in several parts. It may be JSON Lines,
    fastText, a delimited table, lines that start with a label, or plain lines. Where no labels are
    wanted, the first line decides if it can, so that a live pipe need not wait for more lines.
    """
    lines = whole_lines(pieces, name)
    texts_only = request.texts_only
    head = list(itertools.islice(lines, 1))
    while not texts_only and head and not head[-1].strip() and len(head) < SAMPLE_ROWS:
        head.append(next(lines, ""))
    first = "".join(head[-1:])
    look_ahead = 1 if texts_only else SAMPLE_ROWS
    if is_json_row(first):
        return read_json_lines(itertools.chain(head, lines), name, request, look_ahead)
    if is_fasttext(first):
        return read_fasttext(itertools.chain(head, lines), name, look_ahead)
    check_first_lines(head, name)
    separator, _ = given_dialect(request)
    if separator is not None and separator in first:
        return read_delimited(itertools.chain(head, lines), name, request)
    names_columns = bool(request.text or request.pair or request.label)
    is_headless = request.no_header or not _may_be_a_header(first, request)
    if texts_only and not names_columns and is_headless:
        return read_lines(itertools.chain(head, lines), name)

    head += take_head(lines, name, len(head))
    check_first_lines(head, name)
    lines = itertools.chain(head, lines)
    if not first.strip() and not texts_only:
        raise NoRowsError(f"{name} is empty. Give a file with some texts in it.")
    if not texts_only and start_with_labels(head):
        return read_labels_first(lines, name)
    if first.startswith("sep=") or is_a_table(head, request):
        return read_delimited(lines, name, request)
    if list(request.label) == ["1"]:
        return read_labels_first(lines, name)
    return read_delimited(lines, name, request) if names_columns else read_lines(lines, name)


def _standard_input() -> IO[bytes]:
    """Return standard input as a new buffered stream.

    Python aborts at exit if a thread is still waiting on the shared `sys.stdin.buffer`.
    """
    shared = sys.stdin.buffer
    return io.BufferedReader(shared.raw) if isinstance(shared, io.BufferedReader) else shared


def _read_pipe(pipe: IO[bytes], name: str, request: ColumnRequest) -> Table:
    """Read a stream that cannot be rewound, as mail or as whichever text format it holds."""
    if isinstance(pipe, io.BufferedReader) and (
        table := mail.read_mail_stream(pipe, name, request)
    ):
        return table
    return _read_by_content(stream_pieces(pipe, name, request.encoding), name, request)


def open_file(path: File, request: ColumnRequest) -> Table:
    """Open a file as a table, by its extension or else its content. `-` is standard input."""
    if str(path) == "-":
        return _read_pipe(_standard_input(), "standard input", request)
    suffix = suffix_of(path)
    if reader := READERS.get(suffix):
        table: Table = pkgutil.resolve_name(f"{__package__}.{reader}")(path, request)
        return table
    check_suffix(suffix, str(path))
    if not path.is_file():  # A named pipe, as from the shell's <(...), can be opened only once.
        with reading(path):
            return _read_pipe(path.open("rb"), str(path), request)
    head = mail.read_first_bytes(path)
    if suffix in mail.MAIL_SUFFIXES or mail.starts_a_mailbox(head) or mail.starts_a_message(head):
        return mail.read_mail_file(path, request)
    return _read_by_content(open_line_pieces(path, request.encoding), str(path), request)
