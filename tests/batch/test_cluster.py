"""A sweep on Dask workers leaves the folder that one process leaves, whatever happens to the workers."""

import asyncio
import contextlib
import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from clusters import DaskCluster
from crowd import crowd, everything
from helpers import COMMAND, SMOL, outputs, until
from mock_server import completion, conformist, error

from llmabm import BudgetExceeded, LLMABMError
from llmabm.batch import open_run, replay, sweep
from llmabm.cli import display
from llmabm.llm import Budget, ServerLLM

pytestmark = pytest.mark.cluster

GRID = {"vary": {"temperature": [0.5, 1, 2]}, "runs": 3, "n": 6, "rounds": 3}
FLAGS = ["--vary", "temperature=0.5,1,2", "--runs", "3", "--set", "n=6", "--set", "rounds=3"]
TABLES = ["model.csv", "agents.csv", "results.csv"]
OWN_MODEL = """
import os, time
from pathlib import Path
import mesa
from llmabm import LLMAgent, LLMModel, Parameters
from llmabm.llm import Backend, Scores

class Echo(Backend):
    def score(self, requests):
        return [Scores((-0.1 * (len(each.messages[-1].content) % 9), -1.0)) for each in requests]

class Voter(LLMAgent):
    vote = None

    async def decide(self):
        from wording import topic
        self.vote = await self.choose(self.model.prompts("ask", topic=topic(self.unique_id)), ["yes", "no"])

def lines(path):
    return path.read_text().split()

class Poll(LLMModel):
    default_llm = Echo()
    prompts_file = "texts/prompts.toml"

    class Params(Parameters):
        x: int = 0
        steps: int = 2
        trap: str = ""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.x, self.names = self.params.x, self.load("names.txt", lines)
        Voter.create_agents(self, len(self.names))
        self.datacollector = mesa.DataCollector({"x": "x"}, {"vote": "vote"}, None, {"notes": ["name"]})
        self.datacollector.collect(self)

    def step(self):
        trap = Path(self.params.trap or ".", str(self.params.x))
        while trap.exists() and trap.read_text() == "wait":
            time.sleep(0.02)
        if trap.exists():
            os._exit(1) if trap.read_text() == "die" else 1 / 0
        self.think(self.agents, "decide")
        self.add_row("notes", self.random.choice(self.names))
        self.datacollector.collect(self)

    def summary(self):
        return {f"only_{self.params.x}": sum(agent.vote == "yes" for agent in self.agents)}
"""


@pytest.fixture(scope="module")
def _cluster(tmp_path_factory):
    cluster = DaskCluster(tmp_path_factory.mktemp("dask"))
    yield cluster
    cluster.close()


@pytest.fixture
def dask(_cluster):
    return _cluster.fill(2)


@pytest.fixture
def alone(server):
    """The sweep in one process, and how many calls it made."""
    folder = sweep("debate", "alone", llm=server.spec, **GRID)
    calls = len(server.requests)
    server.requests.clear()
    return folder, calls


@pytest.fixture
def poll(tmp_path):
    (tmp_path / "mine" / "texts").mkdir(parents=True)
    (tmp_path / "mine" / "poll.py").write_text(OWN_MODEL)
    (tmp_path / "mine" / "wording.py").write_text("def topic(n):\n    return 'a' * n\n")
    (tmp_path / "mine" / "private.py").write_text("SECRET = 1\n")
    (tmp_path / "mine" / "texts" / "prompts.toml").write_text('ask = "Do you back {topic}?"\n')
    (tmp_path / "names.txt").write_text("=Ann Bo Cy Di")
    before = list(sys.path)
    yield "mine/poll.py:Poll"
    sys.path[:] = before
    sys.modules.pop("wording", None)


def test_two_workers_give_the_folder_of_one_process_and_pay_for_nothing_twice(dask, server, alone, cli):
    folder, calls = alone
    server.latency = 0.01
    assert cli("sweep", "debate", "--llm", server.spec, *FLAGS, "--scheduler", dask.address, "--out", "out").status == 0
    assert outputs(Path("out")) == outputs(folder.path)
    assert list(open_run("out").iter_calls()) == list(folder.iter_calls())
    assert len(server.requests) == open_run("out").manifest["usage"]["calls"] == calls


