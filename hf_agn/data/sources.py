"""Finding the splits of a file, a folder, a Hub dataset, or what a program holds."""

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
from hf_agn.data.readers.unsupported import BY_SUFFIX
from hf_agn.data.table import Table
from hf_agn.errors import InputError, first_line, listing
from hf_agn.options import Data
from hf_agn.utils.local_paths import HUB_ID, is_hub_id, why_not_on_the_hub


def _open_held(rows: object, name: str, request: ColumnRequest) -> Table:
    return open_rows(rows, name)


def _held_splits(data: Any, name: str) -> dict[str, Opener]:
    if isinstance(data, Mapping) and data:
        are_splits = all(SPLIT_ALIASES.get(key, key) in SPLITS for key in data)
        if are_splits or all(map(is_frame, data.values())):
            return {
                SPLIT_ALIASES.get(split, str(split)): partial(_open_held, rows, f"{name} ({split})")
                for split, rows in data.items()
            }
    is_series = isinstance(data, Iterable) and not isinstance(data, bytes | Mapping)
    if not (is_frame(data) or is_series) or hasattr(data, "readline"):
        raise InputError(
            f"The data is a {type(data).__name__}. Give a path, a Hub id, a DataFrame, a Dataset "
            "or a list of records."
        )
    return {"train": partial(_open_held, data, name)}


def _hub_splits(data: str, repo: str, configuration: str | None) -> dict[str, Opener]:
    """CSV goes through our own reader, since that of `datasets` turns `NA` into nothing."""
    from datasets import load_dataset, load_dataset_builder
    from huggingface_hub import HfFileSystem, hf_hub_download

    def shard(url: str) -> Shard:
        file: Any = HfFileSystem().resolve_path(url)
        name, revision = file.path_in_repo, file.revision
        return Shard(Path(hf_hub_download(repo, name, repo_type="dataset", revision=revision)), {})

    try:
        builder = load_dataset_builder(repo, configuration)
        if builder.name != "csv":
            return _held_splits(load_dataset(repo, configuration), data)
        files = builder.config.data_files
        is_plain = all(suffix_of(Path(url)) in SUFFIXES for urls in files.values() for url in urls)
        if builder.info.features or builder.config.column_names or not is_plain:
            only_blanks = {"keep_default_na": False, "na_values": [""]}
            return _held_splits(load_dataset(repo, configuration, **only_blanks), data)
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
    if not isinstance(data, str | os.PathLike):
        return _held_splits(data, "the data")
    path = Path(data).expanduser()
    if path.is_dir():
        return folder_splits(path, encoding)
    names_a_file = suffix_of(path) in (*SUFFIXES, *BY_SUFFIX, ".xls", ".zip")
    if is_hub_id(data) and not names_a_file and (hub_id := HUB_ID.fullmatch(str(data))):
        return _hub_splits(str(data), hub_id["repo"], hub_id["configuration"])
    if not path.exists() and str(path) != "-":
        raise InputError(
            f"There is no file or folder at {path}. Check the path. {why_not_on_the_hub(data)}"
        )
    return zip_splits(path, encoding) if suffix_of(path) == ".zip" else file_splits(path, encoding)


def _open_adapted(opener: Opener, request: ColumnRequest) -> Table:
    given_dialect(request)  # A wrong --separator or --quote is a mistake, whatever the format.
    return adapted(opener(request), request)


def find_splits(data: Data, encoding: str | None = None) -> dict[str, Opener]:
    """A way to open each split. A single file or frame counts as `train`."""
    return {split: partial(_open_adapted, way) for split, way in _splits(data, encoding).items()}


def pick_split(splits: Mapping[str, Opener], *preferred: str) -> Opener:
    """The first of the preferred splits that exists."""
    for split in preferred:
        if (name := SPLIT_ALIASES.get(split, split)) in splits:
            return splits[name]
    raise InputError(
        f'The data has no "{preferred[0]}" split. It has: {listing(splits)}. Give the file to use.'
    )


def open_texts(data: Data, request: ColumnRequest, *preferred: str) -> Table:
    """Rows whose labels are not wanted. A file with neither JSON nor a header has a text a line."""
    splits = find_splits(data, request.encoding)
    if len(splits) > 1 and not preferred:
        raise InputError(f"The data has several splits: {listing(splits)}. Give the file to use.")
    return pick_split(splits, *preferred, *splits)(replace(request, texts_only=True))
