import itertools

import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from mapie.risk_control import BinaryClassificationController
from scipy.stats import binom

import hf_agn
from hf_agn.evaluation import bounds
from hf_agn.evaluation.bounds import ALPHA, lowest_safe_confidence, p_value, rows_needed
from hf_agn.evaluation.measures.confidence import calibration_error, measure


def test_the_calibration_error_matches_a_value_worked_out_on_paper():
    confidence = np.array([1.0, 0.96, 0.5, 0.52])
    correct = np.array([True, False, True, True])
    assert calibration_error(confidence, correct) == pytest.approx((0.48 + 0.49) / 2)


@given(st.lists(st.tuples(st.integers(1, 10), st.booleans()), min_size=1, max_size=30))
def test_each_threshold_answers_what_it_says(rows):
    confidence = np.array([c / 10 for c, _ in rows])
    correct = np.array([hit for _, hit in rows])
    metrics = measure(tiny.predictions("ab", correct.astype(int), [1] * len(rows), confidence))
    for point in metrics["coverage"]:
        answered = confidence >= point["min_confidence"]
        assert (point["answered"], point["accuracy"]) == (answered.mean(), correct[answered].mean())
    assert metrics["for_accuracy"] == {"0.95": None, "0.99": None}  # So few rows show nothing.


@given(st.integers(1, 3000), st.floats(0, 1), st.floats(0.001, 0.5))
def test_the_p_value_is_scipys(rows, share, error_rate):
    errors = int(share * rows)
    expected = binom.cdf(errors, rows, error_rate)
    assert p_value(errors, rows, error_rate) == pytest.approx(expected, rel=1e-6, abs=1e-200)


@pytest.mark.parametrize(("accuracy", "rows"), [(0.9, 29), (0.95, 59), (0.99, 299)])
def test_the_rows_that_are_said_to_be_needed_suffice_and_no_fewer(accuracy, rows):
    def cut(count):
        return lowest_safe_confidence(np.linspace(0.5, 1, count), np.ones(count, bool), accuracy)

    assert rows_needed(1 - accuracy) == rows
    assert cut(rows) == 0.5
    assert cut(rows - 1) is None


def calibrated_rows(random, rows):
    """An answer is right as often as its confidence says, which is uniform from 0.7."""
    confidence = random.uniform(0.7, 1, rows)
    return confidence, random.random(rows) < confidence


@pytest.mark.parametrize("rows", [150, 1000])
def test_the_promise_holds_nine_times_in_ten(rows):
    random = np.random.default_rng(0)
    cuts = [lowest_safe_confidence(*calibrated_rows(random, rows), 0.9) for _ in range(200)]
    made = np.array([cut for cut in cuts if cut is not None])
    true_accuracies = (made + 1) / 2
    assert (true_accuracies < 0.9).sum() <= 0.1 * len(cuts)
    assert len(made) > (0.95 if rows == 1000 else 0.05) * len(cuts)


def test_early_mistakes_do_not_close_the_later_thresholds():
    correct = np.ones(350, bool)
    correct[[16, 108, 169, 240]] = False
    correct[255::4] = False
    confidence = np.linspace(1, 0.5, 350)
    assert (confidence >= lowest_safe_confidence(confidence, correct, 0.95)).sum() >= 250


def test_the_test_misleads_one_time_in_twenty_at_worst_and_not_much_less():
    """Every way that 14 rows can be right or wrong, each wrong at exactly the forbidden rate."""
    confidence = np.linspace(1, 0.5, 14)
    misled = 0.0
    for correct in map(np.array, itertools.product([True, False], repeat=14)):
        if correct.sum() >= 5 and lowest_safe_confidence(confidence, correct, 0.5) is not None:
            misled += 0.5**14
    assert 0.03 < misled <= ALPHA


@pytest.mark.parametrize("rows", [400, 30_000])
def test_the_chance_of_passing_by_luck_matches_a_simulation(rows):
    binomials = bounds._Binomials(rows, 0.05)
    sizes = np.linspace(59, rows, 40).astype(int)
    cuts = [bounds._Cut(size, 0, binomials) for size in sizes.tolist()]
    steps = np.random.default_rng(0).binomial(np.diff(sizes, prepend=0), 0.05, (5000, 40))
    simulated = (binom.cdf(steps.cumsum(1), sizes, 0.05) <= 0.02).any(1).mean()
    found = bounds._chance_that_any_passes(cuts, 0.02, binomials)
    assert found == pytest.approx(simulated, abs=0.012)


@pytest.mark.filterwarnings("ignore:Fixed sequence testing requires")
def test_the_bound_agrees_with_mapie():
    """Its fixed sequence is given all the doubt, and then a fifth, which ours never falls below."""
    confidence, correct = calibrated_rows(np.random.default_rng(1), 4000)

    def mapies(doubt):
        controller = BinaryClassificationController(
            lambda rows: np.column_stack([1 - rows[:, 0], rows[:, 0]]),
            risk="precision",
            target_level=0.9,
            confidence_level=1 - doubt,
            list_predict_params=np.linspace(0.7, 0.96, 261),
            fwer_method="fixed_sequence",
        )
        return controller.calibrate(confidence[:, None], correct).valid_predict_params.min()

    ours = lowest_safe_confidence(confidence, correct, 0.9)
    assert mapies(ALPHA) - 0.002 <= ours <= mapies(ALPHA / 5) + 0.002
    assert ours > 0.8  # Below that, the promise would be false.


def test_the_threshold_that_evaluate_prints_works_in_predict(cli, router, tmp_path):
    rows = tiny.made_up(280, 2, noise=0.3)
    file = tmp_path / "rows.csv"
    tiny.dataset(rows).to_csv(file)
    point = hf_agn.evaluate(router, file)["for_accuracy"]["0.95"]
    printed = cli("evaluate", router, file).out
    threshold = printed.split("For 95% accuracy: --min-confidence ")[1].split()[0]

    call = ["predict", router, file, "--json", "--min-confidence", threshold]
    pairs = zip(cli(*call).json_lines(), rows, strict=True)

    hits = [result["label"] == row["label"] for result, row in pairs if not result["unsure"]]
    assert len(hits) / len(rows) == pytest.approx(point["answered"], abs=0.01)
    assert binom.cdf(hits.count(False), len(hits), 0.05) < 0.06
    assert "For 99% accuracy: it takes at least 299 rows" in printed
