"""What lies behind a page. None of it needs Solara."""

import io
import shlex
import threading
import time
import zipfile

import mesa
import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE, Fake, debate_scores
from mesa.discrete_space import OrthogonalVonNeumannGrid
from newsroom import newsy

from llmabm import BackendError, InputError, LLMAgent, LLMModel, Parameters
from llmabm.batch import run, sweep
from llmabm.batch.plans.studies import load_study
from llmabm.llm import Budget
from llmabm.views import Chart, Scene, Slider
from llmabm.visualization import content, figures, simulation
from llmabm.visualization.drawing import vector_files
from llmabm.visualization.options import AppOptions
from llmabm.visualization.setups import live, named
from llmabm.visualization.simulation import Simulation


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(simulation, "SECONDS_PER_FRAME", 0)


def settled(running):
    deadline = time.monotonic() + 120
    while running._working:
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return running


def started(source, step=0, turn=None, **changes):
    running = Simulation(source, changes, lambda: None, turn or threading.Lock())
    running.seek(step)
    return running


def exported(running, name="model.csv"):
    return zipfile.ZipFile(io.BytesIO(running.tables())).read(name)


class Gated(Fake):
    """Holds each batch about peers until it is let through, and notes how many are held at once."""

    def __init__(self):
        super().__init__(debate_scores)
        self.entered, self.gate, self.inside, self.most = threading.Event(), threading.Event(), 0, 0

    def score(self, requests):
        self.inside += 1
        self.most = max(self.most, self.inside)
        if "votes: undecided" in str(requests):
            self.entered.set()
            assert self.gate.wait(60)
        self.inside -= 1
        return super().score(requests)


def test_the_exported_command_gives_the_exported_data(cli, server, tmp_path):
    running = started(named("debate", server.spec, {"rounds": 3}), 3, temperature=0.5, network="scale_free", seed=4)
    assert not settled(running).error
    assert cli(*shlex.split(running.setup.command(running.changes))[1:], "--out", "out").status == 0
    for name in "model.csv", "agents.csv":
        assert exported(running, name) == (tmp_path / "out" / name).read_bytes()


def test_the_time_slider_goes_back_without_changing_what_was_shown():
    running = settled(started(named("debate-135M", None, {}), 2, temperature=1.5))
    second = running.frame
    running.play()
    assert (settled(running).frame.step, running.playing) == (12, False)
    running.seek(2)
    assert settled(running).frame is second
    marks = [dot.mark for dot in second.view.panels[0].dots]
    assert f"m = {(marks.count('O') - marks.count('I')) / 11:.2f}" in second.view.headline
    assert [call["step"] for call in second.agents[1].calls] == [0, 1, 2]


def test_the_debates_twin_has_the_llms_lambda_and_the_same_network():
    running = settled(started(named("debate", Fake(debate_scores), {"n": 5, "conformity": 2}), 1))
    own, twin, *charts = running.frame.view.panels
    assert own.ties == twin.ties
    assert not any(dot.agent for dot in twin.dots)
    assert "rule-based" in twin.title
    # Each peer adds 0.2 to the log-odds, and the first 0.3 more: lambda is near (0.2 + 0.3 / 4) / 2, times 2.
    assert float(twin.title.partition("λ = ")[2].partition(",")[0]) == pytest.approx(0.275, abs=0.04)
    assert len(zipfile.ZipFile(io.BytesIO(vector_files(running.frame.view))).namelist()) == 2 + len(charts) == 4


def test_outside_the_recording_a_live_model_is_asked_for():
    running = settled(started(named("debate-135M", None, {}), 3, n=20))
    assert "needs a live model" in running.error
    assert running.frame.step == 0


def test_buttons_return_while_a_call_hangs_and_two_steps_never_overlap():
    llm, turn = Gated(), threading.Lock()
    source = named(EXAMPLE, llm, {})
    first = started(source, turn=turn)
    settled(first).play()
    assert llm.entered.wait(60)
    first.step()
    first.pause()
    first.close()
    second = started(source, 2, turn)
    while "Waiting" not in second.activity:
        time.sleep(0.005)
    assert not second.frames
    llm.gate.set()
    assert settled(second).frame.step == 2
    assert (len(settled(first).frames), llm.most) == (1, 1)


