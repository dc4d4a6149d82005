"""A key that is given as an option or a setting is refused, or is passed on and recorded nowhere."""

import json
from pathlib import Path

import pytest

from llmabm import InputError
from llmabm.batch import open_run, run
from llmabm.llm import from_spec
from llmabm.llm.server import providers

KEY = "sk-test-q7Zp2Lm9Xc4Vb8Nw3Rt6"
SMALL = "--set", "n=2", "--set", "rounds=2"
OWN = """
from llmabm import LLMModel, Parameters
from llmabm.llm import Backend, Scores

class Mine(Backend):
    batch_size = 1

    def __init__(self, model="", **options):
        self.options = options

    def score(self, requests):
        if self.options.get("fail"):
            raise RuntimeError(f"Refused {self.options}")
        return [Scores((-0.5, -1.0)) for _ in requests]

class Telling(Mine):
    def identity(self):
        return self.options

class Story(LLMModel):
    class Params(Parameters):
        steps: int = 1
        api_key: str = ""
        secret: str = ""
        note: str = ""

    def step(self):
        pass
"""

pytestmark = pytest.mark.usefixtures("quick_reports")


@pytest.fixture(autouse=True)
def _own():
    Path("own.py").write_text(OWN)


def holding(key, result):
    """Each place that has the key, in its text or its name."""
    files = [path for path in Path().rglob("*") if path.is_file() and path.name != "c.toml"]
    places = {str(path): f"{path} {path.read_bytes()}" for path in files} | {"printed": result.out + result.err}
    return [name for name, text in places.items() if key in text]


@pytest.mark.parametrize(
    ("option", "key"),
    [
        (f"api_key={KEY}", KEY),
        (f"timeout={KEY}", KEY),
        (f'extra={{"user": "{KEY}"}}', KEY),
        (f'extra={{"user": "{KEY}"', KEY),
        ('extra={"api_key": "hunter2"}', "hunter2"),
        ('extra={"sources": [{"auth": {"key": "hunter2"}}]}', "hunter2"),
        ('extra={"headers": {"Authorization": "Basic aGk="}}', "aGk="),
        ('extra={"hook": "https://ann:hunter2@lab.test"}', "hunter2"),
    ],
)
def test_a_server_refuses_one_and_names_the_way(cli, server, option, key):
    result = cli("run", "debate", "--llm", server.spec, "--llm-option", option, *SMALL)
    assert (result.status, "key_variable" in result.err) == (2, True)
    assert (holding(key, result), server.requests) == ([], [])


def test_also_under_a_name_in_a_config(cli, server):
    Path("c.toml").write_text(f'llm = "lab"\n[llms.lab]\nspec = "{server.spec}"\nextra.token = "hunter2"')
    result = cli("run", "debate", "--config", "c.toml", *SMALL)
    assert (result.status, holding("hunter2", result)) == (2, [])


def test_innocent_names_stay_in_the_name_and_the_identity(server):
    options = {"max_tokens": 5, "stop_token": "<|reserved_200002|>", "prompt_cache_key": "study-2026-wave-1"}
    options |= {"key_variable": "LAB_KEY", "api_key": "EMPTY", "text_key": "completion", "tokenizer": "cl100k_base-v2"}
    assert all(f"{name}={value}" in str(from_spec("own.py:Mine", options)) for name, value in options.items())
    assert from_spec(server.spec, {"extra": {"more": options}}).identity()["extra"] == {"more": options}


@pytest.mark.parametrize("form", ["api_key={}", "token={}", 'headers={{"X-Api-Key": "{}"}}', "url=https://a:{}@b.test"])
def test_an_own_back_end_gets_its_key_which_is_recorded_nowhere_and_may_change(cli, form):
    command = "run", "debate", "--llm", "own.py:Mine", "--llm-option", "size=2", *SMALL, "--llm-option"
    first = cli(*command, form.format("hunter2"), "--max-calls", 1)
    assert (first.status, holding("hunter2", first)) == (3, [])
    second = cli(*command, form.format(KEY))
    assert (second.status, holding(KEY, second)) == (0, [])
    (folder,) = Path("runs").iterdir()
    assert "size=2" in open_run(folder).manifest["llm"]
    assert KEY in json.dumps(from_spec("own.py:Mine", dict([form.format(KEY).split("=")])).options)


