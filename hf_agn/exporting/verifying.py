"""Comparing an export with its original, from raw strings to scores."""

import numpy as np

from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.inference.predictor import Scorer
from hf_agn.models.terms import KIND_STRIDE, TERM_KINDS
from hf_agn.task import Answers, Text

# Texts that test a tokenizer and the cleaning: empty, not ASCII, special tokens, a quoted reply.
ODD_TEXTS = [
    "",
    " ",
    "Où  est\tle colis\u00a0?\n我的包裹 🙂 e\u0301 \u0301",
    "[SEP] </s> [PAD] a,b",
    "Where is it?\n> my card\nThanks,\nAnn\nOn 3 May, Bo wrote:\nhello",
]
# The random texts' lengths in tokens, and the batch sizes. Set by hand, to vary the padding.
LENGTHS = (1, 2, 3, 5, 8, 8, 13, 21, 40)
LONGEST_PROBE = 8192
BATCH_SIZES = (1, 3, 100)
# Familiarity is a rank, which moves further among close values than a score does, and matters less.
# Its weight is set by hand.
FAMILIARITY_WEIGHT = 0.01


def _compared(answers: Answers) -> np.ndarray:
    """Return the values on which an export must agree with its model, `[texts, labels + 1]`.

    They are each text's scores, then its familiarity (0 if unknown), scaled down to matter less.
    """
    familiarity = FAMILIARITY_WEIGHT * np.nan_to_num(answers.familiarity)
    return np.column_stack([answers.scores, familiarity])


class Comparison:
    """Test texts for an export, with the original model's scores for them.

    The texts are made of the model's own tokens, and range from empty to past its length limits.
    """

    def __init__(self, original: TorchScorer) -> None:
        config = original.model.config
        random = np.random.default_rng(0)
        ids = np.arange(config.vocab_size)
        if (statistics := original.model.term_statistics) is not None:
            keys = statistics.table.keys.cpu().numpy()
            counted = keys[keys // KIND_STRIDE == TERM_KINDS["token"]] % KIND_STRIDE
            ids = counted if len(counted) else ids
        limits = sorted(
            {min(n + 9, LONGEST_PROBE) for n in (config.max_tokens, config.token_limit)}
        )
        drawn = (random.choice(ids, length).tolist() for length in (*LENGTHS, *limits))
        texts = [str(original.tokenizer.decode(row, skip_special_tokens=True)) for row in drawn]
        texts = [*ODD_TEXTS, *texts]
        pairs: list[Text] = [(text, texts[index - 3]) for index, text in enumerate(texts)]
        self.groups: list[list[Text]] = (
            [pairs] if config.text_pair_column else [[*texts], pairs[5:9]]
        )
        self.expected = self.results(original, BATCH_SIZES[-1:])

    def results(self, scorer: Scorer, batch_sizes: tuple[int, ...] = BATCH_SIZES) -> np.ndarray:
        """Score the test texts at each batch size, and return `[batch sizes, texts, labels + 1]`.

        The last axis has each label's score, then the familiarity, scaled down to matter less.
        """

        def in_batches(size: int) -> np.ndarray:
            """Return each test text's scores and scaled familiarity, in batches of this size."""
            batches = (
                texts[at : at + size] for texts in self.groups for at in range(0, len(texts), size)
            )
            return np.concatenate([_compared(scorer.answer(batch)) for batch in batches])

        return np.stack(list(map(in_batches, batch_sizes)))

    def differences(self, export: Scorer) -> np.ndarray:
        """Return how far an export is from the original model, as `[batch sizes, test texts]`.

        Each is the largest absolute difference in a score or the scaled familiarity. NaN gives 1.
        """
        found = abs(self.results(export) - self.expected).max(2)
        return np.asarray(np.nan_to_num(found, nan=1.0))
