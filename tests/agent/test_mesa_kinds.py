"""Mesa's other kinds of agent, beside and beneath an LLMAgent."""

import mesa
import networkx as nx
import pytest
from helpers import Fake
from mesa.discrete_space import FixedAgent, OrthogonalMooreGrid

from llmabm import InputError, LLMAgent, LLMModel


class Shop(FixedAgent):
    pass


@pytest.mark.parametrize("bases", [(Shop,), (LLMAgent, Shop), (Shop, LLMAgent), (LLMAgent,)])
def test_an_agent_is_removed_from_its_model_and_its_cell(bases):
    model = LLMModel(llm=Fake(), seed=1)
    agent = type("Keeper", bases, {})(model)
    agent.cell = cell = OrthogonalMooreGrid((2, 2), random=model.random)[0, 0]
    agent.remove()
    assert (agent in model.agents, agent in cell.agents) == (False, False)


@pytest.mark.parametrize("act", [lambda one, other: one.send(other, "Hello"), LLMAgent.tie, LLMAgent.cut])
def test_what_a_plain_agent_cannot_take_is_named(act):
    model = LLMModel(llm=Fake(), seed=1)
    one, plain = LLMAgent(model), mesa.Agent(model)
    model.connect(nx.path_graph(2))
    assert one.neighbors == [plain]
    with pytest.raises(InputError, match="needs another LLMAgent, not a plain Agent"):
        act(one, plain)
