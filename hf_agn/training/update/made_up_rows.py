"""Making up rows like a model's old training rows, from its counts.

The old rows are not kept, so these stand in for them: to rehearse them, and to see what an update
does to them. Each is a walk along a label's counted pairs. Where a pair was too rare to be stored,
the next token is drawn from those that no stored pair accounts for.
"""

from typing import NamedTuple

import numpy as np
from transformers import PreTrainedTokenizerBase

from hf_agn.models.count_table import CountTable
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.terms import KIND_STRIDE, TERM_KINDS, TOKEN_STRIDE
from hf_agn.task import Label, Text, from_halves

END = TOKEN_STRIDE - 2  # in place of a token
USUAL_LENGTH, ATTEMPTS = 20, 4
UNKNOWN_WORD = "\N{CYRILLIC LETTER MULTIOCULAR O}"  # No vocabulary has it.


class Counts(NamedTuple):
    """Aligned vectors. A state is `label * TOKEN_STRIDE`, plus 1 and the id of the last token."""

    states: np.ndarray
    next_ids: np.ndarray
    counts: np.ndarray


class Urn:
    """Draws the next token for each of many states."""

    def __init__(self, counts: Counts) -> None:
        order = np.argsort(counts.states, kind="stable")
        self.states, self.next_ids = counts.states[order], counts.next_ids[order]
        self.cumulative = np.append(0, counts.counts[order].cumsum())

    def sizes(self, states: np.ndarray) -> np.ndarray:
        ends = self.cumulative[np.searchsorted(self.states, states, "right")]
        return np.asarray(ends - self.cumulative[np.searchsorted(self.states, states)])

    def draw(self, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """No state may be empty."""
        firsts = self.cumulative[np.searchsorted(self.states, states)]
        drawn = firsts + random.integers(0, self.sizes(states))
        return np.asarray(self.next_ids[np.searchsorted(self.cumulative, drawn, "right") - 1])


def _counts_of(table: CountTable, kind: str, labels: int) -> Counts:
    """A token's state is just its label's."""
    keys, columns, counts = (column.numpy() for column in table.entries())
    chosen = (keys // KIND_STRIDE == TERM_KINDS[kind]) & (columns < labels)
    previous, ids = np.divmod(keys[chosen] % KIND_STRIDE, TOKEN_STRIDE)
    return Counts(columns[chosen] * TOKEN_STRIDE + previous, ids, counts[chosen])


def _closing_id(model: BaseClassifier, tokenizer: PreTrainedTokenizerBase) -> int:
    return int(tokenizer("a")["input_ids"][-1]) if model.config.closing_tokens else END


def old_rows_by_label(model: BaseClassifier, tokenizer: PreTrainedTokenizerBase) -> np.ndarray:
    """How many rows of each label the model has learnt from, as well as it can tell."""
    labels = len(model.config.label_names)
    if model.label_means is not None:
        return model.label_means.rows.cpu().numpy()
    if model.term_statistics is None:
        return np.zeros(labels, np.int64)
    tokens, pairs = (_counts_of(model.term_statistics.table, k, labels) for k in ("token", "pair"))
    for found, weights in (
        (pairs, pairs.states % TOKEN_STRIDE == 0),
        (tokens, tokens.next_ids == _closing_id(model, tokenizer)),
        (tokens, 1 / USUAL_LENGTH),
    ):
        rows = np.bincount(found.states // TOKEN_STRIDE, found.counts * weights, labels)
        if rows.any():
            break
    return np.ceil(rows).astype(np.int64)


class RowMaker:
    """For a model that has counts."""

    def __init__(self, model: BaseClassifier, tokenizer: PreTrainedTokenizerBase) -> None:
        assert model.term_statistics is not None
        self.config, self.tokenizer = model.config, tokenizer
        labels = len(self.config.label_names)
        tokens, pairs = (
            _counts_of(model.term_statistics.table, kind, labels) for kind in ("token", "pair")
        )
        sizes = np.bincount(tokens.states // TOKEN_STRIDE, tokens.counts, labels)
        self.rows = old_rows_by_label(model, tokenizer) * (sizes > 0)
        self.mean_length = min(sizes.sum() / max(self.rows.sum(), 1), self.config.max_tokens)
        self.lengths = sizes / self.rows.clip(min=1) / (2 if self.config.text_pair_column else 1)
        self.closing_id = _closing_id(model, tokenizer)
        self.pairs = Urn(pairs)
        starts = np.arange(labels) * TOKEN_STRIDE
        visited = np.append(tokens.states + tokens.next_ids + 1, starts)
        self.visits = Urn(Counts(visited, visited, np.append(tokens.counts, self.rows)))
        arrivals = pairs.states // TOKEN_STRIDE * TOKEN_STRIDE + pairs.next_ids
        explained = Urn(pairs._replace(states=arrivals)).sizes(tokens.states + tokens.next_ids)
        # A closing token marks the ends of texts. Without one, they are drawn like any token.
        ends = self.rows if self.closing_id == END else np.ones(labels, np.int64)
        self.unexplained = Urn(
            Counts(
                np.append(tokens.states, starts),
                np.append(tokens.next_ids, np.full(labels, END)),
                np.append((tokens.counts - explained).clip(min=0), ends),
            )
        )

    def _walks(self, labels: np.ndarray, random: np.random.Generator) -> list[list[int]]:
        rows: list[list[int]] = [[] for _ in labels]
        walking, states = np.arange(len(labels)), labels * TOKEN_STRIDE
        for _ in range(self.config.max_tokens):
            stored = random.random(len(states)) * self.visits.sizes(states)
            along_pair = stored < self.pairs.sizes(states)
            ids = self.unexplained.draw(labels[walking] * TOKEN_STRIDE, random)
            ids[along_pair] = self.pairs.draw(states[along_pair], random)
            going_on = (ids != END) & (ids != self.closing_id)
            walking, ids = walking[going_on], ids[going_on]
            if len(walking) == 0:
                break
            for row, token in zip(walking.tolist(), ids.tolist(), strict=True):
                rows[row].append(token)
            states = labels[walking] * TOKEN_STRIDE + ids + 1
        return rows

    def _texts(self, labels: np.ndarray, random: np.random.Generator) -> list[str]:
        """Walks differ in length far more than texts do, so each is the most usual of several."""
        tokenizer = self.tokenizer
        unspoken = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
        attempts = zip(*(self._walks(labels, random) for _ in range(ATTEMPTS)), strict=True)
        rows = (
            min(walks, key=lambda walk: abs(len(walk) - usual))
            for walks, usual in zip(attempts, self.lengths[labels], strict=True)
        )
        texts = tokenizer.batch_decode([[i for i in row if i not in unspoken] for row in rows])
        return [text.replace(str(tokenizer.unk_token), UNKNOWN_WORD) for text in texts]

    def rows_like_the_old(self, count: int, seed: int) -> list[tuple[Text, Label]]:
        """The labels come in their old proportions."""
        if not (count and self.rows.any()):
            return []
        random, config = np.random.default_rng(seed), self.config
        places = (np.arange(count) + 0.5) / count * self.rows.sum()
        labels = np.searchsorted(self.rows.cumsum(), places)
        sides = [self._texts(labels, random) for _ in range(2 if config.text_pair_column else 1)]
        names = np.array(config.label_names, object)[labels]
        return [
            (from_halves(parts), [name] if config.multi_label else name)
            for name, *parts in zip(names, *sides, strict=True)
        ]
