"""The OpenAI-compatible back end, against a loopback mock that misbehaves as real servers do."""

import email.utils
import itertools
import json
import pickle
import random
import time

import numpy as np
import pytest
from helpers import ask, outputs
from mock_server import DROP, MockServer, Response, completion, conformist, error
from pydantic import BaseModel

from llmabm import BackendError, InputError, LLMWarning, MissingAnswer, together
from llmabm.batch import open_run, replay, run, sweep
from llmabm.llm import ServerLLM, Session, records
from llmabm.llm.spec import from_spec

KEY = "sk-test-0123456789abcdefghij"


def llm_of(server, **options):
    return ServerLLM("mock", server.url, **options)


def choose(agent):
    return agent.choose("Which?", ["a", "b"])


def say(agent):
    return agent.say("Hello")


class Pet(BaseModel):
    legs: int


def test_scores_are_asked_at_temperature_one_and_scaled_locally(server):
    server.respond = lambda body: completion(body, "a", top={"a": np.log(0.6), " b": np.log(0.2)})
    picks = ask(server.spec, choose, n=3000, temperature=0.5)
    assert picks.count("a") / 3000 == pytest.approx(0.9, abs=0.02)
    (body,) = server.requests
    assert (body["temperature"], body["top_p"], body["top_logprobs"], body["max_tokens"]) == (1, 1, 20, 1)
    assert None not in body.values()


def test_text_schemas_and_embeddings(server):
    def respond(body):
        if "input" in body:
            return {"data": [{"embedding": [0.6, 0.8]}], "usage": {"prompt_tokens": 2}}
        return completion(body, '```json\n{"legs": 4}\n```' if "response_format" in body else "<think>hm</think> Hi")

    async def everything(agent):
        return await agent.say("Hello"), await agent.fill("A pet?", Pet), await agent.embed("cat")

    server.respond = respond
    assert ask(server.spec, everything, temperature=0.3, top_p=0.9) == [("Hi", Pet(legs=4), (0.6, 0.8))]
    assert (server.requests[0]["temperature"], server.requests[0]["top_p"]) == (0.3, 0.9)
    assert server.requests[1]["response_format"]["json_schema"]["schema"] == Pet.model_json_schema()


@pytest.mark.parametrize(
    ("content", "fields", "kept"),
    [
        ("", {}, ""),
        (None, {"reasoning_content": "Let me see"}, "Let me see"),
        (None, {"reasoning": "Let me see"}, "Let me see"),
        ("<think>Let me see", {}, "Let me see"),
        (None, {"refusal": "I will not"}, "I will not"),
        ("Half a sent", {"finish": "length"}, "Half a sent"),
        ("Filtered", {"finish": "content_filter"}, "Filtered"),
    ],
)
def test_an_unusable_reply_is_retried_then_missing_counted_and_kept(server, content, fields, kept):
    server.respond = lambda body: completion(body, content, **fields)
    session = Session()
    with pytest.raises(MissingAnswer):
        ask(server.spec, say, session=session)
    (used,) = records.provenance(session.store)
    assert (len(server.requests), used["retried"], used["invalid"], used["missing"]) == (3, 2, 3, 1)
    assert all(kept in json.dumps([call["reply"], call["receipt"]]) for call in records.calls(session.store))


@pytest.mark.parametrize("reply", ["Answer: b", "**B**", '```json\n{"answer": "b"}\n```'])
@pytest.mark.warns("The server gave no log-prob")
def test_a_decorated_answer_is_read(server, reply):
    server.respond = lambda body: completion(body, reply)
    assert ask(server.spec, choose) == ["b"]


@pytest.mark.parametrize(("reply", "action"), [("not a but b", choose), ("11", lambda agent: agent.rate("?", 0, 10))])
@pytest.mark.warns("The server gave no log-prob")
def test_a_doubtful_or_out_of_range_answer_is_missing(server, reply, action):
    server.respond = lambda body: completion(body, reply)
    with pytest.raises(MissingAnswer):
        ask(server.spec, action)


