import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from llmabm import InputError
from llmabm.intervals import estimate, means

pytestmark = pytest.mark.filterwarnings("error")


@given(st.integers(0, 1000), st.integers(2, 40))
def test_raw_values_and_their_replicates_give_students_interval(seed, n):
    values = np.random.default_rng(seed).normal(size=n)
    expected = (values.mean(), *stats.ttest_1samp(values, 0).confidence_interval())
    replicates = means(values, range(n), range(n))
    for found in (
        estimate(list(values)),
        estimate(values, raw=True),
        estimate(replicates),
        estimate((3 * replicates - replicates) / 2),
        estimate(np.array(replicates), raw=False),
    ):
        assert (found.value, found.low, found.high) == pytest.approx(expected)


@pytest.mark.parametrize("kind", [np.array, pd.Series])
def test_an_array_of_raw_values_is_not_taken_for_replicates(kind):
    with pytest.raises(InputError, match="raw=True"):
        estimate(kind([-0.12, -0.6, -0.3, 0.05, -0.28]))


def test_replicates_that_lost_their_mark_still_work_with_a_warning():
    replicates = means([1, 2, 6, 3, 5, 4], "aabcde", "abcde")
    assert type(replicates.sum()) is np.float64
    with pytest.warns(UserWarning, match="taken for replicates"):
        assert estimate(np.mean([replicates, replicates], axis=0)) == estimate(replicates)


@pytest.mark.parametrize("values", [[], [[1, 2], [3, 4]]])
def test_no_numbers_or_a_table_of_them_is_refused(values):
    with pytest.raises(InputError, match="one dimension"):
        estimate(values)
