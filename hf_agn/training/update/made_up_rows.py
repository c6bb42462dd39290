"""Making up rows like a model's old training rows, from its counts of tokens and pairs.

The old rows are not kept, and a network that saw only new ones would forget them.
"""

from typing import NamedTuple

import numpy as np

from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.count_table import CountTable
from hf_agn.models.terms import KIND_STRIDE, TERM_KINDS, TOKEN_STRIDE


class Chain(NamedTuple):
    """A Markov chain for each label. A state is a label and the last token's id plus 1."""

    states: np.ndarray  # ascending, one for each counted pair
    next_ids: np.ndarray
    cumulative: np.ndarray  # of the pairs' counts, from 0
    visits: dict[int, int]  # each state's count, with the times that a text ended there
    starts: np.ndarray  # the number of texts under each label


def chain_of(table: CountTable, config: BaseConfig) -> Chain:
    keys, labels, counts = (column.numpy() for column in table.entries())
    kinds, terms = np.divmod(keys, KIND_STRIDE)
    kinds = np.where(labels < len(config.label_names), kinds, 0)
    is_token, is_pair = (kinds == TERM_KINDS[kind] for kind in ("token", "pair"))
    previous, next_ids = np.divmod(terms[is_pair], TOKEN_STRIDE)
    states = labels[is_pair] * TOKEN_STRIDE + previous
    order = np.argsort(states, kind="stable")
    visited = labels[is_token] * TOKEN_STRIDE + terms[is_token] + 1
    visits = dict(zip(visited.tolist(), counts[is_token].tolist(), strict=True))
    starts = np.bincount(
        labels[is_pair], counts[is_pair] * (previous == 0), len(config.label_names)
    )
    cumulative = np.append(0, counts[is_pair][order].cumsum())
    return Chain(
        states[order],
        next_ids[order],
        cumulative,
        visits,
        starts if visits else np.zeros_like(starts),
    )


def made_up_rows(chain: Chain, count: int, longest: int, seed: int) -> list[list[int]]:
    """Token ids, with the labels in their old proportions."""
    if count == 0:
        return []
    random = np.random.default_rng(seed)
    places = (np.arange(count) + 0.5) / count * chain.starts.sum()
    labels = np.searchsorted(chain.starts.cumsum(), places)
    rows: list[list[int]] = [[] for _ in labels]
    walking, states = np.arange(count), labels * TOKEN_STRIDE
    for _ in range(longest):
        low = chain.cumulative[np.searchsorted(chain.states, states, "left")]
        high = chain.cumulative[np.searchsorted(chain.states, states, "right")]
        visits = np.maximum([chain.visits.get(state, 1) for state in states.tolist()], high - low)
        drawn = low + random.integers(0, visits)
        walking, drawn = walking[drawn < high], drawn[drawn < high]
        if len(walking) == 0:
            break
        ids = chain.next_ids[np.searchsorted(chain.cumulative, drawn, "right") - 1]
        for row, token in zip(walking.tolist(), ids.tolist(), strict=True):
            rows[row].append(token)
        states = labels[walking] * TOKEN_STRIDE + ids + 1
    return rows
