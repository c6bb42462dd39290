"""Counting and attaching in worker processes, the cache, and leaving rare terms out."""

from collections import Counter

import pytest
import tiny
import torch
from datasets import Dataset

import hf_agn
from hf_agn.models import privacy
from hf_agn.models.privacy import storable
from hf_agn.statistics import counting
from hf_agn.tokenization.collator import EVIDENCE, LATENTS


def same(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.fixture
def on_disk(tmp_path):
    model, tokenizer = tiny.build()
    tiny.tokenized(tokenizer).save_to_disk(tmp_path / "rows")
    return model, Dataset.load_from_disk(tmp_path / "rows")


@pytest.mark.parametrize("workers", [2, 3])
def test_any_number_of_workers_gives_the_same_statistics(workers):
    model, tokenizer = tiny.build()
    rows = tiny.tokenized(tokenizer).shuffle(seed=0)
    other, _ = tiny.build()
    hf_agn.fit_statistics(model, rows)
    hf_agn.fit_statistics(other, rows, num_proc=workers)
    assert same(model.term_statistics, other.term_statistics)
    alone = hf_agn.attach_statistics(model, rows)
    shared = hf_agn.attach_statistics(model, rows, num_proc=workers)
    for column in (LATENTS, EVIDENCE):
        for first, second in zip(alone[column], shared[column], strict=True):
            tiny.assert_close(first, second)


def test_witnesses_that_are_sorted_in_parts_are_the_first_independent_ones(monkeypatch):
    monkeypatch.setattr(privacy, "RECORDS_PER_SORT", 10)
    random = torch.Generator().manual_seed(0)
    witnesses = torch.randint(60, (400, 3), generator=random) % torch.tensor([60, 5, 5])
    expected = []
    for key, line, source in witnesses.tolist():
        earlier = [row for row in expected if row[0] == key]
        if len(earlier) < 3 and all(row[1] != line and row[2] != source for row in earlier):
            expected.append([key, line, source])

    assert sorted(privacy.independent_records(witnesses, 3).tolist()) == sorted(expected)


def test_shards_add_up_to_the_whole(on_disk):
    model, rows = on_disk
    shards = [hf_agn.count_terms(model.config, rows.shard(3, index)) for index in range(3)]
    assert same(
        hf_agn.CountTable.add_up(shards), hf_agn.count_terms(model.config, rows, num_proc=2)
    )


def test_rows_on_disk_are_counted_once_and_again_when_anything_changes(on_disk, monkeypatch):
    model, rows = on_disk
    first = hf_agn.count_terms(model.config, rows)
    with monkeypatch.context() as patch:
        patch.setattr(counting, "occurrences", None)
        assert same(hf_agn.count_terms(model.config, rows), first)

    relabelled = rows.map(lambda row: {"label": (row["label"] + 1) % 6})
    assert not same(hf_agn.count_terms(model.config, relabelled), first)
    assert not same(hf_agn.count_terms(model.config, rows.skip(1)), first)
    for name, value in {"term_kinds": ["token"], "max_tokens": 4}.items():
        config = hf_agn.AGNConfig(**model.config.to_dict() | {name: value, "max_counted_tokens": 4})
        in_memory = Dataset.from_dict(rows[:])
        assert same(hf_agn.count_terms(config, rows), hf_agn.count_terms(config, in_memory))


def test_min_count_leaves_rare_words_out_of_the_counts_and_the_vocabulary(tmp_path):
    rows = Dataset.from_list([*tiny.ROWS, {"text": "I am zxqv", "label": "login"}])
    settings = tiny.QUICK | {"min_count": 3}
    hf_agn.train(rows, tmp_path, model="cnn", settings=settings, validation=tiny.EXAMPLE)
    table = hf_agn.load(tmp_path).scorer.model.term_statistics.table
    assert table.lookup(table.keys).sum(1).min() == 3
    assert not any(b"zxqv" in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("multi_label", [False, True])
def test_under_min_count_a_row_sees_what_a_table_of_the_other_folds_would_give(multi_label):
    tokenizer = hf_agn.train_tokenizer(tiny.TEXTS)
    rows, task = tiny.tokenized(tokenizer), {}
    if multi_label:
        rows = rows.map(
            lambda row: {"labels": [int(n <= row["label"]) for n in range(6)]},
            remove_columns="label",
        )
        task = {"problem_type": "multi_label_classification"}
    settings = (
        tiny.SMALL
        | task
        | {
            "min_count": 3,
            "term_kinds": ["token"],
            "folds": 2,
            "count_scaling": "none",
            "keep_rare_terms": True,
        }
    )
    model = hf_agn.AGNForSequenceClassification.from_backbone("cnn", tokenizer, 6, **settings)
    hf_agn.fit_statistics(model, rows)
    own, others = counting.count_folds(model.config, rows, 2)
    own = own.only(torch.isin(own.keys, model.term_statistics.table.keys))
    others = storable(others, model.config)
    ids = torch.arange(len(tokenizer))[:, None]

    seen = model.term_statistics.scaled_counts(ids, None, own).features[:, 0, :6]

    assert seen.equal(others.lookup(2**56 + ids[:, 0])[:, :6].float())
    often = {i for i, n in Counter(i for text in rows["input_ids"] for i in text).items() if n >= 3}
    assert set((model.term_statistics.table.keys - 2**56).tolist()) == often
    assert len(hf_agn.attach_statistics(model, rows)) == len(rows)
