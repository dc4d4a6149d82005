"""The response table, the phase diagram and the audit."""

import itertools
import math
import os
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import SMOL, Fake, agent_rows, debate_scores, finished, outputs
from scipy import stats

from llmabm import InputError, theory
from llmabm.batch import open_run, replay, run, sweep
from llmabm.llm import Session
from llmabm.models.debate.exact import PhaseDiagram, table_of

SMALL = {"temperature_grid": [0.3, 1], "bias_grid": [-0.4, 0]}


def spin_like(request):
    """An exact Ising agent with lambda 0.1 and gamma 0.2, which a contrarian persona turns round."""
    heard = request.messages[-1].content.partition("chose: ")[2]
    first, second = request.options
    sign = -1 if "disagree" in request.messages[0].content else 1
    lean = sign * 0.2 * (heard.count(first) - heard.count(second)) + 0.2
    return [-math.log1p(math.exp(-lean)), -math.log1p(math.exp(lean))]


def chi_square(counts, chances):
    """With outcomes that expect under 5 pooled."""
    seen, expected = np.bincount(counts, minlength=len(chances)), len(counts) * chances
    rare = expected < 5
    cells = [np.append(values[~rare], values[rare].sum()) if rare.any() else values for values in (seen, expected)]
    return stats.chisquare(*cells).pvalue


def test_the_diagram_of_an_ising_llm_is_the_ising_diagram():
    llm = Fake(spin_like)
    folder = run("phase", "out", llm=llm, n=6, **SMALL)
    assert len(llm.requests) == 2**5 + 1
    for row in folder.summary["table"]:
        chain = theory.exact_chain(6, 8, conformity=0.1, bias=0.2 + row["bias"], temperature=row["temperature"])
        assert (row["abs_m"], row["ising"], row["se"]) == pytest.approx(
            (*[chain[-1] @ abs(np.linspace(-1, 1, 7))] * 2, 0)
        )
    assert outputs(replay("out", "again").path) == outputs(folder.path)


def test_sampled_lists_come_with_error_bars_that_hold_the_exact_value():
    exact, sampled = (
        run("phase", str(lists), llm=Fake(debate_scores), lists=lists, **SMALL).summary["table"] for lists in (252, 12)
    )
    for truth, estimate in zip(exact, sampled, strict=True):
        assert estimate["abs_m"] == pytest.approx(truth["abs_m"], abs=3 * estimate["se"] + 1e-9)
    assert 0.001 < max(row["se"] for row in sampled) < 0.05


@pytest.mark.long
def test_the_table_drives_a_simulation_that_matches_agents_on_a_network():
    graph, settings = nx.barabasi_albert_graph(8, 2, seed=0), {"conformity": 1.5, "heterogeneity": 0.5, "rounds": 3}
    folder = run(
        "phase", "out", llm=Fake(debate_scores), network=graph, temperature_grid=[1], bias_grid=[-0.3], **settings
    )
    table = table_of(folder.agents)
    counts = theory.simulate(
        graph, 3, conformity=1.5, bias=-0.3, temperature=1, table=table, replicates=100_000, seed=0
    )
    ends = [
        finished(llm=Fake(debate_scores), network=graph, conformity=1.5, bias=-0.3, rounds=3, seed=seed).m
        for seed in range(500)
    ]
    assert chi_square(np.rint(4 * (np.array(ends) + 1)).astype(int), np.bincount(counts[-1]) / 100_000) > 0.001
    assert 0 < folder.summary["table"][0]["se"] < 0.01


@pytest.mark.parametrize(
    "settings",
    [
        *[{name: True} for name in ("memory", "confidence", "reasons")],
        *[
            {"stubborn": 0.2},
            {"rewire": 0.5},
            {"redraw": True},
            {"models": ["hf:a"]},
            {"task": "potts"},
            {"task": "judge"},
        ],
        {"network": nx.Graph([(0, 1, {"weight": 2})])},
    ],
)
def test_settings_that_no_table_describes_are_refused(settings):
    with pytest.raises(InputError, match=r"A phase diagram (needs one fixed|cannot describe)"):
        PhaseDiagram(llm=Fake(), **settings)


def test_independent_counts_are_binomial_for_a_large_group_too():
    for n in 7, 4000:
        assert theory.independent_counts([0.3] * n) == pytest.approx(stats.binom.pmf(range(n + 1), n, 0.3), abs=1e-9)


def test_an_llm_with_no_log_probabilities_is_refused():
    with pytest.raises(InputError, match="log-probabilities"):
        PhaseDiagram(llm=Fake(lambda request: []))


