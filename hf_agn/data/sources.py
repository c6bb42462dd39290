"""Finding the splits of a file, a folder, a Hub dataset, or data in memory."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hf_agn.data.adapters import adapted
from hf_agn.data.columns import ColumnRequest, Opener
from hf_agn.data.folders import (
    SPLIT_ALIASES,
    SPLITS,
    Shard,
    file_splits,
    folder_splits,
    read_shards,
    zip_splits,
)
from hf_agn.data.frames import is_frame, open_rows
from hf_agn.data.readers.dialects import given_dialect
from hf_agn.data.readers.files import SUFFIXES, suffix_of
from hf_agn.data.readers.unsupported import UNSUPPORTED_SUFFIXES
from hf_agn.data.table import Table
from hf_agn.errors import InputError, first_line, listing
from hf_agn.options import Data
from hf_agn.utils.local_paths import HUB_ID, is_hub_id, why_not_on_the_hub


def _open_in_memory(rows: object, name: str, request: ColumnRequest) -> Table:
    """Open a frame or an iterable of records as a table called `name`.

    `request` is unused. It lets this function stand in for an opener.
    """
    return open_rows(rows, name)


def _in_memory_splits(data: Any, name: str) -> dict[str, Opener]:
    """Return an opener by split name for data in memory, which messages call `name`.

    A dict such as `{"train": ..., "test": ...}` gives its splits. One frame or iterable is "train".
    """
    if isinstance(data, Mapping) and data:
        are_splits = all(SPLIT_ALIASES.get(key, key) in SPLITS for key in data)
        if are_splits or all(map(is_frame, data.values())):
            return {
                SPLIT_ALIASES.get(split, str(split)): partial(
                    _open_in_memory, rows, f"{name} ({split})"
                )
                for split, rows in data.items()
            }
    is_series = isinstance(data, Iterable) and not isinstance(data, bytes | Mapping)
    if not (is_frame(data) or is_series) or hasattr(data, "readline"):
        raise InputError(
            f"The data is a {type(data).__name__}. Give a path, a Hub id, a DataFrame, a Dataset "
            "or a list of records."
        )
    return {"train": partial(_open_in_memory, data, name)}


def _hub_splits(data: str, repo: str, configuration: str | None) -> dict[str, Opener]:
    """Download a Hub dataset, and return an opener for each split.

    Plain CSV goes through our own reader, since that of `datasets` reads `NA` as missing.

    Args:
        data: The id as the user wrote it, for messages.
        repo: The repository in that id.
        configuration: The configuration in that id, if any.
    """
    from datasets import load_dataset, load_dataset_builder
    from huggingface_hub import HfFileSystem, hf_hub_download

    def shard(url: str) -> Shard:
        """Download one of a Hub dataset's files."""
        file: Any = HfFileSystem().resolve_path(url)
        path = hf_hub_download(repo, file.path_in_repo, repo_type="dataset", revision=file.revision)
        return Shard(Path(path), {})

    try:
        builder = load_dataset_builder(repo, configuration)
        if builder.name != "csv":
            return _in_memory_splits(load_dataset(repo, configuration), data)
        files = builder.config.data_files
        is_plain = all(suffix_of(Path(url)) in SUFFIXES for urls in files.values() for url in urls)
        if builder.info.features or builder.config.column_names or not is_plain:
            only_blanks = {"keep_default_na": False, "na_values": [""]}
            return _in_memory_splits(load_dataset(repo, configuration, **only_blanks), data)
        return {
            SPLIT_ALIASES.get(split, str(split)): partial(
                read_shards, list(map(shard, urls)), f"{data} ({split})"
            )
            for split, urls in files.items()
        }
    except Exception as error:  # The Hub client, its HTTP library and each builder have their own.
        raise InputError(
            f"There is no file or folder at {data}, and it could not be loaded from the Hugging "
            f"Face Hub: {first_line(error)}\nCheck the path or the id. A dataset with several "
            "configurations is written owner/name:configuration."
        ) from error


def _splits(data: Data, encoding: str | None) -> dict[str, Opener]:
    """Return an opener by split name for a file, a folder, a zip, a Hub id or data in memory.

    The tables come as they are stored: a labelling tool's export is not yet converted.
    """
    if not isinstance(data, str | os.PathLike):
        return _in_memory_splits(data, "the data")
    path = Path(data).expanduser()
    if path.is_dir():
        return folder_splits(path, encoding)
    names_a_file = suffix_of(path) in (*SUFFIXES, *UNSUPPORTED_SUFFIXES, ".xls", ".zip")
    if is_hub_id(data) and not names_a_file and (hub_id := HUB_ID.fullmatch(str(data))):
        return _hub_splits(str(data), hub_id["repo"], hub_id["configuration"])
    if not path.exists() and str(path) != "-":
        raise InputError(
            f"There is no file or folder at {path}. Check the path. {why_not_on_the_hub(data)}"
        )
    return zip_splits(path, encoding) if suffix_of(path) == ".zip" else file_splits(path, encoding)


def _open_adapted(opener: Opener, request: ColumnRequest) -> Table:
    """Open a table, and apply the adapter that fits it, if any does."""
    given_dialect(request)  # A wrong --separator or --quote is a mistake, whatever the format.
    return adapted(opener(request), request)


def find_splits(data: Data, encoding: str | None = None) -> dict[str, Opener]:
    """Return an opener for each split (train, validation, test) of the data, by split name.

    The data is a file, a folder, a zip, a Hub id or rows in memory. A single table counts as
    `train`. A labelling tool's export is converted when it is opened.
    """
    return {
        split: partial(_open_adapted, opener) for split, opener in _splits(data, encoding).items()
    }


def pick_split(splits: Mapping[str, Opener], *preferred: str) -> Opener:
    """Return the opener of the first `preferred` split that exists, or raise an error."""
    for split in preferred:
        if (name := SPLIT_ALIASES.get(split, split)) in splits:
            return splits[name]
    raise InputError(
        f'The data has no "{preferred[0]}" split. It has: {listing(splits)}. Give the file to use.'
    )


def open_texts(data: Data, request: ColumnRequest, *preferred: str) -> Table:
    """Open one split of the data as a table of texts, which needs no label column.

    A file with neither JSON nor a header is read as one text per line.

    Args:
        preferred: The splits to try first. If none is given, the data must have only one.
    """
    splits = find_splits(data, request.encoding)
    if len(splits) > 1 and not preferred:
        raise InputError(f"The data has several splits: {listing(splits)}. Give the file to use.")
    return pick_split(splits, *preferred, *splits)(replace(request, texts_only=True))
