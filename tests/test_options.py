"""A command and its Python function are two spellings of the same options."""

import csv
import inspect
import re

import pytest
import tiny
from written import write_csv

import hf_agn
from hf_agn.cli.main import COMMANDS

pytestmark = pytest.mark.usefixtures("in_empty_folder")

EXPORT = tiny.ROOT / "tests" / "formats" / "export-v2" / "int8"


def help_panels(cli, command):
    """Return the flags under each heading of a command's help, in order."""
    plain = re.sub(r"\x1b\[[\d;]*m", "", cli(command, "--help").out)
    panels = re.findall(r"╭─ (.+?) ─+╮\n(.*?)╰", plain, re.DOTALL)
    return {
        heading: re.findall(r"^│[ *]{1,4}--([\w-]+) ", body, re.MULTILINE)
        for heading, body in panels
        if heading != "Arguments"
    }


def test_help_starts_with_the_flags_that_most_people_need(cli):
    panels = help_panels(cli, "train")
    assert next(iter(panels)) == "Options"
    usual = {"output", "overwrite", "text-column", "label-column", "model", "recipe"}
    assert set(panels["Options"]) == {*usual, "labels", "unlabelled", "json", "help"}
    assert panels["File format"] == ["encoding", "separator", "quote", "no-header"]
    assert "keep-label-spellings" in panels["Columns and labels"]


@pytest.mark.parametrize("command", COMMANDS)
def test_no_panel_of_help_is_long(cli, command):
    assert max(map(len, help_panels(cli, command).values())) <= 10


@pytest.mark.parametrize("command", COMMANDS)
def test_each_flag_is_a_documented_keyword_of_the_commands_function(cli, command):
    function = getattr(hf_agn, {"predict": "predict_file"}.get(command, command))
    listed = {flag for panel in help_panels(cli, command).values() for flag in panel}
    flags = listed - {"json", "help"}
    keywords = {"settings" if flag == "set" else flag.replace("-", "_") for flag in flags}
    assert keywords
    assert keywords <= inspect.signature(function).parameters.keys()
    assert all(f"    {keyword}: " in function.__doc__ for keyword in keywords)


def test_an_error_names_a_flag_on_the_command_line_and_a_keyword_in_python(cli):
    with pytest.raises(hf_agn.InputError) as raised:
        hf_agn.inspect(tiny.EXAMPLE, text_column="--overwrite")
    assert 'named "--overwrite"' in str(raised.value)
    assert "Choose one with text_column=" in str(raised.value)
    assert "Choose one with --text-column" in cli("inspect", tiny.EXAMPLE, "--text-column=x").err


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("pass --overwrite to", "pass overwrite=True to"),
        (
            "use --model cnn --set word_vectors=random.",
            'use model="cnn" settings={"word_vectors": "random"}.',
        ),
        ("try --set mixed_precision=false.", 'try settings={"mixed_precision": False}.'),
        ("run `hf-agn push m --public`", "run `hf-agn push m --public`"),
        ("models--acme--m and a/--b", "models--acme--m and a/--b"),
    ],
)
def test_flags_become_keywords_and_nothing_else_changes(written, in_python):
    assert str(hf_agn.InputError(written)) == in_python


def test_a_file_is_predicted_from_python():
    write_csv("in.csv", [["id", "text"], *enumerate(tiny.TEXTS[:5])])
    expected = hf_agn.load(EXPORT).predict(tiny.TEXTS[:5])

    assert hf_agn.predict_file(EXPORT, "in.csv") == expected
    assert hf_agn.predict_file(EXPORT, "in.csv", output="out.csv") == {
        "output": "out.csv",
        "rows": 5,
    }

    with open("out.csv", newline="") as file:
        written = [(row["id"], row["predicted_label"]) for row in csv.DictReader(file)]
    assert written == [(str(n), found["label"]) for n, found in enumerate(expected)]
