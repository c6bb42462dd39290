"""Finding the splits in a folder or a zip: files, shards, or folders of texts."""

import itertools
import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn
from urllib.parse import unquote

from hf_agn.data.columns import ColumnRequest, Opener
from hf_agn.data.mail_folders import count_mail, read_mail_folder
from hf_agn.data.readers.archives import open_zip
from hf_agn.data.readers.decoding import READING_ERRORS, File
from hf_agn.data.readers.files import READERS, SUFFIXES, open_file, suffix_of
from hf_agn.data.readers.json_rows import find_split_keys, read_json_file
from hf_agn.data.readers.plain_texts import (
    has_label_folders,
    is_text_file,
    read_text_folder,
    visible_entries,
)
from hf_agn.data.readers.unsupported import DIALOGFLOW, check_suffix, refusal
from hf_agn.data.table import Cells, NoRowsError, Record, Table
from hf_agn.errors import InputError, first_line, listing

logger = logging.getLogger(__name__)

SPLITS = ("train", "validation", "test")
SPLIT_ALIASES = {"dev": "validation", "val": "validation", "valid": "validation"}
SPLIT_WORDS = "|".join([*SPLITS, *SPLIT_ALIASES])
# train, and its parts: train-00000-of-00002, train_2, train2, train (2), train.part2.
SPLIT_NAME = re.compile(
    rf"({SPLIT_WORDS})(?P<shard>[-_]\d{{3}}.*|[-_. ]*(?:part|batch)?[-_. ]*\(?\d+\)?)?"
)
# Any other name that speaks of a split: train_extra, more-train, training.
MENTIONS_SPLIT = re.compile(rf"(?<![a-z])({SPLIT_WORDS})(?:ing)?(?![a-z])")
SHARD_NAME = re.compile(r"(\w+[-_.])?\d{3,}([-_.].*)?|part[-_.]?\d.*")
# How deep mail is looked for: a label may have a folder for each year and month. Set by hand.
MAIL_DEPTH = 4
# What `save_to_disk` writes beside the rows.
DESCRIPTIONS = re.compile(r"(dataset_dict|dataset_infos?|state)\.json|cache-.*\.arrow")


class Shard(NamedTuple):
    """One of the files that together hold a table."""

    path: File
    cells: Cells  # the columns that Spark writes as folders, such as `label=spam`


def _stem(path: File) -> str:
    """Return a file's name in lower case, without its extension or `.gz`."""
    return path.name.lower().removesuffix(".gz").removesuffix(suffix_of(path))


def _contents(folder: File) -> list[File]:
    """List a folder, without the metadata and cache files that `datasets` writes."""
    return [path for path in visible_entries(folder) if not DESCRIPTIONS.fullmatch(path.name)]


def _is_table(path: File) -> bool:
    """Return whether a path is a file in a format that has a reader."""
    return suffix_of(path) in READERS and path.is_file()


def _shards(folder: File, cells: Cells) -> Iterator[Shard]:
    """Yield the table files in a folder and in its Hive partitions (`column=value` subfolders).

    Each comes with the column values that its folders give. `cells` has those of the outer folders.
    """
    for path in _contents(folder):
        column, equals, value = map(unquote, path.name.partition("="))
        if equals and path.is_dir():
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
            yield from _shards(path, cells | {column: cell})
        elif _is_table(path):
            yield Shard(path, cells)


def read_shards(shards: list[Shard], name: str, request: ColumnRequest) -> Table:
    """Read several files as one table called `name`, with its rows numbered consecutively.

    Shards without rows, which Spark writes, are skipped.
    """

    def tables() -> Iterator[tuple[Table, Cells]]:
        """Yield each non-empty file's table, with the values of its `column=value` folders."""
        asked = request
        for path, cells in shards:
            try:
                table = open_file(path, asked)
            except NoRowsError:
                continue
            asked = replace(asked, no_header=not table.has_header)
            yield table, cells

    opened = tables()
    first = next(opened, None)
    if first is None:
        raise NoRowsError(f"{name} is empty: it has no rows. Give some texts.")
    if len(shards) == 1 and not first[1]:
        return first[0]

    def records() -> Iterator[Record]:
        """Yield every file's rows, numbered from 1. Non-JSON files must have the same columns."""
        numbers = itertools.count(1)
        for table, cells in itertools.chain([first], opened):
            if ".json" not in table.name and set(table.columns) != set(first[0].columns):
                raise InputError(
                    f"{table.name} has other columns than {first[0].name}: "
                    f"{listing(table.columns)}. Keep only the parts of one table together."
                )
            yield from (Record(next(numbers), record.cells | cells) for record in table.records)

    joined = Table.from_records(name, records(), unit="row")
    own = first[0]
    return replace(joined, types=own.types, class_names=own.class_names, has_header=own.has_header)


