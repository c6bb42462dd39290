import json

import numpy as np
import pytest
import sentencepiece
import tiny
import torch
from datasets import ClassLabel, Dataset, DatasetDict
from safetensors.torch import load_file
from tiny import assert_close
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSequenceClassification,
    EvalPrediction,
    Trainer,
    TrainingArguments,
)

import hf_agn
from hf_agn import InputError
from hf_agn.hub.card import Origin
from hf_agn.models.logits import LogitParts
from hf_agn.options import TrainOptions
from hf_agn.training.calibration import fit_weights
from hf_agn.training.config.recipe import load_recipe
from hf_agn.training.loop.epochs import epoch_metrics
from hf_agn.training.loop.processes import Processes
from hf_agn.training.prepare import prepare, tokenize_corpus
from hf_agn.training.run import open_run
from hf_agn.training.setup.backbone import build_backbone


def train(output, data=tiny.EXAMPLE, model="cnn", settings=(), **options):
    return hf_agn.train(data, output, model=model, settings=tiny.QUICK | dict(settings), **options)


@pytest.mark.parametrize("name", ["cnn", "adasent", "bert"])
def test_the_seed_decides_the_model(name, trained, encoder, tmp_path):
    weights = (trained(name) / "model.safetensors").read_bytes()
    for seed in (0, 1):
        train(tmp_path / str(seed), model=encoder(name) or name, seed=seed)
        assert ((tmp_path / str(seed) / "model.safetensors").read_bytes() == weights) == (seed == 0)


@pytest.mark.long
def test_the_saved_recipe_repeats_the_run_in_another_process(trained, python, tmp_path):
    recipe = trained() / "recipe.yaml"
    python("-m", "hf_agn", "train", tiny.EXAMPLE, "--output", "again", "--recipe", recipe)
    first, again = (folder / "model.safetensors" for folder in (trained(), tmp_path / "again"))
    assert again.read_bytes() == first.read_bytes()


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize(
    ("model", "fusion"),
    [
        *(("cnn", fusion) for fusion in ("agn", "self-attention", "none")),
        *(("adasent", fusion) for fusion in ("agn", "none")),
        *((model, "agn") for model in ("lstm", "transformer")),
        *((model, "none") for model in ("cbow", "rnn", "brnn", "grconv")),
    ],
)
def test_each_model_learns_an_easy_task(recipe, model, fusion, tmp_path):
    rng = np.random.default_rng(0)
    cues = {"fruit": ["apple", "pear"], "tool": ["saw", "drill"], "pet": ["cat", "dog"]}
    rows = [
        {"text": " ".join(rng.permutation([f"w{n // 3}", *rng.choice(words, 2)])), "label": label}
        for n, (label, words) in enumerate(list(cues.items()) * 60)
    ]
    settings = {"epochs": 8, "batch_size": 8, "dropout": 0.1, "vnet_tokens": 4}
    result = train(tmp_path, Dataset.from_list(rows), model, settings, recipe=recipe, fusion=fusion)
    assert result["validation"]["accuracy"] > 0.85
    counted = any("table" in name for name in load_file(tmp_path / "model.safetensors"))
    assert counted == (fusion == "agn")


def test_training_stops_early_and_keeps_the_best_epoch(tmp_path, on_training):
    scripted, heads = iter([0.2, 0.6, 0.5, 0.4, 0.3]), []

    def validate(model, metrics, **_):
        heads.append(model.classifier.output.weight.detach().clone())
        metrics["eval_selection_metric"] = next(scripted)

    on_training(on_evaluate=validate)
    train(tmp_path, settings={"epochs": 40, "patience": 3, "tolerated_rows": 0})

    saved = load_file(tmp_path / "model.safetensors")["classifier.output.weight"]
    assert [saved.equal(head) for head in heads] == [False, True, False, False, False]


