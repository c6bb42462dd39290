"""What richer word statistics would add to each kept model. It prints Markdown.

A model's scores are mixed with those of four classifiers that know only the training rows' words.
The mixture's weights are fitted on the validation rows, and it is scored on the test rows.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from peers_plan import SETS
from public_sets import Rows, read
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC
from tfidf import words_and_characters

import hf_agn
from hf_agn.utils.escaping import markdown_table

MODELS = ["whole-none", "whole", "whole-none-last", "whole-last", "cnn-none", "cnn"]
BAYES_TERMS = [
    {"ngram_range": (1, 3), "token_pattern": r"\w+|\S"},
    {"ngram_range": (3, 7), "analyzer": "char", "min_df": 2},
]


def word_scores(train: Rows, texts: list[str]) -> Iterator[np.ndarray]:
    """`[texts, sorted labels]` from an SVM, the most similar rows, and naive Bayes twice."""
    names, labels = np.unique(train.labels, return_inverse=True)
    vectorizer = words_and_characters()
    known, unknown = vectorizer.fit_transform(train.texts), vectorizer.transform(texts)
    margins = LinearSVC(C=0.3, random_state=0).fit(known, labels).decision_function(unknown)
    yield margins if margins.ndim == 2 else np.stack([-margins, margins], axis=1)

    ticks = np.eye(len(names))[labels]
    yield np.log((unknown @ known.T / 2).power(4) @ ticks + 0.01 * ticks.mean(0))

    for terms in BAYES_TERMS:
        counter = CountVectorizer(binary=True, **terms)
        bayes = MultinomialNB(alpha=0.5).fit(counter.fit_transform(train.texts), labels)
        present = counter.transform(texts)
        yield present @ bayes.feature_log_prob_.T / np.sqrt(np.asarray(present.sum(1)) + 1)


def mixed(voices: list[np.ndarray], labels: np.ndarray, fitted_rows: int) -> list[str]:
    """The accuracy and loss on the later rows, of the mixture that suits the first ones best."""
    said = log_softmax(np.stack(voices), axis=2)

    def loss(weights: np.ndarray, rows: slice) -> float:
        scores = log_softmax(np.tensordot(weights, said[:, rows], 1), axis=1)
        return -np.take_along_axis(scores, labels[rows, None], axis=1).mean()

    fitted, scored = slice(fitted_rows), slice(fitted_rows, None)
    weights = minimize(loss, np.zeros(len(said)), args=(fitted,)).x
    right = np.tensordot(weights, said[:, scored], 1).argmax(1) == labels[scored]
    return [f"{100 * right.mean():.1f}", f"{loss(weights, scored):.3f}"]


def lines_of(data: Path, models: Path) -> Iterator[list[str]]:
    kept = [name for name in MODELS if (models / name).exists()]
    if not kept:
        return
    train, validation, test = (read(data, split) for split in ("train", "validation", "test"))
    names, texts = sorted(set(train.labels)), validation.texts + test.texts
    labels = np.searchsorted(names, validation.labels + test.labels)
    words, fitted_rows = list(word_scores(train, texts)), len(validation.texts)
    yield [data.name, "no model", "", "", *mixed(words, labels, fitted_rows)]
    for name in kept:
        predictor = hf_agn.load(models / name)
        own = np.log(predictor.scores(texts).clip(min=1e-37))[:, np.argsort(predictor.task.labels)]
        alone, helped = (mixed(voices, labels, fitted_rows) for voices in ([own], [own, *words]))
        yield [data.name, name, *alone, *helped]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("models", type=Path, help="the folder that peers.py --keep filled")
    arguments = parser.parse_args()
    lines = [line for s in SETS for line in lines_of(arguments.data / s, arguments.models / s)]
    headings = ["data", "model", "accuracy", "loss", "accuracy with them", "loss with them"]
    print("# Four more classifiers of word statistics, mixed into each model\n")
    print(markdown_table(headings, lines))


if __name__ == "__main__":
    main()
