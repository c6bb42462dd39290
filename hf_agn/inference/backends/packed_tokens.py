"""Tokenizing for exports. A text's ids are packed in bytes, which join and count fastest."""

import json
from array import array
from collections.abc import Sequence
from typing import cast

from tokenizers import Tokenizer
from tokenizers.normalizers import Normalizer
from tokenizers.pre_tokenizers import PreTokenizer

from hf_agn.options import Settings
from hf_agn.task import Text, from_halves
from hf_agn.tokenization.cleaning import NO_CLEANING, Cleaner, mend_cleaning
from hf_agn.tokenization.lengths import parts_to_tokenize, room_in_characters, room_in_tokens

BYTES_PER_ID = 4
MAX_CACHED_WORDS, LONGEST_CACHED_WORD = 200_000, 64
# With only these steps, what stands beyond a space cannot change a word's tokens.
WORD_BY_WORD = {
    "normalizer": {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "StripAccents"},
    "pre_tokenizer": {"BertPreTokenizer", "Whitespace", "WhitespaceSplit", "Split"},
}


def _pack(ids: Sequence[int]) -> bytes:
    return array("i", ids).tobytes()


def steps_of(part: Normalizer | PreTokenizer | None) -> list[Settings]:
    described = {} if part is None else json.loads(part.__getstate__())
    steps = described.get("normalizers", described.get("pretokenizers"))
    if steps is not None:
        return list(steps)
    return [described] if described else []


def _goes_word_by_word(tokenizer: Tokenizer) -> bool:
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
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.known: dict[str, bytes] = {}

    def _learn(self, words: list[str]) -> dict[str, bytes]:
        # In one call, which takes a fraction of the time of a call for each.
        found = self.tokenizer.encode_batch_fast(words, add_special_tokens=False)
        return {word: _pack(encoding.ids) for word, encoding in zip(words, found, strict=True)}

    def ids_of(self, texts: list[str]) -> list[bytes]:
        if len(self.known) > MAX_CACHED_WORDS:
            self.known = {}  # Not cleared, since another thread may be reading it.
        known, join = self.known, b"".join
        rows, waiting, look_up = [], {}, known.__getitem__
        for text in texts:
            words = text.split(" ")
            try:
                rows.append(join(map(look_up, words)))
            except KeyError:
                waiting[len(rows)] = words
                rows.append(b"")
        if waiting:
            new = self._learn(list(set().union(*waiting.values()).difference(known)))
            known |= {word: ids for word, ids in new.items() if len(word) <= LONGEST_CACHED_WORD}
            for row, words in waiting.items():
                rows[row] = join([new[word] if word in new else known[word] for word in words])
        return rows


class PackedTokenizer:
    """Gives the ids that `tokenization.encoding.encode` gives."""

    def __init__(self, content: bytes, token_limit: int, split_special_tokens: bool) -> None:
        tokenizer = self.tokenizer = Tokenizer.from_buffer(content)
        self.was_mended = mend_cleaning(tokenizer)
        # Cleaning needs whole texts, so it comes first, and the rest can go word by word.
        self.cleaner = Cleaner.of(tokenizer)
        NO_CLEANING.install(tokenizer)
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = split_special_tokens
        # One cut serves texts and pairs: a text is cut further below.
        tokenizer.enable_truncation(room_in_tokens(token_limit, 2))
        probe = tokenizer.encode("a")
        own = [at for at, sequence in enumerate(probe.sequence_ids) if sequence is not None]
        self.opening, self.closing = _pack(probe.ids[: own[0]]), _pack(probe.ids[own[-1] + 1 :])
        self.marks = tokenizer.encode("", "a").ids  # The template may add ids of its own.
        self.token_limit, self.characters = token_limit, room_in_characters(token_limit)
        self.longest = room_in_tokens(token_limit, 1) * BYTES_PER_ID
        self.cache = WordCache(tokenizer) if _goes_word_by_word(tokenizer) else None

    def _cut(self, ids: bytes) -> bytes:
        return ids[: self.longest - len(self.closing)] + self.closing

    def readable(self, texts: list[str]) -> list[str]:
        """The part of each text that can matter."""
        room = self.characters
        starts = [text[:room] for text in texts]
        return list(map(self.cleaner.clean_string, starts)) if self.cleaner.patterns else starts

    def encode(self, texts: list[Text]) -> tuple[list[bytes], list[bytes] | None]:
        """Each text's ids, and where there are pairs its type ids."""
        if self.cache is None or tuple in set(map(type, texts)):
            return self.encode_whole(texts)
        opening, closing, longest = self.opening, self.closing, self.longest
        rows = [
            opening + ids + closing
            for ids in self.cache.ids_of(self.readable(cast(list[str], texts)))
        ]
        return [row if len(row) <= longest else self._cut(row) for row in rows], None

    def encode_whole(self, texts: list[Text]) -> tuple[list[bytes], list[bytes] | None]:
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
