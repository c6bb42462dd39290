import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import tiny
import yaml
from child import wait_until
from written import write_csv

from hf_agn.experiments.processes import run_tasks

SETTINGS = {**tiny.QUICK, "model": "cnn"}


@pytest.fixture(autouse=True)
def _beside_some_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data/tickets").mkdir(parents=True)
    for split, rows in {"train": tiny.ROWS[:200], "test": tiny.ROWS[200:]}.items():
        Path(f"data/tickets/{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("data/whole.csv").write_bytes(tiny.EXAMPLE.read_bytes())


def recipe(*grids, name="study.yaml", **keys):
    Path(name).write_text(yaml.safe_dump({"settings": SETTINGS, "grids": list(grids), **keys}))
    return name


def rows():
    return [json.loads(line) for line in Path("results/runs.jsonl").read_text().splitlines()]


def processes_in_group(group):
    listing = subprocess.run(["ps", "-eo", "pgid=,stat="], capture_output=True, text=True).stdout
    pairs = map(str.split, listing.splitlines())
    return [state for number, state in pairs if int(number) == group and state[0] != "Z"]


@pytest.mark.long
def test_a_killed_grid_resumes_without_repeating_a_run(cli, tmp_path):
    name = recipe({"data": "tickets", "fusion": ["none", "agn"], "seeds": 3})
    call = ["experiment", name, "--data", "data", "--jobs", "2"]
    path = Path("results/runs.jsonl")
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-m", "hf_agn", *call], start_new_session=True, env=variables
    ) as process:
        wait_until(lambda: process.poll() is not None or (path.exists() and path.stat().st_size))
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not processes_in_group(process.pid))  # Its runs end with it.
    before = path.read_text()
    finished = len(rows())
    assert 0 < finished < 6
    path.write_text(before + '{"id": "cut sho')

    outcome = cli(*call, "--json")

    assert outcome.json_lines() == [
        {"runs": 6, "finished": 6, "failures": [], "reports": ["results/study.md"]}
    ]
    assert f"[{6 - finished}/{6 - finished}]" in outcome.err
    assert path.read_text().startswith(before)
    path.write_text(path.read_text().replace('{"id": "cut sho\n', ""))
    assert sorted((row["settings"]["fusion"], row["seed"]) for row in rows()) == [
        (fusion, seed) for fusion in ("agn", "none") for seed in range(3)
    ]
    assert Path("results/study.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_is_an_ordinary_training_and_studies_share_it(cli):
    first = recipe({"data": "tickets", "seeds": [7]})
    second = recipe({"data": "tickets", "vary": {"epsilon": [0.2]}, "seeds": [7]}, name="b.yaml")
    assert cli("experiment", first, second, "--data", "data", "--jobs", 64).status == 0

    [row] = rows()
    call = ["train", "data/tickets", "--output", "m", "--seed", 7, "--json", *tiny.QUICK_FLAGS]
    [trained] = cli(*call).json_lines()
    for split in ("validation", "test"):
        assert row[split] == pytest.approx(
            {key: trained[split][key] for key in row[split]}, abs=1e-6
        )
    assert row["training"]["parameters"] == trained["training"]["parameters"]
    assert row["settings"].items() >= SETTINGS.items()
    assert row["seconds"] > 0
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=tiny.ROOT, text=True)
    assert head.startswith(row["commit"].removesuffix("-dirty"))

    with open("data/tickets/train.jsonl", "a") as file:
        file.write('\n{"text": "one more", "label": "delivery"}')
    assert "tickets has changed" in cli("experiment", first, "--data", "data").err


@pytest.mark.long
def test_a_failed_run_stops_no_other_and_is_tried_again(cli):
    name = recipe({"data": "tickets", "vary": {"learning_rate": [1e30, 0.01]}})
    for _ in range(2):
        outcome = cli("experiment", name, "--data", "data", "--jobs", 1, "--json")
        [failure] = json.loads(outcome.out)["failures"]
        assert outcome.status == 1
        assert "Lower the learning rate" in failure["error"]
        assert [row["settings"]["learning_rate"] for row in rows()] == [0.01]
    assert "Traceback" in next(Path("results/failures").iterdir()).read_text()
    assert "not run" in Path("results/study.md").read_text()


def test_a_crashed_process_stops_no_other():
    tasks = {"crash": partial(os._exit, 9), "fine": partial(int, "4")}
    outcomes = {outcome.key: outcome for outcome in run_tasks(tasks.items(), 1, "json")}
    assert "status 9" in outcomes["crash"].error
    assert (outcomes["fine"].value, outcomes["fine"].error) == (4, None)


