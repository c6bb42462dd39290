"""The examples of docs/guides/ecosystem.md, run as they are printed."""

import copy
import re

import pytest
import tiny
import torch
from datasets import Dataset
from transformers import AutoTokenizer, Trainer, TrainingArguments

import hf_agn

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def run_example(heading, **names):
    page = (tiny.ROOT / "docs" / "guides" / "ecosystem.md").read_text()
    code = re.search(rf"## {heading}\n.*?```(?:python|diff)\n(.*?)```", page, re.DOTALL)[1]
    names |= {"hf_agn": hf_agn, "Trainer": Trainer, "TrainingArguments": TrainingArguments}
    exec(re.sub(r"^-.*|^\+", "", code, flags=re.MULTILINE), names)
    return names


@pytest.fixture
def script(encoder):
    """The names that the five lines leave behind."""
    model, tokenizer = tiny.build("bert", encoder("bert"))
    rows = tiny.tokenized(tokenizer)
    return {
        "model": model.train(),
        "tokenizer": tokenizer,
        "train": hf_agn.attach_statistics(model, rows),
        "validation": rows.take(30),
        "collator": hf_agn.AGNCollator(tokenizer),
        "args": TrainingArguments("out", max_steps=4, learning_rate=0.01, save_strategy="no"),
    }


def test_five_lines_add_agn_to_a_script(encoder):
    tokenizer = AutoTokenizer.from_pretrained(encoder("bert"))
    given = {"name": encoder("bert"), "tokenizer": tokenizer, "train": tiny.tokenized(tokenizer)}
    args = TrainingArguments("out", max_steps=2, save_strategy="no")
    model = run_example("Add AGN to a BERT script", args=args, **given)["model"]
    assert model.term_statistics.is_fitted
    assert model.direct_path.weight.any()


def test_lora_trains_the_head_and_the_adapters_and_merges_into_a_whole_model(script):
    before = copy.deepcopy(script["model"].state_dict())
    run_example("LoRA", **script)
    after = hf_agn.load("lora-model").scorer.model.state_dict()
    changed = {name for name in before if not before[name].equal(after[name])}
    assert {name.rsplit(".", 1)[0].split(".")[-1] for name in changed} == {
        *("query", "value", "semantic", "statistical", "direct_path", "output"),
    }
    assert not [name for name in changed if "LayerNorm" in name or "dense" in name]


def test_optuna_searches_epsilon_and_the_learning_rate(script, monkeypatch):
    tried, train = [], Trainer.training_step

    def step(trainer, model, *rest):
        tried.append((model.config.epsilon, trainer.args.learning_rate))
        assert model.agn.gate.config.epsilon == model.config.epsilon
        return train(trainer, model, *rest)

    monkeypatch.setattr(Trainer, "training_step", step)
    best = run_example("Search with Optuna", trials=3, **script)["best"].hyperparameters
    assert [len(set(values)) for values in zip(*tried, strict=True)] == [3, 3]
    assert (best["epsilon"], best["learning_rate"]) in tried


def test_the_evaluator_agrees_with_evaluate(trained):
    predictor = hf_agn.load(trained())
    test = Dataset.from_dict(
        {"text": tiny.TEXTS, "label": tiny.tokenized(predictor.scorer.tokenizer)["label"][:]}
    )
    given = {"model": predictor.scorer.model, "tokenizer": predictor.scorer.tokenizer, "test": test}
    found = run_example("The evaluator", **given)["results"]
    expected = hf_agn.evaluate(trained(), tiny.EXAMPLE)
    assert (found["accuracy"], found["macro_f1"]) == (expected["accuracy"], expected["macro_f1"])


def test_embeddings_cannot_stand_in_for_ids():
    model, _ = tiny.build()
    with pytest.raises(ValueError, match="Give input_ids"):
        model(None, inputs_embeds=torch.zeros(1, 2, 16))
