"""Reading the texts that come without labels."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from hf_agn.data.cells import cell_text
from hf_agn.data.columns import (
    ColumnRequest,
    choose_group_column,
    choose_texts,
    log_inferred_columns,
)
from hf_agn.data.identity import fingerprint, text_identity
from hf_agn.data.labels import label_key
from hf_agn.data.sheet_sources import decided_texts, find_sheets
from hf_agn.data.sources import open_texts
from hf_agn.data.stored_rows import read_rows
from hf_agn.errors import InputError
from hf_agn.options import DistillOptions, TrainOptions
from hf_agn.task import Task, Text, is_empty
from hf_agn.training.corpus import Corpus

logger = logging.getLogger(__name__)

# A text, and the hash of its group, if it has one.
Grouped = tuple[Text, int | None]


class UnlabelledTexts:
    """The opened data of `--unlabelled`, which can be read once.

    Args:
        options: The command's options.
        task: The labelled rows' task, whose columns are looked for. With `None`, the options name
            this data's own columns.
    """

    def __init__(self, options: TrainOptions | DistillOptions, task: Task | None) -> None:
        request = replace(ColumnRequest.from_options(options), features=(), noted=None)
        if task is not None:
            request = replace(request, text=(), pair=None, label=(), group=None).for_task(task)
        self.options = options
        self.table = open_texts(options.unlabelled, request, "train")
        self.columns = choose_texts(self.table, request)
        self.group_column = None
        if task is None:
            self.group_column = choose_group_column(self.table, request)
            log_inferred_columns(self.table, request, self.columns)

    def _texts(self) -> Iterator[Grouped]:
        """Yield each text that is not blank, with its group's hash."""
        for record in self.table.records:
            if not is_empty(text := self.columns.read(self.table, record)):
                group = label_key(cell_text(record.cells.get(self.group_column or "")))
                yield text, fingerprint(group) if group else None

    def new_texts(self, corpus: Corpus) -> Iterator[tuple[int, Grouped]]:
        """Yield each text's hash and the text, except for labelled ones and those in a decision.

        A validation or test text must not be trained on, even without its label.
        """
        splits = filter(None, (corpus.train, corpus.validation, corpus.test))
        taken = {text_identity(text) for rows in splits for text, _ in read_rows(rows)}
        decided = decided_texts(find_sheets(self.options.corrections))
        copies = set()
        for text, group in self._texts():
            identity = text_identity(text)
            if identity in taken and identity not in decided:
                copies.add(identity)
            elif identity not in decided:
                yield identity, (text, group)
        if copies:
            logger.warning(
                f"{len(copies):,} of the unlabelled texts are also training, validation or test "
                "rows, and are left out."
            )

    def sample(self, corpus: Corpus, most: int) -> list[Grouped]:
        """Return up to `most` distinct new texts. Raise an `InputError` if there are none.

        They are those with the lowest hashes, in that order: a fair sample, whatever the file's.
        """
        kept: dict[int, Grouped] = {}
        for identity, row in self.new_texts(corpus):
            kept.setdefault(identity, row)
            if len(kept) >= 2 * most:
                kept = dict(sorted(kept.items())[:most])
        if not kept and (corpus.train or corpus.held_out()):
            raise InputError(
                "--unlabelled has no texts besides the labelled ones. Give other texts."
            )
        if not kept:
            raise InputError(
                f"{self.table.name} has no texts in {self.columns}. Give an inbox that has some, "
                "or choose another column with --text-column."
            )
        return [row for _, row in sorted(kept.items())[:most]]
