"""A saved model fine-tunes in the stock `Trainer`, with no step of ours."""

import tiny
import torch
from datasets import Dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import hf_agn


def evidence_in_training(model, tokenizer, texts):
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    return model.train().base_model.read(batch["input_ids"], batch["attention_mask"])[1].evidence


def test_in_training_a_counted_row_sees_the_counts_of_the_other_rows_only(encoder):
    options = {"keep_rare_terms": True, "max_tokens": 200}
    model, tokenizer = tiny.build("bert", encoder("bert"), **options)
    found = evidence_in_training(model, tokenizer, tiny.TEXTS[:8])
    for row in range(8):
        others = tiny.tokenized(tokenizer, [*tiny.ROWS[:row], *tiny.ROWS[row + 1 :]])
        model.term_statistics.set_table(hf_agn.count_terms(model.config, others))
        batch = tokenizer(tiny.TEXTS[row], return_tensors="pt")
        expected = model.term_statistics(batch["input_ids"], batch["attention_mask"]).evidence
        # Only the labels' totals, which are the prior, still have the row.
        tiny.assert_close(found[row], expected[0], 0.1)


def test_in_training_the_statistics_do_not_give_random_labels_away(encoder):
    model, tokenizer = tiny.build("bert", encoder("bert"))
    labels = torch.randint(6, (len(tiny.TEXTS),), generator=torch.Generator().manual_seed(0))
    rows = Dataset.from_dict({**tokenizer(tiny.TEXTS), "label": labels.tolist()})
    hf_agn.fit_statistics(model, rows)
    batch = tokenizer(tiny.TEXTS, padding=True, return_tensors="pt")

    with_own = model.term_statistics(batch["input_ids"], batch["attention_mask"]).evidence
    in_training = evidence_in_training(model, tokenizer, tiny.TEXTS)

    assert (with_own.sum(1).argmax(1) == labels).float().mean() > 0.8
    assert (in_training.sum(1).argmax(1) == labels).float().mean() < 0.3


def test_a_model_with_a_linear_path_keeps_its_file_and_its_scores(trained, tmp_path):
    model = AutoModelForSequenceClassification.from_pretrained(trained())
    tokenizer = AutoTokenizer.from_pretrained(trained())
    batch = tokenizer(tiny.TEXTS[:4], padding=True, return_tensors="pt")
    model.train()(**batch, labels=torch.arange(4)).loss.backward()
    model.save_pretrained(tmp_path)
    assert model.linear_path is not None
    saved = [(folder / "model.safetensors").read_bytes() for folder in (tmp_path, trained())]
    assert saved[0] == saved[1]
