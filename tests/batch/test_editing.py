"""Editing a model, a helper or a back end, and then building on a folder that the old code made."""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import mesa
import pytest
from helpers import EXAMPLE, Fake, ask, choose, outputs
from mock_server import completion
from own_project import MINE, POLL

from llmabm import BudgetExceeded, InputError, LLMModel
from llmabm.batch import effects, fork, open_run, replay, run, sweep
from llmabm.batch.plans.studies import load_study
from llmabm.llm import Backend, Budget, Session, Text

pytestmark = pytest.mark.usefixtures("quick_reports")

BUILDERS = {
    "the same command": lambda lab: lab.sweep(),
    "extend": lambda lab: lab.sweep(runs=5),
    "fork": lambda lab: lab.fork("--set", "temperature=2"),
    "robustness": lambda lab: lab.robustness(),
    "replay": lambda lab: lab.replay(),
    "probe": lambda lab: lab("probe", "out", "--model", POLL, "--llm", MINE),
    "interview": lambda lab: lab("interview", "out", 1, "Why?", "--model", POLL, "--llm", MINE),
    "bundle": lambda lab: lab("bundle", "out", "--model", POLL, "--out", "out.zip"),
}
WITH_NEW_RUNS = ["the same command", "extend", "fork", "robustness"]


@pytest.mark.parametrize("builder", BUILDERS)
def test_an_edited_helper_stops_whatever_builds_on_the_folder_where_the_rows_part(lab, builder):
    lab.sweep()
    before, asked, score = outputs(Path("out")), lab.asked, open_run("out").model["score"][2]
    lab.edit("lib/lab_rules.py", "BONUS = 0", "BONUS = 100")
    result = BUILDERS[builder](lab)
    assert (result.status, result.out) == (2, "")
    assert f"model.csv differs at run 0, step 2: score was {score}, and is now {score + 100}." in result.err
    assert (outputs(Path("out")), lab.asked, open_run("out").finished) == (before, asked, True)
    assert not [path for path in ("branch/report.html", "out/robustness", "out.zip") if Path(path).exists()]


@pytest.mark.parametrize("builder", [*WITH_NEW_RUNS, "replay"])
def test_comments_block_nothing_and_cost_nothing(lab, builder):
    lab.sweep()
    for file in "lab/poll.py", "lab/mine.py", "lib/lab_rules.py":
        lab.write(file, f"# A note.\n{Path(file).read_text()}")
    lab.edit("lab/mine.py", "requests):\n", 'requests):\n        """Even odds."""\n')
    result = BUILDERS[builder](lab)
    assert (result.status, "being checked" in result.err) == (0, False), result.err


@pytest.mark.parametrize("builder", WITH_NEW_RUNS)
def test_an_edited_back_end_is_found_out_at_its_first_other_reply(lab, builder):
    lab.sweep()
    before, asked = outputs(Path("out")), lab.asked
    lab.edit("lab/mine.py", "LEAN = 0.0", "LEAN = 3.0")
    result = BUILDERS[builder](lab)
    assert (result.status, "back end mine: it no longer gives the reply" in result.err) == (2, True), result.err
    assert (outputs(Path("out")), lab.asked, open_run("out").finished) == (before, asked + 1, True)


def test_so_is_one_that_changes_a_single_reply_and_one_that_changes_none_goes_on(lab):
    lab.sweep()
    last = open_run("out").calls["messages"].iloc[-1]
    only_the_last = f"9 * ([turn.content for turn in _.messages] == {[turn['content'] for turn in last]!r})"
    lab.edit("lab/mine.py", "- LEAN", f"- {only_the_last}")
    assert lab.sweep(runs=4).status == 2
    lab.edit("lab/mine.py", "9 * ", "0 * ")
    assert lab.sweep(runs=4).status == 0
    assert "being checked" not in lab.sweep(runs=5).err


@pytest.mark.parametrize(
    ("file", "old", "new"), [("lib/lab_rules.py", "0", "100"), ("lab/mine.py", "LEAN = 0.0", "LEAN = 3.0")]
)
def test_a_resume_stops_too_and_leaves_the_rows(lab, file, old, new):
    assert lab.sweep("--max-calls", 20).status == 3
    before = outputs(Path("out"))
    lab.edit(file, old, new)
    assert "code has changed" in lab.sweep().err
    assert outputs(Path("out")) == before


