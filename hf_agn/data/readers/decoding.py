"""From a file's bytes to lines of text, whatever the encoding, gzipped or in a zip or not."""

import gzip
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from hf_agn import limits
from hf_agn.data.readers.packed import BLOCK_SIZE, Unpacking
from hf_agn.data.readers.unsupported import check_first_bytes
from hf_agn.errors import InputError, first_line

logger = logging.getLogger(__name__)

File = Path | zipfile.Path

GZIP_SIGNATURE = b"\x1f\x8b"
# zipfile raises a `RuntimeError` for a password, or for a way of packing that it lacks.
READING_ERRORS = (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError)
# Lines are read in pieces of at most this size, so that an endless one cannot fill the memory.
PIECE_SIZE = 2**20
LONGEST_SCANNED_LINE = 2**28
HEAD_BYTES = 2048
SAMPLE_BYTES = 200_000  # chardet reads no more.
SINGLE_LINES = 8
TELLING_BYTE = re.compile(rb"[\x00\x80-\xff]")


@contextmanager
def reading(path: File) -> Iterator[None]:
    """Turn a failure to read or unpack a file into a message."""
    try:
        yield
    except READING_ERRORS as error:
        raise InputError(f"{path} cannot be read: {first_line(error)}.") from error


def open_bytes(path: File) -> IO[bytes]:
    """Open a file, unpacked if it is gzipped or in a zip."""
    with path.open("rb") as file:
        is_gzipped = file.read(2) == GZIP_SIGNATURE
    stored: IO[bytes] = path.open("rb")
    if isinstance(path, Path) and not is_gzipped:
        return stored
    unpacked = cast(IO[bytes], gzip.open(stored)) if is_gzipped else stored  # noqa: SIM115
    return io.BufferedReader(Unpacking(unpacked, stored, str(path)), 2**16)


def _lines_to_sample(file: IO[bytes]) -> Iterator[bytes]:
    """Yield a file's lines, but skip each block after the first that is all plain ASCII."""
    line_size = 0
    is_first = True
    while line_size < LONGEST_SCANNED_LINE and (block := file.read(BLOCK_SIZE)):
        block += file.readline(BLOCK_SIZE)
        if is_first or not block.isascii() or 0 in block:
            yield from io.BytesIO(block)
        is_first = False
        line_size = 0 if b"\n" in block or b"\r" in block else line_size + len(block)


def _sample(file: IO[bytes]) -> bytes:
    """The lines that are not plain ASCII, after the first few, which show the language."""
    head, telling = bytearray(), bytearray()
    scanned = 0
    for line in _lines_to_sample(file):
        if (not line.isascii() or 0 in line) and (found := TELLING_BYTE.search(line)):
            telling += line[max(found.start() - HEAD_BYTES, 0) :]
            if len(telling) >= SAMPLE_BYTES:
                break
        elif scanned < HEAD_BYTES:
            (telling or head).extend(line[:HEAD_BYTES])
        scanned += len(line)
    return bytes(head + telling) if telling else b""


def _ask_chardet(sample: bytes) -> str | None:
    import chardet  # It takes a tenth of a second, which a typed text need not wait.

    # A charset that a ticket's own HTML declares says nothing of the file.
    sample = sample.replace(b"<", b" ")
    return chardet.detect(sample, prefer_superset=True, compat_names=False)["encoding"]


def guess_encoding(sample: bytes) -> str | None:
    """Return chardet's answer, which is `None` for binary data.

    One stray byte rules UTF-8 out for a whole sample, and chardet then names an encoding that
    garbles every other line. Its confidence does not show this, so it is also asked of single
    lines. If it takes half of them for UTF-8, that stands, and decoding names the stray line.
    """
    encoding = _ask_chardet(sample)
    if encoding is None or encoding.startswith("utf"):
        return encoding
    lines = [line for line in sample.splitlines() if not line.isascii()]
    spread = lines[:: max(len(lines) // SINGLE_LINES, 1)]
    utf8_lines = sum(_ask_chardet(line) == "utf-8" for line in spread)
    return "utf-8" if utf8_lines and 2 * utf8_lines >= len(spread) else encoding


def detect_encoding(file: IO[bytes], name: str) -> str:
    check_first_bytes(file.read(16), name)
    file.seek(0)
    encoding = guess_encoding(_sample(file))
    if encoding is None:
        raise InputError(f"{name} is a binary file, not a text file. Save it as UTF-8 text.")
    return encoding


def decode_text(content: bytes, encoding: str | None) -> str:
    """Decode one text that declares no encoding. A byte that does not fit becomes U+FFFD."""
    encoding = encoding or guess_encoding(_sample(io.BytesIO(content))) or "utf-8"
    return content.decode(encoding, "replace").removeprefix("\ufeff")


def _undecodable(error: UnicodeError, lines_read: int, encoding: str, name: str) -> InputError:
    line, shown = lines_read + 1, ""
    if isinstance(error, UnicodeDecodeError):  # It has the block that follows the lines read.
        before = error.object[: error.start].decode(error.encoding, "replace")
        line += len(re.findall("\r\n|\r|\n", before))
        shown = f": it has the byte 0x{error.object[error.start]:02X}"
    return InputError(
        f"{name}, line {line}, is not valid {encoding}{shown}. Type that character again and save "
        "the file as UTF-8. If the whole file has another encoding, name it with --encoding."
    )


def _decode(file: IO[bytes], encoding: str, name: str) -> Iterator[str]:
    number = 0
    text = io.TextIOWrapper(file, encoding, newline="")
    try:
        while piece := text.readline(PIECE_SIZE):
            yield piece if number else piece.removeprefix("\ufeff")
            number += len(piece) < PIECE_SIZE
    except UnicodeError as error:
        raise _undecodable(error, number, encoding, name) from error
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
    with reading(path):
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
