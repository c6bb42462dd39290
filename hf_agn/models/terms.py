"""Terms, the things that are counted, and their integer keys.

A key holds the term's kind in its top bits and the term in the low 56. The layout is part of the
saved format: a new kind takes a new number, and the existing ones never change.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

TERM_KINDS = {"token": 1, "pair": 2}
KIND_STRIDE = 2**56
TOKEN_STRIDE = 2**28  # A pair's two token ids share the 56 bits.


def term_keys(input_ids: Tensor, kinds: Sequence[str]) -> Tensor:
    """Return an integer key for each term that ends at each token, `[batch, tokens, kinds]`.

    `kinds` names the terms: `token` for the token itself, and `pair` for it with the one before.
    Rows must be padded on the right. The first token is paired with the start of the text.
    """
    previous = nn.functional.pad(input_ids[:, :-1] + 1, (1, 0))
    terms = {"token": input_ids, "pair": previous * TOKEN_STRIDE + input_ids}
    return torch.stack([TERM_KINDS[kind] * KIND_STRIDE + terms[kind] for kind in kinds], dim=-1)


def without_repeats(keys: Tensor, mask: Tensor) -> Tensor:
    """Return each text's distinct keys in any order, with 0, which is no term, for the rest.

    Args:
        keys: `[batch, tokens, kinds]`.
        mask: `[batch, tokens]`, False on padding.
    """
    ascending = (keys * mask[..., None]).sort(dim=1).values
    previous = nn.functional.pad(ascending[:, :-1], (0, 0, 1, 0))
    return ascending * (ascending != previous)
