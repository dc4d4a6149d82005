"""Folders beside observed paths: `llmabm validate`, and a model's `reference_data`."""

import json
import math
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from helpers import shared
from scipy import stats

from llmabm import InputError
from llmabm.analysis.reference_report import validation_findings
from llmabm.batch import bundle, fork, replay, run, sweep, validate

pytestmark = pytest.mark.usefixtures("quick_reports")

MODEL = """
import mesa
from llmabm import Findings, LLMModel, Parameters

class Growth(LLMModel):
    '''The level is rate times the step, plus the seed.'''
    #REFERENCE

    class Params(Parameters):
        steps: int = 3
        rate: float = 1.0
        feedback: str = "none"
        masks: bool = False
        stops: bool = False

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        mesa.Agent(self).wealth, mesa.Agent(self).wealth = 1, 3
        reporters = {"level": lambda m: m.params.rate * m.current_step + m.seed}
        reporters["year"] = lambda m: 2000 + m.current_step
        self.datacollector = mesa.DataCollector(reporters, {"wealth": "wealth"})
        self.datacollector.collect(self)

    def step(self):
        self.datacollector.collect(self)
        self.running = not (self.params.stops and self.seed == 0)

    @classmethod
    def analyse(cls, results):
        return Findings(["Its own words."])
"""
LINE = "step,level\n0,10\n1,10\n2,10\n3,14\n"


def model(reference=None):
    Path("own").mkdir(exist_ok=True)
    Path("own/growth.py").write_text(MODEL.replace("#REFERENCE", 'reference_data = "seen.csv"' if reference else ""))
    if reference:
        Path("own/seen.csv").write_text(reference)
    return "own/growth.py:Growth"


def swept(reference=None, out="sweep", settings=None, **vary):
    return sweep(model(reference), out, vary=vary | {"seed": [0, 1, 2]}, **(settings or {}))


def against(folder, text, outcome="level", **options):
    Path("table.csv").write_text(text)
    return validate(folder, "table.csv", outcome, **options)


def test_each_settings_figure_has_students_interval_on_one_scale():
    (plot,) = validation_findings(against(swept(rate=[1, 20]), LINE), "table.csv").plots
    slow, fast = plot.figure.axes
    steps, band = slow.collections[0].get_paths()[0].vertices.T
    last = band[steps == 3]
    assert (last.min(), last.max()) == pytest.approx(stats.ttest_1samp([3, 4, 5], 0).confidence_interval())
    assert slow.get_ylim() == fast.get_ylim()
    assert slow.get_ylim()[0] < 0 < 62 < slow.get_ylim()[1]


def test_the_command_gives_error_ci_and_flat_for_each_setting(cli):
    swept(rate=[1, 2])
    rows = [
        f"{rate},{run},{step},{20 + rate * step * 2 + run}" for rate in (2, 1) for run in (0, 2) for step in range(4)
    ]
    Path("table.csv").write_text("\n".join(["rate,run,step,level", *rows]))
    command = "validate", "sweep", "--against", "table.csv", "--outcome", "level"
    slow, fast = json.loads(cli(*command, "--json").out)
    assert [slow["setting"], fast["setting"]] == [{"rate": 1}, {"rate": 2}]
    assert [slow["error"], fast["error"], slow["flat"], fast["flat"]] == [21.5, 23, 2, 4]
    assert slow["ci"] == pytest.approx([21.5 - 2.4841, 21.5 + 2.4841], abs=1e-3)
    assert (slow["halves"], slow["runs"], slow["observed_runs"], slow["notes"]) == (2, 3, 2, [])
    assert "21.50 (19.02 to 23.98)" in cli(*command, "--out", "page").out
    assert "flat line" in Path("page/report.html").read_text()
    assert len(list(Path("page/figures").iterdir())) == 1


def test_one_run_has_no_interval():
    (found,) = against(run(model(), "one"), LINE)
    assert (found.error, found.flat, found.setting) == (9.5, 1, {})
    assert all(map(math.isnan, [*found.ci, found.halves]))
    assert "only one run" in found.notes[0]


