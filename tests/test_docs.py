"""The manual agrees with the code."""

import re
import shutil

import generate
import pytest
import tiny

PAGES = [tiny.ROOT / "README.md", tiny.ROOT / "CHANGELOG.md", *tiny.ROOT.glob("*/README.md")]
PAGES = [page for page in PAGES if page.parent.name in (tiny.ROOT.name, "recipes", "model_cards")]
PAGES += sorted(tiny.ROOT.glob("docs/**/*.md"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(tiny.ROOT)))
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"(?:\]\(|^\[[\w-]+\]: )([^)\s]+)", prose, re.MULTILINE):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


@pytest.mark.parametrize("name", generate.PAGES)
def test_a_generated_page_is_current(name):
    assert (generate.FOLDER / name).read_text() == generate.PAGES[name]()


def test_the_tour_names_only_files_that_exist():
    named = re.findall(r"`([a-z_/]+\.py)`", (tiny.ROOT / "docs" / "code.md").read_text())
    assert len(named) > 20
    assert [name for name in named if not any(tiny.ROOT.glob(f"hf_agn/**/{name}"))] == []


EXTRACTOR = """
import torch
from .extractors import WordVectorExtractor

{example}
"""
READER = """
from hf_agn.data.table import Record, Table

def read(path, request):
    cells = (line.split(" => ") for line in path.read_text().splitlines())
    rows = (Record(n, {"text": text, "label": label}) for n, (text, label) in enumerate(cells))
    return Table.from_records(str(path), rows)
"""
METRIC = """
def measure(predictions):
    return {"mistakes": int((~predictions.correct).sum())}
"""
COMMAND = """
from dataclasses import dataclass
import hf_agn
from hf_agn.options import WithData, option

@dataclass(frozen=True)
class Options(WithData):
    width: int = option("Of the word vectors.", default=4, kind=int)

def run(options: Options, as_json: bool) -> None:
    settings = {"word_vectors": "random", "narrowed_size": options.width, "vnet_steps": 5}
    found = hf_agn.train(options.data, "m", model="bag", epochs=1, settings=settings)["validation"]
    print(found["mistakes"] == round(found["rows"] * (1 - found["accuracy"])))
"""


@pytest.mark.long
def test_an_extractor_a_format_a_metric_and_a_command_each_take_a_file_and_a_line(python, tmp_path):
    package = shutil.copytree(tiny.ROOT / "hf_agn", tmp_path / "hf_agn")
    guide = (tiny.ROOT / "docs" / "guides" / "python.md").read_text()
    example = re.search(r"class Bag.*?tanh\(\)", guide, re.DOTALL)[0].replace("hf_agn.", "")

    def add_line(file, after, line):
        (package / file).write_text(
            (package / file).read_text().replace(after, f"{after}{line}\n", 1)
        )

    (package / "models/bag.py").write_text(EXTRACTOR.format(example=example))
    add_line("models/modeling_agn.py", "import AGNConfig\n", "from .bag import Bag")
    (package / "data/readers/arrows.py").write_text(READER)
    add_line("data/readers/files.py", "READERS = {\n", '".arrows": "arrows:read",')
    (package / "evaluation/measures/mistakes.py").write_text(METRIC)
    (package / "cli/trial.py").write_text(COMMAND)
    add_line("cli/main.py", "COMMANDS = [\n", '"trial",')
    (tmp_path / "rows.arrows").write_text(
        "".join(f"{r['text']} => {r['label']}\n" for r in tiny.ROWS)
    )

    assert python("-m", "hf_agn", "trial", "rows.arrows", "--width", 8) == "True\n"
    assert (tmp_path / "m" / "bag.py").exists()
