"""Marking each token with the line of text that it stands in, or as part of an identifier.

`models/privacy.py` needs this to count a repeated line once, and to store no address or long
number. Token ids alone show neither: many tokenizers drop line breaks, and all cut numbers into
pieces.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from datasets import Dataset, Features, List, Value
from transformers import BatchEncoding, PreTrainedTokenizerBase

from hf_agn.data.identifiers import identifier_spans
from hf_agn.data.identity import fingerprint, text_identity
from hf_agn.data.stored_rows import Batch
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.task import Text, from_halves
from hf_agn.task.features import split_cells
from hf_agn.tokenization.batches import ROWS_PER_READ, token_columns, unpadded_texts
from hf_agn.tokenization.lengths import parts_to_tokenize
from hf_agn.tokenization.workers import map_rows

LINES = "token_lines"  # a column: the hash of each token's line, or one hash for them all
TEXT_ID = "text_identity"  # a column: the hash of the whole text
IDENTIFIER = 0  # in place of a line's hash, for a token of an address or a long number
# How many rows are tokenized again to find the columns with the texts. Set by hand.
ROWS_TRIED = 8


def _lines_at(text: str, spans: np.ndarray) -> np.ndarray:
    """Return, for each token, the hash of the line of text that it stands in.

    A token of an identifier, such as an e-mail address or a long number, gets 0 instead.

    Args:
        text: The text that was tokenized.
        spans: Each token's start and end in characters, `[tokens, 2]`.
    """
    lines = text.splitlines(keepends=True) or [""]
    ends = np.cumsum([len(line) for line in lines])
    numbers = np.searchsorted(ends, spans[:, 1]).clip(max=len(lines) - 1)
    used, places = np.unique(numbers, return_inverse=True)
    found = np.array([text_identity(lines[number]) for number in used], np.int64)[places]
    cells, prose = split_cells(text)  # A range of large numbers is no identifier.
    if identifiers := identifier_spans(" " * len(cells) + prose):
        starts, stops = np.array(identifiers).T
        begun = np.searchsorted(starts, spans[:, 1])
        ended = np.searchsorted(stops, spans[:, 0], side="right")
        found[begun > ended] = IDENTIFIER
    return found


class LineFinder:
    """Finds each token's line: from the original text, or else from the decoded tokens."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: BaseConfig) -> None:
        self.tokenizer = tokenizer
        self.token_limit = config.token_limit
        self.decoded_tokens: dict[int, str] = {}

    def _decode_token(self, token: int) -> str:
        """Decode a token as it reads after another, with a leading space if it begins a word."""
        if token not in self.decoded_tokens:
            before = self.tokenizer("a", add_special_tokens=False)["input_ids"]
            alone, joined = (str(self.tokenizer.decode(ids)) for ids in (before, [*before, token]))
            self.decoded_tokens[token] = joined[len(alone) :]
        return self.decoded_tokens[token]

    def from_ids(self, ids: Sequence[int]) -> tuple[np.ndarray, int]:
        """Return the hash of each token's line and of the whole text, by decoding the ids."""
        pieces = [self._decode_token(token) for token in ids]
        ends = np.cumsum([0, *map(len, pieces)])
        text = "".join(pieces)
        return _lines_at(text, np.stack([ends[:-1], ends[1:]], axis=1)), text_identity(text)

    def encode(self, parts: Sequence[str], ids: Sequence[int]) -> BatchEncoding | None:
        """Tokenize a text or a pair again, to get each token's character offsets.

        `parts` are the one or two strings. Return `None` unless they give the token ids `ids`.
        """
        if not (self.tokenizer.is_fast and ids):
            return None
        encoded = self.tokenizer(
            *parts, truncation=True, max_length=len(ids), return_offsets_mapping=True
        )
        return encoded if encoded["input_ids"] == ids else None

    def from_text(self, text: Text, ids: list[int]) -> tuple[np.ndarray, int]:
        """Return the hash of the line that each token stands in, and the hash of the whole text.

        `ids` are the text's tokens. One in an address or a long number gets 0. A text of one line
        without those gets a single hash for all of its tokens.
        """
        parts = parts_to_tokenize(text, self.token_limit)
        identity = text_identity(text)
        if len(parts) == 1 and len(parts[0].splitlines()) < 2 and not identifier_spans(parts[0]):
            line = identity if parts[0] == text else text_identity(parts[0])
            return np.array([line]), identity
        encoded = self.encode(parts, ids)
        if encoded is None:
            return self.from_ids(ids)[0], identity
        spans = np.array(encoded["offset_mapping"])
        sides = np.array(encoded.sequence_ids())
        lines = np.full(len(ids), identity)
        for side, part in enumerate(parts):
            lines[sides == side] = _lines_at(part, spans[sides == side])
        # A closing token belongs to the line before it, which may be a signature.
        for position in range(1, len(ids)):
            if sides[position] is None and lines[position - 1] != IDENTIFIER:
                lines[position] = lines[position - 1]
        return lines, identity


