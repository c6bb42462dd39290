"""Finding the columns that would help a model as `--feature-column`, and those that would cheat."""

import math

import numpy as np

from hf_agn.data.cells import cell_values
from hf_agn.data.feature_values import learn_feature, nearly_decides
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.labels import LabelSet
from hf_agn.data.shared_words import SharedWords
from hf_agn.results import HelpfulColumn
from hf_agn.task import Label, Text, from_halves, halves, names_in, without_cells
from hf_agn.task.features import value_key

# These bound the time and the memory, and were set by hand.
MOST_ROWS = 2000
MOST_COLUMNS = 50
MAX_CHARACTERS = 4000
FEWEST_ROWS = 50
# A column helps if it gains this much accuracy, and this many standard errors. Both are round.
LEAST_GAIN = 0.01
STANDARD_ERRORS = 2


class OtherColumns:
    """A sample of labelled rows with the cells of the columns that are neither text nor label."""

    def __init__(self, rows: LabelledRows) -> None:
        self.rows = rows
        used = {*rows.texts.names, *rows.labels.columns}
        self.names = [name for name in rows.table.columns if name not in used][:MOST_COLUMNS]
        # By the text's hash. Those with the lowest are kept, which is a fair sample without copies.
        self.sample: dict[int, tuple[Text, Label, list[list[str]]]] = {}
        self.highest_hash = math.inf

    def add(self, text: Text, label: Label) -> None:
        """Offer the sample the row that was read last."""
        identity = self.rows.identities[-1]
        if not self.names or identity > self.highest_hash:
            return
        start = from_halves([half[:MAX_CHARACTERS] for half in halves(without_cells(text))])
        cells = self.rows.record.cells
        values = [list(map(value_key, cell_values(cells.get(name)))) for name in self.names]
        self.sample.setdefault(identity, (start, label, values))
        if len(self.sample) >= 2 * MOST_ROWS:
            self.sample = dict(sorted(self.sample.items())[:MOST_ROWS])
            self.highest_hash = max(self.sample)

    def _known_cells(self, column: int, sample: list[int]) -> list[list[str]]:
        """Return the tokens that training would make of one column, for each sampled row."""
        cells = [self.sample[row][2][column] for row in sample]
        occurrences = [(value, row) for row, own in enumerate(cells) for value in own]
        feature = learn_feature(self.names[column], occurrences, SharedWords().needed)
        if not feature.values:
            return [[] for _ in cells]
        return [list(filter(None, map(feature.token, own))) for own in cells]

    def helpful(self, labels: LabelSet) -> list[HelpfulColumn]:
        """Return the columns that make a simple classifier on words more accurate, the best first.

        Each row is scored by leave-one-out. A column that nearly decides the label is marked.
        """
        sample = sorted(self.sample)[:MOST_ROWS]
        if len(sample) < FEWEST_ROWS:
            return []
        tokens = {name: self._known_cells(at, sample) for at, name in enumerate(self.names)}
        tokens = {name: own for name, own in tokens.items() if len(set(map(tuple, own))) > 1}
        if not tokens:
            return []
        # These load SciPy and scikit-learn, which take longer than the rest of the command.
        from sklearn.preprocessing import MultiLabelBinarizer

        from hf_agn.statistics.probes import leave_one_out_ridge_scores
        from hf_agn.statistics.word_rule import score_by_words

        rows = [(self.sample[row][0], labels.named(self.sample[row][1])) for row in sample]
        names, by_words = score_by_words(rows, [])
        targets = np.array([[name in names_in(own) for name in names] for _, own in rows], float)

        def correct(*features: np.ndarray) -> np.ndarray:
            """Return whether each row's top label is right, by its words' scores and `features`."""
            scores = leave_one_out_ridge_scores(np.hstack([by_words, *features]), targets)
            return np.asarray(targets[np.arange(len(rows)), scores.argmax(1)])

        before = correct()
        found: list[HelpfulColumn] = []
        for name, own in tokens.items():
            changes = correct(MultiLabelBinarizer().fit_transform(own)) - before
            gain = float(changes.mean())
            decides = nearly_decides(list(map("".join, own)), [tuple(row) for row in targets])
            is_clear = gain >= max(LEAST_GAIN, STANDARD_ERRORS * changes.std() / len(rows) ** 0.5)
            if is_clear or decides:
                found.append({"column": name, "gain": gain, "decides_label": bool(decides)})
        return sorted(found, key=lambda column: -column["gain"])
