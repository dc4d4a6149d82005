"""What `llmabm doctor` finds out about servers that behave, and that do not."""

import random
import re

import numpy as np
import pytest
from mock_server import completion, error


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


def well_behaved(body):
    if "input" in body:
        return {"data": [{"embedding": [1, 0]}], "usage": {"prompt_tokens": 1}}
    last = body["messages"][-1]["content"]
    if "nouns" in last:
        return completion(body, f"quince {random.random() if body.get('temperature', 1) else ''}")
    return completion(body, " 6, 7" if last.endswith("5,") else "Yes", top={"Yes": -0.1, "No": -3})


def found(cli, spec):
    result = cli("doctor", "--llm", spec)
    assert result.status == 0
    return {line[:20].strip(): line[20:] for line in result.out.splitlines()}


GOOD = {"log-probabilities": "yes", "temperature, top-p": "yes", "prefill": "yes", "thinking": "off", "usage": "yes"}


@pytest.mark.parametrize(
    ("respond", "wrong"),
    [
        (well_behaved, {}),
        (lambda body: well_behaved(body | {"temperature": 1}), {"temperature, top-p": "no"}),
        (lambda body: well_behaved(body | {"temperature": 0}), {"temperature, top-p": "no"}),
        (lambda body: well_behaved(body | {"messages": body.get("messages", [])[:1]}), {"prefill": "no"}),
        (lambda body: well_behaved(body) | {"usage": {"prompt_tokens": 20}}, {"usage": "no"}),
        (
            lambda body: (
                well_behaved(body) | {"usage": {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 90}}
            ),
            {"thinking": "on", "log-probabilities": "no", "prefill": "no"},
        ),
    ],
)
def test_each_misbehaviour_shows_on_its_own_line_for_a_few_calls(server, cli, respond, wrong):
    server.respond = respond
    lines = found(cli, f"vllm:mock@{server.url}")
    assert {name: re.match(r"\w+", lines[name])[0] for name in GOOD} == GOOD | wrong
    assert len(server.requests) <= 16


def test_a_known_cap_on_temperature_is_named(server, cli):
    server.respond = well_behaved
    assert "caps the temperature at 1" in found(cli, f"anthropic:mock@{server.url}")["temperature, top-p"]


def test_blank_replies_say_nothing_about_temperature(server, cli):
    server.respond = lambda body: completion(body, "") if "nouns" in str(body) else well_behaved(body)
    assert found(cli, f"vllm:mock@{server.url}")["temperature, top-p"].startswith("unknown")
