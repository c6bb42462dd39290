"""Predictors in other processes, and on other machines."""

import copy
import json
import pickle
import re
import shutil

import pytest
import tiny
from tiny import assert_close

import hf_agn

pytestmark = pytest.mark.long

FORMATS = tiny.ROOT / "tests" / "formats"
TEXTS = tiny.TEXTS * 2
IN_WORKERS = """
import json, multiprocessing, sys
import hf_agn

def labels(predictor, texts):
    return [answer["label"] for answer in predictor.predict(texts)]

def inherited(index):
    return labels(predictors[index], texts)

if __name__ == "__main__":
    texts, predictors = json.loads(sys.argv[1]), list(map(hf_agn.load, sys.argv[2:]))
    import torch
    torch.rand(2000, 2000).sum()  # Its threads are running now.
    found = [[labels(predictor, texts) for predictor in predictors]]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found.append(pool.map_async(inherited, range(len(predictors))).get(120))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        found.append(pool.starmap_async(labels, [(p, texts) for p in predictors]).get(240))
    print(json.dumps(found))
"""


@pytest.mark.parametrize("kind", ["saved", "export", "graph"])
def test_a_copy_needs_no_folder(student, tmp_path, kind):
    source = FORMATS / "export-v1" / "int8" if kind == "graph" else student / kind
    predictor = hf_agn.load(shutil.copytree(source, tmp_path / "m"))
    expected = predictor.scores(TEXTS)
    shutil.rmtree(tmp_path / "m")
    for again in (pickle.loads(pickle.dumps(predictor)), copy.deepcopy(predictor)):
        assert_close(again.scores(TEXTS), expected, 0)
        assert again.explain("my card")[0]["words"]


def test_forked_and_spawned_workers_answer_after_their_parent_has(
    student, trained, python, tmp_path
):
    (tmp_path / "job.py").write_text(IN_WORKERS)
    models = trained(), student / "export", FORMATS / "export-v2" / "int8"
    printed = python("job.py", json.dumps(TEXTS), *models, OMP_NUM_THREADS="2")
    parent, forked, spawned = json.loads(printed)
    assert len(parent[0]) == len(TEXTS)
    assert parent == forked == spawned


def test_the_guides_batch_scoring_runs_on_datasets_and_a_dask_cluster(student, python, tmp_path):
    guide = (tiny.ROOT / "docs" / "guides" / "serving.md").read_text()
    [code] = re.findall(r"```python\n(.*?)```", guide.partition("## Batch scoring")[2], re.DOTALL)
    (tmp_path / "job.py").write_text(code)
    shutil.copytree(student / "export", tmp_path / "served")
    tiny.dataset().to_parquet(tmp_path / "inbox.parquet")

    python("job.py", HF_DATASETS_CACHE=str(tmp_path / "cache"))

    import pandas

    expected = [answer["label"] for answer in hf_agn.load(student / "export").predict(tiny.TEXTS)]
    for output in ("mapped.parquet", "routed"):
        assert pandas.read_parquet(tmp_path / output)["answer"].tolist() == expected
