"""Dates, `--time-column`, `--by` and nested labels."""

import datetime

import numpy as np
import pytest
import tiny
from scipy.stats import binomtest

import hf_agn
from hf_agn import InputError
from hf_agn.data.dates import read_dates
from hf_agn.data.splits import latest_rows
from hf_agn.task import Task
from hf_agn.task.nesting import path_of

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.mark.parametrize(
    "written",
    [
        "2025-03-04",
        "2025-03-04T01:00:00+01:00",
        "20250304",
        "2025/3/4",
        "4 March 2025",
        "Mar 4th, 2025",
        "Tue, 04 Mar 2025 00:00:00 GMT",
        "2025年3月4日",
        "45720",
        "1741046400",
        "1741046400000",
        "04/03/2025",
        "4.3.25 12:00 AM",
    ],
)
def test_dates_are_read_as_people_write_them(written):
    found = read_dates([written, "13/03/2025"], None, "here")[written]
    assert found == datetime.datetime(2025, 3, 4, tzinfo=datetime.UTC)


@pytest.mark.parametrize(
    ("texts", "order", "message"),
    [
        (["04/03/2025", "05/05/2025"], None, "either way round"),
        (["13/03/2025", "03/13/2025"], None, "has both"),
        (["13/03/2025"], "mdy", "not a date in the order mdy"),
        (["Monday"], None, "not a date"),
        (["17"], None, "not a date"),
    ],
)
def test_doubtful_dates_are_not_guessed(texts, order, message):
    with pytest.raises(InputError, match=message):
        read_dates(texts, order, "here")


def test_the_latest_rows_are_set_aside_but_no_labels_last_and_no_copy_of_an_earlier_one():
    units = np.array([*range(19), 0])
    labels = ["a"] * 18 + ["new", "a"]
    aside = latest_rows(units, labels, np.arange(20.0), share=0.15)
    assert np.flatnonzero(aside).tolist() == [16, 17]


def test_train_validates_on_the_latest_rows_and_evaluate_scores_each_month(cli):
    rows = [
        row | {"sent": f"01/{1 + n % 9:02}/2025", "via": "chat"}
        for n, row in enumerate(tiny.made_up(200, 0))
    ]
    late = [row | {"sent": "01/10/2025", "via": "Mail"} for row in tiny.made_up(30, 1, ["login"])]
    tiny.dataset([*late, *rows]).to_csv("rows.csv")
    call = ["train", "rows.csv", "--output=m", "--json", *tiny.QUICK_FLAGS]
    assert "Choose one with --time-column" in cli(*call, "--time-column=when").err
    assert "--date-order" in cli(*call, "--time-column=sent").err

    [result] = cli(*call, "--time-column=sent", "--date-order=dmy").json_lines()

    assert result["validation"]["per_label"]["login"]["rows"] == result["validation"]["rows"] == 30
    months = hf_agn.evaluate("m", "rows.csv", by="sent", date_order="dmy")["by"]
    assert list(months) == [f"2025-{month:02}" for month in range(1, 11)]
    mail = hf_agn.evaluate("m", "rows.csv", by="via", report="r.html")["by"]["Mail"]
    assert mail == months["2025-10"]
    assert mail["accuracy"] == result["validation"]["accuracy"]
    expected = binomtest(round(30 * mail["accuracy"]), 30).proportion_ci(method="wilson")
    assert mail["accuracy_interval"] == pytest.approx(list(expected))
    assert "Mail" in cli("evaluate", "m", "rows.csv", "--by=via").out


def test_only_a_plain_sign_between_names_nests():
    assert path_of("a > b>c") == ["a", "b", "c"]
    assert [len(path_of(name)) for name in (">50K", "income >50K", "a -> b", "x >= 2")] == [1] * 4


def test_an_unsure_answer_gets_its_nearest_sure_parent():
    task = Task(("a > x > 1", "a > x > 2", "a > y", "b")).with_thresholds(0.8, None)
    scores = np.array(
        [[0.9, 0.1, 0, 0], [0.5, 0.4, 0.1, 0], [0.4, 0.2, 0.3, 0.1], [0.5, 0, 0, 0.5]]
    )
    found = task.predictions(task.answers(scores, np.ones(4)))
    assert [answer["parent"] for answer in found] == [None, "a > x", "a", None]
    assert list(found[0]) == task.prediction_keys(None)


def test_nested_labels_are_scored_at_each_level(router):
    names = {"billing": "shop > billing", "delivery": "shop > delivery"}
    hf_agn.update(router, output="m", rename=names)
    rows = [
        row | {"label": names.get(row["label"], "login")} for row in tiny.made_up(300, 5, noise=0.6)
    ]
    answers = hf_agn.load("m").predict(rows, min_confidence=0.9)
    pairs = list(zip(answers, rows, strict=True))

    found = hf_agn.evaluate("m", rows, min_confidence=0.9, report="r.html")

    top = np.mean([answer["label"][:4] == row["label"][:4] for answer, row in pairs])
    assert [level["accuracy"] for level in found["levels"]] == [top, found["accuracy"]]
    assert top > found["accuracy"]
    right = [row["label"].startswith("shop") for answer, row in pairs if answer["parent"]]
    assert (found["parent_answered"], found["parent_accuracy"]) == (
        len(right) / 300,
        np.mean(right),
    )
