"""The compiled loops. They share a file, since Numba's cache notices changes only in that one.

They do not check their indices, so their callers must.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

compiled = njit(cache=True, nogil=True, error_model="numpy")
inlined = njit(inline="always")

MISSING = -1
SLOT_BYTES = 16  # a key and a value of 64 bits each
CACHE_LINE = 64  # in bytes, on most processors
# A character's entry is its kind times `CODE_POINTS`, plus the letter that it is normalised to.
LETTER_BITS = 21  # enough for every Unicode code point
CODE_POINTS = 1 << LETTER_BITS
UNSEEN, UNSUPPORTED, DROPPED, SPACE, LETTER, SYMBOL = range(6)
# A word piece's key is a hash of its letters, which starts from one of these. With 63 bits, about
# one look-up in 10**14 finds a piece that it should not.
FIRST_PIECE = 0x243F6A8885A308D3  # Any two different seeds would do. These are digits of pi.
LATER_PIECE = 0x13198A2E03707344
# As in `models/terms.py`, which needs torch.
PAIR_KEY = 2 * 2**56
TOKEN_STRIDE = 2**28


@intrinsic
def _prefetch(_: object, array: Any, offset: Any) -> tuple[Any, Callable[..., None]]:
    """Start loading the byte at an offset in an array. Waiting for memory takes most time."""

    def generate(context: Any, builder: ir.IRBuilder, _: object, arguments: list[Any]) -> None:
        """Emit the intrinsic's LLVM code."""
        pointer = ir.IntType(8).as_pointer()
        number = ir.IntType(32)
        start = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(start, pointer), [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(prefetch, [address, number(0), number(3), number(1)])  # to read, keep, data

    return types.void(array, types.int64), generate


@inlined
def _hash(key: int) -> int:
    """Return a 63-bit hash of a key. The multiplier is that of xorshift64*.

    The product is unsigned, since a signed one must not overflow.
    """
    return int(np.int64(np.uint64(key) * np.uint64(0x2545F4914F6CDD1D) >> np.uint64(1)))


@inlined
def _first_slot(table: np.ndarray, key: int) -> int:
    """Return the slot of a hash table at which the search for a key starts."""
    return int(_hash(key) >> 35) & (len(table) - 1)


@inlined
def _slot(table: np.ndarray, key: int) -> int:
    """Return the slot that holds a key, or the empty one that would, by linear probing."""
    slot: int = _first_slot(table, key)
    while table[slot, 0] != key and table[slot, 0] != MISSING:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@compiled
def hash_table(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return a `[slots, 2]` table of keys and values. Its size is a power of two."""
    slots = 2
    while slots < 2 * len(keys):
        slots *= 2
    table = np.full((slots, 2), MISSING, np.int64)
    for position, key in enumerate(keys):
        slot = _slot(table, key)
        table[slot, 0] = key
        table[slot, 1] = values[position]
    return table


@inlined
def _with_letter(key: int, letter: int) -> int:
    """Return the key of a word piece that is one letter longer."""
    mixed: int = _hash(key ^ letter)
    return mixed ^ mixed >> 32


@compiled
def piece_keys(letters: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the key of each word piece.

    Args:
        letters: The code points of all the pieces, end to end.
        starts: Each piece's seed, `FIRST_PIECE` or `LATER_PIECE`.
        sizes: Each piece's length.
    """
    keys = starts.copy()
    end = 0
    for piece, size in enumerate(sizes):
        end += size
        for at in range(end - size, end):
            keys[piece] = _with_letter(keys[piece], letters[at])
    return keys


@compiled
def _split(text: np.ndarray, entries: np.ndarray, letters: np.ndarray, words: np.ndarray) -> int:
    """Normalise a text and split it into words. Return their number, or `MISSING`.

    Args:
        text: Its code points. An unseen or unsupported one gives `MISSING`.
        entries: Each code point's kind and normalised letter.
        letters: Filled with the normalised letters.
        words: Filled with each word's end among `letters`, and its key.
    """
    count = start = end = 0
    key = FIRST_PIECE
    for character in text:
        entry = entries[character]
        kind = entry >> LETTER_BITS
        letter = entry & (CODE_POINTS - 1)
        if kind == LETTER:
            letters[end] = letter
            end += 1
            key = _with_letter(key, letter)
        elif kind <= UNSUPPORTED:
            return MISSING
        elif kind != DROPPED:
            words[count, 0] = end
            words[count, 1] = key
            count += end > start
            if kind == SYMBOL:
                letters[end] = letter
                end += 1
                words[count, 0] = end
                words[count, 1] = _with_letter(FIRST_PIECE, letter)
                count += 1
            start = end
            key = FIRST_PIECE
    words[count, 0] = end
    words[count, 1] = key
    return count + (end > start)


@compiled
def _cut_word(
    word: np.ndarray, piece_ids: np.ndarray, keys: np.ndarray, ids: np.ndarray, count: int
) -> int:
    """Append a word's pieces, longest match first. Return the new `count`, or `MISSING`.

    Args:
        word: Its normalised letters.
        piece_ids: The hash table from a piece's key to its id.
        keys: Scratch space, as long as the longest piece.
        ids: The output, of which the first `count` are already filled.
        count: Where the word's first piece goes.
    """
    done = 0
    while done < len(word):
        key = LATER_PIECE if done else FIRST_PIECE
        size = min(len(word) - done, len(keys))
        for at in range(size):
            key = keys[at] = _with_letter(key, word[done + at])
            _prefetch(piece_ids, _first_slot(piece_ids, key) * SLOT_BYTES)
        while True:
            ids[count] = piece_ids[_slot(piece_ids, keys[size - 1]), 1]
            if ids[count] != MISSING:
                break
            size -= 1
            if not size:
                return MISSING
        count += 1
        done += size
    return count


@compiled
def word_pieces(
    characters: np.ndarray,
    sizes: np.ndarray,
    entries: np.ndarray,
    piece_ids: np.ndarray,
    constants: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Tokenize texts as BERT's WordPiece tokenizer does.

    Args:
        characters: The code points of all the texts, end to end.
        sizes: Each text's length.
        entries: Each code point's kind and normalised letter.
        piece_ids: The hash table from a piece's key to its id.
        constants: The opening, closing and unknown ids, and the longest word's and piece's lengths.

    Returns:
        All the ids, each text's start and end among them, and how many texts were refused for an
        unseen or unsupported character. Such a text's span ends at `MISSING`.
    """
    opening, closing, unknown, longest_word, longest_piece = constants
    ids = np.empty(len(characters) + 2 * len(sizes), np.int32)
    spans = np.empty((len(sizes), 2), np.int64)
    letters = np.empty(sizes.max(), np.int64)
    words = np.empty((sizes.max() + 1, 2), np.int64)
    keys = np.empty(longest_piece, np.int64)
    count = read = refused = 0
    for text, size in enumerate(sizes):
        found = _split(characters[read : read + size], entries, letters, words)
        read += size
        for word in range(found):
            _prefetch(piece_ids, _first_slot(piece_ids, words[word, 1]) * SLOT_BYTES)
        spans[text, 0] = count
        ids[count] = opening
        count += 1
        start = 0
        for word in range(found):
            end = words[word, 0]
            after = count + 1
            ids[count] = piece_ids[_slot(piece_ids, words[word, 1]), 1]
            if end - start > longest_word:
                after = MISSING
            elif ids[count] == MISSING:
                after = _cut_word(letters[start:end], piece_ids, keys, ids, count)
            if after == MISSING:
                ids[count] = unknown
                after = count + 1
            count = after
            start = end
        ids[count] = closing
        count += 1
        spans[text, 1] = MISSING if found == MISSING else count
        refused += found == MISSING
    return ids[:count], spans, refused


@compiled
def _to_scores(logits: np.ndarray, multi_label: bool) -> tuple[float, float]:
    """Turn logits into scores in place. Return their margin and lead, for the outlier score."""
    best = logits.argmax()
    top = logits[best]
    if multi_label:
        margin = np.inf
        for label, logit in enumerate(logits):
            margin = min(margin, abs(logit))
            logits[label] = 1 / (1 + np.exp(-logit))
        return margin, top
    lead = top - logits.mean()
    others = 0.0
    for label, logit in enumerate(logits):
        logits[label] = np.exp(logit - top)
        if label != best:
            others += logits[label]
    for label in range(len(logits)):
        logits[label] /= 1 + others
    return -np.log(max(others, 1e-30)), lead


@compiled
def table_scores(
    ids: np.ndarray,
    spans: np.ndarray,
    pair_rows: np.ndarray,
    addends: np.ndarray,
    row_values: np.ndarray,
    bias: np.ndarray,
    weights: np.ndarray,
    first_lone_row: int,
    multi_label: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Score tokenized texts by the formula in `term_table.py`.

    Args:
        ids: The ids of all the texts.
        spans: Each text's start and end among `ids`.
        pair_rows: The hash table from a pair's key to its row.
        addends: As in `TermTable`, like `row_values`, `bias` and `weights`.
        first_lone_row: The row of token 0 where it ends no known pair.
        multi_label: Whether scores are sigmoids, and not a softmax.

    Returns:
        Each text's scores, length and outlier score, and the greatest length.
    """
    labels = len(bias)
    scores = np.empty((len(spans), labels), np.float32)
    lengths = spans[:, 1] - spans[:, 0]
    outlier_scores = np.empty(len(spans))
    sums = np.empty(3 * labels, np.float32)
    keys, rows = np.empty((2, lengths.max()), np.int64)
    for text in range(len(spans)):
        first = spans[text, 0]
        previous = 0
        for at in range(lengths[text]):
            keys[at] = PAIR_KEY + previous * TOKEN_STRIDE + ids[first + at]
            _prefetch(pair_rows, _first_slot(pair_rows, keys[at]) * SLOT_BYTES)
            previous = ids[first + at] + 1
        for at in range(lengths[text]):
            row = pair_rows[_slot(pair_rows, keys[at]), 1]
            rows[at] = first_lone_row + ids[first + at] if row == MISSING else row
            _prefetch(row_values, rows[at] * row_values.strides[0])
            for offset in range(0, addends.strides[0], CACHE_LINE):
                _prefetch(addends, rows[at] * addends.strides[0] + offset)
        sums[:] = 0
        squares = new_tokens = 0.0
        for row in rows[: lengths[text]]:
            scale = row_values[row, 0]
            for column in range(3 * labels):
                sums[column] += scale * np.float32(addends[row, column])
            squares += row_values[row, 1]
            new_tokens += row_values[row, 2]
        length = max(lengths[text], 1)
        network = weights[0] / length
        evidence = weights[1] / np.sqrt(length)
        linear = weights[2] / np.sqrt(max(squares, 1e-12))
        for label in range(labels):
            scores[text, label] = (
                network * sums[label]
                + evidence * sums[labels + label]
                + linear * sums[2 * labels + label]
                + bias[label]
            )
        margin, lead = _to_scores(scores[text], multi_label)
        novelty = new_tokens / length
        outlier_scores[text] = weights[5] * novelty - weights[3] * margin - weights[4] * lead
    return scores, lengths, outlier_scores, len(rows)
