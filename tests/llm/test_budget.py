import itertools

import genai_prices
import pytest
from helpers import EXAMPLE, ask, outputs
from mock_server import completion, conformist, error
from pydantic import BaseModel, Field

from llmabm import BudgetExceeded
from llmabm.batch import open_run
from llmabm.llm import Budget, ServerLLM, Session
from llmabm.llm.dry_run import dry_run_session

PRICES = ["--llm-option", "price_in=100", "--llm-option", "price_out=400"]


def command(server, out, *more):
    settings = ["--set", "n=30", "--set", "rounds=2", "--set", "start=0.5", "--llm-option", "concurrency=16"]
    return ["run", "debate", "--llm", server.spec, *settings, "--out", out, *more]


def billed(server):
    usages = [conformist(body)["usage"] for body in server.requests]
    prompt, reply = (sum(usage[name] for usage in usages) for name in ("prompt_tokens", "completion_tokens"))
    return {
        "--max-calls": len(usages),
        "--max-tokens": prompt + reply,
        "--max-cost": (100 * prompt + 400 * reply) / 1e6,
    }


@pytest.mark.parametrize(("flag", "cap"), [("--max-calls", 20), ("--max-tokens", 1500), ("--max-cost", 0.15)])
def test_a_cap_holds_under_concurrency_and_a_higher_one_resumes(server, cli, tmp_path, flag, cap):
    assert cli(*command(server, "clean", *PRICES)).status == 0
    whole = billed(server)
    server.requests.clear()
    server.latency = 0.02

    for _ in range(2):  # The cap is the folder's, so the same command spends no more.
        stopped = cli(*command(server, "out", *PRICES, flag, cap))
        assert (stopped.status, stopped.out) == (3, "")
        assert 0.7 * cap < billed(server)[flag] <= cap
    assert server.most_in_flight > 1
    assert not (tmp_path / "out" / "summary.json").exists()

    assert cli(*command(server, "out", *PRICES, flag, 10 * cap)).status == 0
    assert billed(server) == whole
    assert outputs(tmp_path / "out") == outputs(tmp_path / "clean")
    usage = open_run("out").manifest["usage"]
    assert (usage["calls"], usage["cost"]) == (whole["--max-calls"], pytest.approx(whole["--max-cost"]))


def test_retries_count_against_the_cap_on_calls(server, cli):
    counter = itertools.count()
    server.respond = lambda body: error(500, "Oops") if next(counter) % 2 else conformist(body)
    assert cli(*command(server, "out", "--max-calls", 15)).status == 3
    assert len(server.requests) == 15


def test_tokens_that_a_server_adds_to_every_prompt_are_allowed_for(server):
    server.latency, server.respond = 0.02, lambda body: completion(body, "Hi", prompt_tokens=2000)
    with pytest.raises(BudgetExceeded):
        ask(server.spec, lambda agent: agent.say("Hello"), n=20, session=Session(budget=Budget(max_tokens=9000)))
    assert len(server.requests) == 4


def test_a_server_that_reports_no_usage_cannot_slip_past_a_cap(server):
    server.respond = lambda body: completion(body, "Hi") | {"usage": None}
    with pytest.raises(BudgetExceeded):
        ask(server.spec, lambda agent: agent.say("Hello"), n=20, session=Session(budget=Budget(max_tokens=1000)))
    assert len(server.requests) * 200 <= 1000


def test_a_cap_on_cost_needs_a_price(server, cli):
    result = cli(*command(server, "out", "--max-cost", 1))
    assert (result.status, server.requests) == (2, [])
    assert "price_in" in result.err


def test_prices_come_from_the_price_library_for_the_servers_it_knows():
    listed = genai_prices.calc_price(
        genai_prices.Usage(input_tokens=900, output_tokens=70), "gpt-4o", provider_id="openai"
    )
    assert ServerLLM("gpt-4o").price(900, 70) == float(listed.total_price) > 0
    assert ServerLLM("gpt-4o", "http://127.0.0.1:1/v1").price(900, 70) is None


@pytest.mark.parametrize("mode", ["auto", "sampled"])
def test_a_dry_run_sends_and_writes_nothing_and_comes_close(server, cli, tmp_path, mode):
    arguments = command(server, "out", *PRICES, "--llm-option", f"mode={mode}")
    result = cli(*arguments, "--dry-run")
    assert (result.status, server.requests, list(tmp_path.iterdir())) == (0, [], [])
    (line,) = [line for line in result.out.splitlines() if line.strip().startswith("expected")]
    calls, prompt, reply, cost = (float(word.strip("$").replace(",", "")) for word in line.split()[1:])
    assert cost == pytest.approx((100 * prompt + 400 * reply) / 1e6, abs=0.01)
    cli(*arguments)
    usage = open_run("out").manifest["usage"]
    assert usage["calls"] <= calls <= 1.5 * usage["calls"]
    assert usage["prompt_tokens"] <= prompt <= 2 * usage["prompt_tokens"]


def test_a_dry_run_needs_no_model(cli):
    result = cli("run", EXAMPLE, "--llm", "hf:./not-downloaded", "--dry-run")
    assert result.status == 0
    assert " 60 " in result.out  # 12 voters, 5 steps


def test_a_dry_run_fills_nested_schemas():
    class Step(BaseModel):
        minutes: int = Field(gt=4, le=15)
        share: float = Field(gt=0, lt=1)

    class Day(BaseModel):
        title: str = Field(max_length=5)
        steps: list[Step] = Field(min_length=2)
        then: "Day | None"

    (day,) = ask("hf:any", lambda agent: agent.fill("Plan.", Day), session=dry_run_session())
    assert len(day.steps) == 2
