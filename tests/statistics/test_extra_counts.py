"""Counts that are not simply those of the training rows: more of them, or shuffled."""

import csv

import pytest
import tiny
import torch
from datasets import Dataset

import hf_agn
from hf_agn.models.terms import term_keys
from hf_agn.statistics.counting import shuffle_terms


def counts_of(folder, word):
    predictor = hf_agn.load(folder)
    keys = term_keys(torch.tensor([predictor.scorer.tokenizer(word)["input_ids"][:1]]), ["token"])
    counts = predictor.scorer.model.term_statistics.table.lookup(keys).flatten().tolist()
    return {label: n for label, n in zip(list(predictor.task.labels), counts, strict=True) if n}


def extra_file(folder, rows):
    with open(folder / "extra.csv", "w", newline="") as file:
        csv.writer(file).writerows([("review", "category"), *rows])
    return folder / "extra.csv"


def test_extra_rows_are_counted_under_their_labels_names_and_not_trained_on(cli, tmp_path, trained):
    rows = [
        (f"only{n} " * (n + 1) + ending, label.upper())
        for n, label in enumerate(tiny.LABELS)
        for ending in ("qa", "qb", "qc")
    ][::-1]
    extra = extra_file(tmp_path, [*rows, (tiny.TEXTS[0], tiny.LABELS[0])])
    call = ["train", tiny.EXAMPLE, "--output", tmp_path / "m", "--json", *tiny.QUICK_FLAGS]

    outcome = cli(*call, "--extra-counts", extra)

    [result] = outcome.json_lines()
    assert result["training"]["rows"] + result["validation"]["rows"] == len(tiny.ROWS)
    for n, label in enumerate(tiny.LABELS):
        assert counts_of(tmp_path / "m", f"only{n}") == {label: 3 * (n + 1)}
    assert "1 of the texts" in outcome.err
    word = tiny.TEXTS[0].split()[0]
    assert counts_of(tmp_path / "m", word) == counts_of(trained(), word) != {}


@pytest.mark.parametrize(
    ("labels", "flags", "message"),
    [
        ([*tiny.LABELS, "praise"], [], "praise"),
        (tiny.LABELS[1:], [], "need the same labels"),
        (tiny.LABELS, ["--fusion", "none"], "Only --fusion agn has counts"),
        (tiny.LABELS, ["--set", "shuffled_counts=0.5"], "folds 0"),
    ],
)
def test_counts_that_cannot_be_used_are_refused(cli, tmp_path, labels, flags, message):
    extra = extra_file(tmp_path, [(f"new text {label}", label) for label in labels])
    call = ["train", tiny.EXAMPLE, "--output", tmp_path / "m", "--extra-counts", extra]
    outcome = cli(*call, *tiny.QUICK_FLAGS, *flags)
    assert outcome.status == 2
    assert message in outcome.err


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 1])
def test_the_attack_moves_exactly_its_share_of_the_terms(share):
    config = hf_agn.AGNConfig(num_labels=2, term_kinds=["token"])
    texts = [[token] * token for token in range(1, 41)]  # No two terms have the same counts.
    table = hf_agn.count_terms(
        config, Dataset.from_dict({"input_ids": texts, "label": [0, 1] * 20})
    )

    before, after = (t.lookup(table.keys) for t in (table, shuffle_terms(table, share, seed=0)))

    assert (before != after).any(1).sum() == 40 * share
    assert sorted(after.tolist()) == sorted(before.tolist())


def test_the_attack_reaches_the_saved_model(tmp_path):
    for share in (0, 1):
        settings = tiny.QUICK | {"folds": 0, "shuffled_counts": share}
        hf_agn.train(tiny.EXAMPLE, tmp_path / str(share), model="cnn", settings=settings)
    assert counts_of(tmp_path / "0", "my") != counts_of(tmp_path / "1", "my")
