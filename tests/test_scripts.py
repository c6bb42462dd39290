import runpy
import sys

import pytest
import tiny

import hf_agn


@pytest.mark.parametrize("script", ["bert_agn.py", "cnn_agn.py", "adasent.py"])
def test_a_plain_trainer_script_saves_a_model_that_has_learnt(
    script, encoder, tmp_path, monkeypatch
):
    rows, model = tmp_path / "rows.csv", tmp_path / "model"
    tiny.dataset(tiny.made_up(300, seed=0)).to_csv(rows)
    monkeypatch.setattr(sys, "argv", [script, str(rows), str(model), encoder("bert")])
    runpy.run_path(str(tiny.ROOT / "recipes" / script), run_name="__main__")
    assert hf_agn.evaluate(model, tiny.made_up(200, seed=1))["accuracy"] > 0.8
