"""The report and the explanations, in a real browser."""

import random
import re
import shutil

import pytest
import tiny
from scipy.stats import binomtest, bootstrap
from sklearn.metrics import f1_score

import hf_agn
from hf_agn.evaluation.reporting.intervals import intervals

MARKUP = '"><img src=x onerror="document.title=1"><script>document.title=1</script> {{ 7*7 }}'
LABELS = [MARKUP, *(f"a_rather_long_name_for_intent_number_{n}" for n in range(76))]


def test_a_report_on_77_labels_is_readable_and_keeps_markup_as_text(cli, visit, tmp_path):
    rows = [
        {"text": f"key{n} any{k}", "label": name} for n, name in enumerate(LABELS) for k in range(4)
    ]
    settings = tiny.QUICK | {"epochs": 1}
    hf_agn.train(tiny.dataset(rows), tmp_path / "m", model="cnn", settings=settings)
    rows += [{"text": f"key1 key1 {MARKUP}", "label": MARKUP}] * 3
    tiny.dataset(rows).to_json(tmp_path / "test.jsonl")
    report = tmp_path / "report.html"

    [metrics] = cli(
        "evaluate", tmp_path / "m", tmp_path / "test.jsonl", "--report", report, "--json"
    ).json_lines()

    page = visit(report)
    assert metrics == hf_agn.evaluate(tmp_path / "m", tmp_path / "test.jsonl")
    assert f"{metrics['accuracy']:.1%}" in page.inner_text(".cards")
    assert page.locator("#labels tbody tr").count() == 77
    assert (
        "key7"
        in page.locator("#labels tr", has=page.get_by_text(LABELS[7], exact=True)).inner_text()
    )
    assert page.locator("#pairs tbody td").all_inner_texts()[:3] == [MARKUP, LABELS[1], "3"]
    assert f"key1 key1 {MARKUP}" in page.locator("#mistakes .text").all_inner_texts()
    assert page.locator("#matrix td").count() == 77 * 77
    assert page.eval_on_selector("#matrix .scroll", "box => box.scrollWidth <= box.clientWidth")
    assert page.locator("#matrix td").first.bounding_box()["width"] >= 9
    assert min(page.locator(f"#{plot} circle").count() for plot in ("calibration", "coverage"))


def test_a_report_on_several_labels_opens(visit, tmp_path):
    model = tiny.ROOT / "tests" / "formats" / "v2" / "adasent-multi-label"
    predictor = hf_agn.load(model)
    rows = tiny.rows_for(predictor, [*list(predictor.task.labels), "unheard of"])
    hf_agn.evaluate(model, rows, report=tmp_path / "report.html")
    assert "Micro F1" in visit(tmp_path / "report.html").inner_text(".cards")


@pytest.mark.parametrize("name", ["cnn", "adasent"])
def test_an_explanation_shows_the_text_and_the_models_figure(cli, visit, trained, tmp_path, name):
    text = f"my card\nwas charged {MARKUP}"
    assert (
        cli(
            "explain", trained(name), "--text", text, "--text", "", "--html", tmp_path / "e.html"
        ).status
        == 0
    )
    page = visit(tmp_path / "e.html")
    assert page.locator(".text").all_inner_texts() == [text, ""]
    if name == "cnn":
        above, below = (row.bounding_box() for row in page.locator(".attention tr").all())
        assert (above["x"], above["y"] < below["y"]) == (below["x"], True)
    else:
        assert page.locator(".pyramid .weights").count() == 23 + 22 + 21


def test_a_page_never_replaces_a_data_file(cli, trained, tmp_path):
    data = shutil.copy(tiny.EXAMPLE, tmp_path / "rows.csv")
    assert cli("evaluate", trained(), data, "--report", data).status == 2
    assert data.read_bytes() == tiny.EXAMPLE.read_bytes()


def test_the_intervals_agree_with_scipys():
    chance = random.Random(0)
    truth = [chance.randrange(3) for _ in range(200)]
    answers = [label if chance.random() < 0.7 else 0 for label in truth]
    predictions = tiny.predictions("abc", answers, truth)
    found = intervals(predictions)
    wilson = binomtest(int(predictions.correct.sum()), 200).proportion_ci(method="wilson")
    assert found["accuracy"] == pytest.approx(tuple(wilson), abs=1e-6)
    options = {"paired": True, "method": "percentile", "n_resamples": 500, "random_state": 0}
    drawn = bootstrap((truth, answers), lambda t, a: f1_score(t, a, average="macro"), **options)
    assert found["macro_f1"] == pytest.approx(tuple(drawn.confidence_interval), abs=0.015)


def test_a_report_reads_well_on_a_phone_and_leads_to_every_mistake(router, visit, tmp_path):
    rows = [row | {"text": f"please {row['text']}"} for row in tiny.made_up(200, 5)]
    for row in rows[:15]:
        row["label"] = "login" if row["label"] != "login" else "billing"
    rows[20]["label"] = ""
    tiny.dataset(rows).to_csv(tmp_path / "april.csv", index=False)
    metrics = hf_agn.evaluate(
        router, tmp_path / "april.csv", none_label="", report=tmp_path / "report.html"
    )
    page = visit(tmp_path / "report.html")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    hidden = "all => all.map(table => table.scrollWidth - table.clientWidth)"
    assert page.eval_on_selector_all(".scroll:has(.lined)", hidden) == [0, 0]
    wrong = round((1 - metrics["accuracy"]) * 200)
    assert f"10 of {wrong} mistakes" in page.inner_text("#mistakes")
    assert "hf-agn predict" in page.inner_text("#mistakes")
    for case in page.locator(".case").all():
        line = int(re.match(r"Line (\d+)", case.inner_text())[1])
        assert case.locator(".text").inner_text() == rows[line - 2]["text"]
    sections = page.eval_on_selector_all("section", "all => all.map(section => section.id)")
    assert sections.index("pairs") < sections.index("matrix") < sections.index("calibration")
    assert all("(none)" in page.inner_text(f"#{name}") for name in ("pairs", "matrix", "labels"))
    assert "100.0%" not in page.inner_text("#mistakes")
    telling = " ".join(page.locator("#labels td:last-child").all_inner_texts()).replace(",", "")
    assert "parcel" in telling
    assert {"please", "my", "the"}.isdisjoint(telling.split())


def test_explaining_another_label_says_what_the_answer_was(cli, router, visit, tmp_path):
    flags = ["--text=parcel courier late", "--label=login", "--html", tmp_path / "e.html"]
    assert "The likeliest label is delivery" in cli("explain", router, *flags).out
    assert "The likeliest label is delivery" in visit(tmp_path / "e.html").inner_text("section")
