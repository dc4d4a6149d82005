import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from llmabm import InputError
from llmabm.draws import probabilities
from llmabm.theory import chance_up

scores = st.lists(st.floats(-50, 0), min_size=1, max_size=8)
temperatures = st.floats(0.01, 10)


@given(scores, temperatures)
def test_top_p_of_one_is_the_softmax(values, temperature):
    assert probabilities(values, temperature) == pytest.approx(softmax(np.array(values) / temperature), abs=1e-9)


def test_temperature_zero_shares_among_the_best():
    assert probabilities([-1, -3, -1], 0) == [0.5, 0, 0.5]


def test_top_p_comes_after_temperature():
    values = np.log([0.5, 0.3, 0.2]).tolist()
    assert probabilities(values, 1, 0.6) == pytest.approx([0.625, 0.375, 0])
    assert probabilities(values, 0.5, 0.6) == [1, 0, 0]  # Squared, the first holds 0.25 / 0.38.


@given(scores, temperatures, st.floats(0.01, 1))
def test_the_order_of_options_does_not_matter(values, temperature, top_p):
    forward, backward = probabilities(values, temperature, top_p), probabilities(values[::-1], temperature, top_p)
    assert forward == pytest.approx(backward[::-1], abs=1e-9)
    assert sum(forward) == pytest.approx(1)


@given(st.integers(-80, 80), st.sampled_from([0, 0.3, 1, 4]), st.sampled_from([0.3, 0.77, 0.9, 1]))
def test_agents_and_theory_follow_one_rule(tenths, temperature, top_p):
    lean = tenths / 10
    assert probabilities([lean, 0], temperature, top_p)[0] == pytest.approx(chance_up(lean, temperature, top_p))


@pytest.mark.parametrize(
    "arguments", [([0], -1), ([0], math.nan), ([0], 1, 0), ([0, math.nan], 1), ([-math.inf], 1), ([], 1)]
)
def test_nonsense_is_refused(arguments):
    with pytest.raises(InputError):
        probabilities(*arguments)