def _text_columns(dataset: Dataset, finder: LineFinder) -> tuple[str, ...]:
    """Return the names of the one or two text columns that `input_ids` were made from, if any.

    They are found by tokenizing the first rows' strings again.
    """
    first_rows = dataset[:ROWS_TRIED]
    names = [name for name, values in first_rows.items() if isinstance(values[0], str)]
    ids = [row.tolist() for row in unpadded_texts(first_rows)]
    for columns in (*itertools.permutations(names, 1), *itertools.permutations(names, 2)):
        texts = zip(*(first_rows[name] for name in columns), strict=True)
        rows = zip(texts, ids, strict=True)
        if any(all(parts) and finder.encode(parts, row) for parts, row in rows):
            return columns
    return ()


def with_lines(dataset: Dataset, config: BaseConfig, num_proc: int | None = None) -> Dataset:
    """Return a tokenized dataset with columns for the hash of each token's line and of each text.

    Counting needs them to count a repeated line once, and to leave out addresses and long numbers.
    A dataset that has them already is returned as it is.

    Args:
        dataset: Rows with `input_ids`, and preferably the texts that those were made from.
        config: The model's config. With `keep_rare_terms` nothing is added. If it has no tokenizer,
            each text is taken as one line without identifiers.
        num_proc: The number of worker processes.
    """
    if config.keep_rare_terms or LINES in dataset.column_names or len(dataset) == 0:
        return dataset
    dataset = dataset.with_format(None)
    tokens = token_columns(dataset)
    finder = None if config.tokenizer is None else LineFinder(config.tokenizer, config)
    columns = () if finder is None else _text_columns(dataset, finder)

    def find(ids: list[int], parts: list[str]) -> tuple[np.ndarray, int]:
        """Return the hash of the line that each of a row's tokens stands in, and of its whole text.

        `parts` are the row's one or two texts. If they are unknown, only the token `ids` are used.
        """
        if finder is None:
            identity = fingerprint(str(ids))
            return np.array([identity]), identity
        if not parts:
            return finder.from_ids(ids)
        return finder.from_text(from_halves(parts), ids)

    def mark(*values: list[object]) -> Batch:
        """Return two new columns for a batch: the hash of each token's line, and of each text.

        `values` are the batch's token columns, and then its text columns.
        """
        batch: Batch = dict(zip([*tokens, *columns], values, strict=True))
        found = [
            find(ids.tolist(), [batch[name][row] or "" for name in columns])
            for row, ids in enumerate(unpadded_texts(batch))
        ]
        return {LINES: [lines for lines, _ in found], TEXT_ID: [text for _, text in found]}

    added = {LINES: List(Value("int64")), TEXT_ID: Value("int64")}
    return map_rows(
        dataset,
        mark,
        depends_on=(config.vocabulary_digest, config.token_limit, finder is None),
        num_proc=num_proc,
        input_columns=[*tokens, *columns],
        batch_size=ROWS_PER_READ,
        features=Features({**dataset.features, **added}),
        desc="Finding lines",
    )
