import math

import pytest
import tiny
import torch
from safetensors.torch import load_file

import hf_agn
from hf_agn.training import fit as loop

WEIGHTS = "classifier.output.weight"
EPOCHS = 2


def train(monkeypatch, folder, averaging):
    """The saved weights, those after each step, and those that each validation saw."""
    build, stepped, validated = loop.build_optimizer, [], []

    def watched(model, *rest):
        def note(kept):
            kept.append(model.get_parameter(WEIGHTS).detach().clone())

        def validate(*_):
            note(validated)
            return {"accuracy": 0, "merit": len(validated)}

        monkeypatch.setattr(loop, "epoch_metrics", validate)
        optimizer = build(model, *rest)
        optimizer.register_step_post_hook(lambda *_: note(stepped))
        return optimizer

    with monkeypatch.context() as patch:
        patch.setattr(loop, "build_optimizer", watched)
        settings = tiny.QUICK | {"epochs": EPOCHS, "weight_averaging": averaging}
        hf_agn.train(tiny.dataset(), folder, model="cnn", fusion="none", settings=settings)
    return load_file(folder / "model.safetensors")[WEIGHTS], torch.stack(stepped), validated


def average(steps):
    shares = torch.tensor([math.comb(n + 3, 3) for n in range(len(steps))])
    return torch.tensordot(shares / shares.sum(), steps, 1)


def test_the_average_is_validated_and_saved_but_not_trained_on(monkeypatch, tmp_path):
    last, plain_steps, _ = train(monkeypatch, tmp_path / "last", averaging=False)
    saved, steps, validated = train(monkeypatch, tmp_path / "averaged", averaging=True)
    assert steps.equal(plain_steps)
    assert last.equal(steps[-1])
    assert saved.flatten().tolist() != pytest.approx(last.flatten().tolist(), abs=1e-4)
    tiny.assert_close(saved, average(steps))
    tiny.assert_close(validated[0], average(steps[: len(steps) // EPOCHS]))


def test_a_schedule_free_optimizer_keeps_its_own_average(tmp_path):
    def saved(averaging):
        settings = tiny.QUICK | {"optim": "schedule_free_adamw", "weight_averaging": averaging}
        folder = tmp_path / str(averaging)
        hf_agn.train(tiny.dataset(), folder, model="cnn", fusion="none", settings=settings)
        return load_file(folder / "model.safetensors")[WEIGHTS]

    assert saved(averaging=True).equal(saved(averaging=False))
