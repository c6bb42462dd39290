"""Limits on what a zip, a gzipped file or a workbook unpacks to.

A few megabytes can unpack to gigabytes, which would take minutes to read and hold no rows.
"""

import io
import re
import zipfile
from typing import IO, Any

from hf_agn import limits

# Up to this size the ratio has no limit: a sheet's million empty rows pack very well.
# Set by hand. benchmarks/packed_files.py measures how soon larger files are refused.
SMALL_UNPACKED = 64 * 10**6
BLOCK_SIZE = 2**20  # Bytes read at a time: a convention, not tuned.
# What a blank line may hold. UTF-16 adds the zero bytes.
FILLER = b" \t\r\n,;|\"'\0"
# The parts of a workbook that openpyxl parses, and the end of a row or of a shared string in them.
PARSED_PART = re.compile(r"(sheet\w*|sharedstrings|styles|workbook)\.xml$", re.IGNORECASE)
ROW_ENDS = (b"row>", b"si>")


def check_ratio(name: str, unpacked: int, packed: int) -> None:
    """Refuse the file `name` as a zip bomb if its compression ratio is past the limit.

    `unpacked` and `packed` are its sizes in bytes. Up to 64 MB unpacked, any ratio is allowed.
    """
    if unpacked > max(SMALL_UNPACKED, packed * limits.PACKING_RATIO.size):
        raise limits.PACKING_RATIO.refusal(
            f"{name}, once unpacked,", "It is more repetitive than real data. Check what it holds"
        )


def check_archive(archive: zipfile.ZipFile, name: str) -> None:
    """Refuse a zip that unpacks to too much, in any one member or in all.

    The sizes that it declares are enough, since `zipfile` reads no byte past them.
    """
    members = archive.infolist()
    for member in members:
        check_ratio(name, member.file_size, member.compress_size)
    unpacked = sum(member.file_size for member in members)
    check_ratio(name, unpacked, archive.start_dir)  # The members lie before the directory.


def _check_rows(part: IO[bytes], name: str) -> None:
    """Refuse an XML part of a workbook in which one row or string is past the size limit."""
    longest = limits.max_row_characters()
    most_tags = limits.max_row_parts()
    size = tags = 0
    while block := part.read(BLOCK_SIZE):
        last_end = max(map(block.rfind, ROW_ENDS))
        if last_end >= 0:
            size = tags = 0
            block = block[last_end:]
        size += len(block)
        tags += block.count(b"<")
        if size > longest or tags > most_tags:
            raise limits.TEXT.refusal(f"{name}: a row", "Shorten its cells")


def check_workbook(file: IO[bytes], name: str) -> None:
    """Refuse a workbook that unpacks to too much or has a huge row, before openpyxl loads it."""
    with zipfile.ZipFile(file) as archive:
        check_archive(archive, name)
        for member in archive.infolist():
            if member.file_size > BLOCK_SIZE and PARSED_PART.search(member.filename):
                with archive.open(member) as part:
                    _check_rows(part, name)


class LimitedStream(io.RawIOBase):
    """A file's unpacked bytes, which are checked against the limits as they are read.

    Args:
        unpacked: The stream to read.
        packed: The stream that it is unpacked from, whose position tells the ratio. For a zip's
            member, whose ratio is checked beforehand, it is the same stream.
        name: The file's name, for messages.
    """

    def __init__(self, unpacked: IO[bytes], packed: IO[bytes], name: str) -> None:
        self.unpacked = unpacked
        self.packed = packed
        self.name = name
        self.most_blank_lines = limits.BLANK_LINES.size
        # A lower bound on the blank lines: the lines read, less the characters in them. An exact
        # count would be slow, and would refuse a large file that has a blank line after each row.
        self.blank_lines = 0

    def readable(self) -> bool:
        """Return `True`, as `io.BufferedReader` requires."""
        return True

    def seekable(self) -> bool:
        """Return `True`: a file is rewound once its encoding is detected."""
        return True

    def tell(self) -> int:
        """Return the position in the unpacked bytes."""
        return self.unpacked.tell()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move within the unpacked bytes, and return the new position.

        This resets the count of blank lines, which is kept to refuse a file with too many.
        """
        self.blank_lines = 0
        return self.unpacked.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        """Read unpacked bytes into `buffer`, and return how many.

        A file whose compression ratio or number of blank lines is past its limit is refused.
        """
        block = self.unpacked.read(min(len(buffer), BLOCK_SIZE))
        check_ratio(self.name, self.unpacked.tell(), self.packed.tell())
        lines = max(block.count(b"\n"), block.count(b"\r"))
        self.blank_lines = max(self.blank_lines + lines - len(block.translate(None, FILLER)), 0)
        if self.blank_lines > self.most_blank_lines:
            raise limits.BLANK_LINES.refusal(self.name, "Delete them")
        buffer[: len(block)] = block
        return len(block)

    def close(self) -> None:
        """Close the unpacked stream, and the compressed file that it reads from."""
        self.unpacked.close()
        self.packed.close()
        super().close()
