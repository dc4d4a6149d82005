"""A model's reasoning is switched off, or else kept apart from what it says."""

import json
import math

import pytest
from helpers import Fake, ask, choose, say
from mock_server import completion, error, llm_of

from llmabm import MissingAnswer
from llmabm.llm import Session, records
from llmabm.llm.dry_run import dry_run_session

THOUGHT = "Okay, the user greets me.\nI " + "ponder and " * 40 + "decide."
SPEECH = "Good morning.\nHow are you?"
STYLES = {
    "think": "<think>\n{}\n</think>\n\n",
    "opened by the template": "{}\n</think>\n\n",
    "Mistral": "[THINK]{}[/THINK]",
    "harmony": "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "Gemma": "<|channel>thought\n{}<channel|>",
    "field": "{}\0",
}


def thinker(style, obeys=lambda body: False, speech=SPEECH, thought=THOUGHT):
    """Like a real server, it applies the stop text and the limit to all that it writes. A token is four letters."""

    def respond(body):
        text, finish = ("" if obeys(body) else STYLES[style].format(thought)) + speech, "stop"
        for stop in body.get("stop", []):
            text = text.partition(stop)[0]
        if len(text) > (room := 4 * body["max_tokens"]):
            text, finish = text[:room], "length"
        top = {"a": -0.1, "b": -3} if obeys(body) else {text: -0.01, "a": -9, "b": -5}
        fields = {"top": top} if body.get("logprobs") else {}
        if style == "field" and not obeys(body):
            fields["reasoning_content"], _, text = text.partition("\0")
        return completion(body, text, finish=finish, **fields)

    return respond


def line(agent):
    return agent.say("Hello", stop="\n", max_tokens=20, allow_cut=True)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.warns("The model reasons")
def test_reasoning_is_never_speech_and_the_log_keeps_it(server, style):
    server.respond, session = thinker(style), Session()
    assert ask(server.spec, line, n=3, session=session) == ["Good morning."] * 3
    assert all("ponder" in call["receipt"]["raw"] for call in records.calls(session.store))
    assert len(server.requests) <= 3 + 4
    assert session.ledger.spent.calls == len(server.requests)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.warns("The model reasons|For some questions")
def test_options_are_never_scored_in_the_reasoning(server, style):
    server.respond = thinker(style, speech="a")
    assert ask(server.spec, lambda agent: agent.score("Which?", ["a", "b"])) == [None]
    assert ask(server.spec, choose, n=3) == ["a"] * 3


def by_template(body):
    return body.get("chat_template_kwargs", {}).get("enable_thinking") is False


@pytest.mark.parametrize(
    ("provider", "obeys", "finding_out"),
    [
        ("vllm", by_template, 0),
        ("sglang", by_template, 0),
        ("llama.cpp", by_template, 0),
        ("ollama", lambda body: body.get("reasoning_effort") == "none", 0),
        ("openai", by_template, 1),
    ],
)
@pytest.mark.filterwarnings("ignore:Ollama applies")
def test_thinking_is_switched_off_where_the_server_allows_it(server, provider, obeys, finding_out):
    async def both(agent):
        return (await agent.score("Which?", ["a", "b"]))["a"], await line(agent)

    server.respond = thinker("field", obeys)
    assert ask(f"{provider}:mock@{server.url}", both) == [(pytest.approx(-0.1), "Good morning.")]
    assert len(server.requests) == 2 + finding_out


@pytest.mark.warns("The model reasons")
def test_a_switch_that_is_refused_is_dropped(server):
    thinking = thinker("think")
    server.respond = lambda body: error(400, "Bad request") if "reasoning_effort" in body else thinking(body)
    assert ask(server.spec, line) == ["Good morning."]


def test_a_model_that_is_seen_not_to_reason_gets_the_stop_text(server):
    server.respond = lambda body: completion(body, SPEECH)
    assert ask(server.spec, line, n=3) == ["Good morning."] * 3
    assert ["stop" in body for body in server.requests] == [False, True, True]


