"""Reading the texts that come without labels."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from hf_agn.data.columns import ColumnRequest, choose_texts
from hf_agn.data.identity import text_identity
from hf_agn.data.readers.files import open_file
from hf_agn.data.sources import find_splits, pick_split
from hf_agn.data.stored_rows import read_rows
from hf_agn.options import Data
from hf_agn.task import Task, Text, halves
from hf_agn.training.corpus import Corpus

logger = logging.getLogger(__name__)


def _texts(data: "Data", task: Task) -> Iterator[Text]:
    request = ColumnRequest().for_task(task)
    if isinstance(data, str | os.PathLike) and (path := Path(data).expanduser()).is_file():
        table = open_file(path, request, plain_lines=True)
    else:
        table = pick_split(find_splits(data), "train")(request)
    columns = choose_texts(table, request)
    texts = (columns.read(table, record) for record in table.records)
    yield from (text for text in texts if any(half.strip() for half in halves(text)))


def unlabelled_texts(data: "Data | None", corpus: Corpus) -> Iterator[tuple[int, Text]]:
    """Each text with its identity, except the copies of a labelled one.

    A validation or test text must not be trained on, even without its label.
    """
    if data is None:
        return
    splits = filter(None, (corpus.train, corpus.validation, corpus.test))
    taken = {text_identity(text) for rows in splits for text, _ in read_rows(rows)}
    copies = set()
    for text in _texts(data, corpus.task):
        if (identity := text_identity(text)) in taken:
            copies.add(identity)
        else:
            yield identity, text
    if copies:
        logger.warning(
            f"{len(copies):,} of the unlabelled texts are also training, validation or test rows, "
            "and are left out."
        )


def sample_unlabelled(data: "Data | None", corpus: Corpus, most: int) -> list[Text]:
    """The different texts with the lowest hashes: a fair sample, whatever the file's order."""
    kept: dict[int, Text] = {}
    for identity, text in unlabelled_texts(data, corpus):
        kept.setdefault(identity, text)
        if len(kept) >= 2 * most:
            kept = dict(sorted(kept.items())[:most])
    return [text for _, text in sorted(kept.items())[:most]]
