import json
import shutil
import threading

import pytest
import tiny
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSequenceClassification, pipeline

import hf_agn
from hf_agn import InputError
from hf_agn.inference.chunks import ready_chunks


def by_label(ranking):
    return {entry["label"]: entry["score"] for entry in ranking}


@pytest.mark.parametrize("name", tiny.MODELS)
def test_the_stock_pipeline_agrees_with_predict(name, trained, cli):
    texts = tiny.AWKWARD_TEXTS
    rows = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
    results = cli("predict", trained(name), "--json", "--top-k", 6, stdin=rows).json_lines()
    classify = pipeline("text-classification", model=str(trained(name)))
    for batch_size in (1, 5):
        rankings = classify(texts, top_k=None, batch_size=batch_size)
        for ranking, result in zip(rankings, results, strict=True):
            assert by_label(ranking) == pytest.approx(by_label(result["top"]), abs=1e-5)


def test_predictions_keep_their_order_across_chunks(trained):
    predictor = hf_agn.load(trained())
    once = [result["score"] for result in predictor.predict(tiny.TEXTS)]
    thrice = [result["score"] for result in predictor.predict(iter(tiny.TEXTS * 3))]
    assert thrice == pytest.approx(once * 3, abs=1e-5)
    assert predictor.predict(tiny.TEXTS[7])[0]["score"] == pytest.approx(once[7], abs=1e-5)
    assert predictor.predict([]) == []


def test_half_an_emoji_is_a_text_and_a_number_is_not(trained):
    predictor = hf_agn.load(trained())
    assert predictor.predict(["cut off \ud83d"])[0].keys() == {"label", "score", "familiarity"}
    with pytest.raises(InputError, match="Text 1 is 7"):
        predictor.predict(["fine", 7])


def test_a_slow_source_is_answered_before_it_ends():
    answered = threading.Event()

    def source():
        yield "first"
        yield "second" if answered.wait(30) else "never answered"

    chunks = ready_chunks(source(), size=100)
    assert next(chunks) == ["first"]
    answered.set()
    assert list(chunks) == [["second"]]


def test_an_endless_source_is_read_only_a_little_ahead():
    numbers = iter(range(10**9))
    assert next(ready_chunks(numbers, size=10))[0] == 0
    assert next(numbers) <= 22


def cut_weights(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])


def drop_counts(folder):
    tensors = {k: v.clone() for k, v in load_file(folder / "model.safetensors").items()}
    del tensors["agn.term_statistics.table.counts"]
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def edit_config(**changes):
    def edit(folder):
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | changes))

    return edit


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (cut_weights, "model.safetensors is damaged"),
        (drop_counts, "do not fit"),
        (edit_config(latent_size=3), "do not fit"),
        (edit_config(num_entries=2**39), "num_entries is"),
        (edit_config(vocab_size=2**27, embedding_size=16_384), "asks for 2,199,"),
        (edit_config(num_labels=10**9), "num_labels is 1,000,000,000"),
        (edit_config(encoder_config={"model_type": "bert", "num_hidden_layers": 10**9}), "layers"),
        (edit_config(thresholds=[0.5]), "1 values for 6 labels"),
        (edit_config(format_version=99), "Upgrade"),
        (edit_config(model_type="bert"), "not an hf-agn model"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "cannot be opened"),
        (lambda folder: (folder / "model.safetensors").unlink(), "cannot be opened"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "cannot be opened"),
        (lambda folder: (folder / "tokenizer.json").write_text("{}"), "cannot be opened"),
        (lambda folder: hf_agn.train_tokenizer(["other"]).save_pretrained(folder), "tokenizer"),
    ],
)
def test_a_damaged_folder_gives_an_error_and_no_scores(damage, message, trained, tmp_path):
    folder = shutil.copytree(trained(), tmp_path / "model")
    damage(folder)
    with pytest.raises(InputError, match=message):
        hf_agn.load(folder)


@pytest.mark.parametrize("damage", [cut_weights, edit_config(latent_size=3)])
def test_the_stock_loader_names_an_unfit_weights_file_too(damage, trained, tmp_path):
    folder = shutil.copytree(trained(), tmp_path / "model")
    damage(folder)
    with pytest.raises((OSError, RuntimeError), match=r"model/model\.safetensors"):
        AutoModelForSequenceClassification.from_pretrained(folder)


def test_loading_does_not_run_the_folders_code(trained, tmp_path):
    folder = shutil.copytree(trained(), tmp_path / "model")
    for path in folder.glob("*.py"):
        path.write_text("raise SystemExit('the folder ran')")
    assert hf_agn.load(folder).predict("hi") == hf_agn.load(trained()).predict("hi")
    assert pipeline("text-classification", model=str(folder))("hi")[0]["label"] in tiny.LABELS


def test_a_saved_folder_has_no_pickle_and_others_may_read_it(trained):
    files = list(trained().iterdir())
    assert {path.suffix for path in files} == {".json", ".safetensors", ".py", ".yaml", ".md"}
    assert len({path.stat().st_mode for path in files}) == 1
