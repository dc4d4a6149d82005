"""Sizes past the stated limits are refused before anything is built, and large ones cost what they should."""

import gc
import weakref
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import Fake, debate_scores
from scipy import stats

from llmabm import InputError, Results, networks, theory
from llmabm.batch import sweep
from llmabm.batch.plans.studies import load_study
from llmabm.llm.dry_run import dry_run_session
from llmabm.models.debate import Debate, twin
from llmabm.models.debate.params import DebateParameters


@pytest.mark.parametrize(
    ("study", "settings", "words"),
    [
        ("debate", ["n=1000000"], "100000"),
        ("debate", ["n=10000"], "ties"),
        ("debate", ["rounds=1000000000"], "100000"),
        ("debate", ["n=100000", "network=small_world", "rounds=1000"], "decisions"),
        ("audit", ["sizes=[99,100,101]", "lists=1000"], "lists"),
        ("phase", ["n=1000"], "lists"),
        ("town", ["n=5000"], "1000"),
        ("town", ["hours=100000"], "8784"),
        ("partisan", ["cycles=1000000"], "1000"),
        ("partisan", ["network=complete", "n=2000", "repetitions=1000"], "debaters"),
        ("news", ["n=100000", "network=complete"], "ties"),
        ("survey", ["draws=1000000"], "10000"),
    ],
)
def test_a_study_refuses_a_size_past_its_limit(cli, server, study, settings, words):
    flags = [word for each in settings for word in ("--set", each)]
    run = cli("run", study, "--llm", server.spec, *flags, "--out", "out")
    assert (run.status, words in run.err) == (2, True), run.err
    assert not server.requests
    assert not Path("out/manifest.json").exists()


@pytest.mark.parametrize("rounds", [-1, 10**9])
def test_theory_refuses_a_result_that_would_not_fit(rounds):
    with pytest.raises(InputError, match="rounds"):
        theory.simulate(nx.path_graph(3), rounds, conformity=1, temperature=1)
    with pytest.raises(InputError, match="rounds"):
        theory.exact_chain(3, rounds, conformity=1, temperature=1)


def test_large_echo_chambers_have_their_degree_and_homophily():
    graph = networks.echo_chambers(50_000, blocks=5, degree=6, homophily=0.7, seed=0)
    inside = np.mean([graph.nodes[u]["block"] == graph.nodes[v]["block"] for u, v in graph.edges])
    assert (2 * graph.number_of_edges() / 50_000, inside) == pytest.approx((6, 0.7), rel=0.01)


@pytest.mark.long
def test_a_sweep_and_its_report_keep_no_model_alive(monkeypatch):
    built, build = weakref.WeakSet(), Debate.__init__
    monkeypatch.setattr(Debate, "__init__", lambda self, **kwargs: built.add(self) or build(self, **kwargs))
    sweep("debate", "out", llm=Fake(debate_scores), network="small_world", rounds=2, vary={"rewire": [0, 0.1]}, runs=2)
    gc.collect()
    assert not built


@pytest.mark.long
def test_the_twin_in_arrays_agrees_with_its_own_mesa_agents():
    params = DebateParameters(
        agents="spin", network="scale_free", conformity=0.3, bias=0.2, heterogeneity=0.6, start=0.3
    )
    cell = Results(params.model_dump(), (), None, None, None, model_class=Debate)
    m, chances = twin.spin_outcomes(cell, {"conformity": 0.3, "bias": 0.2}, from_same_starts=True)
    models = [Debate(**params.model_dump() | {"seed": seed}) for seed in range(400)]
    for model in models:
        model.run_model()
    paths = np.array([model.datacollector.model_vars["m"] for model in models])
    assert (m * chances).sum(axis=1) == pytest.approx(paths.mean(axis=0), abs=4 * stats.sem(paths).max())


def test_the_independent_baseline_of_a_large_group_is_binomial():
    cell = Results({}, (), None, None, pd.DataFrame({"agent": range(5001)}))
    found = twin.baselines(cell, twin.Twin(None, "", None, 0.01))["independent"]
    chances = stats.binom.pmf(np.arange(5002), 5001, 1 / (1 + np.exp(-0.01)))
    assert found == pytest.approx(chances @ np.abs(np.linspace(-1, 1, 5002)))


@pytest.mark.parametrize(
    "study",
    [
        "town",
        pytest.param("partisan", marks=pytest.mark.warns("Before any debate")),
        pytest.param("selftuning", marks=pytest.mark.warns("With no persona")),
    ],
)
def test_a_dry_run_counts_no_retries(study):
    model = load_study(study).model(session=dry_run_session(), seed=0)
    model.run_model()
    outcomes = [outcome for *_, outcome, _ in model.session.store.log()]
    assert outcomes.count("ok") > 30
    assert set(outcomes) <= {"ok", "scored"}
