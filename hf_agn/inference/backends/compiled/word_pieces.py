"""BERT's WordPiece tokenizer, compiled. It asks `tokenizers` how to treat each character."""

import re
import sys
import unicodedata

import numpy as np
from tokenizers import Tokenizer, models

from hf_agn.inference.backends.compiled import loops
from hf_agn.inference.backends.packed_tokens import BYTES_PER_ID, PackedTokenizer, steps_of


def _code_points(text: str) -> np.ndarray:
    """Return a text's Unicode code points as an array."""
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def is_like_bert(packed: PackedTokenizer) -> bool:
    """Return whether a tokenizer has exactly BERT's steps, which `WordPieces` repeats."""
    tokenizer = packed.tokenizer
    steps = [*steps_of(tokenizer.normalizer), *steps_of(tokenizer.pre_tokenizer)]
    return (
        isinstance(tokenizer.model, models.WordPiece)
        and [step["type"] for step in steps] == ["BertNormalizer", "BertPreTokenizer"]
        and len(packed.opening) == len(packed.closing) == BYTES_PER_ID
        and tokenizer.token_to_id(tokenizer.model.unk_token) is not None
        and not any(token.normalized for token in tokenizer.get_added_tokens_decoder().values())
    )


def _entry(tokenizer: Tokenizer, character: str) -> int:
    """Return a character's kind and normalised letter, packed as `loops` reads them.

    It is tried between two letters. One that is normalised to several is unsupported.
    """
    normalised = tokenizer.normalizer.normalize_str(f"a{character}a")
    words = [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(normalised)]
    kept = "".join(words)[1:-1]
    if not kept:
        return (loops.DROPPED if len(words) == 1 else loops.SPACE) * loops.CODE_POINTS
    # Normalising may reorder combining marks, and a character newer than Python may be one.
    if len(kept) > 1 or unicodedata.combining(kept) or unicodedata.category(kept) == "Cn":
        return loops.UNSUPPORTED * loops.CODE_POINTS
    kind = {1: loops.LETTER, 3: loops.SYMBOL}.get(len(words), loops.UNSUPPORTED)
    return kind * loops.CODE_POINTS + ord(kept)


class WordPieces:
    """A compiled copy of a tokenizer that `is_like_bert`.

    It skips a text with an unsupported character or an added token, for `tokenizers` to encode.
    """

    def __init__(self, packed: PackedTokenizer) -> None:
        tokenizer = self.tokenizer = packed.tokenizer
        model = tokenizer.model
        vocabulary = tokenizer.get_vocab(with_added_tokens=False)
        mark = model.continuing_subword_prefix
        pieces = [(loops.FIRST_PIECE, number, piece) for piece, number in vocabulary.items()]
        pieces += [
            (loops.LATER_PIECE, number, piece.removeprefix(mark))
            for piece, number in vocabulary.items()
            if piece.startswith(mark)
        ]
        starts, ids, spellings = zip(*pieces, strict=True)
        sizes = np.array(list(map(len, spellings)), np.int64)
        keys = loops.piece_keys(_code_points("".join(spellings)), np.array(starts, np.int64), sizes)
        self.piece_ids = loops.hash_table(keys, np.array(ids, np.int64))
        ends = np.frombuffer(packed.opening + packed.closing, np.int32)
        unknown = tokenizer.token_to_id(model.unk_token)
        longest = model.max_input_chars_per_word, sizes.max()
        self.constants = np.array([*ends, unknown, *longest], np.int64)
        added = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
        self.added_token = re.compile("|".join(map(re.escape, added)) or "(?!)")
        self.entries = np.zeros(sys.maxunicode + 1, np.int32)
        self._add_entries(np.arange(128))  # ASCII

    def _add_entries(self, characters: np.ndarray) -> bool:
        """Fill in the entry of each unseen code point, and return whether there were any."""
        unseen = set(characters[self.entries[characters] == loops.UNSEEN].tolist())
        for code in unseen:
            self.entries[code] = _entry(self.tokenizer, chr(code))
        return bool(unseen)

    def encode(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """Return all the ids, each text's start and end among them, and the skipped rows."""
        joined = "".join(texts)
        characters = _code_points(joined)
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        tables = self.entries, self.piece_ids, self.constants
        ids, spans, refused = loops.word_pieces(characters, sizes, *tables)
        if refused and self._add_entries(characters):
            ids, spans, refused = loops.word_pieces(characters, sizes, *tables)
        if self.added_token.search(joined):
            for row, text in enumerate(texts):
                if self.added_token.search(text):
                    spans[row, 1] = loops.MISSING
                    refused += 1
        skipped = np.flatnonzero(spans[:, 1] == loops.MISSING).tolist() if refused else []
        return ids, spans, skipped
