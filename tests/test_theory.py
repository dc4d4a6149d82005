import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmabm import InputError, theory


def test_the_authors_worked_example():
    m, path = 0.04, []
    for _ in range(3):
        m = theory.mean_field(m, conformity=0.15, peers=10, bias=0.08, temperature=0.35)
        path.append(round(float(m), 3))
    assert path == [0.278, 0.863, 0.999]


def test_order_sets_in_at_the_critical_temperature():
    critical = theory.critical_temperature(conformity=0.1, peers=10)
    above = theory.fixed_points(conformity=0.1, peers=10, temperature=1.001 * critical)
    below = theory.fixed_points(conformity=0.1, peers=10, temperature=0.999 * critical)
    assert above == [(pytest.approx(0, abs=1e-9), True)]
    assert [point.stable for point in below] == [True, False, True]
    assert below[-1].m == pytest.approx(math.sqrt(3 * 0.001), rel=0.01)  # Landau's square-root law.


def test_known_fixed_points():
    assert theory.fixed_points(conformity=2, peers=1, temperature=1)[-1].m == pytest.approx(0.957504, abs=1e-6)
    assert theory.fixed_points(conformity=-2, peers=1, temperature=1) == [(pytest.approx(0), False)]
    assert [point.m for point in theory.fixed_points(conformity=9, peers=9, temperature=0.01)] == pytest.approx(
        [-1, 0, 1]
    )


@given(st.floats(-3, 3), st.floats(-2, 2), st.floats(0.2, 3), st.floats(-1, 1))
def test_the_map_goes_to_a_listed_fixed_point(conformity, bias, temperature, m):
    settings = {"conformity": conformity, "peers": 1, "bias": bias, "temperature": temperature}
    points = theory.fixed_points(**settings)
    for point in points:
        assert theory.mean_field(point.m, **settings) == pytest.approx(point.m, abs=1e-9)
    for _ in range(2000 if conformity > 0 else 0):
        m = math.tanh((conformity * m + bias / 2) / temperature)
    assert conformity <= 0 or min(abs(point.m - m) for point in points) < 0.05


def by_enumeration(hears, temperatures, rounds, conformity, bias):
    """The distribution of the count of +1, from all 2^n states."""
    n = len(hears)
    states = list(itertools.product((-1, 1), repeat=n))

    def chances(sums):
        up = [1 / (1 + math.exp(-(2 * conformity * s + bias) / t)) for s, t in zip(sums, temperatures, strict=True)]
        return [math.prod(p if spin > 0 else 1 - p for p, spin in zip(up, state, strict=True)) for state in states]

    step = np.array([chances([sum(state[j] for j in heard) for heard in hears]) for state in states])
    final = chances([0] * n) @ np.linalg.matrix_power(step, rounds)
    return np.bincount([state.count(1) for state in states], final)


@given(st.integers(1, 4), st.integers(0, 3), st.floats(-1, 1), st.floats(-1, 1), st.floats(0.2, 2))
def test_the_chain_equals_an_enumeration_of_all_states(n, rounds, conformity, bias, temperature):
    everyone_else = [[j for j in range(n) if j != i] for i in range(n)]
    expected = by_enumeration(everyone_else, [temperature] * n, rounds, conformity, bias)
    chain = theory.exact_chain(n, rounds, conformity=conformity, bias=bias, temperature=temperature)
    assert chain[-1] == pytest.approx(expected, abs=1e-12)


def test_a_large_chain_follows_the_mean_field():
    n, m = 1000, 0.2
    chain = theory.exact_chain(n, 3, conformity=1.5 / n, bias=0.1, temperature=1, start=600)
    for _ in range(3):
        m = theory.mean_field(m, conformity=1.5 / n, peers=n - 1, bias=0.1, temperature=1)
    assert chain[-1] @ np.linspace(-1, 1, n + 1) == pytest.approx(m, abs=0.01)


