"""Reporting a mistyped path or column at once, before the seconds that importing torch takes.

The run makes the same checks later, so any that would be costly here is left to it. Under a
launcher all are, since only the main process reads the data.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hf_agn.atomic.outputs import OutputFolder
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.label_list import read_labels
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.readers.files import SUFFIXES, suffix_of
from hf_agn.data.sources import find_splits, pick_split
from hf_agn.options import Data, RunOptions, TrainOptions, sources_of
from hf_agn.training.loop.processes import process_count
from hf_agn.utils.local_paths import is_hub_id


@contextmanager
def _without_log() -> Iterator[None]:
    """Hide our notes and warnings inside the block, since the run will log them again."""
    logger = logging.getLogger("hf_agn")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _local_path(data: Data) -> Path | None:
    """Return the path that `data` names, whether or not it exists, or `None` for a Hub id."""
    if not isinstance(data, str | os.PathLike):
        return None
    path = Path(data).expanduser()
    names_a_file = suffix_of(path) in (*SUFFIXES, ".zip")
    return path if names_a_file or not is_hub_id(data) else None


def _can_be_read_twice(path: Path) -> bool:
    """Return whether `path` is a regular file or a folder, and is or holds no pipe."""
    # On macOS, /dev/stdin shares its position with standard input even when that is a file.
    if str(path) == "-" or path.is_relative_to("/dev"):
        return False
    if path.is_dir():
        return not any(entry.is_fifo() for entry in path.iterdir())
    return path.is_file()


def check_paths(options: RunOptions) -> None:
    """Raise an `InputError` if the output is unusable, or the data of a split is missing."""
    if process_count() > 1:
        return
    OutputFolder(options.output, options.overwrite, sources_of(options))
    with _without_log():
        for data in (options.data, options.validation, options.test):
            if _local_path(data) is not None:
                find_splits(data, options.encoding)


def check_columns(options: TrainOptions) -> None:
    """Raise an `InputError` if the training data lacks a named column, or none can be chosen.

    It opens the table as the run does, and does not go through the rows. Pipes and Hub data sets
    are not checked.
    """
    if options.labels is not None:  # They decide how the rows are read.
        with _without_log():
            read_labels(options.labels, options.encoding)
        return
    path = _local_path(options.data)
    if process_count() > 1 or path is None or not _can_be_read_twice(path):
        return
    with _without_log():
        opener = pick_split(find_splits(options.data, options.encoding), "train")
        LabelledRows(opener, ColumnRequest.from_options(options), keep_empty_texts=False)