def _read_texts(folder: File, request: ColumnRequest) -> Table:
    """Open a folder that has a file for each text."""
    return read_text_folder(folder, request.encoding)


def file_splits(path: File, encoding: str | None) -> dict[str, Opener]:
    """Return an opener for each split (train, validation or test) of a file, by split name.

    A JSON object may hold several splits. Any other file counts as `train`.
    """
    if suffix_of(path) == ".json" and path.is_file():
        keys = find_split_keys(path, encoding, [*SPLITS, *SPLIT_ALIASES])
        named = {SPLIT_ALIASES.get(key.lower(), key.lower()): key for key in keys}
        if named:
            return {split: partial(read_json_file, path, key=key) for split, key in named.items()}
    return {"train": partial(open_file, path)}


def _is_split(path: File) -> bool:
    """Return whether a file or folder is named as a whole split, such as `train` or `dev`."""
    return re.fullmatch(SPLIT_WORDS, _stem(path)) is not None


def _split_of(path: File, contents: list[File]) -> str | None:
    """Return "train", "validation" or "test" for a path named like `dev.csv` or `train_2.csv`.

    Any other name gives `None`.

    Args:
        contents: The paths beside it that are named as a whole split, such as `train.txt`. Without
            its whole split, a numbered text file or folder is not taken for a part of one.
    """
    named = SPLIT_NAME.fullmatch(path.name.lower() if path.is_dir() else _stem(path))
    if not named or not (path.is_dir() or suffix_of(path) in SUFFIXES):
        return None
    # Alone, test_1.txt may be one text of many, and the folder test_1 a label.
    is_lone_part = named["shard"] and not _is_table(path)
    if is_lone_part and not any(_stem(other) == named[1] for other in contents):
        return None
    return SPLIT_ALIASES.get(named[1], named[1])


def _columns_of(path: File, request: ColumnRequest) -> set[str] | None:
    """Return a file's columns, or `None` if it cannot be read."""
    try:
        return set(open_file(path, request).columns)
    except InputError:
        return None


def _read_split(opener: Opener, split: str, others: list[File], request: ColumnRequest) -> Table:
    """Open a split, and check that no other file beside it looks like more of its rows.

    Args:
        others: The data files in the folder that belong to no split.
    """
    table = opener(request)
    for path in others:
        named = MENTIONS_SPLIT.search(_stem(path))
        is_alike = named is not None and SPLIT_ALIASES.get(named[1], named[1]) == split
        if is_alike and _columns_of(path, request) == set(table.columns):
            raise InputError(
                f"{path} could be more of the {split} rows. If it is, give it a name such as "
                f"{split}_2{suffix_of(path)}. If not, move it away, or give the file to use "
                "instead of the folder."
            )
    if others and split == "train":
        names = listing(path.name for path in others)
        logger.warning(f"{table.name}: left out what is beside it and is no split: {names}.")
    return table


def _numbers_in(path: File) -> list[int]:
    """Return the numbers in a file's name, to sort `train_2` before `train_10`."""
    return list(map(int, re.findall(r"\d+", _stem(path))))


def _open_parts(folder: File, split: str, paths: list[File], encoding: str | None) -> Opener:
    """Return an opener that reads one split, such as "train", of `folder` as a single table.

    `paths` are the split's files, or its one subfolder. Raise an error if they conflict, as
    `train.csv` and `train.json` do.
    """
    wholes = list(filter(_is_split, paths))
    if len(wholes) > 1 or (len(paths) > 1 and any(path.is_dir() for path in paths)):
        first, second = (wholes if len(wholes) > 1 else paths)[:2]
        raise InputError(
            f"{folder} has both {first.name} and {second.name}. Keep one, or give the file instead "
            "of the folder."
        )
    if not paths[0].is_dir():
        shards = [Shard(path, {}) for path in sorted(paths, key=_numbers_in)]
        return partial(read_shards, shards, f"{folder} ({split})")
    inner = _unnamed_rows(paths[0], encoding) or {}
    return inner.get("train") or partial(_refuse_folder, paths[0])


def _named_splits(folder: File, contents: list[File], encoding: str | None) -> dict[str, Opener]:
    """Group a folder's `contents` by names such as `train.csv`, and return each split's opener."""
    parts: dict[str, list[File]] = {}
    others: list[File] = []
    wholes = list(filter(_is_split, contents))
    for path in contents:
        split = _split_of(path, wholes)
        if split is None:
            if suffix_of(path) in SUFFIXES and path.is_file():
                others.append(path)
        elif not path.is_dir() or _contents(path):
            parts.setdefault(split, []).append(path)
    return {
        split: partial(_read_split, _open_parts(folder, split, paths, encoding), split, others)
        for split, paths in parts.items()
    }


