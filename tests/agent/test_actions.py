"""Typed actions."""

import enum
import json
import math
from typing import Annotated, Literal

import mesa
import networkx as nx
import pytest
from helpers import Fake, outputs
from pydantic import BaseModel, Field

from llmabm import Action, History, LLMAgent, LLMModel, MissingAnswer, OneOf, Refusal, UsageError, or_missing
from llmabm.batch import replay, run


class Way(enum.Enum):
    NORTH = "up north"
    SOUTH = 2


class Item(BaseModel):
    name: str


class Villager(LLMAgent):
    coins = 2

    async def live(self, names, **how):
        return await or_missing(self.act("What now?", [getattr(self, name) for name in names], **how))

    def wait(self):
        """Do nothing."""

    def give(
        self,
        friend: Annotated["Villager", OneOf(lambda self: self.neighbors)],
        coins: Annotated[int, Field(gt=0, le=4)],
    ):
        """Give coins to a friend.

        Args:
            coins: How many of them.
        """
        if coins > self.coins:
            raise Refusal(f"You have only {self.coins}.")
        return f"You gave {coins}."

    def move(self, way: Way, pace: "Literal['slow', 'fast'] | None", alone: bool, unasked=7):
        return self

    async def advertise(self, schema: Item, price: Annotated[float, Field(gt=0)], way: Way):
        return await self.say(f"Praise the {schema.name}.")

    def fly(self):
        raise Refusal("You have no wings.")


def preferring(*texts, write=None):
    """The options that come first in ``texts`` are by far the likeliest."""

    def score(request):
        ranks = [texts.index(option) if option in texts else len(texts) for option in request.options]
        return [-0.01 - 30 * (rank - min(ranks)) for rank in ranks]

    return Fake(score, write)


def village(llm, n=3, **kwargs):
    model = LLMModel(llm=llm, seed=0, **kwargs)
    Villager.create_agents(model, n)
    model.connect(nx.cycle_graph(n))
    return model, list(model.agents)


def act(llm, *names, **how):
    model, (first, *_) = village(llm)
    return model.think([first], "live", names, **how)[0], model


def test_docstrings_and_hints_describe_the_actions_and_closed_arguments_are_scored():
    llm = preferring("give", "Agent 3", "2")
    action, model = act(llm, "wait", "give")
    assert action == Action("give", {"friend": list(model.agents)[2], "coins": 2}, "You gave 2.")
    menu, friend, coins = llm.requests
    assert "- wait: Do nothing.\n- give: Give coins to a friend.\n" in menu.messages[-1].content
    assert (friend.options, coins.options) == (("Agent 2", "Agent 3"), ("1", "2", "3", "4"))
    assert coins.messages[: len(friend.messages)] == friend.messages
    assert "How many of them." in coins.messages[-1].content
    assert model.table("actions").to_dict("records") == [
        {
            "step": 0,
            "agent": 1,
            "attempt": 1,
            "action": "give",
            "arguments": {"friend": "Agent 3", "coins": 2},
            "outcome": "done",
            "result": "You gave 2.",
        }
    ]


def test_enums_literals_none_and_booleans_arrive_as_themselves():
    llm = preferring("south", "none", "no")
    action, _ = act(llm, "move")
    assert action.arguments == {"way": Way.SOUTH, "pace": None, "alone": False}
    assert [request.options for request in llm.requests] == [
        ("up north", "south"),
        ("slow", "fast", "none"),
        ("yes", "no"),
    ]


def test_temperature_and_bias_mean_what_they_do_elsewhere():
    llm = Fake(
        lambda request: (
            [math.log(0.75), math.log(0.25)][: len(request.options)]
            if "wait" in request.options
            else [-1] * len(request.options)
        )
    )

    def waiting(temperature, **how):
        model, agents = village(llm, 1500, temperature=temperature)
        return sum(action.name == "wait" for action in model.think(agents, "live", ["wait", "move"], **how)) / 1500

    assert waiting(0.5) == pytest.approx(0.9, abs=0.03)
    assert waiting(1, bias={"move": math.log(3)}) == pytest.approx(0.5, abs=0.04)