def test_k_fold_tests_every_row_once_and_a_source_may_be_in_the_recipe(cli):
    grid = {"data": "mine", "model": ["naive-bayes", "nb-svm"], "k_fold": 3}
    assert cli("experiment", recipe(grid, datasets={"mine": "data/whole.csv"})).status == 0
    assert [row["test"]["rows"] for row in rows()] == [80] * 6
    assert sum(row["test"]["accuracy"] for row in rows()) / 6 > 2 / len(tiny.LABELS)


def test_pairs_groups_and_several_labels_pass_through_a_study(cli):
    table = [[r["text"], "hello", f"{r['label']}|all", n % 4] for n, r in enumerate(tiny.ROWS)]
    write_csv("mine.csv", [["a", "b", "tags", "customer"], *table])
    columns = {"text_column": "a", "text_pair_column": "b", "group_column": "customer"}
    mine = {"source": "mine.csv", "multi_label": True, **columns}
    name = recipe({"data": "mine", "k_fold": 2}, datasets={"mine": mine}, metrics="micro_f1")
    assert cli("experiment", name).status == 0
    assert [(row["training"]["rows"], row["test"]["rows"]) for row in rows()] == [(60, 120)] * 2
    assert "| mine | 2 folds |" in Path("results/study.md").read_text()


def test_a_study_on_validation_rows_never_scores_the_test_rows(cli):
    name = recipe({"data": "tickets", "model": "naive-bayes"}, split="validation")
    assert cli("experiment", name, "--data", "data").status == 0
    assert rows()[0].keys() & {"validation", "test"} == {"validation"}


def test_representations_and_counting_are_measured(cli):
    drawn = recipe({"data": "tickets", "model": "adasent"}, plots=[{"kind": "representations"}])
    counted = {"data": "tickets", "count_copies": [1, 3]}
    timed = recipe(counted, name="cost.yaml", timed=True, metrics="counting_seconds")
    assert cli("experiment", drawn, timed, "--data", "data").status == 0

    points = json.loads(next(Path("results/points").iterdir()).read_text())
    assert sorted(label for _, _, label in points) == sorted(r["label"] for r in tiny.ROWS[200:])
    assert "![representations](study.png)" in Path("results/study.md").read_text()
    assert [row["counted_rows"] for row in rows()[1:]] == [180, 3 * 180]
    assert "seconds of counting" in Path("results/cost.md").read_text()


def test_only_runs_a_part(cli):
    name = recipe({"data": ["tickets", "absent"], "model": ["naive-bayes", "cnn"], "seeds": 3})
    chosen = ["--only", "model=naive-bayes", "--only", "data=tickets", "--only", "seed=1"]
    assert cli("experiment", name, "--data", "data", *chosen).status == 0
    assert [(row["data"], row["settings"]["model"]) for row in rows()] == [
        ("tickets", "naive-bayes")
    ]


TICKETS = {"data": "tickets"}
MISTAKES = [
    ({"data": "absent"}, {}, [], 'data set "absent" cannot be found'),
    ({"data": "whole"}, {}, [], "whole has no test rows"),
    ({**TICKETS, "epsilon": 0.1}, {}, [], "grids, item 1, epsilon is not a known key"),
    ({**TICKETS, "vary": {"epsilom": [0.1]}}, {}, [], "Did you mean epsilon"),
    ({**TICKETS, "vary": {"epsilon": [0.1, 0.9]}}, {}, [], "from 0 to 0.5"),
    ({**TICKETS, "vary": {"epsilon": 0.1}}, {}, [], "valid list"),
    ({**TICKETS, "vary": {"seed": [1]}}, {}, [], "Give seeds"),
    ({**TICKETS, "seeds": 0}, {}, [], "seeds"),
    ({**TICKETS, "fusion": "none", "extra_counts": "whole"}, {}, [], "need fusion agn"),
    (TICKETS, {"baseline": {"fusion": "none"}}, [], "no grid has the baseline"),
    (TICKETS, {"plots": [{"kind": "sweep"}]}, [], "needs x"),
    (TICKETS, {}, ["--full"], "no full_grids"),
    (TICKETS, {}, ["--only", "model=gru"], "No run has"),
    (TICKETS, {}, ["--data", "nowhere"], "nowhere is not a folder"),
    (TICKETS, {}, ["--output", "study.yaml"], "is a file"),
    (TICKETS, {}, ["agn-tabels"], "agn-tables"),
]


@pytest.mark.parametrize(
    ("grid", "keys", "flags", "message"), MISTAKES, ids=[m[3] for m in MISTAKES]
)
def test_a_mistake_is_explained_before_any_run(cli, grid, keys, flags, message):
    data = [] if "--data" in flags else ["--data", "data"]
    outcome = cli("experiment", recipe(grid, **keys), *data, *flags)
    assert (outcome.status, outcome.err.count("error:")) == (2, 1)
    assert message in outcome.err
    assert not Path("results").exists()
