"""Tokenizing for exports. A text's ids are packed in bytes, which join and count fastest."""

import json
from array import array
from collections.abc import Sequence
from typing import Any, cast

from tokenizers import Tokenizer
from tokenizers.normalizers import Normalizer
from tokenizers.pre_tokenizers import PreTokenizer

from hf_agn.task import Text, from_halves
from hf_agn.tokenization.cleaning import NO_CLEANING, Cleaner, mend_cleaning
from hf_agn.tokenization.final_sigma import remove_sigma_step
from hf_agn.tokenization.lengths import parts_to_tokenize, room_in_characters, room_in_tokens

BYTES_PER_ID = 4
# These bound the memory of the cache of words. They were set by hand.
MAX_CACHED_WORDS = 200_000
LONGEST_CACHED_WORD = 64
# With only these steps, what stands beyond a space cannot change a word's tokens.
WORD_BY_WORD = {
    "normalizer": {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "StripAccents"},
    "pre_tokenizer": {"BertPreTokenizer", "Whitespace", "WhitespaceSplit", "Split"},
}


def _pack(ids: Sequence[int]) -> bytes:
    """Return ids as the bytes of 32-bit integers."""
    return array("i", ids).tobytes()


def steps_of(part: Normalizer | PreTokenizer | None) -> list[dict[str, Any]]:
    """Return the JSON of each step of a normalizer or a pre-tokenizer."""
    described = {} if part is None else json.loads(part.__getstate__())
    steps = described.get("normalizers", described.get("pretokenizers"))
    if steps is not None:
        return list(steps)
    return [described] if described else []


def _goes_word_by_word(tokenizer: Tokenizer) -> bool:
    """Return whether a text's tokens are just those of its words between spaces, in a row."""
    if tokenizer.pre_tokenizer is None:
        return False
    for name, harmless in WORD_BY_WORD.items():
        for step in steps_of(getattr(tokenizer, name)):
            if step["type"] not in harmless or (step["type"] == "Split" and not step["invert"]):
                return False
    pieces = tokenizer.pre_tokenizer.pre_tokenize_str(" a b , 1 2  c ")
    added = (token.content for token in tokenizer.get_added_tokens_decoder().values())
    return not any(" " in piece for piece in [*(piece for piece, _ in pieces), *added])


class WordCache:
    """Tokenizes texts word by word, and remembers each word's ids."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.known: dict[str, bytes] = {}

    def _tokenize_words(self, words: list[str]) -> dict[str, bytes]:
        """Return each word's packed ids."""
        # In one call, which takes a fraction of the time of a call for each.
        found = self.tokenizer.encode_batch_fast(words, add_special_tokens=False)
        return {word: _pack(encoding.ids) for word, encoding in zip(words, found, strict=True)}

    def ids_of(self, texts: list[str]) -> list[bytes]:
        """Return each text's packed ids, without special tokens."""
        if len(self.known) > MAX_CACHED_WORDS:
            self.known = {}  # Not cleared, since another thread may be reading it.
        known = self.known
        join = b"".join
        look_up = known.__getitem__
        rows = []
        waiting = {}  # the words of each row that has a new one
        for text in texts:
            words = text.split(" ")
            try:
                rows.append(join(map(look_up, words)))
            except KeyError:
                waiting[len(rows)] = words
                rows.append(b"")
        if waiting:
            new = self._tokenize_words(list(set().union(*waiting.values()).difference(known)))
            known |= {word: ids for word, ids in new.items() if len(word) <= LONGEST_CACHED_WORD}
            for row, words in waiting.items():
                rows[row] = join([new[word] if word in new else known[word] for word in words])
        return rows


class PackedTokenizer:
    """An export's tokenizer. It gives the ids of `tokenization.encoding.encode`, as bytes.

    Args:
        content: The bytes of `tokenizer.json`.
        token_limit: The most tokens that the model reads.
        split_special_tokens: Whether `[SEP]` and the like in a text are read as plain text.
    """

    def __init__(self, content: bytes, token_limit: int, split_special_tokens: bool) -> None:
        tokenizer = self.tokenizer = Tokenizer.from_buffer(content)
        self.was_mended = mend_cleaning(tokenizer)
        # Cleaning needs whole texts, so it comes first, and the rest can go word by word.
        self.cleaner = Cleaner.of(tokenizer)
        NO_CLEANING.install(tokenizer)
        remove_sigma_step(tokenizer)
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = split_special_tokens
        # One cut serves texts and pairs: a text is cut further below.
        tokenizer.enable_truncation(room_in_tokens(token_limit, 2))
        probe = tokenizer.encode("a")
        own = [at for at, sequence in enumerate(probe.sequence_ids) if sequence is not None]
        self.opening = _pack(probe.ids[: own[0]])
        self.closing = _pack(probe.ids[own[-1] + 1 :])
        self.marks = tokenizer.encode("", "a").ids  # The template may add ids of its own.
        self.token_limit = token_limit
        self.characters = room_in_characters(token_limit)
        self.longest = room_in_tokens(token_limit, 1) * BYTES_PER_ID
        self.cache = WordCache(tokenizer) if _goes_word_by_word(tokenizer) else None

    def _cut(self, ids: bytes) -> bytes:
        """Truncate one text's packed ids, and keep its closing special tokens."""
        return ids[: self.longest - len(self.closing)] + self.closing

    def readable(self, texts: list[str]) -> list[str]:
        """Cut each text to the characters that the model could reach, and clean it."""
        room = self.characters
        starts = [text[:room] for text in texts]
        return list(map(self.cleaner.clean_string, starts)) if self.cleaner.patterns else starts

    def encode(self, texts: list[Text]) -> tuple[list[bytes], list[bytes] | None]:
        """Return each text's packed ids, and its type ids if any of the texts is a pair."""
        if self.cache is None or tuple in set(map(type, texts)):
            return self.encode_whole(texts)
        opening = self.opening
        closing = self.closing
        longest = self.longest
        rows = [
            opening + ids + closing
            for ids in self.cache.ids_of(self.readable(cast(list[str], texts)))
        ]
        return [row if len(row) <= longest else self._cut(row) for row in rows], None

    def encode_whole(self, texts: list[Text]) -> tuple[list[bytes], list[bytes] | None]:
        """Return what `encode` does, but tokenize whole texts, without the cache of words."""
        cut = [self.readable(parts_to_tokenize(text, self.token_limit)) for text in texts]
        found = self.tokenizer.encode_batch_fast(list(map(from_halves, cut)))
        rows = [_pack(encoding.ids) for encoding in found]
        rows = [
            row if len(parts) > 1 or len(row) <= self.longest else self._cut(row)
            for row, parts in zip(rows, cut, strict=True)
        ]
        if all(isinstance(text, str) for text in texts):
            return rows, None
        types = (_pack(encoding.type_ids) for encoding in found)
        return rows, [kinds[: len(row)] for kinds, row in zip(types, rows, strict=True)]