def test_open_arguments_are_written_and_invalid_ones_never_reach_the_method():
    replies = iter(
        [
            '{"schema": {"name": "pie"}, "price": -1}',
            '{"schema": {"name": "pie"}, "price": 2, "tip": 1}',
            '{"schema": {"name": "pie"}, "price": 2}',
            "Delicious.",
        ]
    )
    llm = preferring("up north", write=lambda request: next(replies))
    action, _ = act(llm, "advertise")
    assert action == Action("advertise", {"schema": Item(name="pie"), "price": 2, "way": Way.NORTH}, "Delicious.")
    assert list(json.loads(llm.requests[1].schema)["properties"]) == ["schema", "price"]

    action, model = act(preferring(write=lambda request: '{"schema": {"name": "pie"}, "price": NaN}'), "advertise")
    assert isinstance(action, MissingAnswer)
    assert model.table("actions")[["action", "outcome"]].to_numpy().tolist() == [["advertise", "missing"]]


def test_an_agent_hears_a_refusal_and_is_not_offered_the_same_again():
    llm = preferring("fly", "give", "Agent 2", "4", "1")
    action, model = act(llm, "fly", "give", "wait")
    assert action.arguments["coins"] == 1
    assert list(model.table("actions")["outcome"]) == ["refused", "refused", "done"]
    heard = " ".join(turn.content for turn in llm.requests[-1].messages)
    assert "You have no wings." in heard
    assert "You have only 2." in heard
    assert (llm.requests[1].options, llm.requests[-1].options) == (("give", "wait"), ("1", "2", "3"))


def test_when_all_is_refused_the_answer_is_missing():
    action, model = act(Fake(), "fly")
    assert "refused" in action.reason
    assert list(model.table("actions")["outcome"]) == ["refused", "missing"]


def test_an_action_with_nobody_to_choose_is_not_offered():
    llm = Fake()
    model, agents = village(llm, 1)
    assert (model.think(agents, "live", ["give", "wait"])[0].name, llm.requests) == ("wait", [])


def test_a_hundred_agents_act_in_as_many_batches_as_one():
    llm = preferring("give", "1")
    model, agents = village(llm, 100)
    model.think(agents, "live", ["wait", "give"])
    assert (len(llm.batches), len(model.table("actions"))) == (1 + 2 + 2, 100)  # The back end takes 64 at a time.


def test_a_back_end_with_no_scores_can_act():
    llm = Fake(write=lambda request: {"Action:": "give", "Friend:": "Agent 2.", "Coins:": "**2**"}[request.prefill])
    llm.scores = False
    assert act(llm, "wait", "give")[0].result == "You gave 2."


def test_a_history_keeps_the_action_and_what_came_of_it():
    model, (first, *_) = village(preferring("give", "Agent 2", "1"))
    first.history = History()
    model.think([first], "live", ["wait", "give"])
    assert [turn.content for turn in first.history.messages][1:] == [
        "Action: give (friend: Agent 2, coins: 1)",
        "You gave 1.",
    ]


def unhinted(amount): ...
def unlisted(friend: Villager): ...
def unknown(friend: "Nobody"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ([], "list of methods"),
        (unhinted, "list of methods"),
        ([None], "no brackets"),
        ([unhinted], "type hint for amount"),
        ([unlisted], "OneOf"),
        ([unknown], "Nobody"),
    ],
)
def test_a_wrong_action_is_named_before_any_call(actions, cause):
    llm = Fake()
    model, (first, *_) = village(llm)
    with pytest.raises(UsageError, match=cause):
        model.think([first], "act", "What now?", actions)
    assert not llm.requests


class Village(LLMModel):
    def __init__(self, tables=None, steps=2):
        super().__init__()
        Villager.create_agents(self, 4)
        self.connect(nx.cycle_graph(4))
        self.datacollector = mesa.DataCollector(tables=dict.fromkeys(tables or [], ("x",)))

    def step(self):
        self.think(self.agents, "live", ["give", "move"], shuffle=True)


