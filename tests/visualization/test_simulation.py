"""One run behind a page, and the views that models get. None of it needs Solara."""

import io
import shlex

import mesa
import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE, Fake, debate_scores, until
from mesa.discrete_space import OrthogonalVonNeumannGrid
from mock_server import completion
from newsroom import newsy
from referees import Literal
from scipy.stats import ttest_1samp
from visiting import Visitor

from llmabm import BackendError, BudgetExceeded, LLMAgent, LLMModel, Parameters
from llmabm.batch import recording, run, sweep
from llmabm.batch.plans.forks import Fork
from llmabm.batch.plans.studies import load_study
from llmabm.llm import Budget
from llmabm.views import Chart, Scene, Slider
from llmabm.visualization import content, figures
from llmabm.visualization.controls import offered
from llmabm.visualization.drawing import vector_files
from llmabm.visualization.inspector import inspector
from llmabm.visualization.options import AppOptions
from llmabm.visualization.setups import live, named
from llmabm.visualization.simulation import Simulation


def started(source, step=0, **changes):
    running = Simulation(source, changes)
    running.run_to(step)
    return running


def settled(running):
    until(lambda: not running.working)
    return running


def exported(running, name="model.csv"):
    return running.tables()[name]


def test_the_exported_command_gives_the_exported_data(cli, server, tmp_path):
    running = started(named("debate", server.spec, {"rounds": 3}), 3, temperature=0.5, network="scale_free", seed=4)
    assert not settled(running).failure
    assert cli(*shlex.split(running.setup.command(running.changes))[1:], "--out", "out").status == 0
    for name in "model.csv", "agents.csv":
        assert exported(running, name) == (tmp_path / "out" / name).read_bytes()


def test_the_debates_twin_has_the_llms_lambda_and_the_same_network():
    running = settled(started(named("debate", Fake(debate_scores), {"n": 5, "conformity": 2}), 1))
    own, _, twin, _ = running.frames[-1].view.panels
    assert own.ties == twin.ties
    assert not any(dot.agent for dot in twin.dots)
    assert "rule-based" in twin.title
    # Each peer adds 0.2 to the log-odds, and the first 0.3 more: lambda is near (0.2 + 0.3 / 4) / 2, times 2.
    assert float(twin.title.partition("λ = ")[2].partition(",")[0]) == pytest.approx(0.275, abs=0.04)
    files = vector_files(running.frames[-1].view)
    for panel, svg in zip(running.frames[-1].view.panels, files.values(), strict=True):
        assert f"<!-- {panel.title} -->" in svg.decode()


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
    assert (str(running.failure), running.frames[-1].step) == ("The server is <b>down</b>.", 1)
    down.clear()
    failed = len(llm.batches[-1])
    running.retry()
    assert not settled(running).failure
    assert exported(running, "agents.csv") == exported(clean, "agents.csv")
    assert running.frames[-1].agents == clean.frames[-1].agents
    assert len(llm.requests) == len(clean_llm.requests) + failed


def test_a_sweep_folder_opens_as_its_report_and_its_runs(tmp_path):
    folder = sweep("debate", "sweep", llm=Fake(debate_scores), vary={"temperature": [0.2, 2]}, n=4, rounds=2)
    report, _, hot = AppOptions().open("sweep")
    assert [part["kind"] for part in content.report(report.folder, {})][:2] == ["transcript", "picture"]
    running = settled(started(hot, 2))
    assert f"m = {folder.results['m'][1]:z.2f}" in running.frames[-1].view.headline
    assert (hot.kind, running.failure) == ("Recorded", None)


def test_a_folder_runs_no_code_that_the_teacher_did_not_name():
    run(EXAMPLE, "own", llm=Fake(), steps=1)
    (report,) = AppOptions().open("own")
    assert "start the app with file.py:Class" in report.note
    assert settled(started(AppOptions(targets=[EXAMPLE]).open("own")[1], 1)).frames[-1].is_last


@pytest.mark.parametrize("arguments", [["nowhere"], ["nothing.py:Model"], ["--llm", "gpt"], ["--port", "70000"]])
def test_a_mistake_stops_the_app_before_it_serves(cli, arguments):
    done = cli("app", "--no-open", *arguments)
    assert (done.status, "Traceback" in done.err) == (2, False)


