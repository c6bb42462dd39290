"""Pushing, with the real client against a Hub on loopback."""

import json
import re
import shutil
from pathlib import Path

import bare
import pytest
import tiny
from huggingface_hub import HfApi, ModelCard
from huggingface_hub.utils import validate_repo_id
from transformers import Trainer, TrainingArguments

import hf_agn

pytestmark = pytest.mark.usefixtures("in_empty_folder")

TEXT = "Your text here"
WITHOUT_THE_PACKAGE = f"""
import importlib.util, json, sys
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from transformers import pipeline
assert not any(map(importlib.util.find_spec, ["hf_agn", "datasets", "accelerate", "scipy"]))
trust = {{"trust_remote_code": True}}

def describe(name):
    kinds = [type(auto.from_pretrained(name, **trust)).__name__ for auto in (AutoConfig, AutoModel)]
    return [*kinds, pipeline("text-classification", model=name, **trust)({TEXT!r})[0]]

for number, name in enumerate(sys.argv[2:]):
    again = f"again-{{number}}"
    AutoModelForSequenceClassification.from_pretrained(name, **trust).save_pretrained(again)
    AutoTokenizer.from_pretrained(name, **trust).save_pretrained(again)
    print(json.dumps([describe(name), describe(again)]))
exec(sys.argv[1])
"""


def everything_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.long
def test_every_way_of_saving_and_pushing_loads_without_the_package(
    hub, cli, python, trained, encoder, tmp_path, monkeypatch
):
    assert cli("push", trained("adasent"), "acme/pushed").status == 0
    call = ["train", tiny.EXAMPLE, "--push-to-hub", "--output", "trained", *tiny.QUICK_FLAGS]
    assert cli(*call, "--json").json_lines()[0]["hub"]["repo_id"] == "acme/trained"
    model, tokenizer = tiny.build("bert", encoder("bert"))
    model.save_pretrained("saved")
    tokenizer.save_pretrained("saved")
    monkeypatch.setattr("transformers.trainer.hf_api", HfApi)
    arguments = TrainingArguments("own", max_steps=2, hub_model_id="acme/own")
    rows = hf_agn.attach_statistics(model, tiny.tokenized(tokenizer))
    trainer = Trainer(model, arguments, hf_agn.AGNCollator(tokenizer), rows)
    trainer.train()
    trainer.push_to_hub()
    sources = {
        "acme/pushed": trained("adasent"),
        "acme/trained": "trained",
        "acme/own": "own",
        "saved": "saved",
    }
    card = (hub.repositories["acme/pushed"] / "README.md").read_text()
    snippet = re.search(r"```python\n(.*?)```", card, re.DOTALL)[1]
    alone = bare.environment(tmp_path / "site", "torch", "transformers")

    printed = python("-S", "-c", WITHOUT_THE_PACKAGE, snippet, *sources, **hub.variables, **alone)

    *lines, from_card = printed.splitlines()
    for line, (name, folder) in zip(lines, sources.items(), strict=True):
        family = "AdaSent" if name == "acme/pushed" else "AGN"
        answer = pytest.approx(tiny.as_served(hf_agn.load(folder).predict(TEXT))[0], abs=1e-5)
        assert json.loads(line) == [[f"{family}Config", f"{family}Model", answer]] * 2
    assert 'model_id = "acme/pushed"' in snippet
    assert repr(json.loads(lines[0])[0][2:]) == from_card
    assert "hf-agn" in ModelCard.load(hub.repositories["acme/own"] / "README.md").data.tags


def test_a_push_is_one_commit_of_the_model_and_nothing_else(hub, cli, trained):
    folder = shutil.copytree(trained(), Path("m"))
    shutil.copytree(trained(), folder / "checkpoint-5")
    for stray in ("train.csv", "notes.txt", "rows.json", "train.py", "training_args.bin"):
        (folder / stray).write_text("a secret")
    before = everything_in(folder)

    outcome = cli("push", "m", "tickets")

    assert outcome.out.strip().endswith("/acme/tickets")
    assert "acme/tickets is private" in outcome.err
    assert (hub.commits, hub.private) == (["acme/tickets"], {"acme/tickets"})
    uploaded = {path.name for path in hub.repositories["acme/tickets"].iterdir()}
    assert uploaded == {path.name for path in trained().iterdir()}
    assert everything_in(folder) == before


