"""A normalizer step that makes JavaScript lower-case Greek as `tokenizers` does.

JavaScript turns a capital sigma at the end of a word into a final sigma, and `tokenizers` into the
usual one. The step lower-cases that letter first, so in Python it changes no id.
"""

import json

from tokenizers import Tokenizer, normalizers

from hf_agn.tokenization.cleaning import normalizer_steps

SIGMA_STEP = normalizers.Replace("\N{GREEK CAPITAL LETTER SIGMA}", "\N{GREEK SMALL LETTER SIGMA}")


def add_sigma_step(tokenizer: Tokenizer) -> None:
    """Put the step before the normalizer that lower-cases a text, if the tokenizer has one."""
    steps = normalizer_steps(tokenizer)
    for place, step in enumerate(steps):
        described = json.loads(step.__getstate__())
        if described["type"] == "Lowercase" or described.get("lowercase"):
            tokenizer.normalizer = normalizers.Sequence(
                [*steps[:place], SIGMA_STEP, *steps[place:]]
            )
            return


def remove_sigma_step(tokenizer: Tokenizer) -> None:
    """Take the step out again, which leaves the usual steps that have a fast path."""
    steps = normalizer_steps(tokenizer)
    own = [step for step in steps if step.__getstate__() != SIGMA_STEP.__getstate__()]
    if len(own) < len(steps):
        tokenizer.normalizer = normalizers.Sequence(own)