@pytest.mark.parametrize("shares", [False, True])
def test_a_workers_runs_go_side_by_side_unless_they_share_state(dask, server, shares):
    server.respond, server.latency = lambda body: completion(body, "a", top={"a": -1, "b": -1}), 0.03
    model = crowd(init="Crowd.made = 0", step="Crowd.made += 1; self.extra = Crowd.made") if shares else crowd()
    grid = {"vary": {"x": range(12)}, "llm": server.spec}
    sweep(model, "singly", runs_at_once=1, **grid)
    with pytest.warns(UserWarning, match="one at a time") if shares else contextlib.nullcontext():
        sweep(model, "out", scheduler=dask.address, **grid)
    assert everything("out") == everything("singly")
    assert shares or server.most_in_flight > 2 * 2


def test_a_run_that_exits_in_company_is_the_one_blamed(dask):
    with pytest.raises(LLMABMError, match=r"1 of 8 runs failed\. Run 3"):
        sweep(crowd(init="self.params.x == 3 and os.sys.exit(1)"), "out", vary={"x": range(8)}, scheduler=dask.address)
    assert list(open_run("out").results["x"]) == [0, 1, 2, 4, 5, 6, 7]


def test_a_task_that_dask_begins_again_after_its_end_takes_no_run():
    from llmabm.batch.cluster.tasks import Tasks
    from llmabm.batch.running.one_run import Job

    jobs = [Job(run, {}, 0) for run in range(3)]
    failed = SimpleNamespace(stop=None, gives_up=lambda run: False)
    tasks = Tasks(SimpleNamespace(plan=jobs, jobs=lambda: iter(jobs), failed=failed))
    assert [tasks.first_run(0), tasks.first_run(0), *tasks.end(0)] == [jobs[0]] * 3
    assert (tasks.first_run(0), tasks.more_runs(0, 1), tasks.first_run(1)) == (None, [], jobs[1])


def test_a_worker_is_killed_part_way(dask, server, alone):
    victim, count = dask.workers[0], itertools.count()

    def respond(body):
        if next(count) == 12:
            victim.kill()
        return conformist(body)

    server.respond, server.latency = respond, 0.02
    folder = sweep("debate", "out", llm=server.spec, scheduler=dask.address, **GRID)
    assert victim.wait(5) == -signal.SIGKILL
    assert outputs(folder.path) == outputs(alone[0].path)
    assert server.repeats <= 8  # Those that it had in flight.


def test_a_server_that_never_repeats_itself_still_replays(dask, server):
    server.respond = lambda body: completion(body, "O", top={"O": -1 - random.random(), "I": -1 - random.random()})
    folder = sweep("debate", "out", llm=server.spec, scheduler=str(dask.file), **GRID)
    assert outputs(replay("out", "again").path, TABLES) == outputs(folder.path, TABLES)


def test_caps_hold_across_workers_and_a_higher_one_resumes(dask, server, alone):
    folder, calls = alone
    with pytest.raises(BudgetExceeded, match="cap of 20 calls"):
        sweep("debate", "out", llm=server.spec, scheduler=dask.address, budget=Budget(max_calls=20), **GRID)
    assert len(server.requests) == 20
    assert not open_run("out").manifest["failed"]
    resumed = sweep("debate", "out", llm=server.spec, scheduler=dask.address, budget=Budget(max_calls=calls), **GRID)
    assert len(server.requests) == calls
    assert outputs(resumed.path) == outputs(folder.path)


def test_runs_that_a_cap_cut_short_are_not_shown_as_done(dask, server, cli, monkeypatch):
    monkeypatch.setattr(display, "_SECONDS_BETWEEN_LINES", 0)
    result = cli("sweep", "debate", "--llm", server.spec, "--scheduler", dask.address, "--runs", 2, "--max-calls", 1)
    assert (result.status, "0/2 runs" in result.err, "100%" in result.err) == (3, True, False)


def test_a_limit_on_rate_is_shared(dask, server):
    llm = ServerLLM("mock", server.url, requests_per_minute=600)
    sweep("debate", "out", llm=llm, scheduler=dask.address, vary={"n": [4, 5]}, rounds=2)
    assert len(server.times) > 10
    assert server.times[-1] - server.times[2] >= 0.1 * (len(server.times) - 5)


