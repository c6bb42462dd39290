"""Whether a model was trained on some rows: seen, unseen or unknown. Every command asks here.

A model stores nothing about a single row, so the answer comes from the digests of its whole data
sets, or else from its counts. A row that was counted has each of its terms in the counts of its
label. A new row often has a rare term that is missing there. `docs/methods/routing.md`
gives the test.
"""

import copy
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from hf_agn.data.identifiers import LONGEST_NAME, identifier_spans
from hf_agn.errors import InputError
from hf_agn.evaluation.overlap.row_sample import RowSample
from hf_agn.explaining.label_counts import Counts, is_pair, label_counts, pair_key
from hf_agn.inference.backends.cascade import Cascade
from hf_agn.inference.predictor import Scorer
from hf_agn.task import BY_TIME, DataSet, Label, Task, Text, halves, names_in
from hf_agn.tokenization.cleaning import NO_CLEANING
from hf_agn.tokenization.lengths import parts_to_tokenize

# Rows are seen if more than this share of their different texts were trained on. It is well above
# zero because new rows repeat some old texts too, most of all short ones. Set by hand;
# benchmarks/seen_rows.py measures how often the check is right.
SEEN_SHARE = 0.2
# Half of the 95% quantile of chi-squared: the width of a likelihood ratio interval.
LOG_LIKELIHOOD_DROP = 1.92
SHARES = np.linspace(0, 1, 101)  # the grid on which the likelihood is evaluated
# How much of each text is looked up. Set by hand, to bound the time.
TOKENS_READ = 256
CHARACTERS_READ = 4000
SPECIAL_TOKENS = 4  # the most that a tokenizer adds to a pair of texts

# For each of a row's terms that is counted just often enough, the chance of that if the row is new.
# It is `None` for a row that lacks a count, and so cannot have been trained on.
Chances = list[float] | None


class Finding(NamedTuple):
    """The outcome of checking whether a model was trained on some rows."""

    answer: Literal["seen", "unseen", "unknown"]
    overlap: int | None = None  # if they were seen, about how many of the rows were trained on

    @property
    def is_seen(self) -> bool:
        """Whether the model was shown to have been trained on the rows."""
        return self.answer == "seen"


UNSEEN = Finding("unseen")
UNKNOWN = Finding("unknown")


def _by_digests(task: Task, sample: RowSample, cut: DataSet | None) -> Finding:
    """Tell from hashes of whole data sets whether a model was trained on the rows.

    They are "seen" if they are one of its data sets, or come from one that it split differently.
    They are "unseen" if it used only their file and split it the same way, and otherwise "unknown".

    Args:
        task: The model's task, with the records of its data sets.
        sample: The rows.
        cut: If the rows were set aside from a larger file, the record of that file and its split.
    """
    if (known := task.data_set(sample.digest())) is not None:
        return Finding("seen", min(known["training_rows"], sample.rows))
    if cut is None:
        return UNKNOWN

    def split_of(data_set: DataSet) -> tuple[object, ...]:
        """Return the settings that decide how a data set was split."""
        return data_set["seed"], data_set["validation_share"], data_set["group_column"]

    same_file = [known for known in task.data_sets if known["digest"] == cut["digest"]]
    if any(split_of(known) != split_of(cut) for known in same_file):
        return Finding("seen", sample.rows)
    return UNSEEN if same_file and len(same_file) == len(task.data_sets) else UNKNOWN


def _always_split_alike(task: Task, cut: DataSet) -> bool:
    """Tell whether all the model's data sets were split at random just as the file `cut` was.

    That means with the same seed and the same share of validation rows.

    One seed and share set nearly the same rows aside, even from a file that has since grown.
    """
    cuts = {(known["seed"], known["validation_share"]) for known in task.data_sets}
    return cut["seed"] != BY_TIME and cuts == {(cut["seed"], cut["validation_share"])}


