"""Agents joining and leaving a model's network, and making and cutting ties. Each change is a row of ``ties``."""

import itertools
import math
import numbers
from collections.abc import Hashable
from typing import Any

import mesa
import networkx as nx

from llmabm.errors import InputError
from llmabm.model import LLMModel


def ties_at(model: LLMModel, node: Hashable) -> dict[Any, float]:
    graph: Any = model.network  # Its public views cost more than all the rest of a decision: see benchmarks/warm.py.
    heard, agents = (graph._pred if graph.is_directed() else graph._adj)[node], model._at_node
    return {agents[other]: tie.get("weight", 1) for other, tie in heard.items() if other != node and other in agents}


def join(agent: Any) -> None:
    model: LLMModel = agent.model
    if agent.node is None and not agent._is_removed:
        graph = _changing(model)
        first = max(len(graph), model._last_node + 1)  # Searching from len(graph) would pass every earlier joiner.
        agent.node = model._last_node = next(node for node in itertools.count(first) if node not in graph)
        graph.add_node(agent.node)
        model._at_node[agent.node] = agent
        _record(model, "join", agent)


def leave(agent: Any) -> None:
    model: LLMModel = agent.model
    if agent.node is not None and model._at_node.get(agent.node, agent) is agent:
        graph = _changing(model)
        graph.remove_nodes_from([agent.node])
        if model._at_node.pop(agent.node, None) is not None:
            _record(model, "leave", agent)
        agent.node, agent._times_left = None, agent._times_left + 1


def removed(agent: Any) -> None:
    """Its node stays in the graph, for a model that gives it to another agent or takes it out itself."""
    model: LLMModel = agent.model
    if agent.node in model._at_node and model._at_node[agent.node] is agent:
        del model._at_node[agent.node]
        if "ties" in model._library_tables:
            _record(model, "leave", agent)


def check_is_llm_agent(other: Any, what: str) -> None:
    """A plain Mesa agent may stand on the network, but has no inbox, and makes and cuts no ties."""
    if not hasattr(other, "_inbox"):
        kind = type(other).__name__
        advice = f" Give its class LLMAgent as a first base, as in `class Mine(LLMAgent, {kind})`."
        raise InputError(f"{what} needs another LLMAgent, not a plain {kind}.{advice * isinstance(other, mesa.Agent)}")


def check_tie(agent: Any, other: Any, weight: float) -> None:
    check_is_llm_agent(other, "A tie")
    if other is agent or other.model is not agent.model:
        raise InputError(f"A tie needs another LLMAgent of the same model, not {other!r}.")
    if not (isinstance(weight, numbers.Real) and 0 < weight < math.inf):
        raise InputError(f"A tie's weight must be a number above 0, not {weight!r}.")


def tie(agent: Any, other: Any, weight: float, times_left: int) -> None:
    """One who has left since the tie was asked for stays away, as if it had left just after."""
    if agent._is_removed or other._is_removed:
        return
    join(agent)
    if other._times_left != times_left:
        return
    join(other)
    graph = _changing(agent.model)
    if not graph.has_edge(other.node, agent.node) or graph[other.node][agent.node].get("weight", 1) != weight:
        graph.add_edge(other.node, agent.node, weight=weight)
        _record(agent.model, "tie", agent, other, weight)


def cut(agent: Any, other: Any) -> None:
    graph = agent.model.network
    if agent._is_removed or other._is_removed:  # Its node may be another agent's by now.
        return
    if graph is not None and graph.has_edge(other.node, agent.node):
        _changing(agent.model).remove_edge(other.node, agent.node)
        _record(agent.model, "cut", agent, other)


def _changing(model: LLMModel) -> "nx.Graph[Any]":
    """The network. Before its first change, the table gets it as it stands, so that any step's can be rebuilt."""
    if model.network is None:
        model.network = nx.Graph()
    if "ties" not in model._library_tables:
        model._library_tables["ties"] = {}
        agents = model._at_node
        for agent in agents.values():
            _record(model, "start", agent)
        for heard, hearer, weight in model.network.edges(data="weight", default=1):
            if heard in agents and hearer in agents:
                _record(model, "start", agents[hearer], agents[heard], weight)
    return model.network


def _record(model: LLMModel, event: str, agent: Any, other: Any = None, weight: float | None = None) -> None:
    heard = None if other is None else other.unique_id
    model._library_tables.add("ties", {"event": event, "agent": agent.unique_id, "other": heard, "weight": weight})
