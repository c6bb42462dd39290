"""The compiled loops. They share a file, since Numba's cache notices changes only in that one.

They do not check their indices, so their callers must.
"""

import numpy as np
from numba import njit

compiled = njit(cache=True, nogil=True, error_model="numpy")

MISSING = -1
# A character's entry is its kind times `CODE_POINTS`, plus the letter that it is normalised to.
CODE_POINTS = 2**21
UNSEEN, UNFIT, DROPPED, SPACE, LETTER, SYMBOL = range(6)
# The roots of the tree of word pieces: for a word's first piece, and for the others.
FIRST_PIECE, LATER_PIECE = 0, 1
# As in `models/terms.py`, which needs torch.
PAIR_KEY, TOKEN_STRIDE = 2 * 2**56, 2**28


@compiled
def _slot(table: np.ndarray, key: int) -> int:
    """Where a `[slots, 2]` hash table has this key, or would have it. Slots are a power of two."""
    last = len(table) - 1
    slot = (key * 0x2545F4914F6CDD1D >> 36) & last
    while table[slot, 0] != key and table[slot, 0] != MISSING:
        slot = (slot + 1) & last
    return slot


@compiled
def _empty_table(entries: int) -> np.ndarray:
    slots = 2
    while slots < 2 * entries:
        slots *= 2
    return np.full((slots, 2), MISSING, np.int64)


@compiled
def index_of(keys: np.ndarray) -> np.ndarray:
    """A hash table from each key to its position."""
    table: np.ndarray = _empty_table(len(keys))
    for position, key in enumerate(keys):
        slot = _slot(table, key)
        table[slot, 0] = key
        table[slot, 1] = position
    return table


@compiled
def piece_tree(letters: np.ndarray, pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A hash table from a node and a letter to the next node, and the id that ends at each node.

    Each of `pieces` is a root, an id, and its number of the `letters`.
    """
    edges = _empty_table(len(letters))
    id_at = np.full(len(letters) + 2, MISSING, np.int32)
    nodes, start = 2, 0
    for piece in pieces:
        node = piece[0]
        for letter in letters[start : start + piece[2]]:
            key = node * CODE_POINTS + letter
            slot = _slot(edges, key)
            if edges[slot, 0] == MISSING:
                edges[slot, 0] = key
                edges[slot, 1] = nodes
                nodes += 1
            node = edges[slot, 1]
        id_at[node] = piece[1]
        start += piece[2]
    return edges, id_at


@compiled
def word_pieces(
    characters: np.ndarray,
    sizes: np.ndarray,
    entries: np.ndarray,
    edges: np.ndarray,
    id_at: np.ndarray,
    constants: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int]:
    """BERT's ids for texts of these sizes, each text's span of them, and how many texts have none.

    A text with an unseen or unfit character has a span that ends at `MISSING`.
    """
    opening, closing, unknown, longest_word = constants
    ids = np.empty(len(characters) + 2 * len(sizes), np.int32)
    spans = np.empty((len(sizes), 2), np.int64)
    word = np.empty(longest_word, np.int64)
    count, end, refused = 0, 0, 0
    for text, size in enumerate(sizes):
        at, end = end, end + size
        spans[text, 0] = count
        ids[count] = opening
        count += 1
        is_fit = True
        while at < end and is_fit:
            letters = 0
            while at < end:  # Read one word, or one symbol.
                kind, letter = divmod(entries[characters[at]], CODE_POINTS)
                if kind == SYMBOL and letters:
                    break
                at += 1
                if kind >= LETTER:
                    if letters < longest_word:
                        word[letters] = letter
                    letters += 1
                if kind != LETTER and kind != DROPPED:
                    is_fit = kind > UNFIT
                    break
            first, done = count, 0
            while done < letters <= longest_word:  # Take the longest piece that fits.
                node, piece, taken = LATER_PIECE if done else FIRST_PIECE, MISSING, done
                for position in range(done, letters):
                    node = edges[_slot(edges, node * CODE_POINTS + word[position]), 1]
                    if node == MISSING:
                        break
                    if id_at[node] != MISSING:
                        piece, taken = id_at[node], position + 1
                if piece == MISSING:
                    break
                ids[count] = piece
                count, done = count + 1, taken
            if done < letters:
                ids[first] = unknown
                count = first + 1
        ids[count] = closing
        count += 1
        spans[text, 1] = count if is_fit else MISSING
        refused += not is_fit
    return ids[:count], spans, refused


@compiled
def _to_scores(logits: np.ndarray, multi_label: bool) -> tuple[float, float]:
    """Turn logits into scores in place. Return their margin and lead, as `Strangeness` has them."""
    best = logits.argmax()
    top = logits[best]
    if multi_label:
        margin = np.inf
        for label, logit in enumerate(logits):
            margin = min(margin, abs(logit))
            logits[label] = 1 / (1 + np.exp(-logit))
        return margin, top
    lead, others = top - logits.mean(), 0.0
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
    pair_index: np.ndarray,
    addends: np.ndarray,
    row_values: np.ndarray,
    bias: np.ndarray,
    weights: np.ndarray,
    first_lone_row: int,
    multi_label: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Each text's scores, length and strangeness, and the greatest length. See `TermTable`."""
    labels = len(bias)
    scores = np.empty((len(spans), labels), np.float32)
    lengths = spans[:, 1] - spans[:, 0]
    strangeness = np.empty(len(spans))
    sums = np.empty(3 * labels, np.float32)
    for text in range(len(spans)):
        sums[:] = 0
        previous, squares, new_tokens = 0, 0.0, 0.0
        for token in ids[spans[text, 0] : spans[text, 1]]:
            pair = pair_index[_slot(pair_index, PAIR_KEY + previous * TOKEN_STRIDE + token), 1]
            row = first_lone_row + token if pair == MISSING else 1 + pair
            scale = row_values[row, 0]
            for column in range(3 * labels):
                sums[column] += scale * np.float32(addends[row, column])
            squares += row_values[row, 1]
            new_tokens += row_values[row, 2]
            previous = token + 1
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
        strangeness[text] = weights[5] * novelty - weights[3] * margin - weights[4] * lead
    return scores, lengths, strangeness, lengths.max()
