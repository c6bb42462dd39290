"""Each limit refuses what is past it without reading on, and the user can raise it."""

import itertools
import json
import tracemalloc
from functools import partial

import pytest
import tiny
import torch
from datasets import Dataset
from tiny import assert_close
from written import read_content

import hf_agn
from hf_agn import InputError
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.readers.decoding import PIECE_SIZE, whole_lines
from hf_agn.data.readers.delimited import read_delimited
from hf_agn.data.readers.json_rows import read_json
from hf_agn.models import term_statistics
from hf_agn.models.count_table import CountTable

LONG = "a" * (10**7 + 1)


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("rows.csv", "text,label\nshort,a\n{},b\n"),
        ("rows.jsonl", '{{"text": "short", "label": "a"}}\n{{"text": "{}", "label": "b"}}'),
        ("rows.json", '[{{"text": "short", "label": "a"}}, {{"text": "{}", "label": "b"}}]'),
    ],
)
def test_a_text_past_ten_megabytes(read, monkeypatch, name, form):
    with pytest.raises(InputError, match=r"(line|row) [23]: the text is past the limit of 10 MB"):
        read(form.format(LONG), name)
    monkeypatch.setenv("HF_AGN_MAX_TEXT_MB", "11")
    assert read(form.format(LONG), name)[1] == (LONG, "b")


def test_predict_has_the_same_limit_and_answers_just_below_it(trained):
    predictor = hf_agn.load(trained())
    with pytest.raises(InputError, match="HF_AGN_MAX_TEXT_MB"):
        predictor.predict(["fine", LONG])
    assert predictor.predict("refund " * 1_400_000) == predictor.predict("refund " * 5000)


ENDLESS = {
    "line": lambda piece: list(whole_lines(itertools.repeat(piece), "a")),
    "quote": lambda piece: list(
        read_delimited(
            itertools.chain(
                ["text,label\n"], ["a,b\n"] * 300, ['"'], itertools.repeat("a" * 9999 + "\n")
            ),
            "a",
            ColumnRequest(),
        ).records
    ),
    "string": lambda piece: read_json(
        itertools.chain(['["'], itertools.repeat(piece)), "a", ColumnRequest()
    ),
}


@pytest.mark.parametrize("kind", ENDLESS)
def test_an_endless_row_is_refused(kind):
    with pytest.raises(InputError, match="the row is past the limit"):
        ENDLESS[kind]("a" * PIECE_SIZE)


def test_a_long_json_list_streams():
    row = json.dumps({"text": "a" * 1000, "label": "b"}) + ",\n"
    table = read_json(
        itertools.chain(['{"data": [\n'], itertools.repeat(row)), "a", ColumnRequest()
    )
    tracemalloc.start()
    assert sum(1 for _ in itertools.islice(table.records, 20_000)) == 20_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * len(row) / 10


@pytest.mark.parametrize(("name", "form"), [("a.jsonl", "{}\n"), ("a.json", "[{}]")])
def test_json_nested_past_a_hundred(read, monkeypatch, name, form):
    def nested(depth):
        inner = "[" * (depth - 1) + "]" * (depth - 1)
        return form.format(f'{{"text": "{"[" * 200}", "label": "b", "more": {inner}}}')

    assert len(read(nested(100), name)) == 1
    with pytest.raises(InputError, match="limit of 100 levels"):
        read(nested(101), name)
    monkeypatch.setenv("HF_AGN_MAX_JSON_DEPTH", "101")
    assert len(read(nested(101), name)) == 1


def test_more_than_ten_thousand_labels(read, monkeypatch):
    content = "text,label\n" + "".join(f"a,n{n}\n" for n in range(10_001))
    with pytest.raises(InputError, match="limit of 10,000 labels"):
        read(content + '"broken, and never reached')
    monkeypatch.setenv("HF_AGN_MAX_LABELS", "10001")
    assert len(read(content)) == 10_001
    monkeypatch.setenv("HF_AGN_MAX_LABELS", "lots")
    with pytest.raises(InputError, match="HF_AGN_MAX_LABELS is 'lots'"):
        read(content)


def test_a_count_table_past_its_limit(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_AGN_MAX_TABLE_GB", "0.00001")
    outcome = cli("train", tiny.EXAMPLE, "--output", tmp_path / "m", *tiny.QUICK_FLAGS)
    assert outcome.status == 2
    assert "The count table is past the limit" in outcome.err


def test_a_thousand_labels_are_dense_for_only_a_few_tokens_at_a_time(monkeypatch):
    tokenizer = hf_agn.train_tokenizer(tiny.TEXTS)
    model = hf_agn.AGNForSequenceClassification.from_backbone("cnn", tokenizer, 1000, **tiny.SMALL)
    rows = Dataset.from_dict({**tokenizer(tiny.TEXTS), "label": list(range(0, 960, 4))})
    hf_agn.fit_statistics(model, rows)
    row = hf_agn.attach_statistics(model, rows)[0]
    assert len(row["term_latents"]) == 16 * len(row["input_ids"])
    assert len(row["term_evidence"]) == 2 * 1000

    long_text = torch.tensor([tokenizer(" ".join(tiny.TEXTS[:20]))["input_ids"]])
    at_once = model.term_statistics(long_text, None)
    sizes = []
    lookup = CountTable.lookup
    monkeypatch.setattr(CountTable, "lookup", lambda t, k: sizes.append(k.numel()) or lookup(t, k))
    monkeypatch.setattr(term_statistics, "CELLS_PER_LOOKUP", 7000)

    in_parts = model.term_statistics(long_text, None)

    assert max(sizes) == 2 * 7
    assert_close(in_parts.latents, at_once.latents)
    assert_close(in_parts.evidence, at_once.evidence)
