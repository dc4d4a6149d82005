"""The report of a model with no ``analyse``, and what an override adds to it."""

import math
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import mesa
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, Fake, outputs
from scipy import stats
from scipy.special import log_softmax

from llmabm import Findings, InputError, LLMAgent, LLMModel, Plot, Results, or_missing
from llmabm.batch import long_table, replay, run, sweep
from llmabm.plotting import new_axes

pytestmark = pytest.mark.usefixtures("quick_reports")


class Growth(LLMModel):
    def __init__(self, slope=1, steps=2, rng=None):
        super().__init__(rng=rng)
        self.datacollector = mesa.DataCollector({"height": lambda _: slope * self.current_step + self.seed**2})
        self.datacollector.collect(self)

    def step(self):
        self.datacollector.collect(self)


def overridden(analyse):
    """``analyse`` gets what ``super().analyse`` gives."""

    class Mine(Growth):
        @classmethod
        def analyse(cls, results):
            return analyse(super().analyse(results))

    return Mine


def page(folder="out"):
    return Path(folder, "report.html").read_text()


def figures(folder="out"):
    return sorted(path.stem for path in Path(folder).glob("figures/*"))


def test_an_override_comes_first_and_keeps_the_main_table():
    own = Findings(["Mine."], pd.DataFrame({"x": [1]}), more_tables={"Own": pd.DataFrame({"y": [2]})})
    summary = run(overridden(lambda _: own), "out", slope=3).summary
    assert (summary["statements"][0], summary["table"]) == ("Mine.", [{"x": 1}])
    assert summary["more_tables"] == {"Own": [{"y": 2}], "Results at the end": [{"runs": 1, "height": 6}]}
    assert page().index("Mine.") < page().index("<h2>Own") < page().index("Figure 1. height")


@pytest.mark.parametrize(
    "analyse",
    [
        lambda default: None,
        lambda default: default,
        lambda default: Findings(plots=default.plots),
        lambda default: Findings(table=default.table, values=default.values),
        lambda default: replace(default, is_whole=False),
    ],
)
def test_what_an_override_takes_from_the_default_appears_once(analyse):
    default = sweep(Growth, "plain", vary={"slope": [1, 2]}, runs=3).summary
    summary = sweep(overridden(analyse), "out", vary={"slope": [1, 2]}, runs=3).summary
    assert [summary[part] for part in ("statements", "table", "values", "more_tables")] == [
        default[part] for part in ("statements", "table", "values", "more_tables")
    ]
    assert figures() == figures("plain") == ["effects", "height"]
    assert page().count("<table") == page("plain").count("<table")


def test_an_own_figure_does_not_replace_the_default_one_of_its_name():
    run(overridden(lambda _: Findings(plots=[Plot("height", new_axes("x", "y")[0], "Mine.")])), "out")
    assert "Figure 1. Mine." in page()
    assert "Figure 2. height" in page()


def test_nothing_is_added_to_whole_findings():
    summary = run(overridden(lambda _: Findings(["All."], is_whole=True)), "out").summary
    assert (summary["statements"], summary["table"], figures()) == (["All."], [], [])


def test_an_override_that_returns_something_else_is_told_so():
    with pytest.raises(InputError, match="must return Findings, not a DataFrame"):
        run(overridden(lambda default: default.table), "out")


class Respondent(LLMAgent):
    vote = trust = why = None

    async def answer(self):
        self.vote = await self.choose(f"A {self.arm} tax?", ["no", "yes"])
        self.trust = await or_missing(self.rate(f"Trust a {self.arm} tax at {self.age}?", 1, 5, purpose="trust"))
        self.why = await self.say("Why?")


class Survey(LLMModel):
    """One step. The attributes' names say nothing of what they are."""

    def __init__(self, n=24, before=True, steps=1, rng=None):
        super().__init__(rng=rng)
        for place, agent in enumerate(Respondent.create_agents(self, n)):
            agent.arm, agent.age, agent.id = ["costly", "fair"][place % 2], 20 + place // 2, 907 * place
            agent.name = f"=Person {place}"
        names = {"a": "id", "b": "name", "answer": "arm", "c": "age", "d": "vote", "e": "trust", "f": "why"}
        yes = {"yes": lambda _: self.agents.get("vote").count("yes") if self.current_step else None}
        self.datacollector = mesa.DataCollector(yes, names)
        if before:
            self.datacollector.collect(self)

    def step(self):
        self.think(self.agents, "answer")
        self.datacollector.collect(self)


