"""A network, however it is saved, reads as the same graph or is refused by cause."""

import json
import random
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
from helpers import INPUTS

from llmabm import InputError
from llmabm.batch import open_run
from llmabm.networks import NetworkData, read_network

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.* is not valid UTF-8")
SIX = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (3, 5), (4, 5)]
NAMES = ["Ana", "Ben", "Cy", "Di", "Eli", "Flo"]


def read(path, text=None, directed=False):
    if text is not None:
        Path(path).write_text(text, encoding="utf-8")
    return NetworkData(**read_network(path, directed)).to_graph()


def ties(graph):
    return {(str(u), str(v)): weight for u, v, weight in graph.to_directed().edges(data="weight", default=1)}


def both_ways(*weighted):
    return {ends: weight for u, v, weight in weighted for ends in [(u, v), (v, u)]}


@pytest.mark.parametrize(
    ("name", "labels"),
    [(name, NAMES) for name in ("six.net", "six.gml", "six.gexf", "six_matrix.csv")]
    + [(name, list("123456")) for name in ("six.mtx", "six_header.txt", "six_konect.txt")],
)
def test_six_agents_with_seven_ties_under_any_file_name(name, labels):
    for graph in read(INPUTS / name), read("renamed.txt", (INPUTS / name).read_text()):
        assert (list(graph), graph.is_directed()) == (labels, False)
        assert ties(graph) == both_ways(*((labels[u], labels[v], 1) for u, v in SIX))


@pytest.mark.parametrize(
    ("name", "agents", "expected"),
    [
        ("gephi_directed.csv", 3, {("Ana", "Ben"): 1, ("Ben", "Cy"): 2, ("Cy", "Ana"): 3}),
        ("weight_capital.graphml", 3, both_ways(("Ana", "Ben", 5), ("Ben", "Cy", 2))),
        ("weights_plural.csv", 3, both_ways(("Ana", "Ben", 5), ("Ben", "Cy", 2))),
        ("pandas_floats.csv", 4, both_ways(("1", "2", 1), ("2", "3", 1), ("3", "1", 1))),
        ("r_missing.csv", 4, both_ways(("Ana", "Ben", 1), ("Ben", "Cy", 1))),
    ],
)
def test_files_as_other_programs_save_them(name, agents, expected):
    graph = read(INPUTS / name)
    assert (len(graph), ties(graph)) == (agents, expected)


def edge_table(graph):
    """pandas makes floats of the targets, if a numbered agent has no ties."""
    lone = pd.DataFrame({"source": list(nx.isolates(graph))})
    return pd.concat([nx.to_pandas_edgelist(graph), *([lone] if len(lone) else [])])


def gephi(graph, path):
    edge_table(graph).assign(type="Directed" if graph.is_directed() else "Undirected").rename(columns=str.title).to_csv(
        path, index=False
    )


SELF_DESCRIBING = {
    "graphml": nx.write_graphml,
    "gexf": nx.write_gexf,
    "gml": nx.write_gml,
    "net": nx.write_pajek,
    "json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph, edges="edges"))),
    "d3.json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph, edges="links"), indent=1)),
    "gephi.csv": gephi,
    "matrix.csv": lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path),
    "matrix.txt": lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path, sep=" "),
    "matrix.tsv": lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path, sep="\t", index=False),
    "matrix.xlsx": lambda graph, path: nx.to_pandas_adjacency(graph).to_excel(path, startrow=1, startcol=1),
}
LISTS = {
    "csv": lambda graph, path: edge_table(graph).to_csv(path),
    "semicolons.txt": lambda graph, path: edge_table(graph).to_csv(path, index=False, sep=";", decimal=","),
    "r.txt": lambda graph, path: edge_table(graph).to_csv(path, index=False, sep=" ", na_rep="NA"),
    "jsonl": lambda graph, path: edge_table(graph).to_json(path, orient="records", lines=True),
    "parquet": lambda graph, path: edge_table(graph).to_parquet(path),
}
WITHOUT_LONE_AGENTS = {
    "edgelist": lambda graph, path: nx.write_edgelist(graph, path, delimiter="\t"),
    "edges": lambda graph, path: nx.write_edgelist(graph, path, delimiter="\t", data=["weight"]),
}
BY_PLACE = {
    "mtx": lambda graph, path: scipy.io.mmwrite(path, nx.to_scipy_sparse_array(graph)),
    "dense.mtx": lambda graph, path: scipy.io.mmwrite(path, nx.to_numpy_array(graph)),
    "numpy.txt": lambda graph, path: np.savetxt(path, nx.to_numpy_array(graph)),
}
WRITERS = SELF_DESCRIBING | LISTS | WITHOUT_LONE_AGENTS | BY_PLACE


