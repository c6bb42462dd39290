"""Tables and plots from result rows, and the studies that come with the package."""

import math
from statistics import mean, stdev, variance

import numpy as np
import pytest
import tiny
import yaml
from markdown_it import MarkdownIt
from scipy.sparse import csr_matrix
from scipy.stats import t as student

from hf_agn.experiments.naive_bayes import log_count_ratios
from hf_agn.experiments.plan import Run, plan
from hf_agn.experiments.report import write_report
from hf_agn.experiments.results import Results
from hf_agn.experiments.study import built_in_studies, load_study
from hf_agn.experiments.summary import summarise

COMMITTED = tiny.ROOT / "benchmarks" / "results" / "papers"
PLAIN = [80.0, 81.0, 79.5]
GATED = [82.0, 84.0, 81.0]


def study_with(folder, scores, **keys):
    """A study whose cells, in order, have these accuracies."""
    (folder / "study.yaml").write_text(yaml.safe_dump({"metrics": "accuracy", **keys}))
    study = load_study(folder / "study.yaml")
    results = Results(folder)
    cells = plan(study)
    for cell, values in zip(cells, scores, strict=True):
        for run, value in zip(cell.runs, values, strict=False):
            results.add(run, {"test": {"accuracy": value / 100}})
    return study, cells, Results(folder)


def two_fusions(folder, **repeats):
    grid = {"data": "a", "model": "cnn", "fusion": ["none", "agn"], **repeats}
    published = [
        {"where": {"fusion": "none"}, "figures": {"accuracy": {"a": 80.13}}},
        {"where": {"fusion": "agn"}, "figures": {"accuracy": {"a": 82.24, "b": 90}}},
    ]
    keys = {"grids": grid, "baseline": {"fusion": "none"}, "published": published}
    return study_with(folder, [PLAIN, GATED], **keys)


def test_seeds_get_welchs_test_beside_the_published_figures(tmp_path):
    a, b = variance(PLAIN) / 3, variance(GATED) / 3
    freedom = (a + b) ** 2 / (a**2 / 2 + b**2 / 2)
    p = 2 * student.sf((mean(GATED) - mean(PLAIN)) / math.sqrt(a + b), freedom)

    page = write_report(*two_fusions(tmp_path, seeds=4)).read_text()

    assert "| a | none | 3 of 4 seeds | 80.17 ± 0.76 | 80.13 |  |  |  |" in page
    assert f"| a | agn | 3 of 4 seeds | 82.33 ± 1.53 | 82.24 | +2.17 | {p:.3f} | +2.11 |" in page
    assert "| agn | accuracy | b 90 |" in page.split("Published, and not run")[1]


def test_folds_get_a_paired_test(tmp_path):
    gains = np.subtract(GATED, PLAIN).tolist()
    p = 2 * student.sf(mean(gains) / (stdev(gains) / math.sqrt(3)), 2)
    _, gated = summarise(*two_fusions(tmp_path, k_fold=3), "accuracy")
    assert gated.p_value() == pytest.approx(p)


def test_a_baseline_has_the_same_data_and_model(tmp_path):
    axes = {"data": ["a", "b"], "model": ["cnn", "lstm"]}
    grids = [{**axes, "fusion": "none"}, {**axes, "fusion": "agn", "vary": {"epsilon": [0.3]}}]
    scores = [[10], [20], [30], [40], [11], [22], [33], [44]]
    found = study_with(tmp_path, scores, grids=grids, baseline={"fusion": "none"})
    lines = summarise(*found, "accuracy")
    gains = [line.mean - line.baseline.mean for line in lines if line.baseline]
    assert gains == pytest.approx([1, 2, 3, 4])
    assert {line.p_value() for line in lines} == {None}


def test_names_stay_text_in_tables_and_plots(tmp_path):
    name = "<script> | $\\oops{ $ *a* [b](c) _d_"
    grid = {"data": name, "model": "cnn", "variants": {name: {}, "other": {"epsilon": 0.1}}}
    page = write_report(*study_with(tmp_path, [[50], [60]], grids=grid, title=name)).read_text()
    html = MarkdownIt().enable("table").render(page)
    shown = name.replace("<", "&lt;").replace(">", "&gt;")
    assert (html.count(f"<td>{shown}</td>"), html.count(f"<h1>{shown}</h1>")) == (3, 1)
    assert (tmp_path / "study.png").exists()


def test_a_setting_at_its_declared_default_does_not_change_a_runs_id():
    def identity(**settings):
        return Run("a", 0, {"model": "cnn", **settings}).id

    assert identity() == identity(shuffled_counts=0.0, count_scaling="log_ratio")
    assert len({identity(), identity(shuffled_counts=0.1), identity(count_scaling="log")}) == 3


def test_a_setting_that_the_fusion_does_not_use_does_not_change_a_runs_id():
    def identities(fusion, **settings):
        return {Run("a", 0, {"fusion": fusion, **changes}).id for changes in ({}, settings)}

    assert [len(identities(f, epsilon=0.4)) for f in ("none", "self-attention", "agn")] == [1, 1, 2]
    assert [len(identities(f, attention_scaled=False)) for f in ("none", "self-attention")] == [
        1,
        2,
    ]


def test_log_count_ratios_match_values_worked_out_on_paper():
    features = csr_matrix([[1, 0], [1, 1], [0, 1]])
    ratios = log_count_ratios(features, np.array([True, True, False]))
    assert ratios == pytest.approx([math.log((3 / 5) / (1 / 3)), math.log((2 / 5) / (2 / 3))])


@pytest.mark.parametrize("name", built_in_studies())
def test_the_full_protocol_of_each_study_is_valid_and_larger(name):
    here, full = (sum(len(c.runs) for c in plan(load_study(name, flag))) for flag in (False, True))
    assert 0 < here < full


@pytest.mark.parametrize("name", built_in_studies())
def test_a_built_in_study_still_finds_its_recorded_runs(name):
    recorded = Results(COMMITTED).rows
    assert any(run.id in recorded for cell in plan(load_study(name)) for run in cell.runs)