def respondents():
    """A fair tax wins more votes. Those of 20 never say how far they trust it."""

    def score(request):
        text, count = request.messages[-1].content, len(request.options)
        return [-50] * count if "at 20" in text else log_softmax(np.arange(count) * ("fair" in text))

    return Fake(score, lambda request: f"<i>Because</i> of reason {request.seed}")


def rows_of(summary, name):
    return {(row["group"], row.get("condition")): row for row in summary["values"][name]}


@pytest.mark.parametrize("before", [True, False])
def test_a_survey_is_shown_by_its_attributes_and_one_run_has_no_interval(before):
    folder = run(Survey, "out", llm=respondents(), before=before)
    last, votes = folder.agents.query("step == 1"), rows_of(folder.summary, "agents_d")
    assert [name for name in folder.summary["values"] if "agents" in name] == ["agents_d", "agents_e"]
    assert [group for group, _ in votes] == [
        *("all agents", "answer=costly", "answer=fair"),
        *("low c (20 to 23)", "middle c (24 to 27)", "high c (28 to 31)"),
    ]
    share = (last.query("answer == 'fair'")["d"] == "yes").mean()
    assert votes["answer=fair", None]["share: yes"] == {"value": share, "se": None, "low": None, "high": None}
    assert figures() == ["agents_d", "agents_e"]
    assert len(folder.summary["statements"]) == (not before)


def test_the_run_is_the_unit_and_missing_answers_are_counted_apart():
    folder = sweep(Survey, "out", llm=respondents(), vary={"n": [12, 24]}, runs=5)
    agents = long_table("out", agents=True).query("step == 1 and n == 24 and answer == 'fair'")
    by_run = agents.groupby("run")["e"].mean()
    row = rows_of(folder.summary, "agents_e")["answer=fair", "n=24"]
    assert (row["mean"]["low"], row["mean"]["high"]) == pytest.approx(
        stats.ttest_1samp(by_run, 0).confidence_interval()
    )
    assert (row["agents"], row["missing"]) == (60, 5)
    assert {"condition": "n=24", "question": "trust", "answered": 110, "missing": 10} in folder.summary["values"][
        "answers"
    ]
    ends = folder.results.query("n == 12")["yes"]
    mean = folder.summary["values"]["means"][0]["mean (95% interval)"]
    assert (mean["low"], mean["high"]) == pytest.approx(stats.ttest_1samp(ends, 0).confidence_interval())
    assert folder.summary["table"][0] == pytest.approx({"n": 12, "runs": 5, "yes": ends.mean(), "yes sem": ends.sem()})
    assert "yes by condition" in page()
    assert page().count("say</th><td>&lt;i&gt;Because") == 20


@pytest.mark.drawn
def test_a_replay_writes_the_same_report():
    folder = sweep(Survey, "out", llm=respondents(), n=6, conditions={"cool": {}, "hot": {"temperature": 3}}, runs=2)
    assert outputs(replay("out", "again", model=Survey).path) == outputs(folder.path)
    assert {condition for _, condition in rows_of(folder.summary, "agents_d")} == {"cool", "hot"}


def results_of(runs, steps, agents=(), varied=()):
    """Tables of a sweep, from dictionaries of columns."""
    agents = pd.DataFrame(agents or {"run": [], "step": [], "agent": []})
    return Results({}, varied, pd.DataFrame(runs), pd.DataFrame(steps), agents)


def test_a_curve_has_students_interval_over_runs():
    steps = {"run": [0, 0, 1, 1, 2, 2], "step": [0, 1] * 3, "y": [0, 1, 0, 2, 0, 6]}
    (plot,) = LLMModel.analyse(results_of({"run": range(3), "seed": range(3)}, steps)).plots
    (axes,) = plot.figure.axes
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert list(axes.lines[0].get_ydata()) == [0, 3]
    assert (band.min(), band.max()) == pytest.approx(stats.ttest_1samp([1, 2, 6], 0).confidence_interval())


