from collections import Counter

import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st

from hf_agn import InputError
from hf_agn.preparation.splits import assign_folds, split_off_validation
from hf_agn.tables.labelled import text_identity


def split(rows, share=0.1, seed=0):
    dataset = Dataset.from_list([{"text": text, "label": label} for text, label in rows])
    parts = split_off_validation(dataset, share, seed)
    return [[(row["text"], row["label"]) for row in part] for part in parts]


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
    with pytest.raises(InputError, match="--validation"):
        split([("same", "a"), ("same", "a"), ("other", "b")])


def test_folds_have_the_same_mix_of_labels_and_keep_copies_together():
    rows = [
        (f"{label} {n}", label) for label, size in {"a": 40, "b": 8}.items() for n in range(size)
    ]
    texts, labels = zip(*rows, *rows[:9], strict=True)
    folds = assign_folds(list(map(text_identity, texts)), labels, 4).tolist()
    assert folds[48:] == folds[:9]
    mix = Counter(zip(folds[:48], labels, strict=False))
    assert mix == {(fold, label): n for fold in range(4) for label, n in (("a", 10), ("b", 2))}
