"""Comparing the model in use with the one that may replace it."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from hf_agn.data.columns import ColumnRequest, choose_texts
from hf_agn.data.identifiers import quotable
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.labels import LabelSet, label_key
from hf_agn.data.sources import find_splits, pick_split
from hf_agn.errors import InputError, listing
from hf_agn.evaluation.paired import paired_difference
from hf_agn.explaining.rendering import page_at, write_page
from hf_agn.inference.chunks import full_chunks
from hf_agn.inference.loading import load_scorer
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Predictor
from hf_agn.local_paths import short_name
from hf_agn.options import CompareOptions, assigned_pairs, verb
from hf_agn.results import Comparison, Difference, FlippedRow, LabelChange
from hf_agn.task import Label, Task, Text, halves, names_in, shown

logger = logging.getLogger(__name__)

FEWEST_ROWS = 20
FLIPS_KEPT, CHARACTERS_QUOTED = 100, 300
VERDICTS = {
    "better": "The new model is better.",
    "worse": "The new model is worse.",
    "unclear": "These rows do not show that either model is better.",
}


@dataclass
class Tally:
    """Each row's outcome, and the first rows that flipped."""

    shared_labels: set[str]
    old_right: list[bool] = field(default_factory=list)
    new_right: list[bool] = field(default_factory=list)
    is_shared: list[bool] = field(default_factory=list)
    rows_of: Counter[str] = field(default_factory=Counter)
    old_found: Counter[str] = field(default_factory=Counter)
    new_found: Counter[str] = field(default_factory=Counter)
    fixed: list[FlippedRow] = field(default_factory=list)
    broken: list[FlippedRow] = field(default_factory=list)

    def add(self, line: int, text: Text, truth: Label, old: Label, new: Label) -> None:
        names, old_names, new_names = (set(names_in(label)) for label in (truth, old, new))
        self.old_right.append(old_names == names)
        self.new_right.append(new_names == names)
        self.is_shared.append(names <= self.shared_labels)
        self.rows_of.update(names)
        self.old_found.update(names & old_names)
        self.new_found.update(names & new_names)
        flips = self.fixed if self.new_right[-1] else self.broken
        if self.old_right[-1] != self.new_right[-1] and len(flips) < FLIPS_KEPT:
            quoted = " | ".join(quotable(half, CHARACTERS_QUOTED) for half in halves(text))
            flips.append({"line": line, "text": quoted, "label": truth, "old": old, "new": new})

    def per_label(self) -> dict[str, LabelChange]:
        """Those that lost the most rows come first."""
        names = sorted(self.rows_of, key=lambda n: (self.new_found[n] - self.old_found[n], n))
        return {
            name: {
                "rows": self.rows_of[name],
                "old": self.old_found[name] / self.rows_of[name],
                "new": self.new_found[name] / self.rows_of[name],
            }
            for name in names
        }


def _new_names(options: CompareOptions, old: Task, new: Task) -> dict[str, str]:
    """Each old label as the new model calls it, if it has it."""
    if (old.multi_label, old.has_pairs) != (new.multi_label, new.has_pairs):
        raise InputError(
            "Only one of the models reads pairs, or gives several labels to a row, so the same "
            "rows cannot score both."
        )
    old_labels, new_labels = LabelSet(old.labels), LabelSet(new.labels)
    names = {name: new_labels.name_of(name) for name in old.labels}
    for before, after in assigned_pairs(options.rename, old.labels):
        if old_labels.name_of(before) not in names or new_labels.name_of(after) not in new.labels:
            raise InputError(
                f'--rename needs a label of each model, and not "{before}={after}". The old one '
                f"has {listing(old.labels)}; the new one has {listing(new.labels)}."
            )
        names[old_labels.name_of(before)] = new_labels.name_of(after)
    return names


def _answers(predictor: Predictor, texts: list[Text]) -> Iterator[Label]:
    return map(predictor.task.label_of, predictor.answers(texts).predicted)


