import csv
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
import tiny
from child import contents, start
from written import write_csv

import hf_agn

QUICK = tiny.QUICK_FLAGS
HOSTILE = ["=SUM(A1)", "[/bold]\x1b[31m", "-1"]
pytestmark = pytest.mark.usefixtures("in_empty_folder")


def read_csv(name):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_inspect_describes_the_file(cli):
    rows = [["id", "Review", "Sentiment"], [1, "so good", "up"], [2, "So  good", "up"]]
    write_csv("rows.csv", [*rows, [3, "not good at all", "down"], [4, "unsure", ""]])
    assert cli("inspect", "rows.csv", "--json").json_lines() == [
        {
            "rows": 3,
            "text_column": "Review",
            "label_column": "Sentiment",
            "labels": {"up": 2, "down": 1},
            "columns": ["id", "Review", "Sentiment"],
            "words": {"min": 2, "median": 2, "max": 4},
            "duplicates": 1,
            "left_out": 1,
        }
    ]
    printed = cli("inspect", "rows.csv").out
    assert "66.7%" in printed
    assert "left out    1" in printed
    assert "left out" not in cli("inspect", tiny.EXAMPLE).out


def test_train_ends_with_a_table_and_python_that_works(cli):
    outcome = cli("train", tiny.EXAMPLE, "--output", "it's here", *QUICK)
    assert outcome.status == 0
    assert all(label in outcome.out for label in tiny.LABELS)
    assert "Epoch 2 of 2" in outcome.err
    imports, call = (line.strip() for line in outcome.out.splitlines()[-2:])
    names = {}
    exec(imports, names)
    assert eval(call, names)[0]["label"] in tiny.LABELS
    assert os.listdir() == ["it's here"]


def test_train_on_a_folder_reports_what_evaluate_finds(cli):
    Path("data").mkdir()
    rows = [[row["text"], row["label"]] for row in tiny.ROWS]
    write_csv("data/train.csv", [["note", "queue"], *rows[:180]])
    write_csv("data/dev.csv", [["queue", "note"], *(row[::-1] for row in rows[180:200])])
    write_csv("data/test.csv", [["note", "queue"], *rows[200:], rows[0], ["hello", "greeting"]])

    outcome = cli("train", "data", "--output", "m", "--json", *QUICK)

    [result] = outcome.json_lines()
    assert (result["output"], result["validation"]["rows"], result["test"]["rows"]) == ("m", 20, 42)
    assert result["test"]["per_label"]["greeting"]["recall"] == 0
    assert "count as wrong: greeting" in outcome.err
    assert "1 of the 42 texts" in outcome.err
    unknown = {"overlap": None}  # A saved model keeps nothing of single rows.
    assert cli("evaluate", "m", "data", "--json").json_lines() == [result["test"] | unknown]
    assert hf_agn.evaluate("m", "data", split="validation") == result["validation"] | unknown
    assert f"accuracy {result['test']['accuracy']:.1%}" in cli("evaluate", "m", "data").out
    write_csv("new.csv", [["text", "note"], ["ignored", rows[0][0]]])
    assert cli("predict", "m", "new.csv").out == cli("predict", "m", "--text", rows[0][0]).out


def test_evaluate_gives_the_accuracy_first_and_says_nothing_twice(cli, trained):
    rows = [[f"{row['text']} again", row["label"]] for row in tiny.ROWS[:30]]
    write_csv("rows.csv", [["text", "label"], *rows, ["no label here", ""]])
    outcome = cli("evaluate", trained(), "rows.csv")
    assert outcome.out.startswith("accuracy ")
    assert outcome.out.count("macro F1") == 1
    assert (outcome.out + outcome.err).count("left out") == 1
    assert "For 95% accuracy" not in cli("evaluate", trained(), tiny.EXAMPLE).out


def test_compare_and_update_speak_of_recall_and_accuracy_once(cli, trained):
    assert "old recall   new recall" in cli("compare", trained(), trained("lstm"), tiny.EXAMPLE).out

    write_csv("new.csv", [["text", "label"], ["my voucher is void", tiny.LABELS[0]]])
    call = ["update", trained(), "new.csv", "--force"]
    assert "Accuracy on the old labels" in cli(*call, "--output=a").out
    validated = cli(*call, "--output=b", "--validation", tiny.EXAMPLE).out
    assert "Validation before the update" in validated
    assert "old labels" not in validated


