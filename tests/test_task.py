"""How scores become an answer."""

import numpy as np
import pytest

from hf_agn.task import MULTI_LABEL, SINGLE_LABEL, Task
from hf_agn.task.policy import Policy

SCORES = np.array([[0.2, 0.7, 0.1], [0.5, 0.1, 0.4]])


def predictions(task, strangeness=None):
    return task.predictions(task.answers(SCORES, np.zeros(2), strangeness))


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
