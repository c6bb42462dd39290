"""Validation sets and folds are stratified, and keep copies and groups together."""

from collections import Counter
from itertools import compress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_agn import InputError
from hf_agn.data.identity import text_identity
from hf_agn.data.splits import assign_folds, find_units, validation_rows


def split(rows, share=0.1, seed=0):
    """Split rows of a text, a label and maybe a group into training and validation rows."""
    texts, labels, *groups = zip(*rows, strict=True)
    aside = validation_rows(
        find_units(list(map(text_identity, texts)), *groups), labels, share, seed
    )
    return [list(compress(rows, side)) for side in (~aside, aside)]


def test_a_file_sorted_by_label_is_split_in_proportion_and_at_random():
    sizes = {"a": 200, "b": 50, "c": 1}
    rows = [(f"{label} {n}", label) for label, size in sizes.items() for n in range(size)]
    _, validation = split(rows)
    assert Counter(label for _, label in validation) == {"a": 20, "b": 5}
    assert validation == split(rows)[1] != split(rows, seed=1)[1]


@given(
    st.lists(st.tuples(st.sampled_from("abcdefAB"), st.sampled_from("xyz")), max_size=30),
    st.floats(0.05, 0.9),
    st.integers(0, 9),
)
def test_no_row_is_lost_no_text_is_shared_and_every_label_trains(rows, share, seed):
    rows += [(f"filler {n}", "common") for n in range(5)]
    train, validation = split(rows, share, seed)
    assert sorted(train + validation) == sorted(rows)
    assert not {text.lower() for text, _ in train} & {text.lower() for text, _ in validation}
    assert {label for _, label in train} == {label for _, label in rows}


def test_rows_that_cannot_be_split_are_explained():
    with pytest.raises(InputError, match="give validation="):
        split([("same", "a"), ("same", "a"), ("other", "b")])


def test_folds_have_the_same_mix_of_labels_and_keep_copies_together():
    rows = [
        (f"{label} {n}", label) for label, size in {"a": 40, "b": 8}.items() for n in range(size)
    ]
    texts, labels = zip(*rows, *rows[:9], strict=True)
    folds = assign_folds(find_units(list(map(text_identity, texts))), labels, 4).tolist()
    assert folds[48:] == folds[:9]
    mix = Counter(zip(folds[:48], labels, strict=False))
    assert mix == {(fold, label): n for fold in range(4) for label, n in (("a", 10), ("b", 2))}


@given(
    st.lists(
        st.tuples(
            st.sampled_from("abcdefgh"),
            st.lists(st.sampled_from("xyz"), max_size=2),
            st.integers(0, 9),
        ),
        max_size=20,
    ),
    st.integers(0, 9),
)
def test_groups_and_copies_stay_on_one_side_and_each_of_several_labels_trains(rows, seed):
    rows += [(f"filler {n}", ["common"], 100 + n) for n in range(25)]
    train, validation = split(rows, 0.3, seed)
    assert not {row[0] for row in train} & {row[0] for row in validation}
    assert {row[2] for row in train} & {row[2] for row in validation} <= {0}
    assert {name for row in train for name in row[1]} == {name for row in rows for name in row[1]}


def test_a_text_that_every_group_has_does_not_make_one_group_of_them_all(caplog):
    caplog.set_level("INFO")
    rows = [(text, "ab"[n % 2], n) for n in range(1, 21) for text in ("thanks", f"ticket {n}")]
    train, validation = split(rows)
    assert len(validation) == 4
    assert not {row[2] for row in train} & {row[2] for row in validation}
    assert "link most of the groups" in caplog.text


def test_a_huge_group_stays_in_training():
    rows = [(f"ticket {n}", "a", 1 if n < 80 else n) for n in range(100)]
    assert all(len(split(rows, seed=seed)[1]) == 2 for seed in range(30))


@given(st.integers(1000, 10**9), st.sampled_from(["{} #{}", "[{1}] {0}", "{} ({})"]))
def test_a_ticket_number_makes_no_new_text_and_hides_no_short_code(ticket, form):
    assert text_identity(form.format("2 times error 502", ticket)) == text_identity(
        "2 times error 502"
    )
    assert text_identity(form.format("error 502", ticket)) != text_identity(
        form.format("error 404", ticket)
    )