@pytest.mark.parametrize("suffix", WRITERS)
def test_random_graphs_come_back_from_every_format(tmp_path, suffix):
    for seed in range(16):
        rng, directed = random.Random(seed), seed % 2 == 1
        n = rng.randint(4, 12)
        graph = nx.gnm_random_graph(n, rng.randint(2, 2 * n), seed=seed, directed=directed)
        if seed % 4 > 1:
            nx.set_edge_attributes(graph, {tie: rng.choice([0.25, 1.0, 2.0, 17.5]) for tie in graph.edges}, "weight")
        if seed % 8 > 3:
            names = ["Ann Lee", "Zoë", "李明", "Nan", "@cy", "007", "u", "v", "x-y", "Иван", "v1", "Bo"]
            graph = nx.relabel_nodes(graph, dict(enumerate(rng.sample(names, n))))
        if suffix in WITHOUT_LONE_AGENTS:
            graph.remove_nodes_from(list(nx.isolates(graph)))
        WRITERS[suffix](graph, path := tmp_path / f"graph.{suffix}")
        if suffix in BY_PLACE:
            graph = nx.convert_node_labels_to_integers(graph, first_label=int(suffix.endswith("mtx")))
        back = read(path, directed=directed and suffix in LISTS | WITHOUT_LONE_AGENTS)
        assert (set(back), ties(back), back.is_directed()) == (set(map(str, graph)), ties(graph), directed), seed


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ties.csv", "source,target,weight\nann,007,2.5\n007,Na,1\nzoë,,\n"),
        ("ties.csv", "My network\n\n From ;To;Weight\r\nann; 007 ;2,5\r\n;;\r\n007;Na;1\r\nzoë;NA;NA\r\n"),
        ("ties.txt", "My network\nego,alter,strength\nann,007,2.5\n007,Na,1\nzoë,,\n"),
        ("ties.txt", "# comment\nann 007 2.5\n007 Na\nzoë\n"),
        ("ties.txt", "Who talks to whom, 2021\n\nweight col1 col2\n2,5 ann 007\n1 007 Na\nNA zoë NA\n"),
        ("ties.txt", '"from" "to" "weight"\n"1" "ann" "007" 2.5\n"2" "007" "Na" 1\n"3" "zoë" NA NA\n'),
        ("ties.edgelist", "ann 007 {'weight': np.float64(2.5), 'kind': 'a b'}\n007 Na {}\nzoë\n"),
        ("ties.csv", "Class 5,,,,\n,zoë,Na,007,ann\nann,,,2.5,-\n007,0,1,,0\nNa,0,0,0,0\nzoë,,,,\n"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_one_network_as_people_type_it(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    graph = read(name, directed=True)
    assert list(graph) == ["ann", "007", "Na", "zoë"]
    assert list(graph.edges(data="weight")) == [("ann", "007", 2.5), ("007", "Na", 1)]


MIXED = {("a", "b"): 2, ("b", "c"): 1, ("c", "b"): 1}
PATH = both_ways(("1", "2", 1), ("2", "3", 1))
GML = 'graph [ node [ id 1 label "x" ] node [ id 2 label "x" ] edge [ source 1 target 2 value 3 ] ]'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Source,Target,Type,Weight\na,b,Directed,2\nb,c,Undirected,1\n", MIXED),
        ("source,target,type\n1,2,friend\n2,3,kin\n", PATH),
        ("% note\n*Network x\n*Vertices 3\n1 a\n\n2 b\n3 c\n*Arcs\n1 2 2\n*Edges\n2 3\n", MIXED),
        ("*Vertices 3\n*Arcs\n*Edges\n1 2\n2 3 c Red\n", PATH),
        ("*Vertices 3\n*Edgeslist\n2 1 3\n", PATH),
        ("*Vertices 3\n*Matrix\n0 1 0\n1 0 1\n0 1 0\n", PATH),
        (f'Creator "Someone"\n{GML}', both_ways(("1", "2", 3))),
        ("% asym posweighted\n1 2 5 1082040961\n2 1 2 1082040962\n", {("1", "2"): 5, ("2", "1"): 2}),
        ("% sym positive\n1 2\n2 1\n2 3\n", both_ways(("1", "2", 2), ("2", "3", 1))),
        ("Friendships in a class\nstudent friend\n1 2.0\n2 3e+00\n", PATH),
        ("v1 v2\nv2 v3\n", both_ways(("v1", "v2", 1), ("v2", "v3", 1))),
        ("1 2 3\n2 3 1\n3 1 2\n", both_ways(("1", "2", 3), ("2", "3", 1), ("3", "1", 2))),
        ("```csv\nsource,target\n1,2\n2,3\n```\n", PATH),
        (",A,B\na,0,2\nb,2,0\n", both_ways(("a", "b", 2))),
        ("0 2 3\n2 0 0\n3 0 0\n", both_ways(("0", "1", 2), ("0", "2", 3))),
        (",1,2,3\n1,,1,0\n2,,,1\n3,,,\n", PATH),
        (
            '{"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": 0, "target": 1, "value": 4}]}',
            both_ways(("a", "b", 4)),
        ),
    ],
)
def test_the_less_common_forms_of_each_format(text, expected):
    graph = read("ties.txt", text)
    assert (ties(graph), set(graph)) == (expected, {end for ends in expected for end in ends})