def test_a_run_can_fit_the_same_rows_twice_and_changes_none_of_its_arguments(tmp_path):
    options = TrainOptions(tiny.EXAMPLE, tmp_path / "m")
    recipe = load_recipe("default", tiny.QUICK | {"model": "cnn"})
    shorter = load_recipe("default", tiny.QUICK | {"model": "cnn", "epochs": 1})
    with open_run(options, recipe, {}, Processes()) as run:
        corpus = run.read()
        run.begin(corpus, recipe)
        backbone = build_backbone(corpus, recipe)
        data = prepare(tokenize_corpus(corpus, backbone), backbone, recipe)
        first, other, again = (run.fit(data, chosen) for chosen in (recipe, shorter, recipe))
        run.save(first, corpus, Origin())
    heads = [fitted.model.classifier.output.weight for fitted in (first, other, again)]
    assert heads[0].equal(heads[2])
    assert not heads[0].equal(heads[1])
    assert not backbone.model.term_statistics.is_fitted


def test_the_loss_decides_between_epochs_of_equal_accuracy():
    def selection_metric(*logits):
        prediction = EvalPrediction(np.array(logits, dtype="float32"), np.array([0, 1]))
        return epoch_metrics(prediction, hf_agn.AGNConfig(), "accuracy")["selection_metric"]

    assert (
        selection_metric([3, 0], [0, 3])
        > selection_metric([0.01, 0], [0, 0.01])
        > selection_metric([9, 0], [0.01, 0])
    )


def test_only_training_rows_shape_the_counts_and_the_vocabulary(tmp_path):
    def splits(word):
        held_out = [{"text": f"{word} {row['text']}", "label": row["label"]} for row in tiny.ROWS]
        parts = {"train": tiny.ROWS[:200], "validation": held_out[200:220], "test": held_out[220:]}
        return DatasetDict({name: Dataset.from_list(rows) for name, rows in parts.items()})

    for word in ("zxqv", "parcel"):
        assert train(tmp_path / word, splits(word))["test"]["rows"] == 20
    first, second = (
        load_file(tmp_path / word / "model.safetensors") for word in ("zxqv", "parcel")
    )
    assert all(torch.equal(first[name], second[name]) for name in first if "statistics" in name)
    assert "zxqv" not in hf_agn.load(tmp_path / "zxqv").scorer.tokenizer.get_vocab()


def test_class_labels_keep_their_names_and_hidden_test_labels_are_not_scored(tmp_path):
    rows = Dataset.from_list(tiny.ROWS).cast_column("label", ClassLabel(names=tiny.LABELS[::-1]))
    hidden = rows.select(range(5)).map(lambda _: {"label": -1})
    result = train(tmp_path, DatasetDict(train=rows, test=hidden))
    assert list(result["validation"]["per_label"]) == tiny.LABELS[::-1]
    assert result["test"] is None


def test_divergence_stops_the_run_with_advice(tmp_path):
    with pytest.raises(InputError, match="Lower the learning rate"):
        train(tmp_path / "m", settings={"learning_rate": 1e30})
    assert not list(tmp_path.iterdir())


def test_a_saved_model_fine_tunes_with_the_stock_trainer_and_its_statistics_stay(trained, tmp_path):
    model = AutoModelForSequenceClassification.from_pretrained(trained("bert"))
    tokenizer = hf_agn.load(trained("bert")).scorer.tokenizer
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    rows = tiny.tokenized(tokenizer)
    hf_agn.fit_statistics(model, rows)
    fitted = {name: tensor.clone() for name, tensor in model.term_statistics.state_dict().items()}
    trainer = Trainer(
        model,
        TrainingArguments(tmp_path, max_steps=4, weight_decay=0.1, activation_checkpointing=True),
        train_dataset=hf_agn.attach_statistics(model, rows),
        data_collator=hf_agn.AGNCollator(tokenizer),
    )

    trainer.train()

    assert trainer.predict(rows).predictions.shape == (240, 6)
    assert not any(torch.equal(p, before[name]) for name, p in model.named_parameters())
    assert all(map(torch.equal, model.term_statistics.state_dict().values(), fitted.values()))
    assert hf_agn.load(tmp_path / "checkpoint-4").predict("hello")[0]["label"] in tiny.LABELS