def test_actions_land_in_the_folder_and_replay():
    folder = run(Village, "out", llm=Fake())
    done = folder.table("actions").query("outcome == 'done'")
    assert sorted(zip(done["step"], done["agent"], strict=True)) == [
        (step, agent) for step in (1, 2) for agent in range(1, 5)
    ]
    assert "0x" not in (folder.path / "actions.jsonl").read_text()
    files = ["model.csv", "actions.jsonl"]
    assert outputs(replay("out", "again", model=Village).path, files) == outputs(folder.path, files)
    with pytest.raises(Exception, match="Give yours another name"):
        run(Village, "clash", llm=Fake(), tables=["actions"])


Fruit = Annotated[str, OneOf(lambda self: {"pear", "apple"})]


class Basket(BaseModel):
    fruit: Fruit


class Shopper(LLMAgent):
    class Size(enum.Enum):
        BIG = 1
        SMALL = 2

    def stock(self):
        return ["pear", "apple"]

    def in_pydantics_style(self, value: int = Field(1, ge=1, le=2)): ...
    def optional(self, value: Fruit | None): ...
    def optional_number(self, value: Annotated[int | None, Field(ge=1, le=2)]): ...
    def class_function(self, value: "Annotated[str, OneOf(stock)]"): ...
    def class_enum(self, value: "Size"): ...
    def quoted_twice(self, value: "'Fruit'"): ...
    def several(self, value: list[Fruit]): ...
    def nested(self, value: Basket): ...
    def or_any_number(self, value: Fruit | int): ...
    def alike(self, value: Literal["none"] | None): ...


def offered(name):
    llm = Fake()
    agent = Shopper(model := LLMModel(llm=llm, seed=0))
    model.think([agent], "act", "What now?", [getattr(agent, name)])
    return llm.requests[0].options


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("in_pydantics_style", ("1", "2")),
        ("optional", ("apple", "pear", "none")),
        ("optional_number", ("1", "2", "none")),
        ("class_function", ("pear", "apple")),
        ("class_enum", ("big", "small")),
        ("quoted_twice", ("apple", "pear")),
    ],
)
def test_a_limit_holds_however_the_hint_is_written(name, values):
    assert offered(name) == values


@pytest.mark.parametrize("name", ["several", "nested", "or_any_number", "alike"])
def test_a_limit_that_cannot_be_kept_is_refused(name):
    with pytest.raises(UsageError, match=r"must mark the whole|both shown as 'none'"):
        offered(name)


class Tagged(BaseModel):
    tags: set[str] = Field(alias="Tags")


class Clerk(LLMAgent):
    def file(self, tags: set[str], inner: list[Tagged]):
        inner.clear()
        self.history.tell("It is filed.")

    async def dictate(self):
        await self.say("Go on.")


def test_the_table_and_the_history_hold_what_was_asked_for_in_one_order():
    tags, in_order = list("hgfedcba"), list("abcdefgh")
    llm = Fake(write=lambda request: json.dumps({"tags": tags, "inner": [{"Tags": tags}]}))
    clerk = Clerk(model := LLMModel(llm=llm, seed=0))
    clerk.history = History()
    model.think([clerk], "act", "What now?", [clerk.file])
    assert list(model.table("actions")["arguments"]) == [{"tags": in_order, "inner": [{"tags": in_order}]}]
    assert [turn.content[:12] for turn in clerk.history.messages] == ["What now?\nYo", "Action: file", "It is filed."]

    llm._write = lambda request: json.dumps({"Tags": tags})
    model.think([clerk], "fill", "Which?", Tagged)
    assert json.loads(clerk.history.messages[-1].content) == {"Tags": in_order}


def test_an_attempt_whose_method_gets_no_answer_is_a_row_too():
    clerk = Clerk(model := LLMModel(llm=Fake(write=lambda request: ""), seed=0))
    model.think_together([or_missing(clerk.act("What now?", [clerk.dictate]))])
    assert model.table("actions")[["action", "outcome"]].to_numpy().tolist() == [["dictate", "missing"]]
