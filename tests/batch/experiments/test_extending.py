"""A sweep that grows in its own folder, and named conditions."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, Fake, debate_scores, outputs
from mock_server import conformist, error

from llmabm import BudgetExceeded, InputError
from llmabm.batch import effects, open_run, replay, sweep
from llmabm.llm import Budget

pytestmark = pytest.mark.usefixtures("quick_reports")

TABLES = ["model.csv", "agents.csv", "results.csv"]
SMALL = {"n": 4, "rounds": 2, "start": 0.5}


def debate(out, runs, temperatures=(0.5, 2), **settings):
    return sweep(
        "debate", out, runs=runs, vary={"temperature": temperatures}, **{"llm": Fake(debate_scores)} | SMALL | settings
    )


def by_setting(folder, table):
    """Its rows with each run's settings in place of its number."""
    keys = folder.results[["run", "temperature", "seed"]]
    rows = getattr(folder, table).drop(columns=["temperature", "seed"], errors="ignore").merge(keys, on="run")
    return rows.drop(columns="run").sort_values(["temperature", "seed"], kind="stable", ignore_index=True)


@pytest.mark.parametrize("workers", [None, pytest.param(2, marks=pytest.mark.cluster)])
@pytest.mark.analysed
def test_five_runs_extended_to_twenty_are_a_fresh_twenty_and_nothing_is_asked_twice(server, workers):
    before = outputs(debate("out", 5, llm=server.spec).path, TABLES)
    extended = debate("out", 20, llm=server.spec, workers=workers)
    assert server.repeats == 0
    assert all(outputs(extended.path, TABLES)[name].startswith(rows) for name, rows in before.items())
    fresh = debate("fresh", 20, llm=server.spec)
    for table in "results", "model", "agents":
        pd.testing.assert_frame_equal(by_setting(extended, table), by_setting(fresh, table))
    assert extended.summary == fresh.summary
    assert len(extended.calls) == len(fresh.calls)
    assert outputs(replay("out", "again").path) == outputs(extended.path)


def test_more_values_come_after_the_old_runs_and_the_same_command_is_then_done():
    first = debate("out", 2).results
    debate("out", 2, [0.1, 0.5, 2])
    results = debate("out", 3, [0.1, 0.5, 2]).results
    assert results.head(4).equals(first)
    assert list(results["temperature"]) == [0.5, 0.5, 2, 2, 0.1, 0.1, 0.1, 0.5, 2]
    with pytest.warns(match="had already finished"):
        assert debate("out", 3, [2, 0.5, 0.1]).results.equals(results)


@pytest.mark.parametrize(
    ("runs", "temperatures", "settings", "cause"),
    [
        (2, [0.5, 2], {}, "number of runs is 3, not 2"),
        (4, [0.5], {}, "temperature is"),
        (4, [0.5, 2], {"n": 5}, "n is 4, not 5"),
        (4, [0.5, 2], {"seed": 1}, "seed is 0, not 1"),
        (4, [0.5, 2], {"prompts": {"persona": "Hi."}}, "prompt persona"),
    ],
)
def test_anything_but_more_is_refused_and_changes_nothing(runs, temperatures, settings, cause):
    before = outputs(debate("out", 3).path)
    with pytest.raises(InputError, match=cause):
        debate("out", runs, temperatures, **settings)
    assert outputs(Path("out")) == before


def test_a_stop_part_way_keeps_the_old_rows_and_resumes(server):
    def grown(out, runs, **how):
        return sweep("debate", out, runs=runs, llm=server.spec, vary={"n": [3, 9]}, rounds=2, **how)

    before = outputs(grown("out", 2).path, TABLES)
    with pytest.raises(BudgetExceeded):
        grown("out", 6, budget=Budget(max_calls=len(server.requests) + 3))
    assert all(outputs(Path("out"), TABLES)[name].startswith(rows) for name, rows in before.items())
    resumed = grown("out", 6)
    assert server.repeats == 0
    grown("unbroken", 2)
    assert outputs(resumed.path) == outputs(grown("unbroken", 6).path)


def test_an_extension_that_cannot_finish_can_be_given_up(server):
    server.respond = lambda body: conformist(body) if body["model"] == "mock" else error(404, "model not found")
    before = outputs(sweep("debate", "out", vary={"llm": [server.spec]}, **SMALL).path)
    with pytest.raises(InputError, match="Unknown LLM"):
        sweep("debate", "out", vary={"llm": [server.spec, server.spec.replace("mock", "mokc")]}, **SMALL)
    assert outputs(sweep("debate", "out", vary={"llm": [server.spec]}, **SMALL).path, TABLES) == {
        name: before[name] for name in TABLES
    }


