"""Agents who join and leave a network, and make and cut ties."""

from typing import Annotated

import mesa
import networkx as nx
import pytest
from helpers import Asker, Fake, outputs
from pydantic import Field

from llmabm import InputError, LLMModel, Refusal
from llmabm.batch import replay, run
from llmabm.views import Viewer
from llmabm.visualization.frames import Camera
from llmabm.visualization.inspector import inspector


class Churn(LLMModel):
    """Each step one agent leaves, one joins, and ties change at random."""

    def __init__(self, directed=False, steps=12):
        super().__init__()
        Asker.create_agents(self, 6)
        self.connect(nx.cycle_graph(6, nx.DiGraph if directed else nx.Graph))
        self.datacollector = mesa.DataCollector(
            agent_reporters={"hears": lambda agent: sorted(each.unique_id for each in agent.neighbors)}
        )
        self.datacollector.collect(self)

    def step(self):
        gone = self.random.choice(list(self.agents))
        if self.current_step % 2:
            gone.leave()
        gone.remove()
        Asker(self).join(self.random.sample(list(self.agents)[:-1], 2))
        self.think(self.agents, "do", self.rewire)
        self.datacollector.collect(self)

    async def rewire(self, agent):
        other = await agent.choose("Whom?", [each for each in self.agents if each is not agent])
        (agent.cut if other in agent.neighbors else agent.tie)(other)


@pytest.mark.parametrize("directed", [False, True])
def test_the_table_of_ties_rebuilds_whom_each_agent_heard_at_every_step(directed):
    folder = run(Churn, "out", llm=Fake(), directed=directed)
    graph, events = nx.DiGraph() if directed else nx.Graph(), folder.table("ties")
    for step in range(1, 13):
        for row in events[events["step"] == step].itertuples():
            if row.event == "leave":
                graph.remove_node(row.agent)
            elif row.event == "cut":
                graph.remove_edge(row.agent, row.other)
            elif row.other > 0:
                graph.add_edge(row.agent, int(row.other))
            else:
                graph.add_node(row.agent)
        agents = folder.agents[folder.agents["step"] == step]
        assert {agent: str(sorted(graph[agent])) for agent in graph} == dict(
            zip(agents["agent"], agents["hears"], strict=True)
        )
    files = ["model.csv", "agents.csv", "ties.jsonl"]
    assert outputs(replay("out", "again", model=Churn).path, files) == outputs(folder.path, files)


@pytest.mark.parametrize("directed", [False, True])
def test_the_app_draws_those_who_are_there_and_their_ties(directed):
    model = Churn(directed, llm=Fake(), seed=0)
    viewer = Viewer(model, None, False)
    for _ in range(6):
        model.step()
        scene = viewer.view().panels[0]
        assert sorted(dot.agent for dot in scene.dots) == sorted(model.agents.get("unique_id"))
        assert len(scene.ties) == sum(len(agent.neighbors) for agent in model.agents) / (1 if directed else 2)


def test_changes_wait_until_all_have_thought():
    model = LLMModel(llm=Fake(), seed=0)
    first, second = Asker(model), Asker(model)
    second.join()
    assert model.think([first, second], "do", lambda agent: agent.tie(second, 2) if agent is first else agent.ties) == [
        None,
        {},
    ]
    assert (first.ties, second.ties) == ({second: 2}, {first: 2})
    first.leave()
    assert (first.neighbors, second.neighbors, len(model.network)) == ([], [], 1)


@pytest.mark.parametrize("tie", [lambda a, b: a.tie(a), lambda a, b: a.tie(3), lambda a, b: a.tie(b, -1)])
def test_a_wrong_tie_is_refused(tie):
    model = LLMModel(llm=Fake())
    with pytest.raises(InputError, match="tie"):
        tie(Asker(model), Asker(model))


def test_an_agent_that_is_removed_before_its_turn_takes_none():
    model = LLMModel(llm=Fake())
    first, second, third = Asker.create_agents(model, 3)
    assert model.take_turns(model.agents, "do", lambda agent: second.remove() if agent is first else agent) == [
        None,
        None,
        third,
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_tie_does_not_bring_back_one_who_leaves_in_the_same_think(order):
    model = LLMModel(llm=Fake())
    leaver, follower = Asker(model), Asker(model)
    leaver.join()
    model.think([leaver, follower][::order], "do", lambda each: each.leave() if each is leaver else each.tie(leaver))
    assert (leaver.node, follower.neighbors) == (None, [])
    follower.tie(leaver)
    assert follower.neighbors == [leaver]


def test_a_removed_agent_has_no_say_over_the_one_who_has_its_node():
    model = LLMModel(llm=Fake())
    gone, friend, heir = Asker.create_agents(model, 3)
    model.connect(graph := nx.path_graph(2), [gone, friend])
    gone.remove()
    model.connect(graph, [heir, friend])
    friend.cut(gone)
    assert friend.neighbors == [heir]


def test_the_inspector_shows_what_an_agent_did_even_in_the_step_in_which_it_left():
    def fly():
        raise Refusal("No wings.")

    def emigrate(coins: Annotated[int, Field(ge=1, le=2)]):
        agent.remove()

    def shown(frame):
        return inspector(frame.agents[1])

    model = LLMModel(llm=Fake(lambda request: [-1, -2]), seed=0, temperature=0)
    agent, camera = Asker(model), Camera(model)
    first = camera.take()
    model.current_step = 1
    model.think([agent], "act", "What now?", [fly, emigrate])
    last = camera.take()
    assert (shown(first)["name"], shown(last)["name"], len(last.agents[1].calls)) == (
        "Agent 1",
        "Agent 1 (has left)",
        2,
    )
    assert shown(last)["lists"][0]["rows"] == [
        ("Step 1, done", "emigrate (coins: 1)"),
        ("Step 1, refused", "fly \u2192 No wings."),
    ]
    assert shown(camera.take()) == shown(last)
    model.current_step = 2
    assert not camera.take().agents
