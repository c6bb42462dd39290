"""Mail, as messages, mailboxes and folders of them: a row for each message."""

import csv
import gzip
import mailbox
import shutil
from email.message import EmailMessage
from pathlib import Path

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from written import read_rows

import hf_agn
from hf_agn import InputError
from hf_agn.data.columns import ColumnRequest, choose_texts
from hf_agn.data.sources import find_splits, open_texts
from hf_agn.task import Columns

pytestmark = pytest.mark.usefixtures("in_empty_folder")

CASES = Path(__file__).with_name("cases")
EXPORT = tiny.ROOT / "tests" / "formats" / "export-v2" / "int8"
INBOX = ["Help\nMy card was charged twice for order 0.", "Help\nThe parcel for order 1 never came."]
ENVELOPE = b"From ann@example.com Mon Mar  3 09:12:00 2025\n"


def message(subject, body=None, html=None, **content):
    mail = EmailMessage()
    mail["From"] = "Ann <ann@example.com>"
    mail["Subject"] = subject
    mail["Date"] = "Mon, 03 Mar 2025 09:12:00 -0800"
    if body is not None:
        mail.set_content(body, **content)
    if html is not None:
        (mail.set_content if body is None else mail.add_alternative)(html, subtype="html")
    return mail


def mbox(*messages):
    return b"".join(ENVELOPE + bytes(mail) + b"\n" for mail in messages)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(bytes(content))


def texts_of(data, **asked):
    request = ColumnRequest(**asked)
    table = open_texts(data, request)
    columns = choose_texts(table, request)
    return [columns.read(table, record) for record in table.records]


def test_folders_of_messages_give_the_subject_and_the_decoded_body():
    assert hf_agn.inspect(CASES / "eml_folders")["labels"] == {"billing": 3, "delivery": 3}
    first = read_rows(CASES / "eml_folders")[0]
    assert first == ("Question 0\nI was charged twice for my March order", "billing")


def test_a_mailbox_gets_an_answer_for_each_message(cli):
    expected = hf_agn.load(EXPORT).predict(INBOX)
    content = (CASES / "inbox.mbox").read_bytes()
    assert cli("predict", EXPORT, CASES / "inbox.mbox", "--json").json_lines() == expected
    assert cli("predict", EXPORT, "-", "--json", stdin=content).json_lines() == expected

    hf_agn.predict_file(EXPORT, CASES / "inbox.mbox", output="out.csv")
    with open("out.csv", newline="") as file:
        rows = [(row["text"], row["from"], row["predicted_label"]) for row in csv.DictReader(file)]
    answers = zip(INBOX, expected, strict=True)
    assert rows == [(text, "ann@example.com", found["label"]) for text, found in answers]


def test_a_piped_message_gets_one_answer(cli):
    outcome = cli("predict", EXPORT, "-", "--json", stdin=bytes(message("Help", "one\ntwo")))
    assert outcome.json_lines() == hf_agn.load(EXPORT).predict(["Help\none\ntwo"])


