"""The `compare` command: a paired test of the model in use against its replacement."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from hf_agn.data.columns import ColumnRequest, choose_texts
from hf_agn.data.identifiers import masked_excerpt
from hf_agn.data.identity import identity_with_cells
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.labels import LabelSet, label_key
from hf_agn.data.sources import find_splits, pick_split
from hf_agn.data.texts import match_columns
from hf_agn.errors import InputError, listing
from hf_agn.evaluation.measures.ordinal import ordinal_metrics
from hf_agn.evaluation.overlap.row_sample import RowSample
from hf_agn.evaluation.overlap.seen_rows import has_seen, trained_on_message
from hf_agn.evaluation.paired import paired_difference
from hf_agn.evaluation.predictions import first_of_copies
from hf_agn.explaining.rendering import page_at, write_page
from hf_agn.inference.chunks import full_chunks
from hf_agn.inference.loading import load_scorer
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Predictor
from hf_agn.options import CompareOptions, assigned_pairs, verb
from hf_agn.results import Comparison, Difference, FlippedRow, LabelChange
from hf_agn.task import BLANK, Label, Task, Text, halves, names_in, shown
from hf_agn.task.levels import Levels
from hf_agn.utils.local_paths import short_name

logger = logging.getLogger(__name__)

# Fewer different rows are refused. Set by hand.
MIN_ROWS = 20
# How many fixed and broken rows are listed, and how much of each text. Set by hand for display.
FLIPS_KEPT = 100
CHARACTERS_QUOTED = 300
# A new label takes a few rows of the old ones, so it may cost them one point. Set by hand.
LOSS_FOR_NEW_LABELS = 0.01
VERDICTS = {
    "better": "The new model is better.",
    "worse": "The new model is worse.",
    "unclear": "These rows do not show that either model is better.",
}


@dataclass
class Tally:
    """Both models' results on each row and label, and the first rows fixed or broken."""

    shared_labels: set[str]
    old_labels: set[str]  # under the new model's names
    old_sample: RowSample = field(default_factory=RowSample)  # the texts as each model reads them
    new_sample: RowSample = field(default_factory=RowSample)
    # Each row's text identity and labels, which are equal for duplicates.
    cases: list[tuple[int, frozenset[str]]] = field(default_factory=list)
    old_right: list[bool] = field(default_factory=list)
    new_right: list[bool] = field(default_factory=list)
    rows_of: Counter[str] = field(default_factory=Counter)
    old_found: Counter[str] = field(default_factory=Counter)
    new_found: Counter[str] = field(default_factory=Counter)
    # With one label to a row, the rows by their true label and each model's answer.
    old_pairs: Counter[tuple[str, str]] = field(default_factory=Counter)
    new_pairs: Counter[tuple[str, str]] = field(default_factory=Counter)
    fixed: list[FlippedRow] = field(default_factory=list)
    broken: list[FlippedRow] = field(default_factory=list)

    def add(self, line: int, text: Text, truth: Label, old: Label, new: Label) -> None:
        """Record whether each model got a row right, and keep it as an example if only one did.

        Args:
            line: The row's number in its file.
            text: Its text, as the new model reads it.
            truth: Its label.
            old: The old model's prediction, under the new model's label names.
            new: The new model's prediction.
        """
        names, old_names, new_names = (set(names_in(label)) for label in (truth, old, new))
        self.old_right.append(old_names == names)
        self.new_right.append(new_names == names)
        identity = identity_with_cells(self.new_sample.add(text, truth), text)
        self.cases.append((identity, frozenset(names)))
        self.rows_of.update(names)
        self.old_found.update(names & old_names)
        self.new_found.update(names & new_names)
        if isinstance(truth, str):
            self.old_pairs[truth, str(old)] += 1
            self.new_pairs[truth, str(new)] += 1
        flips = self.fixed if self.new_right[-1] else self.broken
        if self.old_right[-1] != self.new_right[-1] and len(flips) < FLIPS_KEPT:
            quoted = " | ".join(masked_excerpt(half, CHARACTERS_QUOTED) for half in halves(text))
            flips.append({"line": line, "text": quoted, "label": truth, "old": old, "new": new})

    def difference(self, labels: set[str] | None = None) -> Difference | None:
        """Return both models' accuracy, the change with its 95% interval, and a verdict.

        With `labels`, only rows whose true labels are all among them count, and the result is
        `None` if there is no such row. The interval and the verdict count duplicates once.
        """
        rows = np.flatnonzero([labels is None or names <= labels for _, names in self.cases])
        if len(rows) == 0:
            return None
        distinct = rows[first_of_copies(self.cases[row] for row in rows)]
        old_right = np.array(self.old_right)
        new_right = np.array(self.new_right)
        found = paired_difference(old_right[rows], new_right[rows])
        evidence = paired_difference(old_right[distinct], new_right[distinct])
        return found | {"interval": evidence["interval"], "verdict": evidence["verdict"]}

    def per_label(self) -> dict[str, LabelChange]:
        """Return each label's rows and its recall under both models, the largest loss first."""
        names = sorted(self.rows_of, key=lambda n: (self.new_found[n] - self.old_found[n], n))
        return {
            name: {
                "rows": self.rows_of[name],
                "old": self.old_found[name] / self.rows_of[name],
                "new": self.new_found[name] / self.rows_of[name],
            }
            for name in names
        }


