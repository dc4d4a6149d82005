"""A sweep's runs share batches, and each is still what it would be alone."""

import itertools
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from crowd import crowd, everything
from helpers import COMMAND, Fake, debate_scores, outputs
from mock_server import completion, error

from llmabm import BudgetExceeded, InputError, LLMABMError
from llmabm.batch import fork, open_run, replay, robustness, run, sweep
from llmabm.batch.running import memory
from llmabm.llm import Backend, Budget
from llmabm.llm.dry_run import AnswerWithPlaceholders

pytestmark = [pytest.mark.usefixtures("quick_reports"), pytest.mark.filterwarnings("error:.*one at a time")]

GRID = {"vary": {"x": [0, 1, 2]}, "runs": 4}
TABLES = ["model.csv", "agents.csv", "results.csv"]


def sizes(llm):
    return list(map(len, llm.batches))


@pytest.mark.parametrize("at_once", [None, 2, 5])
def test_the_folder_does_not_depend_on_how_many_go_at_once(at_once):
    sweep(crowd(), "singly", runs_at_once=1, **GRID)
    sweep(crowd(), "together", runs_at_once=at_once, **GRID)
    assert everything("together") == everything("singly")
    assert outputs(replay("together", "again", model=crowd()).path, TABLES) == outputs(Path("singly"), TABLES)


def test_a_run_of_a_sweep_is_the_run_by_itself():
    swept = sweep(crowd(), "together", **GRID)
    alone = run(crowd(), "alone", x=2, seed=int(swept.results["seed"].iloc[-1]))
    assert swept.agents.query("run == 11").drop(columns="run").reset_index(drop=True).equals(alone.agents)


@pytest.mark.parametrize(("at_once", "first"), [(None, 24), (5, 10), (1, 2)])
def test_questions_in_the_constructor_share_a_batch(at_once, first):
    sweep(crowd(), "out", llm=(llm := Fake()), runs_at_once=at_once, **GRID)
    assert sizes(llm)[0] == max(sizes(llm)) == first


@pytest.mark.parametrize(("batch_size", "runs_begun"), [(1, 1), (4, 4)])
def test_no_more_runs_begin_than_fill_two_batches(batch_size, runs_begun):
    llm = Fake()
    llm.batch_size = batch_size
    sweep(crowd(), "out", llm=llm, **GRID)
    greetings = itertools.takewhile(lambda request: "Greet" in request.messages[-1].content, llm.requests)
    assert len(list(greetings)) == 2 * runs_begun


@pytest.mark.long
def test_forks_and_checks_of_robustness_share_batches_too():
    llm = Fake(debate_scores)
    sweep("debate", "parent", llm=llm, vary={"temperature": [1, 5]}, runs=6, n=6, rounds=2)
    for name, at_once in ("singly", 1), ("together", None):
        llm.batches.clear()
        fork("parent", name, step=1, llms=[llm], prompts={"persona": "Be bold."}, runs_at_once=at_once)
        robustness("parent", "abs_m", out=f"{name}-check", llms=[llm], paraphrases=0, runs_at_once=at_once)
        assert (max(sizes(llm)) > 6) == (name == "together")
    assert everything("together") == everything("singly")
    assert Path("together-check/summary.json").read_bytes() == Path("singly-check/summary.json").read_bytes()


STUDIES = {
    "debate": {"n": 3, "rounds": 2, "reasons": True},
    "partisan": {"cycles": 1, "repetitions": 1, "pool": 2},
    "games": {},
    "survey": {"n": 3, "draws": 2},
    "news": {"n": 2, "items_per_year": 3},
    "town": {"n": 3, "hours": 1},
}


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.filterwarnings("ignore::llmabm.LLMWarning")
def test_the_shipped_studies_share_nothing_between_runs(study, monkeypatch):
    """They are not made again alone, as a user's model is."""
    monkeypatch.setattr("llmabm.batch.reports.report.write_report", lambda *_: None)
    monkeypatch.setattr("llmabm.llm.session.Ask", AnswerWithPlaceholders)
    for at_once in 1, 3:
        sweep(study, f"at-{at_once}", llm=Backend(), runs=3, runs_at_once=at_once, **STUDIES[study])
    assert everything("at-3") == everything("at-1")


