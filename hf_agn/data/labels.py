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
    """`Spam`, `spam ` and `spam.` share a key, as do `1` and `1.0`. Not so `01`, or `C#`."""
    plain = " ".join(unicodedata.normalize("NFKC", spelling).casefold().split())
    unspaced = re.sub(r"(?<!\d) | (?!\d)", "", plain)
    bare = unspaced.rstrip(FINAL_PUNCTUATION) or unspaced
    return re.sub(r"^(-?\d+)\.0+$", r"\1", bare)


def negated(name: str) -> str:
    """The label for "no" in a yes-or-no task whose file names only the label for "yes"."""
    return f"not {name}"


def is_yes_or_no(names: Collection[str], model_labels: Collection[str]) -> bool:
    """Whether a file that says yes or no to these labels is a task of one label and its negation.

    Args:
        model_labels: those of the model that the file is read for, if there is one.
    """
    if len(names) != 1:
        return False
    [name] = names
    return not model_labels or label_key(negated(name)) in map(label_key, model_labels)


class LabelSet:
    """Label names in the order of their ids, and the name that any spelling stands for."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._exact = set(names)
        self._by_key = {label_key(name): name for name in reversed(names)}

    @classmethod
    def from_spellings(cls, spellings: Counter[str], keep_apart: bool = False) -> Self:
        """Name each label by its commonest spelling."""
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
        """These labels, and after them those of the spellings that are new."""
        same = str if keep_apart else self.name_of
        new = Counter({s: rows for s, rows in spellings.items() if same(s) not in self._exact})
        return type(self)([*self.names, *self.from_spellings(new, keep_apart).names])

    def name_of(self, spelling: str) -> str:
        """The label's name, or the spelling itself for a label that is not in the set."""
        if spelling in self._exact:
            return spelling
        return self._by_key.get(label_key(spelling), spelling.strip())

    def named(self, label: Label) -> Label:
        """A row's label, or its labels, under their own names."""
        if isinstance(label, str):
            return self.name_of(label)
        return sorted(set(map(self.name_of, label)))
