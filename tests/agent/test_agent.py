import math
from collections import Counter

import pytest
from helpers import Asker, Fake, ask
from pydantic import BaseModel

from llmabm import BackendError, InputError, LLMModel, MissingAnswer, together
from llmabm.llm import Scores, Session, Text, records


def odds(*chances):
    return Fake(lambda request: [math.log(chance) for chance in chances])


@pytest.mark.parametrize(
    ("settings", "bias", "share"),
    [
        ({}, {}, 0.75),
        ({"temperature": 0.5}, {}, 0.9),
        ({"temperature": 0}, {}, 1),
        ({"top_p": 0.7}, {}, 1),
        ({}, {"b": math.log(3)}, 0.5),
    ],
)
def test_choices_follow_the_scores(settings, bias, share):
    llm = odds(0.6, 0.2)
    picks = ask(llm, lambda agent: agent.choose("Which?", ["a", "b"], bias=bias), n=4000, **settings)
    assert picks.count("a") / 4000 == pytest.approx(share, abs=0.025)
    assert len(llm.requests) == 1


def test_ties_at_temperature_zero_are_drawn():
    picks = Counter(ask(Fake(), lambda agent: agent.choose("Which?", ["a", "b"]), n=400, temperature=0))
    assert 160 < picks["a"] < 240


def test_the_llm_sees_the_persona_and_prompt_and_nothing_else():
    llm = odds(0.01, 0.01, 0.98)
    assert ask(llm, lambda agent: agent.rate("Good?", -1, 1), persona="A {baker}.", temperature=0) == [1]
    (request,) = llm.requests
    assert request.messages == (("system", "A {baker}."), ("user", "Good?\nAnswer with one whole number from -1 to 1."))
    assert request.options == ("-1", "0", "1")


def test_questions_in_a_row_travel_as_one_batch_each():
    async def twice(agent):
        first = await agent.say(f"Agent {agent.unique_id}")
        return await together(agent.say(first), agent.say(f"{first}!"))

    llm = Fake(write=lambda request: request.messages[-1].content + ".")
    assert ask(llm, twice, n=3)[2] == ["Agent 3..", "Agent 3.!."]
    assert [len(batch) for batch in llm.batches] == [3, 6]


def test_agents_and_replicates_do_not_share_a_sample_but_a_rerun_does():
    def texts(seed):
        return ask(Fake(), lambda agent: agent.say("Hello"), n=5, seed=seed)

    assert len({*texts(1), *texts(2)}) == 10
    assert texts(1) == texts(1)


def test_an_agents_draws_do_not_depend_on_the_others():
    def picks(order):
        model = LLMModel(llm=Fake(), seed=3)
        agents = [Asker(model) for _ in range(6)]
        return model.think([agents[i] for i in order], "do", lambda agent: agent.rate("?", 0, 1000))

    assert picks([4, 1]) == [picks(range(6))[4], picks(range(6))[1]]


def test_fill_tries_again_until_the_schema_fits():
    class Pet(BaseModel):
        legs: int

    replies = iter(['{"legs": "many"}', '{"legs": 4}'])
    session = Session()
    assert ask(Fake(write=lambda _: next(replies)), lambda a: a.fill("A pet?", Pet), session=session) == [Pet(legs=4)]
    assert [call["outcome"] for call in records.calls(session.store)] == ["invalid", "ok"]


def test_cut_text_counts_only_where_it_is_allowed():
    llm = Fake(write=lambda _: Text("and so", "length"))
    assert ask(llm, lambda agent: agent.say("Go on", allow_cut=True)) == ["and so"]
    with pytest.raises(MissingAnswer, match="cut off at 200 tokens"):
        ask(llm, lambda agent: agent.say("Go on"))


def test_a_back_end_without_scores_is_sampled_and_refuses_a_bias():
    llm = Fake(lambda request: [], lambda request: "**B**")
    assert ask(llm, lambda agent: agent.choose("Which?", ["a", "b"])) == ["b"]
    with pytest.raises(InputError, match="sampled mode"):
        ask(llm, lambda agent: agent.choose("Which?", ["a", "b"], bias={"a": 1}))


@pytest.mark.parametrize("logprobs", [[-1.0], [math.nan, -1.0]])
def test_faulty_scores_are_never_stored(logprobs):
    session = Session()
    with pytest.raises(BackendError, match="scored 2 options"):
        ask(Fake(lambda request: logprobs), lambda agent: agent.choose("Which?", ["a", "b"]), session=session)
    assert not session.store.has_replies()


@pytest.mark.parametrize(
    "action",
    [
        *[lambda a, options=options: a.choose("?", options) for options in ["ab", [], ["a", "a"], ["a", ""], [1, "1"]]],
        lambda a: a.choose("?", ["a"], bias={"b": 1}),
        lambda a: a.rate("?", 5, 1),
        lambda a: a.say(None),
        lambda a: a.say("?", max_tokens=0),
        lambda a: a.fill("?", dict),
    ],
)
def test_a_wrong_question_is_refused_before_it_is_asked(action):
    llm = Fake()
    with pytest.raises(InputError):
        ask(llm, action)
    assert not llm.requests


def test_agents_may_use_different_back_ends():
    model = LLMModel(llm=Fake(write=lambda _: "first"))
    agents = [Asker(model), Asker(model, llm=Fake(write=lambda _: "second", name="other"))]
    assert model.think(agents, "do", lambda agent: agent.say("Hello")) == ["first", "second"]


def test_five_messages_to_one_agent_in_a_step_all_arrive():
    model = LLMModel(llm=Fake())
    *senders, hearer = [Asker(model) for _ in range(6)]

    async def speak(agent):
        agent.send(hearer, await agent.say("Hello"))
        return agent.receive()

    assert model.think([*senders, hearer], "do", speak)[-1] == []  # Nothing arrives while agents think.
    assert [sender for sender, _ in hearer.receive()] == [*senders, hearer]
    assert hearer.receive() == []


def test_scores_as_a_dictionary_are_refused_even_if_its_keys_are_numbers():
    llm = Fake()
    llm.score = lambda requests: [Scores({"1": -2.0, "2": -0.2}) for _ in requests]
    with pytest.raises(BackendError, match="in the order of the options"):
        ask(llm, lambda agent: agent.rate("How much?", 1, 2))