ASKING = "self.think(self.agents, 'decide')"
SHARING = {
    "Crowd.made": {"init": "Crowd.made = 0", "step": "Crowd.made += 1; self.extra = Crowd.made"},
    "Crowd.ever": {"class_": "ever = 0", "step": "Crowd.ever += 1; self.extra = Crowd.ever"},
    "ids": {"top": "ids = itertools.count(5, 2)", "init": "self.extra = next(ids)"},
    "arms": {"top": "arms = itertools.cycle('abcde')", "step": "self.extra = next(arms)"},
    "own": {"top": "own = random.Random(1)", "step": "self.extra = own.random()"},
    "generator": {"top": "generator = np.random.default_rng(1)", "step": "self.extra = generator.random()"},
    "seen": {"top": "seen = []", "init": "self.extra = len(seen)", "step": "seen.append(self.seed)"},
    "frame": {
        "top": "import pandas as pd; frame = pd.DataFrame({'a': []})",
        "step": "frame.loc[len(frame)] = 1; self.extra = len(frame)",
    },
    "db": {
        "top": "import sqlite3; db = sqlite3.connect(':memory:'); db.execute('CREATE TABLE t (x)')",
        "step": "self.extra = db.execute('INSERT INTO t VALUES (1)').lastrowid",
    },
    "lock": {"top": "import threading; lock = threading.Lock()", "step": f"with lock: {ASKING}"},
    "sys.stdout": {"top": "import contextlib", "step": f"with contextlib.redirect_stdout(None): {ASKING}"},
    "the file that Crowd.step appends to": {
        "top": "import pathlib; pathlib.Path('own.txt').write_text('')",
        "step": "with open('own.txt', 'a') as file: file.write('.'); self.extra = file.tell()",
    },
}
SHARING_NOW_AND_THEN = {
    "a parameter in a global": {"init": "global X; X = self.params.x", "step": "self.extra = X"},
    "one that only the last setting changes": {
        "top": "config = types.SimpleNamespace(rate=1)",
        "init": "config.rate = 9 if self.params.x == 2 else config.rate",
        "step": "self.extra = config.rate",
    },
    "a dictionary that would make another run fail": {
        "top": "table = {}",
        "init": "table.clear(); table[self.params.x] = 1",
        "step": "self.extra = table[self.params.x]",
    },
    "an answer that is kept for all runs": {
        "top": "kept = {}",
        "step": "self.extra = kept.setdefault('first', self.agents[0].said)",
    },
    "a cached function that draws": {
        "top": "import functools; luck = functools.cache(lambda: random.random())",
        "step": "self.extra = luck() + random.random()",
    },
}


@pytest.mark.parametrize("name", SHARING)
def test_runs_that_change_what_they_share_go_one_at_a_time(name):
    sweep(crowd(**SHARING[name]), "singly", runs_at_once=1, **GRID)
    stdout = sys.stdout
    with pytest.warns(UserWarning, match=f"Runs change {name}, which") as said:
        sweep(crowd(**SHARING[name]), "together", **GRID)
    assert (len(said), sys.stdout, everything("together")) == (1, stdout, everything("singly"))


@pytest.mark.parametrize("kind", SHARING_NOW_AND_THEN)
@pytest.mark.filterwarnings("ignore:Runs change")
def test_runs_share_batches_again_once_what_they_share_stays_as_it_is(kind):
    sweep(crowd(**SHARING_NOW_AND_THEN[kind]), "singly", llm=Fake(), runs_at_once=1, **GRID)
    sweep(crowd(**SHARING_NOW_AND_THEN[kind]), "together", llm=(llm := Fake()), **GRID)
    assert everything("together") == everything("singly")
    assert max(sizes(llm)[2:]) > 2
    replay("together", "again", model=crowd(**SHARING_NOW_AND_THEN[kind]))


