"""The page that `evaluate --report` writes."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from hf_agn.atomic.outputs import OutputFile
from hf_agn.data.identifiers import masked, masked_excerpt
from hf_agn.data.labelled import LabelledRows
from hf_agn.evaluation.measures.confidence import bins_of, coverage
from hf_agn.evaluation.predictions import Predictions
from hf_agn.evaluation.reporting.caveats import caveats, policy_figures, threshold_advice
from hf_agn.evaluation.reporting.distinctive_words import WordTally
from hf_agn.evaluation.reporting.intervals import intervals
from hf_agn.evaluation.reporting.verdict import verdict
from hf_agn.explaining.occlusion import texts_in
from hf_agn.explaining.predictor import explain_texts
from hf_agn.explaining.rendering import write_page
from hf_agn.inference.predictor import Scorer
from hf_agn.results import Explanation, LabelMetrics, Metrics, PartMetrics, Word
from hf_agn.task import Task

# How much the page shows. All are set by hand for display.
PAIRS_SHOWN = 12
WORDS_SHOWN = 6
LABELS_IN_MATRIX = 100
CHARACTERS_QUOTED = 3000

Point = tuple[float, float, str]  # x, y and a tooltip


def _confusions(predictions: Predictions) -> Counter[tuple[str, str]]:
    """Count the rows for each pair of a true and a predicted label.

    In a multi-label row, each missed label is paired with each one that was wrongly predicted.
    """
    names = predictions.label_names
    cells = Counter[tuple[str, str]]()
    for truth, answer in zip(
        map(set, predictions.references), map(set, predictions.predicted), strict=True
    ):
        cells.update((names[label], names[label]) for label in truth & answer)
        mixed_up = itertools.product(truth - answer, answer - truth)
        cells.update((names[missed], names[given]) for missed, given in mixed_up)
    return cells


def _confusion_views(
    predictions: Predictions, per_label: dict[str, LabelMetrics]
) -> dict[str, object]:
    """Return the report's most confused pairs of labels, and its confusion matrix.

    `confused` lists (true label, predicted label, rows, share of the true label's rows). `matrix`
    maps each true label to a list of the last three, for the most often confused labels.
    """
    cells = _confusions(predictions)
    involved = Counter[str]()
    wrong = [(pair, rows) for pair, rows in cells.most_common() if pair[0] != pair[1]]
    for pair, rows in wrong:
        involved.update(dict.fromkeys(pair, rows))
    worst = set(sorted(per_label, key=lambda name: -involved[name])[:LABELS_IN_MATRIX])
    shown = [name for name in per_label if name in worst]

    def cell(truth: str, answer: str) -> tuple[str, int, float]:
        """Return one entry of the confusion matrix, for a true and a predicted label.

        It is the predicted label, the number of rows with both, and their share of the true label's
        rows.
        """
        return answer, cells[truth, answer], cells[truth, answer] / max(per_label[truth]["rows"], 1)

    return {
        "confused": [(pair[0], *cell(*pair)) for pair, _ in wrong[:PAIRS_SHOWN]],
        "matrix": {truth: [cell(truth, answer) for answer in shown] for truth in shown},
    }


def _plots(predictions: Predictions) -> dict[str, object]:
    """Return the (x, y, tooltip) points of the report's two plots of accuracy.

    `calibration` plots it against confidence, and `coverage` against the share of rows answered.
    `coverage_floor` is the bottom of the second plot's accuracy axis.
    """
    confidence = np.array(predictions.confidence)
    correct = predictions.correct
    bins = bins_of(confidence, 10)
    calibration: list[Point] = [
        (confidence[inside].mean(), correct[inside].mean(), f"{inside.sum():,} rows")
        for inside in (bins == number for number in np.unique(bins))
    ]
    points = coverage(predictions, np.linspace(0.05, 1, 20).tolist())
    curve: list[Point] = [
        (p["answered"], p["accuracy"], f"confidence from {p['min_confidence']:.3f}") for p in points
    ]
    # In steps of 4%, so that the four grid lines fall on whole numbers.
    floor = min(math.floor(25 * min((p["accuracy"] for p in points), default=0)), 24) / 25
    return {"calibration": calibration, "coverage": curve, "coverage_floor": floor}


def _quotable(explanation: Explanation) -> dict[str, object]:
    """Return an explanation cut to the text's start, with addresses and long numbers masked."""
    words: list[Word] = []
    quoted: dict[str, object] = {"label": explanation["label"], "words": words}
    for part, text in enumerate(texts_in(explanation)):
        shown = quoted["text_pair" if part else "text"] = masked_excerpt(text, CHARACTERS_QUOTED)
        words += [
            {**word, "word": shown[word["start"] : word["end"]]}
            for word in explanation["words"]
            if word.get("part", 0) == part and word["end"] <= CHARACTERS_QUOTED
        ]
    return quoted


def _mistakes(
    scorer: Scorer, predictions: Predictions, lines: Sequence[int]
) -> Iterator[dict[str, object]]:
    """Yield each of the most confident wrong predictions, for the report.

    Each has the true and predicted labels, the confidence, and every word's contribution to a label
    that was wrongly given or missed. `lines` has each row's place in its file.
    """
    for row, text in predictions.surest_mistakes:
        truth, answer = (
            [predictions.label_names[label] for label in side[row]]
            for side in (predictions.references, predictions.predicted)
        )
        missed = [name for name in truth if name not in answer and name in scorer.task.labels]
        disputed = next(iter([name for name in answer if name not in truth] + missed), None)
        yield {
            "line": lines[row],
            "truth": truth,
            "answer": answer,
            "confidence": predictions.confidence[row],
            "explanation": _quotable(explain_texts(scorer, [text], disputed)[0]),
        }


def _ranked_labels(
    per_label: dict[str, LabelMetrics], task: Task
) -> list[tuple[str, LabelMetrics, str | None]]:
    """Sort the labels by their order, or else by rising F1. Unmeasured ones come last.

    Args:
        per_label: Each label's metrics.
        task: The model's task.

    Returns:
        Each label's name, its metrics, and the reason if it cannot be measured.
    """
    measured = []
    others = []
    for name in task.levels.sorted(sorted(per_label, key=lambda name: per_label[name]["f1"])):
        found = per_label[name]
        if name not in task.labels:
            others.append((name, found, "the model lacks this label"))
        elif found["rows"] == 0:
            others.append((name, found, "no row has this label"))
        else:
            measured.append((name, found, None))
    return [*measured, *others]


def _masked_parts(parts: dict[str, PartMetrics]) -> list[tuple[str, PartMetrics]]:
    """Return (value, metrics) pairs for the values of the column that results are grouped by.

    Addresses and long numbers in a value are masked. Such a value gets its position added, as in
    "(no. 3)", so that two masked values can be told apart.
    """
    found = []
    for place, (value, part) in enumerate(parts.items(), start=1):
        hidden = masked(value, "\N{BULLET}")
        found.append((value if hidden == value else f"{hidden} (no. {place})", part))
    return found


def write_evaluation_report(
    page: OutputFile,
    title: str,
    scorer: Scorer,
    predictions: Predictions,
    metrics: Metrics,
    words: WordTally,
    rows: LabelledRows,
) -> None:
    """Write the HTML report of an evaluation.

    Args:
        page: The file to write.
        title: The page's heading.
        scorer: The model, which is run again to explain its mistakes.
        predictions: Its answers to the rows.
        metrics: Their metrics.
        words: The rows' word counts, for each label's distinctive words.
        rows: The rows, once they have been read, for their places in the file.
    """
    write_page(
        "report.html",
        page,
        title=title,
        metrics=metrics,
        verdict=verdict(predictions, metrics),
        caveats=caveats(metrics),
        by=_masked_parts(metrics.get("by", {})),
        labels=_ranked_labels(metrics["per_label"], predictions.task),
        routing=[*threshold_advice(metrics), *policy_figures(metrics)],
        intervals=intervals(predictions),
        distinctive={
            label: words.distinctive(label, WORDS_SHOWN) for label in metrics["per_label"]
        },
        mistakes=list(_mistakes(scorer, predictions, rows.lines)),
        mistake_count=int((~predictions.correct).sum()),
        unit=rows.table.unit,
        **_plots(predictions),
        **_confusion_views(predictions, metrics["per_label"]),
    )