def test_a_table_is_read_as_people_write_it():
    folder = swept(feedback=["none", "own_health"], settings={"rate": 1.5, "masks": True})
    rows = ["None;1,50;YES;0;3", "None;1,50;YES;1;4,5", "Own health;1,50;YES;0;4", "Own health;2;YES;0;99"]
    none, health = against(folder, "\n".join(["Our runs", "", "Feedback;RATE;Masks;Day;Level", *rows]), "LEVEL")
    assert (none.error, health.error) == (2, 3)
    assert "Only the simulated runs have 2 steps between 2 and 3, which are left out." in none.notes
    assert "rate='2'" in health.notes[-1]


def test_values_that_differ_only_in_case_are_kept_apart():
    lower, upper = against(swept(feedback=["calm", "CALM"]), "feedback,step,level\ncalm,0,2\nCALM,0,5\n")
    assert (lower.error, upper.error) == (1, 4)


def test_a_setting_that_matches_nothing_has_no_number_and_one_that_is_not_named_is_not_pooled():
    found = against(swept(rate=[1, 2], feedback=["none", "news"]), "feedback,step,level\nnews,3,0\n")
    assert [each.error for each in found] == pytest.approx([math.nan, 4, math.nan, 7], nan_ok=True)
    assert "No row of table.csv has these settings" in found[0].notes[0]
    assert "has no column rate" in found[1].notes[-1]


def test_runs_that_end_early_are_told_with_the_other_reading():
    table = "run,step,level\n1,0,1\n1,1,8\n2,0,1\n2,1,2\n2,2,3\n2,3,4\n"
    (found,), (held,) = against(folder := swept(), table), against(folder, table, hold_last=True)
    assert (found.error, held.error) == (3 / 4, (3 + 2.5 + 2) / 4)
    assert "Of 2 observed runs, 1 ended before step 3." in found.notes
    assert any(f"the error is {held.estimate}" in note for note in found.notes)

    stopped = swept(out="stops", settings={"stops": True})
    (found,), (held,) = against(stopped, LINE), against(stopped, LINE, hold_last=True)
    assert found.error == (9 + 8 + 6.5 + 9.5) / 4
    assert held.error == pytest.approx((9 + 8 + (10 - 8 / 3) + (14 - 10 / 3)) / 4)
    assert "Of 3 simulated runs, 1 ended before step 3." in found.notes


def test_a_missing_value_is_left_out_and_counted():
    (found,) = against(swept(), "run,step,level\na,0,NA\na,1,4\nb,0,3\nb,1,8\n")
    assert found.error == 3
    assert any("lack 1 value" in note for note in found.notes)


def test_years_are_matched_to_the_models_own_and_agents_are_averaged():
    folder = swept()
    assert against(folder, "year,level\n2002,0\n2010,1\n")[0].error == 3
    assert against(folder, "step,wealth\n1,5\n", "wealth")[0].error == 3


def test_a_condition_under_another_name_is_not_pooled_silently():
    (found,) = against(swept(), "arm,run,step,level\na,1,0,1\na,2,0,1\nb,3,0,5\nb,4,0,5\n")
    assert "different arm" in found.notes[0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            "arm,run,step,level\na,1,0,1\nb,1,0,5\n",
            "line 3: it has the same run and step as line 2. They differ in arm",
        ),
        ("city,step,level\na,0,1\nb,0,5\n", "Name a column of runs 'run'"),
        ("run,step,level\n1,0,1\n,1,5\n", "line 3: it has no run"),
        ("step,level\n0,high\n", "line 2: level is 'high'"),
        ("step,level\n,1\n", "line 2: step is ''"),
        ("step,other\n0,1\n", "no column 'level'"),
        ("step,level\n7,1\n8,1\n", "No step has a value of level on both sides"),
        ("step,level\n0,NA\n", "the data none"),
        ("rate,step,level\n5,0,1\n", "No row of table.csv has these settings.*rate='5'"),
    ],
)
def test_a_table_that_cannot_be_compared_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        against(run(model(), "one"), table)