def _score(
    rows: LabelledRows,
    old: Predictor,
    new: Predictor,
    names: dict[str, str],
    options: CompareOptions,
) -> Tally:
    tally = Tally(set(names.values()).intersection(new.task.labels))
    labels = LabelSet([*new.task.labels, *names.values()])
    old_columns = rows.texts
    if not rows.request.text and set(old.task.columns.text or [None]) <= set(rows.table.columns):
        old_columns = choose_texts(
            rows.table, ColumnRequest.from_options(options).for_task(old.task)
        )
    read = ((rows.record, text, labels.named(label)) for text, label in rows)
    for chunk in full_chunks(read, TEXTS_PER_CHUNK):
        before = _answers(old, [old_columns.read(rows.table, record) for record, _, _ in chunk])
        after = _answers(new, [text for _, text, _ in chunk])
        for (record, text, truth), was, now in zip(chunk, before, after, strict=True):
            renamed = names[was] if isinstance(was, str) else sorted({names[name] for name in was})
            tally.add(record.number, text, truth, renamed, now)
    return tally


def _figures(found: Difference) -> str:
    low, high = (100 * end for end in found["interval"])
    return (
        f"On {found['rows']:,} rows, accuracy goes from {found['old']:.1%} to {found['new']:.1%}: "
        f"{100 * found['difference']:+.1f} points (95% interval {low:+.1f} to {high:+.1f})."
    )


def summary(found: Comparison) -> list[str]:
    """The verdict, and then what bears it out, for the terminal and the page alike."""
    lines = [
        VERDICTS[found["verdict"]],
        _figures(found),
        f"It fixes {found['fixed']:,} of them and breaks {found['broken']:,}.",
    ]
    for model, labels in (("new", found["added_labels"]), ("old", found["removed_labels"])):
        if labels:
            lines.append(f"Only the {model} model has: {listing(map(shown, labels))}.")
    if (shared := found["shared"]) is not None:
        outcome = f" There it is {shared['verdict']}." if shared["verdict"] != "unclear" else ""
        lines.append(
            f"{_figures(shared)} Those are the rows of the labels that both have.{outcome}"
        )
    lines += [
        f"The {model} model was trained on these rows, which flatters it."
        for model in found["trained_on"]
    ]
    return lines


@verb(CompareOptions)
def compare(options: CompareOptions) -> Comparison:
    """Score two models on the same rows, and test whether the new one is better or worse.

    Labels are matched by name. A row whose label a model lacks counts as wrong for that model.

    Example:
        >>> hf_agn.compare("ticket-model", "ticket-model-2", "may.csv")["verdict"]
    """
    wanted = [options.split] if options.split else ["test", "validation", "train"]
    opener = pick_split(find_splits(options.data, options.encoding), *wanted)
    page = None if options.report is None else page_at(options.report)
    old, new = Predictor(load_scorer(options.old)), Predictor(load_scorer(options.new))
    names = _new_names(options, old.task, new.task)
    known = list(dict.fromkeys([*new.task.labels, *names.values()]))
    renamed = {label_key(a): b for a, b in names.items() if a not in new.task.labels}
    request = ColumnRequest.from_options(options).for_task(new.task)
    rows = LabelledRows(opener, replace(request, label_names=known, renamed=renamed), True)

    tally = _score(rows, old, new, names, options)
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"{rows.table.name} has too few rows to judge by: {len(rows)}. Give at least "
            f"{FEWEST_ROWS}, and some hundreds to see a small difference."
        )
    if tally.rows_of.keys().isdisjoint(known):
        raise InputError(f"{rows.table.name} has none of the models' labels. Check --label-column.")
    old_right, new_right, is_shared = map(
        np.array, (tally.old_right, tally.new_right, tally.is_shared)
    )
    difference, digest = paired_difference(old_right, new_right), rows.digest()
    shared = None
    if is_shared.any() and len(tally.shared_labels) < len(known):
        shared = paired_difference(old_right[is_shared], new_right[is_shared])
    found: Comparison = {
        **difference,
        "shared": shared,
        "added_labels": [name for name in new.task.labels if name not in tally.shared_labels],
        "removed_labels": known[len(new.task.labels) :],
        "per_label": tally.per_label(),
        "fixed_rows": tally.fixed,
        "broken_rows": tally.broken,
        "trained_on": [n for n, m in (("old", old), ("new", new)) if m.task.data_set(digest)],
        "failed": options.fail_if_worse and difference["verdict"] == "worse",
    }
    for model in found["trained_on"]:
        logger.warning(f"The {model} model was trained on these rows. Give rows new to both.")
    if page is not None:
        title = f"{short_name(options.new)} against {short_name(options.old)}"
        write_page(
            "comparison.html",
            page,
            title=title,
            found=found,
            summary=summary(found),
            unit=rows.table.unit,
        )
    return found
