"""Prompts that Ollama cuts, on a mock that follows its server/prompt.go and llm/llama_server.go."""

import re

import pytest
from helpers import ask
from mock_server import completion

from llmabm import BudgetExceeded, InputError
from llmabm.llm import Budget, EmbedRequest, Session, from_spec

pytestmark = pytest.mark.filterwarnings("ignore:Ollama applies")
CONTEXT, HALVED = 4096, 2050


def count(messages):
    return sum(4 + len(re.findall(r"\d|[^\s\d]+", turn["content"])) for turn in messages)


def ollama(server, name="llama3.2:latest", owner="library", *, halves=True, is_loaded=True):
    def respond(body):
        turns = list(body["messages"])
        while count(turns) > CONTEXT and len(others := [turn for turn in turns if turn["role"] != "system"]) > 1:
            turns.remove(others[0])
        tokens = count(turns) if count(turns) < CONTEXT else HALVED if halves else CONTEXT
        said = "Hi" if body["max_tokens"] > 1 else "H"
        return completion(body, said, prompt_tokens=tokens, fingerprint="fp_ollama")

    server.respond = respond
    server.pages["/v1/models"] = {"data": [{"id": name, "owned_by": owner}]}
    server.pages["/api/ps"] = {"models": [{"name": name, "context_length": CONTEXT}] * is_loaded}


def saying(text, **options):
    return lambda agent: agent.say(text, **options)


@pytest.mark.parametrize("text", ["an " * 4200, "7" * 4200], ids=["words", "digits"])
@pytest.mark.parametrize("spec", ["ollama:llama3.2", "ollama:Llama3.2", "openai:LLAMA3.2:latest"])
@pytest.mark.parametrize("state", [{}, {"halves": False}, {"is_loaded": False}], ids=str)
def test_a_cut_prompt_stops_the_run(server, text, spec, state):
    ollama(server, **state)
    with pytest.raises(InputError, match="prompt was cut"):
        ask(f"{spec}@{server.url}", saying(text))


def test_a_question_that_is_dropped_before_a_begun_reply_stops_the_run(server):
    ollama(server)
    with pytest.raises(InputError, match="prompt was cut"):
        ask(f"ollama:llama3.2@{server.url}", saying("7" * 3000, prefill="I"), persona="an " * 1500)


@pytest.mark.parametrize("word", ["an ", "नम "])
@pytest.mark.parametrize("tokens", [HALVED, 4000])
def test_a_whole_prompt_is_answered_even_with_the_count_of_a_cut_one(server, word, tokens):
    ollama(server)
    session, text = Session(), word * (tokens - 4)
    assert ask(f"ollama:llama3.2@{server.url}", saying(text), n=3, session=session) == ["Hi"] * 3
    assert count(server.requests[0]["messages"]) == tokens
    spent = session.ledger.spent
    assert (spent.calls, spent.prompt_tokens) == (6, sum(count(body["messages"]) for body in server.requests))


def test_the_check_is_within_the_caps_and_a_short_prompt_needs_none(server):
    ollama(server)
    llm = f"ollama:llama3.2@{server.url}"
    assert ask(llm, saying("an " * 1000, prefill="I"), session=Session(budget=Budget(max_calls=3))) == ["Hi"]
    assert not any(body["max_tokens"] == 1 for body in server.requests)
    server.requests.clear()
    with pytest.raises(BudgetExceeded):
        ask(llm, saying("an " * 3000), session=Session(budget=Budget(max_calls=1)))
    assert len(server.requests) == 1


@pytest.mark.parametrize("owner", ["google", "bartowski"])
def test_ollama_is_known_whoever_owns_its_models(server, owner):
    ollama(server, name := f"hf.co/{owner}/gemma-3-1b-it-GGUF:latest", owner)
    llm = from_spec(f"openai:{name}@{server.url}")
    assert llm.kind == "ollama"
    with pytest.raises(InputError, match="prompt was cut"):
        ask(llm, saying("an " * 4200))


def test_ollama_is_caught_behind_a_gateway(server):
    ollama(server)
    server.pages = {}
    with pytest.raises(InputError, match="prompt was cut"):
        ask(f"openai:llama3.2@{server.url}", saying("an " * 4200))


def test_a_text_that_is_cut_before_it_is_embedded_stops_the_run(server):
    ollama(server)
    server.respond = lambda body: {"data": [{"embedding": [1, 0]}], "usage": {"prompt_tokens": CONTEXT}}
    with pytest.raises(InputError, match="prompt was cut"):
        from_spec(f"ollama:Llama3.2@{server.url}").embed([EmbedRequest("an " * 4200)])