@pytest.mark.parametrize(
    "parts",
    [
        {"init": "os.environ['CROWD'] = str(self.params.x)", "step": "self.extra = os.environ['CROWD']"},
        {"init": "np.save('x', self.params.x)", "step": "self.extra = int(np.load('x.npy'))"},
    ],
    ids=["the environment", "a file"],
)
def test_state_that_cannot_be_watched_shows_when_a_run_is_made_again(parts, monkeypatch):
    monkeypatch.setenv("CROWD", "")
    sweep(crowd(**parts), "singly", runs_at_once=1, **GRID)
    with pytest.warns(UserWarning, match="Run 0 came out differently") as said:
        sweep(crowd(**parts), "together", **GRID)
    assert (len(said), everything("together")) == (1, everything("singly"))


@pytest.mark.local
def test_torchs_own_generator_is_watched():
    parts = {"top": "import torch; torch.manual_seed(0)", "step": "self.extra = float(torch.rand(1))"}
    sweep(crowd(**parts), "singly", runs_at_once=1, **GRID)
    with pytest.warns(UserWarning, match="Runs change a Generator"):
        sweep(crowd(**parts), "together", **GRID)
    assert everything("together") == everything("singly")


def test_what_a_run_prints_is_printed_once(capsys):
    folder = sweep(crowd(step="print('step')"), "out", **GRID)
    assert capsys.readouterr().out.count("step") == len(folder.model)


def test_a_back_end_may_count_its_calls_in_the_models_file():
    counting = """
calls = 0
class Counting(Steady):
    def generate(self, requests):
        global calls
        calls += 1
        return [Text(f"call {calls}") for _ in requests]
"""
    folder = sweep(crowd(top=counting, class_="default_llm = Counting()"), "out", **GRID)
    assert set(folder.calls.query("kind == 'text'")["reply"]) == {"call 1"}


def test_a_run_that_catches_everything_and_tries_again_can_still_be_dropped():
    stubborn = f"""while True:
            try:
                {ASKING}
                break
            except BaseException:
                pass
        Crowd.made = self.extra = getattr(Crowd, 'made', 0) + 1"""
    sweep(crowd(step=stubborn), "singly", runs_at_once=1, **GRID)
    with pytest.warns(UserWarning, match="Crowd.made"):
        sweep(crowd(step=stubborn), "together", **GRID)
    assert everything("together") == everything("singly")


def test_one_refused_prompt_in_a_batch_fails_its_own_run_alone():
    def score(request):
        if "Which?" in request.messages[-1].content and "bad" in request.messages[-1].content:
            raise InputError("Too long.")
        return [-0.5, -1]

    model = crowd(init="self.extra = 'bad' if (self.params.x, self.seed) == (1, 0) else 0")
    for at_once in 1, None:
        with pytest.raises(InputError, match=r"1 of 12 runs failed. Run 4 .*Too long"):
            sweep(model, f"at-{at_once}", llm=Fake(score), runs_at_once=at_once, **GRID)
    assert list(open_run("at-None").results["run"]) == [0, 1, 2, 3, *range(5, 12)]
    assert everything("at-None") == everything("at-1")


def test_a_server_is_not_asked_again_for_the_prompt_that_it_refused(server):
    is_bad = lambda body: "Greet 1" in body["messages"][-1]["content"]  # noqa: E731
    server.respond = lambda body: error(400, "No") if is_bad(body) else completion(body, "a", top={"a": -1, "b": -1})
    with pytest.raises(LLMABMError, match="1 of 3 runs failed"):
        sweep(crowd(), "out", llm=server.spec, vary={"x": [0, 1, 2]})
    assert (list(open_run("out").results["x"]), server.repeats) == ([0, 2], 0)


