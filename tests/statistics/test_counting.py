from collections import Counter

import pytest
import torch
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from hf_agn import AGNConfig, CountTable, InputError, count_terms
from hf_agn.models import count_table
from hf_agn.models.count_table import Entries
from hf_agn.models.terms import term_keys
from hf_agn.statistics.counting import EntryAccumulator

CONFIG = AGNConfig(num_labels=3)
TOKEN = st.sampled_from([0, 1, 2, 3, 4, 250_001, 2**28 - 2])
CORPUS = st.lists(
    st.tuples(st.lists(TOKEN, max_size=8), st.integers(0, 2)), min_size=1, max_size=20
)


def count(corpus, config=CONFIG):
    rows = Dataset.from_list([{"input_ids": ids, "label": label} for ids, label in corpus])
    return count_terms(config, rows)


def same(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


def test_counts_of_a_corpus_worked_out_on_paper():
    table = count([([5, 6, 5], 0), ([6, 5], 2)])
    found = table.lookup(term_keys(torch.tensor([[6, 5, 9]]), ["token", "pair"]))[0]
    assert found[:, 0].tolist() == [[1, 0, 1], [2, 0, 1], [0, 0, 0]]
    assert found[:, 1].tolist() == [[0, 0, 1], [1, 0, 1], [0, 0, 0]]


@given(CORPUS, st.lists(TOKEN, min_size=1, max_size=8))
def test_lookups_match_a_plain_counter(corpus, text):
    expected = Counter()
    for ids, label in corpus:
        expected.update((token, label) for token in ids)
        expected.update((pair, label) for pair in zip(["start", *ids], ids, strict=False))

    found = count(corpus).lookup(term_keys(torch.tensor([text]), ["token", "pair"]))[0]

    terms = zip(text, zip(["start", *text], text, strict=False), strict=True)
    assert found.tolist() == [[[expected[t, y] for y in range(3)] for t in both] for both in terms]


@given(CORPUS, CORPUS, st.integers(1, 30))
def test_tables_of_two_parts_add_up_to_the_table_of_the_whole(monkeypatch, first, second, terms):
    monkeypatch.setattr(count_table, "TERMS_PER_RANGE", terms)
    assert same(count(first) + count(second), count(first + second))


def test_padding_is_not_counted():
    padded = {"input_ids": [[0, 0, 7, 8]], "attention_mask": [[0, 0, 1, 1]], "label": [1]}
    assert same(count_terms(CONFIG, Dataset.from_dict(padded)), count([([7, 8], 1)]))


def test_a_table_stores_only_the_cells_that_are_not_zero():
    table = count([([1, 2], 700)], AGNConfig(num_labels=1000))
    assert table.counts.tolist() == [1, 1, 1, 1]


def test_a_tally_holds_the_table_and_not_the_corpus():
    accumulator = EntryAccumulator()
    batch = Entries(torch.arange(100), torch.zeros(100).long(), torch.ones(100).long())
    for _ in range(200):
        accumulator.add(batch)
        assert sum(len(part.keys) for part in accumulator.parts) <= 200
    assert CountTable.from_entries(accumulator.parts, ["a"]).counts.tolist() == [200] * 100


def test_a_saved_table_loads_whole(tmp_path):
    table = count([([1, 2, 3], 0), ([2], 1)], AGNConfig(num_labels=3, vocabulary_digest="abc"))
    table.save(tmp_path / "counts.safetensors")
    loaded = CountTable.load(tmp_path / "counts.safetensors")
    assert same(loaded, table)
    assert (loaded + table).counts.tolist() == (2 * table.counts).tolist()


@pytest.mark.parametrize(
    ("metadata", "message"),
    [({}, "not a whole count table"), ({"count_table": '{"format_version": 99}'}, "newer hf-agn")],
)
def test_a_foreign_file_is_refused(tmp_path, metadata, message):
    save_file({"keys": torch.zeros(1)}, tmp_path / "other", metadata)
    with pytest.raises(ValueError, match=message):
        CountTable.load(tmp_path / "other")


@pytest.mark.parametrize(
    ("other", "message"),
    [({"num_labels": 4}, "labels"), ({"num_labels": 3, "vocabulary_digest": "x"}, "tokenizers")],
)
def test_tables_that_mean_different_things_are_not_added(other, message):
    with pytest.raises(ValueError, match=f"different {message}"):
        count([([1], 0)]) + count([([1], 0)], AGNConfig(**other))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"text": ["a"], "label": [0]}, "Tokenize it first"),
        ({"input_ids": [[1]]}, "no label column"),
        ({"input_ids": [[1]], "label": ["spam"]}, "Encode the labels"),
        ({"input_ids": [[1]], "label": [3]}, "from 0 to 2"),
        ({"input_ids": [[1]], "label": [-1]}, "from 0 to 2"),
    ],
)
def test_a_dataset_that_cannot_be_counted_is_explained(columns, message):
    with pytest.raises(InputError, match=message):
        count_terms(CONFIG, Dataset.from_dict(columns))