def test_gradient_accumulation_does_not_inflate_the_loss(tmp_path):
    losses = []
    for steps in (1, 4):
        model, tokenizer = tiny.build(dropout=0.0)
        sizes = {"per_device_train_batch_size": 16 // steps, "gradient_accumulation_steps": steps}
        trainer = Trainer(
            model,
            TrainingArguments(tmp_path, max_steps=1, save_strategy="no", **sizes),
            train_dataset=hf_agn.attach_statistics(model, tiny.tokenized(tokenizer).take(16)),
            data_collator=hf_agn.AGNCollator(tokenizer),
        )
        losses.append(trainer.train().training_loss)
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)


def test_calibration_recovers_the_weights_that_made_the_labels():
    torch.manual_seed(0)
    logits, evidence = 3 * torch.randn(20_000, 4).double(), torch.randn(20_000, 2, 4).double()
    linear = torch.randn(20_000, 4).double()
    for trust, found in ((1.5, 1.5), (-0.2, 0)):  # The linear path is muted, never turned round.
        truth = 0.4 * logits + 0.8 * evidence[:, 0] + trust * linear
        labels = torch.multinomial(truth.softmax(1), 1)[:, 0]
        fitted = fit_weights(
            hf_agn.AGNConfig(num_labels=4), LogitParts(logits, evidence, linear), labels
        )
        assert_close([fitted.scale, *fitted.evidence, fitted.trust], [0.4, 0.8, 0, found], 0.05)


@pytest.mark.parametrize("name", ["cnn", "adasent"])
def test_calibration_lowers_the_loss_in_eval_mode_only_and_does_not_compound(name):
    model, tokenizer = tiny.build(name, dropout=0.0)
    rows = hf_agn.attach_statistics(model, tiny.tokenized(tokenizer), out_of_fold=False)
    batch = hf_agn.AGNCollator(tokenizer)(list(rows))
    before = model(**batch).loss

    hf_agn.calibrate(model, rows)
    after = model(**batch).loss
    hf_agn.calibrate(model, rows)

    assert model(**batch).loss == after < before
    assert_close(model.train()(**batch).loss, before)


def test_metrics_match_values_worked_out_on_paper():
    metrics = hf_agn.ClassificationMetrics().compute(
        predictions=[0, 0, 0, 1, 3], references=[0, 0, 1, 1, 1], label_names=["a", "b", "c", "d"]
    )
    assert (metrics["rows"], metrics["accuracy"]) == (5, 0.6)
    assert metrics["macro_f1"] == pytest.approx((0.8 + 0.5 + 0) / 3)
    assert metrics["per_label"]["b"] == {"precision": 1, "recall": 1 / 3, "f1": 0.5, "rows": 3}
    assert list(metrics["per_label"]) == ["a", "b", "d"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_trains_in_mixed_precision_and_saves_in_full(tmp_path, encoder):
    torch.cuda.reset_peak_memory_stats()
    train(tmp_path, model=encoder("bert"))
    assert torch.cuda.max_memory_allocated() > 0
    assert json.loads((tmp_path / "config.json").read_text())["dtype"] == "float32"


def test_an_encoder_with_only_a_sentencepiece_model_trains(tmp_path):
    folder = tmp_path / "encoder"
    folder.mkdir()
    with (folder / "sentencepiece.bpe.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(tiny.TEXTS), model_writer=file, vocab_size=300, minloglevel=2
        )
    config = AutoConfig.for_model("xlm-roberta", vocab_size=310, **tiny.ROBERTA_LIKE)
    AutoModel.from_config(config).save_pretrained(folder)
    hf_agn.train(tiny.EXAMPLE, tmp_path / "m", model=folder, settings=tiny.QUICK)
    tokenizer = hf_agn.load(tmp_path / "m").scorer.tokenizer
    assert tokenizer.unk_token_id not in tokenizer("my card")["input_ids"]