def test_a_released_folder_extends():
    shutil.copytree(ROOT / "tests/fixtures/f61b878", ".", dirs_exist_ok=True)
    files = [*TABLES, "notes.jsonl"]
    before = outputs(Path("finished"), files)
    folder = sweep("poll.py:Poll", "finished", vary={"temperature": [0, 0.7]}, runs=3, top_p=0.9)
    assert len(folder.results) == 6
    assert all(outputs(folder.path, files)[name].startswith(rows) for name, rows in before.items())
    assert outputs(replay("finished", "again", model="poll.py:Poll").path, files) == outputs(folder.path, files)


CONFIG = """
n = 5
rounds = 2
runs = 6

[conditions.pushed]
bias = 3
prompts.persona = "You are pushed."

[conditions.control]
"""


@pytest.mark.analysed
def test_named_conditions_run_on_the_same_seeds_with_the_control_first(cli, server):
    Path("design.toml").write_text(CONFIG)
    assert cli("sweep", "debate", "--llm", server.spec, "--config", "design.toml", "--out", "out").status == 0
    folder = open_run("out")
    assert folder.results[["condition", "bias"]].drop_duplicates().to_numpy().tolist() == [
        ["control", 0],
        ["pushed", 3],
    ]
    alone = sweep(
        "debate", "alone", llm=server.spec, n=5, rounds=2, runs=6, bias=3, prompts={"persona": "You are pushed."}
    )
    assert list(folder.results["m"][6:]) == list(alone.results["m"])
    (effect,) = effects("out", "m")
    assert (effect.level, effect.n) == ("pushed", 6)
    assert {"outcome": "m", "contrast": "pushed vs control", "effect": effect.effect}.items() <= folder.summary[
        "values"
    ]["effects"][0].items()
    assert outputs(replay("out", "again").path) == outputs(folder.path)

    Path("design.toml").write_text(CONFIG + "[conditions.cold]\ntemperature = 0.1\n")
    assert cli("sweep", "debate", "--llm", server.spec, "--config", "design.toml", "--out", "out").status == 0
    grown = open_run("out").results
    assert (list(grown["m"][:12]), list(grown["temperature"])) == (list(folder.results["m"]), [1] * 12 + [0.1] * 6)
    Path("design.toml").write_text(CONFIG.replace("3", "4") + "[conditions.cold]\ntemperature = 0.1\n")
    assert (
        "bias is 3.0, not 4.0"
        in cli("sweep", "debate", "--llm", server.spec, "--config", "design.toml", "--out", "out").err
    )


@pytest.mark.analysed
@pytest.mark.drawn
def test_a_condition_may_name_its_llm():
    conditions = {"small": {}, "large": {"llm": Fake(lambda request: [-3, -0.1], name="large")}}
    folder = sweep("debate", "out", conditions=conditions, llm=Fake(lambda request: [-0.1, -3]), temperature=0, **SMALL)
    assert folder.results[["llm", "m"]].to_numpy().tolist() == [["fake", 1], ["large", -1]]
    assert outputs(replay("out", "again").path) == outputs(folder.path)


@pytest.mark.parametrize(
    ("conditions", "cause"),
    [
        ({"one": {}}, "two or more"),
        ({"a": {}, "A": {}}, "case"),
        ({"a": {}, "b": {"temperature": 1}}, "cannot set temperature"),
        ({"a": {}, "b": {"bais": 1}}, "Did you mean 'bias'"),
    ],
)
def test_wrong_conditions_are_named(conditions, cause):
    with pytest.raises(InputError, match=cause):
        debate("out", 1, conditions=conditions)


def test_a_control_that_is_added_later_is_the_control():
    conditions = {"up": {"bias": 9}, "down": {"bias": -9}}
    sweep("debate", "out", agents="spin", conditions=conditions, runs=2, **SMALL)
    sweep("debate", "out", agents="spin", conditions=conditions | {"control": {"bias": 8}}, runs=2, **SMALL)
    assert [(each.level, each.effect) for each in effects("out", "m")] == [("up", 0), ("down", -2)]
