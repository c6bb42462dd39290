"""Every command gives the same answer to whether a model was trained on some rows."""

import json
import random
import runpy
import shutil
from pathlib import Path

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

import hf_agn
from hf_agn.evaluation.overlap.row_sample import ROWS_KEPT, RowSample
from hf_agn.evaluation.overlap.seen_rows import has_seen

pytestmark = pytest.mark.usefixtures("in_empty_folder")

STUDENT = {"augmented_rows": 0, "epochs": 1, "vnet_steps": 20, "narrowed_size": 8}
RARE_WORDS = [f"{a}{b}{c}o" for a in "bdfgklmnprst" for b in "aeiou" for c in "bdfgklmnprst"]


def messages(count, seed):
    """Made-up rows with a long tail of rare words, as real texts have."""
    draw = random.Random(seed)
    weights = [1 / (rank + 10) for rank in range(len(RARE_WORDS))]
    return [
        row | {"text": " ".join([row["text"], *draw.choices(RARE_WORDS, weights, k=5)])}
        for row in tiny.made_up(count, seed, noise=0.3)
    ]


OLD = messages(400, 0)
VALIDATION = messages(100, 1)
NEW = messages(300, 2)
SEEN = {
    "grown by a row": [*OLD, NEW[0]],
    "its first rows": OLD[:100],
    "four fifths": [*NEW[:40], *OLD[-160:]],
}


