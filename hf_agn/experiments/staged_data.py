"""Reading each data set of a study once, before any run, into plain files that the runs share."""

import hashlib
import itertools
import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from hf_agn.data.columns import ColumnRequest, NoLabelsError
from hf_agn.data.folders import SPLITS
from hf_agn.data.identity import text_identity
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.labels import label_key
from hf_agn.data.readers.files import SUFFIXES, suffix_of
from hf_agn.data.sources import find_splits, pick_split
from hf_agn.data.splits import assign_folds, find_units
from hf_agn.data.stored_rows import GROUP, PAIR
from hf_agn.data.writers.files import json_line
from hf_agn.errors import InputError
from hf_agn.experiments.plan import Run
from hf_agn.experiments.study import StudyData
from hf_agn.task import Columns, halves, names_in

logger = logging.getLogger(__name__)


@dataclass
class StagedData:
    """JSON Lines of `text` and `label` for each split, and a digest that tells if they changed."""

    files: dict[str, Path]
    digest: str
    request: ColumnRequest  # how to read them


def locate(name: str, data_set: StudyData, folder: Path | None) -> str:
    """Return where a data set is: in the user's `folder` if it is there, or else at its source."""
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


def _column_request(data_set: StudyData, is_source: bool) -> ColumnRequest:
    """Return which text and label columns to read from one of a study's data sets.

    The columns that the study names are required if `is_source`, which means that the data comes
    from where the study says. A user's copy may have others, so there they are only preferred.
    """
    named = ColumnRequest.from_options(data_set)
    if is_source or len(named.label) > 1:
        return named
    usual = Columns(text=tuple(named.text), label=next(iter(named.label), None))
    return replace(named, text=(), label=(), usual=usual)


def _json_lines(rows: LabelledRows, renamed: dict[str, str]) -> Iterator[bytes]:
    """Yield each row as a line of JSON, with its labels mapped through `renamed`."""
    for text, label in rows:
        names = [renamed.get(name, name) for name in names_in(label)]
        row: dict[str, object] = dict(zip(("text", PAIR), halves(text), strict=False))
        row["label"] = rows.kind.label(names)
        if rows.group_column is not None:
            row[GROUP] = str(rows.groups[-1] or "")
        yield f"{json_line(row)}\n".encode()


def stage(name: str, data_set: StudyData, folder: Path | None, target: Path) -> StagedData:
    """Find a data set, and write each of its splits as JSON Lines.

    Args:
        name: The data set's name in the study.
        data_set: What the study says of its source and columns.
        folder: The user's folder of data sets.
        target: The folder to create and write into.
    """
    location = locate(name, data_set, folder)
    splits = find_splits(location)
    request = _column_request(data_set, data_set.source in (None, location))
    train = LabelledRows(pick_split(splits, "train"), request, keep_empty_texts=False)
    target.mkdir()
    files = {}
    digest = hashlib.blake2b(digest_size=6)
    for split in (split for split in SPLITS if split in splits):
        path = target / f"{split}.jsonl"
        try:
            rows = train
            if split != "train":
                like_train = train.request_for_more(list(train.spellings))
                rows = LabelledRows(splits[split], like_train, keep_empty_texts=True)
            with path.open("wb") as file:
                for line in _json_lines(rows, data_set.rename_labels):
                    file.write(line)
                    digest.update(split.encode() + line)
        except NoLabelsError:
            if split != "test":
                raise
            logger.warning(f"The test rows of {name} have no labels, and are not used.")
        else:
            files[split] = path
    staged = ColumnRequest(
        pair=PAIR if train.texts.second else None, group=GROUP if train.group_column else None
    )
    return StagedData(files, digest.hexdigest(), staged)


def files_for(run: Run, data: StagedData, scratch: Path) -> dict[str, Path]:
    """Return a run's file for each split. A run on validation rows gets no test file.

    With k-fold cross-validation, all splits are joined and written again into `scratch`, with the
    run's fold as the test rows.
    """
    files = data.files
    if run.k_fold is not None:
        lines = [line for path in files.values() for line in path.read_bytes().splitlines(True)]
        rows = list(map(json.loads, lines))
        texts = ((row["text"], row[PAIR]) if PAIR in row else row["text"] for row in rows)
        groups = [int(row.get(GROUP) or 0) for row in rows]
        labels = [list(map(label_key, names_in(row["label"]))) for row in rows]
        folds = assign_folds(
            find_units(list(map(text_identity, texts)), groups), labels, run.k_fold
        )
        files = {"train": scratch / "train.jsonl", "test": scratch / "test.jsonl"}
        for split, path in files.items():
            inside = (folds == run.fold) == (split == "test")
            path.write_bytes(b"".join(itertools.compress(lines, inside)))
    return {split: path for split, path in files.items() if split != "test" or run.split == "test"}