def test_after_an_error_the_run_resumes_to_the_same_result_and_pays_once():
    down = []

    def score(request):
        if down and "undecided" not in str(request):
            raise BackendError("The server is <b>down</b>.")
        return [-1 - len(str(request)) % 3, -1]

    clean_llm, llm = Fake(score), Fake(score)
    clean = settled(started(named(EXAMPLE, clean_llm, {}), 5))
    down.append(True)
    running = settled(started(named(EXAMPLE, llm, {}), 5))
    assert (running.error, running.frame.step) == ("The server is <b>down</b>.", 1)
    down.clear()
    failed = len(llm.batches[-1])
    running.play()
    assert not settled(running).error
    assert exported(running, "agents.csv") == exported(clean, "agents.csv")
    assert running.frame.agents == clean.frame.agents
    assert len(llm.requests) == len(clean_llm.requests) + failed


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("network", "/etc/edges.csv"),
        ("models", ["hf:any"]),
        ("llm", "hf:any"),
        ("n", 10**6),
        ("bias", "0"),
        ("n", None),
    ],
)
def test_a_visitor_sets_only_what_a_control_offers(name, value):
    source = named("debate-135M", None, {})
    assert source.checked("network", "lattice") == "lattice"
    with pytest.raises(InputError, match="cannot be set"):
        source.checked(name, value)


def test_a_sweep_folder_opens_as_its_report_and_its_runs(tmp_path):
    folder = sweep("debate", "sweep", llm=Fake(debate_scores), vary={"temperature": [0.2, 2]}, n=4, rounds=2)
    report, _, hot = AppOptions().open("sweep")
    assert [part["kind"] for part in content.report(report.folder)][:2] == ["transcript", "chart"]
    running = settled(started(hot, 2))
    assert f"m = {folder.results['m'][1]:z.2f}" in running.frame.view.headline
    assert (hot.kind, hot.controls, running.error) == ("Recorded", {}, "")


def test_a_folder_runs_no_code_that_the_teacher_did_not_name():
    run(EXAMPLE, "own", llm=Fake(), steps=1)
    (report,) = AppOptions().open("own")
    assert "start the app with file.py:Class" in report.note
    assert settled(started(AppOptions(targets=[EXAMPLE]).open("own")[1], 1)).frame.is_last


@pytest.mark.parametrize("arguments", [["nowhere"], ["nothing.py:Model"], ["--llm", "gpt"], ["--port", "70000"]])
def test_a_mistake_stops_the_app_before_it_serves(cli, arguments):
    done = cli("app", "--no-open", *arguments)
    assert (done.status, "Traceback" in done.err) == (2, False)


def test_news_shows_the_other_interventions_only_where_they_are_free():
    running = settled(started(named("news", newsy(), {"n": 2, "last_year": 2006}), 1))
    chart = running.frame.view.panels[0]
    assert [line.get_label() for line in chart.draw().axes[0].lines] == ["Pew", "no intervention", "no news"]


def test_any_model_on_a_grid_gets_a_picture_and_controls():
    class Plot(LLMModel):
        class Params(Parameters):
            steps: int = 3
            greed: float = 0.5
            watered: bool = True
            file: str = "private.csv"

        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.grid = OrthogonalVonNeumannGrid((4, 3), random=self.random)
            for cell in self.grid[2, 1], self.grid[0, 0], self.grid[0, 0], None:
                LLMAgent(self).cell = cell

    source = named(Plot, Fake(), {})
    assert list(source.controls) == ["temperature", "steps", "greed", "watered", "seed"]
    assert source.controls["steps"] == Slider(0, 12, 1)
    view = settled(started(source, 1)).frame.view
    (scene,) = view.panels
    assert view.rule_based
    assert len({(dot.x, dot.y) for dot in scene.dots}) == 3
    assert (scene.size, scene.dots[0][:3]) == ((4, 3), (1, 2.5, 1.5))
    assert list(figures(Plot(llm=Fake()))) == ["Agents"]


