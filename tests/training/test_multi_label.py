import json
from functools import partial

import numpy as np
import pytest
import tiny
import torch
from datasets import ClassLabel, Dataset, List
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import f1_score
from tiny import assert_close
from transformers import pipeline
from written import parquet, read_content, read_rows, workbook, write_csv

import hf_agn
from hf_agn import InputError
from hf_agn.models.kinds import MultiLabel
from hf_agn.task.kinds import MULTI_LABEL, best_threshold

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SETS = [("one", ["a", "b c"]), ("two", []), ("three", ["d"])]
OBJECTS = [{"text": text, "labels": labels} for text, labels in SETS]
TICKS = "id,text,a,b c,d\n1,one,1,1,0\n2,two,0,0,0\n3,three,0,0,1\n"
ASKED = {"multi_label": True}
FORMS = {
    "lists.jsonl": ("\n".join(map(json.dumps, OBJECTS)), {}),
    "lists.parquet": (parquet(OBJECTS), {}),
    "pipes.csv": ("text,labels\none,a|b c\ntwo,\nthree,d\n", ASKED),
    "semicolons.csv": ("text,tags\none,a; b c;\ntwo,\nthree,d;d\n", ASKED),
    "commas.csv": ('text,labels\none,"a, b c"\ntwo,\nthree,d\n', ASKED),
    "pandas.csv": ("text,labels\none,\"['a', 'b c']\"\ntwo,[]\nthree,['d']\n", ASKED),
    "numpy.csv": ("text,labels\none,['a' 'b c']\ntwo,[]\nthree,['d']\n", ASKED),
    "cells.xlsx": (
        workbook([["text", "labels"], ["one", "a|b c"], ["two"], ["three", "d"]]),
        ASKED,
    ),
    "ticks.csv": (TICKS, ASKED),
    "named.csv": (TICKS, {"label": ["a", "b c", "d"]}),
    "crosses.csv": ("text,a,b c,d\none,x,TRUE,\ntwo,,,\nthree,,,1.0\n", ASKED),
}


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_sets(read, name):
    content, flags = FORMS[name]
    assert read(content, name, **flags) == SETS


def test_fasttext_lines_and_class_labels_give_sets_too(read):
    lines = "__label__a __label__b one\n__label__d three\n"
    assert read(lines, "rows.txt") == [("one", ["a", "b"]), ("three", ["d"])]
    rows = Dataset.from_dict({"text": ["one", "two", "three"], "labels": [[0, 1], [], [2]]})
    assert read_rows(rows.cast_column("labels", List(ClassLabel(names=["a", "b c", "d"])))) == SETS


def test_a_cell_is_split_only_when_asked_and_there_is_a_hint(read, caplog):
    assert read(FORMS["pipes.csv"][0]) == [("one", "a|b c"), ("three", "d")]
    assert "pass --multi-label" in caplog.text
    with pytest.raises(InputError, match="pass multi_label=True"):
        read(TICKS.replace("3,three", "3,four,1,0,1\n4,three"))


def test_a_comma_is_part_of_a_name_beside_another_separator(read):
    assert read('text,labels\none,"Home, Garden|Toys"\n', **ASKED) == [
        ("one", ["Home, Garden", "Toys"])
    ]


def test_columns_of_ticks_beside_a_label_column_are_not_guessed_at(read):
    content = "text,tags,vip,solved\none,a|b,1,0\ntwo,a,0,1\n"
    assert read(content, **ASKED) == [("one", ["a", "b"]), ("two", ["a"])]
    with pytest.raises(InputError, match="in topic, or in the 0/1 columns vip, solved"):
        read(content.replace("tags", "topic"), **ASKED)


def test_a_stray_value_in_a_column_of_ticks_is_named(read):
    with pytest.raises(InputError, match='line 5: "b c" holds "2"'):
        read(TICKS + "4,four,0,2,0\n", **ASKED)


CUES = {"fruit": "apple", "tool": "saw", "pet": "cat"}


def easy_rows(count):
    rng = np.random.default_rng(0)
    sets = [[label for label in CUES if rng.random() < 0.4] for _ in range(count)]
    words = ([f"w{n}", "my", *map(CUES.get, labels)] for n, labels in enumerate(sets))
    return [
        {"text": " ".join(rng.permutation(w)), "label": s} for w, s in zip(words, sets, strict=True)
    ]


@pytest.mark.parametrize(
    ("name", "recipe"),
    [*((name, "default") for name in [*tiny.SMALL_MODELS, "bert"]), ("cnn", "paper")],
)
def test_every_model_learns_several_labels_and_the_pipeline_agrees(name, recipe, encoder):
    settings = tiny.QUICK | {"epochs": 5, "batch_size": 8, "learning_rate": 0.01, "dropout": 0}
    data = Dataset.from_list(easy_rows(160))
    result = hf_agn.train(data, "m", model=encoder(name) or name, recipe=recipe, settings=settings)
    assert result["validation"]["micro_f1"] > 0.9

    texts = ["my cat saw", "my", *tiny.AWKWARD_TEXTS[:3]]
    saved = json.loads(open("m/config.json").read())  # noqa: SIM115
    thresholds = dict(zip(saved["id2label"].values(), saved["thresholds"], strict=True))
    assert set(thresholds.values()) != {0.5}
    rankings = pipeline("text-classification", model="m", top_k=None)(texts)
    for ranking, found in zip(rankings, hf_agn.load("m").predict(texts), strict=True):
        given = [entry for entry in ranking if entry["score"] >= thresholds[entry["label"]]]
        assert found["labels"] == [entry["label"] for entry in given]
        assert found["scores"] == pytest.approx([entry["score"] for entry in given], abs=1e-5)