def test_rebuild_resumes_with_the_new_code_alone_and_pays_for_nothing_twice(lab):
    lab.sweep("--max-calls", 20)
    lab.edit("lib/lab_rules.py", "0", "100")
    assert "--rebuild" in lab.sweep().err
    assert (lab.sweep("--rebuild").status, lab.asked) == (0, 6 * 3 * 3)
    lab.sweep(out="fresh")
    assert outputs(Path("out")) == outputs(Path("fresh"))
    lab.edit("lib/lab_rules.py", "100", "200")
    assert lab.sweep("--rebuild").status == 2
    assert outputs(Path("out")) == outputs(Path("fresh"))


def test_a_single_run_is_held_to_its_steps_so_far(lab):
    command = ["run", POLL, "--llm", MINE, "--out", "out"]
    assert lab(*command, "--max-calls", 6).status == 3
    lab.edit("lib/lab_rules.py", "0", "100")
    assert "model.csv differs at run 0, step 2" in lab(*command).err
    lab.edit("lab/poll.py", "current_step > 1", "current_step > 2")
    assert lab(*command).status == 0
    assert open_run("out").model["score"].iloc[-1] >= 100


def test_an_edited_prompt_names_the_step_that_has_no_reply(lab):
    lab.sweep()
    lab.edit("lab/poll.py", 'arm}?"', 'arm}?" + "!" * (self.current_step == 3)')
    assert "no reply for run 0, step 3" in lab.sweep(runs=4).err


def test_a_new_measure_is_added_to_the_old_runs_too(lab):
    lab.sweep()
    lab.edit("lab/poll.py", '{"score": "score"}', '{"score": "score", "twice": lambda model: 2 * model.score}')
    replayed = lab.replay()
    assert (replayed.status, "now has twice" in replayed.err) == (0, True)
    assert (lab.sweep(runs=4).status, lab.asked) == (0, 8 * 3 * 3)
    results = open_run("out").results
    assert list(results["twice"]) == list(2 * results["score"])


def test_an_edited_analysis_gives_a_new_report_of_the_same_rows(lab):
    lab.sweep()
    rows, asked = outputs(Path("out"), ["model.csv", "results.csv"]), lab.asked
    analysis = "    @classmethod\n    def analyse(cls, results):\n        return Findings(['Mine.'])\n\n    def step"
    lab.edit("lab/poll.py", "    def step", analysis)
    lab.edit("lab/poll.py", "import LLMAgent", "import Findings, LLMAgent")
    assert "Mine." in lab.sweep().out
    assert (outputs(Path("out"), rows), lab.asked) == (rows, asked)