@pytest.mark.parametrize(("n", "labels"), [(16, ["Ada", "7", "x" * 20, *[""] * 13]), (17, [""] * 17)])
def test_agents_are_labelled_by_name_until_they_are_a_crowd(n, labels):
    class Club(LLMModel):
        total_steps = 1

        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            for agent, name in zip([LLMAgent(self) for _ in range(n)], ["Ada", 7, "x" * 50, None], strict=False):
                agent.name = name

    (scene,) = settled(started(named(Club, Fake(), {}))).frame.view.panels
    assert [dot.label for dot in scene.dots] == labels


@pytest.mark.parametrize("value", [12, -0.0125, 250_000])
def test_a_charts_labels_stay_inside_the_picture(value):
    model = LLMModel(llm=Fake())
    model.datacollector = mesa.DataCollector({"wealth": lambda model: value})
    model.datacollector.collect(model)
    figure = figures(model)["wealth"]
    figure.draw_without_rendering()
    assert all(figure.bbox_inches.contains(*corner) for corner in figure.get_tightbbox().corners())


def test_the_inspector_has_the_exact_prompt_and_the_llms_chances():
    llm = Fake(lambda request: [-1.0, -1.0 - 1.0986123])
    running = settled(started(named(EXAMPLE, llm, {"n": 5}), 1))
    scene, chart = running.frame.view.panels
    assert (type(scene), type(chart), scene.title) == (Scene, Chart, "Agents, by vote")
    (call,) = content.inspector(running.frame.agents[1], [], [])["calls"]
    assert call["turns"] == [*map(tuple, llm.requests[0].messages), ("the reply begins", "I vote for the")]
    assert dict(call["chances"]) == pytest.approx({"park": 0.75, "library": 0.25})


def test_resuming_does_not_escape_the_cap_and_the_twins_calls_count():
    llm = Fake(debate_scores)
    running = settled(started(live(load_study("debate"), llm, {}, {}, Budget(max_calls=30)), 8))
    for _ in range(3):
        assert "30" in running.error
        running.play()
        settled(running)
    assert 20 < len(llm.requests) <= 30


def test_a_lattice_takes_the_nearest_square():
    source = named("debate-135M", None, {})
    changes = source.changed({}, "network", "lattice")
    assert len(settled(started(source, 1, **changes)).frame.agents) == changes["n"] == 9


def test_a_shared_app_hides_the_servers_address_and_a_folder_of_spins_is_rule_based(server):
    (source,) = AppOptions(llms=[server.spec], llm_options={"retries": 1}, shared=True).pages()["Debate"][-1:]
    assert "127.0.0.1" not in source.label + source.llm_name + source.command({})
    assert not settled(started(source, 1)).error
    run("debate", "spins", agents="spin", rounds=1)
    assert {each.kind for each in AppOptions().open("spins")} == {"Rule-based"}


@pytest.mark.parametrize("values", [[np.arange(2), pd.NA], [250, float("inf")], ["a", float("nan")], [None, None]])
def test_odd_reporters_are_drawn_and_an_exit_is_an_error(values):
    class Odd(LLMModel):
        class Params(Parameters):
            steps: int = 2

        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            for value in values:
                LLMAgent(self).value = value
            self.datacollector = mesa.DataCollector({"x": lambda model: model.current_step or "n/a"}, {"v": "value"})
            self.datacollector.collect(self)

        def step(self):
            if self.current_step == 2:
                raise SystemExit("no more")
            self.datacollector.collect(self)

    running = settled(started(named(Odd, Fake(), {}), 2))
    assert [content.panel(each)["kind"] for each in running.frame.view.panels] == ["scene", "chart"]
    assert "no more" in running.error