def test_a_failed_run_is_recorded_while_the_rest_arrive_and_is_tried_again(dask, poll, cli, tmp_path):
    command = ["sweep", poll, "--vary", "x=0,1,2,3,4,5", "--set", f"trap={tmp_path}"]
    assert cli(*command, "--out", "alone").status == 0
    (tmp_path / "0").write_text("wait")
    (tmp_path / "3").write_text("fail")
    with ThreadPoolExecutor() as pool:
        arguments = {"vary": {"x": range(6)}, "trap": str(tmp_path), "scheduler": dask.address}
        running, results = pool.submit(sweep, poll, "out", **arguments), tmp_path / "out" / "results.csv"
        try:
            until(lambda: running.done() or (results.exists() and len(results.read_text().splitlines()) > 1))
            assert not running.done()
        finally:
            (tmp_path / "0").unlink()
        with pytest.raises(LLMABMError, match=r"1 of 6 runs failed.*x=3.*ZeroDivisionError.*poll.py, line"):
            running.result()
    folder = open_run("out")
    assert [(each["run"], each["settings"]["x"]) for each in folder.manifest["failed"]] == [(3, 3)]
    assert list(folder.results["x"]) == list(folder.model["run"].unique()) == [0, 1, 2, 4, 5]
    assert not folder.finished

    (tmp_path / "3").unlink()
    assert cli(*command, "--out", "out", "--scheduler", dask.address).status == 0
    assert outputs(Path("out"), [*TABLES, "notes.jsonl"]) == outputs(Path("alone"), [*TABLES, "notes.jsonl"])
    assert not open_run("out").manifest["failed"]


def test_a_model_travels_with_its_imports_and_prompts_but_no_other_file(dask, poll, tmp_path, monkeypatch):
    from llmabm.batch.cluster.packing import PackedPlan

    def pack_and_remove(plan, pack=PackedPlan.pack):
        packed = pack(plan)
        assert packed.code.keys() == {"poll.py", "wording.py"}
        shutil.move("mine/wording.py", "elsewhere")
        shutil.move("mine/texts", "gone")
        return packed

    expected = outputs(sweep(poll, "alone", runs=4).path, TABLES)
    monkeypatch.setattr(PackedPlan, "pack", pack_and_remove)
    assert outputs(sweep(poll, "out", runs=4, scheduler=dask.address).path, TABLES) == expected

    # The workers are the same, but must not use the copy that they imported before.
    monkeypatch.undo()
    monkeypatch.chdir(tmp_path)
    shutil.move("gone", "mine/texts")
    Path("mine/wording.py").write_text("def topic(n):\n    return 'the mended plan'\n")
    mended = sweep(poll, "mended", runs=4, scheduler=dask.address)
    assert all("the mended plan" in call["messages"][0]["content"] for call in mended.iter_calls())


def test_a_result_whose_fetching_stalls_is_asked_for_again(dask, poll, monkeypatch):
    from distributed import Client

    stalls = []

    async def stall_once(client, *args, gather=Client._gather, **kwargs):
        if not stalls:
            stalls.append(True)
            await asyncio.Event().wait()
        return await gather(client, *args, **kwargs)

    monkeypatch.setattr(Client, "_gather", stall_once)
    monkeypatch.setattr("llmabm.batch.cluster.coordinator._SECONDS_TO_FETCH", 0.5)
    assert (len(sweep(poll, "out", runs=2, scheduler=dask.address).results), stalls) == (2, [True])


def test_a_bad_input_file_is_named_as_the_user_named_it(dask, cli):
    Path("ties.csv").write_text("source,target\n,b\n")
    run = cli("sweep", "debate", "--set", "network=ties.csv", "--runs", "2", "--scheduler", dask.address)
    assert (run.status, "ties.csv" in run.err, "llmabm-" in run.err) == (2, True, False)


def test_a_refused_key_stops_a_long_sweep(dask, server, cli):
    server.respond = lambda body: error(401, "no")
    run = cli("sweep", "debate", "--llm", server.spec, "--runs", "500", "--scheduler", dask.address, "--out", "out")
    assert (run.status, "401" in run.err) == (1, True)
    assert len(server.requests) < 20
    assert not Path("out/results.csv").exists()


