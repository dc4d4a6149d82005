from datetime import datetime

import pytest
from helpers import Asker, Fake
from townsfolk import Words, townsfolk

from llmabm import History, InputError, LLMAgent, LLMModel, or_missing
from llmabm.cognition import Mind

NOON = datetime(2025, 6, 2, 12)


def last_prompts(llm):
    return ["|".join(turn.content for turn in request.messages) for request in llm.requests]


def test_a_history_keeps_what_its_agent_is_told():
    model = LLMModel(llm=(llm := Fake(write=lambda _: "Fine.")))
    agent = LLMAgent(model)
    agent.history = History()
    agent.tell("You won.")
    for question in "One?", "Two?":
        model.think([agent], "say", question)
    assert last_prompts(llm) == ["You won.\nOne?", "You won.\nOne?|Fine.|Two?"]


def test_with_neither_it_comes_before_questions_until_one_is_answered_in_public():
    model = LLMModel(llm=(llm := Fake(write=lambda request: "" if "Mute" in str(request.messages) else "Fine.")))
    agent = LLMAgent(model, temperature=0)
    agent.tell("You won.")
    agent.tell("It rains.")
    model.think([agent], "say", "Aside?", private=True)
    model.think_together([or_missing(agent.say("Mute?"))])
    for question in "One?", "Two?":
        model.think([agent], "say", question)
    told = [f"You won.\nIt rains.\n{question}" for question in ("Aside?", "Mute?", "One?")]
    assert list(dict.fromkeys(last_prompts(llm))) == [*told, "Two?"]


def test_what_it_is_told_while_it_waits_for_an_answer_is_not_lost():
    model = LLMModel(llm=(llm := Fake()))
    agent, other = Asker(model), Asker(model)
    agent.tell("Ring.")
    model.think_together([agent.say("One?"), other.do(lambda _: agent.tell("Ring."))])
    model.think([agent], "say", "Two?")
    assert last_prompts(llm) == ["Ring.\nOne?", "Ring.\nTwo?"]


def test_an_actions_result_is_kept_by_a_history_alone():
    class Clerk(LLMAgent):
        def file(self):
            return "It is filed."

    model = LLMModel(llm=(llm := Fake()))
    (clerk := Clerk(model)).tell("Mail has come.")
    model.think_together([clerk.act("Now?", [clerk.file])])
    model.think([clerk], "say", "Next?")
    assert last_prompts(llm) == ["Next?"]


class Street(LLMModel):
    def __init__(self, n=3, **kwargs):
        super().__init__(**kwargs)
        self.now = NOON
        for agent in Asker.create_agents(self, n):
            agent.mind = Mind(agent, embedder=Words())

    def step(self):
        for agent in self.agents:
            agent.tell(f"House {agent.unique_id} is on fire.", source="radio")


def test_minds_store_it_in_one_batch_by_the_end_of_the_step():
    model = Street(llm=(llm := townsfolk()))
    model.step()
    stored = [(each.text, each.time, each.source) for agent in model.agents for each in agent.mind.memories]
    assert stored == [(f"House {number} is on fire.", NOON, "radio") for number in (1, 2, 3)]
    assert len(llm.batches) == 1


def test_a_mind_has_it_when_a_think_next_begins_or_ends():
    model = Street(n=1, llm=townsfolk())
    (agent,) = model.agents
    agent.tell("The bridge is closed.", now=NOON.replace(hour=9))
    ((recalled,),) = model.think_together([agent.mind.recall("bridge", NOON)])
    assert (recalled.text, recalled.time.hour) == ("The bridge is closed.", 9)
    model.think([agent], "do", lambda agent: agent.tell("The ferry runs."))
    assert len(agent.mind.memories) == 2


def test_blank_text_and_a_mind_with_no_time_are_refused():
    model = Street(llm=townsfolk())
    with pytest.raises(InputError, match="not blank"):
        LLMAgent(model).tell(" ")
    del model.now
    with pytest.raises(InputError, match="`now` must be a datetime"):
        model.step()
