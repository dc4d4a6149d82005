import json
import os
import shutil
import sqlite3
from contextlib import closing

import mesa
import pytest
from helpers import EXAMPLE, ROOT, llmabm, outputs
from mock_server import MockServer, completion, error

from llmabm import InputError, LLMModel, Parameters
from llmabm.batch import open_run, replay, run, sweep
from llmabm.batch.folders.folder import FORMAT
from llmabm.models.debate import Debate

FIXTURES = sorted((ROOT / "tests" / "fixtures").glob("format-*"))
TABLES = ["model.csv", "agents.csv", "results.csv"]
MODEL = """
import pathlib
import mesa
from llmabm import LLMAgent, LLMModel, MissingAnswer, Parameters

pathlib.Path("imported").touch()

class Speaker(LLMAgent):
    said = None

    async def speak(self):
        try:
            self.said = await self.say("Hello")
        except MissingAnswer:
            self.said = None

class Talk(LLMModel):
    class Params(Parameters):
        steps: int = 2
        second: str = ""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        Speaker(self, persona="<script>alert('persona')</script>")
        Speaker(self, llm=self.params.second or None)
        self.datacollector = mesa.DataCollector(agent_reporters={"said": "said"})

    def step(self):
        self.think(self.agents, "speak")
        self.datacollector.collect(self)
"""


@pytest.fixture
def talk(tmp_path):
    (tmp_path / "talk.py").write_text(MODEL)
    return "talk.py:Talk"


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_there_is_a_fixture_of_every_format():
    assert {open_run(path).manifest["format"] for path in FIXTURES} == set(range(1, FORMAT + 1))


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_released_folder_opens_whole(fixture):
    folder = open_run(fixture)
    assert folder.finished
    assert (len(folder.results), len(folder.model), len(folder.agents)) == (4, 12, 48)
    assert len(folder.calls) == folder.manifest["models"][0]["questions"] > 0
    assert folder.model.query("step == 2")["m"].tolist() == folder.results["m"].tolist()


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
@pytest.mark.processes
def test_a_released_folder_replays_with_no_model_torch_or_key(fixture, tmp_path):
    if open_run(fixture).manifest["study"]["behaviour_version"] != Debate.behaviour_version:
        pytest.skip("the debate's behaviour has changed since this folder was written")
    (tmp_path / "blocked").mkdir()
    for package in "torch", "transformers", "openai", "huggingface_hub":
        (tmp_path / "blocked" / f"{package}.py").write_text("raise ImportError('replay must not need this')")
    result = llmabm("replay", fixture, "--out", "again", env=os.environ | {"PYTHONPATH": str(tmp_path / "blocked")})
    assert result.returncode == 0, result.stderr
    assert outputs(tmp_path / "again", TABLES) == outputs(fixture, TABLES)
    assert list(open_run("again").iter_calls()) == list(open_run(fixture).iter_calls())
    assert not (tmp_path / "cache").exists()


def test_replay_fails_at_the_first_call_that_is_not_on_record(cli, tmp_path):
    folder = shutil.copytree(FIXTURES[0], tmp_path / "copy")
    with closing(sqlite3.connect(folder / "calls.sqlite")) as db, db:
        db.execute("DELETE FROM replies WHERE id = (SELECT reply FROM calls WHERE step = 1 ORDER BY rowid LIMIT 1)")
    result = cli("replay", folder, "--out", "again")
    assert result.status == 1
    assert "no reply for run 0, step 1, agent 1 (decide)" in result.err
    assert not (tmp_path / "again" / "summary.json").exists()


def test_another_behaviour_version_opens_but_names_its_writer_on_replay(cli, tmp_path):
    folder = shutil.copytree(FIXTURES[0], tmp_path / "copy")
    edit_manifest(folder, lambda manifest: manifest["study"].update(behaviour_version=0))
    result = cli("replay", folder, "--out", "again")
    assert result.status == 2
    assert open_run(folder).manifest["versions"]["commit"][:10] in result.err
    assert len(open_run(folder).agents) == 48


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format=99), "newer llmabm"),
        (lambda manifest: manifest.pop("parameters"), "damaged"),
        (lambda manifest: manifest["prompts"].update(question="{question.__class__}"), "one plain name"),
    ],
)
def test_a_folder_that_cannot_be_used_says_why(cli, tmp_path, change, message):
    edit_manifest(shutil.copytree(FIXTURES[0], tmp_path / "copy"), change)
    result = cli("replay", "copy", "--out", "again")
    assert result.status == 2
    assert message in result.err


