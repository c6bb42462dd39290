"""The sources that have no columns: fastText's lines, and folders of text files."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from hf_agn import limits
from hf_agn.data.readers.decoding import open_pieces
from hf_agn.data.table import SAMPLE_ROWS, Cells, Record, Table

logger = logging.getLogger(__name__)

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)[ \t]?")


def is_fasttext(line: str) -> bool:
    return FASTTEXT_LABEL.search(line) is not None


def read_fasttext(lines: Iterator[str], name: str, look_ahead: int = SAMPLE_ROWS) -> Table:
    """As in fastText, a label may stand anywhere on its line, and a line may have several."""

    def record(number: int, line: str) -> Record:
        labels = FASTTEXT_LABEL.findall(line)
        text = FASTTEXT_LABEL.sub("", line).strip()
        return Record(number, {"text": text, "label": labels if labels[1:] else "".join(labels)})

    records = (record(n, line) for n, line in enumerate(lines, start=1) if line.strip())
    return Table.from_records(name, records, look_ahead=look_ahead)


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _is_text_file(path: Path) -> bool:
    return path.name.lower().endswith((".txt", ".txt.gz")) and path.is_file()


def has_label_folders(folder: Path) -> bool:
    inner = (path for path in _visible(folder) if path.is_dir())
    return any(_is_text_file(file) for path in inner for file in path.iterdir())


def _files_below(folder: Path) -> Iterator[Path]:
    for path in _visible(folder):
        yield from _files_below(path) if path.is_dir() and not path.is_symlink() else [path]


def _read_text(path: Path) -> str:
    parts, room = [], limits.TEXT.size + 2
    for piece in open_pieces(path):
        parts.append(piece)
        if (room := room - len(piece)) < 0:
            raise limits.TEXT.refusal(str(path), "Shorten it")
    return "".join(parts).replace("\r\n", "\n").removesuffix("\n")


def _folder_records(folder: Path) -> Iterator[Record]:
    labelled = has_label_folders(folder)
    groups = {path.name: _files_below(path) for path in _visible(folder) if path.is_dir()}
    number, skipped = 0, []
    for label, files in (groups if labelled else {"": iter(_visible(folder))}).items():
        for path in files:
            if not _is_text_file(path):
                skipped.append(path)
                continue
            number += 1
            cells: Cells = {"file": path.relative_to(folder).as_posix(), "text": _read_text(path)}
            yield Record(number, cells | {"label": label} if labelled else cells)
    if skipped:
        logger.warning(
            f"{folder}: left out {len(skipped):,} of its files, which are not .txt, such as "
            f"{skipped[0].relative_to(folder)}."
        )


def read_text_folder(folder: Path) -> Table:
    """Each `.txt` file is a row, and the folder that it is in names its label."""
    return Table.from_records(str(folder), _folder_records(folder), unit="file")