def test_a_setting_that_the_llm_refuses_does_not_hold_up_the_others(dask, server, cli):
    too_long = error(400, "context length exceeded")
    server.respond = lambda body: too_long if len(body["messages"][1]["content"]) > 150 else conformist(body)
    settings = ["--vary", "n=40,3", "--runs", "30", "--set", "rounds=1", "--llm", server.spec]
    run = cli("sweep", "debate", *settings, "--scheduler", dask.address, "--out", "out")
    assert (run.status, "not begun" in run.err) == (2, True)
    assert list(open_run("out").results["n"]) == [3] * 30


@pytest.mark.parametrize("scored", [lambda prompt: False, lambda prompt: "chose" not in prompt], ids=["never", "first"])
@pytest.mark.warns("The server gave no log-prob|Some of the server's replies had no log")
def test_workers_agree_on_whether_a_server_gives_scores(dask, server, scored):
    server.respond = lambda body: conformist(body, logprobs=scored(body["messages"][1]["content"]))
    grid = GRID | {"runs": 1, "llm": server.spec}
    expected = outputs(sweep("debate", "alone", **grid).path, TABLES)
    assert outputs(sweep("debate", "out", scheduler=dask.address, **grid).path, TABLES) == expected
    assert outputs(replay("out", "again").path, TABLES) == expected
    assert open_run("out").manifest["usage"] == open_run("alone").manifest["usage"]


def test_a_second_server_is_the_one_named_where_the_sweep_began(dask, server, monkeypatch):
    from distributed import Client

    with Client(dask.address, set_as_default=False) as client:
        client.run(lambda: os.environ.update(OPENAI_BASE_URL="http://127.0.0.1:9/v1"))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    sweep("debate", "out", scheduler=dask.address, models=["openai:a", "openai:b"], n=4, rounds=1)
    assert {body["model"] for body in server.requests} == {"a", "b"}


def test_a_failed_attempt_leaves_no_rows_of_an_earlier_one(dask, poll, tmp_path):
    arguments = {"vary": {"x": [0, 1]}, "trap": str(tmp_path), "scheduler": dask.address}
    for failing, rows in ("1", 1), ("0", 0):
        (tmp_path / failing).write_text("fail")
        with pytest.raises(LLMABMError, match=f"{2 - rows} of 2 runs failed"):
            sweep(poll, "out", rebuild=True, **arguments)
        assert (len(open_run("out").results), Path("out/notes.jsonl").exists()) == (rows, bool(rows))


def test_a_class_in_a_script_brings_its_prompts_and_sends_back_its_warnings(dask, poll):
    ending = f"""
import warnings
from llmabm.batch import sweep
Poll.summary = lambda self: warnings.warn("rows are left out") or {{}}
sweep(Poll, "out", runs=3, scheduler={dask.address!r})
"""
    Path("mine/script.py").write_text(OWN_MODEL + ending)
    script = subprocess.run([sys.executable, "mine/script.py"], capture_output=True, text=True, timeout=120)
    assert (script.returncode, script.stderr.count("rows are left out")) == (0, 1), script.stderr
    assert outputs(Path("out"), TABLES[:2]) == outputs(sweep(poll, "alone", runs=3).path, TABLES[:2])


def test_a_run_that_kills_its_worker_fails_alone(poll, cli, tmp_path):
    (tmp_path / "1").write_text("die")
    run = cli("sweep", poll, "--vary", "x=0,1,2,3", "--set", f"trap={tmp_path}", "--workers", "1", "--out", "out")
    assert (run.status, "worker that took it died" in run.err) == (1, True)
    assert list(open_run("out").results["x"]) == [0, 2, 3]


@pytest.mark.filterwarnings("ignore:The scheduler has no workers")
def test_a_local_worker_that_dask_does_not_restart_is_replaced(cli, monkeypatch):
    from distributed import Nanny

    async def stay_dead(nanny, exitcode):
        deaths.append(exitcode)

    deaths = []
    monkeypatch.setattr(Nanny, "_on_worker_exit", stay_dead)
    monkeypatch.setattr("llmabm.batch.cluster.coordinator._SECONDS_TO_RESTART", 5)
    Path("once.py").write_text(
        "import os\nfrom llmabm import LLMModel\n"
        "class Once(LLMModel):\n"
        "    def __init__(self, steps=1):\n        super().__init__()\n"
        "    def step(self):\n"
        "        if not os.path.exists('died'):\n            open('died', 'w').close()\n            os._exit(7)\n"
    )
    assert cli("sweep", "once.py:Once", "--runs", 2, "--workers", 1, "--out", "out").status == 0
    assert (deaths[0], len(open_run("out").results)) == (7, 2)


