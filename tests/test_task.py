"""How scores become an answer, and how a task is saved."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
import tiny

import hf_agn
from hf_agn.inference.manifest import Manifest
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.task import MULTI_LABEL, SINGLE_LABEL, StoredTask, Task
from hf_agn.task.policy import Policy

SCORES = np.array([[0.2, 0.7, 0.1], [0.5, 0.1, 0.4]])
EXPORT = tiny.ROOT / "tests" / "formats" / "export-v3" / "tickets"


def predictions(task, outlier_scores=None):
    return task.predictions(task.answers(SCORES, np.zeros(2), outlier_scores))


def test_one_label_is_the_likeliest():
    assert predictions(Task(("a", "b", "c")).with_thresholds(0.6, None)) == [
        {"label": "b", "score": 0.7, "unsure": False, "familiarity": None},
        {"label": "a", "score": 0.5, "unsure": True, "familiarity": None},
    ]


def test_several_labels_are_those_that_reach_their_thresholds_with_the_likeliest_first():
    task = Task(("a", "b", "c"), MULTI_LABEL, thresholds=(0.2, 0.5, 0.5))
    assert [found["labels"] for found in predictions(task)] == [["b", "a"], ["a"]]
    confidence = task.answers(SCORES, np.zeros(2)).confidence
    assert confidence == pytest.approx([0.2 * 0.7 * 0.9, 0.5 * 0.9 * 0.6])


def test_softening_at_two_takes_the_roots_of_the_scores():
    roots = SCORES**0.5
    assert SINGLE_LABEL.soften(SCORES, 2) == pytest.approx(roots / roots.sum(1)[:, None])


def test_familiarity_is_the_share_of_stranger_rows():
    task = Task(("a", "b", "c"), strangeness_quantiles=(0, 1, 2, 3, 4))
    found = predictions(task.with_thresholds(None, 0.3), np.array([1.0, 3.5]))
    assert [answer["familiarity"] for answer in found] == [0.75, 0.125]
    assert [answer["unsure"] for answer in found] == [False, True]


@pytest.mark.parametrize(
    ("fields", "unsure"),
    [
        ({"none_label": "b"}, [True, False]),
        ({"policy": Policy(per_label={"a": 0.5, "b": 0.8})}, [True, False]),
        ({"policy": Policy(per_label={"b": 0.6})}, [False, True]),
        ({"kind": MULTI_LABEL, "thresholds": (0.6,) * 3, "none_label": ""}, [False, True]),
    ],
)
def test_which_answers_are_unsure(fields, unsure):
    assert [found["unsure"] for found in predictions(Task(("a", "b", "c"), **fields))] == unsure


def test_a_config_has_every_stored_field_with_the_same_default():
    in_config = {field.name: field.default for field in dataclasses.fields(BaseConfig)}
    declared = Task(("a", "b")).stored() | {"data_sets": None}  # A config has no empty list.
    assert declared.keys() == {field.name for field in dataclasses.fields(StoredTask)}
    assert declared.items() <= in_config.items()


def test_a_task_comes_back_whole_from_a_config():
    task = dataclasses.replace(
        Manifest.read(EXPORT).task, none_label="", policy=Policy(0.5, 0.1, {"a": 1}, 0.9)
    )
    assert all(value is not None for key, value in task.stored().items() if "pair" not in key)
    saved = json.loads(hf_agn.AGNConfig(**task.stored()).to_json_string(use_diff=False))
    assert Task.from_stored(task.labels, task.kind, task.thresholds, saved) == task


def test_a_manifest_is_saved_again_byte_for_byte(tmp_path):
    folder = shutil.copytree(EXPORT, tmp_path / "e")
    Manifest.read(folder).save(folder)
    assert (folder / "export.json").read_text() == (EXPORT / "export.json").read_text()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("label_names", ["a", 1]),
        ("text_columns", "text"),
        ("html_to_text", None),
        ("thresholds", [0.5]),
        ("batching", "sorted"),
        ("token_counts", {"the": 1}),
        ("data_sets", [{"digest": "a"}]),
        ("policy", vars(Policy(min_confidence=2))),
        ("policy", vars(Policy(per_label={"a": "high"}))),
        ("policy", vars(Policy()) | {"more": 1}),
        ("baseline", {"rows": 1}),
    ],
)
def test_a_saved_field_of_the_wrong_type_or_range_is_named(tmp_path, name, value):
    path = shutil.copytree(EXPORT, tmp_path / "e") / "export.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {name: value}))
    with pytest.raises(hf_agn.InputError, match=f"export.json is damaged: its {name} field"):
        hf_agn.load(path.parent)
