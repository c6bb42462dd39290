"""Read mail as a table, with one row for each message of an .eml file or an mbox mailbox."""

import codecs
import email
import email.policy
import email.utils
import io
import mailbox
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from email.message import Message
from pathlib import Path
from typing import IO, cast

from hf_agn import limits
from hf_agn.data.columns import ColumnRequest, name_key
from hf_agn.data.markup import visible_text
from hf_agn.data.readers.decoding import (
    HEAD_BYTES,
    File,
    decode_text,
    is_gzipped,
    open_bytes,
    reading,
)
from hf_agn.data.readers.packed import BLOCK_SIZE
from hf_agn.data.table import Cells, Record, Table
from hf_agn.errors import InputError, first_line

MESSAGE_SUFFIXES = (".eml", ".emlx")
MAILBOX_SUFFIXES = (".mbox", ".mbx")
MAIL_SUFFIXES = (*MESSAGE_SUFFIXES, *MAILBOX_SUFFIXES)
# A mailbox of this name is a split, or has the name that an export gives to any mailbox.
NO_LABEL = re.compile(r"(train|validation|valid|val|dev|test)[\W_]*\d*|mbox", re.IGNORECASE)

HEADER = rb"[!-9;-~]+:"
# The line that opens a message in a mailbox, and the start of the first header.
ENVELOPE = re.compile(rb"[\r\n]*From \S*(?:[ \t]*| .*\d:\d\d.*)\r?\n" + HEADER)
HEADERS = re.compile(rb"(?:" + HEADER + rb".*\n(?:[ \t].*\n)*){2,}")
# People type From: and Subject: above a text too. Only programs write these.
MACHINE_HEADER = re.compile(rb"(?im)^(mime-version|message-id|received|return-path|content-type):")
ESCAPED_FROM = re.compile(rb"(?m)^>(>*From )")
TRANSFER_ENCODING = "Content-Transfer-Encoding"
BODY_TYPES = ("text/plain", "text/html", "text/enriched", "text/markdown")
# With `format=flowed`, a line that ends in a space goes on in the next. Quotations are left.
FLOWED_LINE = re.compile(r"(?m)^(?!>|-- $)(.*) \n(?=[^>\n])")
ENCODED_WORD_CHARSET = re.compile(r"(?<==\?)[\w-]+(?=\?[BbQq]\?)")
# Senders declare the first and write the second, which is what mail programs read.
SUPERSETS = {
    "iso-8859-1": "cp1252",
    "gb2312": "gb18030",
    "shift_jis": "cp932",
    "euc-kr": "cp949",
    "ks_c_5601-1987": "cp949",
}
# A mail has one of these if an editor or a shell has saved it again.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def _marked_encoding(head: bytes) -> str | None:
    """Return the encoding that a byte order mark at the start declares, if there is one."""
    return next((name for mark, name in BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)


def _normalised(content: bytes) -> bytes:
    """Convert bytes with a byte order mark to plain UTF-8, and CR line endings to LF."""
    if encoding := _marked_encoding(content):
        content = content.decode(encoding, "replace").encode()
    return content if b"\n" in content else content.replace(b"\r", b"\n")


def starts_a_mailbox(head: bytes) -> bool:
    """Return whether a file's first bytes are an mbox "From " line and then a header."""
    return ENVELOPE.match(_normalised(head)) is not None


def starts_a_message(head: bytes) -> bool:
    """Return whether a file's first bytes are the headers of an e-mail.

    One must be a header such as Message-ID, since people also type From: and Subject: above a text.
    """
    headers = HEADERS.match(_normalised(head))
    return headers is not None and MACHINE_HEADER.search(headers[0]) is not None


def read_first_bytes(path: File) -> bytes:
    """Return a file's first bytes, unpacked, for detecting its format."""
    with reading(path), open_bytes(path) as file:
        return file.read(HEAD_BYTES)


def read_message_bytes(file: IO[bytes], place: str) -> bytes:
    """Read a stream that holds one message. Past the size limit, refuse it, naming `place`."""
    content = bytearray()
    most = limits.MAIL.size
    while block := file.read(BLOCK_SIZE):
        content += block
        if len(content) > most:
            raise limits.MAIL.refusal(f"{place}: the message", "Remove its attachments")
    return bytes(content)


def _superset(charset: str) -> str:
    """Return the encoding to decode mail with when it declares `charset`.

    Senders often use a wider one than they declare, so `iso-8859-1` gives `cp1252`. Most names are
    returned unchanged.
    """
    return SUPERSETS.get(charset.lower(), charset)


class _MessageParser:
    """Turns the bytes of a message into the cells of a row.

    Args:
        place: The file and the message's number, for errors.
        encoding: The encoding of text that declares none, or `None` to detect it.
    """

    def __init__(self, place: str, encoding: str | None) -> None:
        self.place = place
        self.encoding = encoding

    def _decoded(self, content: bytes, charset: str | None) -> str:
        """Decode by the declared `charset`, or else by the user's encoding or a detected one.

        A declaration of ASCII is ignored, since many programs make it for any text.
        """
        if charset and charset != "us-ascii":
            with suppress(LookupError, ValueError):
                return content.decode(_superset(charset), "replace")
        return decode_text(content, self.encoding)

    def header(self, message: Message, name: str) -> str:
        """Return the decoded header with the lower-case `name`, or "" if there is none.

        This handles RFC 2047's encoded words, and raw bytes that should have been encoded.
        """
        raw = next((value for key, value in message.raw_items() if key.lower() == name), "")
        written = raw.encode(errors="surrogateescape")
        try:
            raw = written.decode()
        except UnicodeDecodeError:  # The standard allows UTF-8. Some use the body's charset.
            raw = self._decoded(written, next(filter(None, message.get_charsets()), None))
        raw = ENCODED_WORD_CHARSET.sub(lambda found: _superset(found[0]), " ".join(raw.split()))
        # As free text: the parser of addresses fails on some that real senders write.
        return str(email.policy.default.header_factory("subject", raw))

    def _best_alternative(self, parts: list[Message]) -> str:
        """Return the text of one part of a multipart/alternative message.

        Plain text is preferred, unless it is a stub such as "Your program cannot show HTML".
        """
        parts = sorted(parts, key=lambda part: part.get_content_type() != "text/plain")
        texts = list(map(self.body, parts))
        longest = max(map(len, texts), default=0)
        # A stub has at most a third of the longest part's length. Set by hand, not tuned.
        return next((text for text in texts if 3 * len(text) > longest), "")

    def body(self, part: Message) -> str:
        """Return the text that a mail program shows, with forwarded mail but no attached files."""
        kind = part.get_content_type()
        content = part.get_payload()
        if isinstance(content, list):
            inner = [child for child in content if isinstance(child, Message)]
            if kind == "multipart/alternative":
                return self._best_alternative(inner)
            read = self.text if part.get_content_maintype() == "message" else self.body
            return "\n\n".join(filter(None, map(read, inner)))
        # A multipart message that has lost its boundary is kept as it stands.
        is_text = kind in BODY_TYPES or kind.startswith("multipart/")
        if not is_text or part.get_content_disposition() == "attachment":
            return ""
        if transfer := part[TRANSFER_ENCODING]:  # With a space after it, nothing is decoded.
            part.replace_header(TRANSFER_ENCODING, transfer.strip())
        payload = cast(bytes, part.get_payload(decode=True) or b"")
        text = self._decoded(payload, part.get_content_charset()).replace("\r\n", "\n")
        limits.check_text(text, self.place)
        if str(part.get_param("format")).lower() == "flowed":
            deletes_space = str(part.get_param("delsp")).lower() == "yes"
            text = FLOWED_LINE.sub(r"\1" if deletes_space else r"\1 ", text)
        return (visible_text(text) if kind == "text/html" else text).strip()

    def text(self, message: Message) -> str:
        """Return a message's subject and then its body, as one text."""
        return "\n".join(filter(None, [self.header(message, "subject"), self.body(message)]))

    def date(self, message: Message) -> str:
        """Return a message's date in ISO 8601, or as it is written if it cannot be parsed."""
        written = self.header(message, "date")
        try:
            return email.utils.parsedate_to_datetime(written).isoformat()
        except (ValueError, OverflowError):
            return written

    def cells(self, content: bytes) -> Cells:
        """Parse a message into its `text`, `subject`, `body`, `from`, `to` and `date`."""
        try:
            message = email.message_from_bytes(content.lstrip(), policy=email.policy.default)
            subject = self.header(message, "subject")
            body = self.body(message)
        except InputError:
            raise
        except Exception as error:  # The parsers of headers let many kinds through.
            raise InputError(
                f"{self.place} cannot be read as a mail: {first_line(error)}. Save it again from "
                "a mail program, or remove it."
            ) from error
        return {
            "text": "\n".join(filter(None, [subject, body])),
            "subject": subject,
            "body": body,
            "from": self.header(message, "from"),
            "to": self.header(message, "to"),
            "date": self.date(message),
        }


def message_cells(file: IO[bytes], name: str, encoding: str | None) -> Iterator[Cells]:
    """Yield the one row of a stream that holds a single message, or none if it is empty.

    Args:
        file: The open stream.
        name: Its name, for errors and for recognising Apple Mail's .emlx.
        encoding: The encoding of text that declares none, or `None` to detect it.
    """
    content = _normalised(read_message_bytes(file, name))
    if name.lower().endswith(".emlx"):  # Apple Mail: the length, the message, and its own notes.
        length, _, rest = content.partition(b"\n")
        content = rest[: int(length)] if length.strip().isdigit() else content
    if content.strip():
        yield _MessageParser(name, encoding).cells(content)


def _is_plain_file(path: File | None, head: bytes) -> bool:
    """Return whether Python's `mailbox` module can open `path` directly.

    It must be a regular file on disk and not gzipped. Its first bytes, `head`, must show neither a
    byte order mark nor bare CR line endings.
    """
    if not isinstance(path, Path) or not path.is_file():
        return False
    return head == _normalised(head) and not is_gzipped(path)


@contextmanager
def _mailbox(file: IO[bytes], path: File | None, head: bytes) -> Iterator[mailbox.mbox]:
    """Open a stream as a `mailbox.mbox` for the length of a `with` block.

    A pipe, a compressed file, or one with a byte order mark or bare CR line endings is first copied
    to a temporary file, which that class can read.

    Args:
        file: The open stream.
        path: Where it was opened from, or `None` for a pipe.
        head: Its first bytes.
    """
    with ExitStack() as stack:
        if not _is_plain_file(path, head):
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "mailbox")
            # Latin-1 passes any byte through, and the text streams convert the line endings.
            marked = _marked_encoding(head)
            source = io.TextIOWrapper(file, marked or "latin-1", errors="replace")
            with path.open("w", encoding="utf-8" if marked else "latin-1") as copy:
                shutil.copyfileobj(source, copy)
        yield stack.enter_context(closing(mailbox.mbox(str(path), create=False)))