def _find_label(spelling: str, task: Task) -> str | None:
    """Return the model's label that a typed name refers to, or `None` if there is none.

    The empty label can be typed as nothing, or as the placeholder that is printed for it.
    """
    labels = {shown(name): name for name in sorted(task.labels)}
    return labels.get(LabelSet(list(labels)).name_of(spelling or shown(BLANK)))


def _new_names(options: CompareOptions, old: Task, new: Task) -> dict[str, str]:
    """Map each old label to its name in the new model, or to itself if that lacks it."""
    if (old.kind, old.has_pairs) != (new.kind, new.has_pairs):
        raise InputError(
            "Only one of the models reads pairs, or gives several labels to a row, so the same "
            "rows cannot score both."
        )
    new_labels = LabelSet(new.labels)
    names = {name: new_labels.name_of(name) for name in old.labels}
    only_old = [name for name, new_name in names.items() if new_name not in new.labels]
    only_new = [name for name in new.labels if name not in names.values()]
    if old.none_label in only_old and new.none_label in only_new:
        names[old.none_label] = new.none_label  # Both mean "none of these".
    for before, after in assigned_pairs(options.rename, old.labels):
        old_name = _find_label(before, old)
        new_name = _find_label(after, new)
        if old_name is None or new_name is None:
            raise InputError(
                f'--rename needs a label of each model, and not "{before}={after}". The old one '
                f"has {listing(map(shown, old.labels))}; the new one has "
                f"{listing(map(shown, new.labels))}."
            )
        names[old_name] = new_name
    return names


def _answers(predictor: Predictor, texts: list[Text]) -> Iterator[Label]:
    """Return the predicted label of each text."""
    return map(predictor.task.label_of, predictor.scorer.answer(texts).predicted)


def _score(
    rows: LabelledRows,
    old: Predictor,
    new: Predictor,
    names: dict[str, str],
    options: CompareOptions,
) -> Tally:
    """Run both models over the rows, and return a tally of which rows each got right.

    Each model reads the columns that it was trained on.

    Args:
        rows: The labelled rows, read as the new model expects them.
        old: The model in use.
        new: Its replacement.
        names: Maps each of the old model's labels to its name in the new one.
        options: The command's options, which may name the columns.
    """
    tally = Tally(set(names.values()).intersection(new.task.labels), set(names.values()))
    labels = LabelSet([*new.task.labels, *names.values()])
    old_columns = replace(rows.texts, html_to_text=old.task.columns.html_to_text)
    if not rows.request.text and match_columns(old.task.columns, rows.table.columns):
        old_columns = choose_texts(
            rows.table, ColumnRequest.from_options(options).for_task(old.task)
        )
    else:
        old_columns = old_columns.with_features(old.task.columns.features, rows.table.columns)
    read = ((rows.record, text, labels.named(label)) for text, label in rows)
    for chunk in full_chunks(read, TEXTS_PER_CHUNK):
        old_texts = [old_columns.read(rows.table, record) for record, _, _ in chunk]
        for text, (_, _, truth) in zip(old_texts, chunk, strict=True):
            tally.old_sample.add(text, truth)
        before = _answers(old, old_texts)
        after = _answers(new, [text for _, text, _ in chunk])
        for (record, text, truth), was, now in zip(chunk, before, after, strict=True):
            renamed = names[was] if isinstance(was, str) else sorted({names[name] for name in was})
            tally.add(record.number, text, truth, renamed, now)
    return tally


