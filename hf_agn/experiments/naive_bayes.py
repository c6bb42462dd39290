"""Naive Bayes and NB-SVM (Wang and Manning, 2012): two baselines in AdaSent's table."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from datasets import Dataset
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

Classifier = Callable[[csr_matrix], np.ndarray]


# The values to try on the validation rows. The grids were set by hand.
SMOOTHINGS = (0.1, 0.3, 1.0, 3.0)
SVM_COSTS = (0.01, 0.03, 0.1, 0.3, 1.0)
INTERPOLATIONS = (0.25, 0.5, 1.0)  # the paper's beta: 1 is the SVM alone


def _naive_bayes(features: csr_matrix, labels: np.ndarray) -> Iterator[Classifier]:
    """Yield a fitted multinomial naive Bayes classifier for each smoothing value to try."""
    for smoothing in SMOOTHINGS:
        yield MultinomialNB(alpha=smoothing).fit(features, labels).predict


def log_count_ratios(features: csr_matrix, inside: np.ndarray) -> np.ndarray:
    """Return the log of how much likelier each term is in the rows `inside` than in the others."""
    within, without = (1 + np.ravel(features[rows].sum(0)) for rows in (inside, ~inside))
    ratios: np.ndarray = np.log(within / within.sum()) - np.log(without / without.sum())
    return ratios


def _nb_svm(features: csr_matrix, labels: np.ndarray) -> Iterator[Classifier]:
    """Yield an NB-SVM classifier for each cost and interpolation.

    Each label has a linear SVM on terms scaled by their log-count ratios, whose weights are
    interpolated towards naive Bayes.
    """
    names = np.unique(labels)
    ratios = np.stack([log_count_ratios(features, labels == name) for name in names])
    for cost in SVM_COSTS:
        svms = [
            LinearSVC(C=cost, random_state=0).fit(features.multiply(ratio).tocsr(), labels == name)
            for name, ratio in zip(names, ratios, strict=True)
        ]
        learnt = np.concatenate([svm.coef_ for svm in svms])
        bias = np.concatenate([svm.intercept_ for svm in svms])
        for beta in INTERPOLATIONS:
            weights = ratios * (beta * learnt + (1 - beta) * abs(learnt).mean(1, keepdims=True))
            yield _linear_classifier(names, weights, beta * bias)


def _linear_classifier(names: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> Classifier:
    """Return a function that gives each row of features the label with the highest score."""
    return lambda features: names[(features @ weights.T + bias).argmax(1)]


BASELINES = {"naive-bayes": _naive_bayes, "nb-svm": _nb_svm}


def fit_baseline(
    name: str, train: Dataset, validation: Dataset
) -> Callable[[Sequence[str]], Sequence[str]]:
    """Fit the classifier `name`, "naive-bayes" or "nb-svm", and return a map of texts to labels.

    The features are the presence of words and word pairs. The hyperparameters are those with the
    best accuracy on `validation`.
    """
    vectorizer = CountVectorizer(ngram_range=(1, 2), binary=True, token_pattern=r"\w+|\S")
    features = vectorizer.fit_transform(train["text"])
    held_out = vectorizer.transform(validation["text"])
    expected = np.array(validation["label"])
    candidates = BASELINES[name](features, np.array(train["label"]))
    best = max(candidates, key=lambda classify: (classify(held_out) == expected).mean())
    return lambda texts: best(vectorizer.transform(texts)).tolist()