def test_a_missing_answer_is_blank_unheard_and_reported(server, tmp_path):
    def one_always_fails(body):
        if len(server.requests) == 1:
            first.append(body["seed"])
        return completion(body, "Hmm" if 0 <= body["seed"] - first[0] < 3 else "O")

    first, server.respond = [], one_always_fails
    folder = run("debate", "out", llm=llm_of(server, mode="sampled"), n=3, rounds=1)
    assert folder.agents["choice"].isna().tolist() == [True] + [False] * 5
    assert folder.model[["m", "missing"]].to_numpy().tolist() == [[1, 1], [1, 0]]
    assert folder.agents.query("step == 1")["peers"].tolist() == [2, 1, 1]
    assert "1 of the answers" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.warns("The server gave no log-prob")
def test_without_log_probabilities_one_call_finds_that_out_and_decisions_are_sampled(server):
    server.respond = lambda body: conformist(body, logprobs=False)
    folder = run("debate", "out", llm=server.spec, n=5, rounds=2, temperature=0.7)
    assert [bool(body.get("logprobs")) for body in server.requests] == [True] + [False] * 15
    assert {body["temperature"] for body in server.requests[1:]} == {0.7}
    assert folder.manifest["models"][0]["mode"] == "sampled"
    assert folder.agents["lean"].isna().all()
    assert outputs(replay("out", "again").path) == outputs(folder.path)


@pytest.mark.parametrize("setting", ["conformity=0.5", "bias=1"])
def test_sampled_mode_refuses_what_it_cannot_apply(server, cli, setting):
    server.respond = lambda body: conformist(body, logprobs=False)
    result = cli("run", "debate", "--llm", server.spec, "--set", setting)
    assert (result.status, len(server.requests)) == (2, 1)
    assert "sampled mode cannot apply" in result.err


@pytest.mark.parametrize("top", [{"a": -0.1}, {"a": 0.0, "b": -9999.0}])
def test_no_probability_is_invented_for_an_absent_option(server, top):
    server.respond = lambda body: completion(body, "b", top=top if body.get("logprobs") else None)
    assert ask(server.spec, lambda agent: agent.score("Which?", ["a", "b"])) == [None]
    assert ask(server.spec, choose) == ["b"]


def refusing(name, status=400, then=None, unless=None):
    def respond(body):
        if name in body and body[name] != unless:
            return error(status, f"Unsupported parameter: '{name}' is not supported with this model.")
        return then(body) if then else completion(body, '{"legs": 4}', top={"a": -1, "b": -1})

    return respond


@pytest.mark.parametrize(
    ("name", "status", "action"),
    [
        ("max_tokens", 400, say),
        ("seed", 422, say),
        ("temperature", 400, say),
        ("stop", 400, lambda agent: agent.say("Hello", stop="legs")),
        ("response_format", 422, lambda agent: agent.fill("A pet?", Pet)),
    ],
)
@pytest.mark.warns("The server refused")
def test_a_refused_parameter_is_adapted_once_and_recorded(server, name, status, action):
    expected = ask(setattr(server, "respond", refusing("nothing")) or server.spec, action, n=4)
    server.requests.clear()
    server.respond, session = refusing(name, status), Session()
    assert ask(llm_of(server, retries=0), action, n=4, session=session) == expected
    assert [name in body for body in server.requests] == [True, False, False, False, False]
    assert any(f"refused {name}" in note for note in records.provenance(session.store)[0]["notes"])
    assert name != "max_tokens" or server.requests[-1]["max_completion_tokens"] == 200


@pytest.mark.warns("The server gave no log-prob|The server refused")
def test_refused_log_probabilities_lead_to_fewer_or_to_sampling(server):
    server.respond = refusing("top_logprobs", unless=5)
    assert ask(server.spec, lambda agent: agent.score("?", ["a", "b"])) == [{"a": -1, "b": -1}]
    server.respond = refusing("logprobs", then=lambda body: completion(body, "b"))
    assert ask(server.spec, choose) == ["b"]


