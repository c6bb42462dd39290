"""Read the sources that have no columns: lines of text, labelled or not, and folders of texts."""

import itertools
import logging
import re
import statistics
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePath

from hf_agn import limits
from hf_agn.data.readers.decoding import File, open_line_pieces, report_guesses
from hf_agn.data.table import SAMPLE_ROWS, Cells, Record, Table

logger = logging.getLogger(__name__)

FASTTEXT_LABEL = re.compile(r"(?<![^\s,;|])__label__(\S+?)(?:[,;|](?=__label__)|(?!\S)[ \t]?)")
CELL_SEPARATORS = ",;|"
# The share of fastText lines that must have a separator for it to count. Set by hand, not tuned.
MIN_SEPARATED_SHARE = 0.9
# No sentence starts with such a word: DESC:manner, card_lost, SPAM, -1.
LABEL_CODE = re.compile(r"\w+([:_]\w+)+|[A-Z]{2,}|[+-]?\d+")
CODE_FENCE = re.compile(r"```\w*\s*")
HIDDEN_PREFIXES = (".", "__MACOSX")
# Files that are hidden, or that only describe the others.
NON_DATA_NAMES = re.compile(
    r"[._].*|(readme|license|licence|notice|makefile)(\..*)?|thumbs\.db", re.I
)


def without_code_fence(lines: Iterator[str]) -> Iterator[str]:
    """Blank the lines of a Markdown code fence around a file, keeping the line numbers.

    A file that was copied from a chat or a web page often has one.
    """
    first = next(lines, None)
    if first is None or not CODE_FENCE.fullmatch(first):
        return itertools.chain(filter(None, [first]), lines)
    return itertools.chain(["\n"], ("\n" if line.strip() == "```" else line for line in lines))


def is_fasttext(line: str) -> bool:
    """Return whether a line has a label in fastText's form, such as `__label__billing`."""
    return FASTTEXT_LABEL.search(line) is not None


def _label_separator(lines: list[str]) -> str | None:
    """Return the character between label and text in fastText lines, or `None` for a space.

    `__label__billing,My card` gives ",". Nearly every line must have one. The result is also `None`
    if the character seems to be inside the labels, each always followed by the same word, as in
    `__label__Austin,TX`.
    """
    words = [labels[-1] for line in lines if (labels := FASTTEXT_LABEL.findall(line))]
    splits = [re.split(f"([{CELL_SEPARATORS}])", word, maxsplit=1) for word in words]
    parts = [split for split in splits if len(split) > 1]
    if not parts or len(parts) < MIN_SEPARATED_SHARE * len(words):
        return None
    names, separators, endings = zip(*parts, strict=True)
    if 1 < len(set(names)) == len(set(words)) < len(words) and len(set(endings)) > 1:
        return None
    return str(statistics.mode(separators))


def _fasttext_cells(line: str, label_pattern: re.Pattern[str], separator: str | None) -> Cells:
    """Split a line of a fastText file into its text and its label, or list of labels.

    Args:
        line: The line.
        label_pattern: Matches one label, with its name as the first group.
        separator: The character between label and text, or `None` for a space.
    """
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
    """Read fastText's format as a table. A line may have several labels, anywhere in it.

    Args:
        lines: The file's lines.
        name: The file's name, for messages.
        look_ahead: How many lines to read in advance, to find the separator.
    """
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
    """Return whether each line is a label code such as `card_lost`, a space and a text.

    There must be several labels, with two or more lines to a label on average.
    """
    words = [line.partition(" ")[0] for line in head if line.strip()]
    is_coded = all(map(LABEL_CODE.fullmatch, words))
    # Two lines to a label is a convention, not tuned.
    return is_coded and 2 * len(set(words)) <= len(words) and len(set(words)) > 1


def read_labels_first(lines: Iterator[str], name: str) -> Table:
    """Read lines as a table, with the first word as the label and the rest as the text."""
    logger.info(f"{name} has no header. The first word of each line is read as its label.")
    parts = ((n, line.strip().partition(" ")) for n, line in enumerate(lines, start=1))
    records = (Record(n, {"label": label, "text": text}) for n, (label, _, text) in parts if label)
    return Table.from_records(name, records)


def read_lines(lines: Iterator[str], name: str) -> Table:
    """Read each line as one text without a label. Blank lines are rows too."""
    texts = (Record(n, {"text": line.rstrip("\r\n")}) for n, line in enumerate(lines, start=1))
    table = Table.from_records(name, texts, look_ahead=1)
    table.has_header = False
    return table


def visible_entries(folder: File) -> list[File]:
    """Return a folder's sorted entries, without hidden files, READMEs, licences and the like."""
    return sorted(
        (path for path in folder.iterdir() if not NON_DATA_NAMES.fullmatch(path.name)), key=str
    )


def is_text_file(path: File) -> bool:
    """Return whether a path is a file with the extension `.txt`, a numeric one, or none."""
    suffix = PurePath(path.name.lower().removesuffix(".gz")).suffix
    return (suffix in ("", ".txt") or suffix[1:].isdecimal()) and path.is_file()


def _label_folders(folder: File) -> list[File]:
    """Return the sorted subfolders, each of which may name a label.

    Only hidden ones and `__MACOSX` are left out: a label may be `license`, or start with `_`.
    """
    inner = (path for path in folder.iterdir() if not path.name.startswith(HIDDEN_PREFIXES))
    return sorted((path for path in inner if path.is_dir()), key=str)


def has_label_folders(folder: File) -> bool:
    """Return whether any subfolder holds a text file, so that the subfolders name labels."""
    return any(
        is_text_file(file) for path in _label_folders(folder) for file in visible_entries(path)
    )


def _files_below(folder: File, place: str, deep: bool) -> Iterator[tuple[str, File]]:
    """Yield the relative name and the path of each entry of a folder that is not hidden.

    Args:
        folder: The folder to list.
        place: What to put before each name, such as "billing/".
        deep: Whether to descend into subfolders. Links to folders are never followed.
    """
    paths: list[File] = list(folder.iterdir())
    for path in sorted(paths, key=str):
        if path.name.startswith(HIDDEN_PREFIXES):
            continue
        if deep and path.is_dir() and not (isinstance(path, Path) and path.is_symlink()):
            yield from _files_below(path, f"{place}{path.name}/", deep)
        else:
            yield place + path.name, path


def _read_text(path: File, encoding: str | None, guesses: set[str]) -> str:
    """Read a whole file as one text, and add its detected encoding to `guesses`."""
    parts = []
    room = limits.TEXT.size + len("\r\n")
    for piece in open_line_pieces(path, encoding, guesses):
        parts.append(piece)
        if (room := room - len(piece)) < 0:
            raise limits.TEXT.refusal(str(path), "Shorten it")
    return "".join(parts).replace("\r\n", "\n").removesuffix("\n")


def _folder_records(folder: File, encoding: str | None) -> Iterator[Record]:
    """Yield a record for each text file in a folder: its `file` name, `text` and `label`.

    The label is the name of the file's top subfolder. If no subfolder has texts, the folder's own
    files are read, without labels. Skipped files and guessed encodings get a warning at the end.
    """
    groups = {"": _files_below(folder, "", deep=False)}
    if has_label_folders(folder):
        groups = {p.name: _files_below(p, f"{p.name}/", deep=True) for p in _label_folders(folder)}
    number = 0
    skipped = []
    guesses: set[str] = set()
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
    """Open a folder as a table. Each text file is a row, and its subfolder is its label."""
    return Table.from_records(str(folder), _folder_records(folder, encoding), unit="file")
