"""Taking quoted replies and signatures out of e-mails.

Each pattern of `mail_patterns` is a step in the tokenizer's normalizer, so whatever tokenizes a
text also cleans it.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from tokenizers import AddedToken, Regex, Tokenizer, normalizers, pre_tokenizers

from hf_agn.task import Text, from_halves, halves
from hf_agn.task.features import CELL_TOKEN, split_cells
from hf_agn.tokenization.mail_patterns import (
    ENVELOPE,
    FINAL_QUOTE,
    HISTORY,
    REPLY,
    SIGNATURE,
    UNMARKED_REPLY,
)

PATTERNS = {
    "quotes": [HISTORY, UNMARKED_REPLY, REPLY, FINAL_QUOTE, ENVELOPE],
    "signatures": [SIGNATURE],
}
PARTS = tuple(PATTERNS)
# A named group marks our steps among a tokenizer's own. Version 0.2.0 used a regex comment.
MARK = re.compile(r"\(\?(?:<clean_|#clean )(quotes|signatures)")
# A mail for each part, from which that part removes something.
SAMPLE_MAILS = (
    "my card was charged twice\n\nOn 3 May 2026, Ann wrote:\n> Did it arrive?",
    "my card was charged twice\n\nKind regards,\nAnn",
)


def normalizer_steps(tokenizer: Tokenizer) -> list[normalizers.Normalizer]:
    """Return the tokenizer's normalizers as a list."""
    normalizer = tokenizer.normalizer
    if isinstance(normalizer, normalizers.Sequence):
        return [normalizer[index] for index in range(len(normalizer))]
    return [] if normalizer is None else [normalizer]


def _cleaning_pattern(step: normalizers.Normalizer) -> str | None:
    """Return a normalizer's regex if it removes e-mail quotes or signatures, or else `None`."""
    if not isinstance(step, normalizers.Replace):
        return None
    pattern: str = json.loads(step.__getstate__())["pattern"].get("Regex", "")
    return pattern if MARK.match(pattern) else None


def _find_added_tokens_after_cleaning(tokenizer: Tokenizer) -> None:
    """Make the tokenizer match its added tokens after normalizing a text, and not before.

    Otherwise one such as Gemma's line break would cut an e-mail up before its quotes and signature
    are removed. Special tokens, and those that the normalizer would alter, stay as they are.
    """
    later = []
    for token in tokenizer.get_added_tokens_decoder().values():
        is_intact = tokenizer.normalizer.normalize_str(token.content) == token.content
        is_cell = CELL_TOKEN.fullmatch(token.content) is not None
        if is_intact and not (token.special or token.normalized or is_cell):
            edges = {"lstrip": token.lstrip, "rstrip": token.rstrip}
            later.append(
                AddedToken(token.content, single_word=token.single_word, normalized=True, **edges)
            )
    tokenizer.add_tokens(later)


@dataclass(frozen=True)
class Cleaner:
    """Removes the matches of its patterns from a text, one pattern after another.

    A cleaner without patterns changes nothing, and is falsy.
    """

    patterns: tuple[str, ...] = ()

    @classmethod
    def named(cls, parts: Iterable[str]) -> Self:
        """Return the cleaner that removes `parts`, each of which is `quotes` or `signatures`."""
        chosen = sorted(set(parts), key=PARTS.index)
        return cls(tuple(f"(?<clean_{part}>{rule})" for part in chosen for rule in PATTERNS[part]))

    @classmethod
    def of(cls, tokenizer: Tokenizer | None) -> Self:
        """Return the cleaner that is installed in a tokenizer, which may be empty."""
        steps = [] if tokenizer is None else normalizer_steps(tokenizer)
        return cls(tuple(filter(None, map(_cleaning_pattern, steps))))

    def __bool__(self) -> bool:
        return bool(self.patterns)

    @property
    def names(self) -> list[str]:
        """What this removes from an e-mail: `quotes`, `signatures`, both in that order, or none."""
        marked = {mark[1] for pattern in self.patterns if (mark := MARK.match(pattern))}
        return [part for part in PARTS if part in marked]

    @property
    def is_faulty(self) -> bool:
        """Whether this has version 0.2.0's patterns, which can remove an e-mail's own message."""
        return any(pattern.startswith("(?#") for pattern in self.patterns)

    @cached_property
    def _replacements(self) -> list[normalizers.Normalizer]:
        """A normalizer for each pattern, which deletes its matches."""
        return [normalizers.Replace(Regex(pattern), "") for pattern in self.patterns]

    @cached_property
    def _splitters(self) -> list[pre_tokenizers.Split]:
        """A pre-tokenizer for each cleaning regex, which gives the offsets of what stays."""
        return [pre_tokenizers.Split(Regex(pattern), "removed") for pattern in self.patterns]

    def install(self, tokenizer: Tokenizer) -> None:
        """Make a tokenizer clean e-mails with this cleaner's regexes, in place of any that it had.

        They become the first steps of its normalizer.
        """
        if self != self.of(tokenizer):
            own = [step for step in normalizer_steps(tokenizer) if _cleaning_pattern(step) is None]
            tokenizer.normalizer = normalizers.Sequence([*self._replacements, *own])
            if self:
                _find_added_tokens_after_cleaning(tokenizer)

    def takes_effect_in(self, tokenizer: Tokenizer) -> bool:
        """Return whether the tokenizer itself removes what this does, on two sample mails."""
        return all(
            tokenizer.encode(mail).ids == tokenizer.encode(self.clean_string(mail)).ids
            for mail in SAMPLE_MAILS
        )

    def clean_string(self, text: str) -> str:
        """Return a string without the e-mail quotes or signatures that this cleaner removes.

        A single line is left as it is.
        """
        if not self.patterns or "\n" not in text:
            return text
        cells, text = split_cells(text)
        if cells:  # A tokenizer takes those tokens out first, and normalises what follows them.
            cells = cells[:-1]
            text = f"\n{text}"
        for step in self._replacements:
            text = step.normalize_str(text)
        return cells + text

    def clean(self, text: Text) -> Text:
        """Return a text, or both of a pair, without the quotes or signatures that this removes."""
        return from_halves(list(map(self.clean_string, halves(text))))

    def kept_positions(self, text: str) -> Sequence[int]:
        """Return where each character of the cleaned text stands in the original."""
        positions: Sequence[int] = range(len(text))
        for splitter in self._splitters if "\n" in text else ():
            kept = splitter.pre_tokenize_str(text)
            positions = [at for _, (start, end) in kept for at in positions[start:end]]
            text = "".join(piece for piece, _ in kept)
        return positions


NO_CLEANING = Cleaner()
# This cleaner changes only a text that is plainly an e-mail, so it serves to detect those.
MAIL_DETECTOR = Cleaner((HISTORY, UNMARKED_REPLY, REPLY, SIGNATURE))


def mend_cleaning(tokenizer: Tokenizer | None) -> bool:
    """Replace version 0.2.0's faulty e-mail cleaning in a tokenizer. Return whether it had any."""
    cleaner = Cleaner.of(tokenizer)
    if tokenizer is not None and cleaner.is_faulty:
        Cleaner.named(cleaner.names).install(tokenizer)
    return cleaner.is_faulty
