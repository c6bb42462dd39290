"""Turn a file's bytes into lines of text: unpack it, detect its encoding, and decode it."""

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
from hf_agn.data.readers.packed import BLOCK_SIZE, LimitedStream
from hf_agn.data.readers.unsupported import check_first_bytes
from hf_agn.errors import InputError, first_line

logger = logging.getLogger(__name__)

File = Path | zipfile.Path

GZIP_SIGNATURE = b"\x1f\x8b"
# zipfile raises a `RuntimeError` for a password, or for a way of packing that it lacks.
READING_ERRORS = (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError)
SAMPLE_BYTES = 200_000  # chardet reads no more.
# The next five were set by hand, not tuned.
BUFFER_SIZE = 2**16
# Lines are read in pieces of at most this size, so that an endless one cannot fill the memory.
PIECE_SIZE = 2**20
LONGEST_SCANNED_LINE = 2**28  # Detecting the encoding stops at a line of this many bytes.
HEAD_BYTES = 2048  # How much of a file's start is looked at, to tell its format or language.
SINGLE_LINES = 8  # About how many lines `guess_encoding` tries one by one.
# A byte that plain ASCII text lacks. The zero bytes are those of UTF-16.
NON_ASCII_BYTE = re.compile(rb"[\x00\x80-\xff]")


@contextmanager
def reading(path: File) -> Iterator[None]:
    """Turn a failure to read or unpack `path` inside this block into an `InputError`."""
    try:
        yield
    except READING_ERRORS as error:
        raise InputError(f"{path} cannot be read: {first_line(error)}.") from error


def is_gzipped(path: File) -> bool:
    """Return whether a file starts with gzip's signature, whatever it is called."""
    with path.open("rb") as file:
        return file.read(len(GZIP_SIGNATURE)) == GZIP_SIGNATURE


def open_bytes(path: File) -> IO[bytes]:
    """Open a file, unpacked if it is gzipped or in a zip."""
    gzipped = is_gzipped(path)
    stored: IO[bytes] = path.open("rb")
    if isinstance(path, Path) and not gzipped:
        return stored
    unpacked = cast(IO[bytes], gzip.open(stored)) if gzipped else stored  # noqa: SIM115
    return io.BufferedReader(LimitedStream(unpacked, stored, str(path)), BUFFER_SIZE)


def _lines_to_sample(file: IO[bytes]) -> Iterator[bytes]:
    """Yield the lines of a file that may show its encoding.

    The file is read in blocks of about 1 MB. After the first, a block that is plain ASCII without
    zero bytes is skipped. An extremely long line ends the reading.
    """
    line_size = 0
    is_first = True
    while line_size < LONGEST_SCANNED_LINE and (block := file.read(BLOCK_SIZE)):
        block += file.readline(BLOCK_SIZE)
        if is_first or not block.isascii() or 0 in block:
            yield from io.BytesIO(block)
        is_first = False
        line_size = 0 if b"\n" in block or b"\r" in block else line_size + len(block)


def _encoding_sample(file: IO[bytes]) -> bytes:
    """Return the bytes to detect a file's encoding from, or `b""` if it is plain ASCII.

    These are the first few lines, which show the language, and then the lines with non-ASCII or
    zero bytes. chardet reads only the start of what it is given, and the first accent may come
    late.
    """
    head = bytearray()
    evidence = bytearray()
    scanned = 0
    for line in _lines_to_sample(file):
        if (not line.isascii() or 0 in line) and (found := NON_ASCII_BYTE.search(line)):
            evidence += line[max(found.start() - HEAD_BYTES, 0) :]
            if len(evidence) >= SAMPLE_BYTES:
                break
        elif scanned < HEAD_BYTES:
            (evidence or head).extend(line[:HEAD_BYTES])
        scanned += len(line)
    return bytes(head + evidence) if evidence else b""


def _chardet_encoding(sample: bytes) -> str | None:
    """Return the encoding that chardet detects, or `None` for binary data."""
    import chardet  # It takes a tenth of a second, which a typed text need not wait.

    # A charset that a ticket's own HTML declares says nothing of the file.
    sample = sample.replace(b"<", b" ")
    return chardet.detect(sample, prefer_superset=True, compat_names=False)["encoding"]


