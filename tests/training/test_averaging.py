import math

import pytest
import tiny
import torch
from safetensors.torch import load_file

import hf_agn

WEIGHTS = "classifier.output.weight"
EPOCHS = 2


def train(on_training, folder, averaging):
    """The saved weights, those after each step, and those that each validation saw."""
    stepped = []
    validated = []

    def weights_of(model):
        return model.get_parameter(WEIGHTS).detach().clone()

    def validate(model, metrics, **_):
        validated.append(weights_of(model))
        metrics["eval_selection_metric"] = len(validated)

    on_training(
        on_step_end=lambda model, **_: stepped.append(weights_of(model)), on_evaluate=validate
    )
    settings = tiny.QUICK | {"epochs": EPOCHS, "weight_averaging": averaging}
    hf_agn.train(tiny.dataset(), folder, model="cnn", fusion="none", settings=settings)
    return load_file(folder / "model.safetensors")[WEIGHTS], torch.stack(stepped), validated


def average(steps):
    shares = torch.tensor([math.comb(n + 3, 3) for n in range(len(steps))])
    return torch.tensordot(shares / shares.sum(), steps, 1)


def test_the_average_is_validated_and_saved_but_not_trained_on(on_training, tmp_path):
    last, plain_steps, _ = train(on_training, tmp_path / "last", averaging=False)
    saved, steps, validated = train(on_training, tmp_path / "averaged", averaging=True)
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
