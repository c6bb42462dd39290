"""The peer for several labels to a row: TF-IDF, and a linear SVM or a logistic model for each.

Usage: python benchmarks/multi_label_tfidf.py SPLITS_FOLDER. It prints JSON as `hf-agn train` does.
"""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight
from tfidf import words_and_characters


class Regression(ClassifierMixin, BaseEstimator):
    """A logistic regression with `cost` as its C, an argument that scikit-learn is retiring."""

    def __init__(self, cost: float, class_weight: str | None) -> None:
        self.cost, self.class_weight = cost, class_weight

    def fit(self, features, truth):
        weights = self.cost * compute_sample_weight(self.class_weight, truth)
        self.model_ = LogisticRegression(solver="liblinear").fit(features, truth, weights)
        return self

    def decision_function(self, features):
        return self.model_.decision_function(features)


def candidates():
    for cost, weights in itertools.product((0.1, 0.3, 1, 3, 10), (None, "balanced")):
        yield LinearSVC(C=cost, class_weight=weights, random_state=0)
        yield Regression(10 * cost, weights)


def read_features(folder: str) -> dict[str, tuple]:
    """Each split's features and lists of labels."""
    vectorizer, splits = words_and_characters(), {}
    for split in ("train", "validation", "test"):
        rows = list(map(json.loads, Path(folder, f"{split}.jsonl").read_text().splitlines()))
        transform = vectorizer.fit_transform if split == "train" else vectorizer.transform
        splits[split] = transform([row["text"] for row in rows]), [row["label"] for row in rows]
    return splits


def main() -> None:
    splits = read_features(sys.argv[1])
    binarizer = MultiLabelBinarizer().fit(
        label for _, labels in splits.values() for label in labels
    )
    splits = {name: (x, binarizer.transform(labels)) for name, (x, labels) in splits.items()}
    features, truth = splits["validation"]

    best = (-1.0, None, 0.0)
    for candidate in candidates():
        model = OneVsRestClassifier(candidate).fit(*splits["train"])
        margins = model.decision_function(features)
        for cut in np.quantile(margins, 1 - truth.mean() * np.linspace(0.6, 1.5, 46)):
            found = f1_score(truth, margins >= cut, average="micro"), model, cut
            best = max(best, found, key=lambda entry: entry[0])

    _, model, cut = best
    result = {}
    for split in ("validation", "test"):
        features, truth = splits[split]
        given = model.decision_function(features) >= cut
        present = np.flatnonzero(truth.any(0) | given.any(0))
        result[split] = {
            "accuracy": accuracy_score(truth, given),
            "micro_f1": f1_score(truth, given, average="micro"),
            "macro_f1": f1_score(truth, given, labels=present, average="macro", zero_division=0),
        }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