def test_with_no_folder_named_each_behaviour_gets_its_own(lab):
    def scores():
        assert lab.sweep(out=None).status == 0
        return [open_run(path).results["score"].min() // 100 for path in sorted(Path("runs").iterdir())]

    assert scores() == [0]
    lab.edit("lib/lab_rules.py", "0", "100  # more")
    assert scores() == scores() == [0, 1]
    lab.edit("lib/lab_rules.py", "100", "0")
    assert scores() == [0, 1]
    lab.edit("lab/mine.py", "LEAN = 0.0", "LEAN = 3.0")
    assert scores() == [0, 1, 0]


def change_a_cell(name):
    lines = Path("out", name).read_text().splitlines(keepends=True)
    Path("out", name).write_text("".join([*lines[:-1], lines[-1][:-2] + "9\n"]))


@pytest.mark.parametrize(
    ("alter", "table"),
    [
        (lambda: change_a_cell("results.csv"), "results.csv differs at run 5"),
        (lambda: Path("out/results.csv").unlink(), "results.csv"),
        (lambda: Path("out/agents.csv").unlink(), "agents.csv"),
        (lambda: Path("out/notes.jsonl").unlink(), "notes.jsonl"),
        (lambda: open_run("out").results.drop(columns="score").to_csv("out/results.csv", index=False), "results.csv"),
        (lambda: open_run("out").results.assign(mine=1).to_csv("out/results.csv", index=False), "now lacks mine"),
    ],
)
def test_a_replay_fails_on_an_altered_or_missing_table_and_names_it(lab, alter, table):
    lab.sweep()
    whole = outputs(Path("out"))
    alter()
    result = lab.replay()
    assert (result.status, result.out, table in result.err) == (2, "", True), result.err
    assert outputs(Path("again")) == whole


@pytest.mark.parametrize(("command", "table"), [("sweep", "results.csv"), ("run", "summary.json")])
def test_a_replay_fails_on_an_edited_summary_unless_that_is_meant(lab, command, table):
    lab(command, POLL, "--llm", MINE, "--out", "out")
    lab.edit("lab/poll.py", "    def step", "    def summary(self): return {'score': -1}\n    def step")
    result = lab.replay()
    assert (result.status, f"{table} differs" in result.err) == (2, True)
    assert lab.replay("--rebuild").status == 0
    assert list(open_run("again").results["score"]) == [-1]


def test_a_replay_fails_where_the_model_has_lost_a_table_but_not_for_another_machines_rounding(lab):
    lab.edit("lib/lab_rules.py", "0", "0.3")
    lab.sweep()
    lab.edit("lib/lab_rules.py", "0.3", "0.3 + 1e-15")
    assert lab.replay(out="rounded").status == 0
    lab.edit("lab/poll.py", '"notes"', '"remarks"')
    assert "notes.jsonl differs" in lab.replay().err


class Counted(LLMModel):
    made = 0

    def __init__(self, steps=2, rng=None):
        super().__init__(rng=rng)
        Counted.made += 1
        self.datacollector = mesa.DataCollector({"late": lambda _: Counted.made > 2})

    def step(self):
        self.datacollector.collect(self)


def test_a_fork_whose_past_is_not_its_parents_has_no_report(monkeypatch):
    monkeypatch.setattr(Counted, "made", 0)
    run(Counted, "out")
    with pytest.raises(InputError, match=r"model\.csv differs at run 0, step 1"):
        fork("out", "branch", step=1, model=Counted, temperature=2)
    assert not Path("branch/report.html").exists()


class Sampler(Backend):
    """It never repeats itself, and keeps count."""

    scores = False

    def __init__(self, word="park"):
        self.word, self.calls = word, 0

    def generate(self, requests):
        self.calls += len(requests)
        return [Text(f"Answer: {self.word}" + " " * self.calls) for _ in requests]


def test_a_back_end_that_only_counts_its_calls_is_not_taken_for_edited(monkeypatch):
    llm = Sampler()
    for out, runs in ("out", 1), ("other", 1), ("out", 2):
        sweep(EXAMPLE, out, llm=llm, runs=runs, steps=1)
    assert llm.calls == sum(open_run(out).manifest["usage"]["calls"] for out in ("out", "other"))
    llm.word = "library"
    with pytest.raises(InputError, match="check_edits"):
        sweep(EXAMPLE, "out", llm=llm, runs=3, steps=1)
    monkeypatch.setattr(Sampler, "check_edits", False)
    assert len(sweep(EXAMPLE, "out", llm=llm, runs=3, steps=1).results) == 3


def test_checking_a_back_end_keeps_to_the_caps(lab):
    lab.sweep()
    lab.edit("lab/mine.py", "- LEAN", "- 2 * LEAN")
    assert (lab.sweep("--max-calls", 60, runs=4).status, lab.asked) == (3, 60)


def test_an_edited_class_does_not_get_the_old_ones_replies_from_the_shared_cache():
    def answers(lean):
        class Pinned(Fake):
            def score(self, requests):
                self._score = lambda request: [-0.1 - lean, -9.1 + lean]
                return super().score(requests)

        return ask(Pinned(fixed=True), choose, temperature=0)

    assert (answers(0), answers(9)) == (["a"], ["b"])


def as_the_first_scorer_left_it(folder):
    with closing(sqlite3.connect(Path(folder, "calls.sqlite"))) as db, db:
        db.execute("DROP TABLE reading")
        db.execute("UPDATE replies SET reply = ? WHERE kind = 'score'", [json.dumps({"logprobs": [-30, -0.01]})])


def test_nothing_is_added_to_scores_from_the_first_scorer(server):
    server.respond = lambda body: completion(body, "park", top={"park": -0.01, "library": -30})
    settings = {"llm": server.spec, "steps": 1, "temperature": 0.5}
    run(EXAMPLE, "finished", **settings)
    with pytest.raises(BudgetExceeded):
        run(EXAMPLE, "stopped", budget=Budget(max_calls=1), **settings)
    for folder in "finished", "stopped":
        as_the_first_scorer_left_it(folder)
    replay("finished", "again", model=EXAMPLE, rebuild=True)
    with Session("finished/calls.sqlite") as session:
        for build_on in (
            lambda: run(EXAMPLE, "stopped", **settings),
            lambda: fork("finished", "branch", step=0, model=EXAMPLE, temperature=2),
            lambda: fork("again", "branch", step=0, model=EXAMPLE, temperature=2),
            lambda: ask(server.spec, choose, session=session),
        ):
            with pytest.raises(InputError, match="option of several tokens"):
                build_on()


def test_a_failed_extension_leaves_the_finished_report(lab):
    lab.edit(
        "lab/poll.py", "        self.score = 0\n", "        self.score = 0\n        assert self.params.arm != 'c'\n"
    )
    lab.sweep()
    before = outputs(Path("out"))
    assert lab("sweep", POLL, "--llm", MINE, "--vary", "arm=a,b,c", "--runs", 3, "--out", "out").status == 1
    assert outputs(Path("out")) == before
    assert "run the original command again" in lab("effects", "out", "--outcome", "score").err
    assert lab.sweep().status == 0
    assert outputs(Path("out")) == before


def test_printed_commands_quote_their_paths(lab):
    lab.sweep(out="my runs/it's")
    lab.edit("lib/lab_rules.py", "0", "100")
    quoted = """llmabm replay 'my runs/it'"'"'s' """
    assert quoted in lab.sweep(out="my runs/it's").err
    Path("my runs/it's/results.csv").write_text("run\n")
    assert quoted in lab("effects", "my runs/it's", "--outcome", "score").err


def test_in_one_process_an_edited_helper_is_read_afresh_or_the_stale_class_is_refused(lab, monkeypatch):
    monkeypatch.delitem(sys.modules, "lab_rules", raising=False)

    def lowest(model, out, runs=1):
        return sweep(model, out, llm=MINE, runs=runs).results["score"].min() // 100

    assert lowest(POLL, "first") == 0
    imported = load_study(POLL).model
    lab.edit("lib/lab_rules.py", "0", "0  # A comment.")
    assert lowest(imported, "commented") == 0
    lab.edit("lib/lab_rules.py", "0", "100")
    with pytest.raises(InputError, match=r"lab_rules\.py has been edited since it was imported"):
        lowest(imported, "stale")
    assert lowest(POLL, "second") == 1
    with pytest.raises(InputError, match="code has changed"):
        lowest(POLL, "first", runs=2)


def test_two_projects_in_one_process_each_get_their_own_helper(lab, monkeypatch):
    monkeypatch.delitem(sys.modules, "lab_rules", raising=False)
    lab.edit("lab/poll.py", 'sys.path.insert(0, str(Path(__file__).parents[1] / "lib"))', "")
    for project, bonus in ("one", 100), ("two", 200):
        lab.write(f"{project}/poll.py", Path("lab/poll.py").read_text())
        lab.write(f"{project}/lab_rules.py", f"BONUS = {bonus}")
    folders = [run(f"{each}/poll.py:Poll", f"out{n}", llm=MINE) for n, each in enumerate(["one", "two", "one"])]
    assert [folder.results["score"][0] // 100 for folder in folders] == [1, 2, 1]


def test_a_rebuilt_folder_extends_and_bundles_and_pays_for_nothing_twice(lab):
    lab.sweep()
    lab.edit("lib/lab_rules.py", "0", "100")
    assert lab.replay("--rebuild").status == lab("bundle", "again", "--out", "again.zip").status == 0
    assert (lab.sweep(runs=4, out="again").status, lab.asked) == (0, 8 * 3 * 3)
    assert open_run("again").results["score"].min() >= 100


def test_rebuild_takes_an_edited_file_of_prompts(lab):
    lab.edit("lab/poll.py", "    class Params", '    prompts_file = "prompts.toml"\n\n    class Params')
    lab.edit("lab/poll.py", '"choose", question', '"choose", question + self.prompts("end")')
    lab.write("lab/prompts.toml", 'end = " Well?"')
    lab.sweep("--max-calls", 20)
    lab.write("lab/prompts.toml", 'end = " Say."')
    assert (lab.sweep().status, lab.sweep("--rebuild").status) == (2, 0)
    assert all(" Say." in messages[-1]["content"] for messages in open_run("out").calls["messages"])


def test_effects_on_an_agent_reporter_are_of_its_mean_at_the_last_step(lab):
    wealth = "lambda agent: agent.unique_id * agent.model.current_step * (3 if agent.model.params.arm == 'b' else 1)"
    lab.edit("lab/poll.py", '{"score": "score"}', f'{{"score": "score"}}, {{"wealth": {wealth}}}')
    lab.sweep()
    assert effects(open_run("out"), "wealth")[0].effect == 2 * 3 * (3 - 1)


def test_robustness_misses_an_unnamed_back_end_before_it_runs_anything(lab):
    lab.sweep()
    result = lab("robustness", "out", "--outcome", "score", "--model", POLL)
    assert (result.status, result.err.count("--llm"), Path("out/robustness").exists()) == (2, 1, False)
