"""The scorer for a student's table. It gives what the export's graph gives, many times as fast."""

import functools
from typing import cast

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from hf_agn.errors import first_line
from hf_agn.inference.backends.compiled import loops
from hf_agn.inference.backends.compiled.word_pieces import WordPieces, is_like_bert
from hf_agn.inference.backends.onnx import ExportScorer, OnnxScorer
from hf_agn.inference.backends.packed_tokens import BYTES_PER_ID
from hf_agn.inference.backends.term_table import TermTable
from hf_agn.inference.manifest import TERM_TABLE, ExportFiles, damaged
from hf_agn.task import Answers, Text


class TableScorer(ExportScorer):
    """A scorer that adds up rows of a student's `TermTable` in compiled loops."""

    is_instant = True

    def __init__(self, files: ExportFiles) -> None:
        super().__init__(files)
        try:
            table = TermTable(**load(files.contents[TERM_TABLE]))
            tokens = max(*self.tokenizer.tokenizer.get_vocab().values(), *self.tokenizer.marks) + 1
            table.check(tokens, len(self.task.labels))
        except (SafetensorError, TypeError, ValueError) as error:
            raise damaged(files.folder / TERM_TABLE, first_line(error)) from error
        pair_rows = loops.hash_table(table.pairs, 1 + np.arange(len(table.pairs)))
        self.arrays = (
            *(pair_rows, table.addends, table.row_values, table.bias),
            *(table.weights, 1 + len(table.pairs), self.task.multi_label),
        )
        self.word_pieces = None
        if self.manifest.compiled_tokenizer and is_like_bert(self.tokenizer):
            self.word_pieces = WordPieces(self.tokenizer)
        self.answer([""])  # The loops load now, and no caller waits for that later.

    @functools.cached_property
    def graph(self) -> OnnxScorer:
        """The same export's ONNX scorer, for texts past the limit, which only it can truncate."""
        return OnnxScorer(self.files)

    def features(self, texts: list[Text]) -> None:
        """Return `None`, since the table holds no features."""
        return None

    def token_logits(self, text: Text) -> None:
        """Return `None`, since a student has no encoder."""
        return None

    def _encode_uncompiled(self, texts: list[Text]) -> tuple[np.ndarray, np.ndarray]:
        """Return what `encode` does, from the `tokenizers` library."""
        rows = self.tokenizer.encode(texts)[0]
        lengths = np.fromiter(map(len, rows), np.int64, len(rows)) // BYTES_PER_ID
        ends = lengths.cumsum()
        ids = np.frombuffer(bytearray().join(rows), np.int32)
        return ids, np.column_stack([ends - lengths, ends])

    def encode(self, texts: list[Text]) -> tuple[np.ndarray, np.ndarray]:
        """Return all the texts' ids in one array, and each text's start and end in it."""
        if self.word_pieces is None or tuple in map(type, texts):
            return self._encode_uncompiled(texts)
        ids, spans, skipped = self.word_pieces.encode(
            self.tokenizer.readable(cast(list[str], texts))
        )
        if not skipped:
            return ids, spans
        more_ids, more_spans = self._encode_uncompiled([texts[row] for row in skipped])
        spans[skipped] = more_spans + len(ids)
        return np.concatenate([ids, more_ids]), spans

    def answer(self, texts: list[Text]) -> Answers:
        """Return the answers for some checked texts."""
        scores, lengths, outlier_scores, longest = loops.table_scores(
            *self.encode(texts), *self.arrays
        )
        answers = self.task.answers(scores, lengths, outlier_scores)
        if longest > self.token_limits.counted:
            rows = np.flatnonzero(lengths > self.token_limits.counted)
            cut = self.graph.answer([texts[row] for row in rows])
            for column, values in zip(answers, cut, strict=True):
                column[rows] = values
        return answers.with_empty_texts_unfamiliar(texts)
