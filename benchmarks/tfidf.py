"""The peer without a network: TF-IDF over words and characters, and a linear SVM.

Usage: python benchmarks/tfidf.py SPLITS_FOLDER. It prints JSON as `hf-agn train --json` does.
"""

import json
import sys
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, f1_score
from sklearn.pipeline import FeatureUnion, make_union
from sklearn.svm import LinearSVC

COSTS = (0.03, 0.1, 0.3, 1, 3, 10)


def words_and_characters() -> FeatureUnion:
    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+|\S"),
        TfidfVectorizer(ngram_range=(2, 5), sublinear_tf=True, analyzer="char_wb"),
    )


def read_features(folder: str) -> dict[str, tuple]:
    """Each split's features and labels."""
    vectorizer, splits = words_and_characters(), {}
    for split in ("train", "validation", "test"):
        lines = Path(folder, f"{split}.jsonl").read_text().splitlines()
        rows = [json.loads(line) for line in lines]
        transform = vectorizer.fit_transform if split == "train" else vectorizer.transform
        splits[split] = transform([row["text"] for row in rows]), [row["label"] for row in rows]
    return splits


def main() -> None:
    splits = read_features(sys.argv[1])
    candidates = [LinearSVC(C=cost, random_state=0).fit(*splits["train"]) for cost in COSTS]
    best = max(candidates, key=lambda svm: svm.score(*splits["validation"]))
    result = {}
    for split in ("validation", "test"):
        features, labels = splits[split]
        predicted = best.predict(features)
        result[split] = {
            "accuracy": accuracy_score(labels, predicted),
            "macro_f1": f1_score(labels, predicted, average="macro"),
        }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