def guess_encoding(sample: bytes) -> str | None:
    """Guess the encoding of some bytes, or return `None` for binary data.

    One stray byte rules UTF-8 out for a whole sample, and chardet then names an encoding that
    garbles every other line. Its confidence does not show this, so single lines are tried too. If
    at least half of them are UTF-8, that is the answer, and decoding reports the stray line.
    """
    encoding = _chardet_encoding(sample)
    if encoding is None or encoding.startswith("utf"):
        return encoding
    lines = [line for line in sample.splitlines() if not line.isascii()]
    spread = lines[:: max(len(lines) // SINGLE_LINES, 1)]
    utf8_lines = sum(_chardet_encoding(line) == "utf-8" for line in spread)
    return "utf-8" if utf8_lines and 2 * utf8_lines >= len(spread) else encoding


def detect_encoding(file: IO[bytes], name: str) -> str:
    """Detect the encoding of a seekable file, and refuse one that is not text."""
    check_first_bytes(file.read(16), name)
    file.seek(0)
    encoding = guess_encoding(_encoding_sample(file))
    if encoding is None:
        raise InputError(f"{name} is a binary file, not a text file. Save it as UTF-8 text.")
    return encoding


def decode_text(content: bytes, encoding: str | None) -> str:
    """Decode one text, guessing the `encoding` if it is `None`. Invalid bytes become U+FFFD."""
    encoding = encoding or guess_encoding(_encoding_sample(io.BytesIO(content))) or "utf-8"
    return content.decode(encoding, "replace").removeprefix("\ufeff")


def _decoding_error(error: UnicodeError, lines_read: int, encoding: str, name: str) -> InputError:
    """Return the `InputError` for a byte of the file `name` that is invalid in `encoding`.

    It gives the byte's line, counted on from the `lines_read` that were decoded without error.
    """
    line = lines_read + 1
    shown = ""
    if isinstance(error, UnicodeDecodeError):  # It has the block that follows the lines read.
        before = error.object[: error.start].decode(error.encoding, "replace")
        line += len(re.findall("\r\n|\r|\n", before))
        shown = f": it has the byte 0x{error.object[error.start]:02X}"
    return InputError(
        f"{name}, line {line}, is not valid {encoding}{shown}. Type that character again and save "
        "the file as UTF-8. If the whole file has another encoding, name it with --encoding."
    )


def _decode(file: IO[bytes], encoding: str, name: str) -> Iterator[str]:
    """Yield a stream's decoded lines, without a byte order mark, and leave the stream open."""
    number = 0
    text = io.TextIOWrapper(file, encoding, newline="")
    try:
        while piece := text.readline(PIECE_SIZE):
            yield piece if number else piece.removeprefix("\ufeff")
            number += len(piece) < PIECE_SIZE
    except UnicodeError as error:
        raise _decoding_error(error, number, encoding, name) from error
    finally:
        if not file.closed:
            text.detach()


def whole_lines(pieces: Iterator[str], name: str) -> Iterator[str]:
    """Yield a file's whole lines, given `pieces` in which a very long line is split into several.

    A line past the size limit for one row raises an `InputError` that names the file `name`.
    """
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


def open_line_pieces(
    path: File, encoding: str | None = None, guesses: set[str] | None = None
) -> Iterator[str]:
    """Yield a file's decoded lines with their endings, a very long line in several pieces.

    Args:
        path: A file, a member of a zip, or a named pipe.
        encoding: The file's encoding, or `None` to detect it.
        guesses: A set to add the detected encoding to, so that the caller can warn once for many
            files. Without it, a detected encoding other than Unicode is logged here.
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
    """Warn if any of the encodings detected in the input `name` is not a Unicode one."""
    if legacy := sorted(encoding for encoding in encodings if not encoding.startswith("utf")):
        logger.warning(
            f"{name} is not UTF-8. Reading it as {' and '.join(legacy)}; if letters come out "
            "wrong, give --encoding."
        )


def stream_pieces(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """Yield a pipe's decoded lines as they arrive, a very long line in several pieces.

    Args:
        stream: The open pipe.
        name: The pipe's name, for messages.
        encoding: Its encoding, or `None` to detect that from the bytes that have come so far.
    """
    if encoding is None:
        head = stream.peek(HEAD_BYTES) if isinstance(stream, io.BufferedReader) else b""
        encoding = detect_encoding(io.BytesIO(head), name)
        report_guesses(name, {encoding})
    yield from _decode(stream, encoding, name)
