"""Fields of `TrainingArguments`, set from a recipe."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import tiny
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils._python_dispatch import TorchDispatchMode

import hf_agn
from hf_agn import InputError
from hf_agn.training.config.recipe import load_recipe
from hf_agn.training.loop.optimizers import build_optimizer

pytestmark = pytest.mark.usefixtures("in_empty_folder")
PLAIN = {"dropout": 0, "embedding_dropout": 0, "optim": "sgd", "learning_rate": 0.3}


def train(output, model="cnn", **settings):
    result = hf_agn.train(tiny.EXAMPLE, output, model=model, settings=tiny.QUICK | settings)
    return result["training"], load_file(f"{output}/model.safetensors")


def distance(first, second):
    return max((first[name] - second[name]).abs().max() for name in first)


@pytest.mark.parametrize("name", ["cnn", "lstm", "adasent", "bert"])
def test_checkpointed_gradients_take_less_memory_and_give_the_same_model(name, encoder, trained):
    _, weights = train("m", encoder(name) or name, activation_checkpointing=True)
    assert distance(weights, load_file(trained(name) / "model.safetensors")) < 1e-4

    model, tokenizer = tiny.build(name, encoder(name))
    rows = hf_agn.attach_statistics(model, tiny.tokenized(tokenizer))
    batch = hf_agn.AGNCollator(tokenizer)(list(rows))

    def kept():
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), str):
            model.train()(**batch)
        return sum(sizes)

    usual = kept()
    model.activation_checkpointing_enable()
    assert kept() < 0.9 * usual


def test_accumulated_half_batches_give_what_whole_ones_do():
    _, whole = train("a", batch_size=24, **PLAIN)
    _, halves = train("b", batch_size=12, gradient_accumulation_steps=2, **PLAIN)
    _, smaller = train("c", batch_size=12, **PLAIN)
    assert distance(whole, halves) < 2e-3 < distance(whole, smaller)


@pytest.mark.parametrize("name", ["cnn", "lstm", "adasent", "bert"])
def test_mixed_precision_is_close_to_full_and_saves_in_full(name, encoder):
    short = {"model": encoder(name) or name, "max_steps": 3, "calibrate": False, **PLAIN}
    short |= tiny.ONE_FIT
    _, mixed = train("a", bf16=True, **short)
    assert 0 < distance(mixed, train("b", **short)[1]) < 0.05
    assert json.loads(Path("a/config.json").read_text())["dtype"] == "float32"


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        ("cnn", "eager"),
        pytest.param("cnn", "inductor", marks=pytest.mark.slow),
        pytest.param("adasent", "aot_eager", marks=pytest.mark.slow),
        pytest.param("bert", "aot_eager", marks=pytest.mark.slow),
    ],
)
def test_a_compiled_model_trains_as_a_plain_one_does(name, backend, encoder):
    short = {"model": encoder(name) or name, "max_steps": 3, "calibrate": False, **PLAIN}
    torch.compiler.reset()
    graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
    _, compiled = train("a", torch_compile_backend=backend, **short)
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] > graphs
    _, plain = train("b", **short)
    assert compiled.keys() == plain.keys()
    assert distance(compiled, plain) < (0.05 if name == "bert" else 1e-4)  # It has dropout.
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] < graphs + 40


def test_dropping_the_last_batch_drops_no_validation_row():
    settings = tiny.QUICK | {"dataloader_drop_last": True, "batch_size": 50}
    assert (
        hf_agn.train(tiny.EXAMPLE, "m", model="cnn", settings=settings)["validation"]["rows"] == 24
    )


class NoFloat64(TorchDispatchMode):
    """Records each float64 tensor that meets one of a model's own, as Apple's GPUs would refuse."""

    def __init__(self, model):
        super().__init__()
        self.own = {t.data_ptr() for t in model.state_dict().values()}
        self.refused = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        tensors = [value for value in arguments if isinstance(value, torch.Tensor)]
        touches_model = any(tensor.data_ptr() in self.own for tensor in tensors)
        if touches_model and any(tensor.dtype == torch.float64 for tensor in tensors):
            self.refused.append(operation)
        return operation(*arguments, **options or {})


def test_calibrating_several_labels_sends_the_model_no_float64():
    tokenizer = hf_agn.train_tokenizer(tiny.TEXTS)
    model = hf_agn.AGNForSequenceClassification.from_backbone(
        "cnn", tokenizer, 6, problem_type="multi_label_classification", **tiny.SMALL
    )
    rows = tiny.tokenized(tokenizer).map(lambda row: {"labels": torch.eye(6).long()[row["label"]]})
    rows = rows.remove_columns("label")
    hf_agn.fit_statistics(model, rows)
    hf_agn.fit_linear_path(model, rows)
    with NoFloat64(model) as watcher:
        hf_agn.calibrate(model, rows)
    assert watcher.refused == []


def test_the_papers_adagrad_is_not_fused_on_an_apple_gpu():
    recipe = load_recipe("paper", {"model": "adasent"})
    optimizer = build_optimizer(
        tiny.build("adasent")[0], recipe, SimpleNamespace(device=torch.device("mps"))
    )
    assert not optimizer.defaults["fused"]


def test_fields_reach_the_trainer_and_the_saved_recipe(cli):
    Path("mine.yaml").write_text(
        "max_steps: 10\neval_steps: 4\nreport_to: tensorboard\nlogging_steps: 5\n"
        "lr_scheduler_type: cosine\nlabel_smoothing_factor: 1e-1\nadam_beta2: 0.9\nsave_steps: 3"
    )
    call = ["train", tiny.EXAMPLE, "--json"]
    [result] = cli(*call, "--output=m", "--recipe=mine.yaml", *tiny.QUICK_FLAGS).json_lines()

    [folder] = Path("runs").glob("m-*")
    events = EventAccumulator(str(folder)).Reload()
    assert [point.step for point in events.Scalars("train/loss")] == [5, 10]
    assert [point.step for point in events.Scalars("eval/accuracy")] == [4, 8, 10]
    assert result["training"]["epochs"] == 2
    cli(*call, "--output=again", "--recipe=m/recipe.yaml")
    cli(*call, "--output=other", "--recipe=m/recipe.yaml", "--set=adam_beta2=0.999")
    first, again, other = (load_file(f"{n}/model.safetensors") for n in ("m", "again", "other"))
    assert distance(first, again) == 0 < distance(first, other)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"output_dir": "x"}, "Use output="),
        ({"hub_token": "x"}, "Use push_to_hub="),
        ({"eval_strategy": "no"}, "epoch or steps"),
        ({"max_steps": "many"}, "valid integer"),
        ({"gradient_acumulation_steps": 2}, "Did you mean gradient_accumulation_steps"),
        ({"gradient_accumulation_steps": 0}, "1 or more"),
        ({"lr_scheduler_type": "wavy"}, "refuses lr_scheduler_type=wavy"),
        ({"report_to": "nobody"}, "refuses report_to=nobody"),
    ],
)
def test_a_wrong_field_is_explained(settings, message):
    with pytest.raises(InputError, match=message):
        train("m", **settings)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("settings", [{"fp16": True}, {"num_proc": 2}, {"use_cpu": True}])
def test_a_gpu_machine_saves_a_model_that_a_cpu_agrees_with(settings):
    train("m", **settings)
    predictor = hf_agn.load("m")
    assert predictor.scorer.model.device.type == "cuda"
    on_gpu = predictor.scores(tiny.AWKWARD_TEXTS)
    predictor.scorer.model.cpu()
    tiny.assert_close(on_gpu, predictor.scores(tiny.AWKWARD_TEXTS), 1e-3)
