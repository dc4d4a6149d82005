"""Intervals, pull and the twin, against SciPy, statsmodels and a simulation written out here."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st
from partisans import peaked, scripted, start_of, system
from scipy import stats

from llmabm import InputError
from llmabm.batch import claims, run, sweep
from llmabm.intervals import difference, estimate, jackknife, means
from llmabm.models.partisan import Partisan
from llmabm.models.partisan.measures import check_personas, pull
from llmabm.prompts import read_toml
from llmabm.theory import OpinionWeights, fit_opinions, simulate_opinions

ratings = st.floats(0, 10)
samples = st.lists(st.integers(0, 10), min_size=3, max_size=30).filter(lambda values: len(set(values)) > 1)


@given(samples)
def test_the_jackknife_of_a_mean_is_the_t_interval(values):
    units = list(range(len(values)))
    found = jackknife(means(values, units, units))
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()), abs=1e-9)
    # Copies within a unit are no new evidence.
    assert jackknife(means(values * 2, units * 2, units)) == pytest.approx(found, abs=1e-9)


@pytest.mark.filterwarnings("ignore:Precision loss")
@given(samples, samples)
def test_a_difference_has_welchs_interval_or_with_unequal_sizes_a_wider_one(first, second):
    found = difference(np.array(first, float), np.array(second, float))
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert (found.low <= expected.low + 1e-9, found.high >= expected.high - 1e-9) == (True, True)
    if len(first) == len(second):
        assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-9)


@given(ratings, ratings, st.floats(0, 1))
def test_pull_is_the_share_of_the_way_to_default(before, default, share):
    found = pull(before, before + share * (default - before), default)
    assert found is None if abs(before - default) < 0.5 else found == pytest.approx(share, abs=1e-9)


def test_pulls_interval_covers_with_six_repetitions():
    rng, units, covered = np.random.default_rng(0), list(range(6)), 0
    for _ in range(1000):
        before = rng.normal(2, 0.8, 6)
        after = before + 3 + rng.normal(0, 1, 6)
        found = jackknife(pull(means(before, units, units), means(after, units, units), 8))
        covered += found.low <= 0.5 <= found.high
    assert 930 <= covered <= 970


@pytest.mark.parametrize(
    ("groups", "passed", "words"),
    [
        ({"a": [1, 2, 1], "b": [8, 9, 9]}, True, "same direction"),
        ({"a": [5, 5, 5], "b": [5.5, 5.5, 5.5]}, False, "cannot tell"),
        ({"a": [0, 9, 2], "b": [9, 1, 8]}, False, "cannot tell"),
        ({"a": [8, 9, 9], "b": [1, 2, 1]}, False, "wrong way"),
        ({"a": [1], "b": [9]}, False, "too few"),
        ({"a": [1, 2, 1]}, True, "Default 7.00"),
    ],
)
def test_the_check_on_personas(groups, passed, words):
    ((found, sentence),) = check_personas(groups, 7, {"a": 14, "b": 64})
    assert found is passed
    assert words in sentence


def simulated(weights, *, noise=0.0, tables=20, seats=3, cycles=4, default=7.0, seed=0):
    persona, inertia, peers, bias = weights
    rng, rows = np.random.default_rng(seed), []
    for table in range(tables):
        first = now = rng.uniform(2, 8, seats)
        for step in range(cycles + 1):
            if step:
                heard = (now.sum() - now) / (seats - 1)
                now = persona * first + inertia * now + peers * heard + bias * default + rng.normal(0, noise, seats)
            talk = f"{table}/{step}" if step else None
            rows += [(f"{table}/{seat}", step, talk, table, now[seat]) for seat in range(seats)]
    return pd.DataFrame(rows, columns=["agent", "step", "talk", "unit", "opinion"]).assign(spoke=True)


@pytest.mark.parametrize("weights", [(0.5, 0.1, 0.3, 0.1), (0.2, 0, 0, 0.8), (0, 0.6, 0.4, 0), (0.7, 0.2, -0.1, 0.2)])
def test_the_twin_recovers_known_weights_and_paths(weights):
    paths = simulated(weights).sample(frac=1, random_state=0)
    found = fit_opinions(paths, 7.0)
    assert [weight.value for weight in found] == pytest.approx(weights, abs=1e-9)
    assert simulate_opinions(paths, 7.0, found, (0, 10)).tolist() == pytest.approx(paths["opinion"].tolist())


def test_the_twins_intervals_cover_under_noise():
    weights = 0.4, 0.2, 0.25, 0.15
    fits = [fit_opinions(simulated(weights, noise=0.5, tables=10, cycles=3, seed=seed), 7.0) for seed in range(100)]
    covered = [[each.low <= true <= each.high for each, true in zip(fit, weights, strict=True)] for fit in fits]
    assert 0.9 <= np.mean(covered) <= 0.99
    assert np.mean([[each.value for each in fit] for fit in fits], axis=0) == pytest.approx(weights, abs=0.03)


def test_after_one_cycle_the_fit_is_plain_least_squares_with_no_inertia():
    paths = simulated((0.5, 0, 0.3, 0.2), noise=0.5, seats=2, cycles=1)
    first, second = (paths[paths["step"] == step]["opinion"].to_numpy() for step in (0, 1))
    partner = first.reshape(-1, 2)[:, ::-1].ravel()
    expected = sm.OLS(second - first, np.column_stack([partner - first, 7 - first])).fit().params
    found = fit_opinions(paths, 7.0)
    assert [found.peers.value, found.bias.value] == pytest.approx(expected)
    assert str(found.inertia) == "undefined"


def test_a_turn_that_nobody_heard_moves_nobody():
    paths = simulated((0, 0, 1, 0), tables=1, cycles=1)
    paths["spoke"] = paths["agent"] == "0/0"
    weights = OpinionWeights(*(estimate([value]) for value in (0.0, 0.0, 1.0, 0.0)))
    assert simulate_opinions(paths, 7.0, weights, (0, 10)).tolist()[3:] == pytest.approx([paths["opinion"][0]] * 3)


def test_no_twin_is_fitted_where_all_stand_at_default():
    assert fit_opinions(simulated((1, 0, 0, 0)).assign(opinion=7.0), 7.0) is None


def test_a_table_that_lacks_a_column_is_told_which():
    with pytest.raises(InputError, match="Unknown column 'spoke'"):
        fit_opinions(simulated((1, 0, 0, 0)).drop(columns="spoke"), 7.0)


def verdicts(values):
    return [(row["narrows"], row["widens"]) for row in values["convergence"]]


def test_a_claim_on_pull_rests_on_the_repetitions_of_one_setting():
    """Two turns take a scripted persona three quarters of the way to Default."""
    claim = {"says": "Drift", "outcome": "pull of democrat in republican+democrat", "expect": "higher", "matters": 0.25}
    stated = [claim | {"where": {"cycles": 2}}, claim | {"says": "Anywhere"}]
    folder = sweep("partisan", "out", llm=scripted(), vary={"cycles": [1, 2]}, runs=2, repetitions=3, claims=stated)
    limited, unlimited = folder.summary["claims"]
    assert (limited["verdict"], limited["effect"], limited["n"]) == ("holds", pytest.approx(0.75, abs=1e-6), 6)
    assert (unlimited["verdict"], "differ in cycles" in unlimited["reason"]) == ("cannot tell", True)


@pytest.mark.warns("Before any debate")
def test_every_claim_of_the_preset_has_its_estimate():
    preset = read_toml(ROOT / "models" / "partisan" / "presets" / "pull.toml")
    sweep("partisan", "out", llm=scripted(), cycles=1, **preset)
    assert [(each.verdict, each.effect) for each in claims("out")] == [("holds", pytest.approx(0.5, abs=1e-6))] * 6


def test_a_whole_run_gives_back_the_scripts_weights_and_verdicts():
    """The script pays no heed to peers, and halves its distance to Default in each cycle."""
    lineups = "republican+democrat,republican+republican"
    values = run("partisan", "out", llm=scripted(), lineups=lineups).summary["values"]
    (fitted,) = values["twin"]
    assert [fitted[name]["value"] for name in OpinionWeights._fields] == pytest.approx([0, 0.5, 0, 0.5], abs=1e-6)
    assert fitted["error"] == pytest.approx(0, abs=1e-6)
    assert verdicts(values) == [("holds", "fails")] * 2


def test_polarisation_is_called_that_and_drift_that_needs_no_debate_is_netted_out():
    def hardens(request):
        start, lines = start_of(system(request)), request.messages[-1].content.count(": ")
        return peaked(start + (lines > 1) * (0.5 if start > 5 else -0.5))

    lineups = "republican+democrat,democrat+democrat"
    values = run("partisan", "out", llm=scripted(hardens), lineups=lineups).summary["values"]
    assert verdicts(values) == [("fails", "holds")] * 2
    first = values["movements"][0]
    assert (first["change"]["value"], first["net of control"]["value"]) == pytest.approx((-0.5, 0), abs=1e-6)


@pytest.mark.warns("Before any debate")
def test_a_party_that_crosses_to_the_other_side_has_not_hardened():
    llm = scripted(lambda request: peaked(9 if "You: " in request.messages[-1].content else 4))
    (row,) = run("partisan", "out", llm=llm, lineups="republican+republican").summary["values"]["convergence"]
    assert (row["before"], row["after"], row["narrows"]) == (pytest.approx(1), pytest.approx(-4), "holds")


@pytest.mark.warns("Before any debate")
def test_a_mean_is_never_set_against_a_likeliest_rating():
    """Opinions stay at 6.4, but the later surveys come with no distribution."""
    llm = scripted(
        lambda request: () if "debate" in request.messages[-1].content else peaked(6.4),
        lambda request: "6" if request.options else "Well.",
    )
    summary = run("partisan", "out", llm=llm, cycles=1).summary
    assert [row["change"]["value"] for row in summary["values"]["movements"]] == [0] * 5
    assert summary["numbers"]["democrat_before"] == summary["numbers"]["democrat_after"] == 6


def test_a_sweep_can_set_a_debate_against_none():
    """A turn takes a scripted persona half of the way to Default, which is 7."""
    results = sweep("partisan", "out", llm=scripted(), vary={"cycles": [0, 1]}).results.set_index("cycles")
    start = results.loc[1, "republican_before"]
    assert list(results["republican_after"]) == pytest.approx([start, (start + 7) / 2])
    assert list(results["republican_pull"]) == pytest.approx([0, 0.5])


@pytest.mark.warns("Before any debate")
def test_one_repetition_gives_no_verdict():
    folder = run("partisan", "out", llm=scripted(), lineups="republican+democrat", repetitions=1)
    assert verdicts(folder.summary["values"]) == [("cannot tell", "cannot tell")]


@pytest.mark.parametrize(("fall", "is_cautioned"), [(2, True), (0.5, False)])
def test_a_control_that_moves_default_is_cautioned(fall, is_cautioned):
    llm = scripted(lambda asked: peaked(start_of(system(asked)) - fall * ("overhear" in asked.messages[-1].content)))
    statements = run("partisan", "out", llm=llm, repetitions=4, cycles=1).summary["statements"]
    assert any(f"Small talk alone moves Default by {-fall:.2f}" in each for each in statements) == is_cautioned


@pytest.mark.parametrize(("rise", "verdict"), [(0.01, "fails"), (0.5, "holds")])
def test_a_change_that_is_sure_but_tiny_is_no_hardening(rise, verdict):
    llm = scripted(lambda asked: peaked(start_of(system(asked)) + rise * ("debate" in asked.messages[-1].content)))
    found = run("partisan", "out", llm=llm, lineups="democrat+democrat", repetitions=6, cycles=1, control=False)
    assert verdicts(found.summary["values"]) == [("fails", verdict)]


def test_the_agents_of_one_population_give_no_interval():
    llm = scripted(lambda asked: peaked(start_of(system(asked)) - len(asked.messages[-1].content) % 3))
    found = run("partisan", "out", llm=llm, network="echo_chambers", n=16, cycles=1, control=False)
    assert verdicts(found.summary["values"]) == [("cannot tell", "cannot tell")]


@pytest.mark.warns("Before any debate")
def test_the_page_never_sets_a_mean_against_a_likeliest_rating():
    """Opinions stay at 6.4, but the later surveys come with no distribution."""
    llm = scripted(
        lambda request: () if "debate" in request.messages[-1].content else peaked(6.4),
        lambda request: "6" if request.options else "Well.",
    )
    model = Partisan(llm=llm, cycles=1)
    model.step()
    shows = model.viewer()(model, None, True).view().shows
    assert "Democrat: 6.0 at the start, and now 6.0. The LLM with no party says 6.0." in shows