def _messages(box: mailbox.mbox, name: str) -> Iterator[bytes]:
    """Yield the bytes of each message in a mailbox.

    `mailbox` also splits at a body's line that starts with "From ", so such parts are joined again.
    """
    parts: list[bytes] = []
    for key in box.iterkeys():
        with closing(box.get_file(key, from_=True)) as file:
            part = read_message_bytes(cast(IO[bytes], file), name)
        if parts and ENVELOPE.match(part):
            yield b"\n".join(parts)
            parts = []
        parts.append(part)
    if parts:
        yield b"\n".join(parts)


def mailbox_cells(
    file: IO[bytes], path: File | None, name: str, encoding: str | None
) -> Iterator[Cells]:
    """Yield a row for each message of an mbox mailbox.

    Args:
        file: The open, buffered stream.
        path: Where it was opened from, or `None` for a pipe.
        name: Its name, for errors.
        encoding: The encoding of text that declares none, or `None` to detect it.
    """
    head = cast(io.BufferedReader, file).peek(HEAD_BYTES)
    start = _normalised(head).lstrip(b"\r\n")
    if start.strip() and not start.startswith(b"From "):
        raise InputError(
            f'{name} is not a mailbox: it does not start with a "From " line. If it is one '
            "message, end its name in .eml. Otherwise export it again as mbox."
        )
    with _mailbox(file, path, head) as box:
        for number, content in enumerate(_messages(box, name), start=1):
            parser = _MessageParser(f"{name}, message {number}", encoding)
            yield parser.cells(ESCAPED_FROM.sub(rb"\1", content))