def _add_ordinal(found: Comparison, tally: Tally, order: Sequence[str]) -> None:
    """Add both models' mean error, share within one level and kappa, and order the labels' table.

    `order` is the ordered labels under the new model's names. If it is empty, nothing changes.
    """
    levels = Levels(list(dict.fromkeys(order)))
    old, new = (ordinal_metrics(levels, pairs) for pairs in (tally.old_pairs, tally.new_pairs))
    if old and new:
        found["mean_error"] = {"old": old["mean_error"], "new": new["mean_error"]}
        found["within_one"] = {"old": old["within_one"], "new": new["within_one"]}
        found["kappa"] = {"old": old["kappa"], "new": new["kappa"]}
        changes = found["per_label"]
        found["per_label"] = {name: changes[name] for name in levels.sorted(list(changes))}


def _describe_ordinal(found: Comparison) -> list[str]:
    """Return a sentence on how the metrics of ordered labels change, if there are any."""
    if "mean_error" not in found:
        return []
    metrics = [
        ("The mean error goes", found["mean_error"], ".2f"),
        ("the share within one level", found["within_one"], ".1%"),
        ("the weighted kappa", found["kappa"], ".3f"),
    ]
    parts = (
        f"{name} from {both['old']:{form}} to {both['new']:{form}}"
        for name, both, form in metrics
        if None not in both.values()
    )
    return [f"{', '.join(parts)}."]


def _describe_change(found: Difference) -> str:
    """Describe the change in accuracy, with its interval."""
    low, high = (100 * end for end in found["interval"])
    return (
        f"On {found['rows']:,} rows, accuracy goes from {found['old']:.1%} to {found['new']:.1%}: "
        f"{100 * found['difference']:+.1f} points (95% interval {low:+.1f} to {high:+.1f})."
    )


def _harms_old_labels(found: Comparison) -> bool:
    """Tell whether the new model is significantly worse on the rows of the old labels.

    A gain on added labels could hide that in the overall accuracy.
    """
    allowed_loss = LOSS_FOR_NEW_LABELS if found["added_labels"] else 0
    return any(
        part["verdict"] == "worse" and part["difference"] < -allowed_loss
        for part in filter(None, (found["shared"], found["old_labels"]))
    )


def _headline(found: Comparison) -> str:
    """Return a sentence on whether the new model is better or worse, or the rows cannot tell."""
    if found["trained_on"]:
        return "These rows can give no verdict, since they are not new to both models."
    if found["verdict"] != "worse" and _harms_old_labels(found):
        return "The new model is worse on the old labels."
    return VERDICTS[found["verdict"]]


def summary(found: Comparison) -> list[str]:
    """Return the verdict and the figures behind it, as lines for the terminal or the page."""
    lines = [
        _headline(found),
        _describe_change(found),
        f"It fixes {found['fixed']:,} of them and breaks {found['broken']:,}.",
        *_describe_ordinal(found),
    ]
    if found["copies"]:
        lines.append(
            f"The verdict and the interval rest on {found['rows'] - found['copies']:,} different "
            "rows, since copies count once."
        )
    for model, labels in (("new", found["added_labels"]), ("old", found["removed_labels"])):
        if labels:
            lines.append(f"Only the {model} model has: {listing(map(shown, labels))}.")
    parts = {"both have": found["shared"]}
    if found["old_labels"] != found["shared"]:
        parts["the old model has"] = found["old_labels"]
    for whose, part in parts.items():
        if part is not None:
            outcome = f" There it is {part['verdict']}." if part["verdict"] != "unclear" else ""
            lines.append(
                f"{_describe_change(part)} Those are the rows of the labels that {whose}.{outcome}"
            )
    lines += [
        f"The {model} model was trained on these rows, so its accuracy is too high."
        for model in found["trained_on"]
    ]
    return lines


