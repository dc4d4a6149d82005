import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import SMOL, Fake, outputs, shared
from partisans import system
from statsmodels.datasets import anes96

from llmabm import InputError
from llmabm.batch import replay, run, sweep
from llmabm.llm import LocalLLM
from llmabm.respondents import load_sample, persona

CODEBOOK = """
weight = "W"
[attributes.age]
column = "Age"
range = [18, 99]
[attributes.party]
column = "party"
missing = ["Refused"]
[attributes.town]
column = "town"
says = "You live in {value}."
[questions.cats]
column = "cats"
thermometer = "cats"
"""
PEOPLE = "W,Age,party,town,cats\n1,40,a Green,{Leeds},100\n3,-9,Refused,York,1\n1,50,a Tory,,998\n0,60,a Tory,York,5\n"


def sample(file, codebook=None, n=None, **kwargs):
    def load(path, reader, *args):
        return reader(Path(path), *args)

    return load_sample(load, file and str(file), codebook, n, 0, **kwargs)


def by_party(request):
    """The last option for Republicans, the first for Democrats, and any for the rest."""
    count, who = len(request.options), system(request)
    chosen = count - 1 if "a Republican" in who else 0 if "a Democrat" in who else None
    return [-math.log(count) if chosen is None else -50 * (at != chosen) for at in range(count)]


@pytest.fixture
def own(tmp_path):
    (tmp_path / "book.toml").write_text(CODEBOOK)
    (tmp_path / "people.csv").write_text(PEOPLE)
    return {"file": "people.csv", "codebook": "book.toml"}


@pytest.mark.parametrize(("year", "mean"), [(2016, 48.17), (2020, 45.35)])
@pytest.mark.long
def test_raw_anes_codes_give_the_clean_files_answers(year, mean):
    clean = pd.read_csv(shared("anes/anes_2016_2020_clean.csv")).query("year == @year").set_index("case_id")
    found = sample(shared(f"anes/anes_{year}_raw_codes.csv"), everyone=True)
    assert found.codebook.year == year
    answers = pd.DataFrame({int(who.id): who.answers for who in found.respondents}).T
    assert answers.shape[1] == 11
    pd.testing.assert_frame_equal(
        answers,
        clean.loc[answers.index, "ft_" + answers.columns].set_axis(answers.columns, axis=1),
        check_names=False,
        check_dtype=False,
    )
    races = pd.Series({int(who.id): who.words.get("race") for who in found.respondents})
    assert set(clean["race"][races.index[races == "Hispanic"]]) == {"hispanic"}

    everybody = sample(shared(f"anes/anes_{year}_raw_codes.csv"), weighted=False)
    thermometers = [who.answers.get("democratic_party", np.nan) for who in everybody.respondents]
    assert np.nanmean(thermometers) == pytest.approx(mean, abs=0.005)


def test_the_gss_is_recognised():
    found = sample(shared("gss/gss_2016_2018_2020.csv"), n=200)
    assert found.codebook.source.startswith("NORC")
    assert all(persona(who, found.codebook).startswith("It is 20") for who in found.respondents)
    assert {who.answers.get("gun_permits") for who in found.respondents} == {1, 2, None}


def test_with_no_file_the_respondents_are_those_of_1996():
    data, found = anes96.load_pandas().data, sample(None)
    assert len(found.respondents) == 944
    assert np.mean([who.answers["dole"] for who in found.respondents]) == pytest.approx(data["DoleLR"].mean())
    assert sample(None, n=5).respondents == found.respondents[:5]
    first = next(who for who in found.respondents if who.id == "1")
    assert persona(first, found.codebook) == (
        "It is 1996. You are 36 years old. You have a high school diploma. Your household income is under $3,000 a "
        "year. Politically, you are extremely conservative. You are a Republican."
    )
    assert persona(first, found.codebook, kinds=["political"]).startswith("It is 1996. Politically")


def test_what_is_missing_is_left_out(own):
    found = sample(**own, everyone=True)
    people = {who.id: (persona(who, found.codebook), who.answers) for who in found.respondents}
    assert people == {
        "1": ("You are 40 years old. You are a Green. You live in {Leeds}.", {"cats": 100}),
        "2": ("You live in York.", {"cats": 1}),
        "3": ("You are 50 years old. You are a Tory.", {}),
    }
    assert sample(**own).notes == ["2 of 4 rows have no weight or no answer at all."]


