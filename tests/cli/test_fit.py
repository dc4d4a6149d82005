import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import shared

from llmabm import theory
from llmabm.batch import run, sweep


def simulated(hears, runs, steps, conformity=0.12, bias=-0.3, temperature=0.9):
    """Traces made without llmabm. ``hears[i, j]`` is the weight of j for i."""
    rng, rows = np.random.default_rng(0), []
    for run_id in range(runs):
        spins = rng.choice([-1, 1], len(hears))
        for step in range(steps):
            rows += [(f"r{run_id}", step, f"a{i}", "yes" if spin > 0 else "no") for i, spin in enumerate(spins)]
            chance = 1 / (1 + np.exp(-(2 * conformity * hears @ spins + bias) / temperature))
            spins = np.where(rng.random(len(hears)) < chance, 1, -1)
    return pd.DataFrame(rows, columns=["run", "step", "agent", "choice"])


@pytest.fixture
def fit(cli):
    def call(*arguments):
        result = cli("fit", *arguments, "--json")
        assert result.status == 0, result.err
        return json.loads(result.out)

    return call


def assert_recovers(result, conformity, bias):
    for name, truth in ("conformity", conformity), ("bias", bias):
        low, high = result[f"{name}_ci"]
        assert result[name] == pytest.approx(truth, abs=0.85 * (high - low))  # 3.3 standard errors
        assert high - low < abs(truth)


def test_traces_in_any_order_and_dialect_give_the_parameters_that_made_them(fit):
    traces = simulated(1 - np.eye(7), 100, 8)
    traces.to_csv("clean.csv", index=False)
    clean = fit("clean.csv", "--temperature", 0.9, "--positive", "yes")
    assert_recovers(clean, 0.12, -0.3)
    assert (clean["n"], clean["goodness_of_fit"]["p"] > 0.001) == (4900, True)

    untidy = traces.sample(frac=1, random_state=0).rename(columns={"step": " Round", "agent": "Agent ID"})
    untidy.to_csv("untidy.csv", index=False, sep=";", encoding="utf-16")
    traces.to_json("traces.jsonl", orient="records", lines=True)
    for name in "untidy.csv", "traces.jsonl":
        flipped = fit(name, "--temperature", 0.9, "--positive", "no")
        assert (flipped["conformity"], -flipped["bias"]) == pytest.approx((clean["conformity"], clean["bias"]))


def test_traces_on_directed_weighted_edges(fit, tmp_path):
    hears = 2.0 * np.roll(np.eye(6), 1, axis=1) + 0.5 * np.roll(np.eye(6), 2, axis=1)
    simulated(hears, 200, 8).to_csv("traces.csv", index=False)
    ties = "".join(f"a{j},a{i},{hears[i, j]}\n" for i, j in zip(*hears.nonzero(), strict=True))
    (tmp_path / "edges.csv").write_text(f"source,target,weight\n{ties}")
    result = fit("traces.csv", "--temperature", 0.9, "--positive", "yes", "--edges", "edges.csv", "--directed")
    assert_recovers(result, 0.12, -0.3)
    assert result["lock_in"] is None


def test_a_missing_answer_is_neither_a_choice_nor_heard(fit):
    traces = simulated(1 - np.eye(5), 30, 5)
    gone = traces.index % 7 == 0
    traces.assign(choice=traces["choice"].mask(gone)).to_csv("blank.csv", index=False)
    traces[~gone].to_csv("absent.csv", index=False)
    blank, absent = (fit(name, "--temperature", 1, "--positive", "yes") for name in ("blank.csv", "absent.csv"))
    assert (blank["conformity"], blank["n"]) == (absent["conformity"], absent["n"])


@pytest.mark.long
def test_a_folder_brings_its_own_network_and_temperatures(fit):
    settings = {"agents": "spin", "conformity": 0.2, "bias": 0.3, "rho": 0.4, "heterogeneity": 0.5, "n": 20}
    sweep("debate", "out", vary={"temperature": [1, 2]}, runs=30, **settings)
    assert_recovers(fit("out", "--positive", "O"), 0.2, 0.3)
    assert_recovers(fit("out", "--positive", "I", "--where", "temperature=1"), 0.2, -0.3)
    run("debate", "one", agents="spin", conformity=0.05, network=nx.complete_graph(9), rounds=30)
    alike = [fit(source, "--positive", "O", "--temperature", 1)["conformity"] for source in ("one", "one/agents.csv")]
    assert alike[0] == pytest.approx(alike[1])


