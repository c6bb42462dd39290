"""Reading a folder of mail, in which each folder or mailbox names a label."""

import logging
from collections.abc import Iterator
from pathlib import Path

from hf_agn.data.columns import ColumnRequest
from hf_agn.data.readers import mail
from hf_agn.data.readers.decoding import File, decode_text, open_bytes, reading
from hf_agn.data.readers.files import SUFFIXES, suffix_of
from hf_agn.data.readers.plain_texts import NON_DATA_NAMES, is_text_file
from hf_agn.data.table import Cells, Table

logger = logging.getLogger(__name__)

# A Maildir has a file for each message in these. Its `tmp` has those that are half written.
MAILDIR_PARTS = ("cur", "new")
# The indexes that mail programs keep beside a mailbox.
INDEXES = (".msf", ".plist", "table_of_contents")


def _is_maildir(folder: File) -> bool:
    """Return whether a folder has the `cur` and `new` of a Maildir."""
    return all((folder / part).is_dir() for part in MAILDIR_PARTS)


def _entries(folder: File) -> list[File]:
    """List a folder without hidden entries. Maildirs stay, as their names may start with a dot."""
    paths: list[File] = list(folder.iterdir())
    return [
        path
        for path in sorted(paths, key=str)
        if not path.name.startswith((".", "__MACOSX")) or (path.is_dir() and _is_maildir(path))
    ]


def _is_mail(path: File) -> bool:
    """Return whether a file is a message or a mailbox.

    Many mail programs give files no extension, or an id as one, so their first bytes are checked.
    """
    suffix = suffix_of(path)
    if suffix in SUFFIXES or path.name.isdecimal() or not path.is_file():
        return suffix in mail.MAIL_SUFFIXES and path.is_file()
    head = mail.read_first_bytes(path)
    return mail.starts_a_mailbox(head) or (mail.starts_a_message(head) and not is_text_file(path))


def count_mail(folder: File, most: int, depth: int = 1) -> int:
    """Count the mail files in a folder.

    Args:
        most: Counting may stop once it has passed this number.
        depth: How many levels of subfolders to search.
    """
    if _is_maildir(folder):
        return sum(len(_entries(folder / part)) for part in MAILDIR_PARTS)
    found = 0
    for path in _entries(folder):
        if not path.is_dir():
            found += _is_mail(path)
        elif depth:
            found += count_mail(path, most - found, depth - 1)
        if found > most:
            break
    return found


def _files(folder: File, place: str, label: str) -> Iterator[tuple[str, File, str, bool]]:
    """Walk a mail folder, and yield `(relative name, path, label, is_mail)` for each file.

    The label is the name of the outermost subfolder, or else of the mailbox file.

    Args:
        place: The path of `folder` from the top, with a final slash. "" at the top.
        label: The label that an outer folder has given, or "".
    """
    is_maildir = _is_maildir(folder)
    for path in _entries(folder):
        inner = place + path.name
        if is_maildir and path.name in MAILDIR_PARTS:
            yield from ((f"{inner}/{file.name}", file, label, True) for file in _entries(path))
        elif path.is_dir():
            is_link = isinstance(path, Path) and path.is_symlink()
            if not (is_link and place) and not (is_maildir and path.name == "tmp"):
                # Thunderbird keeps the mailboxes under `Inbox` in `Inbox.sbd`.
                own = "" if path.name.endswith(".sbd") else mail.label_of(path.name)
                yield from _files(path, f"{inner}/", label or own)
        elif _is_mail(path):
            own = mail.label_of(path.name) if mail.is_mailbox(path) and path.name != "mbox" else ""
            yield inner, path, label or own, True
        elif not (is_maildir or path.name.endswith(INDEXES) or NON_DATA_NAMES.fullmatch(path.name)):
            yield inner, path, label, False


def _text_cells(path: File, encoding: str | None) -> Cells:
    """Read a text file as a mail row: `text` and `body` hold it, and the headers are empty."""
    with reading(path), open_bytes(path) as file:
        content = mail.read_message_bytes(file, str(path))
    text = decode_text(content, encoding).replace("\r\n", "\n").strip()
    return {"text": text, "subject": "", "body": text, "from": "", "to": "", "date": ""}


def _rows(folder: File, encoding: str | None) -> Iterator[Cells]:
    """Yield a row for each message or text file in a folder, and then warn of any other files.

    A row has the message's fields, its file's name, and the label that its folder or mailbox names.
    """
    skipped = []
    for place, path, label, is_mail in _files(folder, "", ""):
        if is_mail:
            for cells in mail.mail_file_rows(path, encoding):
                yield {"file": place, **cells, "label": label}
        elif is_text_file(path):
            cells = _text_cells(path, encoding)
            if cells["text"] or suffix_of(path):  # Or else it is an empty mailbox.
                yield {"file": place, **cells, "label": label}
        else:
            skipped.append(place)
    if skipped:
        logger.warning(
            f"{folder}: left out {len(skipped):,} of its files, which are not .eml, mbox or .txt, "
            f"such as {skipped[0]}."
        )


def read_mail_folder(folder: File, request: ColumnRequest) -> Table:
    """Open a folder of mail as a table with a row for each message."""
    return mail.mail_table(_rows(folder, request.encoding), str(folder), request)
