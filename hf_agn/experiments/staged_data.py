"""Reading each data set of a study once, before any run, into plain files that the runs share."""

import hashlib
import json
import logging
from dataclasses import dataclass
from pathlib import Path

from hf_agn.errors import InputError
from hf_agn.experiments.plan import Run
from hf_agn.experiments.study import DataSet
from hf_agn.preparation.splits import assign_folds
from hf_agn.tables.columns import ColumnRequest, NoLabelsError
from hf_agn.tables.files import SUFFIXES, suffix_of
from hf_agn.tables.labelled import LabelledRows, text_identity
from hf_agn.tables.labels import label_key
from hf_agn.tables.sources import SPLITS, find_splits, pick_split
from hf_agn.tables.writing import json_line

logger = logging.getLogger(__name__)


@dataclass
class StagedData:
    """JSON Lines of `text` and `label` for each split, and a digest that tells if they changed."""

    files: dict[str, Path]
    digest: str


def locate(name: str, data_set: DataSet, folder: Path | None) -> str:
    """The user's folder wins over the recipe's source."""
    if folder is not None:
        for path in sorted(folder.iterdir()):
            stem = path.name.removesuffix(".gz").rpartition(".")[0]
            if path.name == name or (stem == name and suffix_of(path) in SUFFIXES):
                return str(path)
    if data_set.source is None:
        where = "No --data folder was given" if folder is None else f"{folder} does not have it"
        raise InputError(
            f'The data set "{name}" cannot be found. {where}, and the recipe names no source for '
            f"it. Give a folder that holds {name}/train.* or a file such as {name}.csv."
        )
    return data_set.source


def stage(name: str, data_set: DataSet, folder: Path | None, target: Path) -> StagedData:
    location = locate(name, data_set, folder)
    splits = find_splits(location)
    pick_split(splits, "train")
    # The recipe's columns and names describe its source; the user's copy may have others.
    request = ColumnRequest(data_set.text_column or (), data_set.label_column)
    if data_set.source not in (None, location):
        request = ColumnRequest(usual_text=request.text, usual_label=request.label)
    target.mkdir()
    files, digest = {}, hashlib.blake2b(digest_size=6)
    for split in (split for split in SPLITS if split in splits):
        path = target / f"{split}.jsonl"
        try:
            with path.open("wb") as file:
                for text, label in LabelledRows(splits[split], request, split != "train"):
                    row = {"text": text, "label": data_set.rename_labels.get(label, label)}
                    file.write(line := f"{json_line(row)}\n".encode())
                    digest.update(split.encode() + line)
        except NoLabelsError:
            if split != "test":
                raise
            logger.warning(f"The test rows of {name} have no labels, and are not used.")
        else:
            files[split] = path
    return StagedData(files, digest.hexdigest())


def files_for(run: Run, data: StagedData, scratch: Path) -> dict[str, Path]:
    """The given splits, or with k-fold all rows joined and one fold set aside as the test rows."""
    files = data.files
    if run.k_fold is not None:
        lines = [line for path in files.values() for line in path.read_bytes().splitlines(True)]
        rows = list(map(json.loads, lines))
        identities = [text_identity(row["text"]) for row in rows]
        folds = assign_folds(identities, [label_key(row["label"]) for row in rows], run.k_fold)
        files = {"train": scratch / "train.jsonl", "test": scratch / "test.jsonl"}
        for split, path in files.items():
            inside = (folds == run.fold) == (split == "test")
            path.write_bytes(b"".join(ln for ln, kept in zip(lines, inside, strict=True) if kept))
    return {split: path for split, path in files.items() if split != "test" or run.split == "test"}
