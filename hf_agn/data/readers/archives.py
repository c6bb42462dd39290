"""Open zip archives, and decode the names of their members correctly."""

import logging
import unicodedata
import zipfile
from pathlib import Path

from hf_agn.data.readers.decoding import guess_encoding
from hf_agn.data.readers.packed import check_archive
from hf_agn.errors import listing

logger = logging.getLogger(__name__)

# The zip format's flag for a UTF-8 name. Without it `zipfile` reads a name as cp437, but a Mac
# writes UTF-8 and leaves the flag out, and Windows writes in the code page of its language.
UTF8_FLAG = 0x800


def _decode_names(archive: zipfile.ZipFile, name: str) -> None:
    """Decode the members' names in place, and normalise their accents and slashes.

    Folder names become labels, so they must come out as the same labels do in a CSV file.
    """
    unmarked = {
        member.filename: member.filename.encode("cp437")
        for member in archive.infolist()
        if not member.flag_bits & UTF8_FLAG
        and not member.filename.isascii()
        and member.filename == member.orig_filename  # Or else `zipfile` has found a better one.
    }
    words = {word for raw in unmarked.values() for word in raw.split(b"/") if not word.isascii()}
    encoding = "utf-8"
    if words:
        encoding = guess_encoding(b"\n".join(sorted(words))) or "cp437"
    if not encoding.startswith("utf-8"):
        shown = listing(word.decode(encoding, "replace") for word in sorted(words)[:3])
        logger.warning(
            f"The names in {name} are not UTF-8. Reading them as {encoding}: {shown}. If letters "
            "come out wrong, unpack it and give the folder."
        )
    for member in archive.infolist():
        decoded = member.filename
        if not member.flag_bits & UTF8_FLAG and decoded in unmarked:
            decoded = unmarked[decoded].decode(encoding, "replace")
        # A Mac writes a letter and its accent apart, and PowerShell writes backslashes.
        member.filename = unicodedata.normalize("NFC", decoded).replace("\\", "/")
    archive.NameToInfo = {member.filename: member for member in archive.infolist()}


def open_zip(path: Path) -> zipfile.Path:
    """Open a zip as a folder, after checking the size that it unpacks to."""
    archive = zipfile.ZipFile(path)
    check_archive(archive, str(path))
    _decode_names(archive, str(path))
    return zipfile.Path(archive)
