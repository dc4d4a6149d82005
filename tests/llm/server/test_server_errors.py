"""Errors of a server: which end a run, which are retried, and which cost one answer."""

import email.utils
import itertools
import time

import pytest
from helpers import ask, outputs, say
from mock_server import DROP, MockServer, Response, completion, conformist, error, llm_of

from llmabm import BackendError, MissingAnswer
from llmabm.batch import open_run, replay, run
from llmabm.llm import Session, records

pytestmark = pytest.mark.usefixtures("quick_reports")


@pytest.mark.parametrize(
    ("response", "status", "cause"),
    [
        (error(401, "Incorrect API key"), 1, "OPENAI_API_KEY"),
        (error(404, "The model `mock` does not exist", code="model_not_found"), 2, "Unknown LLM"),
        (error(429, "You exceeded your current quota", code="insufficient_quota"), 1, "quota is spent"),
        (error(429, "Slow down", {"Retry-After": "86400"}), 1, "pause of 86400 seconds"),
        (
            error(400, "This model's maximum context length is 8 tokens; max_tokens"),
            2,
            "longer than the LLM's context",
        ),
        (error(400, "Something else\x1b[2J"), 1, "Something else"),
    ],
)
def test_a_hopeless_error_stops_at_once_and_names_its_cause(server, cli, tmp_path, response, status, cause):
    server.respond = lambda body: response
    result = cli("sweep", "debate", "--llm", server.spec, "--runs", 5, "--out", "out")
    assert (result.status, len(server.requests), result.out) == (status, 1, "")
    assert cause in result.err
    assert result.err[:-1].isprintable()
    assert {path.name for path in (tmp_path / "out").iterdir()} <= {".lock", "manifest.json", "calls.sqlite"}


FAILURES = {
    "429": error(429, "Slow down", {"Retry-After": "0.01"}),
    "500": error(500, "Oops"),
    "503": Response(503, b"<html>Bad gateway</html>", {"Content-Type": "text/html"}),
    "dropped": DROP,
    "no choices": {"choices": None},
    "error with 200": {"error": {"message": "Overloaded", "code": 502}},
    "broken JSON": Response(200, b'{"choices": ['),
    "hang": None,
}


@pytest.mark.parametrize("failure", FAILURES)
def test_passing_failures_are_retried_and_leave_the_results_of_a_clean_run(server, failure):
    settings = {"n": 4, "rounds": 2, "temperature": 2}
    clean = run("debate", "clean", llm=server.spec, **settings)
    counter = itertools.count()
    server.respond = lambda body: (
        (FAILURES[failure] or server.hang()) if next(counter) in (0, 2, 3) else conformist(body)
    )
    rough = run("debate", "rough", llm=llm_of(server, timeout=0.5 if failure == "hang" else 60), **settings)
    assert outputs(rough.path, ["model.csv", "agents.csv"]) == outputs(clean.path, ["model.csv", "agents.csv"])
    assert rough.manifest["models"][0]["retried"] >= 3 > clean.manifest["models"][0]["retried"]


@pytest.mark.parametrize(
    "header",
    [
        lambda: {"Retry-After": "0.4"},
        lambda: {"retry-after-ms": "400"},
        lambda: {"Retry-After": email.utils.formatdate(time.time() + 1.5, usegmt=True)},
    ],
)
def test_retry_after_is_obeyed(server, header):
    server.respond = lambda body: completion(body, "Hi") if len(server.requests) > 1 else error(429, "Wait", header())
    ask(server.spec, say)
    assert server.times[1] - server.times[0] >= 0.39


@pytest.mark.parametrize("respond", [lambda body: error(500, "Oops"), lambda body: completion(body, "")])
def test_a_server_that_fails_every_call_leaves_nothing_like_a_result(server, cli, tmp_path, respond):
    server.respond = respond
    result = cli("sweep", "debate", "--llm", server.spec, "--set", "n=3", "--runs", 4, "--out", "out")
    assert (result.status, result.out) == (1, "")
    assert len(server.requests) <= 12
    assert {path.name for path in (tmp_path / "out").iterdir()} <= {".lock", "manifest.json", "calls.sqlite"}
    assert open_run("out").manifest["status"] == "stopped"


def test_a_server_that_is_down_is_named(cli):
    server = MockServer()
    server.close()
    result = cli("run", "debate", "--llm", server.spec)
    assert result.status == 1
    assert f"No reply from {server.url}" in result.err


def test_a_limit_on_rate_costs_no_attempt_while_other_calls_get_through(server):
    counter = itertools.count()

    def starve_the_second(body):
        is_starved = body["messages"][-1]["content"] == "2" and len(set(served)) < 11 and next(counter) < 40
        if is_starved:
            return error(429, "Rate limit reached", {"Retry-After": "0"})
        time.sleep(0.003)
        served.append(body["messages"][-1]["content"])
        return completion(body, "Hi")

    served, server.respond, server.latency = [], starve_the_second, 0.02
    assert (
        ask(llm_of(server, concurrency=2, retries=3), lambda agent: agent.say(str(agent.unique_id)), n=12)
        == ["Hi"] * 12
    )
    assert next(counter) > 4
    server.respond = lambda body: error(429, "Rate limit reached")
    with pytest.raises(BackendError, match=r"4 attempts.*requests_per_minute"):
        ask(llm_of(server, retries=3), say)


@pytest.mark.parametrize("conformity", [1, 0.5])
@pytest.mark.warns("The provider's content filter")
def test_a_filtered_prompt_is_a_missing_answer_in_a_run_that_goes_on(server, conformity):
    def respond(body):
        is_filtered = body["messages"][-1]["content"].count("chose: O, I")
        return error(400, "The response was filtered", code="content_filter") if is_filtered else conformist(body)

    server.respond = respond
    folder = run("debate", "out", llm=server.spec, n=5, rounds=2, start=0.5, temperature=3, conformity=conformity)
    (used,) = folder.manifest["models"]
    assert used["missing"] == folder.agents["choice"].isna().sum() == folder.model["missing"].sum() > 0
    assert used["mode"] == "scores"
    assert any("content filter" in line for line in folder.summary["cautions"])
    assert outputs(replay("out", "again").path) == outputs(folder.path)


@pytest.mark.warns("The provider's content filter")
def test_a_filtered_question_with_a_bias_is_missing_too(server):
    server.respond, session = lambda body: error(400, "Filtered", code="content_filter"), Session()
    with pytest.raises(MissingAnswer, match="content filter"):
        ask(server.spec, lambda agent: agent.choose("Which?", ["a", "b"], bias={"a": 1}), session=session)
    assert (len(server.requests), records.provenance(session.store)[0]["missing"]) == (1, 1)


def test_a_reply_that_llama_cpp_cannot_put_into_json_is_asked_for_with_another_seed(server):
    garbled = error(500, "Failed to parse input at pos 22: Joh\ufffd")
    server.respond = lambda body: garbled if body["seed"] == server.requests[0]["seed"] else completion(body, "Hi")
    assert ask(server.spec, say) == ["Hi"]
    assert len(server.requests) == 2
