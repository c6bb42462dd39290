"""Batches of similar lengths."""

from hypothesis import given
from hypothesis import strategies as st

from hf_agn.tokenization.lengths import group_by_length


@given(st.lists(st.integers(0, 60)), st.integers(60, 300), st.integers(0, 40))
def test_each_row_is_in_one_batch_within_the_limits_of_size_and_padding(lengths, size, padding):
    batches = list(group_by_length(lengths, size, padding))
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    for batch in batches:
        own = [lengths[row] for row in batch]
        assert len(own) * max(own) <= min(size, sum(own) + padding)