def test_the_audit_finds_what_was_planted():
    summary = run("audit", "out", llm=Fake(spin_like), n=7, sizes=[3]).summary
    values, group = summary["values"], summary["values"]["group"]
    assert (group["lambda"], group["gamma"], values["variance"]["line"]) == pytest.approx((0.1, 0.2, 1))
    assert values["position_weights"] == pytest.approx([0.4] * 6)
    at_threshold = theory.lock_in_chance(7, 8, conformity=0.1, bias=0.2, temperature=group["lock_in_below"], start=3)
    assert at_threshold == pytest.approx(0.5, abs=0.001)
    assert values["best_intervention"] == "the contrarian prompt"


@pytest.mark.long
def test_the_audit_sees_a_position_effect_and_an_llm_that_never_locks_in():
    first_counts_more = run("audit", "a", llm=Fake(debate_scores), n=6, sizes=[]).summary["values"]
    assert first_counts_more["position_weights"] == pytest.approx([1, 0.4, 0.4, 0.4, 0.4])
    assert first_counts_more["variance"]["order"] > 0.05
    assert "never likelier than not" in run("audit", "b", llm=Fake(), sizes=[]).summary["statements"][2]


@pytest.mark.long
def test_a_sweep_of_audits_labels_each_with_its_setting():
    summary = sweep("audit", "out", vary={"n": [6, 7]}, llm=Fake(spin_like), sizes=[], rounds=2).summary
    assert [(row["n"], len(row["value"])) for row in summary["values"]["position_weights"]] == [(6, 5), (7, 6)]
    assert summary["statements"][0].startswith("n=6: Bias")


def test_the_audit_command(server, cli):
    result = cli("audit", "--llm", server.spec, "--set", "n=6", "--set", "sizes=[3]", "--out", "out")
    assert result.status == 0
    assert open_run("out").summary["values"]["group"]["lambda"] == pytest.approx(0.15)
    assert "did not score both options: letters_ab, letters_xy." in result.out  # This server knows only O and I.
    assert cli("audit", "--llm", server.spec, "--max-calls", 3).status == 3
    assert cli("audit", "--set", "n=2").status == 2


def ups_by_round(models):
    return np.rint([(np.array(model.datacollector.model_vars["m"]) + 1) * 3.5 for model in models]).astype(int)


@pytest.fixture
def real():
    """Seven real agents. LLMABM_TEST_MODEL names another model to try."""
    return {"llm": f"hf:{os.environ.get('LLMABM_TEST_MODEL', SMOL)}", "session": Session(), "n": 7, "start": 3 / 7}


@pytest.mark.local
def test_real_agents_match_their_exact_distribution(real):
    table = table_of(PhaseDiagram(**real).datacollector.get_agent_vars_dataframe())
    counts = ups_by_round(finished(seed=seed, temperature=0.55, bias=-0.1, **real) for seed in range(1200))
    exact = theory.exact_chain(7, 8, conformity=1, bias=-0.1, temperature=0.55, start=3, table=table)
    p = chi_square(counts[:, -1], exact[-1])
    print(f"goodness of fit: p = {p:.3f}")
    assert table.exact
    assert p > 0.001


@pytest.mark.local
def test_the_forecast_is_calibrated_on_held_out_runs_of_real_agents(real):
    """At each temperature, learn from two rounds of 200 runs, and forecast 200 others from their second round."""
    seeds, forecast, happened = itertools.count(), [], []
    for temperature in 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.9, 1.2:
        early = [finished(seed=next(seeds), temperature=temperature, rounds=2, **real) for _ in range(200)]
        seen = pd.concat(map(agent_rows, early)).query("Step > 0")
        chances = theory.forecast_lock_in(7, 6, seen["peer_sum"], np.where(seen["choice"] == "O", 1, -1)).chance
        held_out = ups_by_round(finished(seed=next(seeds), temperature=temperature, **real) for _ in range(200))
        forecast += list(chances[held_out[:, 2]])
        happened += [(last == 7 and before > 3) or (last == 0 and before < 4) for before, last in held_out[:, -2:]]
    outcomes = pd.DataFrame({"forecast": forecast, "happened": happened})
    bins = outcomes.groupby(outcomes["forecast"].rank(method="first").sub(1) // 320).mean()
    brier = np.mean((outcomes["forecast"] - outcomes["happened"]) ** 2)
    print(bins.round(2).T, f"\nBrier score {brier:.3f}, against {np.var(happened):.3f} for the base rate")
    assert bins["forecast"].tolist() == pytest.approx(bins["happened"].tolist(), abs=0.1)
    assert brier < np.var(happened)


@pytest.mark.parametrize(
    ("sizes", "cause"), [("1", "2 to 101 agents, not 1"), ("[3,200]", "not 200"), ("3,many", "'many'.* integer")]
)
def test_a_wrong_size_is_named(cli, sizes, cause):
    assert re.search(cause, cli("audit", "--set", f"sizes={sizes}", "--dry-run").err)