def test_value_labels_give_words_and_cast_doubt_on_codes_that_are_in_range(own):
    data = pd.DataFrame({"W": 1, "Age": [40, 98], "party": [1, -8], "town": "York", "cats": [97, 98]})
    labels = {"party": {1: "1. a Green", -8: "-8. Don't know"}, "Age": {98: "DK"}, "cats": {98: "98. DK; can't judge"}}
    pyreadstat.write_dta(data, "people.dta", variable_value_labels=labels)
    with pytest.raises(InputError, match=r'in cats, is 98 "DK; can.t judge" an answer'):
        sample("people.dta", own["codebook"])
    Path("book.toml").write_text(CODEBOOK.replace("[18, 99]", "[18, 97]") + "missing = [98]")
    people = sorted(sample("people.dta", own["codebook"], everyone=True).respondents, key=lambda who: who.id)
    assert [(who.words, who.answers) for who in people] == [
        ({"age": "40", "party": "a Green", "town": "York"}, {"cats": 97}),
        ({"town": "York"}, {}),
    ]


@pytest.mark.parametrize(
    ("file", "old", "new", "error"),
    [
        ("book.toml", "range = [18, 99]", "", "line 2: age is '40', which is a number with no label"),
        ("book.toml", 'says = "You live in {value}."', "", "town needs a sentence"),
        ("book.toml", "{value}", "{town}", "must have {value}"),
        ("book.toml", "thermometer", "text", "questions.cats: a question has"),
        (
            "book.toml",
            'column = "party"',
            'column = "party"\nvalues = { "a Green" = "green" }',
            "line 4: party is 'a Tory'",
        ),
        ("people.csv", "cats", "dogs", "no column 'cats'"),
        ("people.csv", ",100", ",warm", "line 2: cats is 'warm'"),
    ],
)
def test_bad_files_name_the_cause(own, tmp_path, file, old, new, error):
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=error):
        sample(**own)


def test_a_group_spelled_in_two_cases_is_one(own, tmp_path):
    (tmp_path / "people.csv").write_text(PEOPLE.replace("{Leeds}", "YORK"))
    assert {who.covariates["town"] for who in sample(**own).respondents} == {"YORK"}


def test_an_unknown_survey_needs_a_codebook(own):
    with pytest.raises(InputError, match="set codebook=FILE"):
        sample(own["file"])


def test_a_run_sets_each_stand_in_beside_its_respondent_and_replays(tmp_path):
    llm = Fake(by_party)
    folder = run("survey", "out", llm=llm, n=120)
    data = anes96.load_pandas().data.iloc[folder.agents["respondent"].astype(int) - 1]
    assert len(data) == len(folder.agents) == 120
    rows = {row["question"]: row for row in folder.summary["values"]["questions"]}
    assert rows["vote: Bob Dole"]["human_mean"] == pytest.approx(data["vote"].mean())
    assert rows["clinton"]["human_sd"] == pytest.approx(data["ClinLR"].std())
    assert rows["clinton"]["synthetic_mean"] == pytest.approx(
        np.select([data["PID"] < 2, data["PID"] > 4], [1, 7], 4).mean()
    )
    answers = folder.table("answers").query("question == 'clinton'")
    assert set(answers["draws"].map(len)) == {30}
    assert rows["clinton"]["synthetic_sd"] == pytest.approx(answers["draws"].map(lambda draws: draws[0]).std())
    assert folder.summary["statements"][-1].startswith("Fit to use for relationships: fails.")
    assert not any("Clinton" in system(request) for request in llm.requests)
    replay("out", "again")
    assert outputs(tmp_path / "again") == outputs(tmp_path / "out")


def test_a_claim_counts_the_respondents_once_however_many_runs_ask_them():
    claim = {"says": "Close", "outcome": "clinton: bias_in_sds", "expect": "same", "matters": 0.2}
    folder = sweep("survey", "out", llm=Fake(by_party), n=40, runs=2, questions="clinton", claims=[claim])
    human = folder.table("answers").query("run == 0")["human"]
    (found,) = folder.summary["claims"]
    assert found["n"] == 40
    assert found["effect"] == pytest.approx((folder.results["synthetic_clinton"][0] - human.mean()) / human.std())


