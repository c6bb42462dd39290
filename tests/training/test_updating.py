import json
from collections import Counter
from random import Random

import child
import pytest
import tiny
import torch
from safetensors.torch import load_file

import hf_agn
from hf_agn.explaining.label_counts import table_counts
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.training.update.rehearsal import draw_texts

NEW = tiny.LABELS[0]  # It sorts first, so keeping the old ids cannot be luck.
OLD_ROWS = [row for row in tiny.ROWS if row["label"] != NEW]
NEW_ROWS = [row for row in tiny.ROWS if row["label"] == NEW]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source") / "model"
    hf_agn.train(tiny.dataset(OLD_ROWS), folder, model="cnn", settings=tiny.QUICK | {"epochs": 8})
    return folder


@pytest.mark.usefixtures("short_rehearsal")
def test_counts_only_changes_the_counts_and_nothing_else(cli, source, tmp_path):
    label, before = OLD_ROWS[0]["label"], child.contents(source)
    rows = [{"text": "where is it", "label": label.upper()}] * 30
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, rows)))

    outcome = cli(
        "update", source, tmp_path / "new.jsonl", "--output", tmp_path / "m", "--counts-only"
    )

    assert (outcome.status, child.contents(source)) == (0, before)
    old, new = (load_file(folder / "model.safetensors") for folder in (source, tmp_path / "m"))
    assert all(torch.equal(old[name], new[name]) for name in old if ".table." not in name)
    old, new = (hf_agn.load(folder) for folder in (source, tmp_path / "m"))
    [was], [now] = (model.explain("where is it", label) for model in (old, new))
    assert now["words"][0]["counts"][label] == was["words"][0]["counts"].get(label, 0) + 30
    assert now["score"] > was["score"]


def test_a_new_label_is_learnt_from_its_rows_alone_and_the_old_ones_survive(source, tmp_path):
    before = child.contents(source)
    result = hf_agn.update(source, tiny.dataset(NEW_ROWS), tmp_path / "m", validation=tiny.EXAMPLE)

    old, new = hf_agn.load(source), hf_agn.load(tmp_path / "m")
    assert (list(new.task.labels), result["new_labels"]) == ([*list(old.task.labels), NEW], [NEW])
    assert result["before"]["per_label"][NEW]["recall"] == 0
    assert result["validation"]["per_label"][NEW]["recall"] > 0.4
    assert result["old_labels"]["after"] >= result["old_labels"]["before"] - 0.011
    totals = [model.scorer.model.term_statistics.table.label_totals for model in (old, new)]
    assert torch.equal(totals[0], totals[1][:-1])
    assert child.contents(source) == before


@pytest.mark.usefixtures("short_rehearsal")
def test_fine_tuning_on_the_same_labels_keeps_the_vnet(cli, source, tmp_path):
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, OLD_ROWS[::3])))
    outcome = cli(
        "update", source, tmp_path / "new.jsonl", "--output", tmp_path / "m", "--epochs=1"
    )
    assert "Validation before the update" in outcome.out, outcome.err
    old, new = (load_file(folder / "model.safetensors") for folder in (source, tmp_path / "m"))
    assert all(torch.equal(old[name], new[name]) for name in old if ".vnet." in name)
    assert not torch.equal(old["classifier.output.weight"], new["classifier.output.weight"])


@pytest.mark.parametrize(
    "name", ["v1/bert", "v1/lstm-paper", "v2/adasent-multi-label", "v2/cnn-pairs"]
)
@pytest.mark.parametrize("options", [{}, {"epochs": 1}], ids=["adjusted", "fine-tuned"])
@pytest.mark.usefixtures("short_rehearsal")
def test_older_models_of_every_task_take_a_new_label(name, options, tmp_path):
    folder = tiny.ROOT / "tests" / "formats" / name
    old = hf_agn.load(folder)
    rows = tiny.rows_for(old, [old.task.labels[0], "!new"])
    hf_agn.update(folder, rows, tmp_path / "m", force=True, **options)
    new = hf_agn.load(tmp_path / "m")
    assert (list(new.task.labels), new.task.multi_label) == (
        [*list(old.task.labels), "!new"],
        old.task.multi_label,
    )
    assert new.scorer.model.term_statistics.table.label_totals.all()


@pytest.mark.usefixtures("short_rehearsal")
def test_a_model_from_a_users_own_script_needs_no_recipe_or_counts(tmp_path):
    source = tiny.save(tmp_path / "own", fusion="none")
    with pytest.raises(hf_agn.InputError, match="Give rows of all its labels"):
        hf_agn.update(source, tiny.dataset(NEW_ROWS), tmp_path / "m")
    result = hf_agn.update(source, tiny.EXAMPLE, tmp_path / "m", epochs=8, validation=tiny.EXAMPLE)
    assert result["validation"]["accuracy"] > result["before"]["accuracy"]
    with pytest.raises(hf_agn.InputError, match="has no counts"):
        hf_agn.update(source, tiny.EXAMPLE, tmp_path / "n", counts_only=True)


@pytest.mark.parametrize(
    ("output", "flags", "message"),
    [
        ("{source}", ["--overwrite"], "never changed"),
        ("{source}/inside", [], "never changed"),
        ("{source}/..", ["--overwrite"], "would replace"),
        ("{new}", ["--counts-only"], f"does not have these labels: {NEW}"),
        ("{new}", ["--counts-only", "--epochs=2"], "trains nothing"),
        ("{new}", ["--set=hidden_size=9"], "cannot change"),
        ("{new}", ["--rename=nothing=this"], 'no label "nothing"'),
        ("{new}", ["--rename=login"], "needs a new name"),
        ("{new}", ["--rename=login=a", "--rename=Login=b"], "two new names"),
        ("{new}", ["--add-label=LOGIN=Signing in"], "already"),
        ("{new}", ["--add-label==Signing in"], "needs a name"),
    ],
)
def test_a_wrong_update_is_explained(cli, source, tmp_path, output, flags, message):
    output = output.format(source=source, new=tmp_path / "m")
    outcome = cli("update", source, tiny.EXAMPLE, "--output", output, *flags)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


def test_made_up_rows_have_the_words_of_their_label_about_as_often_as_its_rows_did():
    model, tokenizer = tiny.build()
    source, random = TorchScorer(model, tokenizer), Random(0)
    made_up = [
        (text, label)
        for label, counts in table_counts(source, with_pairs=True).items()
        for text in draw_texts(source, counts, 40, 800, random)
    ]

    def words(rows):
        pairs = ((label, tokenizer(text)["input_ids"]) for text, label in rows)
        return Counter(
            (label, i) for label, ids in pairs for i in ids if i != tokenizer.unk_token_id
        )

    real, found = words((row["text"], row["label"]) for row in tiny.ROWS), words(made_up)
    assert found.keys() <= real.keys()
    apart = sum(abs(real[key] / real.total() - found[key] / found.total()) for key in real)
    assert apart < 0.25
