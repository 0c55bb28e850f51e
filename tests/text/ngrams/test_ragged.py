import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tellapart.text.ngrams.ragged import distinct
from tests.text.ngrams.plain import quick


@quick
@given(st.lists(st.sampled_from([0, 1, 7, 2**40, 2**59, 2**60 - 1, 2**62])))
def test_distinct_is_numpys_unique_for_values_of_any_size(values):
    values = np.array(values, np.int64)
    for ours, expected in zip(
        distinct(values), np.unique(values, return_inverse=True), strict=True
    ):
        assert ours.tolist() == expected.tolist()
