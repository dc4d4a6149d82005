"""The OpenAI-compatible back end, against a loopback mock that misbehaves as real servers do."""

import json
import random
import time

import numpy as np
import pytest
from helpers import ask, choose, outputs, say
from mock_server import completion, conformist, error, llm_of
from pydantic import BaseModel

from llmabm import BackendError, InputError, LLMWarning, MissingAnswer, together
from llmabm.batch import open_run, replay, run, sweep
from llmabm.llm import Session, records
from llmabm.llm.spec import from_spec

pytestmark = pytest.mark.usefixtures("quick_reports")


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
        return completion(body, '```json\n{"legs": 4}\n```' if "response_format" in body else "Hi")

    async def everything(agent):
        return await agent.say("Hello"), await agent.fill("A pet?", Pet), await agent.embed("cat")

    server.respond = respond
    assert ask(server.spec, everything, temperature=0.3, top_p=0.9) == [("Hi", Pet(legs=4), (0.6, 0.8))]
    assert (server.requests[0]["temperature"], server.requests[0]["top_p"]) == (0.3, 0.9)
    assert server.requests[1]["response_format"]["json_schema"]["schema"] == Pet.model_json_schema()


@pytest.mark.parametrize(
    ("content", "fields", "kept", "finding_out"),
    [
        ("", {}, "", 0),
        (None, {"reasoning_content": "Let me see"}, "Let me see", 1),
        (None, {"reasoning": "Let me see"}, "Let me see", 1),
        ("<think>Let me see", {}, "Let me see", 1),
        (None, {"refusal": "I will not"}, "I will not", 0),
        ("Half a sent", {"finish": "length"}, "Half a sent", 2),
        ("Filtered", {"finish": "content_filter"}, "Filtered", 0),
    ],
)
@pytest.mark.filterwarnings("ignore:The (model reasons|provider's content filter)")
def test_an_unusable_reply_is_retried_then_missing_counted_and_kept(server, content, fields, kept, finding_out):
    server.respond = lambda body: completion(body, content, **fields)
    session = Session()
    with pytest.raises(MissingAnswer):
        ask(server.spec, say, session=session)
    (used,) = records.provenance(session.store)
    assert (len(server.requests) - finding_out, used["retried"], used["invalid"], used["missing"]) == (3, 2, 3, 1)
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
def test_without_log_probabilities_three_calls_find_that_out_and_decisions_are_sampled(server):
    server.respond = lambda body: conformist(body, logprobs=False)
    folder = run("debate", "out", llm=server.spec, n=5, rounds=2, temperature=0.7)
    assert [bool(body.get("logprobs")) for body in server.requests] == [True] * 3 + [False] * 15
    assert {body["temperature"] for body in server.requests[3:]} == {0.7}
    assert folder.manifest["models"][0]["mode"] == "sampled"
    assert folder.agents["lean"].isna().all()
    assert outputs(replay("out", "again").path) == outputs(folder.path)


@pytest.mark.parametrize("setting", ["conformity=0.5", "bias=1"])
def test_sampled_mode_refuses_what_it_cannot_apply(server, cli, setting):
    server.respond = lambda body: conformist(body, logprobs=False)
    result = cli("run", "debate", "--llm", server.spec, "--set", setting)
    assert (result.status, len(server.requests)) == (2, 3)
    assert "sampled mode cannot apply" in result.err


@pytest.mark.parametrize("top", [{"a": -0.1}, {"a": 0.0, "b": -9999.0}])
@pytest.mark.warns("For some questions")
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
    assert ask(llm_of(server, retries=0, concurrency=1), action, n=4, session=session) == expected
    assert (len(server.requests), sum(name in body for body in server.requests)) == (5, 1)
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


def test_an_llm_that_is_swapped_under_its_name_stops_an_extension_or_a_run(server, cli):
    server.respond = lambda body: (
        conformist(body) | {"model": "mock-june" if len(server.requests) <= 5 else "mock-july"}
    )
    command = ["sweep", "debate", "--llm", server.spec, "--set", "rounds=1", "--llm-option", "concurrency=1", "--out"]
    assert cli(*command, "out", "--vary", "n=2").status == 0
    assert len(server.requests) <= 5
    for _ in range(2):
        assert "now answers as mock-july" in cli(*command, "out", "--vary", "n=2,9").err
    assert all("june" in name for name in open_run("out").manifest["models"][0]["fingerprints"])


def test_a_fingerprint_that_changes_is_flagged(server, cli, tmp_path):
    server.respond = lambda body: conformist(body, fingerprint="fp_old" if len(server.requests) < 3 else "fp_new")
    result = cli("run", "debate", "--llm", server.spec, "--llm-option", "concurrency=1", "--out", "out")
    (used,) = open_run("out").manifest["models"]
    assert (used["fingerprint_changed"], used["fingerprints"]["mock fp_old"]) == (True, 2)
    assert "fingerprint" in result.err
    assert "changed during the run" in (tmp_path / "out" / "report.html").read_text()


def test_specs():
    assert from_spec("openai:org/m:7b@2025@http://127.0.0.1:1/v1/").identity() == {
        "model": "org/m:7b@2025",
        "url": "http://127.0.0.1:1/v1",
    }
    with pytest.raises(InputError, match="must look like"):
        from_spec("openai:m@localhost:8000")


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
