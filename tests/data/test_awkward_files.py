"""Files on which a guess could lose a row: each is read whole, or gets a question."""

import contextlib
import csv
import datetime
import io
import re
import shutil
import unicodedata
import zipfile
from functools import partial
from pathlib import Path

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from written import delimited, read_content, read_rows, workbook

import hf_agn
from hf_agn import InputError
from hf_agn.data.dates import AmbiguousDates, read_dates
from hf_agn.data.sources import find_splits

pytestmark = pytest.mark.usefixtures("in_empty_folder")

CASES = Path(__file__).with_name("cases")
EXPORT = tiny.ROOT / "tests" / "formats" / "export-v2" / "int8"
SIX_EACH = {"billing": 6, "delivery": 6}
ROWS = [(f"My card was charged for order {n}", ["billing", "delivery"][n % 2]) for n in range(12)]
HEADERLESS = "".join(f"{text},{label}\n" for text, label in ROWS)
SURVEY = {"text_column": "Q2", "label_column": "Q1"}


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path)


def cells_of(name):
    return list(csv.reader((CASES / name).read_text().splitlines()))


@pytest.fixture(
    params=[
        (",", "\n", "utf-8"),
        (";", "\r\n", "utf-8-sig"),
        ("\t", "\r\n", "utf-16"),
        ("|", "\r", "cp1252"),
        None,
    ],
    ids=str,
)
def saved_again(request):
    """Write rows with another separator, line ending and encoding, or as a workbook."""

    def save(rows):
        if request.param is None:
            Path("rows.xlsx").write_bytes(workbook(rows))
            return "rows.xlsx"
        separator, ending, encoding = request.param
        with open("rows.csv", "w", newline="", encoding=encoding) as file:
            csv.writer(file, delimiter=separator, lineterminator=ending).writerows(rows)
        return "rows.csv"

    return save


def test_a_surveys_three_header_rows_are_no_rows(saved_again, caplog):
    name = saved_again(cells_of("survey_three_headers.csv"))
    assert hf_agn.inspect(name, **SURVEY)["labels"] == SIX_EACH
    assert "s 2 to 3" in caplog.text


@pytest.mark.parametrize("first_column", [0, 3])
def test_a_second_header_row_without_a_tools_mark_is_named(saved_again, first_column):
    rows = [row[first_column:] for row in cells_of("survey_three_headers.csv")]
    with pytest.raises(InputError, match=r"(line|row) 2, could be more of the header"):
        hf_agn.inspect(saved_again(rows[:2] + rows[3:]), **SURVEY)


@pytest.mark.parametrize("first", ["n/a,It broke,billing", "7,It broke,rare", ",It broke,rare"])
def test_an_odd_first_row_is_no_second_header(read, first):
    lines = (f"{n},{text},{label}" for n, (text, label) in enumerate(ROWS))
    assert len(read("\n".join(["score,text,label", first, *lines]))) == 13


def test_a_rare_label_that_is_a_question_like_the_others_is_no_second_header(read):
    rows = [("It broke", "Can I return it?")]
    rows += [(text, f"Where is my {label}?") for text, label in ROWS]
    assert read(delimited(rows)) == rows


def test_a_short_first_text_is_data_if_its_other_cells_plainly_are(read):
    lines = (f"{n},{text},{label}" for n, (text, label) in enumerate([("ok", "billing"), *ROWS]))
    assert read("\n".join(lines)) == [("ok", "billing"), *ROWS]


def test_a_header_may_name_a_column_after_a_label(saved_again):
    name = saved_again(cells_of("header_is_a_label.csv"))
    assert hf_agn.inspect(name)["labels"] == {"spam": 6, "ham": 6}


@pytest.mark.parametrize("name", ["Email Text", "sms", "Verbatim", "v2"])
def test_a_header_that_could_be_a_row_gets_a_question_whose_answer_works(read, name):
    with pytest.raises(InputError, match="a header or a row of data"):
        read(f"{name},billing\n{HEADERLESS}")
    assert read(f"{name},billing\n{HEADERLESS}", text=name) == ROWS


