import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from llmabm import InputError, networks, theory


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


def test_a_few_clusters_are_not_taken_for_many_independent_decisions():
    rng = np.random.default_rng(2)
    sums, seeds = rng.integers(-10, 11, 200), np.arange(200) % 4
    fits = [theory.fit_scores(sums, rng.normal(0, 0.4, 200) + rng.normal(0, 1, 4)[seeds], seeds) for _ in range(200)]
    assert np.mean([fit.bias_ci[0] < 0 < fit.bias_ci[1] for fit in fits]) > 0.91


def test_a_perfect_fit_has_no_interval():
    fit = theory.fit_scores([-2, 0, 2, 4], [-0.3, 0.1, 0.5, 0.9])
    assert (fit.conformity, np.isnan(fit.conformity_ci).all()) == (pytest.approx(0.1), True)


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


def test_onsagers_square_lattice():
    def magnetisation(coupling):
        settings = {"start": 1600, "sequential": True, "replicates": 8, "seed": 0}
        counts = theory.simulate(networks.lattice(1600), 400, conformity=coupling, temperature=1, **settings)
        return np.abs(counts[200:] / 800 - 1).mean()

    assert magnetisation(0.5) == pytest.approx(0.9113, abs=0.004)
    assert magnetisation(0.4407 - 0.04) < 0.3 < 0.75 < magnetisation(0.4407 + 0.02)


def test_binder_cumulants_of_two_lattices_cross_at_onsagers_coupling():
    def cumulant(side, coupling):
        settings = {"start": side**2, "sequential": True, "replicates": 150, "seed": 0}
        m = theory.simulate(networks.lattice(side**2), 500, conformity=coupling, temperature=1, **settings)[200:]
        m = 2 * m / side**2 - 1
        return 1 - np.mean(m**4) / (3 * np.mean(m**2) ** 2)

    assert cumulant(12, 0.4407 - 0.015) < cumulant(6, 0.4407 - 0.015)
    assert cumulant(12, 0.4407 + 0.015) > cumulant(6, 0.4407 + 0.015)


def test_sequential_updates_reach_the_boltzmann_distribution_on_a_weighted_graph():
    edges = [(0, 1, 2.0), (1, 2, 0.5), (0, 2, 1.0), (2, 3, 1.5)]
    graph = nx.Graph()
    graph.add_weighted_edges_from(edges)
    states = list(itertools.product((-1, 1), repeat=4))
    weights = [math.exp(0.3 * sum(w * s[u] * s[v] for u, v, w in edges) + 0.1 * sum(s)) for s in states]
    counts = theory.simulate(
        graph, 30, conformity=0.3, bias=0.2, temperature=1, sequential=True, replicates=50_000, seed=0
    )
    expected = np.bincount([state.count(1) for state in states], weights) / sum(weights)
    assert np.bincount(counts[-1]) / 50_000 == pytest.approx(expected, abs=0.008)


def test_a_million_agents_take_the_step_that_poisson_degrees_predict():
    n = 1_000_000
    ties = networks.random_adjacency(n, 10, seed=0)
    counts = theory.simulate(ties, 1, conformity=0.1, temperature=1, start=700_000, replicates=1, seed=0)
    sums = np.arange(-40, 41)
    assert 2 * counts[1, 0] / n - 1 == pytest.approx(stats.skellam.pmf(sums, 7, 3) @ np.tanh(0.1 * sums), abs=0.004)


@pytest.mark.parametrize(
    ("coupling", "from_order", "from_even"), [(2.74, False, False), (2.75, True, False), (3.02, True, True)]
)
def test_three_state_potts_orders_between_its_two_thresholds(coupling, from_order, from_even):
    shares = np.array([[1, 0, 0], [0.334, 0.333, 0.333]])
    for _ in range(3000):
        shares = theory.potts_mean_field(shares, conformity=coupling / 2, peers=1, temperature=1)
    assert (shares[:, 0] > 0.4).tolist() == [from_order, from_even]
    assert theory.potts_thresholds(3) == pytest.approx((2.7456, 3), abs=1e-4)