def test_checking_the_columns_first_repeats_no_warning(cli):
    Path("data").mkdir()
    shutil.copy(tiny.EXAMPLE, "data/train.csv")
    Path("data/notes.csv").write_text("a,b\n1,2\n")
    outcome = cli("train", "data", "--output", "m", *QUICK)
    assert outcome.status == 0
    assert outcome.err.count("notes.csv") == 1


def test_checking_the_columns_first_takes_no_rows_from_a_pipe(cli):
    piped = cli("train", "-", "--output=m", "--json", *QUICK, stdin=tiny.EXAMPLE.read_bytes())
    [result] = piped.json_lines()
    assert result["training"]["rows"] + result["validation"]["rows"] == len(tiny.ROWS)


def test_checking_the_columns_first_reads_only_the_first_rows_of_a_local_file(cli, monkeypatch):
    monkeypatch.setattr(hf_agn, "train", lambda **options: {"trained": options["data"]})
    monkeypatch.setattr("datasets.load_dataset_builder", lambda *_: pytest.fail("asked the Hub"))
    Path("rows.jsonl").write_text('{"text": "a", "label": "b"}\n' * 5000 + "{")
    Path("folder").mkdir()
    for pipe in ("pipe", "folder/train.txt"):  # Opening one would wait for a writer.
        os.mkfifo(pipe)
    for data in ("rows.jsonl", "acme/tickets", "pipe", "folder"):
        assert cli("train", data, "--output=m", "--json").json_lines() == [{"trained": data}]


def test_a_test_file_without_labels_does_not_stop_training(cli):
    Path("data").mkdir()
    shutil.copy(tiny.EXAMPLE, "data/train.csv")
    write_csv("data/test.csv", [["row", "text"], *enumerate(tiny.TEXTS[:5])])
    outcome = cli("train", "data", "--output", "m", "--json", *QUICK)
    assert outcome.json_lines()[0]["test"] is None
    assert "test rows are not scored" in outcome.err

    asked = cli("train", tiny.EXAMPLE, "--output", "n", "--test", "data/test.csv", *QUICK)
    assert asked.status == 2
    assert 'no column named "label"' in asked.err


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("-", 'where is it, please\n\n"refund" me'),
        ("-", 'id,text\n1,"where is it, please"\n2,\n3,"""refund"" me"\n'),
        ("texts.txt", 'where is it, please\r\n\r\n"refund" me\r\n'),
        ("texts.csv", 'text\nwhere is it, please\n""\n"""refund"" me"\n'),
        ("texts.jsonl", '{"text": "where is it, please"}\n{"text": null}\n"\\"refund\\" me"'),
    ],
)
def test_predict_gives_one_result_for_each_row(cli, trained, name, content):
    if name != "-":
        Path(name).write_bytes(content.encode())
    results = cli("predict", trained(), name, "--json", stdin=content.encode()).json_lines()
    expected = hf_agn.load(trained()).predict(["where is it, please", "", '"refund" me'])
    assert results == [pytest.approx(result, abs=1e-5) for result in expected]


def test_predict_says_when_a_pipe_is_empty(cli, trained):
    assert "standard input is empty" in cli("predict", trained()).err


def test_predict_adds_the_top_labels_and_marks_the_unsure(cli, trained):
    call = ["predict", trained(), "--text", "refund", "--top-k", 2]
    [result] = cli(*call, "--min-confidence", 1, "--json").json_lines()
    first, second = result["top"]
    assert 0 <= result.pop("familiarity") <= 1
    assert result == {**first, "top": [first, second], "unsure": True}
    assert first["score"] > second["score"]
    assert cli(*call, "--min-confidence", 0).out.split()[::2] == [first["label"], second["label"]]