def test_runs_that_were_dropped_are_asked_again_on_resuming():
    llm = Fake(write=lambda request: "")
    with pytest.raises(LLMABMError, match="not begun"):
        sweep(crowd(), "out", llm=llm, runs=8)
    llm._write, llm.check_edits = lambda request: "Hello", False
    assert len(sweep(crowd(), "out", llm=llm, runs=8).results) == 8


@pytest.mark.parametrize("at_once", [None, 4])
def test_a_cap_holds_and_leaves_finished_runs(at_once):
    whole = sweep(crowd(), "whole", llm=Fake(), **GRID)
    cap, llm = whole.manifest["usage"]["calls"] * 2 // 3, Fake()
    with pytest.raises(BudgetExceeded):
        sweep(crowd(), "out", llm=llm, budget=Budget(max_calls=cap), runs_at_once=at_once, **GRID)
    assert len(llm.requests) == cap
    assert len(open_run("out").results) >= (5 if at_once else 6)
    assert not open_run("out").manifest["failed"]
    sweep(crowd(), "out", llm=llm, **GRID)
    assert (len(llm.requests), everything("out")) == (whole.manifest["usage"]["calls"], everything("whole"))


def test_ctrl_c_keeps_the_runs_that_finished_behind_a_slower_one():
    whole = sweep(crowd(), "whole", llm=Fake(), vary={"x": [2, 0, 1]})
    interrupted = Fake()

    def score(request):
        if len(interrupted.batches) == 4:
            raise KeyboardInterrupt
        return Fake()._score(request)

    interrupted._score = score
    with pytest.raises(KeyboardInterrupt):
        sweep(crowd(), "out", llm=interrupted, vary={"x": [2, 0, 1]})
    assert open_run("out").results.equals(whole.results[1:].reset_index(drop=True))
    sweep(crowd(), "out", llm=Fake(), vary={"x": [2, 0, 1]})
    assert everything("out") == everything("whole")


def test_a_second_server_that_gives_no_usable_answer_is_asked_run_by_run(server):
    usable = lambda body: completion(body, "a", top={"a": -1, "b": -1})  # noqa: E731
    server.respond = lambda body: usable(body) if body["model"] == "mock" else completion(body, "")
    with pytest.raises(LLMABMError, match="runs failed"):
        sweep(crowd(), "out", vary={"llm": [server.spec, server.spec.replace("mock", "mute")]}, runs=6)
    assert sum(body["model"] == "mute" for body in server.requests) <= 3 * 2 * 3 + 1  # Three runs, then it gives up.


def test_two_llms_are_not_asked_by_turns():
    asked = []
    llms = [Fake(write=lambda request, name=name: asked.append(name) or "Hi", name=name) for name in "ab"]
    for llm in llms:
        llm._score = lambda request, name=llm.name: asked.append(name) or [-1, -1]
    sweep(crowd(), "out", vary={"llm": llms}, runs=3)
    assert [name for name, _ in itertools.groupby(asked)] == ["a", "b"]


def test_runs_that_outgrow_the_memory_begin_again_with_less_company(monkeypatch):
    sweep(crowd(), "singly", llm=(singly := Fake()), runs_at_once=1, **GRID)
    llm = Fake()
    monkeypatch.setattr(memory.MemoryOfRuns, "share_taken", lambda _: next(shares) if llm.batches else 0)
    shares = itertools.chain([0.9, 0.9], itertools.repeat(0))
    sweep(crowd(), "out", llm=llm, **GRID)
    assert (sizes(llm)[0], max(sizes(llm)[1:])) == (24, 12)
    assert (len(llm.requests), everything("out")) == (len(singly.requests), everything("singly"))


def test_memory_is_measured_without_the_llms_own(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 400e6)
    used = memory.MemoryOfRuns()
    with used.not_counting():
        weights = b"w" * 200_000_000
    assert used.share_taken() == 0
    runs = weights + b"r"
    assert used.share_taken() == pytest.approx(len(runs) / 400e6, abs=0.1)