def test_replay_runs_a_users_code_only_when_it_is_passed(server, cli, talk, tmp_path):
    other = MockServer(lambda body: completion(body, "from the second"))
    assert cli("run", talk, "--llm", server.spec, "--set", f"second={other.spec}", "--out", "out").status == 0
    other.close()
    server.close()
    assert open_run("out").agents["said"][1] == "from the second"
    assert len(open_run("out").manifest["models"]) == 2
    (tmp_path / "imported").unlink()

    refused = cli("replay", "out", "--out", "again")
    assert (refused.status, "--model" in refused.err) == (2, True)
    assert cli("calls", "out").status == 0
    assert not (tmp_path / "imported").exists()
    assert cli("replay", "out", "--out", "again", "--model", talk).status == 0
    assert outputs(tmp_path / "again") == outputs(tmp_path / "out")


def test_a_sweep_over_models_and_prompts_replays(server):
    vary = {"llm": [server.spec, server.spec.replace("mock", "other")], "prompts": {"persona": ["A, b.", "C."]}}
    folder = sweep("debate", "out", vary=vary, n=3, rounds=1)
    assert {(body["model"], body["messages"][0]["content"]) for body in server.requests} == {
        (model, persona) for model in ("mock", "other") for persona in ("A, b.", "C.")
    }
    assert outputs(replay("out", "again").path) == outputs(folder.path)


def test_calls_lists_every_prompt_and_reply(server, cli):
    cli("run", "debate", "--llm", server.spec, "--set", "n=3", "--set", "rounds=2", "--out", "out")
    calls = [json.loads(line) for line in cli("calls", "out").out.splitlines()]
    assert [(call["step"], call["agent"]) for call in calls] == [
        (step, agent) for step in range(3) for agent in (1, 2, 3)
    ]
    assert {json.dumps(call["messages"]) for call in calls} == {
        json.dumps(body["messages"]) for body in server.requests
    }
    assert calls[0]["purpose"] == "alone"
    assert calls[0]["reply"]["O"] - calls[0]["reply"]["I"] == pytest.approx(0.2)


def test_an_llms_text_stays_text_in_the_report_and_the_tables(server, cli, talk, tmp_path):
    hostile = '=HYPERLINK("x"),\n<img src=x onerror=alert(1)> {{ 7 * 7 }}'
    server.respond = lambda body: completion(body, hostile)
    assert cli("run", talk, "--llm", server.spec, "--out", "out").status == 0
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;img src=x onerror=alert(1)&gt; {{ 7 * 7 }}" in page
    assert "<script" not in page
    assert "1,1,\"'=HYPERLINK" in (tmp_path / "out" / "agents.csv").read_text()
    assert set(open_run("out").agents["said"]) == {hostile}


def test_a_model_that_catches_missing_answers_still_fails_when_there_are_no_others(server, cli, talk, tmp_path):
    server.respond = lambda body: completion(body, "")
    assert cli("sweep", talk, "--llm", server.spec, "--out", "out").status == 1
    assert not {"summary.json", "report.html", "results.csv"} & {path.name for path in (tmp_path / "out").iterdir()}


