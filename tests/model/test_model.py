import asyncio
import subprocess
import sys

import mesa
import networkx as nx
import numpy as np
import pytest
from helpers import Asker, Fake, ask
from mesa.discrete_space import OrthogonalVonNeumannGrid

from llmabm import InputError, LLMABMError, LLMAgent, LLMModel, Parameters, UsageError
from llmabm.batch import run
from llmabm.prompts import Prompts


class Counting(LLMModel):
    class Params(Parameters):
        steps: int = 3
        stop_at: int = -1

    def __init__(self, action=None, **kwargs):
        super().__init__(llm=Fake(), **kwargs)
        self.action, self.agent, self.count = action, Asker(self), 0
        self.datacollector = mesa.DataCollector({"count": "count", "own_seed": "seed"})
        self.datacollector.collect(self)

    def step(self):
        if self.action:
            self.action(self)
        self.count += 1
        self.running = self.count != self.params.stop_at
        self.datacollector.collect(self)


@pytest.mark.long
def test_importing_the_package_loads_no_extra():
    code = "import sys, llmabm.cli.runs; print({'torch', 'transformers'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(("stop_at", "count"), [(-1, 3), (2, 2)])
def test_batch_run_keeps_the_last_step_and_a_swept_seed(stop_at, count):
    rows = mesa.batch_run(Counting, {"stop_at": stop_at, "seed": [5, np.int64(6)]}, display_progress=False)
    assert [(row["count"], row["own_seed"]) for row in rows] == [(count, 5), (count, 6)]


def test_seeds():
    assert Counting(rng=4).seed == 4
    assert len({Counting().seed for _ in range(3)}) == 3
    with pytest.raises(InputError, match="one seed"):
        Counting(rng=4, seed=5)


def test_a_failed_step_raises_and_the_model_goes_no_further():
    model = Counting(lambda model: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.step()
    with pytest.raises(LLMABMError, match="cannot go on"):
        model.step()


def test_agents_do_on_an_async_method_is_an_error():
    with pytest.raises(UsageError, match=r"do\(\) was called but never ran"):
        Counting(lambda model: model.agents.do("do", None)).step()


@pytest.mark.parametrize("use", [lambda answer: None, lambda answer: answer + "!"])
def test_a_missing_await_is_an_error(use):
    with pytest.raises(UsageError, match=r"say\(\) was called but never ran.*`await`"):
        ask(Fake(), lambda agent: use(agent.say("Hello")))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("action", [lambda a: asyncio.gather(a.say("a"), a.say("b")), lambda a: asyncio.sleep(1)])
def test_asyncio_inside_an_agent_is_an_error(action):
    with pytest.raises(UsageError, match="together"):
        ask(Fake(), action)


def test_asking_outside_think_is_an_error():
    with pytest.raises(UsageError, match="only inside"):
        asyncio.run(Counting().agent.say("Hello"))


def test_a_model_runs_inside_an_event_loop_as_in_jupyter():
    async def cell():
        return ask(Fake(write=lambda _: "hi"), lambda agent: agent.say("Hello"))

    assert asyncio.run(cell()) == ["hi"]


@pytest.mark.parametrize(("method", "message"), [("advance", "async def advance"), ("acts", "Did you mean 'act'")])
def test_think_needs_an_async_method(method, message):
    model = Counting()
    with pytest.raises(InputError, match=message):
        model.think(model.agents, method)


def test_taking_turns_lets_each_agent_see_the_last():
    said = []

    async def speak(agent):
        said.append(await agent.say(f"{len(said)} before me"))

    model = LLMModel(llm=Fake(write=lambda request: request.messages[-1].content[0]))
    agents = [Asker(model) for _ in range(3)]
    model.take_turns(agents, "do", speak)
    model.think(agents, "do", speak)
    assert said == ["0", "1", "2", "3", "3", "3"]


def test_neighbours_on_a_directed_graph_with_any_labels():
    model = LLMModel()
    ann, bob, cy = (LLMAgent(model) for _ in range(3))
    model.connect(nx.DiGraph([("ann", "bob"), ("cy", "bob"), ("bob", "bob")]))
    assert (ann.neighbors, bob.neighbors) == ([], [ann, cy])
    ann.remove()
    assert bob.neighbors == [cy]
    with pytest.raises(InputError, match="5 nodes, but there are 2 agents"):
        model.connect(nx.path_graph(5))


def test_neighbours_on_a_grid():
    model = LLMModel()
    grid = OrthogonalVonNeumannGrid((3, 3), random=model.random)
    corner, beside, across = (LLMAgent(model) for _ in range(3))
    with pytest.raises(UsageError, match="no neighbours yet"):
        _ = corner.neighbors
    corner.cell, beside.cell, across.cell = grid[0, 0], grid[0, 1], grid[1, 1]
    assert corner.neighbors == [beside]


def test_values_in_a_prompt_stay_text():
    assert Prompts({"p": "{a} {{and}} {b}"})("p", a="{b}", b="{0.__class__}") == "{b} {and} {0.__class__}"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"greting": "{name}"}, "Did you mean 'greeting'"),
        ({"greeting": "Hi"}, "must have {name}"),
        ({"greeting": "{name.__class__}"}, "one plain name"),
        ({"greeting": "{name"}, "unmatched brace"),
        ({"greeting": 3}, "must be text"),
    ],
)
def test_a_wrong_prompt_is_refused(override, message):
    with pytest.raises(InputError, match=message):
        Prompts({"greeting": "Hi {name}"}, override)


class Market(LLMModel):
    """It collects in even steps alone, and not at the start."""

    def __init__(self, steps=4):
        super().__init__()
        LLMAgent(self).tie(LLMAgent(self))
        ids = {"tenfold": lambda agent: 10 * agent.unique_id}
        self.datacollector = mesa.DataCollector({"price": "price"}, ids, tables={"sales": ["price"]})

    def step(self):
        self.price = 7 * self.current_step
        self.add_row("sales", self.price)
        if self.current_step % 2 == 0:
            self.datacollector.collect(self)


def test_any_table_is_read_as_the_runs_folder_has_it():
    model, folder = Market(llm=Fake(), steps=4), run(Market, "out", llm=Fake())
    assert (list(model.table("model")), len(model.table("agents"))) == (["step", "price"], 0)
    model.run_model()
    assert model.table("model").to_dict("list") == {"step": [2, 4], "price": [14, 28]}
    saved = {"model": folder.model, "agents": folder.agents} | {name: folder.table(name) for name in ("sales", "ties")}
    for name, table in saved.items():
        assert len(table)
        assert model.table(name).equals(table), name
    assert model.table("feed").empty
    assert LLMModel().table("agents").empty
    with pytest.raises(InputError, match="Did you mean 'sales'"):
        model.table("sale")


def test_a_row_that_does_not_fit_names_the_table_and_its_columns():
    model = Counting()
    model.datacollector = mesa.DataCollector(tables={"talks": ["who", "said"]})
    with pytest.raises(UsageError, match="'talks' takes a value for each of who, said, but got 1"):
        model.add_row("talks", {"who": 1, "said": "Hello"})
    with pytest.raises(InputError, match="talks"):
        model.add_row("talk", 1, "Hello")
    assert model.datacollector.tables == {"talks": {"who": [], "said": []}}