def _terms(text: Text, scorer: Scorer, tokenizer: Tokenizer) -> Counter[int]:
    """Count the tokens and pairs at a text's start, all of which training would have counted.

    Args:
        text: The text, before cleaning.
        scorer: The model, for its cleaning and its token limits.
        tokenizer: Its tokenizer, without cleaning, truncation or padding.
    """
    limit = scorer.token_limits.counted
    room = min((limit - SPECIAL_TOKENS) // len(halves(text)), TOKENS_READ)
    terms: Counter[int] = Counter()
    for part in parts_to_tokenize(text, limit):
        cleaned = scorer.cleaner.clean_string(part)
        start = cleaned[:CHARACTERS_READ]
        encoding = tokenizer.encode(start, add_special_tokens=False)
        uncounted = identifier_spans(start)
        if len(start) < len(cleaned):  # The cut may go through a word or an address.
            uncounted.append((len(start) - LONGEST_NAME, len(start)))
        ids = [
            None if any(begin < stop and at < end for at, stop in uncounted) else token
            for token, (begin, end) in zip(encoding.ids[:room], encoding.offsets, strict=False)
        ]
        terms.update(token for token in ids if token is not None)
        terms.update(
            pair_key(first, second)
            for first, second in itertools.pairwise(ids)
            if first is not None and second is not None
        )
    return terms


def _chance_of_just_enough(tables: Iterable[Counts]) -> dict[bool, float]:
    """Estimate the chance that a rare term of an unseen row has a training count of 1, not 0.

    By Good and Turing, the odds of that are twice the number of counts of 2 to the number of
    counts of 1. Texts from a template have few counts of 1, and so tell little.

    Returns:
        The chance for a pair under `True`, and for a token under `False`.
    """
    sizes = Counter(
        (is_pair(term), count) for table in tables for term, count in table.items() if count <= 2
    )
    chances = {}
    for kind in (False, True):
        # A small table gives these only roughly. Each is moved by one standard deviation, to the
        # side that proves less.
        once = sizes[kind, 1] - math.sqrt(sizes[kind, 1])
        twice = 2 * (sizes[kind, 2] + math.sqrt(sizes[kind, 2]) + 1)
        chances[kind] = twice / (twice + once)
    return chances


class _Counts:
    """A model's counts, under the names that the rows give its labels."""

    def __init__(self, scorer: Scorer, totals: Counts, renamed: Mapping[str, str]) -> None:
        self.totals = totals
        self.by_label: dict[str, Counter[int]] = {}
        for name, counts in label_counts(scorer).items():
            self.by_label.setdefault(renamed.get(name, name), Counter()).update(counts)
        self.stored = set(totals).union(*self.by_label.values())
        # The counts have pairs only if rare tokens were dropped. Neither kind is then complete.
        self.has_every_token = not any(map(is_pair, self.stored))
        self.chance_by_label = _chance_of_just_enough(self.by_label.values())
        self.chance_in_totals = _chance_of_just_enough([totals])

    def chances_if_new(self, terms: Counter[int], label: Label) -> Chances:
        """Look a row's terms up in the training counts, for signs that it was trained on.

        The counts are those of the row's label, or of all labels if that label has none.

        Returns:
            `None` if a term occurs more often in the row than in training, which proves the row
            new. Otherwise, for each term whose two counts are equal, the probability that a new
            row would match so by coincidence.
        """
        tables: list[Counts] = [self.by_label[n] for n in names_in(label) if n in self.by_label]
        chances = self.chance_by_label if tables else self.chance_in_totals
        found = []
        for term, own in terms.items():
            is_known = term in self.stored if tables else term in self.totals
            if is_known or (self.has_every_token and not is_pair(term)):
                count = min(table.get(term, 0) for table in tables or [self.totals])
                if count < own:
                    return None
                if count == own:
                    found.append(chances[is_pair(term)])
        return found


def chances_if_new(
    scorer: Scorer, rows: Iterable[tuple[Text, Label]], renamed: Mapping[str, str]
) -> list[Chances]:
    """Look each row's terms up in a model's training counts, for signs that it was trained on.

    Args:
        scorer: The model.
        rows: Texts with their labels.
        renamed: Maps the model's name for a label to the rows' name, where they differ.

    Returns:
        For each row, `None` if a term occurs more often in it than in training, which proves it
        new. Otherwise, for each term whose two counts are equal, the probability that a new row
        would match so by coincidence. A model without counts gives an empty list.
    """
    known = scorer.token_counts()
    if known.tokenizer is None or not known.counts:
        return []
    tokenizer = copy.deepcopy(known.tokenizer)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    NO_CLEANING.install(tokenizer)
    counts = _Counts(scorer, known.counts, renamed)
    return [counts.chances_if_new(_terms(text, scorer, tokenizer), label) for text, label in rows]


def _plausible_shares(
    rows: Sequence[Chances], combine: Callable[[list[float]], float]
) -> np.ndarray:
    """Return the plausible values for the share of rows that a model was trained on.

    They are the whole percentages inside a 95% likelihood ratio interval, the likeliest first.

    Args:
        rows: For each row, `None` if it is certainly new. Otherwise the probabilities that its rare
            terms match the training counts by coincidence.
        combine: Turns those probabilities into one for the row, such as their product.
    """
    log_likelihood = np.zeros(len(SHARES))
    for chances in rows:
        likelihood = 1 - SHARES
        if chances is not None:
            likelihood = SHARES + (1 - SHARES) * combine([1.0, *chances])
        log_likelihood += np.log(likelihood.clip(min=1e-300))
    order = np.argsort(-log_likelihood, kind="stable")
    is_plausible = log_likelihood >= log_likelihood.max() - LOG_LIKELIHOOD_DROP
    return np.asarray(SHARES[order[is_plausible[order]]])


def by_counts(chances: Sequence[Chances], rows: int) -> Finding:
    """Judge from term counts whether a model was trained on a file: "seen", "unseen" or "unknown".

    "Seen" means that more than a fifth of the texts were trained on, and comes with an estimate of
    the number of rows. A row's rare terms may be independent, or come as one phrase, as they do in
    texts from a template. Each verdict must hold under the assumption that speaks against it.

    Args:
        chances: For each of a sample of the file's texts, `None` if it is certainly new. Otherwise
            the probabilities that its rare terms match the training counts by coincidence.
        rows: How many rows the file has.
    """
    if_independent = _plausible_shares(chances, math.prod)
    if _plausible_shares(chances, min).min() > SEEN_SHARE:
        return Finding("seen", max(round(if_independent[0] * rows), 1))
    return UNSEEN if if_independent.max() <= SEEN_SHARE else UNKNOWN


def has_seen(
    scorer: Scorer,
    sample: RowSample,
    renamed: Mapping[str, str] | None = None,
    cut: DataSet | None = None,
) -> Finding:
    """Tell whether a saved model, an export or either half of a cascade was trained on the rows.

    Args:
        scorer: The model.
        sample: The rows.
        renamed: By the model's name for a label, the rows' name for it, where they differ.
        cut: If the rows were set aside from a larger file, the record of that file and its split.
    """
    if isinstance(scorer, Cascade):
        both = [has_seen(half, sample, renamed, cut) for half in (scorer.student, scorer.teacher)]
        if_not_seen = UNKNOWN if UNKNOWN in both else UNSEEN
        return next((found for found in both if found.is_seen), if_not_seen)
    found = _by_digests(scorer.task, sample, cut)
    if found == UNKNOWN:
        found = by_counts(chances_if_new(scorer, sample.kept.values(), renamed or {}), sample.rows)
    if found == UNKNOWN and cut is not None and _always_split_alike(scorer.task, cut):
        found = UNSEEN
    return found


def trained_on_message(model: str, source: str, found: Finding, sample: RowSample) -> str:
    """Return the warning that a model was trained on the rows that are to judge it.

    Args:
        model: What to call the model, such as "The teacher".
        source: The name of the rows' file.
        found: The outcome of the check, with about how many of the rows were trained on.
        sample: The rows.
    """
    return (
        f"{model} was trained on the rows of {source} (about {found.overlap:,} of the "
        f"{sample.rows:,}), so they cannot show how it does on new ones. Give labelled rows that "
        "it has not seen."
    )


def require_new_rows(scorer: Scorer, sample: RowSample, model: str, source: str) -> None:
    """Raise an `InputError` if the model was trained on the rows.

    Args:
        scorer: The model.
        sample: The rows.
        model: What the message calls the model, such as "The teacher".
        source: The name of the rows' file.
    """
    found = has_seen(scorer, sample)
    if found.is_seen:
        raise InputError(trained_on_message(model, source, found, sample))