def test_predict_writes_the_inputs_own_columns_and_replaces_nothing_unasked(cli, trained):
    write_csv("in.csv", [["id", "text", "label"], ["007", "two\nlines", "x"], ["8", "refund", ""]])
    assert cli("predict", trained(), "in.csv", "--output", "out.csv").status == 0
    rows = read_csv("out.csv")
    added = ["predicted_label", "predicted_score", "predicted_familiarity"]
    assert list(rows[0]) == ["id", "text", "label", *added]
    assert [list(row.values())[:3] for row in rows] == [
        list(r.values()) for r in read_csv("in.csv")
    ]
    assert "--overwrite" in cli("predict", trained(), "in.csv", "--output", "out.csv").err
    assert cli("predict", trained(), "in.csv", "--output", "in.csv", "--overwrite").status == 2

    Path("bad.jsonl").write_text('{"text": "a"}\n' * 600 + "{")
    assert cli("predict", trained(), "bad.jsonl", "--output", "out.csv", "--overwrite").status == 2
    assert read_csv("out.csv") == rows

    assert cli("predict", trained(), "out.csv", "--output", "again.jsonl").status == 0
    again = json.loads(Path("again.jsonl").read_text().splitlines()[0])
    assert again.items() > rows[0].items()


def test_users_text_stays_text(cli):
    rows = [[f"{label} {n}", label] for label in HOSTILE for n in range(12)]
    write_csv("rows.csv", [["text", "label"], *rows])
    outcomes = [
        cli("inspect", "rows.csv"),
        cli("train", "rows.csv", "--output", "m", *QUICK),
        cli("evaluate", "m", "rows.csv"),
        cli("predict", "m", "rows.csv", "--top-k", 3),
    ]
    for outcome in outcomes:
        assert "[/bold]\\x1b[31m" in outcome.out
        assert "\x1b[31m" not in outcome.out + outcome.err
    cli("predict", "m", "rows.csv", "--output", "out.csv")
    assert {row["label"] for row in read_csv("out.csv")} == {"'=SUM(A1)", *HOSTILE[1:]}


def test_labels_print_on_a_terminal_that_lacks_their_script(python):
    write_csv("rows.csv", [["text", "label"], ["a", "да"], ["b", "да"], ["c", "no"]])
    assert "\\u0434" in python("-m", "hf_agn", "inspect", "rows.csv", PYTHONIOENCODING="ascii")


MISTAKES = [
    (["missing.csv"], "no file or folder at missing.csv"),
    (["empty.csv"], "empty.csv is empty"),
    (["one.csv"], "only one label"),
    (["one.csv", "--label-column", "id"], "30 different labels in 30 rows"),
    (
        [tiny.EXAMPLE, "--text-column", "body"],
        'no column named "body". Its columns are: text, label',
    ),
    (["one.csv", "--label-column=id", "--text-column=id"], "both the text and the label"),
    ([tiny.EXAMPLE, "--test", "missing.csv"], "missing.csv"),
    ([tiny.EXAMPLE, "--validation", "one.csv"], "none of the labels"),
    ([tiny.EXAMPLE, "--set", "epsilon"], "KEY=VALUE"),
    ([tiny.EXAMPLE, "--set", "epsilon=2"], "from 0 to 0.5"),
    ([tiny.EXAMPLE, "--set", "learnin_rate=1"], "Did you mean learning_rate"),
    ([tiny.EXAMPLE, "--set", "max_levels=3"], "does not apply to cnn"),
    ([tiny.EXAMPLE, "--set", "hidden_size=25"], "multiple of 3"),
    ([tiny.EXAMPLE, "--set", "word_vectors=glove.txt"], "no file of word vectors"),
    ([tiny.EXAMPLE, "--model", "./nowhere"], "--model PATH"),
    ([tiny.EXAMPLE, "--model", "adasent", "--fusion", "self-attention"], "agn or none"),
    ([tiny.EXAMPLE, "--fusion", "gate"], "agn, self-attention, none"),
    ([tiny.EXAMPLE, "--recipe", "best"], "default, fast, paper"),
    ([tiny.EXAMPLE, "--seed", "1", "--seed=2"], "--seed is given 2 times"),
    ([tiny.EXAMPLE, "--test", "a.csv", "--test", "a.csv"], "--test is given 2 times"),
    ([tiny.EXAMPLE, "--epochs", "0"], "epochs is 0"),
    ([tiny.EXAMPLE, "--output", "one.csv"], "is a file"),
    ([tiny.EXAMPLE, "--output", "one.csv/m"], "Cannot write"),
    ([tiny.EXAMPLE, "--output", ".", "--overwrite"], "the current folder"),
]


