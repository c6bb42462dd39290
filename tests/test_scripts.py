import runpy
import sys

import pytest
import tiny

import hf_agn


@pytest.mark.parametrize("script", ["bert_agn.py", "cnn_agn.py", "adasent.py"])
def test_a_plain_trainer_script_saves_a_model_that_has_learnt(
    script, encoder, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "argv", [script, str(tiny.EXAMPLE), str(tmp_path), encoder("bert")])
    runpy.run_path(str(tiny.ROOT / "recipes" / script), run_name="__main__")
    assert hf_agn.evaluate(tmp_path, tiny.EXAMPLE)["accuracy"] > 0.6
