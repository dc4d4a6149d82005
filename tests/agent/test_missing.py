"""What ``or_missing`` returns never passes for an answer."""

import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import mesa
import numpy as np
import pytest
from helpers import INPUTS, Fake, ask

from llmabm import History, LLMAgent, LLMModel, Message, MissingAnswer, UsageError, or_missing
from llmabm.batch import sweep
from llmabm.cognition import Mind
from llmabm.feed import Feed
from llmabm.prompts import Prompts

NOW = datetime(2025, 6, 2)


def mute():
    """It answers 4, except to a prompt that says "mute"."""
    return Fake(lambda request: [], lambda request: "" if "mute" in request.messages[-1].content else "4")


@pytest.fixture
def missing():
    return ask(mute(), lambda agent: or_missing(agent.say("mute")))[0]


def test_it_is_a_false_missing_answer_that_keeps_its_reason_apart(missing):
    for each in missing, copy.deepcopy(missing), pickle.loads(pickle.dumps(missing)):
        assert isinstance(each, MissingAnswer)
        assert not each
        assert "usable" not in f"{each} {[each]} {each!s}"
        assert "no usable answer" in each.reason


def test_raised_again_it_is_an_ordinary_error(missing):
    def give_up(agent):
        raise missing

    with ThreadPoolExecutor() as pool, pytest.raises(MissingAnswer) as caught:  # It tests an error by its truth.
        pool.submit(ask, mute(), give_up).result()
    assert "no usable answer" in str(caught.value)
    try:
        raise missing
    except MissingAnswer as error:
        message = str(error)
    assert message == missing.reason
    assert not missing


@pytest.mark.parametrize(
    "use", [lambda x: x + 1, lambda x: sum([2, x]), lambda x: x > 3, lambda x: np.mean([1, x]), float, round]
)
def test_arithmetic_on_it_names_the_cause(missing, use):
    with pytest.raises(UsageError, match=r"missing answer.*isinstance.*no usable answer"):
        use(missing)


@pytest.mark.parametrize(
    "wording", [lambda x: x, str, lambda x: f"Ann said {[x]}", lambda x: Prompts({"p": "{x}!"})("p", x=x)]
)
@pytest.mark.parametrize(
    "use",
    [
        lambda agent, text: agent.say(text),
        lambda agent, text: agent.choose(text, ["a", "b"]),
        lambda agent, text: agent.choose("Which?", ["a", text], instruct=False),
        lambda agent, text: agent.rate([Message("user", str(text))], 1, 5),
        lambda agent, text: agent.say("Well?", persona=str(text)),
        lambda agent, text: agent.embed(text),
        lambda agent, text: agent.send(agent, text),
        lambda agent, text: agent.tell(text),
        lambda agent, text: History().tell(text),
        lambda agent, text: Feed(agent.model).post(agent, text),
        lambda agent, text: Mind(agent).remember(text, NOW),
        lambda agent, text: Mind(agent).remember_speech(text, NOW, speaker="Ann", hearer="Bob"),
    ],
)
def test_no_text_that_is_made_from_it_reaches_an_agent(missing, wording, use):
    llm = mute()
    with pytest.raises(UsageError, match="holds a missing answer"):
        ask(llm, lambda agent: use(agent, wording(missing)))
    assert not llm.requests


class Rater(LLMAgent):
    async def rate_it(self):
        self.n = await or_missing(self.rate("mute" if self.unique_id == 2 else "How much?", 1, 5))
        self.both, self.text = [self.n, {"n": self.n}], str(self.n)
        self.model.add_row("notes", self.n, self.both)
        await self.act("Now?", [self.report])

    def report(self):
        return self.n


class Ratings(LLMModel):
    def __init__(self, steps: int = 3, rng=None):
        super().__init__(rng=rng)
        _, self.second = Rater.create_agents(self, 2)
        self.datacollector = mesa.DataCollector(
            {"second": lambda model: model.second.n},
            {name: name for name in ("n", "both", "text")},
            tables={"notes": ["n", "both"]},
        )

    def step(self):
        self.think(self.agents, "rate_it")
        self.datacollector.collect(self)


def test_it_is_blank_in_every_table_of_a_folder(quick_reports):
    folder = sweep(Ratings, "out", llm=mute(), runs=1)
    assert (folder.path / "agents.csv").read_text().splitlines()[1:3] == [
        '0,1,1,4,"[4, {""n"": 4}]",4',
        '0,1,2,,"[null, {""n"": null}]",',
    ]
    assert folder.agents["n"].dtype == float
    assert folder.table("actions")["result"].isna().tolist() == [False, True] * 3
    assert json.loads((folder.path / "notes.jsonl").read_text().splitlines()[1]) == {
        "run": 0,
        "n": None,
        "both": [None, {"n": None}],
    }
    for name in "model.csv", "results.csv":
        assert (folder.path / name).read_text().splitlines()[1].endswith(",")


def test_a_data_collector_has_numbers_and_gaps():
    model = Ratings(llm=mute())
    model.run_model()
    collector = model.datacollector
    for table in collector.get_agent_vars_dataframe(), collector.get_table_dataframe("notes"):
        assert table["n"].dtype == float
        assert (table["n"].mean(), table["n"].count()) == (4, 3)
        assert table["both"].iloc[-1] == [None, {"n": None}]
    assert model.summary() == {"second": None}
    assert isinstance(model.second.both[0], MissingAnswer)


def test_a_run_with_no_answers_leaves_blank_cells(cli, tmp_path):
    source = INPUTS / "missing_as_data.py"
    done = cli("run", f"{source}:M", "--llm", f"{source}:Blank", "--out", "out")
    assert done.out.startswith("False")
    assert (tmp_path / "out" / "agents.csv").read_text().splitlines() == ["step,agent,why,n", "1,1,,"]