def test_mended_code_may_finish_a_run_but_not_overwrite_a_finished_one(server, cli, talk, tmp_path):
    arguments = ["run", talk, "--llm", server.spec, "--out", "out"]
    (tmp_path / "talk.py").write_text(MODEL.replace("self.datacollector.collect(self)", "colect()"))
    broken = cli(*arguments)
    assert broken.status == 1
    assert "NameError: name 'colect' is not defined (talk.py, line 30)" in broken.err
    (tmp_path / "talk.py").write_text(MODEL)
    assert (cli(*arguments).status, len(server.requests)) == (0, 4)
    before = outputs(tmp_path / "out")
    (tmp_path / "talk.py").write_text(MODEL.replace('self.say("Hello")', 'self.say("Hi")'))
    assert "code has changed" in cli(*arguments).err
    assert outputs(tmp_path / "out") == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("self.datacollector.collect(self)", "pass", "collected nothing in its last step"),
        ("self.datacollector = ", "self.dc = ", "Rename self.dc to that"),
        (
            'agent_reporters={"said": "said"}',
            'agenttype_reporters={Speaker: {"said": "said"}}',
            "not agenttype_reporters",
        ),
        ("    def step", "    def summary(self): pass\n    def step", "must return a dict"),
    ],
)
def test_data_that_would_be_lost_or_stale_is_an_error(server, cli, talk, tmp_path, old, new, message):
    (tmp_path / "talk.py").write_text(MODEL.replace(old, new))
    result = cli("run", talk, "--llm", server.spec)
    assert (result.status, message in result.err) == (2, True)


def test_a_mean_says_how_many_runs_had_no_value(server, cli, talk, tmp_path):
    summary = "    def summary(self): return {'agreed': True if self.seed else None}\n    def step"
    (tmp_path / "talk.py").write_text(MODEL.replace("    def step", summary))
    result = cli("sweep", talk, "--llm", server.spec, "--runs", 3, "--out", "out")
    assert "agreed has no value in 1 of 3 runs" in result.out
    assert open_run("out").summary["table"] == [{"runs": 3, "agreed": 1, "agreed sem": 0, "agreed runs": 2}]


def test_a_replay_that_comes_out_different_says_so(server, cli, talk, tmp_path):
    (tmp_path / "talk.py").write_text(
        "import uuid\n" + MODEL.replace('"said": "said"', '"said": lambda _: uuid.uuid4()')
    )
    cli("run", talk, "--llm", server.spec, "--out", "out")
    again = cli("replay", "out", "--out", "again", "--model", talk)
    assert (again.status, "agents.csv differs at run 0, step 1" in again.err) == (2, True)


def test_a_resume_that_fails_at_once_keeps_what_was_there(server, cli, talk, tmp_path):
    arguments = ["sweep", talk, "--llm", server.spec, "--runs", 3, "--out", "out"]
    assert cli(*arguments, "--max-calls", 9).status == 3
    before = outputs(tmp_path / "out"), cli("calls", "out").out
    (tmp_path / "talk.py").write_text(MODEL.replace("Speaker(self, persona", "Speker(self, persona"))
    assert cli(*arguments).status == 1
    assert (outputs(tmp_path / "out"), cli("calls", "out").out) == before


def test_a_folder_that_got_no_reply_is_free_for_other_settings(server, cli):
    respond, server.respond = server.respond, lambda body: error(401, "No")
    assert cli("run", EXAMPLE, "--llm", server.spec, "--out", "out").status == 1
    server.respond = respond
    assert cli("run", "debate", "--llm", server.spec, "--out", "out").status == 0
    assert "already finished" in cli("run", "debate", "--llm", server.spec, "--out", "out").err


class Diarist(LLMModel):
    class Params(Parameters):
        steps: int = 2
        table: str = "diary"

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.datacollector = mesa.DataCollector(tables={self.params.table: ["day", "text"], "empty": ["x"]})

    def step(self):
        self.datacollector.add_table_row(self.params.table, {"day": self.current_step, "text": "=a\u2028b\n"})


def test_a_models_own_tables_are_saved_whole_and_cannot_name_another_folder():
    folder = sweep(Diarist, "out", runs=2)
    assert folder.table("diary").to_numpy().tolist() == [[n, day, "=a\u2028b\n"] for n in (0, 1) for day in (1, 2)]
    assert list(folder.table("empty").columns) == ["run", "x"]
    with pytest.raises(InputError, match="needs a name"):
        run(Diarist, "other", table="../diary")
