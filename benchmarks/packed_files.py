"""How soon, and in how much memory, `inspect` refuses small files that unpack to a great deal.

Run `python benchmarks/packed_files.py` on Linux. It writes each file to a temporary folder.
"""

import gzip
import io
import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import openpyxl

HEADER = b"text,label\n"
# The file's name, its start, and what is repeated after that.
KINDS = {
    "blank lines": ("rows.csv", HEADER, b"\n"),
    "a line of commas": ("rows.csv", HEADER, b","),
    "rows of commas": ("rows.csv", HEADER, b",,,\n"),
    "long rows of commas": ("rows.csv", HEADER, b"," * 999 + b"\n"),
    "an unclosed quote": ("rows.csv", HEADER + b'"', b"a,b\n"),
    "YAML": ("rows.yml", b"nlu:\n", b"- a\n"),
}
# Below and far above the size from which the packing ratio has a limit.
MEGABYTES = (30, 1000)


def repeated(piece: bytes, megabytes: int) -> Iterator[bytes]:
    return itertools.repeat(piece * (10**6 // len(piece)), megabytes)


def write_zip(path: Path, members: dict[str, Iterable[bytes]]) -> Path:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, blocks in members.items():
            with archive.open(name, "w", force_zip64=True) as member:
                member.writelines(blocks)
    return path


def write_workbook(path: Path, megabytes: int) -> Path:
    book = openpyxl.Workbook()
    book.worksheets[0].append(["text", "label"])
    book.worksheets[0].append(["CELL", "a"])
    book.save(saved := io.BytesIO())
    source = zipfile.ZipFile(saved)
    members: dict[str, Iterable[bytes]] = {}
    for name in source.namelist():
        before, cell, after = source.read(name).partition(b"CELL")
        members[name] = [before, *repeated(b"a", megabytes if cell else 0), after]
    return write_zip(path, members)


def report(kind: str, megabytes: int, path: Path) -> None:
    start = time.perf_counter()
    command = [sys.executable, "-m", "hf_agn", "inspect", str(path)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        message = process.stderr.read() if process.stderr else ""
        usage = os.wait4(process.pid, 0)[2]
    limit = re.search(r"HF_AGN_\w+", message)
    print(
        f"{kind:<20}{path.suffix:<6}{megabytes:>5} MB unpacked {time.perf_counter() - start:5.1f} s"
        f"{usage.ru_utime + usage.ru_stime:5.1f} s of CPU {usage.ru_maxrss / 1000:5.0f} MB  "
        f"{limit[0] if limit else message.strip()[-70:]}",
        flush=True,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for megabytes in MEGABYTES:
            report("one huge cell", megabytes, write_workbook(Path(scratch, "a.xlsx"), megabytes))
            for kind, (name, start, piece) in KINDS.items():
                blocks = [start, *repeated(piece, megabytes)]
                report(kind, megabytes, write_zip(Path(scratch, "a.zip"), {name: blocks}))
                # A gzipped file may be several joined, so one block need be packed only once.
                packed = gzip.compress(start) + gzip.compress(blocks[1]) * megabytes
                (path := Path(scratch, f"{name}.gz")).write_bytes(packed)
                report(kind, megabytes, path)


if __name__ == "__main__":
    main()