@pytest.mark.warns("The model reasons|Some replies were cut off while")
def test_reasoning_that_never_ends_is_a_missing_answer(server):
    server.respond = lambda body: completion(body, f"<think>{THOUGHT}", finish="length")
    with pytest.raises(MissingAnswer):
        ask(server.spec, line)


@pytest.mark.parametrize("options", [{}, {"think": True}])
@pytest.mark.warns("The model reasons|Some replies were cut off while")
def test_reasoning_that_the_template_opens_is_no_speech_where_it_outruns_its_room(server, options):
    brief, endless = (thinker("opened by the template", thought=THOUGHT * times) for times in (1, 100))
    server.respond = lambda body: (endless if "Hello" in str(body) else brief)(body)
    session = Session()
    with pytest.raises(MissingAnswer, match="cut off"):
        ask(llm_of(server, **options), line, session=session)
    assert all(not call["reply"] and "ponder" in call["receipt"]["raw"] for call in records.calls(session.store))


@pytest.mark.warns("The model reasons")
def test_a_model_that_reasons_at_length_on_the_simplest_question_is_found_out(server):
    server.respond = thinker("opened by the template", thought=THOUGHT * 8)
    assert ask(server.spec, line, n=3) == ["Good morning."] * 3


def test_a_model_that_never_ends_a_reply_is_not_taken_to_reason(server):
    server.respond = lambda body: completion(body, SPEECH + " And so on." * body["max_tokens"], finish="length")
    assert ask(server.spec, line, n=3) == ["Good morning."] * 3
    assert len(server.requests) == 3 + 3


def test_thinking_can_be_asked_for(server):
    server.pose_as("vllm")
    server.respond, session = thinker("field", by_template, speech="b"), Session()
    assert ask(llm_of(server, think=True), choose, session=session) == ["b"]
    (body,), (call,) = server.requests, records.calls(session.store)
    assert (body["chat_template_kwargs"]["enable_thinking"], body["messages"][-1]["role"]) == (True, "user")
    assert json.loads(call["receipt"]["raw"])["reasoning_content"] == THOUGHT


@pytest.mark.parametrize("option", [{"reasoning_tokens": 500}, {"extra": {"reasoning_effort": "low"}}])
def test_a_user_who_has_seen_to_reasoning_is_not_overruled(server, option):
    server.pose_as("vllm")
    server.respond = thinker("field", by_template)
    assert ask(llm_of(server, **option), line) == ["Good morning."]
    assert not any(map(by_template, server.requests))


@pytest.mark.parametrize("style", [style for style in STYLES if style != "field"])
def test_any_back_end_has_its_reasoning_stripped(style):
    assert ask(Fake(write=lambda request: STYLES[style].format(THOUGHT) + "Hi"), say) == ["Hi"]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (lambda agent: agent.choose("Which?", ["a", "b"], reason=True, purpose="vote"), "b"),
        (lambda agent: agent.rate("How much?", 1, 2, reason=True, purpose="vote"), 2),
    ],
)
def test_any_model_can_reason_first_and_is_then_scored_on_its_reasons(question, answer):
    def score(request):
        heard = reasons in [message.content for message in request.messages if message.role == "assistant"]
        return [math.log(0.1), math.log(0.9)] if heard else [math.log(0.9), math.log(0.1)]

    reasons, session = "The second is kinder.", Session()
    assert ask(Fake(score, lambda request: reasons), question, temperature=0, session=session) == [answer]
    first, second = records.calls(session.store)
    assert (first["purpose"], first["reply"], second["purpose"]) == ("vote reasons", reasons, "vote")


@pytest.mark.parametrize(("options", "room"), [({}, 0), ({"think": True}, 2048), ({"reasoning_tokens": 500}, 500)])
def test_a_dry_run_counts_the_reasoning_that_is_asked_for(server, options, room):
    ask(llm_of(server, **options), line, session=(session := dry_run_session()))
    assert (session.ledger.spent.completion_tokens, server.requests) == (20 + room, [])
