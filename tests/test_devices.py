"""Every command on a stand-in GPU, which computes on the CPU and refuses what a real one would."""

import json
import pickle
import traceback
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import yaml
from fastapi.testclient import TestClient
from second_device import second_device
from transformers import Trainer

import hf_agn
from hf_agn.errors import InputError
from hf_agn.models.encoder import EncoderExtractor
from hf_agn.options import ServeOptions
from hf_agn.server.access import Access
from hf_agn.server.app import build_app
from hf_agn.server.reloading import ServedModel
from hf_agn.training.config.recipe import load_recipe
from hf_agn.training.loop.arguments import training_arguments

pytestmark = pytest.mark.usefixtures("in_empty_folder", "short_rehearsal")

ROWS = tiny.made_up(90, 0)
LATER = tiny.made_up(120, 1)
SETTINGS = {key: value for key, value in tiny.QUICK.items() if key != "mixed_precision"}


@pytest.fixture
def encoders_ran_on(monkeypatch):
    """The kinds of device that any encoder has run on, apart from the check at loading."""
    seen, forward = set(), EncoderExtractor.forward

    def watched(self, tokens, *rest):
        if not any(frame.filename.endswith("probe.py") for frame in traceback.extract_stack()):
            seen.add(tokens.ids.device.type)
        return forward(self, tokens, *rest)

    monkeypatch.setattr(EncoderExtractor, "forward", watched)
    return seen


def train(model="cnn", **settings):
    return hf_agn.train(ROWS, "m", model=model, settings=SETTINGS | settings)["training"]


@pytest.mark.long
@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_every_command_runs_on_a_gpu(kind, encoder, encoders_ran_on):
    settings = SETTINGS | {"candidates": [encoder("bert")], "multilingual_candidates": []}
    del settings["word_vectors"]
    inbox = [{"text": row["text"]} for row in LATER]
    with second_device(kind):
        found = hf_agn.train(ROWS, "m", unlabelled=inbox, settings=settings)["training"]
        assert (found["device"], found["trained_layers"]) == (kind, "all")
        scores = hf_agn.load("m").scores(tiny.TEXTS)
        hf_agn.evaluate("m", LATER, report="report.html")
        hf_agn.explain("m", text="my parcel is late")
        hf_agn.drift("m", inbox)
        hf_agn.review(ROWS, "sheet.csv", model="m", unlabelled=inbox)
        hf_agn.threshold("m", LATER, "router", recall="billing=0.8")
        hf_agn.update("m", LATER[:9], "adjusted", add_label="returns", force=True)
        assert (
            hf_agn.update("m", LATER, "tuned", epochs=1, force=True)["training"]["device"] == kind
        )
        hf_agn.compare("m", "tuned", tiny.made_up(60, 2))
        hf_agn.distill("m", ROWS, "student", settings={"augmented_rows": 200, "epochs": 1})
        app = build_app(ServedModel(ServeOptions("m")), Access(None, [], True))
        with TestClient(app, base_url="http://localhost") as client:
            assert client.post("/predict", json={"inputs": "late"}).status_code == 200
        assert encoders_ran_on == {kind}
    tiny.assert_close(scores, hf_agn.load("m").scores(tiny.TEXTS))


@pytest.mark.parametrize("model", ["lstm", "adasent"])
def test_a_small_model_trains_in_fp16_and_is_exported_from_the_cpu(model, monkeypatch):
    with second_device(bf16=False):
        assert train(model, epochs=1)["device"] == "cuda"
        devices = []
        monkeypatch.setattr(
            "hf_agn.exporting.export.write_export",
            lambda scorer, *_: devices.append(scorer.model.device.type) or 1 / 0,
        )
        with pytest.raises(ZeroDivisionError):
            hf_agn.export("m", "e")
    assert devices == ["cpu"]


@pytest.mark.parametrize("asked", [{"device": "cpu"}, {"settings": SETTINGS | {"use_cpu": True}}])
def test_a_run_can_be_kept_off_the_gpu(asked, encoder, encoders_ran_on):
    with second_device():
        options = {"model": encoder("bert"), "settings": SETTINGS} | asked
        assert hf_agn.train(ROWS, "m", validation=LATER, **options)["training"]["device"] == "cpu"
        assert hf_agn.load("m", device="cpu").predict("late")
    assert encoders_ran_on == {"cpu"}
    assert "device" not in yaml.safe_load(Path("m/recipe.yaml").read_text())


def test_a_model_follows_its_weights_and_a_pickle_opens_without_the_gpu(router):
    expected = hf_agn.load(router).predict(tiny.TEXTS[:3])
    with second_device():
        predictor = hf_agn.load(router)
        assert predictor.scorer.model.device.type == "cuda"
        fitted = hf_agn.TextClassifier(model="cnn", settings=SETTINGS)
        stored = pickle.dumps(fitted.fit(*zip(*(row.values() for row in ROWS), strict=True)))
        predictor.scorer.model.cpu()
        assert predictor.predict(tiny.TEXTS[:3]) == expected
    assert len(pickle.loads(stored).predict(tiny.TEXTS[:3])) == 3


