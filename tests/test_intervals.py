import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from llmabm import InputError
from llmabm.intervals import difference, estimate, independent_shares, jackknife, means, paired_shares, share_difference

pytestmark = pytest.mark.filterwarnings("error")


@given(st.integers(0, 1000), st.integers(2, 40))
def test_raw_values_and_their_replicates_give_students_interval(seed, n):
    values = np.random.default_rng(seed).normal(size=n)
    expected = (values.mean(), *stats.ttest_1samp(values, 0).confidence_interval())
    replicates = means(values, range(n), range(n))
    for found in estimate(list(values)), jackknife(replicates), jackknife(np.mean([replicates] * 2, axis=0)):
        assert (found.value, found.low, found.high) == pytest.approx(expected)


@pytest.mark.parametrize("array", [np.array([1.0, 2, 6]), pd.Series([1, 2, 6]), means([1, 2, 6], "abc", "abc")])
def test_estimate_never_guesses_what_an_array_holds(array):
    with pytest.raises(InputError, match=r"list\(values\).*jackknife"):
        estimate(array)


@pytest.mark.parametrize("values", [[], [[1, 2], [3, 4]]])
def test_no_numbers_or_a_table_of_them_is_refused(values):
    with pytest.raises(InputError, match="one dimension"):
        estimate(values)


@pytest.mark.parametrize(("n", "sign"), [(2, 0), (5, 0), (6, 1), (20, 1)])
def test_values_that_agree_have_no_interval_and_the_sign_tests_verdict(n, sign):
    found = estimate([0.1] * n)
    assert (str(found), found.sign) == ("0.10", sign)
    assert sign == (stats.binomtest(n, n).pvalue < 0.05)


@pytest.mark.parametrize(("n", "sign"), [(2, 0), (3, 0), (4, 1)])
def test_two_samples_with_no_spread_have_no_interval_and_fishers_verdict(n, sign):
    found = difference(np.full(n, 7.0), np.full(n, 2.0))
    assert (str(found), found.sign) == ("5.00", sign)
    assert sign == (stats.fisher_exact([[n, 0], [0, n]]).pvalue < 0.05)


def test_a_subgroups_interval_has_its_own_degrees_of_freedom():
    replicates = means([1, 2, 6], range(3), range(100))
    found = jackknife(replicates, units=3)
    assert (found.high - found.value) / found.se == pytest.approx(stats.t.ppf(0.975, 2))


def test_the_interval_of_two_shares_covers_and_agrees_with_fishers_test():
    n, m = 4, 9
    found = {(x, y): independent_shares(x, n, y, m) for x in range(n + 1) for y in range(m + 1)}
    for (x, y), (gap, p) in found.items():
        tails = (stats.fisher_exact([[x, n - x], [y, m - y]], side).pvalue for side in ("less", "greater"))
        assert (p, bool(gap.sign)) == (pytest.approx(min(1, 2 * min(tails))), p < 0.05)
    for one, other in itertools.product([0.02, 0.3, 0.5, 0.9], repeat=2):
        chances = np.outer(stats.binom.pmf(range(n + 1), n, one), stats.binom.pmf(range(m + 1), m, other))
        assert sum(chances[key] for key, (gap, _) in found.items() if gap.low <= one - other <= gap.high) >= 0.95


def test_the_interval_of_paired_shares_covers_and_agrees_with_mcnemars_test():
    n = 9
    found = {(up, down): paired_shares(up, down, n) for up in range(n + 1) for down in range(n + 1 - up)}
    for (up, down), (gap, p) in found.items():
        assert (p, bool(gap.sign)) == (
            pytest.approx(stats.binomtest(up, up + down).pvalue if up + down else 1),
            p < 0.05,
        )
    for gain, loss in [(0.02, 0.01), (0.3, 0.05), (0.45, 0.45), (0.9, 0.05), (0.1, 0.6)]:
        covering = [(*key, n - sum(key)) for key, (gap, _) in found.items() if gap.low <= gain - loss <= gap.high]
        assert stats.multinomial.pmf(covering, n, [gain, loss, 1 - gain - loss]).sum() >= 0.95


def test_shares_take_each_units_answer_and_nothing_else():
    assert share_difference([1, 1, 0, 1], [0, 1, 1, 0], paired=True) == paired_shares(2, 1, 4)[0]
    assert share_difference([True, True, False], [0, 1]) == independent_shares(2, 3, 1, 2)[0]
    with pytest.raises(InputError, match="1 or 0"):
        share_difference([0.5, 1], [0, 1])