def is_mailbox(path: File) -> bool:
    """Return whether a file is an mbox mailbox, going by its extension or its first bytes."""
    is_named_so = path.name.lower().removesuffix(".gz").endswith(MAILBOX_SUFFIXES)
    return is_named_so or starts_a_mailbox(read_first_bytes(path))


def mail_file_rows(path: File, encoding: str | None) -> Iterator[Cells]:
    """Yield a row for each message in a file, which is a mailbox or a single message."""
    has_several = is_mailbox(path)
    with reading(path), open_bytes(path) as file:
        if has_several:
            yield from mailbox_cells(file, path, str(path), encoding)
        else:
            yield from message_cells(file, str(path), encoding)


def label_of(name: str) -> str:
    """Turn a mailbox's or a mail folder's name into a label: `Billing.mbox` gives `Billing`."""
    name = re.sub(r"(?i)(\.mbox|\.mbx|\.sbd)?(\.gz)?$", "", name)
    return unicodedata.normalize("NFC", name.removeprefix("."))


def mailbox_label(name: str) -> str:
    """Return the label that a mailbox's file name gives: `Billing.mbox` gives `Billing`.

    A split's name such as `train.mbox`, or just `mbox`, gives "".
    """
    label = label_of(name)
    return "" if NO_LABEL.fullmatch(label) else label


