"""A sweep treats failed runs alike in one process and on workers."""

from pathlib import Path

import pytest
from helpers import outputs
from mock_server import conformist, error

from llmabm.batch import open_run, sweep

MODEL = """
import pathlib
import mesa
from llmabm import LLMModel, Parameters

class Fragile(LLMModel):
    class Params(Parameters):
        x: int = 0
        steps: int = 3
        trap: str = ""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.seen = []
        self.datacollector = mesa.DataCollector({"x": lambda model: model.params.x}, tables={"notes": ["seen"]})

    def step(self):
        if self.current_step == 2 and self.params.x in (1, 3) and pathlib.Path(self.params.trap).exists():
            raise KeyError("broken")
        self.seen.append(self.current_step)
        self.add_row("notes", self.seen)
        self.datacollector.collect(self)
"""


@pytest.fixture(params=["serial", pytest.param("workers", marks=pytest.mark.cluster)])
def where(request):
    return ["--workers", "1"] if request.param == "workers" else []


@pytest.fixture
def trap(tmp_path):
    Path("fragile.py").write_text(MODEL)
    (tmp_path / "trap").touch()
    return tmp_path / "trap"


def test_the_other_runs_finish_and_the_failed_ones_are_listed_and_tried_again(cli, where, trap):
    command = ["sweep", "fragile.py:Fragile", "--vary", "x=0,1,2,3,4", "--set", f"trap={trap}"]
    stopped = cli(*command, *where, "--out", "out")
    assert (stopped.status, stopped.out) == (1, "")
    assert "2 of 5 runs failed (1, 3). Run 1 (x=1, seed=0): KeyError: 'broken' (fragile.py, line" in stopped.err
    folder = open_run("out")
    assert [each["settings"]["x"] for each in folder.manifest["failed"]] == [1, 3]
    assert list(folder.results["x"]) == list(folder.model["run"].unique()) == [0, 2, 4]
    assert list(folder.table("notes")["seen"][:3]) == [[1], [1, 2], [1, 2, 3]]

    trap.unlink()
    assert cli(*command, "--out", "out").status == cli(*command, "--out", "clean").status == 0
    assert outputs(Path("out")) == outputs(Path("clean"))


def test_a_caller_in_one_process_can_catch_the_models_own_exception(trap):
    with pytest.raises(KeyError, match="2 of 4 runs failed"):
        sweep("fragile.py:Fragile", "out", vary={"x": range(4)}, trap=str(trap))


def test_a_spent_quota_stops_every_setting_at_once(server, cli, where):
    spent = error(429, "You exceeded your current quota")
    server.respond = lambda body: conformist(body) if len(server.requests) <= 5 else spent
    flags = ["--llm", server.spec, "--llm-option", "concurrency=1", "--vary", "n=3,4,5,6,7,8", "--runs", 5]
    stopped = cli("sweep", "debate", *flags, *where, "--out", "out")
    assert (stopped.status, "quota is spent" in stopped.err) == (1, True)
    assert len(server.requests) <= 7


def test_an_unknown_model_among_several_does_not_hold_up_the_others(server, cli):
    server.respond = lambda body: conformist(body) if body["model"] == "mock" else error(404, "No such model")
    llms = f"llm={server.spec.replace('mock', 'typo')},{server.spec}"
    stopped = cli("sweep", "debate", "--vary", llms, "--runs", 4, "--set", "n=3", "--out", "out")
    assert (stopped.status, "3 more like them were not begun" in stopped.err) == (2, True)
    assert list(open_run("out").results["llm"]) == [server.spec] * 4


def test_a_prompt_that_is_too_long_for_one_setting_does_not_hold_up_the_others(server, cli):
    too_long = error(400, "context length exceeded")
    server.respond = lambda body: too_long if len(body["messages"][1]["content"]) > 150 else conformist(body)
    flags = ["--vary", "n=40,3", "--runs", 10, "--set", "rounds=1", "--llm", server.spec]
    assert cli("sweep", "debate", *flags, "--out", "out").status == 2
    assert (list(open_run("out").results["n"]), len(open_run("out").manifest["failed"])) == ([3] * 10, 3)


def test_a_missing_input_file_stops_at_once(cli):
    stopped = cli("sweep", "debate", "--set", "network=absent.csv", "--runs", 50, "--out", "out")
    assert (stopped.status, "absent.csv" in stopped.err, "runs failed" in stopped.err) == (2, True, False)


def test_a_server_that_is_down_stops_at_once(server, cli):
    server.close()
    stopped = cli("sweep", "debate", "--llm", server.spec, "--vary", "n=3,4,5", "--out", "out")
    assert (stopped.status, "No reply from" in stopped.err, open_run("out").manifest["failed"]) == (1, True, [])


def test_a_first_prompt_that_the_server_always_fails_on_does_not_hold_up_the_others(server, cli):
    server.respond = lambda body: error(500, "Oops") if body["messages"][0]["content"] == "Bad" else conformist(body)
    flags = ["--llm", server.spec, "--vary", "prompts.persona=Bad,Good", "--set", "n=3"]
    assert cli("sweep", "debate", *flags, "--out", "out").status == 1
    assert list(open_run("out").results["prompts.persona"]) == ["Good"]


def test_an_exit_in_one_process_ends_the_sweep(trap):
    Path("fragile.py").write_text(MODEL.replace("KeyError", "SystemExit"))
    with pytest.raises(SystemExit):
        sweep("fragile.py:Fragile", "out", vary={"x": range(4)}, trap=str(trap))
    assert list(open_run("out").results["x"]) == [0]