def test_a_large_sweep_gets_a_bounded_report_and_values_that_look_alike_stay_apart():
    words = [f"{'a' * 50}{number}{'z' * 50}" for number in range(500)]
    runs = {"run": range(500), "word": words, "seed": 0, "y": range(500)}
    rows = {"run": np.repeat(range(500), 2), "step": [0, 1] * 500}
    found = LLMModel.analyse(results_of(runs, rows, rows | {"agent": 1, "y": range(1000)}, ("word",)))
    assert list(found.table["y"]) == list(range(500))
    assert [row["mean"]["value"] for row in found.values["agents_y"]] == list(range(1, 40, 2))
    assert [len(plot.figure.axes[0].lines) for plot in found.plots] == [1, 7]


ODD = {
    "lists": lambda agent, step: [agent % 2, step],
    "mixed": lambda agent, step: [1, "a", None, 2.5][(agent + step) % 4],
    "never": lambda agent, step: None,
    "vast": lambda agent, step: 10**400 + step,
    "endless": lambda agent, step: math.inf if agent % 2 else step,
    "condition": lambda agent, step: [True, False, None][agent % 3],
}


class Odd(LLMModel):
    def __init__(self, steps=1, rng=None):
        super().__init__(rng=rng)
        LLMAgent.create_agents(self, 12)
        self.datacollector = mesa.DataCollector(
            {name: lambda _, of=of: of(self.seed, self.current_step) for name, of in ODD.items()},
            {name: lambda agent, of=of: of(agent.unique_id, self.current_step) for name, of in ODD.items()},
        )
        self.datacollector.collect(self)

    def step(self):
        self.datacollector.collect(self)


def test_odd_columns_are_shown_or_left_out():
    summary = sweep(Odd, "out", runs=2).summary
    never, mixed = rows_of(summary, "agents_never"), rows_of(summary, "agents_mixed")["all agents", None]
    assert [group for group, _ in never] == ["all agents", "condition=False", "condition=True", "no condition"]
    assert (never["all agents", None]["missing"], never["all agents", None]["mean"]["value"]) == (24, None)
    assert (mixed["missing"], mixed["share: a"]["value"]) == (6, pytest.approx(1 / 3))


def example(name):
    llm = Fake(write=lambda request: '{"remark": "Apples!"}' if request.schema else f"Number {request.seed}.")
    return run(str(ROOT / "examples" / name), "out", llm=llm, steps=2)


def test_actions_are_counted():
    folder = example("market.py:Market")
    counts = Counter(folder.table("actions").query("outcome == 'done'")["action"])
    assert {row["action"]: row["done"] for row in folder.summary["values"]["actions"] if row["done"]} == counts


def test_the_first_conversation_and_the_first_posts_are_shown_and_names_are_no_attribute():
    folder = example("plaza.py:Plaza")
    talks, posts = folder.table("conversations"), folder.table("feed")["text"].dropna()
    shown = re.findall(r"Number \d+\.", page().partition("<h2>Transcripts")[2].partition("<h2>")[0])
    assert shown == [*talks.query("conversation == 1")["text"], *posts]
    assert [row["group"] for row in folder.summary["values"]["agents_vote"]] == ["all agents"]


def test_agents_rows_are_exported_with_their_settings_and_no_formula(cli):
    sweep(Survey, "out", llm=respondents(), vary={"n": [2, 3]}, runs=2)
    assert cli("export", "out", "--agents", "--out", "agents.csv").status == 0
    table = pd.read_csv("agents.csv")
    assert list(table.columns) == ["run", "n", "seed", "step", "agent", "a", "b", "answer", "c", "d", "e", "f"]
    assert table.groupby(["n", "seed"]).size().tolist() == [4, 4, 6, 6]
    assert (table["b"][0], long_table("out", agents=True)["b"][0]) == ("'=Person 0", "=Person 0")
    run(Growth, "none")
    assert "no agents' rows" in cli("export", "none", "--agents", "--out", "none.csv").err