@given(st.floats(-1, 1), st.floats(-2, 2), st.floats(-2, 2), st.floats(0.1, 3))
def test_two_options_and_one_dimension_are_the_ising_model(m, conformity, bias, temperature):
    settings = {"conformity": conformity, "peers": 3, "bias": bias, "temperature": temperature}
    expected = math.tanh((3 * conformity * m + bias / 2) / temperature)
    first, second = theory.potts_mean_field([(1 + m) / 2, (1 - m) / 2], **settings)
    assert (first - second, theory.vector_mean_field([m], **settings)[0]) == pytest.approx(
        (expected, expected), abs=1e-9
    )


def test_opinions_on_a_sphere_follow_the_langevin_function_and_order_later():
    assert theory.vector_mean_field([0, 0.6, 0.8], conformity=2, peers=1, temperature=1) == pytest.approx(
        (1 / math.tanh(2) - 1 / 2) * np.array([0, 0.6, 0.8])
    )
    critical = theory.critical_temperature(conformity=1, peers=6, dimensions=3)
    grows = [
        theory.vector_mean_field([0.01, 0, 0], conformity=1, peers=6, temperature=t * critical)[0] > 0.01
        for t in (0.99, 1.01)
    ]
    assert grows == [True, False]


def test_a_mixed_population_averages_its_curves_and_top_p_sharpens_one():
    mixed = theory.mean_field([0.1, 0.5], conformity=1, peers=1, temperature=[0.5, 2], shares=[3, 1])
    assert mixed == pytest.approx([0.75 * math.tanh(2 * m) + 0.25 * math.tanh(m / 2) for m in (0.1, 0.5)])
    assert theory.mean_field([0.5, 1], conformity=1, peers=1, temperature=1, top_p=0.8) == pytest.approx(
        [math.tanh(0.5), 1]
    )


def test_goodness_of_fit_holds_its_level_and_catches_a_curve_that_is_not_ising():
    rng = np.random.default_rng(3)
    samples = [decisions(rng, 1500) for _ in range(200)]
    values = [theory.goodness_of_fit(theory.fit_choices(*sample), *sample).p for sample in samples]
    assert stats.kstest(values, "uniform").pvalue > 0.001
    sums = 2 * rng.integers(0, 11, 3000) - 10
    spins = np.where(rng.random(3000) < np.where(sums > 0, 0.8, 0.2), 1, -1)
    assert theory.goodness_of_fit(theory.fit_choices(sums, spins, 1), sums, spins, 1).p < 1e-6


def test_lock_in_needs_a_stable_side():
    settings = {"temperature": 0.01, "start": 11}
    assert theory.lock_in_chance(11, 4, conformity=1, **settings) == pytest.approx(1)
    assert theory.lock_in_chance(11, 4, conformity=-1, **settings) == pytest.approx(0)
    counts = theory.simulate(nx.complete_graph(10), 5, conformity=0.1, temperature=0.7, replicates=40_000, seed=0)
    simulated = np.mean(((counts[-1] >= 9) & (counts[-2] > 5)) | ((counts[-1] <= 1) & (counts[-2] < 5)))
    assert theory.lock_in_chance(10, 5, conformity=0.1, temperature=0.7) == pytest.approx(simulated, abs=0.008)


@given(st.integers(0, 9), st.integers(1, 40))
def test_peer_lists_are_distinct_and_cover_every_count(peers, most):
    lists = theory.peer_lists(peers, most)
    assert len(set(lists)) == len(lists)
    assert np.bincount([spins.count(1) for spins in lists]).tolist() == [
        min(most, math.comb(peers, k)) for k in range(peers + 1)
    ]


def test_a_table_averages_over_orders_after_the_temperature():
    table = theory.ResponseTable.from_lists([(), (1, 1), (1, -1), (-1, 1), (-1, -1)], [0, 3, 2, -1, -3])
    assert table.exact
    assert table.chances(2, 0).tolist() == [0, 0.5, 1]  # The mean log-odds in the middle is positive.
    with pytest.raises(InputError, match="does not cover 3 peers"):
        table.chances(3, 1)


def test_a_forecast_needs_a_sum_for_each_decision():
    with pytest.raises(InputError, match="1 spins and 2 sums"):
        theory.forecast_lock_in(3, 2, [0, 2], [1])
