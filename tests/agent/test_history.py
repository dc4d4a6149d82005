"""Prompts of several turns, and an agent's running history."""

import itertools

import pytest
from helpers import SMOL, Asker, Fake, ask
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict

from llmabm import History, InputError, LLMModel, Message, MissingAnswer, UsageError, or_missing, together
from llmabm.llm import Session, records

TURNS = [Message("user", "Hello"), Message("assistant", "Hi"), Message("user", "Well?")]


class Pet(BaseModel):
    legs: int = 4


def wait():
    """Do nothing."""


def sit():
    """Sit down."""


QUESTIONS = {
    "choose": lambda agent, prompt, **how: agent.choose(prompt, ["a", "b"], **how),
    "rate": lambda agent, prompt, **how: agent.rate(prompt, 1, 3, **how),
    "score": lambda agent, prompt, **how: agent.score(prompt, ["a", "b"], **how),
    "say": lambda agent, prompt, **how: agent.say(prompt, **how),
    "fill": lambda agent, prompt, **how: agent.fill(prompt, Pet, **how),
    "act": lambda agent, prompt, **how: agent.act(prompt, [wait, sit], **how),
}


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("prompt", [TURNS, [turn._asdict() for turn in TURNS]])
def test_any_question_takes_turns_and_a_persona(question, prompt):
    llm = Fake(write=lambda request: '{"legs": 2}')
    ask(llm, lambda agent: QUESTIONS[question](agent, prompt, persona="Stand-in"), persona="Own")
    *before, last = llm.requests[0].messages
    assert before == [("system", "Stand-in"), *TURNS[:2]]
    assert (last.role, last.content.partition("\n")[0]) == ("user", "Well?")


def test_a_system_message_follows_the_persona():
    llm = Fake()
    ask(llm, lambda agent: agent.say([Message("system", "Be brief."), *TURNS]), persona="You are Ann.")
    assert llm.requests[0].messages == (("system", "You are Ann.\nBe brief."), *TURNS)


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ([], "list of Messages"),
        (TURNS[0], "list of Messages"),
        (["Hello"], "must be a Message"),
        ([Message("tool", "x")], "must be a Message"),
        (TURNS[:2], "use prefill"),
        ([*TURNS, Message("system", "x"), TURNS[0]], "Only the first"),
    ],
)
def test_wrong_turns_are_named(prompt, cause):
    with pytest.raises(InputError, match=cause):
        ask(Fake(), lambda agent: agent.choose(prompt, ["a", "b"]))


def with_history(llm, history, *actions, **kwargs):
    model = LLMModel(llm=llm, seed=0, temperature=0, **kwargs)
    agent = Asker(model, persona="You play.")
    agent.history = history
    for action in actions:
        model.think([agent], "do", action)
    return agent


def test_questions_answers_and_news_come_before_the_next_question():
    llm = Fake(lambda request: [-0.1, -3], lambda request: " fine.")
    with_history(
        llm,
        History(),
        lambda agent: agent.choose("Round 1.", ["a", "b"], instruct=False),
        lambda agent: agent.history.tell("You won."),
        lambda agent: agent.choose("In secret?", ["a", "b"], private=True),
        lambda agent: agent.score("And this?", ["a", "b"]),
        lambda agent: agent.say("How was it?", prefill="It was"),
        lambda agent: agent.say("Round 2."),
    )
    assert llm.requests[-1].messages == (
        ("system", "You play."),
        ("user", "Round 1."),
        ("assistant", "Answer: a"),
        ("user", "You won.\nHow was it?"),
        ("assistant", "It was fine."),
        ("user", "Round 2."),
    )


def test_a_missing_answer_leaves_no_trace_and_questions_asked_together_do_not_see_each_other():
    llm = Fake(write=lambda request: "" if request.messages[-1].content == "Mute" else "Yes")
    agent = with_history(llm, History(), lambda a: together(or_missing(a.say("Mute")), a.say("One"), a.say("Two")))
    assert [message.content for message in agent.history.messages] == ["One", "Yes", "Two", "Yes"]
    assert {len(request.messages) for request in llm.requests} == {2}


def test_an_attribute_named_history_that_is_a_users_own_is_left_alone():
    llm = Fake()
    assert with_history(llm, ["mine"], *[lambda agent: agent.say("Hello")] * 2).history == ["mine"]
    assert len(llm.requests) == 1


@given(st.integers(1, 9), st.integers(20, 200), st.booleans())
def test_a_history_keeps_its_latest_turns_within_both_limits(turns, tokens, sliding):
    history = History(turns, tokens, sliding=sliding)
    for number in range(30):
        history.tell(f"News {number}")
        history._add((Message("user", f"Question {number}"), Message("assistant", str(number))))
        kept = [int(message.content) for message in history.messages if message.role == "assistant"]
        assert kept == list(range(number + 1 - len(kept), number + 1))
        assert 1 <= len(kept) <= turns
        assert sum(len(message.content) for message in history.messages) <= 4 * tokens
    assert not sliding or len(kept) >= min(turns, 4 * tokens // 20)


@pytest.mark.parametrize(("sliding", "fresh_starts"), [(False, 5), (True, 21)])
def test_most_prompts_begin_as_the_last_one_did(sliding, fresh_starts):
    llm = Fake()
    with_history(llm, History(8, sliding=sliding), *[lambda a, n=n: a.say(f"Round {n}") for n in range(30)])
    prompts = [request.messages for request in llm.requests]
    assert sum(later[: len(earlier)] != earlier for earlier, later in itertools.pairwise(prompts)) == fresh_starts


@pytest.mark.local
def test_the_local_engine_reads_only_the_new_turn():
    session, rules = Session(), "The rules are long and dull. " * 20
    rounds = [lambda agent, n=n: agent.choose(f"{rules}Round {n}. Is ice cold?", ["Yes", "No"]) for n in range(4)]
    with_history(f"hf:{SMOL}", History(), *rounds, session=session)
    last = list(records.calls(session.store))[-1]["receipt"]
    assert last["computed_tokens"] < 0.3 * last["prompt_tokens"]


@pytest.mark.parametrize("limits", [(0, None), (None, None), (2.5, 100)])
def test_a_history_needs_a_limit(limits):
    with pytest.raises(InputError, match="needs a limit"):
        History(*limits)


def test_a_form_has_no_key_that_its_schema_lacks():
    class Loose(BaseModel):
        model_config = ConfigDict(extra="allow")
        legs: int

    (pet,) = ask(Fake(write=lambda request: '{"legs": 2, "wings": 2}'), lambda agent: agent.fill("A pet?", Loose))
    assert pet.model_dump() == {"legs": 2}
    with pytest.raises(MissingAnswer):  # Its default of 4 legs is not what the LLM said.
        ask(Fake(write=lambda request: '{"number_of_legs": 2}'), lambda agent: agent.fill("A pet?", Pet))


def test_a_history_on_the_class_is_refused_and_not_passed_over():
    with pytest.raises(UsageError, match="of its own"):
        type("Player", (Asker,), {"history": History()})
