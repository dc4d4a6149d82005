"""Deeply nested and enormous values are refused by cause, before anything is written."""

from pathlib import Path

import pytest
from helpers import ask, say
from mock_server import Response, llm_of
from pydantic import BaseModel

from llmabm import BackendError, InputError
from llmabm.batch import run
from llmabm.llm.forms import read_json
from llmabm.prompts import read_toml

DEEP, LARGE = "nested more than 64 deep", "out of range"
OWN = """
from llmabm import LLMModel, Parameters
from llmabm.llm import Backend

class Mine(Backend):
    def __init__(self, option=None):
        pass

class Plain(LLMModel):
    class Params(Parameters):
        steps: int = 1
        items: list = []
        text: str | None = None

    def step(self):
        assert self.current_step < 3
"""
SWEEP = "sweep", "own.py:Plain", "--llm", "own.py:Mine", "--out", "out"


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.fixture(autouse=True)
def _own(quick_reports):
    Path("own.py").write_text(OWN)


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--set", f"items={nested(300)}", DEEP),
        ("--set", f"items={nested(10_000)}", DEEP),
        ("--vary", f"items={nested(10_000)}", DEEP),
        ("--llm-option", f"option={nested(10_000)}", DEEP),
        ("--set", "items=[1e999]", LARGE),
        ("--set", "temperature=1e308", LARGE),
        ("--set", f"steps={'9' * 5000}", LARGE),
        ("--seed", "9" * 400, LARGE),
        ("--runs", "9" * 4000, "a folder holds at most"),
        ("--vary", f"steps=1,{10**12}", "at most 1,000,000,000 steps"),
        ("--config", f"items = {nested(10_000)}", DEEP),
        ("--config", f"items{'.a' * 3000} = 1", DEEP),
        ("--config", f"steps = {'9' * 5000}", LARGE),
        ("--config", f"runs = 0x{'9' * 5000}", LARGE),
    ],
    ids=lambda value: value[:16],
)
def test_on_the_command_line_and_in_a_config(cli, flag, value, cause):
    if flag == "--config":
        Path("c.toml").write_text(value)
    result = cli(*SWEEP, flag, "c.toml" if flag == "--config" else value)
    message = result.err[result.err.index("Error: ") :]
    assert (result.status, cause in message, Path("out").exists()) == (2, True, False)
    assert len(message.splitlines()[0]) < 500, message


def test_values_within_the_limits_run_and_text_is_only_text(cli):
    assert cli(*SWEEP, "--set", f"items={nested(60)}", "--set", f"text={nested(5000)}", "--seed", 2**128).status == 0


def test_a_list_that_holds_itself_in_python():
    items = []
    items += items, items
    with pytest.raises(InputError, match=DEEP):
        run("own.py:Plain", "out", llm="own.py:Mine", items=items)


def test_a_huge_toml_file_is_not_parsed():
    with Path("c.toml").open("wb") as file:
        file.truncate(300_000_000)
    with pytest.raises(InputError, match="larger than the limit of 10 MB"):
        read_toml("c.toml")


@pytest.mark.parametrize(
    "option",
    [f'extra={{"a": {nested(10_000)}}}', 'extra={"a": 1e999}', "timeout=1e300", "requests_per_minute=1e-300"],
    ids=lambda value: value[:20],
)
def test_a_servers_options(cli, server, option):
    result = cli("run", "debate", "--llm", server.spec, "--llm-option", option)
    assert (result.status, option.partition("=")[0] in result.err) == (2, True)


def test_a_servers_reply(server):
    server.respond = lambda body: Response(200, f'{{"choices": {nested(100_000)}}}'.encode())
    with pytest.raises(BackendError, match="nested too deeply"):
        ask(llm_of(server, retries=0), say)


@pytest.mark.parametrize("value", ["1e999", "NaN", "9" * 400, "9" * 5000, nested(10_000)], ids=lambda value: value[:8])
def test_such_a_value_in_an_llms_json_is_no_answer(value):
    class Bid(BaseModel):
        amount: float | list

    assert read_json(f'{{"amount": {value}}}', Bid) is None