SAVED_AS = {
    "crlf.mbox": lambda content: content.replace(b"\n", b"\r\n"),
    "cr.mbox": lambda content: content.replace(b"\n", b"\r"),
    "marked.mbox": lambda content: content.decode().encode("utf-8-sig"),
    "wide.mbox": lambda content: content.decode().encode("utf-16"),
    "blank-first.MBOX": lambda content: b"\n" + content.rstrip(),
    "packed.mbox.gz": gzip.compress,
    "Inbox": bytes,
    "archive.txt": bytes,
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_mailbox_reads_alike_however_it_is_saved(name):
    write({name: SAVED_AS[name]((CASES / "inbox.mbox").read_bytes())})
    assert texts_of(name) == INBOX


def with_attachments():
    mail = message("Help", "Before the picture")
    mail.add_attachment(b"\x89PNG", "image", "png", disposition="inline")
    mail.add_attachment("After it", disposition="inline")
    mail.add_attachment("a log", filename="log.txt")
    mail.add_attachment(message("Forwarded", "It broke"))
    return mail


TYPED = b"Content-Type: text/%b\n\n"
BODIES = {
    "base64": (message("Rückgabe 配送", "Größe", cte="base64"), "Rückgabe 配送\nGröße"),
    "iso-2022-jp": (message("a", "配送が遅い", charset="iso-2022-jp"), "a\n配送が遅い"),
    "html alone": (message("a", html="<style>p{}</style><p>b &amp; c</p><p>d"), "a\nb & c\nd"),
    "both": (message("a", "plain", "<p>marked</p>"), "a\nplain"),
    "empty plain": (message("a", " ", "<p>marked</p>"), "a\nmarked"),
    "no body": (message("a"), "a"),
    "no subject": (b"From: <<broken\n\nb\n", "b"),
    "attachments": (
        with_attachments(),
        "Help\nBefore the picture\n\nAfter it\n\nForwarded\nIt broke",
    ),
    "undeclared": ("Subject: Größe\n\nschön\n".encode(), "Größe\nschön"),
    "unknown charset": ("Content-Type: text/plain; charset=x-y\n\nschön".encode(), "schön"),
    "windows as latin-1": (
        "Subject: Größe\nContent-Type: text/plain; charset=ISO-8859-1\n\n€5".encode("cp1252"),
        "Größe\n€5",
    ),
    "folded": (
        b"Subject: =?utf-8?q?R=C3=BCck?=\r\n =?utf-8?q?gabe?=\r\n\r\nb\r\nc",
        "Rückgabe\nb\nc",
    ),
    "a stray byte": (TYPED % b"plain; charset=utf-8" + "Größe".encode() + b"\xa3", "Größe\ufffd"),
    "not ASCII": (TYPED % b"plain; charset=us-ascii" + "Größe".encode(), "Größe"),
    "a superset": (TYPED % b"plain; charset=GB2312" + "朱镕基".encode("gbk"), "朱镕基"),
    "a subject in a superset": (b"Subject: =?ISO-8859-1?Q?It=92s_=805?=\n\nb", "It’s €5\nb"),
    "flowed": (
        TYPED % b"plain; format=flowed" + b"a \nb \nc\n> d \n> e\n-- \nf",
        "a b c\n> d \n> e\n-- \nf",
    ),
    "flowed in a word": (TYPED % b"plain; format=flowed; DelSp=Yes" + b"ne \nver  \nb", "never b"),
    "enriched": (TYPED % b"enriched" + b"It broke", "It broke"),
    "a space after base64": (b"Content-Transfer-Encoding: BASE64 \n\nSXQgYnJva2U=", "It broke"),
    "a stub": (message("a", "See HTML", "<p>" + "word " * 9), "a\n" + " ".join(["word"] * 9)),
    "no boundary": (b"Subject: a\nContent-Type: multipart/mixed; boundary=x\n\nb\n", "a\nb"),
}


@pytest.mark.parametrize("kind", BODIES)
def test_the_text_is_what_a_mail_program_shows(kind):
    content, text = BODIES[kind]
    write({"one.eml": content, "two.mbox": mbox(content, content)})
    assert texts_of("one.eml") == [text]
    assert texts_of("two.mbox") == [text, text]


def test_a_line_that_starts_with_from_starts_no_message():
    body = "One\n\nFrom what I see\nNote: it broke\n\n>From here"
    write({"a.mbox": mbox(f"Subject: a\n\n{body}\n".encode())})
    assert texts_of("a.mbox") == ["a\n" + body.replace(">From", "From")]


@pytest.mark.parametrize("envelope", [b"From \n", b"From - Mon Mar 3 9:12 2025\n"])
def test_a_sparse_envelope_starts_a_message(envelope):
    write({"a.mbox": envelope + b"Subject: a\n\nb\n\n" + envelope + b"Subject: c\n\nd\n"})
    assert texts_of("a.mbox") == ["a\nb", "c\nd"]


def test_one_line_that_looks_like_a_header_makes_no_mail():
    write({"texts.txt": b"Received: a broken vase\nWhere is it?\n"})
    assert texts_of("texts.txt") == ["Received: a broken vase", "Where is it?"]


LINES = st.lists(
    st.sampled_from(["From me", "From: x", "é 中", "", "=41", "--", "a" * 99]), max_size=6
)


@given(
    st.lists(LINES, min_size=1, max_size=3), st.sampled_from(["8bit", "base64", "quoted-printable"])
)
def test_what_the_standard_library_stores_reads_back(bodies, transfer):
    bodies = ["\n".join(["Hello", *lines, "Bye"]) for lines in bodies]
    Path("a.mbox").unlink(missing_ok=True)
    box = mailbox.mbox("a.mbox")
    for body in bodies:
        box.add(message("Größe", body, cte=transfer))
    box.close()
    assert texts_of("a.mbox") == [f"Größe\n{body}" for body in bodies]


BILL = message("Bill", "Too high")
LATE = message("Late", "Not here")
LAYOUTS = {
    "messages": {"billing/001.eml": BILL, "dev/002.EML": LATE},
    "by month": {"mail/billing/2025/03/1.eml": BILL, "mail/dev/2025/04/1.eml": LATE},
    "ids as extensions": {"billing/0001.7c5a": mbox(BILL), "dev/0002.9f1e": LATE},
    "with a text": {"billing/1.eml": BILL, "dev/1.txt": b"Late\nNot here\n"},
    "mailboxes": {"Takeout/Mail/billing.mbox": mbox(BILL), "Takeout/Mail/dev.mbox": mbox(LATE)},
    "mailboxes in folders": {"billing/2025.mbox": mbox(BILL), "dev/2025.mbox": mbox(LATE)},
    "Thunderbird": {
        "Inbox": b"",
        "Inbox.sbd/billing": mbox(BILL),
        "Inbox.sbd/billing.msf": b"index",
        "Inbox.sbd/dev": mbox(LATE),
    },
    "Apple Mail": {
        "billing.mbox/mbox": mbox(BILL),
        "billing.mbox/table_of_contents": b"\0",
        "dev.mbox/1.emlx": b"%d\n%b<plist/>" % (len(bytes(LATE)), bytes(LATE)),
    },
    "Maildir": {"billing/cur/1.host": BILL, "billing/new/.keep": b"", "dev/cur/.keep": b""}
    | {"dev/new/2.host": LATE, "dev/tmp/3.host": b"half"},
    "splits": {"train/billing/1.eml": BILL, "train/dev.mbox": mbox(LATE), "test/dev/1.eml": LATE},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folder_or_a_mailbox_names_the_label_zipped_or_not(layout, caplog):
    write({f"folder/{name}": content for name, content in LAYOUTS[layout].items()})
    shutil.make_archive("packed", "zip", "folder")
    for data in ("folder", "packed.zip"):
        assert read_rows(data) == [("Bill\nToo high", "billing"), ("Late\nNot here", "dev")]
        assert len(find_splits(data)) == 1 + (layout == "splits")
    assert "left out" not in caplog.text


def test_no_label_is_made_of_a_sender_or_of_a_maildirs_own_folders():
    write(
        {f"{folder}/{n}.eml": BILL for folder in ("flat", "box/cur", "box/new") for n in range(3)}
    )
    assert hf_agn.inspect("flat")["labels"] == hf_agn.inspect("box")["labels"] == {}


def test_a_model_of_other_columns_still_reads_the_body():
    for columns in [("subject", "description"), ("subject", "body"), ("message",)]:
        assert texts_of(CASES / "inbox.mbox", usual=Columns(columns)) == INBOX


def test_a_model_trains_on_mail_by_its_date(cli):
    for number, row in enumerate(tiny.made_up(60, 0)):
        mail = message("Help", row["text"])
        mail.replace_header("Date", f"Mon, 03 Mar 2025 09:{number:02}:00 PST")
        write({f"mail/{row['label']}/{number}.eml": mail})
    outcome = cli("train", "mail", "--output=m", "--time-column=date", *tiny.QUICK_FLAGS)
    assert outcome.status == 0, outcome.err
    assert hf_agn.predict_file("m", CASES / "inbox.mbox") == hf_agn.load("m").predict(INBOX)


def test_what_is_no_mail_or_too_large_is_named(monkeypatch):
    write({"a.mbox": BILL, "b.mbox": b"", "c.eml": message("a", "b " * 1000)})
    monkeypatch.setenv("HF_AGN_MAX_MAIL_MB", "0.001")
    for name, cause in {"a.mbox": "not a mailbox", "b.mbox": "is empty", "c.eml": "limit"}.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            texts_of(name)
