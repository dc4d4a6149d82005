"""Where a key goes, and which options each of a run's models gets."""

import json
import pickle
from pathlib import Path

import pytest
from helpers import ask, outputs, say
from mock_server import MockServer, Response, completion, conformist, error, llm_of

from llmabm import InputError
from llmabm.batch import open_run, replay, run, sweep
from llmabm.llm.roster import Roster
from llmabm.llm.spec import from_spec
from llmabm.models.debate import Debate
from llmabm.visualization.options import AppOptions

pytestmark = pytest.mark.usefixtures("quick_reports")

KEY = "sk-test-0123456789abcdefghij"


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
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("LLMABM_DEBUG", "1")
    server.respond = respond
    result = cli("run", "debate", "--llm", server.spec, "--set", "n=2", "--out", "out")
    assert set(server.keys) == {f"Bearer {KEY}"}
    assert KEY[:12] not in result.out + result.err
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY[:12].encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "url", [f"http://me:{KEY}@127.0.0.1:1/v1", f"http://127.0.0.1:1/v1?key={KEY}", f"http://127.0.0.1:1/{KEY}/v1"]
)
def test_a_key_in_a_url_is_refused_without_being_shown(url):
    with pytest.raises(InputError, match="may hold no user, key or query") as refusal:
        from_spec(f"openai:mock@{url}")
    assert KEY not in str(refusal.value)


def test_a_used_back_end_can_be_sent_to_another_process_without_its_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    llm = llm_of(server, key_variable="OPENAI_API_KEY")
    before = ask(llm, say)
    data = pickle.dumps(llm)
    assert KEY.encode() not in data
    assert ask(pickle.loads(data), say) == before


@pytest.fixture
def other(server):
    mock = MockServer()
    yield mock
    mock.close()


@pytest.fixture
def default(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    return server


def models(*specs):
    return f"models={json.dumps(specs)}"


def sent(mock):
    return {key.removeprefix("Bearer ") for key in mock.keys}


SMALL = "--set", "n=2", "--set", "rounds=1", "--out", "out"


@pytest.mark.parametrize("how", ["--vary llm=", "--set models="])
@pytest.mark.parametrize("explicit", [False, True])
def test_beside_other_hosts_the_default_one_alone_gets_its_key(default, other, cli, monkeypatch, how, explicit):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-mine")
    flag, name = how.split()
    specs = json.dumps([other.spec, default.spec if explicit else "openai:mock"])  # The other host is asked first.
    assert cli("sweep", "debate", flag, name + specs, *SMALL).status == 0
    assert (sent(default), sent(other)) == ({KEY}, {"none"})
    assert [{each["OpenAI-Organization"] for each in mock.headers} for mock in (default, other)] == [
        {"org-mine"},
        {None},
    ]


def test_that_holds_for_a_model_built_in_python_and_for_an_embedder(default, other):
    Debate(models=[other.spec, "openai:mock"], n=2, rounds=1).run_model()
    other.respond = lambda body: {"data": [{"embedding": [1]}], "usage": {"prompt_tokens": 1}}
    ask("openai:mock", lambda agent: agent.embed("cat", llm=other.spec))
    assert (sent(default), sent(other)) == ({KEY}, {"none"})


@pytest.mark.cluster
def test_and_on_workers(default, other):
    sweep("debate", "out", vary={"llm": [other.spec, "openai:mock"]}, n=2, rounds=1, workers=2)
    assert (sent(default), sent(other)) == ({KEY}, {"none"})


@pytest.mark.parametrize("command", [("run", "debate", *SMALL), ("doctor",)])
@pytest.mark.parametrize("asks", [False, True])
def test_a_lone_server_gets_openais_key_only_if_key_variable_asks(server, cli, monkeypatch, command, asks):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_PROJECT_ID", "mine")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Lab: mine")
    option = ["--llm-option", "key_variable=OPENAI_API_KEY"] if asks else []
    assert cli(*command, "--llm", server.spec, *option).status == 0
    assert sent(server) == {KEY if asks else "none"}
    assert {each[name] for each in server.headers for name in ("OpenAI-Project", "X-Lab")} == {"mine" if asks else None}


