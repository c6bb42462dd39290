"""Frames, records and loaded predictors, wherever a path would do."""

import io
import shutil
import sys

import numpy as np
import pandas
import polars
import pyarrow
import pytest
import tiny

import hf_agn
from hf_agn import InputError
from hf_agn.utils import progress

pytestmark = pytest.mark.usefixtures("in_empty_folder")

ROWS = [
    {"subject": "Help", "body": row["text"], "queue": row["label"]} for row in tiny.made_up(90, 0)
]
ROWS[1]["subject"] = None
KINDS = {
    "pandas": pandas.DataFrame,
    "pandas with NA": lambda rows: pandas.DataFrame(rows).convert_dtypes(),
    "polars": polars.DataFrame,
    "lazy polars": polars.LazyFrame,
    "arrow": pyarrow.Table.from_pylist,
    "dataset": tiny.dataset,
    "records": list,
    "columns": lambda rows: {name: [row[name] for row in rows] for name in rows[0]},
}


@pytest.fixture(scope="module")
def predictor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames") / "m"
    columns = {"text_column": ["subject", "body"], "label_column": "queue"}
    hf_agn.train(pandas.DataFrame(ROWS), folder, model="cnn", settings=tiny.QUICK, **columns)
    return hf_agn.load(folder)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_frame_is_read_by_the_models_columns(predictor, kind):
    texts = ["\n".join(filter(None, [row["subject"], row["body"]])) for row in ROWS]
    expected = predictor.predict(texts)
    frame = KINDS[kind](ROWS)
    assert predictor.predict(frame) == hf_agn.predict_file(predictor, frame) == expected
    right = sum(found["label"] == row["queue"] for found, row in zip(expected, ROWS, strict=True))
    assert hf_agn.evaluate(predictor, frame)["accuracy"] == right / len(ROWS)
    assert hf_agn.inspect({"train": frame}, text_column="body", label_column="queue")["rows"] == 90


def test_one_record_or_missing_text_gives_a_list_of_one(predictor):
    expected = predictor.predict("Help\n" + ROWS[0]["body"])
    for record in (ROWS[0], {"SUBJECT": "Help", "Body": ROWS[0]["body"]}, pandas.Series(ROWS[0])):
        assert predictor.predict(record) == expected
    for missing in (float("nan"), None, pandas.NA, pandas.Series([np.nan]), pyarrow.array([None])):
        assert predictor.predict(missing) == predictor.predict("")
    assert predictor.predict(pandas.DataFrame(ROWS[:0])) == []


@pytest.mark.parametrize(
    "given", [7, b"bytes", {"note": "a"}, {}, [["a", "b", "c"]], tiny.EXAMPLE, object()]
)
def test_what_cannot_be_understood_is_an_input_error(predictor, given):
    with pytest.raises(InputError):
        predictor.predict(given)


def test_wrong_data_and_a_wrong_model_are_input_errors(predictor):
    for model, data in ((predictor, 7), (predictor, [7]), (predictor, {"a": 1}), (7, ROWS)):
        with pytest.raises(InputError):
            hf_agn.evaluate(model, data)


def test_lists_of_labels_in_a_frame_are_several_labels():
    frame = pandas.DataFrame({"text": ["x", "y"], "label": [np.array(["a", "b"]), ("a",)]})
    assert hf_agn.inspect(frame)["labels"] == {"a": 2, "b": 1}


def test_verbs_that_need_files_take_a_predictor_while_its_folder_is_unchanged(predictor):
    loaded = hf_agn.load(shutil.copytree(predictor, "m"))
    assert hf_agn.update(loaded, output="n", rename={"login": "access"})["renamed"] == {
        "login": "access"
    }
    shutil.rmtree("m")
    shutil.copytree("n", "m")
    assert hf_agn.evaluate(loaded, ROWS, report="r.html") == hf_agn.evaluate(predictor, ROWS)
    with pytest.raises(InputError, match="no longer as they were loaded"):
        hf_agn.export(loaded, "e")


def test_a_log_gets_a_few_plain_lines(cli):
    logged = cli("train", tiny.EXAMPLE, "--output", "m", *tiny.QUICK_FLAGS).err
    assert "\r" not in logged
    assert "|" not in logged
    assert 1 < len(logged.splitlines()) < 10


def test_a_terminal_gets_one_line_that_is_redrawn(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(progress, "SECONDS_BEFORE_A_BAR", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    hf_agn.train(tiny.EXAMPLE, "m", model="cnn", settings=tiny.QUICK)
    assert "Tokenizing" in terminal.getvalue()
    assert "Training" in terminal.getvalue()
    assert "\n" not in terminal.getvalue()
