"""`TextClassifier` among scikit-learn's own tools."""

import inspect
import os
import pickle
import tempfile

import numpy as np
import pandas
import pytest
import tiny
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import hf_agn

ROWS = tiny.made_up(120, 0)
TEXTS, NAMES = [row["text"] for row in ROWS], [row["label"] for row in ROWS]


def small(**options):
    return hf_agn.TextClassifier(model="cnn", settings=tiny.QUICK, **options)


@pytest.mark.parametrize("classes", [(10, 9, -1), ("spam", "Spam", "NA"), (True, False, False)])
def test_labels_keep_their_type_and_scores_follow_the_classes(classes):
    labels = [dict(zip(("billing", "delivery", "login"), classes, strict=True))[n] for n in NAMES]
    classifier = small().fit(TEXTS, labels)
    assert classifier.classes_.tolist() == sorted(set(classes))
    predicted, scores = classifier.predict(TEXTS), classifier.predict_proba(np.array(TEXTS))
    assert type(predicted.tolist()[0]) is type(classes[0])
    assert (classifier.classes_[scores.argmax(1)] == predicted).all()
    assert classifier.score(TEXTS, labels) > 0.9


def test_it_leaves_no_files_and_is_pickled_and_saved_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    frame = pandas.DataFrame({"subject": "Help", "body": TEXTS})
    classifier = small(text_column=["subject", "body"]).fit(frame, pandas.Series(NAMES))
    assert [name for name in os.listdir() if not name.startswith("torchinductor")] == []

    again = pickle.loads(pickle.dumps(classifier))
    again.save_pretrained("m")

    expected = classifier.predict_proba(frame)
    tiny.assert_close(again.predict_proba(frame), expected)
    tiny.assert_close(hf_agn.load("m").scores(frame), expected)
    with pytest.raises(NotFittedError):
        clone(classifier).predict(frame)


def test_it_works_in_a_pipeline_a_search_and_cross_validation():
    steps = make_pipeline(FunctionTransformer(np.char.lower), small())
    shouted = np.char.upper(TEXTS)
    assert cross_val_score(steps, shouted, NAMES, cv=2).min() > 0.8
    search = GridSearchCV(small(), {"epochs": [1, 2]}, cv=2, scoring="neg_log_loss").fit(
        TEXTS, NAMES
    )
    assert search.best_estimator_.result_["training"]["epochs"] == search.best_params_["epochs"]


def test_an_indicator_matrix_gives_a_matrix():
    y = np.array([[name == "billing", name != "login", 0] for name in NAMES], dtype=int)
    assert (small(epochs=5).fit(TEXTS, y).predict(TEXTS) == y).mean() > 0.9


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
        "check_mixin_order",
        "check_estimators_unfitted",
    ],
)
def test_the_checks_that_need_no_matrix_of_numbers_pass(check):
    assert getattr(estimator_checks, check)("TextClassifier", small()) is None


@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (TEXTS, NAMES[1:]),
        (TEXTS, None),
        ("one", ["a"]),
        (np.ones((4, 2)), [0, 1, 0, 1]),
        (TEXTS, np.linspace(0, 1, 120)),
    ],
)
def test_unfit_input_is_a_value_error(texts, labels):
    with pytest.raises(ValueError, match=r"\b[Xy]\b|label type"):
        small().fit(texts, labels)


def test_it_has_each_of_trains_keywords_that_shapes_the_model():
    of_files = {"data", "output", "overwrite", "resume", "encoding", "no_header", "corrections"}
    of_files |= {"separator", "quote"}
    of_the_hub = {"push_to_hub", "public", "private"}
    of_y = {"label_column", "multi_label", "keep_label_spellings", "labels"}
    missing = inspect.signature(hf_agn.train).parameters.keys() - small().get_params().keys()
    assert missing <= of_files | of_the_hub | of_y