def test_so_does_one_that_a_config_names(cli):
    Path("c.toml").write_text(f'llm = "lab"\n[llms.lab]\nspec = "own.py:Mine"\napi_key = "{KEY}"')
    result = cli("run", "debate", "--config", "c.toml", *SMALL)
    assert (result.status, holding(KEY, result)) == (0, [])


def test_and_a_registered_provider(monkeypatch):
    offered = {"campus": type(from_spec("own.py:Mine"))}
    monkeypatch.setattr(providers, "registered", lambda: offered)
    llm = from_spec("campus:m", {"api_key": KEY, "size": 2})
    assert (llm.options["api_key"], llm.identity()) == (KEY, {"name": "campus:m (size=2)"})


def test_a_back_end_that_would_record_it_is_refused():
    with pytest.raises(InputError, match="puts its key in its name or its identity"):
        from_spec("own.py:Telling", {"api_key": KEY})
    llm = from_spec("own.py:Mine")
    llm.name = f"mine with {KEY}"
    with pytest.raises(InputError, match="The name of a Mine holds a key"):
        run("debate", "out", llm=llm)


def test_the_line_that_reports_a_back_ends_error_does_not_quote_it(cli):
    options = "--llm-option", "api_key=8d1c77e0b9a4f3", "--llm-option", "fail=true"
    result = cli("run", "debate", "--llm", "own.py:Mine", *options, *SMALL)
    assert "Refused {'api_key': '[key]'" in result.err


def test_nor_does_a_sweeps_list_of_failed_runs(cli, monkeypatch):
    monkeypatch.setenv("LLMABM_DEBUG", "1")
    options = "--llm-option", f"api_key={KEY}", "--llm-option", "fail=true"
    result = cli("sweep", "debate", "--llm", "own.py:Mine", *options, *SMALL, "--runs", 2, "--out", "out")
    assert "[key]" in open_run("out").manifest["failed"][0]["message"]
    assert holding(KEY, result) == []


def test_a_default_that_is_read_from_the_environment_is_refused(cli, monkeypatch):
    monkeypatch.setenv("LAB_KEY", KEY)
    Path("reads.py").write_text("import os" + OWN.replace('note: str = ""', 'note: str = os.environ["LAB_KEY"]'))
    result = cli("run", "reads.py:Story", "--llm", "own.py:Mine")
    assert (result.status, holding(KEY, result)) == (2, [])


@pytest.mark.parametrize(
    ("flag", "setting", "key"),
    [
        ("--set", "api_key=hunter2", "hunter2"),
        ("--set", f"note={KEY}", KEY),
        ("--set", f"steps={KEY}", KEY),
        ("--set", KEY, KEY),
        ("--set", "note=openai:m@http://ann:hunter2@lab.test/v1", "hunter2"),
        ("--vary", f"note=a,{KEY}", KEY),
    ],
)
def test_a_setting_that_holds_one_is_refused(cli, flag, setting, key):
    result = cli("sweep", "own.py:Story", "--llm", "own.py:Mine", flag, setting)
    assert (result.status, holding(key, result)) == (2, [])


def test_from_python_too_but_a_story_may_have_a_secret():
    with pytest.raises(InputError, match=r"os\.environ"):
        run("own.py:Story", "out", llm="own.py:Mine", api_key=KEY)
    folder = run("own.py:Story", "out", llm="own.py:Mine", secret="Rosa's party is at 7")
    assert folder.manifest["parameters"]["secret"] == "Rosa's party is at 7"