@pytest.mark.parametrize("temperature", [0, 1e-3, 0.0283])
def test_a_cold_chain_is_still_a_distribution(temperature):
    assert theory.exact_chain(11, 4, conformity=1, temperature=temperature).sum(axis=1) == pytest.approx(1)


def test_simulation_matches_enumeration_on_a_directed_graph_with_mixed_temperatures():
    graph = nx.DiGraph([(0, 1), (0, 2), (0, 3), (1, 2), (3, 0), (2, 2)])
    temperatures = [2.0, 0.4, 1.0, 0.7]
    expected = by_enumeration([[3], [0], [0, 1], [0]], temperatures, 3, 0.4, 0.3)
    counts = theory.simulate(graph, 3, conformity=0.4, bias=0.3, temperature=temperatures, replicates=100_000, seed=0)
    assert np.bincount(counts[-1]) / 100_000 == pytest.approx(expected, abs=0.006)


def decisions(rng, size):
    sums, temperatures = 2 * rng.integers(0, 11, size) - 10, rng.choice([0.6, 1.5], size)
    up = rng.random(size) < 1 / (1 + np.exp(-(2 * 0.08 * sums - 0.3) / temperatures))
    return sums, np.where(up, 1, -1), temperatures


def test_the_fit_recovers_known_parameters_and_its_intervals_cover():
    rng = np.random.default_rng(0)
    fits = [theory.fit_choices(*decisions(rng, 1000)) for _ in range(300)]
    assert np.mean([fit.conformity for fit in fits]) == pytest.approx(0.08, abs=0.002)
    assert np.mean([fit.bias for fit in fits]) == pytest.approx(-0.3, abs=0.015)
    assert 0.91 < np.mean([fit.conformity_ci[0] < 0.08 < fit.conformity_ci[1] for fit in fits]) < 0.985
    assert 0.91 < np.mean([fit.bias_ci[0] < -0.3 < fit.bias_ci[1] for fit in fits]) < 0.985


def test_repeating_decisions_within_clusters_does_not_narrow_the_interval():
    once = decisions(np.random.default_rng(1), 2000)
    labels = np.arange(2000) % 50
    plain = theory.fit_choices(*once, labels)
    repeated = theory.fit_choices(*(np.tile(column, 9) for column in once), np.tile(labels, 9))
    assert repeated.conformity_ci == pytest.approx(plain.conformity_ci, abs=1e-4)


def test_the_fit_to_scores_recovers_a_line_from_clustered_noise():
    rng = np.random.default_rng(2)
    sums, seeds = rng.integers(-10, 11, 400), np.arange(400) % 20
    fits = [
        theory.fit_scores(sums, 2 * 0.07 * sums + 0.2 + rng.normal(0, 0.4, 400) + rng.normal(0, 0.3, 20)[seeds], seeds)
        for _ in range(300)
    ]
    assert np.mean([fit.conformity for fit in fits]) == pytest.approx(0.07, abs=0.0005)
    assert 0.91 < np.mean([fit.conformity_ci[0] < 0.07 < fit.conformity_ci[1] for fit in fits]) < 0.985
    assert 0.91 < np.mean([fit.bias_ci[0] < 0.2 < fit.bias_ci[1] for fit in fits]) < 0.985


@pytest.mark.parametrize(
    ("sums", "spins"),
    [([], []), ([1, 2], [1, 1]), ([-2, -1, 1, 2], [-1, -1, 1, 1]), ([-2, 0, 0, 2], [1, 1, -1, -1]), ([3, 3], [1, -1])],
)
def test_choices_that_cannot_identify_the_parameters_give_no_number(sums, spins):
    assert theory.fit_choices(sums, spins, 1.0) is None


def test_bad_input_is_named():
    with pytest.raises(InputError, match="Spins"):
        theory.fit_choices([1, 2], [0, 1], 1)
    with pytest.raises(InputError, match="missing"):
        theory.fit_scores([1, 2, 3], [0, math.nan, 1])
    with pytest.raises(InputError, match="start"):
        theory.exact_chain(3, 1, conformity=1, temperature=1, start=4)