def test_a_short_first_row_is_not_taken_for_a_header(saved_again):
    name = saved_again(cells_of("short_first_row.csv"))
    for command in (hf_agn.inspect, partial(hf_agn.predict_file, EXPORT)):
        with pytest.raises(InputError, match="a header or a row of data"):
            command(name)
    assert len(hf_agn.predict_file(EXPORT, name, no_header=True)) == 31


@pytest.mark.parametrize("first", ["ok,praise", "Great service,praise", "谢谢,表扬", "Thanks!,x"])
def test_predict_asks_before_it_leaves_a_first_row_without_an_answer(first):
    Path("rows.csv").write_text(f"{first}\n{HEADERLESS}")
    with pytest.raises(InputError, match="a header or a row of data"):
        hf_agn.predict_file(EXPORT, "rows.csv")


@pytest.mark.parametrize(
    "header",
    ["Customer feedback,Processes", "ticket_body,x", "Opmerking,my label", "Beschwerde,Abteilung"],
)
def test_predict_needs_no_flag_for_a_plain_header(header):
    Path("rows.csv").write_text(f"{header}\n{HEADERLESS}")
    assert len(hf_agn.predict_file(EXPORT, "rows.csv")) == 12


def test_single_quotes_get_the_flags_that_read_them(cli):
    assert '--separator ";" --quote "\'"' in cli("inspect", CASES / "single_quoted.csv").err
    flags = [CASES / "single_quoted.csv", "--separator", ";", "--quote", "'", "--json"]
    assert cli("inspect", *flags).json_lines()[0]["labels"] == SIX_EACH
    assert len(cli("predict", EXPORT, *flags).json_lines()) == 12
    rows = read_rows(CASES / "single_quoted.csv", quote="'")
    assert rows[6] == ('The refund has not reached my account; see "order 12"', "billing")


def test_an_unusual_separator_gets_the_flag_that_reads_it(cli):
    Path("rows.csv").write_text(delimited(ROWS, delimiter="^"))
    assert "--separator" in cli("train", "rows.csv", "--output=m").err
    assert read_rows("rows.csv", separator="^") == ROWS


def test_single_quotes_around_every_cell_need_no_flag(read):
    rows = [("it's late, again", "a"), ("b; c", "b"), ("d", "a")]
    assert read(delimited(rows, quotechar="'", quoting=csv.QUOTE_ALL)) == rows
    quoted = [("'yes'", "a"), ("'no'", "b"), ("'so'", "a")]
    assert read(delimited(quoted)) == quoted


CELL = st.text(" ,;~^\"'`é", max_size=8).map("x{}".format)


@given(st.lists(CELL, min_size=1, max_size=6), st.sampled_from(",;~^\t "), st.sampled_from("'`\""))
def test_any_separator_and_quote_read_back(read, texts, separator, quote):
    rows = [(text, "a") for text in texts]
    content = delimited(rows, delimiter=separator, quotechar=quote)
    for name in ("rows.csv", "rows.txt"):
        assert read(content, name, separator=separator, quote=quote) == rows


@pytest.mark.parametrize("tab", ["\t", "\\t", "tab", "TAB"])
def test_a_tab_can_be_spelt_out_and_quotes_can_be_plain_characters(read, tab):
    found = read('text\tlabel\n"a"\tb\n', separator=tab, quote="none")
    assert found == [('"a"', "b")]


@pytest.mark.parametrize(
    "flags",
    [
        ["--separator=;;"],
        ["--separator="],
        ["--separator=a"],
        ["--quote=''"],
        ["--quote=,"],
        ["--separator=~", "--quote=~"],
        ['--separator="'],
    ],
    ids=str,
)
def test_an_unfit_separator_or_quote_is_named(cli, flags):
    outcome = cli("inspect", CASES / "inbox.mbox", *flags)
    assert outcome.status == 2
    assert flags[0].partition("=")[0] in outcome.err