@pytest.mark.parametrize(
    ("spec", "variable"),
    [
        ("openai:m", "OPENAI_API_KEY"),
        ("openai:m@https://lab.test:443/v1", "OPENAI_API_KEY"),
        ("openai:m@https://API.openai.com:443/v1", "OPENAI_API_KEY"),
        ("openai:m@https://eu.api.openai.com/v1", "OPENAI_API_KEY"),
        ("openai:m@http://lab.test/v1", ""),
        ("openai:m@http://lab.test:443/v1", ""),
        ("openai:m@https://lab.test:8443/v1", ""),
        ("openai:m@http://api.openai.com/v1", ""),
        ("openai:m@https://api.openai.com:8443/v1", ""),
        ("openai:m@https://api.openai.com.elsewhere.test/v1", ""),
        ("openai:m@https://elsewhere.test/api.openai.com/v1", ""),
        ("openai:m@http://api.anthropic.com/v1", ""),
        ("anthropic:m@https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
        ("vllm:m@https://lab.test/v1", "VLLM_API_KEY"),
    ],
)
def test_which_variable_an_address_would_get(monkeypatch, spec, variable):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", "https://lab.test/v1")
    key = from_spec(spec)._key()  # Nothing is contacted.
    assert (key.variable, key.with_openai_headers) == (variable, variable == "OPENAI_API_KEY")


def test_a_redirect_takes_neither_the_key_nor_openais_headers_along(default, other, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "mine")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Lab: mine")
    default.respond = lambda body: Response(307, {}, {"Location": f"{other.url}/chat/completions"})
    ask("openai:mock", say)
    names = "Authorization", "OpenAI-Organization", "X-Lab"
    assert [[mock.headers[0][name] for name in names] for mock in (default, other)] == [
        [f"Bearer {KEY}", "mine", "mine"],
        [None, None, None],
    ]


@pytest.mark.parametrize("how", ["--vary llm=", "--set models="])
def test_one_key_variable_for_two_hosts_is_refused(server, other, cli, monkeypatch, how):
    monkeypatch.setenv("MINE", KEY)
    flag, name = how.split()
    specs = json.dumps([server.spec, other.spec])
    result = cli("sweep", "debate", flag, name + specs, "--llm-option", "key_variable=MINE", *SMALL)
    assert (result.status, "[llms.NAME]" in result.err, server.keys + other.keys) == (2, True, [])


def test_nor_does_it_reach_a_second_host_in_the_app_or_in_a_models_code(server, other):
    options = {"key_variable": "MINE"}
    with pytest.raises(InputError, match="one key to both"):
        AppOptions(llms=[server.spec, other.spec], llm_options=options).pages()
    roster = Roster.of([server.spec], {}, options)
    assert [roster.options_for(mock.spec) for mock in (other, server)] == [{}, options]


def test_a_server_that_wants_the_withheld_key_says_why_it_has_none(default, other, cli):
    other.respond = lambda body: error(401, "No")
    result = cli("run", "debate", "--set", models("openai:mock", other.spec), *SMALL)
    assert result.status == 1
    assert "goes only to OpenAI" in result.err
    assert "key_variable" in result.err


def write_config(server, other, use, model="b"):
    Path("two.toml").write_text(
        f'{use}\n[llms.first]\nspec = "{server.spec}"\nkey_variable = "KEY_A"\n'
        f'[llms.second]\nspec = "openai:{model}@{other.url}"\nkey_variable = "KEY_B"\nmode = "sampled"\n'
    )


@pytest.mark.parametrize("use", ['models = ["first", "second"]', '[vary]\nllm = ["first", "second"]'])
def test_a_config_gives_each_model_its_own_key_and_options(server, other, cli, monkeypatch, use):
    for name, key in {"KEY_A": "key-a", "KEY_B": "key-b", "OPENAI_API_KEY": KEY}.items():
        monkeypatch.setenv(name, key)
    write_config(server, other, use)
    assert cli("sweep", "debate", "--config", "two.toml", "--llm-option", 'extra={"user": "me"}', *SMALL).status == 0
    assert (sent(server), sent(other)) == ({"key-a"}, {"key-b"})
    assert [{"logprobs" in body for body in mock.requests} for mock in (server, other)] == [{True}, {False}]
    assert {body["user"] for body in server.requests + other.requests} == {"me"}
    assert outputs(replay("out", "again").path) == outputs(Path("out"))

    write_config(server, other, use, model="c")
    changed = cli("sweep", "debate", "--config", "two.toml", "--llm-option", 'extra={"user": "me"}', *SMALL)
    assert changed.status == 2
    assert "holds another run" in changed.err


def test_llm_options_reach_the_models_that_a_parameter_names(server, other, cli, monkeypatch):
    monkeypatch.setenv("MINE", "my-key")
    options = ["mode=sampled", "key_variable=MINE", "price_in=1", "price_out=1"]
    flags = [word for option in options for word in ("--llm-option", option)]
    result = cli(
        "run", "debate", "--set", models(server.spec, f"openai:b@{server.url}"), *flags, "--max-cost", 1, *SMALL
    )
    assert result.status == 0
    assert sent(server) == {"my-key"}
    assert [used["mode"] for used in open_run("out").manifest["models"]] == ["sampled", "sampled"]
    assert outputs(replay("out", "again").path) == outputs(Path("out"))
    wrong = cli("run", "debate", "--set", models(server.spec), "--llm-option", "concurency=2")
    assert (wrong.status, "concurency" in wrong.err) == (2, True)


EMBEDS = """
from llmabm import LLMAgent, LLMModel, Parameters

class Reader(LLMAgent):
    async def read(self):
        await self.choose("Which?", ["O", "I"])
        await self.embed("cat", llm=self.model.params.encoder)

class Reading(LLMModel):
    class Params(Parameters):
        steps: int = 1
        encoder: str = ""

    def step(self):
        self.think([Reader(self)], "read")
"""


@pytest.mark.parametrize("same_host", [True, False])
def test_an_embedder_gets_no_option_for_replies_and_a_key_only_on_its_own_host(
    server, other, cli, monkeypatch, same_host
):
    def respond(body):
        return {"data": [{"embedding": [1]}], "usage": {"prompt_tokens": 1}} if "input" in body else conformist(body)

    monkeypatch.setenv("MINE", "my-key")
    Path("reading.py").write_text(EMBEDS)
    server.respond = other.respond = respond
    host = server if same_host else other
    options = ["mode=sampled", "key_variable=MINE", "price_in=1", "price_out=1"]
    flags = [word for option in options for word in ("--llm-option", option)]
    flags += ["--llm", server.spec, "--set", f"encoder=openai:e@{host.url}", "--max-cost", 1, "--out", "out"]
    assert cli("run", "reading.py:Reading", *flags).status == 0
    assert host.keys[-1] == ("Bearer my-key" if same_host else "Bearer none")
    assert f"openai:e@{host.url}" in [used["name"] for used in open_run("out").manifest["models"]]
    assert cli("replay", "out", "--out", "again", "--model", "reading.py:Reading").status == 0


@pytest.mark.parametrize("key", ["anything", "placeholder", "not-needed", "12345678"])
def test_a_placeholder_key_is_left_alone_in_a_reply(server, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.respond = lambda body: completion(body, f"I would say {key}.") | {"created": 112345678}
    assert ask(server.spec, say) == [f"I would say {key}."]


def test_a_free_server_does_not_make_a_paid_model_free(server, other, cli):
    both = models(server.spec, f"anthropic:claude-haiku-4-5@{other.url}")
    free = "--llm-option", "price_in=0", "--llm-option", "price_out=0"
    assert cli("run", "debate", "--llm", server.spec, *free, "--set", both, *SMALL).status == 0
    assert open_run("out").manifest["usage"]["cost"] > 0


def test_a_host_with_its_own_key_gets_none_of_openais_headers(default, other, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-mine")
    monkeypatch.setenv("LAB_KEY", "lab")
    llms = {"lab": {"spec": other.spec, "key_variable": "LAB_KEY"}}
    run("debate", "out", llm="openai:mock", llms=llms, models=["lab"], n=2, rounds=1)
    assert {(each["Authorization"], each["OpenAI-Organization"]) for each in other.headers} == {("Bearer lab", None)}


def test_an_interview_takes_each_models_key_and_options_from_the_config(server, other, cli, monkeypatch):
    monkeypatch.setenv("KEY_B", "key-b")
    write_config(server, other, '[vary]\nllm = ["first", "second"]')
    assert cli("sweep", "debate", "--config", "two.toml", *SMALL).status == 0
    asked = len(other.requests)
    assert "not contacted unless" in cli("interview", "out", 1, "Why?", "--run", 1).err
    assert cli("interview", "out", 1, "Why?", "--run", 1, "--config", "two.toml").status == 0
    assert other.keys[asked:] == ["Bearer key-b"]


LATE_JUDGE = """
from llmabm import Assistant, LLMModel, Parameters

class Judged(LLMModel):
    class Params(Parameters):
        judge: str = ""
        steps: int = 2

    def step(self):
        askers = [Assistant(self)] + ([Assistant(self, llm=self.params.judge)] if self.params.top_p < 1 else [])
        self.think_together(each.choose(f"Which, at {self.params.top_p}?", ["O", "I"]) for each in askers)
"""


def test_a_forks_key_does_not_reach_a_server_that_only_its_parent_names(cli, server, other, monkeypatch):
    monkeypatch.setenv("LAB_KEY", KEY)
    Path("judged.py").write_text(LATE_JUDGE)
    run("judged.py:Judged", "parent", llm=server.spec, judge=other.spec)
    command = "fork", "parent", "--model", "judged.py:Judged", "--step", 1, "--set", "top_p=0.5", "--out", "out"
    assert cli(*command, "--llm", server.spec, "--llm-option", "key_variable=LAB_KEY").status == 0
    assert set(other.keys) == {"Bearer none"}


def test_the_key_for_a_forks_new_server_does_not_reach_its_parents(cli, default, other, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "lab-key")
    Path("judged.py").write_text(LATE_JUDGE)
    run("judged.py:Judged", "parent", llm=default.spec, judge=default.spec, top_p=0.5)
    command = "fork", "parent", "--model", "judged.py:Judged", "--step", 1, "--set", "top_p=0.4", "--out", "out"
    asked = len(default.keys)
    assert cli(*command, "--llm", other.spec, "--llm-option", "key_variable=LAB_KEY").status == 0
    assert (set(default.keys[asked:]), set(other.keys)) == ({f"Bearer {KEY}"}, {"Bearer lab-key"})


@pytest.mark.parametrize("option", ["--also", "--writer"])
def test_a_check_of_robustness_sends_a_key_to_one_server_alone(cli, default, other, monkeypatch, option):
    monkeypatch.setenv("LAB_KEY", "lab-key")
    Path("judged.py").write_text(LATE_JUDGE + "\n    def summary(self):\n        return {'y': self.rng.normal()}\n")
    sweep("judged.py:Judged", "sweep", llm=default.spec, vary={"temperature": [0.5, 1]}, runs=2)
    command = "robustness", "sweep", "--model", "judged.py:Judged", "--outcome", "y", option, other.spec
    named = cli(*command, "--llm", default.spec, "--llm-option", "key_variable=LAB_KEY")
    assert (named.status, "one key to both" in named.err) == (2, True)
    cli(*command, "--llm-option", "key_variable=LAB_KEY")
    assert "Bearer lab-key" not in default.keys
