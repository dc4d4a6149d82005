"""Who meets whom: a table at which all hear all, or a population on a network that talks in pairs."""

import itertools
import random
from typing import Any, NamedTuple

import networkx as nx

from llmabm import InputError, LLMModel, networks
from llmabm.models.partisan.params import PartisanParams
from llmabm.tables import column_name


class Room(NamedTuple):
    """One repetition of a lineup. ``graph`` has a node for each of ``groups``, or is None for a table."""

    lineup: str
    repetition: int
    groups: list[str]
    graph: "nx.Graph[Any] | None"
    random: random.Random

    def talks(self) -> list[list[int]]:
        """The seats that talk together in one cycle, in speaking order."""
        if self.graph is None:
            first = self.repetition % len(self.groups)  # Each seat opens equally often.
            return [[*range(first, len(self.groups)), *range(first)]]
        seat = {node: index for index, node in enumerate(self.graph)}
        return [[seat[one], seat[other]] for one, other in networks.pair_off(self.graph, self.random)]


def rooms(model: LLMModel) -> list[Room]:
    """Each has its own random stream, so that adding lineups or repetitions leaves the others as they were."""
    params: PartisanParams = model.params
    found = []
    for lineup, repetition in itertools.product(params.lineups, range(params.repetitions)):
        stream, groups = random.Random(f"{model.seed}/{lineup}/{repetition}"), lineup.split("+")
        graph = None if params.network is None else _network(model, len(groups), stream)
        found.append(Room(lineup, repetition, groups if graph is None else _deal(graph, groups, stream), graph, stream))
    return found


def _network(model: LLMModel, blocks: int, stream: random.Random) -> "nx.Graph[Any]":
    shape = model.params.model_dump(include={"n", "degree", "homophily"})
    graph = networks.from_parameter(model.params.network, model.load, blocks=blocks, seed=stream, **shape)
    if graph.is_directed():
        raise InputError("Both people in a pair speak, so the network must not be directed.")
    return graph


def _deal(graph: "nx.Graph[Any]", groups: list[str], stream: random.Random) -> list[str]:
    """A node's block decides its group, by name or else in order. Without blocks, groups are dealt at random."""
    blocks = [graph.nodes[node].get("block") for node in graph]
    if all(block is None for block in blocks):
        return stream.sample([groups[seat % len(groups)] for seat in range(len(blocks))], len(blocks))
    named = [column_name(str(block)) for block in blocks]
    if set(named) <= set(groups):
        return named
    distinct = list(dict.fromkeys(blocks))
    if None in distinct or len(distinct) != len(groups):
        raise InputError(
            f"The network's blocks are {distinct}. Give every node one of the groups {groups} as its block, "
            "or have as many blocks as the lineup has places."
        )
    return [groups[distinct.index(block)] for block in blocks]
