"""Reading the texts that come without labels."""

import logging
from collections.abc import Iterator

from hf_agn.data.columns import ColumnRequest, choose_texts
from hf_agn.data.identity import text_identity
from hf_agn.data.sources import open_texts
from hf_agn.data.stored_rows import read_rows
from hf_agn.options import DistillOptions, TrainOptions
from hf_agn.task import Task, Text, is_empty
from hf_agn.training.corpus import Corpus

logger = logging.getLogger(__name__)


def _texts(options: TrainOptions | DistillOptions, task: Task) -> Iterator[Text]:
    """Yield the texts of the data that `--unlabelled` names, except for blank ones."""
    request = ColumnRequest(
        encoding=options.encoding,
        separator=options.separator,
        quote=options.quote,
        no_header=options.no_header,
    ).for_task(task)
    table = open_texts(options.unlabelled, request, "train")
    columns = choose_texts(table, request)
    texts = (columns.read(table, record) for record in table.records)
    yield from (text for text in texts if not is_empty(text))


def unlabelled_texts(
    options: TrainOptions | DistillOptions, corpus: Corpus
) -> Iterator[tuple[int, Text]]:
    """Yield each unlabelled text's hash and the text, except for copies of a labelled one.

    A validation or test text must not be trained on, even without its label.
    """
    if options.unlabelled is None:
        return
    splits = filter(None, (corpus.train, corpus.validation, corpus.test))
    taken = {text_identity(text) for rows in splits for text, _ in read_rows(rows)}
    copies = set()
    for text in _texts(options, corpus.task):
        if (identity := text_identity(text)) in taken:
            copies.add(identity)
        else:
            yield identity, text
    if copies:
        logger.warning(
            f"{len(copies):,} of the unlabelled texts are also training, validation or test rows, "
            "and are left out."
        )


def sample_unlabelled(
    options: TrainOptions | DistillOptions, corpus: Corpus, most: int
) -> list[Text]:
    """Return up to `most` distinct unlabelled texts.

    They are those with the lowest hashes: a fair sample, whatever the file's order.
    """
    kept: dict[int, Text] = {}
    for identity, text in unlabelled_texts(options, corpus):
        kept.setdefault(identity, text)
        if len(kept) >= 2 * most:
            kept = dict(sorted(kept.items())[:most])
    return [text for _, text in sorted(kept.items())[:most]]
