"""Telling when texts are in a language that a model's encoder cannot read."""

import copy
from collections.abc import Sequence

from tokenizers import models

from hf_agn.inference.predictor import Scorer
from hf_agn.task import Text, halves, without_cells
from hf_agn.tokenization.languages import (
    CHARACTERS_READ,
    FOREIGN_SHARE,
    foreign_texts,
    has_only_english,
    words_in,
)

# Both were set by hand. A model that was trained on a language has counted most of its tokens.
TEXTS_READ = 200
UNCOUNTED_SHARE = 0.3
ADVICE = "Train again with some of them as --unlabelled, and a multilingual encoder will be chosen."


def unreadable_share(scorer: Scorer, texts: Sequence[Text]) -> float:
    """Return the share of the first 200 texts that seem foreign to a model's English vocabulary.

    It is 0 if that is under a tenth, if the vocabulary is multilingual or was made from the
    training rows, and if the model was trained on such texts.
    """
    tokenizer, counts = scorer.token_counts()
    if tokenizer is None or isinstance(tokenizer.model, models.WordLevel):
        return 0.0
    starts = [halves(without_cells(text))[0][:CHARACTERS_READ] for text in texts[:TEXTS_READ]]
    if tokenizer.padding:
        tokenizer = copy.deepcopy(tokenizer)
        tokenizer.no_padding()
    unknown = tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", None) or "<unk>")

    def encode(words: list[str]) -> list[list[int]]:
        """Return each word's token ids."""
        return [found.ids for found in tokenizer.encode_batch(words, add_special_tokens=False)]

    judged = foreign_texts(starts, encode, unknown)
    foreign = [starts[row] for row, is_foreign in judged.items() if is_foreign]
    if not foreign or len(foreign) < FOREIGN_SHARE * len(judged):
        return 0.0
    ids = [token for own in encode([" ".join(words_in(t)) for t in foreign]) for token in own]
    if sum(token == unknown or token not in counts for token in ids) < UNCOUNTED_SHARE * len(ids):
        return 0.0
    pieces = tokenizer.decode_batch([[token] for token in tokenizer.get_vocab().values()])
    return len(foreign) / len(judged) if has_only_english(pieces) else 0.0


def unreadable_message(share: float) -> str:
    """Return the sentences that name language as the cause of poor answers, and the way out."""
    return (
        f"{share:.0%} of the first texts seem to be in a language that the model cannot read, as "
        f"it knows only English words. {ADVICE}"
    )
