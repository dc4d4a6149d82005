"""From the debate's parameters to its network and starting choices."""

import itertools
from typing import Any, TypeAlias

import networkx as nx

from llmabm import InputError, LLMModel, networks
from llmabm.models.debate.params import DebateParameters, headcount

Graph: TypeAlias = "nx.Graph[Any]"


def base_network(model: LLMModel) -> "nx.Graph[Any] | None":
    """The ties that rho thins. None stands for all pairs, which would be wasteful to list for a sparse graph."""
    params: DebateParameters = model.params
    n = params.n or 0
    if params.all_pairs:
        return None
    shape = params.model_dump(include={"directed", "degree", "shortcuts", "blocks", "homophily"})
    graph = networks.from_parameter(params.network, model.load, n, seed=model.random, **shape)
    if n and n != len(graph):
        raise InputError(f"The network has {len(graph)} nodes, but n is {n}. Leave n unset.")
    return graph


def drawn_network(model: LLMModel, base: "nx.Graph[Any] | None") -> Graph:
    params: DebateParameters = model.params
    if base is None:
        return networks.random_graph(params.n or 0, params.rho, model.random)
    return networks.thin(base, params.rho, model.random)


def starting_choices(model: LLMModel, graph: Graph, options: tuple[str, ...]) -> list[str] | None:
    """Each node's choice at step 0, where ``start`` or ``opposed`` fixes it."""
    params: DebateParameters = model.params
    if params.opposed:
        blocks = [graph.nodes[node].get("block") for node in graph]
        if None in blocks:
            raise InputError("opposed needs blocks: network=echo_chambers, or a `block` on each node of your own.")
        option_of = dict(zip(dict.fromkeys(blocks), itertools.cycle(options)))
        return [option_of[block] for block in blocks]
    if params.start is None:
        return None
    if params.start == "united":
        return [options[model.seed % len(options)]] * len(graph)
    first = [options[0]] * headcount(params.start, len(graph))
    rest = itertools.islice(itertools.cycle(options[1:]), len(graph) - len(first))
    return model.random.sample([*first, *rest], len(graph))
