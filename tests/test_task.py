"""How scores become an answer."""

import numpy as np
import pytest

from hf_agn.task import Task

SCORES = np.array([[0.2, 0.7, 0.1], [0.5, 0.1, 0.4]])


def predictions(task, **options):
    return task.predictions(task.answers(SCORES, np.zeros(2)), **options)


def test_one_label_is_the_likeliest():
    assert predictions(Task(("a", "b", "c")), min_confidence=0.6) == [
        {"label": "b", "score": 0.7, "unsure": False},
        {"label": "a", "score": 0.5, "unsure": True},
    ]


def test_several_labels_are_those_that_reach_their_thresholds_with_the_likeliest_first():
    task = Task(("a", "b", "c"), multi_label=True, thresholds=(0.2, 0.5, 0.5))
    assert [found["labels"] for found in predictions(task)] == [["b", "a"], ["a"]]
    confidence = task.answers(SCORES, np.zeros(2)).confidence
    assert confidence == pytest.approx([0.2 * 0.7 * 0.9, 0.5 * 0.9 * 0.6])


def test_softening_at_two_takes_the_roots_of_the_scores():
    roots = SCORES**0.5
    assert Task(("a", "b", "c")).soften(SCORES, 2) == pytest.approx(roots / roots.sum(1)[:, None])