@pytest.mark.parametrize("name", ["temperature", "top_p"])
def test_temperature_and_top_p_are_never_dropped(server, name):
    server.respond = refusing(name)
    with pytest.raises(BackendError, match=f"{name} cannot be left out"):
        ask(server.spec, say, n=4, **{name: 0.5})
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("response", "status", "cause"),
    [
        (error(401, "Incorrect API key"), 1, "OPENAI_API_KEY"),
        (error(404, "The model `mock` does not exist", code="model_not_found"), 2, "Unknown model"),
        (error(429, "You exceeded your current quota", code="insufficient_quota"), 1, "quota is spent"),
        (error(429, "Slow down", {"Retry-After": "86400"}), 1, "pause of 86400 seconds"),
        (
            error(400, "This model's maximum context length is 8 tokens; max_tokens"),
            2,
            "longer than the model's context",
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
    assert len(server.requests) <= 10
    assert {path.name for path in (tmp_path / "out").iterdir()} <= {".lock", "manifest.json", "calls.sqlite"}
    assert open_run("out").manifest["status"] == "stopped"


def test_a_server_that_is_down_is_named(cli):
    server = MockServer()
    server.close()
    result = cli("run", "debate", "--llm", server.spec)
    assert result.status == 1
    assert f"No reply from {server.url}" in result.err


def test_a_cut_prompt_stops_the_run_and_a_doubtful_count_warns(server):
    server.respond = lambda body: completion(body, "Hi", prompt_tokens=5)
    with pytest.raises(InputError, match="prompt was cut"):
        ask(server.spec, lambda agent: agent.say("word " * 2000))
    with pytest.warns(LLMWarning, match="may have been cut"):
        ask(server.spec, lambda agent: agent.say("word " * 50))


@pytest.mark.warns("The server gave no log-prob")
def test_replay_is_exact_when_replies_come_out_of_order_and_vary_at_temperature_zero(server):
    rng = random.Random(0)

    def erratic(body):
        time.sleep(rng.random() / 50)
        return completion(body, rng.choice("OI"))

    server.respond = erratic
    folder = sweep("debate", "out", runs=3, llm=server.spec, n=8, rounds=3, temperature=0, start=0.5)
    sent = len(server.requests)
    assert outputs(replay("out", "again").path) == outputs(folder.path)
    assert len(server.requests) == sent


def test_each_reply_reaches_the_agent_that_asked_and_the_cap_on_concurrency_holds(server):
    def echo(body):
        text = body["messages"][-1]["content"]
        time.sleep(0.05 + int(text) % 3 / 30)
        return completion(body, text)

    server.respond = echo
    texts = ask(llm_of(server, concurrency=5), lambda agent: agent.say(str(agent.unique_id)), n=30)
    assert texts == [str(number) for number in range(1, 31)]
    assert server.most_in_flight == 5


def test_sampled_replicates_differ_and_a_rerun_matches(server):
    first, second = (sweep("debate", out, runs=4, llm=llm_of(server, mode="sampled"), rounds=1) for out in "ab")
    assert first.agents.groupby("run")["choice"].sum().nunique() == 4
    assert outputs(first.path) == outputs(second.path)
    assert len(server.requests) == 2 * 4 * 22  # A server's replies are not shared between folders.


@pytest.mark.parametrize("limit", [{"requests_per_minute": 600}, {"tokens_per_minute": 600 * 277}])
def test_rate_limits_space_the_calls(server, limit):
    start = time.monotonic()
    ask(llm_of(server, **limit), say, n=6)
    assert server.times[-1] - start >= 0.5


@pytest.mark.parametrize(
    ("owner", "fields", "prefills", "warns"),
    [
        ("llamacpp", {"top_k": 0, "min_p": 0}, True, False),
        (
            "vllm",
            {"top_k": -1, "min_p": 0, "continue_final_message": True, "add_generation_prompt": False},
            True,
            False,
        ),
        ("library", {}, True, True),
        ("someone", {}, False, True),
    ],
)
@pytest.mark.filterwarnings("ignore:Ollama applies")
def test_hidden_sampling_defaults_are_switched_off_or_warned_of(server, owner, fields, prefills, warns):
    server.pose_as(owner)
    folder = run("debate", "out", llm=llm_of(server, mode="sampled"), n=1, rounds=0)
    (body,) = server.requests
    assert fields.items() <= body.items()
    assert ("top_k" in body) == bool(fields)
    assert (body["messages"][-1] == {"role": "assistant", "content": "My choice:"}) == prefills
    assert any("top-k" in line for line in folder.summary["cautions"]) == warns


def test_a_fingerprint_that_changes_is_flagged(server, cli, tmp_path):
    server.respond = lambda body: conformist(body, fingerprint="fp_old" if len(server.requests) < 3 else "fp_new")
    result = cli("run", "debate", "--llm", server.spec, "--llm-option", "concurrency=1", "--out", "out")
    (used,) = open_run("out").manifest["models"]
    assert (used["fingerprint_changed"], used["fingerprints"]["mock fp_old"]) == (True, 2)
    assert "fingerprint" in result.err
    assert "changed during the run" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    "respond",
    [
        lambda body: error(401, f"Incorrect API key provided: {KEY[:12]}***"),
        lambda body: error(400, f"Bad header: Bearer {KEY}"),
        lambda body: Response(500, f"Authorization: {KEY}".encode()),
        lambda body: completion(body, "O", reasoning=KEY, fingerprint=KEY),
    ],
)
def test_the_key_reaches_the_server_and_nothing_else(server, cli, tmp_path, monkeypatch, respond):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    monkeypatch.setenv("LLMABM_DEBUG", "1")
    server.respond = respond
    result = cli("run", "debate", "--llm", server.spec, "--set", "n=2", "--out", "out")
    assert set(server.keys) == {f"Bearer {KEY}"}
    assert KEY[:12] not in result.out + result.err
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY[:12].encode() in path.read_bytes()]