def test_graphml_gives_a_default_weight_and_a_block_in_any_case():
    graph = nx.path_graph(2)
    graph.graph["edge_default"] = {"weight": 4.0}
    graph.add_edge(1, 2, weight=2.0)
    nx.set_node_attributes(graph, "left", "Block")
    nx.write_graphml(graph, "ties.graphml")
    back = read("ties.graphml")
    assert (ties(back), back.nodes["2"]) == (both_ways(("0", "1", 4), ("1", "2", 2)), {"block": "left"})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("csv", "a,b\nb,c\n", "no column 'source'"),
        ("csv", "", "no column"),
        ("csv", "node1,node2\nnode2,node3\n", "its header or a tie"),
        ("csv", "source,target,weight\na,b,heavy\n", "line 2: weight is 'heavy'"),
        ("csv", "source,target,weight\na,b,-1\n", "line 2: .* from 0 up"),
        ("csv", 'source,target,weight\na,b,"1,234"\n', "decimal mark"),
        ("csv", "source,target,weight\na,b,1\nb,a,2\n", "line 3: this tie already has another weight"),
        ("csv", "source,target\na,b,c\n", "line 2: 3 cells"),
        ("csv", "source,target,weight\na,b,1\nTotal,,1\n", "line 3: there is a weight but no target"),
        ("csv", "source,target,weight\nZA,NA,1\n", "since NA marks a gap"),
        ("csv", "source,target,value,count\na,b,1,2\n", "any of which could be the ties' weight"),
        ("csv", "source,target,type\na,b,Directed\nb,c,Directd\n", "line 3: the type 'directd'"),
        ("csv", "source,target\nAnn,Bob\nbob,Cy\n", "line 3: is 'bob' the 'Bob' of line 2"),
        ("txt", "1 2\n02 3\n", "line 2: is '02' the '2' of line 1"),
        ("csv", ",a,b\na,0,x\nb,1,0\n", "line 2: 'x' is not a plain number"),
        ("csv", ",a,b,c\na,0,1,1\nb,1,0,1\n", "As a matrix, it needs the same names"),
        ("csv", "source,target\nAnn,#REF!\n", "line 2: a spreadsheet's error"),
        ("csv", "source,target\nAnn,Bob\nAnn.,Cy\n", "is 'Ann.' the 'Ann'"),
        ("gml", GML.replace("3 ]", "3 ] edge [ source 1 target 1 value NAN ]"), "not nan"),
        ("txt", "a\tb\t2\nb\tc\t1\nTotal\t\t3\n", "line 3: there is a weight but no target"),
        ("txt", "Ana\nBen\nCy\n", "has no ties"),
        ("txt", "Ann Lee Bob Ray\n", "line 1: expected two labels"),
        ("txt", "This is a letter, dear reader.\nIt is not a network.\n", "expected two labels"),
        ("txt", "3 4\n1 2\n2 3\n1 3\n3 1\n", "the counts of nodes and ties"),
        ("txt", "3 3 2\n2 1\n3 2\n", "the counts of nodes and ties"),
        ("txt", "% bip unweighted\n1 1\n1 2\n", "two kinds of node"),
        ("dot", "digraph G {\na -> b\n}\n", "Graphviz"),
        ("txt", "DL n=3\nformat = edgelist1\ndata:\n1 2\n", "UCINET"),
        ("adjlist", "1 2 3\n2 3\n", "adjacency list"),
        ("csv", "<graphml><graph>", "not valid GraphML"),
        ("gml", GML[:40], "not valid GML"),
        ("net", "*Vertices 2\n*Edges\n1 3\n", "names the vertex 3"),
        ("net", "*Vertices 2\n*Edges\n1 2 0,5\n", "perhaps a weight"),
        ("net", "*Vertices 2\n*Edges\n1 2\n2 1\n", "parallel ties from 1 to 2"),
        ("net", '*Vertices 2\n*Arcs :1 "likes"\n1 2\n*Arcs :2 "hates"\n2 1\n', "hates.* is not read"),
        ("net", "*Vertices 2000000000\n", "limit is 5,000,000"),
        ("mtx", "%%MatrixMarket matrix coordinate real general\n2000000000 2000000000 1\n1 2 1\n", "limit is"),
        ("mtx", "%%MatrixMarket matrix coordinate real general\n2 3 1\n1 2 1\n", "2 by 3"),
        ("mtx", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 1\n", "not valid Matrix Market"),
        ("json", '{"nodes": [{"id": "a"}, {"id": "b"}], "links": [{"source": 0, "target": 1}]}', "lists 2 nodes"),
    ],
)
def test_what_is_faulty_or_no_network_is_refused_by_cause(name, text, message):
    with pytest.raises(InputError, match=message):
        read(f"ties.{name}", text)


