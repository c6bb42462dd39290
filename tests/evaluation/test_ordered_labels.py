"""Labels that are levels: their metrics, their mean, and their order through a model's life."""

import csv
from collections import Counter

import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, mean_absolute_error

import hf_agn
from hf_agn.data.label_order import order_after_update, order_as_given, order_by_number
from hf_agn.errors import InputError
from hf_agn.evaluation.measures.ordinal import ordinal_metrics
from hf_agn.task import MULTI_LABEL, Task
from hf_agn.task.levels import Levels

ORDER = ["low", "medium", "high"]
NAMES = {"billing": "low", "delivery": "medium", "login": "high", "returns": "raised"}


def rows(count, seed, topics=("billing", "delivery", "login")):
    made = tiny.made_up(count, seed, topics, noise=0.5)
    return [row | {"label": NAMES[row["label"]]} for row in made]


@pytest.fixture(scope="module")
def model(shared):
    def build(path):
        options = {"model": "cnn", "settings": tiny.QUICK, "label_order": "Low, medium,high"}
        hf_agn.train(rows(400, 0), path / "model", **options)

    return shared("ordered", build) / "model"


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_the_metrics_are_scikit_learns(pairs):
    stars = ["10", "20", "30", "40", "50"]
    truth, answers = np.array(pairs).T
    found = ordinal_metrics(Levels(stars), Counter((stars[a], stars[b]) for a, b in pairs))
    assert found["mean_error"] == pytest.approx(10 * mean_absolute_error(truth, answers))
    assert found["within_one"] == pytest.approx(np.mean(abs(truth - answers) <= 1))
    if len({*truth, *answers}) == 1:
        assert found["kappa"] is None
    else:
        kappa = cohen_kappa_score(truth, answers, labels=range(5), weights="quadratic")
        assert found["kappa"] == pytest.approx(kappa)


def test_the_mean_level_is_on_the_labels_own_scale_and_ignores_the_none_label():
    scores = np.array([[0.1, 0.3, 0.6]])
    assert Levels(["1", "2", "5"]).expected(["5", "1", "2"], scores) == pytest.approx(2.0)
    assert Levels(ORDER).expected(["high", "low", "spam"], scores) == pytest.approx(0.5)


def test_answers_tables_and_pages_keep_the_order(model, cli, tmp_path, visit):
    new = rows(120, 1)
    hf_agn.export(model, tmp_path / "export")
    for folder in (model, tmp_path / "export"):
        [answer] = hf_agn.load(folder).predict("my card parcel", scores=True)
        scores = answer["label_scores"]
        assert list(scores) == ORDER
        assert answer["label"] == max(scores, key=scores.get)
        assert answer["expected"] == pytest.approx(scores["medium"] + 2 * scores["high"], abs=1e-5)
    metrics = hf_agn.evaluate(model, new, report=tmp_path / "report.html")
    assert list(metrics["per_label"]) == ORDER
    assert 1 - metrics["accuracy"] <= metrics["mean_error"] <= 2 * (1 - metrics["accuracy"])
    compared = hf_agn.compare(model, tmp_path / "export", new)
    assert compared["kappa"] == pytest.approx({"old": metrics["kappa"], "new": metrics["kappa"]})
    assert list(compared["per_label"]) == ORDER
    assert "weighted kappa" in (model / "README.md").read_text()
    assert "\texpected " in cli("predict", model, "--text", "my card").out
    page = visit(tmp_path / "report.html")
    assert page.locator("#labels tr td:first-child").all_inner_texts() == ORDER
    assert page.locator("#matrix tbody th").all_inner_texts() == ORDER
    assert "Weighted kappa" in page.inner_text(".cards")


def test_a_file_gets_a_column_for_each_labels_score(model, tmp_path):
    hf_agn.predict_file(model, rows(5, 1), output=tmp_path / "out.csv", scores=True)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        written = list(csv.DictReader(file))
    assert list(written[0])[-3:] == [f"predicted_score_{name}" for name in ORDER]
    for row in written:
        assert row[f"predicted_score_{row['predicted_label']}"] == row["predicted_score"]


def test_an_update_must_be_told_where_a_new_label_goes(model, tmp_path):
    more = rows(12, 2, ["returns"])
    with pytest.raises(InputError, match=r"these go: raised.*So far it is: low, medium, high"):
        hf_agn.update(model, more, tmp_path / "refused")
    order = ["minor", "medium", "raised", "high"]
    hf_agn.update(model, more, tmp_path / "next", label_order=order, rename="low=minor")
    assert hf_agn.load(tmp_path / "next").task.label_order == tuple(order)
    test = [row for row in rows(80, 3, list(NAMES)) if row["label"] != "low"]
    listed = list(hf_agn.evaluate(tmp_path / "next", test)["per_label"])
    assert listed[-3:] == order[1:]


def test_a_student_keeps_the_order(model, tmp_path):
    settings = {"epochs": 1, "augmented_rows": 0, "narrowed_size": 8, "hidden_size": 16}
    found = hf_agn.distill(model, rows(200, 4), tmp_path / "student", settings=settings)
    assert "kappa" in found["validation"]


def test_orders_as_people_give_them():
    assert order_by_number(Task(("10", "9", "-1", "n/a"), none_label="n/a")) == ("-1", "9", "10")
    assert order_as_given(Task(("no", "yes, a lot")), "no,yes, a lot") == ("no", "yes, a lot")
    assert order_as_given(Task(("1", "2", "3")), [3, 2.0, 1]) == ("3", "2", "1")
    assert order_after_update(Task(("3", "1", "2")), ["3", "1"], None) == ("3", "2", "1")
    assert order_after_update(Task(("a", "c")), ["a", "a", "c"], None) == ("a", "c")
    with pytest.raises(InputError, match="where these go: a"):
        order_after_update(Task(("a", "b")), ["a", "b", "a"], None)
    with pytest.raises(InputError, match="one label to a row"):
        order_by_number(Task(("1", "2"), MULTI_LABEL))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_order": "low,meduim,high"}, "lacks these labels: medium. It has: low, meduim"),
        ({"label_order": "low,medium,high,low"}, "has low more than once"),
        ({"ordered": True}, r'different numbers.*label_order="low,medium,high"'),
    ],
)
def test_an_order_that_does_not_fit_is_refused(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        hf_agn.train(rows(40, 0), tmp_path / "model", model="cnn", settings=tiny.QUICK, **options)
