"""Batches of similar lengths."""

from hypothesis import given
from hypothesis import strategies as st

from hf_agn.tokenization.lengths import group_by_length, share_tokens


@given(st.lists(st.integers(0, 60)), st.integers(60, 300), st.integers(0, 40))
def test_each_row_is_in_one_batch_within_the_limits_of_size_and_padding(lengths, size, padding):
    batches = list(group_by_length(lengths, size, padding))
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    for batch in batches:
        own = [lengths[row] for row in batch]
        assert len(own) * max(own) <= min(size, sum(own) + padding)


@given(st.lists(st.integers(0, 200)), st.integers(100, 300), st.integers(1, 4))
def test_shared_tokens_leave_no_row_out_and_bound_the_padding(lengths, tokens, threads):
    batches = list(share_tokens(lengths, tokens, threads))
    rows = [row for batch in batches for row in batch]
    assert rows == sorted(range(len(lengths)), key=lengths.__getitem__)
    assert all(len(batch) * lengths[batch[-1]] <= 2 * tokens for batch in batches)


def test_two_threads_get_half_of_the_tokens_each():
    assert list(share_tokens([30, 5, 10, 15, 20, 20], 256, 2)) == [[1, 2, 3, 4], [5, 0]]
