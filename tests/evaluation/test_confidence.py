import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

import hf_agn
from hf_agn.evaluation.measures.confidence import calibration_error, confidence_metrics


def test_the_calibration_error_matches_a_value_worked_out_on_paper():
    confidence, correct = np.array([1.0, 0.96, 0.5, 0.52]), np.array([True, False, True, True])
    assert calibration_error(confidence, correct) == pytest.approx((0.48 + 0.49) / 2)


@given(st.lists(st.tuples(st.integers(1, 10), st.booleans()), min_size=1, max_size=30))
def test_each_threshold_answers_what_it_says_and_none_answers_more(rows):
    confidence, correct = np.array([c / 10 for c, _ in rows]), np.array([hit for _, hit in rows])
    metrics = confidence_metrics(confidence, correct)
    for point in filter(None, [*metrics["coverage"], *metrics["for_accuracy"].values()]):
        answered = confidence >= point["min_confidence"]
        assert (point["answered"], point["accuracy"]) == (answered.mean(), correct[answered].mean())
    for target, point in metrics["for_accuracy"].items():
        enough = [cut for cut in confidence if correct[confidence >= cut].mean() >= float(target)]
        assert (point and point["min_confidence"]) == min(enough, default=None)


def test_the_threshold_that_evaluate_prints_works_in_predict(cli, trained):
    point = hf_agn.evaluate(trained(), tiny.EXAMPLE)["for_accuracy"]["0.95"]
    printed = cli("evaluate", trained(), tiny.EXAMPLE).out
    threshold = printed.split("For 95% accuracy: --min-confidence ")[1].split()[0]

    call = ["predict", trained(), tiny.EXAMPLE, "--json", "--min-confidence", threshold]
    pairs = zip(cli(*call).json_lines(), tiny.ROWS, strict=True)

    hits = [result["label"] == row["label"] for result, row in pairs if not result["unsure"]]
    assert len(hits) / len(tiny.ROWS) == pytest.approx(point["answered"], abs=0.01)
    assert np.mean(hits) > 0.94
