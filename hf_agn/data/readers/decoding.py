"""From a file's bytes to lines of text, whatever the encoding, gzipped or in a zip or not."""

import gzip
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from hf_agn import limits
from hf_agn.errors import InputError, first_line

logger = logging.getLogger(__name__)

File = Path | zipfile.Path

GZIP_SIGNATURE = b"\x1f\x8b"
OTHER_FORMATS = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a workbook or an archive, whose name should end in .xlsx or .zip",
    b"PAR1\x15": "Parquet, whose name should end in .parquet",
    b"\xd0\xcf\x11\xe0": "an old Office document",
}
# zipfile raises a `RuntimeError` for a password, or for a way of packing that it lacks.
READING_ERRORS = (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError)
# Lines are read in pieces of at most this size, so that an endless one cannot fill the memory.
PIECE_SIZE = 2**20
LONGEST_SCANNED_LINE = 2**28
HEAD_BYTES, SAMPLE_BYTES = 2048, 200_000
TELLING_BYTE = re.compile(rb"[\x00\x80-\xff]")


def open_bytes(path: File) -> IO[bytes]:
    with path.open("rb") as file:
        compressed = file.read(2) == GZIP_SIGNATURE
    if not compressed:
        return path.open("rb")
    return cast(IO[bytes], gzip.open(path if isinstance(path, Path) else path.open("rb")))


def _sample(file: IO[bytes]) -> bytes:
    """The lines that are not plain ASCII, after the first few, which show the language."""
    head, telling = bytearray(), bytearray()
    scanned = line_size = 0
    while len(telling) < SAMPLE_BYTES and (piece := file.readline(PIECE_SIZE)):
        if (not piece.isascii() or 0 in piece) and (found := TELLING_BYTE.search(piece)):
            telling += piece[max(found.start() - HEAD_BYTES, 0) :]
        elif scanned < HEAD_BYTES:
            (telling or head).extend(piece[:HEAD_BYTES])
        scanned += len(piece)
        line_size = 0 if piece.endswith(b"\n") else line_size + len(piece)
        if line_size > LONGEST_SCANNED_LINE:
            break
    return bytes(head + telling) if telling else b""


def detect_encoding(file: IO[bytes], name: str) -> str:
    import chardet  # It takes a tenth of a second, which a typed text need not wait.

    head = file.read(8)
    file.seek(0)
    for signature, kind in OTHER_FORMATS.items():
        if head.startswith(signature):
            raise InputError(f"{name} is {kind}, not a text file. Save it as CSV or JSON Lines.")
    # A charset that a ticket's own HTML declares says nothing of the file.
    sample = _sample(file).replace(b"<", b" ")
    found = chardet.detect(sample, prefer_superset=True, compat_names=False)
    if found["encoding"] is None:
        raise InputError(f"{name} is a binary file, not a text file. Save it as UTF-8 text.")
    return found["encoding"]


def _decode(file: IO[bytes], encoding: str, name: str) -> Iterator[str]:
    number = 0
    text = io.TextIOWrapper(file, encoding, newline="")
    try:
        while piece := text.readline(PIECE_SIZE):
            yield piece if number else piece.removeprefix("\ufeff")
            number += len(piece) < PIECE_SIZE
    except UnicodeError as error:
        raise InputError(
            f"{name} is not valid {encoding} after line {number}. Save it as UTF-8, or name its "
            "encoding with --encoding."
        ) from error
    finally:
        if not file.closed:
            text.detach()


def whole_lines(pieces: Iterator[str], name: str) -> Iterator[str]:
    """Join the pieces of long lines, and refuse a line that no row could fill."""
    longest = limits.max_row_characters()
    for number, line in enumerate(pieces, start=1):
        if len(line) >= PIECE_SIZE - 1:  # The first may have lost its byte order mark.
            parts = [line]
            while parts[-1] and parts[-1][-1] not in "\r\n":
                if len(parts) * PIECE_SIZE > longest:
                    raise limits.row_too_long(f"{name}, line {number}")
                parts.append(next(pieces, ""))
            line = "".join(parts)
        yield line


def open_pieces(
    path: File, encoding: str | None = None, guesses: set[str] | None = None
) -> Iterator[str]:
    """Yield a file's lines with their endings, a very long line in several pieces.

    A guess at a legacy encoding is named in a warning, or else added to `guesses`.
    """
    try:
        if not path.is_file():  # A named pipe, as from the shell's <(...), cannot be rewound.
            with path.open("rb") as pipe:
                yield from stream_pieces(pipe, str(path), encoding)
            return
        with open_bytes(path) as file:
            if encoding is None:
                encoding = detect_encoding(file, str(path))
                file.seek(0)
                if guesses is None:
                    report_guesses(str(path), {encoding})
                else:
                    guesses.add(encoding)
            yield from _decode(file, encoding, str(path))
    except READING_ERRORS as error:
        raise InputError(f"{path} cannot be read: {first_line(error)}.") from error


def report_guesses(name: str, encodings: set[str]) -> None:
    if legacy := sorted(encoding for encoding in encodings if not encoding.startswith("utf")):
        logger.warning(
            f"{name} is not UTF-8. Reading it as {' and '.join(legacy)}; if letters come out "
            "wrong, give --encoding."
        )


def stream_pieces(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """Yield a pipe's lines as they arrive. Only what has come first can tell its encoding."""
    if encoding is None:
        head = stream.peek(HEAD_BYTES) if isinstance(stream, io.BufferedReader) else b""
        encoding = detect_encoding(io.BytesIO(head), name)
        report_guesses(name, {encoding})
    yield from _decode(stream, encoding, name)