def test_news_shows_the_other_interventions_only_where_they_are_free():
    running = settled(started(named("news", newsy(), {"n": 2, "last_year": 2006}), 1))
    chart = running.frames[-1].view.panels[0]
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
    assert list(offered(source, {})) == ["temperature", "steps", "greed", "watered", "seed"]
    assert offered(source, {})["steps"] == Slider(0, 12, 1)
    view = settled(started(source, 1)).frames[-1].view
    (scene,) = view.panels
    assert Visitor(source).does("step")["status"]["badges"] == ["No LLM has been asked so far"]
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

    (scene,) = settled(started(named(Club, Fake(), {}))).frames[-1].view.panels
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
    running = settled(started(named(EXAMPLE, llm, {"n": 5, "temperature": 0.5}), 1))
    scene, chart = running.frames[-1].view.panels
    assert (type(scene), isinstance(chart, Chart), scene.title) == (Scene, True, "Agents, by vote")
    draw, call = inspector(running.frames[-1].agents[1])["sections"]
    assert call["turns"] == [*map(tuple, llm.requests[0].messages), ("the reply begins", "I vote for the")]
    assert [chance for each in (call, draw) for _, chance in each["odds"]] == pytest.approx([0.75, 0.25, 0.9, 0.1])


def test_the_inspector_has_a_players_rulings():
    llm = Literal({"Kit": ["I give Lena 500 dollars."]})
    running = settled(started(named("scenario", llm, {"file": "bargain"}), 1))
    kit = next(each for each in running.frames[-1].agents.values() if each.rulings and each.rulings[0]["name"] == "Kit")
    shown = str(inspector(kit)["lists"])
    assert all(each in shown for each in ("Step 1, refused", "I give Lena 500 dollars.", "give (amount: 500"))


def test_resuming_does_not_escape_the_cap_and_the_twins_calls_count():
    llm = Fake(debate_scores)
    running = settled(started(live(load_study("debate"), llm, {}, {}, Budget(max_calls=30)), 8))
    for _ in range(3):
        assert isinstance(running.failure, BudgetExceeded)
        running.retry()
        settled(running)
    assert 20 < len(llm.requests) <= 30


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
    assert [content.panel(each, {})["kind"] for each in running.frames[-1].view.panels] == ["scene", "chart"]
    assert "no more" in str(running.failure)


@pytest.mark.parametrize(
    ("options", "is_shown"), [({"server": "vllm"}, True), ({}, False), ({"server": "vllm", "think": True}, False)]
)
@pytest.mark.filterwarnings("ignore::llmabm.LLMWarning")
def test_the_inspector_shows_a_prefill_only_if_it_was_sent(server, options, is_shown):
    server.respond = lambda body: completion(body, "park", top={"park": -0.4, "library": -1.2})
    running = settled(started(live(load_study(EXAMPLE), server.spec, options, {"n": 5}, Budget()), 1))
    *_, call = inspector(running.frames[-1].agents[1])["sections"]
    assert ("I vote for the" in str(server.requests)) == ("the reply begins" in dict(call["turns"])) == is_shown


def test_the_surveys_means_and_intervals_are_those_of_its_tables():
    model = recording("survey").model()
    model.run_model()
    view = model.viewer()(model, None, False).view()
    people, stand_ins = view.variants["dole"].panels[1].lines.curves
    rows = model.datacollector.get_table_dataframe("answers").query("question == 'dole'").set_index("respondent")
    rows = rows.loc[[who.id for who in model.sample.respondents if who.words["party"] == "a Democrat"]]
    for curve, values in (people, rows["human"]), (stand_ins, [np.dot(each, range(1, 8)) for each in rows["chances"]]):
        interval = ttest_1samp(np.array(values, float), 0).confidence_interval()
        assert (curve.low[0], curve.y[0], curve.high[0]) == pytest.approx(
            (interval.low, np.mean(values), interval.high)
        )


def test_a_debates_twin_follows_a_fork():
    running = Simulation(
        named("debate", Fake(debate_scores), {"n": 5, "rounds": 3}), {}, Fork(1, {"temperature": 1.7}, "")
    )
    running.run_to()
    twin = pd.read_csv(io.BytesIO(exported(settled(running), "spin_twin/agents.csv")))
    assert twin.groupby("step")["own_temperature"].mean().tolist() == pytest.approx([1, 1, 1.7, 1.7])