@pytest.mark.parametrize(("arguments", "message"), MISTAKES, ids=[m for _, m in MISTAKES])
def test_a_mistake_gets_one_message_before_any_training(cli, on_training, arguments, message):
    on_training(on_init_end=lambda **_: pytest.fail("training has started"))
    Path("empty.csv").touch()
    write_csv("one.csv", [["id", "text", "label"], *([n, f"text {n}", "a"] for n in range(30))])

    output = [] if "--output" in arguments else ["--output", "m"]
    quick = QUICK[1:] if "--model" in arguments else QUICK
    outcome = cli("train", *output, *quick, *arguments)

    assert (outcome.status, outcome.out, outcome.err.count("error:")) == (2, "", 1)
    assert message in outcome.err
    assert sorted(os.listdir()) == ["empty.csv", "one.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "./nowhere", "--text", "a"], "no model at ./nowhere"),
        (["evaluate", ".", tiny.EXAMPLE], "not a saved model"),
        (["evaluate", ".", tiny.EXAMPLE, "--split", "test"], 'no "test" split'),
        (["predict", ".", "where is my parcel"], "use --text"),
        (["predict", ".", tiny.EXAMPLE, "--text", "a"], "not both"),
        (["predict", ".", "--text", "a", "--output", "out.doc"], ".csv, .tsv, .jsonl"),
        (["predict", ".", "--text", "a", "--top-k", "0"], "--top-k"),
    ],
)
def test_other_commands_explain_mistakes(cli, arguments, message):
    outcome = cli(*arguments)
    assert outcome.status == 2
    assert message in outcome.err


def test_an_old_model_survives_a_refusal_and_a_failure_and_goes_only_when_asked(cli, trained):
    shutil.copytree(trained("lstm"), "m")
    old = contents("m")
    call = ["train", tiny.EXAMPLE, "--output", "m", *QUICK]

    assert "--overwrite" in cli(*call).err
    assert cli(*call, "--overwrite", "--set", "learning_rate=1e30").status == 2
    assert contents("m") == old

    assert cli(*call, "--overwrite").status == 0
    assert contents("m") == contents(trained("cnn"))
    assert os.listdir() == ["m"]


def test_overwrite_does_not_delete_the_training_data(cli):
    Path("m").mkdir()
    shutil.copy(tiny.EXAMPLE, "m/rows.csv")
    assert "the input" in cli("train", "m/rows.csv", "--output", "m", "--overwrite", *QUICK).err
    assert os.listdir("m") == ["rows.csv"]


@pytest.mark.long
def test_predict_answers_a_live_pipe_and_stops_quietly_on_ctrl_c(trained):
    with start("predict", trained(), "-") as process:
        for text in tiny.TEXTS[:2]:
            print(text, file=process.stdin, flush=True)
            assert process.stdout.readline().split()[0] in tiny.LABELS
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read().strip(), process.wait()) == ("", 130)


@pytest.mark.parametrize(
    "arguments",
    [
        ["inspect", "m/r3"],
        ["train", "m/r3", "--output", "new"],
        ["train", tiny.EXAMPLE, "--output", "new", "--model", "m/r3"],
        ["train", tiny.EXAMPLE, "--output", "new", "--model=cnn", "--set=word_vectors=m/r3"],
    ],
)
def test_a_missing_path_in_a_folder_that_exists_is_no_hub_id(cli, hub, arguments):
    Path("m").mkdir()
    outcome = cli(*arguments)
    assert outcome.status == 2
    assert "There is no" in outcome.err
    assert "where there is no folder called m" in outcome.err


def test_a_switch_may_be_repeated_and_a_flags_name_may_be_a_value(cli, trained):
    outcome = cli("predict", trained(), "--json", "--json", "--text", "--top-k", "--top-k", 2)
    assert len(outcome.json_lines()[0]["top"]) == 2
