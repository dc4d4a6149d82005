import networkx as nx
import numpy as np
import pytest
from helpers import Fake, agent_rows, debate_scores, finished, outputs
from hypothesis import given
from hypothesis import strategies as st

from llmabm import InputError, networks
from llmabm.batch import replay, run, sweep


def test_generators_have_the_shape_that_their_names_promise():
    assert {degree for _, degree in networks.lattice(25).degree} == {4}
    assert nx.average_clustering(networks.small_world(500, 6, 0.05, seed=0)) > 0.45
    degrees = [degree for _, degree in networks.scale_free(2000, 4, seed=0).degree]
    assert (np.mean(degrees), max(degrees) > 50) == (pytest.approx(4, abs=0.05), True)
    assert len(networks.thin(networks.lattice(2500), 0.3, seed=0).edges) == pytest.approx(1500, abs=100)


@pytest.mark.parametrize("homophily", [0.2, 0.9, 1])
def test_homophily_is_the_share_of_ties_inside_a_block(homophily):
    graph = networks.echo_chambers(901, 3, 8, homophily, seed=0)
    inside = [graph.nodes[u]["block"] == graph.nodes[v]["block"] for u, v in graph.edges]
    assert (np.mean(inside), 2 * len(inside) / 901) == pytest.approx((homophily, 8), rel=0.1)


@given(st.integers(0, 1000), st.booleans())
def test_assortativity_equals_networkxs(seed, directed):
    graph = nx.gnm_random_graph(12, 40, seed=seed, directed=directed)
    opinions = {node: "abc"[node % 3] for node in graph}
    nx.set_node_attributes(graph, opinions, "opinion")
    assert networks.assortativity(graph, opinions) == pytest.approx(
        nx.attribute_assortativity_coefficient(graph, "opinion")
    )
    assert networks.assortativity(graph, dict.fromkeys(graph, "a")) is None


def test_polarisation():
    graph = networks.echo_chambers(8, 2, 2, 0.5, seed=0)
    assert networks.polarisation(graph, dict(enumerate("OOOOIIII"))) == 1
    assert networks.polarisation(graph, dict(enumerate("OOOIOIII"))) == 0.5
    assert networks.polarisation(nx.path_graph(2), {0: "O", 1: "I"}) is None
    with pytest.raises(InputError, match="'Ann', which is not a node"):
        networks.polarisation(graph, {"Ann": "O"})


@given(st.integers(0, 1000), st.booleans())
def test_rewiring_keeps_the_number_of_ties_and_ends_disagreement(seed, directed):
    graph = nx.gnm_random_graph(60, 90, seed=seed, directed=directed)
    opinions = {node: node % 2 for node in graph}
    networks.rewire(graph, opinions, 1, seed)
    assert (len(graph.edges), nx.number_of_selfloops(graph)) == (90, 0)
    assert networks.assortativity(graph, opinions) == pytest.approx(1)


@pytest.mark.parametrize("make", [networks.complete, networks.lattice, lambda n: networks.random_graph(n, 0.5)])
def test_a_negative_size_is_refused(make):
    with pytest.raises(InputError, match="not -1"):
        make(-1)


@pytest.fixture
def committee():
    graph = nx.DiGraph()
    graph.add_nodes_from([("ann", {"block": "left"}), ("bob", {"block": "right"}), ("=cy", {"block": "right"})])
    graph.add_weighted_edges_from([("ann", "=cy", 3), ("bob", "=cy", 1)])
    return graph


def test_a_users_directed_weighted_graph(committee):
    spins = agent_rows(finished(network=committee, agents="spin", opposed=True, rounds=1, seed=0)).query("Step == 1")
    assert spins[["node", "peers", "peer_sum", "lean"]].to_numpy().tolist() == [
        ["ann", 0, 0, 0],
        ["bob", 0, 0, 0],
        ["=cy", 2, 2, 4],
    ]
    llm = Fake()
    finished(network=committee, llm=llm, opposed=True, rounds=1)
    assert set(llm.requests[-1].messages[-1].content.partition("chose: ")[2].split(", ")) == {
        "O (weight 3)",
        "I (weight 1)",
    }


