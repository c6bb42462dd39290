import re
import shlex
import shutil
from pathlib import Path

import pytest
import tiny
from datasets import Dataset
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

import hf_agn

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def block(card, language):
    return re.search(rf"```{language}\n(.*?)\n```", card.text, re.DOTALL)[1]


def test_a_card_holds_the_measured_results_and_no_path(trained):
    result = hf_agn.train(
        tiny.EXAMPLE, "m", model="cnn", settings=tiny.QUICK | {"min_count": 2}, test=tiny.EXAMPLE
    )
    card = ModelCard.load("m/README.md")
    assert card.data.pipeline_tag == "text-classification"
    found = {(r.dataset_split, r.metric_name): r.metric_value for r in card.data.eval_results}
    for split in ("validation", "test"):
        assert found[split, "Accuracy"] == pytest.approx(result[split]["accuracy"], abs=1e-4)
        assert found[split, "Macro F1"] == pytest.approx(result[split]["macro_f1"], abs=1e-4)
    assert all(part in card.text for part in (*tiny.LABELS, "216 rows", "min_count: 2", "reveal"))
    with_encoder = ModelCard.load(trained("bert") / "README.md")
    assert with_encoder.data.base_model is None
    assert not re.search(r"[ '=]/\w+/", str(card) + str(with_encoder))


def test_the_command_in_a_card_rebuilds_the_model(cli, trained):
    shutil.copy(tiny.EXAMPLE, ".")
    command = shlex.split(block(ModelCard.load(trained() / "README.md"), "sh"))
    assert cli(*command[1:]).status == 0
    assert (
        Path("cnn/model.safetensors").read_bytes() == (trained() / "model.safetensors").read_bytes()
    )


def test_users_words_stay_text_and_the_snippet_runs_for_pairs_and_several_labels(capsys):
    labels = ["<script>alert(1)</script>", "{{ 7*7 }}", "a|b `c`", "[x](y) \x1b[31m", "---\n# no"]
    column = "```\n<img src=x>"
    rows = [
        {"text": text, column: text, "label": labels[n % 5 :][:2]}
        for n, text in enumerate(tiny.TEXTS)
    ]
    name = 'a "b" <i>'
    hf_agn.train(
        Dataset.from_list(rows), name, model="cnn", text_pair_column=column, settings=tiny.QUICK
    )
    card = ModelCard.load(Path(name, "README.md"))

    page = MarkdownIt("commonmark").enable("table").render(card.text)

    assert not re.search("<(script|img|a|i)[ >]|\x1b", page)
    assert all(f"<td>{cell}</td>" in page for cell in ("{{ 7*7 }}", "a|b `c`", "--- # no"))
    capsys.readouterr()
    exec(block(card, "python"))
    assert capsys.readouterr().out.count("'score'") == 5


def test_a_folder_from_your_own_script_can_be_given_a_card():
    model, tokenizer = tiny.build()
    model.save_pretrained("m")
    tokenizer.save_pretrained("m")
    scores = hf_agn.evaluate("m", tiny.EXAMPLE)
    card = ModelCard.load(hf_agn.write_card("m", data="acme/tickets", metrics={"test": scores}))
    assert card.data.datasets == ["acme/tickets"]
    assert card.data.eval_results[0].metric_value == pytest.approx(scores["accuracy"], abs=1e-4)


def test_a_card_that_someone_else_wrote_is_not_replaced(trained):
    shutil.copytree(trained(), "m")
    Path("m/README.md").write_text("# Mine")
    with pytest.raises(hf_agn.InputError, match="did not write it"):
        hf_agn.write_card("m")
    assert Path("m/README.md").read_text() == "# Mine"


@pytest.mark.parametrize("is_there", [True, False])
def test_a_file_in_a_local_folder_is_not_taken_for_a_hub_id(trained, is_there):
    Path("client").mkdir()
    if is_there:
        shutil.copy(tiny.EXAMPLE, "client/rows.csv")
    folder = shutil.copytree(trained(), "m")
    card = hf_agn.write_card(folder, data="client/rows.csv", training_rows=240).read_text()
    assert "rows.csv" in card
    assert "client/" not in card