def _is_shard(shard: Shard) -> bool:
    """Return whether a file is part of a table: named like `part-0`, or under `column=value/`."""
    name = _stem(shard.path)
    is_part = (named := SPLIT_NAME.fullmatch(name)) is not None and named["shard"]
    return bool(shard.cells or is_part or SHARD_NAME.fullmatch(name))


def _holds_mail(folder: File, depth: int = 1) -> bool:
    """Return whether a folder has more mail files than table files, such as CSV.

    So a stray mail hides no table. Mail is counted down to `depth` levels of subfolders.
    """
    tables = sum(map(_is_table, _contents(folder)))
    return count_mail(folder, tables, depth) > tables


def _unnamed_rows(folder: File, encoding: str | None) -> dict[str, Opener] | None:
    """Return openers by split name for a folder with no entry named like `train` or `test`.

    It may hold mail, a table in several files, a file for each text, or a single file. The rows
    count as "train", unless a single JSON file names its splits. Anything else gives `None`.
    """
    if _holds_mail(folder):
        return {"train": partial(read_mail_folder, folder)}
    contents = _contents(folder)
    shards = list(_shards(folder, {}))
    are_shards = any(map(_is_shard, shards)) and all(
        _is_shard(shard) or _is_split(shard.path) for shard in shards
    )
    texts = list(filter(is_text_file, contents))
    if shards and are_shards and len(shards) >= len(texts):
        return {"train": partial(read_shards, shards, str(folder))}
    if has_label_folders(folder) or len(texts) > max(len(shards), 1):
        return {"train": partial(_read_texts, folder)}
    if len(shards) == 1:
        return file_splits(shards[0].path, encoding)
    if len(contents) == 1 and contents[0].is_file():
        is_a_text = texts and isinstance(folder, Path)
        return {
            "train": partial(_read_texts, folder) if is_a_text else partial(open_file, contents[0])
        }
    return None


def _refuse_folder(folder: File, request: ColumnRequest | None = None) -> NoReturn:
    """Raise an error that a folder holds no readable data, and list what it does hold.

    `request` is unused. It lets this function stand in for an opener.
    """
    # A few entries are enough for a message. The limits were set by hand.
    contents = _contents(folder)[:100]
    below = [file for path in contents[:10] if path.is_dir() for file in _contents(path)[:10]]
    files = [path for path in contents + below if path.is_file()]
    if len({suffix_of(path) for path in files}) == 1:
        check_suffix(suffix_of(files[0]), str(files[0]))
    names = listing(path.name for path in contents)
    raise InputError(
        f"{folder} has no train.*, validation.* or test.* file, no shards and no folders of texts "
        f"or mail. It holds: {names or 'nothing'}. Give one file, or name the files that way."
    )


def folder_splits(folder: File, encoding: str | None) -> dict[str, Opener]:
    """Return an opener for each split of a folder. Rows without a split count as `train`."""
    contents = _contents(folder)
    inner = [path for path in contents if path.is_dir()]
    if (folder / "intents").is_dir() and (folder / "agent.json").is_file():
        raise refusal(str(folder), DIALOGFLOW)
    # Folders of texts or mailboxes called `dev` or `test`, among other labels, are no splits.
    has_texts = has_label_folders(folder)
    are_labels = has_texts and not all(map(_is_split, inner))
    has_train = any(_stem(path) == "train" for path in contents)
    if not has_train and 0 < sum(map(_is_split, contents)) < len(contents):
        are_labels = are_labels or _holds_mail(folder, MAIL_DEPTH)
    if (has_train or not are_labels) and (found := _named_splits(folder, contents, encoding)):
        return found
    is_one_label = isinstance(folder, Path) and has_texts
    wraps = len(contents) == 1 and not is_one_label
    for path in inner:  # A zip often holds one folder, and a dataset's repository has `data`.
        is_link = isinstance(path, Path) and path.is_symlink()
        if (
            (wraps or (path.name == "data" and not are_labels))
            and not is_link
            and "=" not in path.name
        ):
            return folder_splits(path, encoding)
    if (unnamed := _unnamed_rows(folder, encoding)) is not None:
        return unnamed
    if _holds_mail(folder, MAIL_DEPTH):
        return {"train": partial(read_mail_folder, folder)}
    _refuse_folder(folder)


def zip_splits(path: Path, encoding: str | None) -> dict[str, Opener]:
    """Return an opener for each split (train, validation or test) in a zip archive, by name.

    Nothing is unpacked: each file is streamed, under the same size limits as a file on disk.
    """
    try:
        return folder_splits(open_zip(path), encoding)
    except READING_ERRORS as error:
        raise InputError(f"{path} is not a whole zip archive: {first_line(error)}") from error