def test_the_ablation_and_drift(cli):
    personas = ["full", "demographics", "politics"]
    folder = sweep("survey", "out", llm=Fake(by_party), n=40, questions="vote", vary={"persona": personas})
    said = folder.agents.groupby("run")["persona"].agg(" ".join)
    assert [("years old" in text, "a Democrat" in text) for text in said] == [
        (True, True),
        (True, False),
        (False, True),
    ]
    without_party, with_party = folder.summary["values"]["drift"]
    assert without_party["change_in_error"]["low"] > 0
    assert with_party["mean_change"]["value"] == 0

    for name in personas[:2]:
        run("survey", name, llm=Fake(by_party), n=40, questions="vote", persona=name)
    (found,) = json.loads(cli("drift", *personas[:2], "--json").out)
    assert found["shift"] == pytest.approx(without_party["shift"])
    assert cli("drift", "out", "full").status == 2


def test_the_papers_mode_keeps_reasons_and_counts_what_it_cannot_read(own):
    def write(request):
        answer = 101 if "York" in system(request) else 100
        return json.dumps({"answer": answer, "reason": "Soft.", "confidence": 80})

    folder = run("survey", "out", llm=Fake(write=write), reasons=True, draws=3, **own)
    answers = folder.table("answers").set_index("respondent")
    assert answers.loc["1", ["draws", "reasons", "confidences"]].tolist() == [[100] * 3, ["Soft."] * 3, [80] * 3]
    assert answers.loc["2", "draws"] == []
    assert "3 draws had no usable answer, and are left out." in folder.summary["statements"]
    assert "Too few have both answers to say anything of cats." in folder.summary["statements"]


def test_a_back_end_with_no_scores_is_sampled():
    llm = Fake(write=lambda request: request.options[-1])
    llm.scores = False
    answers = run("survey", "out", llm=llm, n=2, draws=2).table("answers")
    assert answers["draws"].tolist() == [[7, 7], [7, 7], [2, 2]] * 2
    assert not answers["scored"].any()


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "survey", "--preset", "paper"],
        ["run", "survey", "--preset", "audit"],
        ["sweep", "survey", "--preset", "ablation"],
    ],
)
def test_presets_are_valid(cli, arguments):
    assert cli(*arguments, "--set", "n=2", "--dry-run").status == 0


@pytest.mark.local
def test_a_real_models_thermometer_is_scored_whole(own):
    """Were "1" scored as a prefix, it would hold at least the chance of 10 to 19 and 100 together."""
    for chances in run("survey", "out", llm=LocalLLM(SMOL), **own).table("answers")["chances"]:
        assert len(chances) == 101
        assert sum(chances) == pytest.approx(1)
        assert chances[1] < sum(chances[10:20]) + chances[100]


def test_drift_pairs_the_same_people_in_any_format_and_never_strangers(own, cli, tmp_path):
    pd.read_csv("people.csv").to_parquet("people.parquet")
    (tmp_path / "others.csv").write_text(PEOPLE.replace("York", "Hull"))
    for name in "people.csv", "people.parquet", "others.csv":
        run("survey", f"run-{name}", llm=Fake(), **own | {"file": name})
    assert json.loads(cli("drift", "run-people.csv", "run-people.parquet", "--json").out)[0]["n"] == 2
    assert "share no respondent" in cli("drift", "run-people.csv", "run-others.csv").err


def test_a_sweeps_results_have_each_questions_weighted_means(own):
    def score(request):
        answer = "80" if "Green" in system(request) else "20"
        return [0 if option == answer else -50 for option in request.options]

    folder = sweep("survey", "out", llm=Fake(score), vary={"persona": ["full", "none"]}, unasked=True, **own)
    assert list(folder.results["human_cats"]) == pytest.approx([(100 + 3 * 1) / 4] * 2)
    assert list(folder.results["synthetic_cats"]) == pytest.approx([(80 + 3 * 20) / 4, 20])
