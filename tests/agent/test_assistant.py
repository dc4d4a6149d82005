from pathlib import Path

import mesa
import pytest
from helpers import Fake, outputs
from pydantic import BaseModel

from llmabm import Assistant, LLMAgent, LLMModel, Parameters, UsageError
from llmabm.batch import replay, run


class Mark(BaseModel):
    mark: int


def test_it_asks_every_question_as_an_agent_in_its_place_would():
    def answers(make):
        llm = Fake(write=lambda request: f'{{"mark": {request.seed % 100}}}')
        model = LLMModel(llm=llm, seed=3)
        one = make(model, persona="You judge.", temperature=1)
        asked = [one.choose("Who?", ["Ann", "Bo", "Cy"]), one.rate("How?", 1, 99), one.score("So?", ["x", "y"])]
        return model.think_together([*asked, one.say("Why?"), one.fill("Mark?", Mark)]), llm.batches

    assert answers(Assistant) == answers(LLMAgent)


class Contest(LLMModel):
    class Params(Parameters):
        steps: int = 2

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        LLMAgent(self)
        self.judge = Assistant(self)
        LLMAgent(self)
        self.datacollector = mesa.DataCollector({"mark": "mark"}, {"persona": "persona"})

    def step(self):
        speeches = self.think(self.agents, "say", "Speak.")
        self.mark = sum(self.think_together(self.judge.rate(text, 1, 9, purpose="mark") for text in speeches))
        self.datacollector.collect(self)


def test_its_calls_are_batched_logged_and_replayed_and_it_is_in_no_table_of_agents():
    llm = Fake()
    folder = run(Contest, "out", llm=llm, seed=0)
    assert [len(batch) for batch in llm.batches] == [2, 2, 2, 2]
    assert set(folder.agents["agent"]) == {1, 3}
    assert set(folder.calls.query("purpose == 'mark'")["agent"]) == {2}
    assert outputs(replay("out", "again", model=Contest).path) == outputs(Path("out"))
    assert Contest(llm=llm).agent_types == [LLMAgent]


def test_the_models_temperature_does_not_reach_it():
    model = LLMModel(llm=Fake(lambda request: [-0.6, -0.8]), temperature=5)
    assert model.think_together(Assistant(model).choose("Which?", ["a", "b"]) for _ in range(30)) == ["a"] * 30


def test_a_subclasss_method_that_is_not_awaited_is_an_error():
    class Coder(Assistant):
        async def code(self):
            self.label()

        async def label(self):
            return await self.say("Label it.")

    model = LLMModel(llm=Fake())
    with pytest.raises(UsageError, match=r"label\(\) was called but never ran"):
        model.think([Coder(model)], "code")
    with pytest.raises(UsageError, match="An Assistant needs an LLMModel"):
        Assistant(mesa.Model())