def test_the_published_epidemic_runs():
    published = pd.read_csv(path := shared("epidemic/gpt35_runs.csv"), keep_default_na=False)
    Path("ill.py").write_text(MODEL.replace('"level"', '"infected"'))
    folder = sweep("ill.py:Growth", "ill", vary={"feedback": list(published["feedback"].unique())}, steps=60, rate=0)
    for each in validate(folder, path, "infected"):
        mean = published[published["feedback"] == each.setting["feedback"]].groupby("day")["infected"].mean()
        level = folder.model["infected"].iloc[0]
        assert (each.error, each.flat) == pytest.approx(
            ((mean - level).abs().mean(), (mean - mean.median()).abs().mean())
        )
        assert 0 < each.halves < each.flat


def test_reference_data_is_in_the_report_and_a_replay_needs_no_file():
    folder = swept(LINE)
    assert folder.summary["statements"][0] == "Its own words."
    assert [(each["outcome"], each["error"]) for each in folder.summary["values"]["reference"]] == [("level", 8.5)]
    assert "Distance from the reference data" in (page := Path("sweep/report.html").read_text())
    Path("own/seen.csv").unlink()
    Path("own").rename("moved")
    replay(folder, "again", model="moved/growth.py:Growth")
    assert json.loads(Path("again/summary.json").read_text())["values"] == folder.summary["values"]
    assert Path("again/report.html").read_text().count("<img") == page.count("<img")


def test_a_bundle_carries_the_reference():
    bundle(swept(LINE), "all.zip", source="own/growth.py:Growth", share_inputs=True)
    zipfile.ZipFile("all.zip").extractall("opened")
    Path("own/seen.csv").unlink()
    (folder,), (code,) = (list(Path("opened").rglob(name)) for name in ("manifest.json", "growth.py"))
    assert replay(folder.parent, "again", model=f"{code}:Growth").summary["values"]["reference"][0]["error"] == 8.5


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("rate,step,level\n5,0,1\n", "No row of seen.csv has these settings"),
        ("step,other\n0,1\n", "No column of seen.csv has a model reporter's name"),
        ("step,level\n0,high\n", "cannot be compared. seen.csv, line 2"),
    ],
)
def test_a_reference_that_does_not_fit_does_not_fail_the_run(table, said):
    assert any(said in line for line in run(model(table), "one").summary["statements"])


def test_an_unreadable_reference_stops_a_run_before_it_begins():
    with pytest.raises(InputError, match="no column 'step'"):
        run(model("level\n1\n"), "one")


def test_a_reference_can_be_added_to_a_finished_folder():
    swept()
    assert swept(LINE).summary["values"]["reference"][0]["error"] == 8.5


def test_a_corrected_reference_renews_the_report_and_a_broken_one_costs_nothing():
    def error(table):
        return run(model(table), "one").summary["values"]["reference"][0]["error"]

    first = error("step,level\n1,100\n")
    assert error("step,level\n1,110\n") == first + 10
    with pytest.raises(InputError):
        error("level\n1\n")
    assert replay("one", "again", model="own/growth.py:Growth").summary["values"]["reference"][0]["error"] == first + 10


@pytest.mark.cluster
def test_workers_keep_the_reference_too():
    assert swept(LINE, settings={"workers": 1}).summary["values"]["reference"][0]["error"] == 8.5


def test_a_model_with_no_agent_reporters_under_named_conditions():
    Path("bare.py").write_text(MODEL.replace(', {"wealth": "wealth"}', ""))
    conditions = {"slow": {"rate": 1}, "fast": {"rate": 3}}
    folder = sweep("bare.py:Growth", "bare", conditions=conditions, vary={"seed": [0, 2]})
    slow, fast = against(folder, "condition,step,level\nSlow,1,0\nFast,1,0\n")
    assert (slow.error, fast.error, fast.setting["condition"]) == (2, 4, "fast")
    assert not any("has no column" in note for note in fast.notes)


def test_a_fork_is_compared_under_the_settings_that_it_ends_with():
    Path("forked.py").write_text(MODEL.replace("#REFERENCE", 'changeable = ["rate"]'))
    branch = fork(run("forked.py:Growth", "one"), "branch", step=1, model="forked.py:Growth", rate=2)
    assert against(branch, "rate,step,level\n1,3,50\n2,3,0\n")[0].error == 6