def mail_table(rows: Iterable[Cells], name: str, request: ColumnRequest) -> Table:
    """Build a table from parsed messages.

    Args:
        rows: Each message's cells. They must include `label`, blank if there is none, or else a
            column such as the sender would be taken for the label.
        name: The file's name, for messages.
        request: The columns and reading options that the user gave.
    """
    hidden = set()
    usual = set(map(name_key, request.usual.text))
    if not request.text and not usual <= {"text", "subject", "body", "from", "to", "date"}:
        # A model of `subject` and `description` would find its first column, and lose the body.
        hidden = usual - {"text"}

    def shown(cells: Cells) -> Cells:
        """Return a message's cells, without any that could be wrongly chosen as the text or label.

        A blank `label` is dropped if no labels are wanted. So are the model's text columns other
        than `text`, if mail has only some of them: `subject` alone would lose the body.
        """
        needless = {"label"} if request.texts_only and not cells["label"] else set()
        return {name: cell for name, cell in cells.items() if name not in hidden | needless}

    records = (Record(number, shown(cells)) for number, cells in enumerate(rows, start=1))
    return Table.from_records(name, records, unit="message")


def read_mail_file(path: File, request: ColumnRequest) -> Table:
    """Open a message or a mailbox as a table. A mailbox's name is its messages' label."""
    label = mailbox_label(path.name) if is_mailbox(path) else ""
    rows = (cells | {"label": label} for cells in mail_file_rows(path, request.encoding))
    return mail_table(rows, str(path), request)


def read_mail_stream(stream: io.BufferedReader, name: str, request: ColumnRequest) -> Table | None:
    """Read a pipe as mail. If it holds something else, consume nothing and return `None`."""
    head = stream.peek(HEAD_BYTES)
    if starts_a_mailbox(head):
        found = mailbox_cells(stream, None, name, request.encoding)
    elif starts_a_message(head):
        found = message_cells(stream, name, request.encoding)
    else:
        return None
    return mail_table((cells | {"label": ""} for cells in found), name, request)
