import json

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from transformers import pipeline

import hf_agn
from hf_agn.training.distill.augmenting import Augmenter

QUICK = {"augmented_rows": 300, "epochs": 3, "vnet_steps": 20, "narrowed_size": 8}
FLAGS = [f"--set={key}={value}" for key, value in QUICK.items()]


def test_a_student_follows_its_teacher_and_not_the_labels(cli, trained, tmp_path):
    lines = [json.dumps(row | {"label": tiny.LABELS[0]}) for row in tiny.ROWS[:4]]
    (tmp_path / "few.jsonl").write_text("\n".join(lines))
    (tmp_path / "inbox.txt").write_text("\n".join(["", *tiny.TEXTS]))
    options = "--unlabelled", tmp_path / "inbox.txt", "--output", tmp_path / "student", "--json"

    outcome = cli("distill", trained(), tmp_path / "few.jsonl", *options, *FLAGS)

    [result] = outcome.json_lines()
    assert "4 of the unlabelled texts" in outcome.err
    assert result["training"]["rows"] == len(tiny.TEXTS) - result["validation"]["rows"] + 300
    assert result["teacher"]["validation"]["rows"] == result["validation"]["rows"]
    student = pipeline("text-classification", model=str(tmp_path / "student"))
    answers = zip(student(tiny.TEXTS), hf_agn.load(trained()).predict(tiny.TEXTS), strict=True)
    assert sum(a["label"] == b["label"] for a, b in answers) > 0.8 * len(tiny.TEXTS)
    assert student.model.config.embedding_size == 8
    assert "distilled from cnn" in (tmp_path / "student" / "README.md").read_text()


def test_a_copy_never_sees_the_counts_of_the_row_it_was_made_from(trained, tmp_path, on_training):
    """No two rows share a word, and none is a plain word that could be put into another's copy."""
    rows = [
        {"text": f"w{n}a w{n}b w{n}c", "label": tiny.LABELS[n % len(tiny.LABELS)]}
        for n in range(60)
    ]
    seen = []
    on_training(
        on_train_begin=lambda train_dataloader, **_: seen.append(train_dataloader.dataset[:])
    )
    settings = QUICK | {"word_vectors": "random", "keep_rare_terms": True, "max_steps": 1}

    hf_agn.distill(trained(), tiny.dataset(rows), tmp_path / "s", settings=settings)

    assert len(seen[0]["term_evidence"]) > 300
    assert not any(map(any, seen[0]["term_evidence"]))


def test_an_encoder_as_a_student_gets_the_head_start_that_its_recipe_records(
    trained, encoder, tmp_path, on_training
):
    muted = []
    on_training(
        on_train_begin=lambda model, **_: muted.append(not model.agn.gate.statistical.weight.any())
    )
    for head_start in (True, False):
        settings = {"augmented_rows": 0, "max_steps": 1, "vnet_steps": 20, "head_start": head_start}
        output = tmp_path / str(head_start)
        hf_agn.distill(trained(), tiny.EXAMPLE, output, student=encoder("bert"), settings=settings)
    assert muted == [True, False]


@pytest.mark.parametrize("name", ["adasent-multi-label", "cnn-pairs"])
def test_the_student_has_its_teachers_task(name, tmp_path):
    folder = tiny.ROOT / "tests" / "formats" / "v2" / name
    teacher = hf_agn.load(folder)
    hf_agn.distill(folder, tiny.rows_for(teacher), tmp_path / "s", settings=QUICK)
    student = hf_agn.load(tmp_path / "s")
    for part in ("labels", "multi_label", "has_pairs"):
        assert getattr(student.task, part) == getattr(teacher.task, part)


def test_a_label_that_the_teacher_lacks_is_refused(trained, tmp_path):
    rows = [*tiny.ROWS, {"text": "hello", "label": "greeting"}]
    with pytest.raises(hf_agn.InputError, match="does not have these labels: greeting"):
        hf_agn.distill(trained(), tiny.dataset(rows), tmp_path / "s")


@given(st.lists(st.text(max_size=30), min_size=1, max_size=5), st.integers(0, 9))
def test_copies_of_any_texts_follow_from_the_seed(texts, seed):
    first, second = (
        list(Augmenter(["new"], seed).copies(texts, [0] * len(texts), 12)) for _ in "ab"
    )
    assert first == second
    assert {row for row, _ in first} == set(range(len(texts)))
