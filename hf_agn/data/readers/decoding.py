"""From a file's bytes to lines of text, whatever the encoding, gzipped or not."""

import codecs
import gzip
import io
import logging
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from hf_agn import limits
from hf_agn.errors import InputError, first_line

logger = logging.getLogger(__name__)

GZIP_SIGNATURE = b"\x1f\x8b"
OTHER_FORMATS = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a zip archive, or an Excel workbook whose name should end in .xlsx",
    b"PAR1\x15": "Parquet, whose name should end in .parquet",
    b"\xd0\xcf\x11\xe0": "an old Office document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
HEAD_BYTES = 4096
# Lines are read in pieces of at most this size, so that an endless one cannot fill the memory.
PIECE_SIZE = 2**20
LONGEST_SCANNED_LINE = 2**28
CONTROL_BYTES = [*range(9), *range(14, 27)]


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        compressed = file.read(2) == GZIP_SIGNATURE
    return cast(IO[bytes], gzip.open(path)) if compressed else path.open("rb")


def _evident_encoding(head: bytes, name: str) -> str | None:
    """The encoding, where the first bytes settle it."""
    for signature, kind in OTHER_FORMATS.items():
        if head.startswith(signature):
            raise InputError(f"{name} is {kind}, not a text file. Save it as CSV or JSON Lines.")
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) / 20, 1) and min(even, odd) < max(even, odd) / 4:
        encoding = "utf-16-le" if odd > even else "utf-16-be"
        logger.warning(f"{name} has no byte order mark. Reading it as {encoding.upper()}.")
        return encoding
    if sum(map(head.count, CONTROL_BYTES)) > max(len(head) / 20, 4):
        raise InputError(f"{name} is a binary file, not a text file. Save it as UTF-8 text.")
    return None


def _utf8_or_windows(file: IO[bytes], name: str) -> str:
    """Read the whole file once, since its only accent may be on its last line."""
    first_bad, has_utf8, number = None, False, 1
    decoder = codecs.getincrementaldecoder("utf-8")()
    while piece := file.readline(PIECE_SIZE):
        if not piece.isascii():
            try:
                decoder.decode(piece, final=len(piece) < PIECE_SIZE)
                has_utf8 = has_utf8 or len(piece) < PIECE_SIZE or not decoder.getstate()[0]
            except UnicodeDecodeError:
                first_bad = first_bad or number
                decoder.reset()
        if piece.endswith(b"\n"):
            number += 1
        elif len(piece) == PIECE_SIZE and file.tell() > number * LONGEST_SCANNED_LINE:
            break  # Either one JSON document, which is UTF-8, or a row that will be refused.
    if first_bad is None:
        return "utf-8"
    if has_utf8:
        raise InputError(
            f"{name}, line {first_bad}, is not UTF-8, though other lines are. Fix that line, or "
            "save the whole file as UTF-8."
        )
    logger.warning(f"{name} is not UTF-8 (see line {first_bad}). Reading it as Windows-1252.")
    return "cp1252"


def _decode(file: IO[bytes], encoding: str, name: str) -> Iterator[str]:
    number = 0
    text = io.TextIOWrapper(file, encoding, newline="")
    try:
        while piece := text.readline(PIECE_SIZE):
            number += len(piece) < PIECE_SIZE
            yield piece
    except UnicodeError as error:
        raise InputError(
            f"{name} is not valid {encoding} after line {number}. Save it as UTF-8."
        ) from error
    finally:
        if not file.closed:
            text.detach()


def whole_lines(pieces: Iterator[str], name: str) -> Iterator[str]:
    """Join the pieces of long lines, and refuse a line that no row could fill."""
    longest = limits.max_row_characters()
    for number, line in enumerate(pieces, start=1):
        if len(line) == PIECE_SIZE:
            parts = [line]
            while len(parts[-1]) == PIECE_SIZE and parts[-1][-1] not in "\r\n":
                if len(parts) * PIECE_SIZE > longest:
                    raise limits.row_too_long(f"{name}, line {number}")
                parts.append(next(pieces, ""))
            line = "".join(parts)
        yield line


def open_pieces(path: Path) -> Iterator[str]:
    """Yield a file's lines with their endings, a very long line in several pieces."""
    try:
        if not path.is_file():  # A named pipe, as from the shell's <(...), cannot be rewound.
            with path.open("rb") as pipe:
                yield from stream_pieces(pipe, str(path))
            return
        with open_bytes(path) as file:
            encoding = _evident_encoding(file.read(HEAD_BYTES), str(path))
            file.seek(0)
            encoding = encoding or _utf8_or_windows(file, str(path))
            file.seek(0)
            yield from _decode(file, encoding, str(path))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {first_line(error)}.") from error


def stream_pieces(stream: IO[bytes], name: str) -> Iterator[str]:
    """Yield a pipe's lines as they arrive. It can be read only once, so the default is UTF-8."""
    head = stream.peek(HEAD_BYTES)[:HEAD_BYTES] if isinstance(stream, io.BufferedReader) else b""
    yield from _decode(stream, _evident_encoding(head, name) or "utf-8", name)
