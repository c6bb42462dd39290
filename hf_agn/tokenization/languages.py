"""Noticing that a pretrained vocabulary is English and the texts are not."""

import itertools
import logging
from collections.abc import Iterable

from transformers import PreTrainedTokenizerBase

logger = logging.getLogger(__name__)

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAMPLE_TEXTS = 1000
# English texts have a borrowed word or a name with an accent far less often than this.
FOREIGN_TEXT_SHARE = 0.3
# An English vocabulary has other scripts' single letters, but hardly any of their words.
FOREIGN_WORD_SHARE, FOREIGN_LETTERS = 0.02, 3000


def _is_foreign(text: str) -> bool:
    return not text.isascii() and any(char.isalpha() and not char.isascii() for char in text)


def is_english_only(tokenizer: PreTrainedTokenizerBase) -> bool:
    pieces = tokenizer.batch_decode([[index] for index in tokenizer.get_vocab().values()])
    lengths = [len(piece.strip("# ")) for piece in pieces if _is_foreign(piece)]
    letters = lengths.count(1)
    return letters < FOREIGN_LETTERS and len(lengths) - letters < FOREIGN_WORD_SHARE * len(pieces)


def warn_if_foreign(texts: Iterable[str], tokenizer: PreTrainedTokenizerBase, source: str) -> None:
    sample = [_is_foreign(text[:1000]) for text in itertools.islice(texts, SAMPLE_TEXTS)]
    if sum(sample) > FOREIGN_TEXT_SHARE * len(sample) and is_english_only(tokenizer):
        logger.warning(
            f"{sum(sample) / len(sample):.0%} of the first texts have letters that English lacks, "
            f"and {source} knows only English words. Try --model {MULTILINGUAL_ENCODER}, or "
            "--model cnn --set word_vectors=random."
        )