def _models_trained_on(
    tally: Tally, old: Predictor, new: Predictor, names: dict[str, str], source: str
) -> list[str]:
    """Return which of "old" and "new" were trained on the rows, and warn of each.

    Args:
        tally: The results, with a sample of the rows for each model.
        old: The model in use.
        new: Its replacement.
        names: Maps each of the old model's labels to its name in the new one.
        source: The name of the rows' file, for the warning.
    """
    models = []
    sides = [("old", old, tally.old_sample, names), ("new", new, tally.new_sample, {})]
    for model, predictor, sample, renamed in sides:
        found = has_seen(predictor.scorer, sample, renamed)
        if found.is_seen:
            logger.warning(trained_on_message(f"The {model} model", source, found, sample))
            models.append(model)
    return models


@verb(CompareOptions)
def compare(options: CompareOptions) -> Comparison:
    """Score two models on the same rows, and test whether the new one is better or worse.

    Labels are matched by name. A row whose label a model lacks counts as wrong for that model.
    `fail_if_worse` also fails a model that is worse on the old labels, or was trained on the rows.

    Example:
        >>> hf_agn.compare("ticket-model", "ticket-model-2", "may.csv")["verdict"]
    """
    wanted = [options.split] if options.split else ["test", "validation", "train"]
    opener = pick_split(find_splits(options.data, options.encoding), *wanted)
    page = None if options.report is None else page_at(options.report)
    old = Predictor(load_scorer(options.old, device=options.device))
    new = Predictor(load_scorer(options.new, device=options.device))
    names = _new_names(options, old.task, new.task)
    known = list(dict.fromkeys([*new.task.labels, *names.values()]))
    renamed = {label_key(a): b for a, b in names.items() if a not in new.task.labels}
    request = ColumnRequest.from_options(options).for_task(new.task)
    old_names = ColumnRequest().for_task(old.task).names()
    request = replace(request, label_names=known, renamed=renamed, more=old_names)
    if BLANK in (*old.task.labels, *new.task.labels):  # Blank rows are read if either has them.
        request = replace(request, none_label=BLANK)
    rows = LabelledRows(opener, request, keep_empty_texts=True)

    tally = _score(rows, old, new, names, options)
    distinct = len(set(tally.cases))
    if distinct < MIN_ROWS:
        deduplicated = " without their copies" if distinct < len(rows) else ""
        raise InputError(
            f"{rows.table.name} has too few rows to judge by: {distinct}{deduplicated}. Give at "
            f"least {MIN_ROWS}, and some hundreds to see a small difference."
        )
    if tally.rows_of.keys().isdisjoint(known):
        raise InputError(f"{rows.table.name} has none of the models' labels. Check --label-column.")
    added = [name for name in new.task.labels if name not in tally.shared_labels]
    removed = known[len(new.task.labels) :]
    found: Comparison = {
        **cast(Difference, tally.difference()),
        "copies": len(rows) - distinct,
        "shared": tally.difference(tally.shared_labels) if added or removed else None,
        "old_labels": tally.difference(tally.old_labels) if added else None,
        "added_labels": added,
        "removed_labels": removed,
        "per_label": tally.per_label(),
        "fixed_rows": tally.fixed,
        "broken_rows": tally.broken,
        "trained_on": _models_trained_on(tally, old, new, names, rows.table.name),
        "failed": False,
    }
    old_order = [names.get(name, name) for name in old.task.label_order]
    _add_ordinal(found, tally, new.task.label_order or old_order)
    # Rows that the new model was trained on could hide any harm, so they cannot clear it.
    may_be_worse = found["verdict"] == "worse" or "new" in found["trained_on"]
    found["failed"] = options.fail_if_worse and (may_be_worse or _harms_old_labels(found))
    if found["trained_on"]:
        for part in filter(None, (found, found["shared"], found["old_labels"])):
            part["verdict"] = "unclear"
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