def test_the_separator_reaches_every_file_of_a_run(cli):
    for seed, name in enumerate(["train.csv", "test.csv", "more.csv", "new.csv"]):
        rows = [(row["text"], row["label"]) for row in tiny.made_up(40, seed)]
        Path(name).write_text(delimited(rows, delimiter="~"))
    files = ["--test=test.csv", "--extra-counts=more.csv", "--separator=~", "--json"]
    [result] = cli("train", "train.csv", "--output=m", *files, *tiny.QUICK_FLAGS).json_lines()
    assert result["test"]["rows"] == 40
    assert hf_agn.evaluate("m", "new.csv", separator="~")["rows"] == 40


def test_every_part_of_a_split_is_read():
    assert hf_agn.inspect(CASES / "two_trains")["labels"] == SIX_EACH


def write_parts(*names):
    for name, rows in zip(names, (ROWS[:5], ROWS[5:]), strict=True):
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_text(delimited(rows))


@pytest.mark.parametrize(
    "names",
    [
        ("train.csv", "train (1).csv"),
        ("train1.csv", "Train2.tsv"),
        ("train.txt", "train-part2.txt"),
        ("train/train.csv", "train/train_2.csv"),
    ],
    ids=str,
)
def test_parts_may_be_numbered_in_any_way(names):
    write_parts(*names)
    shutil.make_archive("data", "zip", "data")
    assert read_rows("data") == read_rows("data.zip") == ROWS


@pytest.mark.parametrize("name", ["train_extra.csv", "more-training.csv", "train copy.csv"])
def test_a_file_that_could_be_a_part_gets_a_question(name):
    write_parts("train.csv", name)
    with pytest.raises(InputError, match="could be more of the train rows"):
        read_rows("data")


def test_a_table_that_is_no_part_is_named_and_a_split_is_never_dropped(caplog):
    write_parts("train.csv", "march.csv")
    Path("data/train_scores.csv").write_text("id,score\n1,2\n")
    assert read_rows("data") == ROWS[:5]
    assert "march.csv, train_scores.csv" in caplog.text
    write_parts("test/a.csv", "test/b.csv")
    with pytest.raises(InputError, match=r"It holds: a\.csv, b\.csv"):
        hf_agn.evaluate(EXPORT, "data")
    assert set(find_splits("data")) == {"train", "test"}


def test_a_macs_zip_gives_its_folders_names():
    assert hf_agn.inspect(CASES / "from_a_mac.zip")["labels"] == {"Rückgabe": 10, "配送": 10}


@pytest.mark.parametrize(
    ("labels", "encoding", "form"),
    [
        (["Rückgabe", "éloge"], "utf-8", "NFD"),
        (["Rückgabe", "Lob"], "cp437", "NFC"),
        (["жалоба", "отзыв"], "cp866", "NFC"),
        (["配送", "請求"], "cp932", "NFC"),
    ],
)
def test_names_without_the_utf8_flag_are_decoded(labels, encoding, form):
    raw = [unicodedata.normalize(form, label).encode(encoding) for label in labels]
    stand_ins = [letter * len(name) for letter, name in zip("XY", raw, strict=True)]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for stand_in in stand_ins:
            archive.writestr(f"{stand_in}/1.txt", "a text")
    content = buffer.getvalue()
    for stand_in, name in zip(stand_ins, raw, strict=True):
        content = content.replace(f"{stand_in}/".encode(), name + b"/")
    Path("a.zip").write_bytes(content)
    assert {label for _, label in read_rows("a.zip")} == set(labels)


@pytest.mark.parametrize("flags", [{}, {"encoding": "utf-8"}])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_one_stray_byte_is_refused_by_its_line(read, flags, ending):
    content = (CASES / "utf8_one_stray_byte.csv").read_bytes().replace(b"\n", ending)
    with pytest.raises(InputError, match="line 14, is not valid utf-8"):
        read(content, **flags)


