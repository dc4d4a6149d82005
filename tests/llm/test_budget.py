import itertools
import math

import genai_prices
import pytest
from helpers import EXAMPLE, Fake, ask, outputs, say
from mock_server import completion, conformist, error
from pydantic import BaseModel, Field

from llmabm import BackendError, BudgetExceeded
from llmabm.batch import open_run
from llmabm.llm import Budget, ServerLLM, Session, Text
from llmabm.llm.dry_run import dry_run_session

pytestmark = pytest.mark.usefixtures("quick_reports")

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


@pytest.mark.parametrize(
    "usage",
    [
        None,
        "lots",
        {"prompt_tokens": 3},
        {"prompt_tokens": 3, "completion_tokens": 0},
        {"prompt_tokens": 3, "completion_tokens": -500},
        {"prompt_tokens": -500, "completion_tokens": 200},
        {"prompt_tokens": 3, "completion_tokens": math.inf},
        {"prompt_tokens": math.nan, "completion_tokens": "many"},
    ],
)
@pytest.mark.warns("The server left out token counts")
@pytest.mark.filterwarnings("ignore:The server counted far fewer")
def test_counts_that_are_missing_or_impossible_lift_no_cap(server, usage):
    server.respond, session = lambda body: completion(body, "Hi") | {"usage": usage}, Session(budget=Budget(None, 1000))
    ask(server.spec, say, session=session, seed=1)
    with pytest.raises(BudgetExceeded):
        ask(server.spec, say, n=20, session=session)
    assert 2 < len(server.requests) <= 1000 / 200


@pytest.mark.parametrize("tokens", [-500, math.inf, math.nan, 0])
def test_nor_do_those_of_ones_own_back_end(tokens):
    llm = Fake(write=lambda request: Text("Hi", prompt_tokens=3, completion_tokens=tokens))
    with pytest.raises(BudgetExceeded):
        ask(llm, say, n=20, session=Session(budget=Budget(max_tokens=1000)))
    assert 2 < len(llm.requests) <= 1000 / 200


@pytest.mark.parametrize("price", [-1, math.nan])
def test_nor_does_an_impossible_price(price):
    llm = Fake()
    llm.price = lambda *tokens: price
    with pytest.raises(BackendError, match="as the price"):
        ask(llm, say, session=Session(budget=Budget(max_cost=1)))


@pytest.mark.parametrize(
    ("usage", "written"),
    [
        ({"completion_tokens": 5, "total_tokens": 915}, 905),
        ({"completion_tokens": 905, "total_tokens": 915, "completion_tokens_details": {"reasoning_tokens": 900}}, 905),
        ({"completion_tokens": 5, "completion_tokens_details": {"reasoning_tokens": 900}}, 905),
        ({"total_tokens": 15}, 5),
    ],
)
@pytest.mark.filterwarnings("ignore:The model reasons")
def test_hidden_reasoning_is_counted_once_however_it_is_reported(server, usage, written):
    server.respond, session = lambda body: completion(body, "Hi") | {"usage": {"prompt_tokens": 10, **usage}}, Session()
    ask(server.spec, say, session=session)
    assert session.ledger.spent.completion_tokens == written * len(server.requests)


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