@pytest.mark.parametrize("url", [f"http://me:{KEY}@127.0.0.1:1/v1", f"http://127.0.0.1:1/v1?key={KEY}"])
def test_a_key_in_a_url_is_refused_without_being_shown(url):
    with pytest.raises(InputError, match="may hold no user, key or query") as refusal:
        from_spec(f"openai:mock@{url}")
    assert KEY not in str(refusal.value)


def test_specs():
    assert from_spec("openai:org/m:7b@2025@http://127.0.0.1:1/v1/").identity() == {
        "model": "org/m:7b@2025",
        "url": "http://127.0.0.1:1/v1",
    }
    with pytest.raises(InputError, match="must look like"):
        from_spec("openai:m@localhost:8000")


def test_a_used_back_end_can_be_sent_to_another_process_without_its_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    llm = llm_of(server)
    before = ask(llm, say)
    data = pickle.dumps(llm)
    assert KEY.encode() not in data
    assert ask(pickle.loads(data), say) == before


def test_doctor_tries_each_ability(server, cli):
    def respond(body):
        if "input" in body:
            return error(404, "no embeddings here")
        return completion(body, "Yes", top={"Yes": np.log(0.75), "No": np.log(0.25)})

    server.respond = respond
    result = cli("doctor", "--llm", server.spec)
    found = {line[:20].strip(): line[20:] for line in result.out.splitlines()}
    assert result.status == 0
    assert found["log-probabilities"].endswith("Yes 0.750, No 0.250")
    assert [found[name][:2] for name in ("text", "schemas", "embeddings")] == ["ye", "no", "no"]
    server.respond = lambda body: error(401, "No")
    assert cli("doctor", "--llm", server.spec).status == 1


def test_half_a_character_in_a_reply_can_be_passed_on(server):
    async def echo(agent):
        return await agent.say(await agent.say("Hello"))

    server.respond = lambda body: completion(body, "hi \ud83d")
    assert ask(server.spec, echo) == ["hi ?"]


def test_every_missing_answer_among_several_asked_together_is_counted(server):
    server.respond, session = lambda body: completion(body, ""), Session()
    with pytest.raises(MissingAnswer):
        ask(server.spec, lambda agent: together(agent.say("a"), agent.say("b")), n=3, session=session)
    assert records.provenance(session.store)[0]["missing"] == 6


@pytest.mark.parametrize(("content", "text"), [("I agree.", "agree."), ("It is so.", "It is so.")])
def test_an_echoed_prefill_is_dropped_but_no_word_is_split(server, content, text):
    server.respond = lambda body: completion(body, content)
    assert ask(server.spec, lambda agent: agent.say("Well?", prefill="I")) == [text]