@pytest.mark.parametrize("own_text", [None, "# Mine\n\nWritten by its owner."])
def test_a_missing_or_foreign_card_gains_what_it_lacks(hub, trained, own_text):
    folder = shutil.copytree(trained(), Path("m"))
    (folder / "README.md").unlink()
    if own_text:
        (folder / "README.md").write_text(f"---\nlicense: mit\n---\n{own_text}")
    hf_agn.push("m", "acme/m")
    card = ModelCard.load(hub.repositories["acme/m"] / "README.md")
    assert card.data.pipeline_tag == "text-classification"
    assert card.data.license == (own_text and "mit")
    assert all(part in card.text for part in (own_text or "", '"acme/m"', "can reveal"))


@pytest.mark.parametrize(
    ("fault", "repo_id", "message"),
    [
        ("no token", "acme/m", "no Hugging Face token"),
        ("wrong token", "acme/m", r"refused acme/m \(401\).*Invalid credentials"),
        ("none", "others/m", r"refused others/m \(403\)"),
        ("none", "not a name", "cannot name a repository"),
        ("dropped", "acme/m", "Check the connection"),
        ("public", "acme/m", "exists and is public"),
        ("bad card", "acme/m", "is not a model card"),
        ("refused card", "acme/m", "the first reason.*the second reason"),
    ],
)
def test_a_failed_push_says_why_and_changes_nothing(
    hub, cli, trained, monkeypatch, tmp_path, fault, repo_id, message
):
    shutil.copytree(trained(), "m")
    hub.drops_commits = fault == "dropped"
    if fault == "no token":
        monkeypatch.delenv("HF_TOKEN")
    elif fault == "wrong token":
        monkeypatch.setenv("HF_TOKEN", "hf_other")
    elif fault == "public":
        hub.repositories["acme/m"] = trained()
    elif fault == "refused card":
        hub.card_errors = ["the first reason", "the second reason"]
    elif fault == "bad card":
        Path("m/README.md").write_text("---\n- a: [\n---\n")
    before = everything_in("m")

    outcome = cli("push", "m", repo_id)

    assert outcome.status == 2
    assert re.search(message, outcome.err, re.DOTALL)
    assert (hub.commits, everything_in("m")) == ([], before)


def test_train_needs_the_token_first_and_keeps_its_model_if_the_push_fails(hub, cli, monkeypatch):
    call = ["train", tiny.EXAMPLE, "--output=m", "--push-to-hub", "others/m", *tiny.QUICK_FLAGS]
    with monkeypatch.context() as patch:
        patch.delenv("HF_TOKEN")
        assert "no Hugging Face token" in cli(*call).err
    assert not Path("m").exists()
    assert "`hf-agn push m others/m`" in cli(*call).err
    assert hf_agn.load("m").predict(TEXT)[0]["label"] in tiny.LABELS


def test_a_cascade_is_pushed_whole_and_its_cards_snippet_runs(hub, cli, python):
    cascade = tiny.ROOT / "tests" / "formats" / "export-v1" / "cascade"
    [pushed] = cli("push", cascade, "acme/fast", "--json").json_lines()
    assert "fallback/model.onnx" in pushed["files"]
    assert "expected.json" not in pushed["files"]
    card = (hub.repositories["acme/fast"] / "README.md").read_text()
    snippet = card.split("```python\n")[1].split("```")[0]
    printed = python("-c", snippet, **hub.variables)
    assert printed == f"{hf_agn.load(cascade).predict([TEXT])}\n"


