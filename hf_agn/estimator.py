"""`train` as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any, Self, cast

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from hf_agn.atomic.outputs import OutputFolder
from hf_agn.atomic.own_files import CARD_FILE, RECIPE_FILE
from hf_agn.atomic.scratch import temporary_folder
from hf_agn.data.cells import cell_text
from hf_agn.data.frames import is_frame, is_missing, open_rows, plain_value, values_of
from hf_agn.data.table import Cells
from hf_agn.errors import InputError
from hf_agn.explaining.predictor import ExplainingPredictor
from hf_agn.inference.backends.pytorch import TorchScorer, save_model
from hf_agn.inference.in_memory import load_into_memory
from hf_agn.inference.predictor import TEXTS_PER_CHUNK
from hf_agn.options import Data, Location, Names
from hf_agn.training.train import train


def _as_records(X: Any) -> list[Cells]:
    """Return each row of `X` as a dict. A text goes in `text`, and a second in `text_pair`."""
    if is_frame(X):
        return [record.cells for record in open_rows(X, "X").records]
    if isinstance(X, str | bytes) or issparse(X) or not hasattr(X, "__iter__"):
        raise InputError(f"X is a {type(X).__name__}. Give a list of texts, or a DataFrame.")
    records: list[Cells] = []
    for row in map(plain_value, values_of(X)):
        if isinstance(row, Mapping):
            records.append(dict(row))
            continue
        parts = row if isinstance(row, list) else [row]
        if len(parts) not in (1, 2) or not all(isinstance(p, str) or is_missing(p) for p in parts):
            raise InputError(
                f"X has the row {row!r:.60}. Give a text, a pair or a record for each."
            )
        records.append(dict(zip(("text", "text_pair"), parts, strict=False)))
    return records


class TextClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of raw texts. Its parameters are those of `train`.

    `X` holds texts, pairs or records, or is a DataFrame. `y` holds labels of any type, or is a
    matrix of 0s and 1s for a multi-label task. Fitting sets `classes_`, `predictor_` as `load`
    gives it, and `result_` as `train` does. The model stays in memory until `save_pretrained`.

    Example:
        >>> classifier = hf_agn.TextClassifier(recipe="fast").fit(texts, labels)
        >>> classifier.predict(["My card was charged twice"])
        >>> classifier.save_pretrained("ticket-model")
    """

    def __init__(
        self,
        *,
        recipe: Location = "default",
        model: Location | None = None,
        fusion: str | None = None,
        settings: Mapping[str, object] | None = None,
        seed: int | None = None,
        epochs: int | None = None,
        text_column: Names = None,
        text_pair_column: str | None = None,
        group_column: str | None = None,
        feature_column: Names = None,
        none_label: object = None,
        ordered: bool = False,
        label_order: Names = None,
        clean: Names = None,
        time_column: str | None = None,
        date_order: str | None = None,
        validation: Data = None,
        test: Data = None,
        unlabelled: Data = None,
        extra_counts: Data = None,
        device: str = "auto",
    ) -> None:
        self.recipe = recipe
        self.model = model
        self.fusion = fusion
        self.settings = settings
        self.seed = seed
        self.epochs = epochs
        self.text_column = text_column
        self.text_pair_column = text_pair_column
        self.group_column = group_column
        self.feature_column = feature_column
        self.none_label = none_label
        self.ordered = ordered
        self.label_order = label_order
        self.clean = clean
        self.time_column = time_column
        self.date_order = date_order
        self.validation = validation
        self.test = test
        self.unlabelled = unlabelled
        self.extra_counts = extra_counts
        self.device = device

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle. One of an older version gets the defaults of the newer parameters."""
        super().__setstate__(vars(type(self)()) | state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags

    @staticmethod
    def _classes_and_labels(y: Any) -> tuple[np.ndarray, list[object]]:
        """Return the sorted distinct classes in `y`, and each row's label as a string.

        For a multi-label matrix of 0s and 1s, the classes are the column numbers, and each row gets
        a list of them as strings.
        """
        if y is None:
            raise InputError("TextClassifier requires y to be passed, but the target y is None.")
        check_classification_targets(y)
        if type_of_target(y) == "multilabel-indicator":
            indicators = y.toarray() if issparse(y) else np.asarray(y)
            names: list[object] = [list(map(str, np.flatnonzero(row))) for row in indicators]
            return np.arange(indicators.shape[1]), names
        labels = column_or_1d(y, warn=True)
        return np.unique(labels), [cell_text(plain_value(label)) for label in labels]

    def fit(self, X: Any, y: Any) -> Self:
        """Train a model on the texts `X` and the labels `y`, and keep it in memory."""
        records = _as_records(X)
        classes, labels = self._classes_and_labels(y)
        if len(records) != len(labels):
            raise InputError(
                f"X has {len(records):,} rows and y {len(labels):,}. Give one label for each row."
            )
        options = self.get_params(deep=False)
        if self.none_label is not None:
            options["none_label"] = cell_text(plain_value(self.none_label))
        elif "" in labels:
            options["none_label"] = ""
        columns = set().union(*records)
        if self.text_pair_column is None and "text_pair" in columns:
            options["text_pair_column"] = "text_pair"
        label_column = "label"
        while label_column in columns:
            label_column += "_"
        rows = [
            record | {label_column: label} for record, label in zip(records, labels, strict=True)
        ]

        with temporary_folder() as scratch:
            folder = scratch / "model"
            result = train(
                rows, folder, label_column=label_column, keep_label_spellings=True, **options
            )
            self.predictor_ = ExplainingPredictor(load_into_memory(folder, self.device))
            self._texts = {name: (folder / name).read_bytes() for name in (CARD_FILE, RECIPE_FILE)}
        self.result_ = {key: value for key, value in result.items() if key != "output"}
        self.classes_ = classes
        return self

    def _by_class(self, X: Any, field: str) -> np.ndarray:
        """Run the model on `X`, and return a `[texts, classes]` array ordered as `classes_`.

        `field` is "scores" for the scores, or "predicted" for 1 at each predicted label and 0
        elsewhere.

        A class that had no usable training row gets 0.
        """
        check_is_fitted(self)
        predictor = self.predictor_
        texts = predictor.check(X if is_frame(X) else _as_records(X))
        names = [cell_text(plain_value(label)) for label in self.classes_]
        known = [column for column, name in enumerate(names) if name in predictor.task.labels]
        order = [predictor.task.labels.index(names[column]) for column in known]
        found = np.zeros((len(texts), len(names)))
        for start in range(0, len(texts), TEXTS_PER_CHUNK):
            rows = slice(start, start + TEXTS_PER_CHUNK)
            found[rows, known] = getattr(predictor.scorer.answer(texts[rows]), field)[:, order]
        return found

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each text's calibrated score for each of `classes_`."""
        scores = self._by_class(X, "scores")
        return scores if self.predictor_.task.multi_label else scores / scores.sum(1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Return each text's label, of the type that `y` had, or its row of 0s and 1s."""
        predicted = self._by_class(X, "predicted")
        if self.predictor_.task.multi_label:
            return predicted.astype(int)
        return np.asarray(self.classes_[predicted.argmax(1)])

    def save_pretrained(self, folder: Location, overwrite: bool = False) -> None:
        """Write the folder that `train` would have written. Its labels are the classes as text."""
        check_is_fitted(self)
        output = OutputFolder(folder, overwrite)
        scorer = cast(TorchScorer, self.predictor_.scorer)
        with output.claimed() as scratch:
            save_model(scorer.model, scorer.tokenizer, scratch / "model")
            for name, content in self._texts.items():
                (scratch / "model" / name).write_bytes(content)
            output.publish(scratch / "model")