@pytest.mark.parametrize("start", [1, 0.8])
def test_unanimous_or_separated_traces_give_no_number_but_still_a_forecast(fit, start):
    sweep("debate", "out", runs=20, agents="spin", temperature=0.01, start=start)
    result = fit("out/agents.csv", "--temperature", 0.01, "--positive", "O")
    assert (result["identifiable"], result["conformity"], result["bias_ci"]) == (False, None, None)
    assert result["lock_in"]["probability"] > 0.9


def test_the_forecast_from_the_first_rounds_is_close_to_the_exact_chance(fit):
    traces = simulated(1 - np.eye(7), 4000, 4, conformity=0.22, bias=0)
    traces.to_csv("traces.csv", index=False)
    result = fit("traces.csv", "--temperature", 0.9, "--positive", "yes", "--first", 2, "--horizon", 6)
    ups = (traces.query("step == 2").set_index("run")["choice"] == "yes").groupby("run").sum()
    exact = [theory.lock_in_chance(7, 6, conformity=0.22, temperature=0.9, start=k) for k in range(8)]
    assert result["n"] == 4000 * 2 * 7
    assert result["lock_in"]["by_run"] == pytest.approx({name: exact[k] for name, k in ups.items()}, abs=0.04)


def test_counts_are_fitted_by_group(fit, tmp_path):
    rows = [
        f"a,{m0},{round(1e4 * (1 + np.tanh(2 * m0 - 0.5)) / 2)},{round(1e4 * (1 - np.tanh(2 * m0 - 0.5)) / 2)}"
        for m0 in (-0.5, 0, 0.5, 1)
    ]
    (tmp_path / "counts.csv").write_text(
        "\n".join(["model,m0,count_A,count_B", *rows, "a,0.2,,", "b,-1,0,9", "b,1,9,0"])
    )
    first, second = fit("counts.csv", "--peers", 10, "--temperature", 0.5)["fits"]
    assert [first[name] for name in ("J", "h", "conformity", "bias")] == pytest.approx([2, -0.5, 0.1, -0.5], abs=0.002)
    assert (second["model"], second["J"]) == ("b", None)


