"""A small packed file that unpacks to a great deal is refused by a stated limit."""

import gzip
import io
import zipfile
from pathlib import Path

import pytest
from written import read_rows, workbook

from hf_agn import InputError
from hf_agn.data.readers import packed

pytestmark = pytest.mark.usefixtures("in_empty_folder")

HEADER = b"text,label\n"


def zipped(name, content):
    with zipfile.ZipFile("rows.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return "rows.zip"


def gzipped(name, content):
    Path(f"{name}.gz").write_bytes(gzip.compress(content))
    return f"{name}.gz"


@pytest.fixture(params=[zipped, gzipped])
def pack(request):
    return request.param


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CONTENTS = {
    "blank lines": ("a.csv", HEADER + b"a,b\n" + b"\n" * 2 * 10**6, "BLANK_LINES"),
    "blank JSON": ("a.json", b"[" + b" \r\n" * 2 * 10**6, "BLANK_LINES"),
    "rows of commas": ("a.csv", HEADER + b",,\n" * 2 * 10**6, "BLANK_LINES"),
    "a line of commas": ("a.csv", HEADER + b"," * 2 * 10**6, "COLUMNS"),
    "a late line of commas": ("a.csv", HEADER + b"a,b\n" * 300 + b"," * 30_000, "COLUMNS"),
    "an unclosed quote": ("a.csv", HEADER + b'"' + b"a,b\n" * 200_000, "TEXT_MB"),
    "YAML's lines": ("a.yml", b"- a\n" * 200_000, "TEXT_MB"),
    "YAML's values": ("a.yml", b"[" + b"a," * 201_000 + b"]", "YAML_VALUES"),
    "YAML's aliases": ("a.yml", ALIASES.encode(), "YAML_VALUES"),
    "YAML's depth": ("a.yml", b"[" * 1000, "JSON_DEPTH"),
}


@pytest.mark.parametrize("kind", CONTENTS)
def test_each_kind_meets_its_limit(pack, monkeypatch, kind):
    name, content, limit = CONTENTS[kind]
    monkeypatch.setenv("HF_AGN_MAX_TEXT_MB", "1")
    with pytest.raises(InputError, match=f"HF_AGN_MAX_{limit}"):
        read_rows(pack(name, content))


def test_the_ratio_has_a_limit_that_can_be_raised(pack, monkeypatch):
    monkeypatch.setattr(packed, "SMALL_UNPACKED", 10**5)
    path = pack("a.csv", HEADER + (b"a" * 10**5 + b",b\n") * 10)
    with pytest.raises(InputError, match="limit of 300 times its packed size"):
        read_rows(path)
    monkeypatch.setenv("HF_AGN_MAX_PACKING_RATIO", "2000")
    assert len(read_rows(path)) == 10


def test_blank_lines_among_rows_are_within_the_limit(pack, monkeypatch):
    monkeypatch.setenv("HF_AGN_MAX_BLANK_LINES", "1000")
    assert len(read_rows(pack("a.csv", HEADER + b"a text,b\n\n" * 5000 + b",\n" * 900))) == 5000


def workbook_with(old, new):
    source = zipfile.ZipFile(io.BytesIO(workbook([("text", "label"), ("CELL", "a")])))
    with zipfile.ZipFile("rows.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(old, new))
    return "rows.xlsx"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"CELL", b"a" * 6 * 10**6, "a row is past the limit"),
        (b"<t>CELL</t>", b"<r><t>a</t></r>" * 200_000, "a row is past the limit"),
        (b'<row r="2"', b'<row r="2000000000"', "blank lines"),
    ],
    ids=["a huge cell", "a cell of many runs", "a far row"],
)
def test_a_workbook_is_refused_before_it_is_built(monkeypatch, old, new, message):
    monkeypatch.setenv("HF_AGN_MAX_TEXT_MB", "1")
    monkeypatch.setenv("HF_AGN_MAX_BLANK_LINES", "1000")
    with pytest.raises(InputError, match=message):
        read_rows(workbook_with(old, new))


def test_a_workbook_has_the_limit_on_the_ratio(monkeypatch):
    monkeypatch.setattr(packed, "SMALL_UNPACKED", 10**5)
    with pytest.raises(InputError, match="HF_AGN_MAX_PACKING_RATIO"):
        read_rows(workbook_with(b"CELL", b"a" * 10**6))
