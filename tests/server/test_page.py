"""The server's page, in a browser as narrow as a phone."""

import shutil

import pytest
import tiny
from playwright.sync_api import expect
from served import serving

import hf_agn

FORMATS = tiny.ROOT / "tests" / "formats"
MARKUP = '"><img src=x onerror="document.title=1"><script>document.title=1</script>'
WIDTH = 390


@pytest.fixture(scope="module")
def tickets(shared):
    """An export that reads two columns, cleans e-mails, and has markup for one of its labels."""

    def build(folder):
        rows = [
            {"subject": "Help", "body": r["text"], "label": r["label"].replace("billing", MARKUP)}
            for r in tiny.made_up(600, 0)
        ]
        options = {"text_column": ["subject", "body"], "model": "cnn", "clean": "quotes,signatures"}
        hf_agn.train(rows, folder / "saved", settings=tiny.QUICK, **options)
        hf_agn.export(folder / "saved", folder / "export")

    return shared("page-tickets", build) / "export"


@pytest.fixture(scope="module")
def server(tickets):
    with serving(tickets) as running:
        yield running


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": WIDTH, "height": 800})
    errors = []
    page.on("pageerror", errors.append)
    yield page
    assert errors == []
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH


def classify(page, text):
    page.locator("textarea").last.fill(text)
    page.get_by_role("button").click()


def test_labels_and_words_are_text_and_the_answer_stands_out(tickets, server, page):
    text = f"🙂 card invoice charged {MARKUP}"
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(server.url)
    classify(page, text)
    expect(page.locator("#words p").first).to_have_text(text)
    [expected] = hf_agn.load(tickets).predict({"subject": "", "body": text})
    assert page.locator("#given").inner_text() == expected["label"] == MARKUP
    assert page.locator(".given bdi").all_inner_texts() == [MARKUP]
    assert page.locator("#words span").nth(1).inner_text() == "card"
    assert (page.title(), page.locator("img").count()) == ("Try the model", 0)
    assert all(url.startswith(server.url) for url in requests)
    assert page.evaluate("[0.9997, 1, 0.5].map(percent)") == ["over 99.9%", "over 99.9%", "50.0%"]


def test_an_empty_text_and_one_that_fits_no_label(server, page):
    page.goto(server.url)
    classify(page, "zq xv kk wj")
    expect(page.locator("#unfamiliar")).to_be_visible()
    page.get_by_label("subject").fill("Help")
    classify(page, tiny.made_up(1, 0)[0]["text"])
    expect(page.locator("#explanation")).to_be_visible()
    expect(page.locator("#unfamiliar")).to_be_hidden()
    page.get_by_label("subject").fill("")
    classify(page, " \n")
    expect(page.get_by_role("alert")).to_have_text("Type a text first.")
    expect(page.locator("#answer")).to_be_hidden()


def test_the_label_comes_first_and_a_late_reply_is_dropped(server, page):
    held = []
    page.route("**/explain", held.append, times=1)
    page.goto(server.url)
    classify(page, "password login locked")
    expect(page.locator("#given")).to_have_text("login")
    expect(page.get_by_role("status")).to_contain_text("Finding the words")
    long = "parcel courier late " * 20
    classify(page, f"{long}\n\nKind regards,\nAnn")
    expect(page.locator("#unread")).to_contain_text(f"read only {tiny.WINDOW} of its tokens")
    held[0].continue_()
    expect(page.locator("#given")).to_have_text("delivery")
    expect(page.locator("#words i")).to_contain_text("Kind regards")
    expect(page.locator("#words")).to_contain_text(long.strip())
    expect(page.get_by_role("status")).to_be_hidden()


def test_a_wrong_key_a_double_click_and_a_stopped_server(tickets, page):
    with serving(tickets, "--api-key=k") as server:
        page.goto(server.url)
        page.get_by_label("API key").fill("wrong")
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_have_text("That API key is wrong.")
        page.get_by_label("API key").fill("k")
        page.get_by_role("button").dblclick()
        classify(page, "parcel courier late")
        expect(page.locator("#given")).to_have_text("delivery")
        expect(page.locator("textarea")).to_have_count(2)
        server.stop()
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_contain_text("The server does not answer.")


def test_the_page_follows_a_replaced_model_with_several_labels_to_a_row(tickets, page, tmp_path):
    """The folder also goes from the layout of the exports of 0.2.0 to today's."""
    folder = shutil.copytree(FORMATS / "export-v2" / "int8", tmp_path / "live")
    (folder / "expected.json").unlink()
    rows = [row | {"label": [row["label"], "ticket"]} for row in tiny.made_up(300, 0)]
    rows = [{"message": row["text"], "label": row["label"]} for row in rows]
    hf_agn.train(rows, tmp_path / "saved", model="cnn", settings=tiny.QUICK | {"epochs": 6})
    with serving(folder) as server:
        page.goto(server.url)
        classify(page, "parcel courier late")
        expect(page.locator("#explanation")).to_be_visible()
        hf_agn.export(tmp_path / "saved", folder, overwrite=True)
        expect(page.get_by_label("message")).to_have_value("parcel courier late", timeout=30_000)
        expect(page.locator("#answer")).to_be_hidden()
        page.get_by_role("button").click()
        [expected] = hf_agn.load(folder).predict("parcel courier late")
        assert len(expected["labels"]) > 1
        expect(page.locator("#given")).to_have_text(", ".join(expected["labels"]))
        expect(page.locator(".given")).to_have_count(len(expected["labels"]))
    assert not (folder / "model.onnx").exists()
