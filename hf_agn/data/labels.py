"""Deciding which spellings are one label, and what that label is called."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Self

from hf_agn.errors import listing
from hf_agn.task import Label

logger = logging.getLogger(__name__)

NUMBER = re.compile(r"-?\d+(\.\d+)?")
FINAL_PUNCTUATION = ".,;:!?\u3002\u3001"


def label_key(spelling: str) -> str:
    """Return the normalised form that all the spellings of one label share.

    `Spam`, `spam ` and `spam.` share a key, as do `1` and `1.0`. `01` and `C#` keep their own.
    """
    plain = " ".join(unicodedata.normalize("NFKC", spelling).casefold().split())
    unspaced = re.sub(r"(?<!\d) | (?!\d)", "", plain)
    bare = unspaced.rstrip(FINAL_PUNCTUATION) or unspaced
    return re.sub(r"^(-?\d+)\.0+$", r"\1", bare)


def in_words(label: str) -> str:
    """Spell a label's name as words: `CANCEL_ORDER` and `cancelOrder` give `cancel order`."""
    return " ".join(re.sub(r"[_/.:>-]+|(?<=[a-z])(?=[A-Z])", " ", label).lower().split())


def negated(name: str) -> str:
    """Return "not <name>", the other label of a binary task whose file names only one."""
    return f"not {name}"


def is_yes_or_no(names: Collection[str], model_labels: Collection[str]) -> bool:
    """Return whether yes-or-no annotations are read as two labels, `spam` and `not spam`, say.

    They are if the file asks about exactly one label, and the model, if any, has its negation.

    Args:
        names: The labels that the file asks about.
        model_labels: The labels of the model that the file is read for, if there is one.
    """
    if len(names) != 1:
        return False
    [name] = names
    return not model_labels or label_key(negated(name)) in map(label_key, model_labels)


class LabelSet:
    """Label names in the order of their ids, with a look-up from any spelling to its name."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._exact = set(names)
        self._by_key = {label_key(name): name for name in reversed(names)}

    @classmethod
    def from_spellings(cls, spellings: Counter[str], keep_apart: bool = False) -> Self:
        """Build a sorted label set, in which each label is named by its commonest spelling.

        Args:
            spellings: The number of rows with each spelling.
            keep_apart: Make each spelling a label of its own.
        """
        groups = defaultdict(list)
        for spelling, _ in spellings.most_common():
            groups[spelling if keep_apart else label_key(spelling)].append(spelling)
        if merged := [group for group in groups.values() if len(group) > 1]:
            shown = listing(" = ".join(f'"{spelling}"' for spelling in group) for group in merged)
            logger.warning(
                f"These spellings count as one label each: {shown}. To keep them apart, pass "
                "--keep-label-spellings."
            )
        names = sorted(group[0] if keep_apart else group[0].strip() for group in groups.values())
        if all(NUMBER.fullmatch(name) for name in names):
            names.sort(key=float)
        return cls(names)

    def extended(self, spellings: Counter[str], keep_apart: bool = False) -> Self:
        """Return a label set with these labels first, then the new ones in `spellings`, sorted.

        Args:
            spellings: The number of rows with each spelling. A new label is named by its commonest.
            keep_apart: Make each spelling a label of its own.
        """
        same = str if keep_apart else self.name_of
        new = Counter({s: rows for s, rows in spellings.items() if same(s) not in self._exact})
        return type(self)([*self.names, *self.from_spellings(new, keep_apart).names])

    def name_of(self, spelling: str) -> str:
        """Return a label's standard name (`spam` for `Spam.`), or the stripped input if unknown."""
        if spelling in self._exact:
            return spelling
        return self._by_key.get(label_key(spelling), spelling.strip())

    def named(self, label: Label) -> Label:
        """Return a row's label or labels in their standard spelling."""
        if isinstance(label, str):
            return self.name_of(label)
        return sorted(set(map(self.name_of, label)))
