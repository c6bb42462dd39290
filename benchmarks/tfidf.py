"""The peer without a network: TF-IDF over words and characters, and a linear SVM.

Usage: python benchmarks/tfidf.py SPLITS_FOLDER. It prints the validation and the test accuracy.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from public_sets import Classify, Rows, read

COSTS = (0.03, 0.1, 0.3, 1, 3, 10)


def words_and_characters():
    # Imported late, so that another peer's start-up time and memory do not include scikit-learn.
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union

    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+|\S"),
        TfidfVectorizer(ngram_range=(2, 5), sublinear_tf=True, analyzer="char_wb"),
    )


class Tfidf:
    def fit(self, train: Rows, validation: Rows, seed: int, folder: Path) -> None:
        import joblib
        from sklearn.pipeline import make_pipeline
        from sklearn.svm import LinearSVC

        vectorizer = words_and_characters()
        known, held_out = (
            vectorizer.fit_transform(train.texts),
            vectorizer.transform(validation.texts),
        )
        fitted = (LinearSVC(C=cost, random_state=seed).fit(known, train.labels) for cost in COSTS)
        best = max(fitted, key=lambda svm: svm.score(held_out, validation.labels))
        best.coef_ = np.asfortranarray(best.coef_)  # Otherwise each call would copy it.
        joblib.dump(make_pipeline(vectorizer, best), folder / "model.joblib")

    def load(self, folder: Path) -> Classify:
        import joblib

        return joblib.load(folder / "model.joblib").predict


def main() -> None:
    splits = {name: read(Path(sys.argv[1]), name) for name in ("train", "validation", "test")}
    with tempfile.TemporaryDirectory() as scratch:
        Tfidf().fit(splits["train"], splits["validation"], 0, Path(scratch))
        classify = Tfidf().load(Path(scratch))
    for name in ("validation", "test"):
        print(f"{name}: {splits[name].accuracy(classify(splits[name].texts)):.1%}")


if __name__ == "__main__":
    main()
