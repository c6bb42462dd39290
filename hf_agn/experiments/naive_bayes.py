"""The two baselines of AdaSent's table that have no network (Wang and Manning, 2012)."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from datasets import Dataset
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

Classifier = Callable[[csr_matrix], np.ndarray]


def _naive_bayes(features: csr_matrix, labels: np.ndarray) -> Iterator[Classifier]:
    for smoothing in (0.1, 0.3, 1.0, 3.0):
        yield MultinomialNB(alpha=smoothing).fit(features, labels).predict


def log_count_ratios(features: csr_matrix, inside: np.ndarray) -> np.ndarray:
    """How much likelier each term is in the rows `inside` than in the others, as a logarithm."""
    within, without = (1 + np.ravel(features[rows].sum(0)) for rows in (inside, ~inside))
    ratios: np.ndarray = np.log(within / within.sum()) - np.log(without / without.sum())
    return ratios


def _nb_svm(features: csr_matrix, labels: np.ndarray) -> Iterator[Classifier]:
    """An SVM for each label, on terms weighted by their ratios, and drawn towards naive Bayes."""
    names = np.unique(labels)
    ratios = np.stack([log_count_ratios(features, labels == name) for name in names])
    for cost in (0.01, 0.03, 0.1, 0.3, 1.0):
        machines = [
            LinearSVC(C=cost, random_state=0).fit(features.multiply(ratio).tocsr(), labels == name)
            for name, ratio in zip(names, ratios, strict=True)
        ]
        learnt = np.concatenate([machine.coef_ for machine in machines])
        bias = np.concatenate([machine.intercept_ for machine in machines])
        for share in (0.25, 0.5, 1.0):
            weights = ratios * (share * learnt + (1 - share) * abs(learnt).mean(1, keepdims=True))
            yield _linear(names, weights, share * bias)


def _linear(names: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> Classifier:
    return lambda features: names[(features @ weights.T + bias).argmax(1)]


BASELINES = {"naive-bayes": _naive_bayes, "nb-svm": _nb_svm}


def fit_baseline(
    name: str, train: Dataset, validation: Dataset
) -> Callable[[Sequence[str]], Sequence[str]]:
    """Fit on the presence of words and word pairs, and keep the best on the validation rows."""
    vectorizer = CountVectorizer(ngram_range=(1, 2), binary=True, token_pattern=r"\w+|\S")
    features = vectorizer.fit_transform(train["text"])
    held_out, expected = vectorizer.transform(validation["text"]), np.array(validation["label"])
    candidates = BASELINES[name](features, np.array(train["label"]))
    best = max(candidates, key=lambda classify: (classify(held_out) == expected).mean())
    return lambda texts: best(vectorizer.transform(texts)).tolist()
