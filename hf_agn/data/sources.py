"""Finding the splits of a file, a folder, a Hub dataset or a `datasets` object."""

import itertools
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hf_agn.data.columns import ColumnRequest
from hf_agn.data.readers.files import SUFFIXES, open_file, suffix_of
from hf_agn.data.readers.plain_texts import has_label_folders
from hf_agn.data.table import Table
from hf_agn.errors import InputError, first_line, listing
from hf_agn.local_paths import HUB_ID
from hf_agn.options import Data

if TYPE_CHECKING:
    from datasets import Dataset

Opener = Callable[[ColumnRequest], Table]

SPLIT_ALIASES = {"dev": "validation", "val": "validation", "valid": "validation"}
SPLITS = ("train", "validation", "test")


def _open_dataset(dataset: "Dataset", name: str, request: ColumnRequest) -> Table:
    from hf_agn.data.readers.parquet import ROWS_PER_BATCH, arrow_records, class_names

    batches = dataset.with_format("arrow").iter(ROWS_PER_BATCH)
    names = class_names(dataset.features.to_dict())
    table = Table.from_records(name, arrow_records(batches, names), unit="row")
    table.class_names = names
    return table


def _dataset_splits(datasets: Mapping[str, "Dataset"], name: str) -> dict[str, Opener]:
    return {
        SPLIT_ALIASES.get(split, str(split)): partial(_open_dataset, rows, f"{name} ({split})")
        for split, rows in datasets.items()
    }


def _hub_splits(data: str, repo: str, configuration: str | None) -> dict[str, Opener]:
    from datasets import load_dataset

    try:
        return _dataset_splits(load_dataset(repo, configuration), data)
    except Exception as error:  # The Hub client, its HTTP library and each builder have their own.
        raise InputError(
            f"There is no file or folder at {data}, and it could not be loaded from the Hugging "
            f"Face Hub: {first_line(error)}\nCheck the path or the id. A dataset with several "
            "configurations is written owner/name:configuration."
        ) from error


def _folder_splits(folder: Path) -> dict[str, Opener]:
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        stem = path.name.lower().removesuffix(".gz").removesuffix(suffix_of(path))
        split = SPLIT_ALIASES.get(stem, stem)
        if split in SPLITS and (
            has_label_folders(path) if path.is_dir() else suffix_of(path) in SUFFIXES
        ):
            if split in files:
                raise InputError(
                    f"{folder} has both {files[split].name} and {path.name}. Keep one, or give "
                    "the file instead of the folder."
                )
            files[split] = path
    if not files and has_label_folders(folder):
        files["train"] = folder
    if not files:
        names = listing(path.name for path in itertools.islice(folder.iterdir(), 100))
        raise InputError(
            f"{folder} has no train.*, validation.* or test.* file, and no folders of .txt files. "
            f"It holds: {names or 'nothing'}. Give a file, or name the files that way."
        )
    return {split: partial(open_file, path) for split, path in files.items()}


def find_splits(data: Data) -> dict[str, Opener]:
    """A way to open each split. A single file or `Dataset` counts as `train`."""
    if not isinstance(data, str | os.PathLike):
        splits = data if isinstance(data, Mapping) else {"train": data}
        if not all(hasattr(rows, "features") for rows in splits.values()):
            raise InputError(
                f"The data is a {type(data).__name__}. Give a path, a Hub id or a datasets.Dataset."
            )
        return _dataset_splits(splits, "the dataset")
    path = Path(data).expanduser()
    if path.is_dir():
        return _folder_splits(path)
    hub_id = HUB_ID.fullmatch(data) if isinstance(data, str) else None
    names_a_file = suffix_of(path) in (*SUFFIXES, ".xls") or path.parent.is_dir()
    if hub_id and not names_a_file:
        return _hub_splits(str(data), hub_id["repo"], hub_id["configuration"])
    if not path.exists() and str(path) != "-":
        raise InputError(
            f"There is no file or folder at {path}. Check the path. A dataset on the Hugging Face "
            "Hub is written owner/name."
        )
    return {"train": partial(open_file, path)}


def pick_split(splits: Mapping[str, Opener], *preferred: str) -> Opener:
    """The first of the preferred splits that exists."""
    for split in preferred:
        if (name := SPLIT_ALIASES.get(split, split)) in splits:
            return splits[name]
    raise InputError(
        f'The data has no "{preferred[0]}" split. It has: {listing(splits)}. Give the file to use.'
    )
