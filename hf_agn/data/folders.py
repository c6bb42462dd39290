"""Finding the splits in a folder or a zip: files, shards, or folders of texts."""

import itertools
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from hf_agn.data.columns import ColumnRequest, Opener
from hf_agn.data.readers.decoding import READING_ERRORS, File
from hf_agn.data.readers.files import READERS, SUFFIXES, open_file, suffix_of
from hf_agn.data.readers.json_rows import keys_of_splits, read_json_file
from hf_agn.data.readers.plain_texts import (
    entries_of,
    has_label_folders,
    is_text_file,
    read_text_folder,
)
from hf_agn.data.table import Cells, NoRowsError, Record, Table
from hf_agn.errors import InputError, first_line, listing

SPLITS = ("train", "validation", "test")
SPLIT_ALIASES = {"dev": "validation", "val": "validation", "valid": "validation"}
SPLIT_NAME = re.compile(rf"({'|'.join([*SPLITS, *SPLIT_ALIASES])})(?P<shard>[-_]\d{{3}}.*)?")
SHARD_NAME = re.compile(r"(\w+[-_.])?\d{3,}([-_.].*)?|part[-_.]\d.*")
# What `save_to_disk` writes beside the rows.
DESCRIPTIONS = re.compile(r"(dataset_dict|dataset_infos?|state)\.json|cache-.*\.arrow")


class Shard(NamedTuple):
    path: File
    cells: Cells  # the columns that Spark writes as folders, such as `label=spam`


def _stem(path: File) -> str:
    return path.name.lower().removesuffix(".gz").removesuffix(suffix_of(path))


def _contents(folder: File) -> list[File]:
    return [path for path in entries_of(folder) if not DESCRIPTIONS.fullmatch(path.name)]


def _is_table(path: File) -> bool:
    return suffix_of(path) in READERS and path.is_file()


def _shards(folder: File, cells: Cells) -> Iterator[Shard]:
    for path in _contents(folder):
        column, equals, value = map(unquote, path.name.partition("="))
        if equals and path.is_dir():
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
            yield from _shards(path, cells | {column: cell})
        elif _is_table(path):
            yield Shard(path, cells)


def read_shards(shards: list[Shard], name: str, request: ColumnRequest) -> Table:
    """One table, whose rows are numbered through. Spark also writes shards without rows."""

    def tables() -> Iterator[tuple[Table, Cells]]:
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
    return read_text_folder(folder, request.encoding)


def file_splits(path: File, encoding: str | None) -> dict[str, Opener]:
    """A JSON object may hold several. Any other file counts as `train`."""
    if suffix_of(path) == ".json" and path.is_file():
        keys = keys_of_splits(path, encoding, [*SPLITS, *SPLIT_ALIASES])
        named = {SPLIT_ALIASES.get(key.lower(), key.lower()): key for key in keys}
        if named:
            return {split: partial(read_json_file, path, key=key) for split, key in named.items()}
    return {"train": partial(open_file, path)}


def _named_splits(folder: File, contents: list[File], encoding: str | None) -> dict[str, Opener]:
    parts: dict[str, list[File]] = {}
    for path in contents:
        named = SPLIT_NAME.fullmatch(path.name.lower() if path.is_dir() else _stem(path))
        is_shard = named and named["shard"] and not _is_table(path)
        if named and not is_shard and (path.is_dir() or suffix_of(path) in SUFFIXES):
            parts.setdefault(SPLIT_ALIASES.get(named[1], named[1]), []).append(path)
    found: dict[str, Opener] = {}
    for split, paths in parts.items():
        if len(paths) > 1 and not all(_is_table(p) and re.search(r"\d", p.name) for p in paths):
            raise InputError(
                f"{folder} has both {paths[0].name} and {paths[1].name}. Keep one, or give the "
                "file instead of the folder."
            )
        if not paths[0].is_dir():
            shards = [Shard(path, {}) for path in paths]
            found[split] = partial(read_shards, shards, f"{folder} ({split})")
        elif (inner := _unnamed_rows(paths[0], encoding)) is not None:
            found[split] = inner["train"]
    return found


def _unnamed_rows(folder: File, encoding: str | None) -> dict[str, Opener] | None:
    contents, shards = _contents(folder), list(_shards(folder, {}))
    are_shards = all(shard.cells or SHARD_NAME.fullmatch(_stem(shard.path)) for shard in shards)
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


def folder_splits(folder: File, encoding: str | None) -> dict[str, Opener]:
    contents = _contents(folder)
    inner = [path for path in contents if path.is_dir()]
    # Folders of texts called `dev` or `test`, among other labels, are no splits.
    are_labels = has_label_folders(folder) and not all(
        SPLIT_NAME.fullmatch(p.name.lower()) for p in inner
    )
    has_train = any(_stem(path) == "train" for path in contents)
    if (has_train or not are_labels) and (found := _named_splits(folder, contents, encoding)):
        return found
    wraps = len(contents) == 1 and not (isinstance(folder, Path) and has_label_folders(folder))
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
    names = listing(path.name for path in contents[:100])
    raise InputError(
        f"{folder} has no train.*, validation.* or test.* file, no shards and no folders of texts. "
        f"It holds: {names or 'nothing'}. Give one file, or name the files that way."
    )


def zip_splits(path: Path, encoding: str | None) -> dict[str, Opener]:
    """Nothing is unpacked: each file streams, under the usual limits."""
    try:
        return folder_splits(zipfile.Path(path), encoding)
    except READING_ERRORS as error:
        raise InputError(f"{path} is not a whole zip archive: {first_line(error)}") from error
