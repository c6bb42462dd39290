"""A label that must not be missed: `threshold --recall`."""

import numpy as np
import pytest
import tiny

import hf_agn
from hf_agn.errors import InputError
from hf_agn.evaluation.predictions import Predictions
from hf_agn.routing.recall import lowest_flagged_score
from hf_agn.task import MULTI_LABEL, SINGLE_LABEL, Task
from hf_agn.task.policy import Policy

ROWS = tiny.made_up(600, 11, noise=0.7)


@pytest.fixture(scope="module")
def flagging(shared, router):
    def build(path):
        hf_agn.threshold(router, ROWS, path / "model", recall="Login=0.97")

    return shared("flagging", build) / "model"


@pytest.mark.parametrize("rows", [59, 300])
def test_the_recall_holds_nineteen_times_in_twenty_and_flags_little_more(rows):
    draw, recalls = np.random.default_rng(0), []
    for _ in range(400):
        scores = {"a": draw.random(rows).tolist()}  # So a threshold of x misses the share x.
        found = Predictions(Task(("a",)), ["a"], references=[(0,)] * rows, watched_scores=scores)
        recalls.append(1 - lowest_flagged_score(found, "a", 0.95))
    assert np.mean(np.array(recalls) >= 0.95) > 0.93
    assert np.median(recalls) < (0.99 if rows < 100 else 0.975)


@pytest.mark.parametrize("kind", [SINGLE_LABEL, MULTI_LABEL])
def test_a_text_is_unsure_only_if_it_is_flagged_for_a_label_that_it_was_not_given(kind):
    policy = Policy(flag_from={"fraud": 0.2, "legal": 0.9})
    task = Task(("fraud", "legal", "other"), kind, kind.default_thresholds(3), policy=policy)
    scores = np.array([[0.1, 0.1, 0.8], [0.3, 0.1, 0.6], [0.8, 0.1, 0.1], [0.1, 0.6, 0.3]])
    found = task.predictions(task.answers(scores, np.zeros(4)))
    assert [answer["flagged"] for answer in found] == [[], ["fraud"], ["fraud"], ["legal"]]
    assert [answer["unsure"] for answer in found] == [False, True, False, False]


def test_the_result_describes_the_saved_models_answers(router, tmp_path):
    found = hf_agn.threshold(router, ROWS, tmp_path / "m", recall={"login": 0.97}, accuracy=0.9)
    answers = hf_agn.load(tmp_path / "m").predict(ROWS)
    flagged = np.array([answer["flagged"] == ["login"] for answer in answers])
    truth = np.array([row["label"] for row in ROWS])
    assert found["recall"]["login"]["recall"] == flagged[truth == "login"].mean() >= 0.97
    assert found["flagged"] == flagged.mean() < 0.7
    sure = np.array([not answer["unsure"] for answer in answers])
    right = truth == [answer["label"] for answer in answers]
    assert found["answered"] == pytest.approx(sure.mean(), abs=0.002)
    assert right[sure].mean() >= found["promised"] == 0.9
    assert hf_agn.evaluate(tmp_path / "m", ROWS)["recall"] == found["recall"]


def test_a_recall_alone_turns_away_nothing_else_and_holds_on_new_rows(flagging):
    metrics = hf_agn.evaluate(flagging, tiny.made_up(900, 12, noise=0.7), min_familiarity=0)
    assert metrics["recall"]["login"]["recall"] >= metrics["recall"]["login"]["promised"] == 0.97
    assert metrics["per_label"]["login"]["recall"] < 0.97
    for answer in hf_agn.load(flagging).predict(ROWS):
        assert answer["unsure"] == (bool(answer["flagged"]) and answer["label"] != "login")
    assert "`flagged` as login" in (flagging / "README.md").read_text()


def test_the_flags_outlast_an_accuracy_an_export_and_an_update(flagging, tmp_path):
    both = hf_agn.threshold(flagging, ROWS, tmp_path / "both", accuracy=0.9, min_familiarity=0.2)
    assert both["recall"]["login"]["promised"] == 0.97
    more = hf_agn.threshold(tmp_path / "both", ROWS, tmp_path / "more", recall="billing=0.9")
    assert (more["promised"], list(more["recall"])) == (0.9, ["login", "billing"])
    assert more["min_familiarity"] == 0.2
    hf_agn.export(flagging, tmp_path / "int8", int8=True)
    assert hf_agn.load(tmp_path / "int8").predict("password reset")[0]["flagged"] == ["login"]
    with pytest.raises(InputError, match="flags login, and has changed"):
        hf_agn.threshold(tmp_path / "int8", ROWS, tmp_path / "refused")
    hf_agn.update(flagging, output=tmp_path / "renamed", rename="login=access")
    assert hf_agn.load(tmp_path / "renamed").task.policy.recall == {"access": 0.97}


@pytest.mark.parametrize(
    ("recall", "message"),
    [
        ("login=0.999", r'at least 2,995 different texts.*have 205.*recall={"login": 0\.98}'),
        ("fraud=0.9", 'no label "fraud". Its own are: billing'),
        ("login=95", "a fraction under 1"),
        ("login", "a fraction under 1"),
    ],
)
def test_a_recall_that_cannot_be_kept_is_refused(recall, message, router, tmp_path):
    with pytest.raises(InputError, match=message):
        hf_agn.threshold(router, ROWS * 2, tmp_path / "m", recall=recall)
    assert not (tmp_path / "m").exists()