@pytest.mark.parametrize("text", ["It\u2019s late", "Посылка не пришла", "Proszę o zwrot", "配送"])
@pytest.mark.parametrize(("before", "after"), [(0, 5), (1, 0), (3000, 3000)])
def test_a_stray_byte_garbles_no_language_wherever_it_is(read, text, before, after):
    line = f"{text},a\n".encode()
    with pytest.raises(InputError, match=f"line {before + 2}, is not valid utf-8"):
        read(b"text,label\n" + line * before + b"I paid \xa320,b\n" + line * after)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("weka.arff", "ARFF"), ("sentences.xml", "XML"), ("dialogflow_agent.zip", "Dialogflow")],
)
def test_a_kind_without_a_reader_is_named_with_what_to_save_it_as(cli, name, kind):
    if name.endswith(".zip"):
        shutil.unpack_archive(CASES / name, "other")
    else:
        shutil.copy(CASES / name, "other")
    for data in (CASES / name, "other"):
        assert re.search(f"{kind}.*as CSV", cli("inspect", data).err)
    assert kind in cli("predict", EXPORT, CASES / name).err


def test_a_folder_of_outlooks_messages_is_named(cli):
    Path("mail/billing").mkdir(parents=True)
    Path("mail/billing/1.msg").write_bytes(b"\xd0\xcf\x11\xe0")
    assert "as .eml files" in cli("inspect", "mail").err


def test_a_year_that_could_be_first_gets_a_question(cli):
    call = ["train", CASES / "year_first.csv", "--output=m", "--time-column=created"]
    assert "--date-order dmy or --date-order ymd" in cli(*call, *tiny.QUICK_FLAGS).err
    assert cli(*call, "--date-order=ymd", *tiny.QUICK_FLAGS).status == 0


FORMS = {"dmy": "%d{0}%m{0}%y", "mdy": "%m{0}%d{0}%y", "ymd": "%y{0}%m{0}%d"}
DAYS = st.lists(st.dates(datetime.date(2001, 1, 1), datetime.date(2040, 1, 1)), min_size=1)


@given(DAYS, st.sampled_from(list(FORMS)), st.sampled_from("-/. "))
def test_short_dates_are_read_correctly_or_asked_about(days, order, mark):
    texts = [day.strftime(FORMS[order].format(mark)) for day in days]
    found = read_dates(texts, order, "here")
    with contextlib.suppress(AmbiguousDates):
        assert read_dates(texts, None, "here") == found
    assert [found[text].date() for text in texts] == days


@pytest.mark.parametrize(
    "written",
    [
        "Tue Mar 04 2025 14:00:00 GMT+0200 (Eastern European Standard Time)",
        "2025-03-04 14:00 UTC+2",
        "2025-03-04 17:30 UTC+5:30",
        "2025-03-04 09:00:00 GMT-03:00",
        "4 Mar 2025 2:00 PM (GMT+2)",
        "2025-03-04 04:00 PST",
        "2025-03-04 13:00 CET",
        "Tue, 4 Mar 2025 04:00:00 -0800 (PST)",
        "25年3月4日 12:00",
    ],
)
def test_a_time_zone_counts(written):
    noon = datetime.datetime(2025, 3, 4, 12, tzinfo=datetime.UTC)
    assert read_dates([written], None, "here")[written] == noon


def test_an_unknown_zone_is_asked_about_only_beside_another():
    texts = ["2025-03-04 10:00 IST", "2025-03-04 11:00 IST"]
    first, second = read_dates(texts, None, "here").values()
    assert second - first == datetime.timedelta(hours=1)
    with pytest.raises(InputError, match="which zone IST is"):
        read_dates([*texts, "2025-03-04 09:00 UTC"], None, "here")