def test_no_kernel_is_fetched_unless_asked(router):
    assert not hf_agn.AGNForSequenceClassification.from_pretrained(router).use_kernels


@pytest.mark.parametrize(
    ("device", "message"),
    [("gpu", "Choose auto, cpu"), ("cuda:2", "only cuda:0, cuda:1, cpu"), ("mps", "no device mps")],
)
def test_a_device_that_is_not_there_is_refused(device, message, router, cli):
    with second_device(gpus=2):
        for command in (["predict", router, "--text=a"], ["train", tiny.EXAMPLE, "--output=m"]):
            outcome = cli(*command, "--device", device, *tiny.QUICK_FLAGS * (command[0] == "train"))
            assert outcome.status == 2
            assert message in outcome.err


@pytest.mark.parametrize(
    ("kind", "device", "settings", "expected"),
    [
        ("cuda", "auto", {}, "cuda:0"),
        ("cuda", "cuda:1", {}, "cuda:1"),
        ("mps", "auto", {"bf16": True}, "mps"),
    ],
)
def test_the_trainer_uses_the_one_chosen_gpu(kind, device, settings, expected, router, tmp_path):
    task = hf_agn.load(router).task
    with second_device(kind, gpus=2):
        recipe = load_recipe("fast", settings, device)
        arguments = training_arguments(recipe, rows=99, task=task, processes=1, folder=tmp_path)
        assert (str(arguments.device), arguments.n_gpu, arguments.bf16) == (expected, 1, True)
        assert arguments.train_batch_size == recipe.loop.batch_size


def spoil_losses(monkeypatch, spoil):
    """Have `spoil(trainer, rows)` give a factor of each training loss, or raise."""
    compute = Trainer.compute_loss

    def spoilt(self, model, inputs, *rest, **options):
        factor = spoil(self, len(inputs["input_ids"])) if model.training else None
        loss = compute(self, model, inputs, *rest, **options)
        return loss if factor is None else loss * factor

    monkeypatch.setattr(Trainer, "compute_loss", spoilt)


@pytest.mark.parametrize("room", [8, 0])
def test_a_full_memory_halves_the_batch_and_keeps_the_steps(room, monkeypatch, on_training):
    def spoil(trainer, rows):
        if rows > room and trainer.state.global_step >= 4:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    steps = []
    on_training(on_step_end=lambda state, **_: steps.append(state.global_step))
    spoil_losses(monkeypatch, spoil)
    if room:
        assert train(tolerated_rows=0)["epochs"] == 2
        assert steps == [1, 2, 3, 4, 4, 4, 5, 6]  # It went on from the first epoch's checkpoint.
    else:
        with pytest.raises(InputError, match=r"memory is too small.*choose the CPU"):
            train()


@pytest.mark.parametrize("is_lasting", [False, True])
def test_an_overflow_in_fp16_does_not_end_the_run(is_lasting, monkeypatch, caplog):
    def spoil(trainer, _):
        return np.inf if trainer.args.fp16 and (is_lasting or trainer.state.global_step == 1) else 1

    spoil_losses(monkeypatch, spoil)
    with second_device(bf16=False):
        train(epochs=4)
    assert ("trained again in 32 bits" in caplog.text) == is_lasting
    assert np.isfinite(hf_agn.load("m").scores(tiny.TEXTS)).all()


def test_a_finished_fit_keeps_only_its_weights(encoder, on_training):
    files = set()
    on_training(on_train_end=lambda **_: files.update(p.name for p in Path().glob("**/?-*/*")))
    assert train(encoder("bert"))["folds"] == 3
    assert "model.safetensors" in files
    assert files.isdisjoint({"optimizer.pt", "last_step.safetensors"})


def test_a_gpu_tries_larger_candidates_at_a_lower_rate(encoder):
    blind = tiny.save_encoder("bert", Path("blind").absolute(), ["яблоко"])
    seeing = tiny.save_encoder("bert", Path("seeing").absolute(), [row["text"] for row in ROWS])
    settings = {"candidates": [blind], "gpu_candidates": [seeing], "multilingual_candidates": []}
    settings |= tiny.ONE_FIT | {"epochs": 1, "vnet_steps": 5}
    with second_device():
        assert hf_agn.train(ROWS, "m", settings=settings)["training"]["encoder"] == seeing
    saved = yaml.safe_load(Path("m/recipe.yaml").read_text())
    assert saved["learning_rate"] == pytest.approx(3e-5)
    assert seeing not in json.dumps(hf_agn.train(ROWS, "cpu", settings=settings))