def train(output, rows=OLD, **options):
    options = {"model": "cnn", "validation": VALIDATION, "settings": tiny.QUICK} | options
    hf_agn.train(rows, output, **options)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Models of each kind that were trained on `OLD`, and `other`, which was not."""
    folder = tmp_path_factory.mktemp("seen")
    train(folder / "small")
    train(folder / "other", messages(400, 3))
    words = [row["text"] for row in OLD]
    train(folder / "encoder", model=tiny.save_encoder("bert", folder / "bert", words))
    hf_agn.update(folder / "other", OLD, folder / "updated", counts_only=True, force=True)
    hf_agn.distill(
        folder / "other", OLD, folder / "student", validation=VALIDATION, settings=STUDENT
    )
    hf_agn.export(folder / "student", folder / "export", int8=True)
    hf_agn.export(folder / "other", folder / "cascade", fallback=folder / "export", validation=NEW)
    return folder


def answer(model, rows, **options):
    sample = RowSample.of((row["text"], row["label"]) for row in rows)
    return has_seen(hf_agn.load(model).scorer, sample, **options).answer


@pytest.mark.parametrize("kind", ["small", "encoder", "updated", "student", "export", "cascade"])
def test_each_kind_of_model_tells_its_rows_from_new_ones(models, kind):
    assert [answer(models / kind, rows) for rows in SEEN.values()] == ["seen"] * len(SEEN)
    assert answer(models / kind, NEW) == "unseen"
    assert "seen" not in [answer(models / kind, NEW[at : at + 100]) for at in (0, 100, 200)]


def test_neither_order_nor_copies_hide_or_fake_it(models):
    assert answer(models / "small", [*NEW[:50] * 30, *OLD]) == "seen"
    assert answer(models / "small", [*OLD[:10] * 100, *NEW]) == "unseen"


def test_addresses_and_numbers_that_were_never_counted_do_not_hide_it():
    rows = [
        row | {"text": f"{RARE_WORDS[n]}@shop.example {row['text']} call 555 01{n:03}"}
        for n, row in enumerate(OLD)
    ]
    train("m", rows)
    assert answer("m", rows[:100]) == "seen"


def test_renamed_labels_do_not_hide_it(models):
    rows = [row | {"label": f"was {row['label']}"} for row in OLD[:100]]
    renamed = {name: f"was {name}" for name in tiny.TOPICS}
    assert answer(models / "small", rows, renamed=renamed) == "seen"


def test_texts_without_rare_terms_raise_no_alarm(router):
    assert answer(router, tiny.made_up(1000, 2, noise=0.3)) != "seen"


def test_an_export_without_counts_by_label_still_knows_its_whole_data(models):
    manifest = shutil.copytree(models / "export", Path("older")) / "export.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"label_counts": None}))
    assert answer("older", OLD) == "seen"
    assert answer("older", NEW) != "seen"


@pytest.mark.parametrize("kind", ["small", "export"])
@pytest.mark.parametrize("rows", SEEN.values(), ids=SEEN)
def test_seen_rows_get_no_verdict_threshold_or_promise(models, caplog, kind, rows):
    metrics = hf_agn.evaluate(models / kind, rows, report="report.html")

    assert "was trained on the rows" in caplog.text
    assert metrics["overlap"] == pytest.approx(sum(row in OLD for row in rows), rel=0.25)
    assert metrics["for_accuracy"] == {"0.95": None, "0.99": None}
    page = Path("report.html").read_text()
    assert "has learnt from these very texts" in page
    assert "On more texts like these" not in page
    with pytest.raises(hf_agn.InputError, match="was trained on the rows"):
        hf_agn.threshold(models / kind, rows, "safe", accuracy=0.6)


def test_seen_rows_choose_no_fallback(models):
    for model, fallback, named in [("export", "other", "model"), ("other", "export", "fallback")]:
        with pytest.raises(hf_agn.InputError, match=f"The {named} was trained on the rows"):
            hf_agn.export(models / model, "both", fallback=models / fallback, validation=OLD[:100])


def test_compare_gives_no_verdict_and_clears_no_model_that_has_seen_the_rows(models, cli):
    tiny.dataset(OLD[:150]).to_csv("rows.csv")
    found = hf_agn.compare(models / "other", models / "small", "rows.csv", fail_if_worse=True)
    assert (found["trained_on"], found["verdict"], found["failed"]) == (["new"], "unclear", True)
    outcome = cli("compare", models / "export", models / "other", "rows.csv")
    assert "can give no verdict" in outcome.out
    assert "The old model was trained on the rows of rows.csv" in outcome.err
    assert hf_agn.compare(models / "other", models / "small", NEW)["trained_on"] == []


def test_train_gives_no_threshold_for_test_rows_that_it_trained_on():
    result = hf_agn.train(OLD, "m", model="cnn", test=OLD[:300], settings=tiny.QUICK)
    assert result["test"]["trained_on"]
    assert result["test"]["for_accuracy"] == {"0.95": None, "0.99": None}


@pytest.mark.parametrize("rows", [None, NEW[:20]], ids=["without rows", "with rows"])
def test_update_gives_no_threshold_for_rows_that_its_source_was_trained_on(models, caplog, rows):
    options = {"validation": OLD[:100], "test": NEW[100:], "rename": {"login": "access"}}
    result = hf_agn.update(models / "small", rows, "m", force=True, **options)
    assert "The model was trained on the validation rows" in caplog.text
    assert result["before"]["trained_on"]
    assert result["validation"]["for_accuracy"] == {"0.95": None, "0.99": None}
    assert "trained_on" not in result["test"]


@given(st.permutations(range(30)))
def test_the_sample_does_not_depend_on_the_order_of_the_rows(order):
    rows = [(f"{word} {other}", "a") for word in RARE_WORDS[:30] for other in RARE_WORDS[:40]]
    moved = [row for block in order for row in rows[40 * block : 40 * (block + 1)]]
    sample = RowSample.of(moved)
    assert len(sample.kept) == ROWS_KEPT
    assert sample.kept == RowSample.of(rows).kept


@pytest.mark.usefixtures("short_rehearsal")
def test_new_texts_from_a_template_are_not_taken_for_seen(tmp_path):
    """An update's few rows leave whole phrases that are counted once."""
    helpdesk = runpy.run_path(str(tiny.ROOT / "recipes" / "helpdesk.py"))

    def tickets(seed, count, has_new_topic):
        rows = helpdesk["tickets"](seed, count, 1, 3, has_new_topic)
        return [{"text": row["message"], "label": row["queue"]} for row in rows]

    words = [row["text"] for row in tickets(0, 600, True)]
    encoder = tiny.save_encoder("bert", tmp_path / "bert", words)
    train("old", tickets(1, 350, False), model=encoder, validation=tickets(2, 50, False))
    hf_agn.update("old", tickets(3, 60, True), "new", force=True)
    assert "seen" not in {answer("new", tickets(seed, 600, True)) for seed in range(10, 15)}
