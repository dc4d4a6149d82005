import numpy as np
import pytest
from helpers import Fake, agent_rows, debate_scores, finished, outputs
from scipy import stats

from llmabm import theory
from llmabm.batch import claims, run, sweep
from llmabm.batch.mesa_batch_run import GRID, final_states
from llmabm.llm import records
from llmabm.models.debate import Debate


@pytest.mark.parametrize(
    "settings",
    [
        {"conformity": 0.2, "bias": 0.3, "temperature": 1.1},
        {"conformity": -0.25, "bias": 0.2, "temperature": 0.9, "start": 0.8},
        {"conformity": 0.1, "bias": 0.1, "temperature": 1.0, "top_p": 0.7},
    ],
)
@pytest.mark.long
def test_spin_agents_match_the_exact_chain(settings):
    finals = [finished(agents="spin", n=5, rounds=3, seed=seed, **settings).m for seed in range(1500)]
    seen = np.bincount(np.rint((np.array(finals) + 1) * 2.5).astype(int), minlength=6)
    exact = theory.exact_chain(5, 3, **settings | {"start": 4 if "start" in settings else None})[-1]
    assert stats.chisquare(seen, 1500 * exact).pvalue > 0.001


def test_a_sweep_of_spin_agents_recovers_their_parameters(tmp_path):
    vary = {"temperature": [0.8, 1.5]}
    folder = sweep("debate", "out", vary=vary, runs=40, agents="spin", conformity=0.08, bias=-0.2, heterogeneity=0.3)
    (fit,) = folder.summary["values"]["fits"]
    assert fit["lambda_ci"][0] < 0.08 < fit["lambda_ci"][1] < fit["lambda_ci"][0] + 0.02
    assert fit["gamma_ci"][0] < -0.2 < fit["gamma_ci"][1]
    for row in folder.summary["table"]:
        assert row["abs_m"] == pytest.approx(row["ising"], abs=3.5 * row["sem"])
    assert "rule-based" in (tmp_path / "out" / "report.html").read_text()


def test_an_llm_debater_follows_the_formula_on_its_neighbours_last_choices():
    model = finished(llm=Fake(debate_scores), n=4, rounds=3, conformity=0.5, bias=-0.1, seed=1)
    rows = agent_rows(model).set_index(["Step", "AgentID"])
    assert rows.loc[0, "lean"].tolist() == pytest.approx([0.6] * 4)
    asked = [call for call in records.calls(model.session.store) if call["purpose"] == "decide"]
    assert len(asked) == 12
    for call in asked:
        others = rows.loc[call["step"] - 1, "choice"].drop(call["agent"])
        assert sorted(call["messages"][-1]["content"].partition("chose: ")[2].split(", ")) == sorted(others)
        with_peers = call["reply"]["O"] - call["reply"]["I"]
        assert rows.loc[(call["step"], call["agent"]), "lean"] == pytest.approx(0.7 + 0.5 * (with_peers - 0.7) - 0.1)


def test_each_agent_hears_its_peers_in_an_order_of_its_own():
    llm = Fake(debate_scores)
    finished(llm=llm, n=20, rounds=1, start=0.5, seed=0)
    assert len(llm.requests) == 21


def test_an_agent_with_no_neighbours_answers_alone():
    llm = Fake(debate_scores)
    assert agent_rows(finished(llm=llm, rho=0, conformity=3))["lean"].tolist() == pytest.approx([0.7] * 99)
    assert len(llm.requests) == 1


def test_heterogeneity_deals_evenly_spread_temperatures_at_random():
    def dealt(seed):
        return Debate(agents="spin", n=5, temperature=2, heterogeneity=1, seed=seed).agents.get("temperature")

    assert sorted(dealt(0)) == [0, 1, 2, 3, 4]
    assert len({tuple(dealt(seed)) for seed in range(5)}) > 2


def test_start_and_density():
    model = Debate(agents="spin", n=200, start=0.25, rho=0.1, seed=0)
    assert model.m == -0.5
    assert np.mean([len(agent.neighbors) for agent in model.agents]) == pytest.approx(19.9, abs=1.5)


def test_two_hundred_steps_do_not_lengthen_prompts_or_add_work():
    model = finished(llm=Fake(debate_scores), n=5, rounds=200, temperature=3, seed=0)
    calls = [call for call in records.calls(model.session.store) if call["step"] > 0]
    assert len({len(str(call["messages"])) for call in calls}) == 1
    assert set(np.bincount([call["step"] for call in calls])[1:]) == {5}
    assert not model._await_check.made


def test_a_sweep_asks_nothing_twice_and_its_replicates_differ():
    llm = Fake(debate_scores)
    folder = sweep("debate", "out", vary={"temperature": [1, 2], "bias": [0, 1]}, runs=5, llm=llm, n=4)
    assert len(llm.requests) == len(set(llm.requests)) == 2**3 + 1
    assert list(folder.results.columns[:6]) == ["run", "temperature", "bias", "seed", "m", "abs_m"]
    assert folder.agents.query("run < 5").groupby("run")["choice"].sum().nunique() == 5


def test_the_same_seed_and_store_give_the_same_bytes(tmp_path):
    sweep("debate", "first", vary={"temperature": [0.5, 2]}, runs=3, llm=Fake(debate_scores, fixed=True))
    changed = Fake(fixed=True)
    sweep("debate", "second", vary={"temperature": [0.5, 2]}, runs=3, llm=changed)
    assert not changed.requests
    assert outputs(tmp_path / "first") == outputs(tmp_path / "second")