@pytest.mark.parametrize(
    ("flags", "private"), [([], True), (["--private"], True), (["--public"], False)]
)
def test_a_repository_is_private_unless_asked(hub, cli, trained, flags, private):
    [pushed] = cli("push", trained(), "acme/m", "--json", *flags).json_lines()
    call = ["train", tiny.EXAMPLE, "--output=n", "--push-to-hub", *flags, *tiny.QUICK_FLAGS]
    printed = cli(*call).out
    assert pushed["private"] is private
    assert f"in the {'private' if private else 'public'} repository" in printed
    assert hub.private == ({"acme/m", "acme/n"} if private else set())


def test_a_private_repository_stays_private(hub, trained):
    hf_agn.push(trained(), "acme/m")
    assert hf_agn.push(trained(), "acme/m", public=True)["private"]


@pytest.mark.parametrize(
    "name", ["v1/cnn", "v3/student", "export-v1/cascade", "paper", "its export"]
)
def test_rare_terms_are_never_made_public(hub, cli, name):
    folder = tiny.ROOT / "tests" / "formats" / name
    if "/" not in name:
        folder = "m"
        hf_agn.train(
            tiny.EXAMPLE, "m", recipe="paper", model="cnn", fusion="none", settings=tiny.QUICK
        )
    if name == "its export":
        folder = hf_agn.export("m", "export")["output"]

    outcome = cli("push", folder, "acme/m", "--public")

    assert outcome.status == 2
    assert "train it again" in outcome.err
    assert hub.repositories == {}
    assert cli("push", folder, "acme/m").status == 0


def test_a_models_own_push_is_private_and_keeps_rare_terms_from_the_public(hub, monkeypatch):
    monkeypatch.setattr("transformers.utils.hub.hf_api", HfApi)
    monkeypatch.setattr("transformers.utils.hub.ModelCard.load", lambda *_, **__: ModelCard(""))
    old = hf_agn.load(tiny.ROOT / "tests" / "formats" / "v1" / "cnn").scorer.model
    with pytest.raises(ValueError, match="may not be made public"):
        old.push_to_hub("acme/m", private=False)
    old.push_to_hub("acme/m")
    assert (hub.commits, hub.private) == (["acme/m"], {"acme/m"})


def test_a_second_push_removes_our_files_that_the_new_model_lacks(hub, trained):
    cascade = tiny.ROOT / "tests" / "formats" / "export-v1" / "cascade"
    hf_agn.push(trained(), "acme/m")
    root = hub.repositories["acme/m"]
    (root / "LICENSE").write_text("the owner's")
    for folder in (cascade, trained("lstm")):
        files = hf_agn.push(folder, "acme/m")["files"]
        assert {p.relative_to(root).as_posix() for p in everything_in(root)} == {*files, "LICENSE"}


def test_a_data_file_with_a_space_in_its_name_gives_the_card_an_id():
    shutil.copy(tiny.EXAMPLE, "März tickets (2).csv")
    hf_agn.train("März tickets (2).csv", "m", model="cnn", settings=tiny.QUICK)
    [result, *_] = ModelCard.load("m/README.md").data.eval_results
    validate_repo_id(result.dataset_type)
    assert result.dataset_name == "März tickets (2).csv"


def test_an_export_of_todays_layout_replaces_an_older_one_and_loads(hub, student, monkeypatch):
    hf_agn.push(tiny.ROOT / "tests" / "formats" / "export-v2" / "int8", "acme/m")
    repository = hub.repositories["acme/m"]
    assert (repository / "model.onnx").exists()
    assert hf_agn.load("acme/m").predict("my card")
    # This Hub gives every commit the same id, so the next one needs another cache.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(hub.home / "later"))
    hf_agn.push(student / "export", "acme/m")
    assert not (repository / "model.onnx").exists()
    assert all((repository / name).exists() for name in ("onnx/model.onnx", "config.json"))
    assert hf_agn.load("acme/m").predict("my card") == hf_agn.load(student / "export").predict(
        "my card"
    )
    hf_agn.push(student / "saved", "acme/m")
    left = {path.name for path in repository.rglob("*") if path.is_file()}
    assert left.isdisjoint({"handler.py", "requirements.txt", "hf_agn.tar", "model.onnx"})