def test_a_graph_or_file_is_kept_with_the_run_and_a_changed_file_is_refused(committee, tmp_path):
    nx.write_graphml(committee, "ties.graphml")
    settings = {"llm": Fake(debate_scores), "opposed": True, "rounds": 2}
    from_file, from_graph = (
        run("debate", "a", network="ties.graphml", **settings),
        run("debate", "b", network=committee, **settings),
    )
    assert outputs(from_file.path, ["model.csv", "agents.csv"]) == outputs(from_graph.path, ["model.csv", "agents.csv"])
    assert from_file.model["polarisation"][0] == 1

    nx.write_graphml(committee.reverse(), "ties.graphml")
    with pytest.raises(InputError, match=r"ties\.graphml has changed"):
        run("debate", "a", network="ties.graphml", **settings)
    (tmp_path / "ties.graphml").unlink()
    for folder in from_file, from_graph:
        assert outputs(replay(folder.path, f"{folder.path}2").path) == outputs(folder.path)


@pytest.mark.parametrize(("redraw", "changes"), [(False, False), (True, True)])
def test_random_ties_are_fixed_or_redrawn(redraw, changes):
    rows = agent_rows(finished(agents="spin", n=30, rho=0.3, redraw=redraw, seed=0)).query("Step > 0")
    assert (rows.groupby("AgentID")["peers"].nunique() > 1).any() == changes


@pytest.mark.long
def test_homophily_and_rewiring_keep_opposed_blocks_apart():
    vary = {"homophily": [0.5, 1], "rewire": [0, 1]}
    settings = {"agents": "spin", "n": 60, "network": "echo_chambers", "degree": 8, "opposed": True, "temperature": 0.5}
    ends = sweep("debate", "out", vary=vary, runs=5, **settings).results.groupby(list(vary))["polarisation"].mean()
    assert ends[0.5, 0] < 0.4
    assert min(ends[1, 0], ends[0.5, 1]) > 0.9


def test_a_sweep_over_kinds_of_network_has_the_columns_of_all():
    vary = {"network": ["complete", "lattice", "small_world", "scale_free", "echo_chambers"]}
    folder = sweep("debate", "out", vary=vary, agents="spin", n=16, rounds=1)
    assert folder.model.groupby("run")["polarisation"].count().tolist() == [0, 0, 0, 0, 2]
    assert folder.agents.query("step == 1").groupby("run")["peers"].mean().tolist()[:3] == [15, 4, 4]


@pytest.fixture
def star(tmp_path):
    (tmp_path / "star.csv").write_text("source,target\n" + "".join(f"hub,{leaf}\n" for leaf in "abc"))
    return {"agents": "spin", "conformity": 0.3, "temperature": 0.4, "rounds": 2}


def test_each_reading_of_one_file_gets_its_own_baseline(star):
    both = sweep("debate", "both", vary={"directed": [False, True]}, network="star.csv", **star).summary["table"]
    alone = [run("debate", str(d), network="star.csv", directed=d, **star).summary["table"][0] for d in (False, True)]
    assert [row["ising"] for row in both] == [row["ising"] for row in alone]
    assert both[0]["ising"] != both[1]["ising"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_file_can_be_swept_against_a_built_in_network(star, order):
    folder = sweep("debate", "out", vary={"network": ["star.csv", "complete"][::order]}, **star)
    assert folder.agents.groupby("run")["agent"].nunique().tolist() == [4, 11][::order]
    assert outputs(replay("out", "again").path) == outputs(folder.path)


def test_weights_count_toward_the_onset_of_order():
    graph = nx.complete_graph(8)
    nx.set_edge_attributes(graph, 10, "weight")
    (fit,) = run("debate", "out", network=graph, agents="spin", conformity=0.1, rounds=1).summary["values"]["fits"]
    assert fit["critical_temperature"] == pytest.approx(7)