@pytest.mark.parametrize("name", ["six.net", "six.gml", "six.gexf", "six.mtx", "six_konect.txt"])
def test_a_file_that_says_it_is_undirected_is_not_made_directed(name):
    with pytest.raises(InputError, match="says that it is undirected"):
        read(INPUTS / name, directed=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("student friend\nAna Ben\nBen Cy\n", "line 1: is 'student friend' a tie"),
        ("Our survey\nAna\tBen\nBen\tCy\n", "line 1: is 'Our survey' a title"),
        ("Class 5\n1 2\n2 5\n", "line 1: is 'Class 5' a tie"),
        ("source,target,hours\nAna,Ben,3\n", "is 'hours' the ties' weight"),
    ],
)
def test_a_reading_that_may_not_be_the_one_meant_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read("ties.txt", text)


@pytest.mark.parametrize(
    ("text", "nodes", "edges"),
    [
        ("source target\nDi Ed\nAna Ben\nBen Cy\n", "Di Ed Ana Ben Cy", [[0, 1, 1], [2, 3, 1], [3, 4, 1]]),
        ("source target\nDi\nAna Ben\nBen Cy\n", "Di Ana Ben Cy", [[1, 2, 1], [2, 3, 1]]),
        ("# student friend\nAna Ben\nBen Cy\n", "Ana Ben Cy", [[0, 1, 1], [1, 2, 1]]),
        ("source,target,hours,weight\nAna,Ben,3,1\n", "Ana Ben", [[0, 1, 1]]),
        ("source,target,year,edge_id\nAna,Ben,2020,7\n", "Ana Ben", [[0, 1, 1]]),
    ],
)
def test_each_remedy_that_those_refusals_name_works(text, nodes, edges):
    Path("ties.txt").write_text(text)
    found = read_network("ties.txt")
    assert (found["nodes"], found["edges"]) == (nodes.split(), edges)


def test_a_run_says_what_it_read_before_it_begins_and_in_its_report(cli):
    command = "run", "debate", "--set", "agents=spin", "--set", f"network={INPUTS / 'gephi_directed.csv'}"
    said = "gephi_directed.csv: 3 agents, 3 ties, directed, weighted."
    assert said in cli(*command, "--dry-run").err
    result = cli(*command, "--out", "out")
    assert (result.err.count(said), result.out.count(said)) == (1, 1)
    assert open_run("out").summary["statements"][-1].endswith(said)
    assert said in cli("replay", "out", "--out", "again").out


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml", "json", "csv"])
def test_every_format_refuses_numbers_that_may_be_the_weight(tmp_path, suffix):
    WRITERS[suffix](nx.Graph([("a", "b", {"hours": 3})]), path := tmp_path / f"ties.{suffix}")
    with pytest.raises(InputError, match="is 'hours' the ties' weight"):
        read(path)
    WRITERS[suffix](nx.Graph([("a", "b", {"hours": 3, "weight": 2})]), path)
    assert ties(read(path)) == both_ways(("a", "b", 2))


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml", "json"])
def test_the_numbers_that_gephi_and_igraph_keep_for_drawing_are_no_weight(tmp_path, suffix):
    own = {"id": 7, "edgeid": "7", "r": 128, "g": 0, "b": 0, "color": 2, "width": 1.5, "arrowsize": 0.4, "Year": 2020}
    WRITERS[suffix](nx.Graph([("a", "b", own)]), path := tmp_path / f"ties.{suffix}")
    assert ties(read(path)) == both_ways(("a", "b", 1))
