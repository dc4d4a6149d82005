"""Calibrating on planted back ends, and using the result as an LLM."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import opinions
import pandas as pd
import pytest
from helpers import EXAMPLE, ask
from hypothesis import given
from hypothesis import strategies as st
from mock_server import completion
from opinions import counts, saved, spec, true_shares

from llmabm import BudgetExceeded, InputError
from llmabm.batch import replay, run
from llmabm.calibration import calibrate, poll
from llmabm.calibration.reading import read_answers
from llmabm.calibration.splits import split
from llmabm.competence import known
from llmabm.competence.scores import SkillScore
from llmabm.llm import Budget, Message, ScoreRequest, TextRequest, from_spec
from llmabm.llm.calibrated.correction import Correction
from llmabm.llm.calibrated.record import SHIPPED, read_record
from llmabm.llm.replay import backend_from_record

pytestmark = pytest.mark.usefixtures("quick_reports")
ANY_LLM = """
from llmabm.llm import Backend, Scores
import math

class Sure(Backend):
    def __init__(self, api_key=""):
        pass

    def score(self, requests):
        others = [len(request.options) - 1 for request in requests]
        return [Scores([math.log(0.9)] + [math.log(0.1 / count)] * count) for count in others]
"""


@pytest.fixture
def sure():
    Path("sure.py").write_text(ANY_LLM)
    return "sure.py:Sure"


@pytest.mark.parametrize("name", ["Planted", "Habitual"])
def test_a_planted_back_end_is_restored_on_questions_that_it_never_saw(name):
    found, unseen = calibrate(saved(), spec(name), "out"), counts(range(100, 130))
    assert poll(unseen, spec(name)).comparison.distance.value > 0.15
    assert poll(unseen, found.spec).comparison.distance.value < 0.01
    assert found.results["test"]["distance"]["value"] < 0.01
    assert read_record(Path("out")).correction.temperature == pytest.approx(3, abs=0.1)


def test_the_lean_is_taken_from_the_option_that_the_prompt_lists_first():
    """The survey study passes the options in one order, and words its prompt in either."""
    llm = calibrate(saved(), spec("Planted"), "out").spec
    shown = "What of matter 101?\nAnswer with one of: Disagree strongly, Disagree, Agree, Agree strongly."
    (scores,) = ask(llm, lambda agent: agent.score(shown, opinions.OPTIONS[2], instruct=False), persona="You are Red.")
    assert {option: math.exp(each) for option, each in scores.items()} == pytest.approx(
        true_shares(101, "Red"), abs=0.01
    )


def test_noise_is_said_first_to_be_no_better_than_the_baselines(cli):
    done = cli("calibrate", saved(), "--llm", spec("Noise"), "--out", "out")
    assert done.out.startswith("The LLM is no better than the baselines: it does not beat an even guess")
    assert done.out.startswith(Path("out/report.txt").read_text())
    assert "no better than the baselines" in from_spec("calibrated:out").identity()["calibrated"]


def test_no_choice_depends_on_the_answers_of_the_test():
    table = counts()
    other = table.assign(count=table["count"].where(table["wave"] != "W2", table["count"][::-1].to_numpy()))
    one, two = (calibrate(each, spec("Planted"), name, test=["w2"]) for name, each in [("a", table), ("b", other)])
    assert one.results["choice"] == two.results["choice"]
    assert one.results["test"]["distance"]["value"] < 0.01 < 0.1 < two.results["test"]["distance"]["value"]


@given(st.lists(st.integers(0, 5), min_size=24, max_size=24), st.integers(0, 99))
@pytest.mark.long
def test_a_question_that_recurs_is_never_on_two_sides(waves, seed):
    table = counts(range(24), {"age": ["Old"]})
    table["wave"] = [f"W{waves[int(name[1:])]}" for name in table["question"]]
    again = table[table["question"].isin(["Q0", "Q1", "Q2"])].assign(
        wave="W6", text=lambda rows: rows["text"].str.upper()
    )
    parts = split(read_answers(pd.concat([table, again]))[0], (), seed)
    tested, fitted = ({cell.question.mark for cell in each} for each in (parts.test, parts.fitting))
    assert tested
    assert not tested & fitted
    assert len({(question.mark, fold) for question, fold in parts.fold_of.items()}) == len(fitted)
    assert len(set(parts.fold_of.values())) > 1


def test_a_panel_that_repeats_every_question_is_tested_on_questions_drawn_at_random():
    panel = pd.concat([counts().assign(wave=wave) for wave in ("spring", "autumn")])
    assert calibrate(panel, spec("Planted"), "out", methods="correction").results["held_out"].endswith("at random")


def test_a_users_own_report_is_not_overwritten():
    Path("mine").mkdir()
    Path("mine/report.txt").write_text("My words")
    with pytest.raises(InputError, match="holds other files"):
        calibrate(saved(), spec("Planted"), "mine")


def test_a_project_can_move_and_its_calibration_shows_no_home_folder(sure):
    calibrate(saved(), sure, "out")
    assert str(Path.cwd()) not in Path("out/calibration.json").read_text()
    before = from_spec("calibrated:out").identity()
    Path("shared").mkdir()
    shutil.move("out", "shared")
    with pytest.raises(InputError, match='mend the line "llm"'):
        from_spec("calibrated:shared/out")
    shutil.move("sure.py", "shared")
    assert from_spec("calibrated:shared/out").identity() == before


def test_nothing_is_fitted_on_an_option_that_an_export_lost():
    table = counts()
    table.loc[table["option"] == "None", "count"] = 0
    found = calibrate(table, spec("Planted"), "out")
    assert read_record(Path("out")).correction.temperature == pytest.approx(3, abs=0.1)
    assert "The counts of 13 questions" in found.report
    assert found.results["test_without_doubtful"]["distance"]["value"] < 0.01


def test_a_poll_on_the_fitted_questions_says_that_it_is_no_test():
    found = poll(counts(range(35, 45)), calibrate(saved(), spec("Planted"), "out").spec)
    assert "fitted on 5 of these 10 questions" in found.notes[0]


def test_it_resumes_and_asks_nothing_twice():
    whole = calibrate(saved(), spec("Planted"), "whole")
    with pytest.raises(BudgetExceeded):
        calibrate("opinions.csv", spec("Planted"), "out", budget=Budget(max_calls=100))
    with pytest.raises(InputError, match="no finished calibration"):
        from_spec("calibrated:out")
    assert calibrate("opinions.csv", spec("Planted"), "out", budget=Budget(max_calls=200)).report == whole.report


def test_another_calibration_is_replaced_only_when_that_is_asked_for():
    first = calibrate(saved(), spec("Planted"), "out")
    assert calibrate("opinions.csv", spec("Planted"), "out") == first
    with pytest.raises(InputError, match="--replace"):
        calibrate(saved("more.csv", range(45)), spec("Planted"), "out")
    before = from_spec(first.spec).identity()
    calibrate("more.csv", spec("Planted"), "out", replace=True)
    assert from_spec(first.spec).identity()["calibration"] != before["calibration"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"table": counts(range(9))}, "needs 10 questions"),
        ({"table": counts().drop(columns="count")}, "no column 'count'"),
        ({"llm": spec("Writer")}, "gives no scores"),
        ({"llm": "calibrated:us-opinion"}, "not calibrated yet"),
        ({"methods": ["layer"]}, "needs a local LLM"),
        ({"methods": ["corection"]}, "correction"),
        ({"test": ["W9"]}, "W9"),
        ({"test": ["W0", "W1", "W2", "W3", "W4"]}, "left to fit on"),
        ({"out": "."}, "holds other files"),
    ],
)
def test_what_cannot_be_calibrated_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        calibrate(**{"table": saved(), "llm": spec("Planted"), "out": "out"} | changes)


def test_a_run_says_what_its_llm_was_calibrated_on_and_replays_without_it(sure):
    llm = calibrate(saved(), sure, "out", source="A made-up poll").spec
    folder = run(EXAMPLE, "run", llm=llm, n=4, steps=1)
    for words in "40 questions by party, age (A made-up poll)", "Free text and sampled decisions are unchanged":
        assert words in (folder.path / "report.html").read_text()
    shutil.rmtree("out")
    Path("sure.py").unlink()
    assert replay("run", "again", model=EXAMPLE).agents.equals(folder.agents)


@pytest.mark.parametrize(("questions", "source"), [(45, None), (40, "Another credit")])
def test_a_run_is_not_continued_on_another_calibration(sure, questions, source):
    run(EXAMPLE, "run", llm=calibrate(saved(), sure, "out").spec, n=4, steps=1)
    calibrate(saved("opinions.csv", range(questions)), sure, "out", source=source, replace=True)
    with pytest.raises(InputError, match="calibrated again since run was run"):
        run(EXAMPLE, "run", llm="calibrated:out", n=4, steps=1)


def test_calibration_does_not_hide_a_skill_that_the_llm_lacks(sure):
    llm = from_spec(calibrate(saved(), sure, "out").spec)
    known.keep(llm.base.identity(), {"payoffs": SkillScore(24, 48, 0.5)})
    assert list(known.lacking(str(llm), llm.identity(), ["payoffs", "list"])) == ["payoffs"]
    shipped = llm.identity() | {"calibrates": read_record(SHIPPED["us-opinion"]).llm, "dtype": "int8"}
    assert list(known.lacking("calibrated:us-opinion", shipped, ["payoffs", "list"])) == ["payoffs"]


def test_free_text_is_the_llms_own():
    request = TextRequest((Message("user", "Hello"),), seed=3)
    assert from_spec(calibrate(saved(), spec("Planted"), "out").spec).generate([request])[0].text == "Free text 3"


def test_it_works_from_another_folder_and_notices_an_edited_back_end(sure, monkeypatch, cli):
    calibrate(saved(), sure, "out", llm_options={"api_key": "sk-" + "a1b2" * 10})
    assert "a1b2" not in Path("out/calibration.json").read_text()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert cli("poll", "../opinions.csv", "--llm", "calibrated:../out", "--out", "a.csv").status == 0
    Path("../sure.py").write_text(ANY_LLM.replace("0.9)", "0.85)"))
    assert "its code has changed" in cli("poll", "../opinions.csv", "--llm", "calibrated:../out", "--out", "b.csv").err


@given(
    st.lists(st.floats(-40, -1.7), min_size=2, max_size=5),
    st.builds(Correction, temperature=st.floats(0.2, 1000), first=st.floats(-3, 3), habit=st.floats(0, 0.9)),
)
def test_the_options_keep_their_mass_so_that_the_floor_still_applies(logprobs, correction):
    options = tuple("vwxyz"[: len(logprobs)])
    request = ScoreRequest((Message("user", ", ".join(options)),), options)
    assert np.exp(correction.applied(request, logprobs)).sum() == pytest.approx(np.exp(logprobs).sum())


def test_a_server_is_calibrated_and_a_folder_alone_does_not_reach_it(server):
    def yes_or_no(body):
        return completion(body, "Yes", top={"Yes": math.log(0.99), "No": math.log(0.01)})

    server.respond = yes_or_no
    table = counts(range(0, 45, 3))
    llm = from_spec(calibrate(table, f"openai:m@{server.url}", "out").spec)
    assert poll(table, llm).comparison.distance.value < 0.25 < poll(table, llm.base).comparison.distance.value
    with pytest.raises(InputError, match="not contacted unless you name it"):
        backend_from_record(str(llm), llm.identity(), {})


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda record: "{", "damaged"),
        (lambda record: json.dumps(record | {"format": 2}), "needs a later llmabm"),
        (lambda record: json.dumps(record | {"llm": "calibrated:out"}), "names another calibration"),
    ],
)
def test_a_damaged_record_is_named(edit, message):
    calibrate(saved(), spec("Planted"), "out")
    path = Path("out/calibration.json")
    path.write_text(edit(json.loads(path.read_text())))
    with pytest.raises(InputError, match=message):
        from_spec("calibrated:out")


def test_the_shipped_calibration_is_small_credited_and_holds_no_rows():
    folder = SHIPPED["us-opinion"]
    assert {each.name for each in folder.iterdir()} == {"calibration.json", "probes.npy", "report.txt"}
    assert sum(each.stat().st_size for each in folder.iterdir()) < 200_000
    assert "Pew Research Center" in read_record(folder).about
    assert "?" not in json.dumps(read_record(folder).model_dump(exclude={"wording"}))
    assert str(from_spec("calibrated:us-opinion")) == "calibrated:us-opinion"