def test_the_commands_take_ticks_and_cells_alike(cli):
    rows = easy_rows(200)
    ticks = [[row["text"], *(int(label in row["label"]) for label in CUES)] for row in rows]
    write_csv("ticks.csv", [["text", *CUES], *ticks])
    write_csv("more.csv", [["text", *CUES, "vip"], *([*row, 1] for row in ticks)])
    write_csv("cells.csv", [["text", "tags"], *([r["text"], "|".join(r["label"])] for r in rows)])
    flags = [*tiny.QUICK_FLAGS, "--epochs", 6, "--set", "learning_rate=0.02"]

    assert "top_k=None" in cli("train", "ticks.csv", "--multi-label", "--output", "m", *flags).out

    assert "labels      fruit, tool, pet" in cli("inspect", "ticks.csv", "--multi-label").out
    [metrics] = cli("evaluate", "m", "more.csv", "--json").json_lines()
    assert cli("evaluate", "m", "cells.csv", "--json").json_lines() == [metrics]
    assert f"micro F1 {metrics['micro_f1']:.1%}" in cli("evaluate", "m", "cells.csv").out
    both, none = cli("predict", "m", "--text", "my cat saw", "--text", "my").out.splitlines()
    assert (set(both.split()[::2]), none) == ({"pet", "tool"}, "")
    cli("predict", "m", "cells.csv", "--output", "out.csv")
    written = read_rows("out.csv", label="predicted_labels", multi_label=True)
    expected = hf_agn.load("m").predict([row["text"] for row in rows])
    assert [labels for _, labels in written] == [result["labels"] for result in expected]


def test_a_terms_evidence_compares_a_labels_rows_with_all_the_others():
    texts, ticks = ["a b", "a", "b", "c"], [[1, 1], [1, 0], [0, 1], [0, 0]]
    tokenizer = hf_agn.train_tokenizer(texts, keep_rare_terms=True)
    options = {"problem_type": "multi_label_classification", "term_kinds": ["token"], **tiny.SMALL}
    options["keep_rare_terms"] = True
    model = hf_agn.AGNForSequenceClassification.from_backbone("cnn", tokenizer, 2, **options)
    hf_agn.fit_statistics(model, Dataset.from_dict({**tokenizer(texts), "label": ticks}))

    evidence = model.term_statistics(torch.tensor([tokenizer("a")["input_ids"]]), None).evidence

    prior = (3 + 1) / (5 + 2)  # Each label's rows have three of the five tokens.
    inside, outside = np.array([2, 1]), np.array([0, 1])
    odds = (inside + 2 * prior) / (outside + 2 * (1 - prior))
    assert_close(evidence[0, 0], np.log(odds / (prior / (1 - prior))))


def test_adasent_mixes_the_levels_sigmoids():
    logits = np.array([[[3.0, -40]], [[-1, -50]]])
    beliefs = np.array([0.25, 0.75])[:, None, None]
    mixed = MultiLabel().mixture(torch.tensor(logits), torch.tensor(beliefs).log())
    assert mixed.sigmoid().numpy() == pytest.approx(
        (beliefs * expit(logits)).sum(0), rel=1e-6, abs=0
    )


@given(st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1, max_size=12))
def test_no_cut_has_a_better_f1_than_the_chosen_threshold(rows):
    scores, truth = np.array([(5, True), *rows]).T
    scores = scores / 10
    threshold = best_threshold(scores, truth)
    assert threshold not in scores
    best = max(f1_score(truth, scores >= cut) for cut in set(scores))
    assert f1_score(truth, scores >= threshold) == pytest.approx(best)


def test_only_a_common_label_gets_a_threshold_of_its_own():
    truth = np.array([[1, 0, 0]] * 60 + [[0, 1, 0]] * 2 + [[0, 0, 1]] * 2)
    thresholds = MULTI_LABEL.choose_thresholds(
        np.where(truth, [0.9, 0.5, 0.4], [0.3, 0.1, 0.1]), truth
    )
    assert thresholds == pytest.approx([0.6, 0.35, 0.35])


def test_metrics_match_values_worked_out_on_paper():
    metrics = hf_agn.MultiLabelMetrics().compute(
        predictions=[[0, 1], [], [0], [3]], references=[[1, 0], [], [0, 1], []], label_names="abcd"
    )
    assert (metrics["rows"], metrics["accuracy"], metrics["micro_f1"]) == (4, 0.5, 6 / 8)
    assert metrics["macro_f1"] == pytest.approx((1 + 2 / 3 + 0) / 3)
    assert list(metrics["per_label"]) == ["a", "b", "d"]