def test_a_model_may_think_in_a_thread_of_its_own():
    step = "own = threading.Thread(target=self.think, args=(self.agents, 'ask')); own.start(); own.join()"
    model = crowd(top="import threading", step=step)
    ask = "    async def ask(self):\n        self.vote = await self.choose(f'{self.said}?', ['a', 'b'])\n\n"
    Path("crowd.py").write_text(
        Path("crowd.py").read_text().replace("    async def greet", ask + "    async def greet")
    )
    for at_once in 1, None:
        sweep(model, f"at-{at_once}", runs_at_once=at_once, **GRID)
    assert everything("at-None") == everything("at-1")


@pytest.mark.long
def test_a_server_gets_many_runs_at_once_but_ollama_only_when_told(server, cli):
    def respond(body):
        """On a busy machine, the other calls take longer to arrive."""
        for _ in range(25):
            time.sleep(0.02 * (server.most_in_flight < most))
        return completion(body, "a", top={"a": -1, "b": -1})

    server.respond, server.latency = respond, 0.02
    command = ["sweep", crowd(), "--llm", server.spec, "--runs", 4]
    ollama = ["--llm-option", "server=ollama"]
    for number, (flags, most) in enumerate([([], 6), (ollama, 2), ([*ollama, "--llm-option", "concurrency=4"], 4)]):
        server.most_in_flight = 0
        assert cli(*command, *flags, "--out", number).status == 0
        assert most <= server.most_in_flight <= (8 if most == 6 else most)


@pytest.mark.parametrize("value", ["0", "1001", "'many'", "2.5", "true"])
def test_a_wrong_number_at_once_is_refused(cli, value):
    Path("config.toml").write_text(f"runs_at_once = {value}")
    result = cli("sweep", "debate", "--config", "config.toml", "--out", "out")
    assert (result.status, "runs_at_once must be a whole number from 1 to 1,000" in result.err) == (2, True)


def test_the_command_sets_the_number_at_once_and_a_resume_may_change_it(server, cli):
    server.latency = 0.02
    command = ["sweep", "debate", "--llm", server.spec, "--set", "n=2", "--vary", "prompts.persona=A,B,C,D"]
    assert cli(*command, "--runs-at-once", 1, "--max-calls", 4, "--out", "out").status == 3
    assert server.most_in_flight <= 2
    assert cli(*command, "--runs-at-once", 4, "--out", "out").status == 0


KILLING = """
_score, _generate = Steady.score, Steady.generate
def tick():
    os.environ["KILL_AT"] = str(int(os.environ.get("KILL_AT", 0)) - 1)
    if os.environ["KILL_AT"] == "0":
        os.kill(os.getpid(), 9)
Steady.batch_size = 3
Steady.score = lambda self, requests: tick() or _score(self, requests)
Steady.generate = lambda self, requests: tick() or _generate(self, requests)
"""


@pytest.mark.processes
@pytest.mark.parametrize("seed", [0, 1])
def test_a_sweep_that_is_killed_at_random_points_resumes_to_the_bytes_of_runs_made_singly(seed, monkeypatch):
    """The points lie in the back end, before a batch is stored, and in the runs' own steps."""
    chance = random.Random(seed)
    model = crowd(top=KILLING, step="tick()")
    command = [*COMMAND, "sweep", model, "--vary", "x=0,1,2", "--runs", "6"]
    subprocess.run([*command, "--runs-at-once", "1", "--out", "singly"], check=True, capture_output=True)
    finished = []
    for attempt in range(4):
        monkeypatch.setenv("KILL_AT", str(chance.randint(3 + 15 * attempt, 15 + 15 * attempt)))
        flags = chance.choice([[], ["--runs-at-once", "3"], ["--runs-at-once", "18"]])
        assert subprocess.run([*command, *flags, "--out", "out"], capture_output=True).returncode == -signal.SIGKILL
        finished.append(len(open_run("out").results))
    monkeypatch.delenv("KILL_AT")
    subprocess.run([*command, "--out", "out"], check=True, capture_output=True)
    assert 0 < max(finished) < 18
    assert everything("out") == everything("singly")