def test_de_marzos_counts(fit):
    where = ["--where", "model=Qwen2.5-32B-Instruct", "--where", "opinion_a=rehabilitative justice"]
    result = fit(shared("traces/demarzo2026_transition_counts.csv"), *where)
    assert (result["J"], result["h"]) == pytest.approx((2.719, 1.063), abs=0.0006)


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("step,agent\n0,a\n", [], "no column 'choice'"),
        ("step,agent,choice\n0,a,x\n0,b,y\n1,a,z\n", [], "two options"),
        ("step,agent,choice\n0,a,x\n0,b,X\n", [], "spelled one way"),
        ("step,agent,choice\n0,Ann,x\n1,ANN,y\n", [], "line 3: is 'ANN' the 'Ann' of line 2"),
        ("step,agent,choice\n0,a,p\n0,b,q\n", [], "--positive"),
        ("step,agent,choice\n0,a,x\n0,a,y\n", [], "line 3: this run, step and agent appear twice"),
        ("step,agent,choice\n0,a,x\none,a,y\n", [], "line 3: step is 'one'"),
        ("step,agent,choice\n0,a,x\n0,b,y\n5,a,y\n", [], "count up by 1"),
        ("step,agent,choice\n0,a,x\n", ["--where", "agnt=a"], "Did you mean 'agent'"),
        ("step,agent,choice\n0,a,x\n", ["--temperature", "0"], "above 0"),
        ("step,agent,choice\n0,a,x\n", ["--peers", "3"], "would do nothing"),
    ],
)
def test_faulty_traces_are_explained(cli, tmp_path, text, arguments, message):
    (tmp_path / "traces.csv").write_text(text)
    result = cli("fit", "traces.csv", "--temperature", 1, "--positive", "x", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_a_column_of_temperatures_is_used(fit):
    parts = [simulated(1 - np.eye(7), 100, 8, temperature=t).assign(temperature=t) for t in (0.6, 2)]
    pd.concat([parts[0], parts[1].assign(run="hot " + parts[1]["run"])]).to_csv("traces.csv", index=False)
    result = fit("traces.csv", "--temperature", 0.6, "--positive", "yes")
    assert_recovers(result, 0.12, -0.3)
    assert result["lock_in"] is None


@pytest.mark.parametrize("n", [7, 30])
@pytest.mark.long
def test_no_forecast_is_made_for_a_group_with_stubborn_agents(fit, n):
    sweep("debate", "out", runs=3, agents="spin", n=n, stubborn=1 / n, conformity=0.02)
    assert fit("out", "--positive", "O")["lock_in"] is None


def test_python_fits_a_frame_as_the_command_fits_its_file(cli):
    rng = np.random.default_rng(0)
    rows = [
        (run, step, agent, rng.choice(["yes", "no"])) for run in range(9) for step in range(4) for agent in range(5)
    ]
    frame = pd.DataFrame(rows, columns=["Run", "Round", "Agent", "Choice"])
    frame.to_csv("traces.csv", index=False)
    printed = json.loads(cli("fit", "traces.csv", "--temperature", 1, "--positive", "yes", "--json").out)
    for network in None, nx.complete_graph(5):
        fit = theory.fit_traces(frame, "yes", temperature=1, network=network)
        assert (fit["n"], fit["conformity"]) == (9 * 3 * 5, pytest.approx(printed["conformity"]))


def curve(conformity, m0s, **columns):
    ups = np.round(1e4 * (1 + np.tanh(conformity * np.array(m0s))) / 2)
    return pd.DataFrame(columns | {"m0": m0s, "count_A": ups, "count_B": 1e4 - ups})


@pytest.mark.parametrize(("column", "key"), [("N", "group_n"), ("size", "size"), ("bias", "group_bias")])
@pytest.mark.parametrize("other_m0s", [[-0.5, 0, 0.5], [-0.6, 0.2, 0.6]])
def test_counts_that_differ_in_a_number_are_not_pooled(column, key, other_m0s):
    counts = pd.concat([curve(2, [-0.5, 0, 0.5], **{column: 10}), curve(0.9, other_m0s, **{column: 50})])
    fits = theory.fit_counts(counts)
    assert {each[key]: each["conformity"] for each in fits} == pytest.approx({"10": 2, "50": 0.9}, abs=0.002)
    assert [each["n"] for each in fits] == [30_000, 30_000]


def test_numbers_about_each_row_or_repetition_part_no_groups():
    counts = pd.concat([curve(2, [-0.5, 0, 0.5], seed=seed) for seed in (1, 2)])
    counts = counts.assign(n=10_000, p=counts["count_A"] / 1e4, seconds=[3, 1, 4, 5, 9, 2])
    (found,) = theory.fit_counts(counts)
    assert (found["J"], found["n"]) == (pytest.approx(2, abs=0.002), 60_000)
    assert "Rows with different seconds were pooled. Pick some with --where." in found["notes"]


@pytest.mark.usefixtures("quick_reports")
@pytest.mark.parametrize(("name", "values", "cause"), [("bias", [0, 1], "--where bias=0"), ("top_p", [0.9], "top-p")])
def test_a_sweep_that_one_fit_would_misdescribe_is_refused(cli, name, values, cause):
    sweep("debate", "out", agents="spin", vary={name: values}, n=5, rounds=3)
    result = cli("fit", "out", "--positive", "O")
    assert (result.status, cause in result.err) == (2, True)


def test_a_gap_in_the_steps_and_runs_of_other_settings_are_named():
    traces = simulated(1 - np.eye(5), 4, 6)
    traces = traces.assign(N=np.where(traces["run"] == "r0", 5, 6)).query("run != 'r1' or step != 3")
    result = theory.fit_traces(traces, "yes", temperature=1)
    notes = " ".join(result["notes"])
    assert result["n"] == (4 * 5 - 2) * 5
    assert "run r1 goes from 2 to 4" in notes
    assert "5 rows were not fitted" in notes
    assert "Runs with different n were pooled" in notes


def test_agents_written_as_floats_are_those_of_the_network():
    traces = simulated(1 - np.eye(5), 9, 4)
    floats = traces.assign(agent=traces["agent"].str[1:].astype(float))
    on_network = theory.fit_traces(floats, "yes", temperature=1, network=nx.complete_graph(5))
    assert on_network["conformity"] == pytest.approx(theory.fit_traces(traces, "yes", temperature=1)["conformity"])
