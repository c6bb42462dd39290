"""A pickle of a predictor or an estimator holds the model's saved files, and nothing live."""

import copy
import pickle
import pickletools
import shutil
import tempfile

import pytest
import tiny

import hf_agn

FORMATS = tiny.ROOT / "tests" / "formats"
TEXTS = ["my card was charged twice", "where is my parcel"]
RESTORER = ("hf_agn.explaining.predictor", "restore_predictor")
each_kind = pytest.mark.parametrize(
    "name", ["v5/cleans", "v1/bert", "export-v2/int8", "export-v1/cascade"]
)


def names_in_pickle(value):
    """Return the module and name of each class and function. Protocol 3 spells them in full."""
    steps = pickletools.genops(pickle.dumps(value, protocol=3))
    return {tuple(argument.split()) for step, argument, _ in steps if step.name == "GLOBAL"}


@each_kind
def test_a_predictors_pickle_names_one_function_and_no_class(name):
    assert names_in_pickle(hf_agn.load(FORMATS / name)) == {RESTORER}


def test_an_estimators_pickle_names_only_itself_besides():
    old = pickle.loads((FORMATS / "pickle-v1" / "estimator.pickle").read_bytes())
    new = hf_agn.TextClassifier(model="cnn", settings=tiny.QUICK, epochs=1)
    rows = tiny.made_up(60, 0)
    new.fit([row["text"] for row in rows], [row["label"] for row in rows])
    for estimator in (old, new):
        names = {name for name in names_in_pickle(estimator) if not name[0].startswith("numpy")}
        assert names == {RESTORER, ("hf_agn.estimator", "TextClassifier")}


@each_kind
def test_the_same_model_gives_the_same_bytes_whatever_it_has_done(name):
    predictor = hf_agn.load(FORMATS / name)
    first = pickle.dumps(predictor)
    answers = predictor.predict(TEXTS)
    predictor.explain(TEXTS[0])
    restored = pickle.loads(first)
    assert restored.predict(TEXTS) == answers
    for same in (predictor, restored, hf_agn.load(FORMATS / name)):
        assert pickle.dumps(same) == first


def test_a_restored_model_leaves_no_files_and_needs_none(tmp_path, monkeypatch):
    folder = shutil.copytree(FORMATS / "v5" / "cleans", tmp_path / "m")
    content = pickle.dumps(hf_agn.load(folder))
    assert pickle.loads(content).__fspath__() == str(folder)
    shutil.rmtree(folder)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    restored = pickle.loads(content)

    assert list(tmp_path.iterdir()) == []
    assert restored.scorer.model.config.tokenizer is not None
    assert restored.predict(TEXTS) == hf_agn.load(FORMATS / "v5" / "cleans").predict(TEXTS)


def test_a_pickle_holds_no_code():
    files = hf_agn.load(FORMATS / "v5" / "cleans").__reduce__()[1][0]
    assert set(files) == {
        *("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
    }


@each_kind
def test_a_deep_copy_needs_no_temporary_folder(name, tmp_path, monkeypatch):
    predictor = hf_agn.load(FORMATS / name)
    (tmp_path / "file").touch()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "file"))
    assert copy.deepcopy(predictor).predict(TEXTS) == predictor.predict(TEXTS)
