"""What a study's rows say: each cell's figures, its baseline, and the published figure."""

import json
import statistics
import warnings
from dataclasses import dataclass

from scipy import stats

from hf_agn.experiments.harness import Row
from hf_agn.experiments.plan import Cell, Run
from hf_agn.experiments.results import Results
from hf_agn.experiments.study import Labels, Metric, Study

RATES = ("accuracy", "macro_f1", "micro_f1", "calibration_error")
METRIC_NAMES = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "micro_f1": "micro F1",
    "calibration_error": "expected calibration error",
    "parameters": "parameters",
    "seconds_per_epoch": "seconds for an epoch",
    "counting_seconds": "seconds of counting",
}


@dataclass
class CellSummary:
    """A cell's values of one metric, by seed and fold. Rates are percentages, as in papers."""

    cell: Cell
    values: dict[tuple[int, int | None], float]
    published: float | None
    baseline: "CellSummary | None" = None

    @property
    def mean(self) -> float:
        """The metric's mean over the cell's finished runs."""
        return statistics.fmean(self.values.values())

    @property
    def std(self) -> float | None:
        """The sample standard deviation, or `None` for fewer than two runs."""
        return statistics.stdev(self.values.values()) if len(self.values) > 1 else None

    def p_value(self) -> float | None:
        """Return the p-value of a two-sided t-test of this cell's runs against the baseline's.

        It is `None` without a baseline cell, or if the runs are too few or too alike to test.

        The test is paired where both sides ran the same folds, and otherwise Welch's.
        """
        if self.baseline is None or None in (self.std, self.baseline.std):
            return None
        ours = self.values
        theirs = self.baseline.values
        with warnings.catch_warnings(action="ignore"):  # Runs often tie on small test sets.
            if "k_fold" in self.cell.labels and ours.keys() == theirs.keys():
                found = stats.ttest_rel(list(ours.values()), [theirs[key] for key in ours])
            else:
                found = stats.ttest_ind(list(ours.values()), list(theirs.values()), equal_var=False)
        return float(found.pvalue) if found.pvalue > 0 else None


def _value(row: Row, run: Run, metric: Metric) -> float | None:
    """Return a metric from a run's recorded results, or `None` if they lack it.

    Rates such as accuracy are percentages, on the split that the run reports.
    """
    if metric in RATES:
        return 100 * row[run.split][metric] if metric in row.get(run.split, ()) else None
    value: float | None = row.get("training", row).get(metric)
    return value


def published_name(study: Study, cell: Cell) -> str:
    """Return the name under which papers report the cell's data set, or the one it samples."""
    name: str = cell.labels["data"]
    return study.data_set(name).sample_of or name


def _published(study: Study, cell: Cell, metric: Metric) -> float | None:
    """Return the metric's value in a paper for the cell's settings and data set, or `None`.

    It is the first match among the figures that the study lists.
    """
    figures = (entry.figures.get(metric, {}) for entry in study.published if cell.has(entry.where))
    name = published_name(study, cell)
    return next((by_data[name] for by_data in figures if name in by_data), None)


def _baseline_of(
    line: CellSummary, lines: list[CellSummary], baseline: Labels
) -> CellSummary | None:
    """Return the results of the control cell that the cell in `line` is compared with.

    That is the cell among `lines` with the settings in `baseline`, such as `{"fusion": "none"}`,
    whose other settings `line` shares. Of several, it is the one with the most settings. The result
    is `None` if none has finished a run, or if `line` is itself a control.
    """

    def fits(other: Cell) -> bool:
        """Whether `other` has the baseline's settings, and otherwise matches the compared cell."""
        rest = {key: value for key, value in other.labels.items() if key not in baseline}
        same_rows = other.labels.get("k_fold") == line.cell.labels.get("k_fold")
        return other.has(baseline) and line.cell.has(rest) and same_rows

    if line.cell.has(baseline):
        return None
    candidates = (other for other in lines if other.values and fits(other.cell))
    return max(candidates, key=lambda other: len(other.cell.labels), default=None)


def summarise(
    study: Study, cells: list[Cell], results: Results, metric: Metric
) -> list[CellSummary]:
    """Return each cell's values of `metric`, with its published figure and its baseline cell.

    The list is ordered by data set. Cells that only time the counting of terms appear for that
    metric alone, and the other cells for the other metrics.
    """
    order = list(dict.fromkeys(cell.labels["data"] for cell in cells))
    lines = []
    for cell in sorted(cells, key=lambda cell: order.index(cell.labels["data"])):
        if (cell.runs[0].count_copies is not None) == (metric == "counting_seconds"):
            found = ((run, _value(results.rows.get(run.id, {}), run, metric)) for run in cell.runs)
            values = {(run.seed, run.fold): value for run, value in found if value is not None}
            lines.append(CellSummary(cell, values, _published(study, cell, metric)))
    if study.baseline is not None:
        for line in lines:
            line.baseline = _baseline_of(line, lines, study.baseline)
    return lines


def label_text(value: object) -> str:
    """Return a setting's value for display: a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, default=str)


def varying_keys(cells: list[Cell]) -> list[str]:
    """Return the names of the settings whose values differ among these cells, except `k_fold`."""
    keys = dict.fromkeys(key for cell in cells for key in cell.labels if key != "k_fold")
    return [key for key in keys if len({repr(cell.labels.get(key, ...)) for cell in cells}) > 1]


def cell_name(cell: Cell, keys: list[str]) -> str:
    """Return a cell's name in a plot, from the settings in `keys`, such as "cnn, epsilon 0.2"."""
    plain = ("data", "model", "fusion", "variant")
    parts = (
        label_text(cell.labels[key]) if key in plain else f"{key} {label_text(cell.labels[key])}"
        for key in keys
        if cell.labels.get(key) is not None
    )
    return ", ".join(parts)