@pytest.mark.parametrize("processes", [1, 2])
@pytest.mark.processes
def test_mesa_batch_run_agrees_with_sweep(server, processes):
    ours = sweep("debate", "out", vary=GRID, n=7, rounds=2, llm=server.spec).results
    theirs = final_states(processes, rounds=2, llm=server.spec)
    assert ours[[*GRID, "m"]].to_numpy().tolist() == theirs.to_numpy().tolist()
    assert ours["m"].nunique() > 3


def test_the_baselines_are_right_for_agents_who_do_ignore_each_other():
    (row,) = sweep("debate", "out", runs=300, llm=Fake(debate_scores), conformity=0, n=5, rounds=1).summary["table"]
    k = np.arange(6)
    expected = stats.binom.pmf(k, 5, 1 / (1 + np.exp(-0.7))) @ np.abs(2 * k - 5) / 5
    assert (row["independent"], row["ising"]) == pytest.approx((expected, expected))
    assert row["abs_m"] == pytest.approx(expected, abs=3.5 * row["sem"])


@pytest.mark.parametrize("design", [{"start": "united"}, {"vary": {"start": [0, 1]}}])
def test_the_gap_between_opposite_starts_is_the_exact_chains_and_opens_the_report(design):
    spin = {"conformity": 0.25, "bias": 0.2, "temperature": 1}
    folder = sweep("debate", "out", runs=200, agents="spin", n=5, rounds=3, **spin, **design)
    high, low = (theory.exact_chain(5, 3, start=k, **spin)[-1] @ np.linspace(-1, 1, 6) for k in (5, 0))
    found = Debate.analyse(folder.as_results(Debate))
    (gap,) = (row["start_gap"] for row in found.values["starts"])
    assert 0 < gap["low"] < high - low < gap["high"]
    assert found.statements[0].startswith("Groups that began at a mean choice of m = 1.00 and -1.00")
    assert found.statements[1].startswith("In the table, m is the final mean choice, from -1 (all choose I) to 1")
    assert found.plots[0].name == "starts"
    for row in folder.summary["table"]:
        assert row["abs_m"] == pytest.approx(row["ising"], abs=3.5 * row["sem"])


@pytest.mark.parametrize(("conformity", "verdict"), [(1, "holds"), (0, "fails")])
def test_the_demos_first_claim_takes_interaction_and_its_second_does_not(cli, conformity, verdict):
    settings = "agents=spin", "bias=1", f"conformity={conformity / 5}"
    changes = [word for setting in settings for word in ("--set", setting)]
    cli("sweep", "debate", "--preset", "demo", "--vary", "temperature=0.2,1.5", *changes, "--out", "out")
    first, second = claims("out")
    assert (first.verdict, second.verdict) == (verdict, "holds")


@pytest.mark.parametrize("settings", [{}, {"start": 0.5, "stubborn": 0.3}, {"start": "united", "memory": True}])
def test_no_gap_is_credited_to_interaction_without_opposite_starts_or_where_agents_remember(settings):
    assert "starts" not in sweep("debate", "out", runs=8, llm=Fake(), n=3, rounds=1, **settings).summary["values"]


def test_a_united_start_is_unanimous_and_the_seed_picks_its_option():
    starts = [Debate(agents="spin", task="potts", start="united", seed=seed).agents.get("choice") for seed in range(3)]
    assert starts == [[option] * 11 for option in "ABC"]


def test_a_group_that_flips_every_round_is_not_called_consensus():
    folder = run("debate", "out", agents="spin", conformity=-1, temperature=0.1, start=1)
    assert folder.model["m"].tolist() == [1, -1] * 4 + [1]
    assert "That is not consensus" in folder.summary["statements"][-1]


@pytest.mark.parametrize(
    ("vary", "settings"),
    [
        ({}, {"n": 1}),
        ({}, {"rounds": 0}),
        ({}, {"temperature": 0, "agents": "spin"}),
        ({"temperature": [0, 1]}, {"heterogeneity": 1, "rho": 0.5}),
        ({"start": [None, 0, 1]}, {}),
        ({"start": ["united", 0.5], "rho": [0.5, 1]}, {}),
        ({"n": [2, 5], "rho": [0, 1]}, {}),
        ({"agents": ["llm", "spin"], "temperature": [0.5, 1]}, {"conformity": 0.2}),
        ({"rounds": [0, 2], "top_p": [0.6, 1]}, {"agents": "spin"}),
        ({"prompts.persona": ["You are $\\bad$.", "=1+1"]}, {}),
    ],
)
def test_odd_settings_still_get_a_report(vary, settings):
    folder = sweep(
        "debate", "out", vary=vary, runs=2, llm=Fake(debate_scores), **{"n": 4} | settings if "n" not in vary else {}
    )
    assert folder.finished
    assert sum(row["runs"] for row in folder.summary["table"]) == len(folder.results)
    assert [row["abs_m"] for row in folder.summary["table"]] == pytest.approx(
        folder.results.groupby(folder.results["run"] // 2)["abs_m"].mean().tolist()
    )


@pytest.mark.parametrize(("floor", "m"), [({}, -1), ({"min_mass": 0.01}, 1)])
def test_scores_under_the_debates_floor_give_way_to_written_replies(floor, m):
    llm = Fake(lambda request: np.log([0.03, 1e-12]), lambda request: "I")
    assert finished(llm=llm, n=3, rounds=1, **floor).m == m
