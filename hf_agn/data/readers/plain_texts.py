"""The sources that have no columns: lines of text, with or without labels, and folders of texts."""

import itertools
import logging
import re
import statistics
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePath

from hf_agn import limits
from hf_agn.data.readers.decoding import File, open_pieces, report_guesses
from hf_agn.data.table import SAMPLE_ROWS, Cells, Record, Table

logger = logging.getLogger(__name__)

FASTTEXT_LABEL = re.compile(r"(?<![^\s,;|])__label__(\S+?)(?:[,;|](?=__label__)|(?!\S)[ \t]?)")
CELL_SEPARATORS = ",;|"
# No sentence starts with such a word: DESC:manner, card_lost, SPAM, -1.
LABEL_CODE = re.compile(r"\w+([:_]\w+)+|[A-Z]{2,}|[+-]?\d+")
CODE_FENCE = re.compile(r"```\w*\s*")
NOT_ROWS = re.compile(r"[._].*|(readme|license|licence|notice|makefile)(\..*)?|thumbs\.db", re.I)


def without_code_fence(lines: Iterator[str]) -> Iterator[str]:
    """Blank the marks around a file that was copied from a chat or a page."""
    first = next(lines, None)
    if first is None or not CODE_FENCE.fullmatch(first):
        return itertools.chain(filter(None, [first]), lines)
    return itertools.chain(["\n"], ("\n" if line.strip() == "```" else line for line in lines))


def is_fasttext(line: str) -> bool:
    return FASTTEXT_LABEL.search(line) is not None


def _label_separator(lines: list[str]) -> str | None:
    """The character that ends the label on nearly every line, as in `__label__billing,My card`.

    It is part of the labels instead where each has its own ending, as in `__label__Austin,TX`.
    """
    words = [labels[-1] for line in lines if (labels := FASTTEXT_LABEL.findall(line))]
    splits = [re.split(f"([{CELL_SEPARATORS}])", word, maxsplit=1) for word in words]
    parts = [split for split in splits if len(split) > 1]
    if not parts or len(parts) < 0.9 * len(words):
        return None
    names, separators, endings = zip(*parts, strict=True)
    if 1 < len(set(names)) == len(set(words)) < len(words) and len(set(endings)) > 1:
        return None
    return str(statistics.mode(separators))


def _fasttext_cells(line: str, label_pattern: re.Pattern[str], separator: str | None) -> Cells:
    labels = label_pattern.findall(line)
    text = label_pattern.sub("", line).strip()
    if line.lstrip().startswith("__label__"):  # fastText's own examples have `__label__1 , text`.
        text = text.removeprefix(separator or ", ").lstrip()
    elif re.search(rf"[{CELL_SEPARATORS}]__label__", line):
        text = text.rstrip(CELL_SEPARATORS)
    if separator and (quoted := re.fullmatch(r'"((?:[^"]|"")*+)"', text)):
        text = quoted[1].replace('""', '"')
    return {"text": text, "label": labels if labels[1:] else "".join(labels)}


def read_fasttext(lines: Iterator[str], name: str, look_ahead: int = SAMPLE_ROWS) -> Table:
    """As in fastText, a label may stand anywhere on its line, and a line may have several."""
    head = list(itertools.islice(lines, look_ahead))
    pattern = FASTTEXT_LABEL
    if separator := _label_separator(head):
        pattern = re.compile(rf"(?<![^\s{separator}])__label__([^\s{separator}]+)[ \t{separator}]?")
    numbered = enumerate(itertools.chain(head, lines), start=1)
    records = (
        Record(number, _fasttext_cells(line, pattern, separator))
        for number, line in numbered
        if line.strip()
    )
    return Table.from_records(name, records, look_ahead=look_ahead)


def start_with_labels(head: list[str]) -> bool:
    """Whether each line is plainly a label, a space and a text."""
    words = [line.partition(" ")[0] for line in head if line.strip()]
    is_coded = all(map(LABEL_CODE.fullmatch, words))
    return is_coded and 2 * len(set(words)) <= len(words) and len(set(words)) > 1


def read_labels_first(lines: Iterator[str], name: str) -> Table:
    logger.info(f"{name} has no header. The first word of each line is read as its label.")
    parts = ((n, line.strip().partition(" ")) for n, line in enumerate(lines, start=1))
    records = (Record(n, {"label": label, "text": text}) for n, (label, _, text) in parts if label)
    return Table.from_records(name, records)


def read_lines(lines: Iterator[str], name: str) -> Table:
    texts = (Record(n, {"text": line.rstrip("\r\n")}) for n, line in enumerate(lines, start=1))
    table = Table.from_records(name, texts, look_ahead=1)
    table.has_header = False
    return table


def entries_of(folder: File) -> list[File]:
    """Without what is hidden, or only describes the rest."""
    return sorted((path for path in folder.iterdir() if not NOT_ROWS.fullmatch(path.name)), key=str)


def is_text_file(path: File) -> bool:
    suffix = PurePath(path.name.lower().removesuffix(".gz")).suffix
    return (suffix in ("", ".txt") or suffix[1:].isdecimal()) and path.is_file()


def _label_folders(folder: File) -> list[File]:
    """A label may be called `license`, or start with an underscore."""
    inner = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    return sorted((path for path in inner if path.is_dir()), key=str)


def has_label_folders(folder: File) -> bool:
    return any(is_text_file(file) for path in _label_folders(folder) for file in entries_of(path))


def _files_below(folder: File, place: str, deep: bool) -> Iterator[tuple[str, File]]:
    paths: list[File] = list(folder.iterdir())
    for path in sorted(paths, key=str):
        if path.name.startswith((".", "__MACOSX")):
            continue
        if deep and path.is_dir() and not (isinstance(path, Path) and path.is_symlink()):
            yield from _files_below(path, f"{place}{path.name}/", deep)
        else:
            yield place + path.name, path


def _read_text(path: File, encoding: str | None, guesses: set[str]) -> str:
    parts, room = [], limits.TEXT.size + 2
    for piece in open_pieces(path, encoding, guesses):
        parts.append(piece)
        if (room := room - len(piece)) < 0:
            raise limits.TEXT.refusal(str(path), "Shorten it")
    return "".join(parts).replace("\r\n", "\n").removesuffix("\n")


def _folder_records(folder: File, encoding: str | None) -> Iterator[Record]:
    groups = {"": _files_below(folder, "", deep=False)}
    if has_label_folders(folder):
        groups = {p.name: _files_below(p, f"{p.name}/", deep=True) for p in _label_folders(folder)}
    number, skipped, guesses = 0, [], set[str]()
    for folder_name, files in groups.items():
        label = unicodedata.normalize("NFC", folder_name)  # A Mac stores accents apart.
        for place, path in files:
            if not is_text_file(path):
                skipped.append(place)
                continue
            number += 1
            cells: Cells = {"file": place, "text": _read_text(path, encoding, guesses)}
            yield Record(number, cells | {"label": label} if label else cells)
    report_guesses(f"Some of {folder}", guesses)
    if skipped:
        logger.warning(
            f"{folder}: left out {len(skipped):,} of its files, which are not .txt, such as "
            f"{skipped[0]}."
        )


def read_text_folder(folder: File, encoding: str | None) -> Table:
    """Each text file is a row, and the folder that it is in names its label."""
    return Table.from_records(str(folder), _folder_records(folder, encoding), unit="file")
