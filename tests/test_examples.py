"""Every example in the docstrings of the public names runs."""

import csv
import doctest
import inspect
import shutil
from pathlib import Path
from unittest import mock

import generate
import pytest
import tiny
import torch
import transformers

import hf_agn
from hf_agn.models.extractors import EXTRACTORS

DOCUMENTED = [getattr(hf_agn, name) for name in hf_agn.__all__]
DOCUMENTED += [method for name in generate.METHODS for method in generate.METHODS[name]]
# One serves until it is stopped, and the other trains for hours. Their calls are only checked.
ENDLESS = ("serve", "experiment")
# Folders of these names stand in for the Hub's models, so the recipes run as they are.
ENCODERS = [
    "google-bert/bert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "intfloat/e5-small-v2",
]
ROWS = [
    row | {"label": row["label"].replace("delivery", "post")} for row in tiny.made_up(1000, seed=0)
]
FILES = ["tickets", "april", "may", "test", "new-tickets", "corrections", "inbox"]


def examples_of(thing):
    return doctest.DocTestParser().get_examples(inspect.getdoc(thing) or "")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A folder with the files and the models that the examples name."""
    folder = tmp_path_factory.mktemp("desk")
    for name in ENCODERS:
        tiny.save_encoder("bert", folder / name, [row["text"] for row in ROWS])
    for number, name in enumerate(FILES):
        with (folder / f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, ["text", "label"])
            writer.writeheader()
            writer.writerows(ROWS[140 * number :][: 140 if name != "tickets" else 100])
    (folder / "inbox.txt").write_text("\n".join(row["text"] for row in ROWS[-20:]))
    (folder / "glove.txt").write_text("card 0.1 0.2\nparcel 0.3 0.4\n")
    settings = tiny.QUICK | {"epochs": 6}
    records = [{"subject": "help", "body": row["text"], "label": row["label"]} for row in ROWS]
    options = {"text_column": ["subject", "body"], "model": "cnn", "settings": settings}
    hf_agn.train(records[:100], folder / "ticket-model", validation=records[100:140], **options)
    shutil.copytree(folder / "ticket-model", folder / "ticket-model-2")
    tiny.save(folder / "adasent-model", "adasent")
    return folder


def names_in_scope():
    """What the examples take for granted."""
    model, tokenizer = tiny.build()
    rows = tiny.tokenized(tokenizer).add_column("text", tiny.TEXTS)
    args = transformers.TrainingArguments("out", max_steps=2, save_strategy="no")
    collator = hf_agn.AGNCollator(tokenizer)
    trainer = transformers.Trainer(model, args, train_dataset=rows, data_collator=collator)
    found = {name: getattr(hf_agn, name) for name in hf_agn.__all__ if name[0].isupper()}
    found |= {
        name: getattr(transformers, name) for name in ("AutoModel", "AutoTokenizer", "Trainer")
    }
    found |= dict.fromkeys(["train", "validation", "march", "april"], rows)
    found |= {"texts": tiny.TEXTS[::4], "labels": [row["label"] for row in tiny.ROWS[::4]]}
    found |= {"model": model, "tokenizer": tokenizer, "args": args, "trainer": trainer}
    return found | {"hf_agn": hf_agn, "torch": torch}


def test_every_public_name_has_an_example():
    assert [name for name in hf_agn.__all__ if not examples_of(getattr(hf_agn, name))] == []


@pytest.mark.parametrize("thing", [*filter(examples_of, DOCUMENTED)], ids=lambda x: x.__qualname__)
def test_an_example_runs(thing, desk, hub, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    source = "".join(example.source for example in examples_of(thing))
    if thing.__name__ in ("train", "TextClassifier"):
        shutil.rmtree("ticket-model")
    if thing.__name__ == "update":
        shutil.rmtree("ticket-model-2")
    if thing.__name__ in ENDLESS:
        signature = inspect.signature(thing)
        monkeypatch.setattr(
            hf_agn, thing.__name__, lambda *a, **k: signature.bind(*a, **k) and {"reports": []}
        )
    scope = names_in_scope()
    if thing is hf_agn.AGNModel:
        scope["tokenizer"] = transformers.AutoTokenizer.from_pretrained("ticket-model")
    with mock.patch.dict(EXTRACTORS):  # An example registers one.
        exec(source, scope)
    assert not list(Path().glob(".*.unfinished"))
