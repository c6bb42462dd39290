"""What a saved model's parts did with a text: its counts, valve, attention and pyramid."""

from typing import cast

import torch
from torch import Tensor

from hf_agn.explaining.estimates import tokens_of_words
from hf_agn.explaining.occlusion import texts_in
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.models.attention import attention_weights
from hf_agn.models.modeling_adasent import AdaSentModel
from hf_agn.models.modeling_agn import AGNModel
from hf_agn.models.term_statistics import Statistics, TermStatistics
from hf_agn.models.terms import term_keys
from hf_agn.models.window import Tokens
from hf_agn.results import Explanation, PyramidView, Word
from hf_agn.task import from_halves


def _counts(statistics: TermStatistics, ids: Tensor, unknown: int | None) -> dict[str, int]:
    """Return a word's training count under each label that has it.

    A word of several pieces gets an upper bound: the least count of its pieces and their pairs.

    Args:
        statistics: The model's term statistics.
        ids: The word's token ids.
        unknown: The unknown token's id. A word with it has no counts.
    """
    config = statistics.config
    if len(ids) == 0 or unknown in ids.tolist():
        return {}
    keys = term_keys(ids[None], ["token", "pair"])[0]
    own = {"token": keys[:, 0], "pair": keys[1:, 1]}
    wanted = torch.cat([own[kind] for kind in config.term_kinds])
    counts = statistics.table.lookup(wanted).amin(0).tolist() if len(wanted) else []
    return {name: count for name, count in zip(config.label_names, counts, strict=False) if count}


def _agn_token_values(
    base: AGNModel, tokens: Tokens, statistics: Statistics | None
) -> dict[str, Tensor]:
    """Run the network on one text, and return a value for each token under up to three names.

    `valve` is the share of the token's features for which the valve is open. `attention` is the
    mean attention that the token receives, and `attention_without_statistics` is the same with the
    counts' vectors set to zero. A name is left out if the model lacks that layer.
    """
    encoding = base.encode(tokens, statistics)
    found = {}
    features = encoding.features
    if encoding.attention is not None:
        found["attention"] = encoding.attention[0].mean(0)
    if base.gate is not None:
        found["valve"] = base.gate.open_share(features)[0]
    if base.gate is not None and encoding.attention is not None:
        queries = base.gate(features, torch.zeros_like(features))
        ungated = attention_weights(queries, features, tokens.mask, base.config.attention_scaled)
        found["attention_without_statistics"] = ungated[0].mean(0)
    return found


def _pyramid_view(
    base: AdaSentModel, tokens: Tokens, statistics: Statistics | None, pieces: list[str]
) -> PyramidView:
    """Return how an AdaSent network combined one text's tokens, whose strings are `pieces`.

    AdaSent merges neighbouring nodes level by level. The result has the tokens, each level's weight
    in the prediction, and the weights with which each node mixes its children.
    """
    hierarchy = base.encode(tokens, statistics)
    return {
        "tokens": pieces,
        "level_beliefs": hierarchy.log_beliefs[0].exp().tolist(),
        "composition_weights": [w.tolist() for _, _, w in hierarchy.levels if w is not None],
    }


@torch.inference_mode()
def add_internals(scorer: TorchScorer, explanation: Explanation) -> None:
    """Add to an explanation, in place, what happened inside the network.

    Where the model has them, each word gets its training counts by label, how far the valve opens
    for it, and the attention that it receives. The last two are `None` past the network's window.
    An AdaSent model also adds `pyramid`, the weights with which it merged the tokens.
    """
    model = scorer.model
    tokenizer = scorer.tokenizer
    words = explanation["words"]
    if not tokenizer.is_fast:
        return
    base = cast(AGNModel | AdaSentModel, model.base_model)
    encoded = scorer.with_offsets(from_halves(texts_in(explanation)))
    ids = encoded["input_ids"].long()
    tokens, statistics = base.read(ids, None, encoded.get("token_type_ids"))
    if isinstance(base, AdaSentModel):
        pieces = tokenizer.convert_ids_to_tokens(tokens.ids[tokens.mask].tolist())
        explanation["pyramid"] = _pyramid_view(base, tokens, statistics, list(pieces))
        nodes = base.projection(base.word_vectors.embed(tokens))
        by_token = {} if base.gate is None else {"valve": base.gate.open_share(nodes)[0]}
    else:
        by_token = _agn_token_values(base, tokens, statistics)
    slot_of = {at: slot for slot, at in enumerate(tokens.window.positions[tokens.mask].tolist())}
    spans = zip(encoded.sequence_ids(), encoded["offset_mapping"][0].tolist(), strict=True)
    for word, positions in zip(words, tokens_of_words(spans, words), strict=True):
        if base.term_statistics is not None:
            word["counts"] = _counts(
                base.term_statistics, ids[0, positions], tokenizer.unk_token_id
            )
        slots = [slot_of[position] for position in positions if position in slot_of]
        means = {
            k: float(values[slots].mean()) if slots else None for k, values in by_token.items()
        }
        word.update(cast(Word, means))