def test_unusable_replies_are_asked_for_again_on_resume(dask, server, cli):
    command = ["sweep", "debate", "--llm", server.spec, "--llm-option", "mode=sampled", "--set", "rounds=1"]
    command += ["--vary", "n=2,3,4", "--scheduler", dask.address, "--out", "out"]
    two_peers = lambda body: body["messages"][1]["content"].partition("chose: ")[2].count(",") == 1  # noqa: E731
    server.respond = lambda body: completion(body, "perhaps") if two_peers(body) else conformist(body)
    assert cli(*command).status == 1
    assert list(open_run("out").results["n"]) == [2, 4]
    server.respond = conformist
    server.requests.clear()
    assert cli(*command).status == 0
    assert server.requests
    assert all(map(two_peers, server.requests))


def test_workers_are_freed_when_the_sweep_is_killed(dask, server, alone):
    server.latency = 0.05
    command = [*COMMAND, "sweep", "debate", "--llm", server.spec, *FLAGS, "--scheduler", dask.address, "--out", "out"]
    with subprocess.Popen(command) as process:
        until(lambda: len(server.requests) > 10)
        process.kill()
    folder = sweep("debate", "out", llm=server.spec, scheduler=dask.address, **GRID)
    assert outputs(folder.path) == outputs(alone[0].path)
    assert server.repeats <= 16


def test_local_workers_stop_quietly_at_ctrl_c_and_resume(server, alone, cli):
    server.latency = 0.2
    arguments = ["sweep", "debate", "--llm", server.spec, *FLAGS, "--workers", "2", "--out", "out"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, process_group=0) as process:
        until(lambda: len(server.requests) > 5 or process.poll() is not None)
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=60)[1]
    assert (process.returncode, said.splitlines()[-1][:11], "Traceback" in said) == (130, "Interrupted", False)
    server.latency = 0
    assert cli(*arguments).status == 0
    assert outputs(Path("out")) == outputs(alone[0].path)


def test_a_lost_scheduler_is_one_line(server, cli, tmp_path, monkeypatch):
    (tmp_path / "dask").mkdir()
    cluster = DaskCluster(tmp_path / "dask")
    tell = display.tell

    def tell_and_kill(message):
        tell(message)
        if "no workers" in message:
            cluster.scheduler.kill()

    monkeypatch.setattr(display, "tell", tell_and_kill)
    try:
        run = cli("sweep", "debate", "--llm", server.spec, "--scheduler", cluster.address, "--out", "out")
    finally:
        cluster.close()
    assert run.status == 1
    assert "no workers" in run.err
    assert "scheduler was lost" in run.err
    assert "Traceback" not in run.err


@pytest.mark.local
def test_a_worker_loads_a_real_model_once_for_all_its_threads(dask):
    from distributed import Client

    from llmabm.llm.local import backend

    grid = {"vary": {"temperature": [0.3, 1.5]}, "runs": 3, "n": 4, "rounds": 2, "llm": f"hf:{SMOL}"}
    folder = sweep("debate", "out", scheduler=dask.address, **grid)
    with Client(dask.address, set_as_default=False) as client:
        loads = client.run(lambda: backend._load.cache_info().misses)
    assert max(loads.values()) == 1
    assert outputs(replay("out", "again").path, TABLES) == outputs(folder.path, TABLES)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sweep", "--workers", "0"], "from 1 to"),
        (["sweep", "--workers", "100000"], "from 1 to"),
        (["sweep", "--workers", "2", "--scheduler", "tcp://127.0.0.1:1"], "not both"),
        (["sweep", "--scheduler", " "], "must be an address"),
        (["sweep", "--scheduler", "absent.json"], "no scheduler file"),
        (["sweep", "--scheduler", "pigeon://127.0.0.1:1"], "not a scheduler's address"),
        (["run", "--workers", "2"], "llmabm sweep"),
    ],
)
def test_bad_choices_of_workers(cli, arguments, words):
    run = cli(arguments[0], "debate", "--set", "agents=spin", "--out", "out", *arguments[1:])
    assert (run.status, words in run.err) == (2, True), run.err
    assert not Path("out/manifest.json").exists()
