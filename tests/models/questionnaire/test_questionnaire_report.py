"""What a questionnaire's folder says: effects, claims, robustness, and people's answers beside the LLM's."""

import json
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import outputs
from scipy.special import expit, logit
from scipy.stats import ttest_ind
from surveys import FRAMES, YES_NO, ask, finished, people, picks, planted, ran, saved, scripted

from llmabm import InputError
from llmabm.batch import bundle, claims, effects, replay, robustness, sweep

pytestmark = pytest.mark.usefixtures("quick_reports")


def test_a_planted_effect_is_recovered_through_a_lean_to_the_first_option():
    folder = ran(FRAMES, scripted(planted, lean=3), population=people(400))
    table = pd.read_csv(folder.path / "responses.csv")
    assert list(table) == ["id", "party", "age", "arm", "support"]
    assert table["arm"].value_counts().to_dict() == {"cost": 200, "fair": 200}
    assert (table["support"] == "yes").groupby(table["arm"]).mean().tolist() == pytest.approx([0.3, 0.6], abs=0.08)

    chances = 0.2 + 0.2 * (table["party"] == "right") + 0.3 * (table["arm"] == "fair")
    expected = ttest_ind(*(chances[table["arm"] == arm] for arm in ("fair", "cost")), equal_var=False)
    (effect,) = effects(folder, "support")
    assert effect.ci == pytest.approx(tuple(expected.confidence_interval()), abs=1e-4)
    assert effect.low < 0.3 < effect.high < effect.low + 0.05
    assert folder.summary["values"]["effects"][0]["effect"]["value"] == effect.value
    by_party = [row for row in folder.summary["values"]["groups"] if row["effect"]]
    assert {row["group"]: round(row["effect"]["value"], 6) for row in by_party} == {
        "party: left": 0.3,
        "party: right": 0.3,
    }
    assert "not people" in folder.summary["statements"][0]


@pytest.mark.parametrize("shape", [YES_NO, 'options = ["a", "b", "c", "d"]', "range = [0, 10]"])
def test_a_lean_to_the_first_option_gives_no_effect_even_if_it_is_in_one_arm_alone(shape):
    def merit(seen, asked, option):
        return 4 * ("just" in asked and re.search(r"\n(?:.*of: )?(\w+)", asked)[1] == option)

    text = FRAMES.replace(YES_NO, shape)
    balanced, plain = (ran(text, scripted(merit), out=str(each), balance=each) for each in (True, False))
    assert all(row["effect"]["value"] == 0 for row in balanced.summary["values"]["effects"])
    assert abs(plain.summary["values"]["effects"][0]["effect"]["value"]) > 0.4


def test_a_clear_but_tiny_effect_is_called_negligible_and_is_no_match_for_peoples():
    llm = scripted(lambda seen, asked, option: 0.01 * ("just" in asked and option == "yes"))
    human = saved("arm,support\n" + "cost,no\nfair,yes\n" * 10, "human.csv")
    statements = " ".join(ran(FRAMES, llm, human=human).summary["statements"])
    assert "negligible, at under 1% of the outcome's range: support=yes (fair vs cost)." in statements
    assert "has 0 of those in the same direction and 0 in the other, and misses 1." in statements


def test_the_interval_holds_its_level_where_the_arms_do_nothing():
    def merit(seen, asked, option):
        return int(re.search(r"Age: (\d+)", seen)[1]) / 20 * (option == "yes")

    llm, found = scripted(merit), []
    for seed in range(60):
        rows = finished(saved(FRAMES), llm, population=people(24), n=None, seed=seed).table("outcomes")
        found.append(ttest_ind(*(own["value"] for _, own in rows.groupby("level"))).pvalue)
    assert np.mean(np.array(found) < 0.05) < 0.12
    assert 0.35 < np.mean(found) < 0.65


def test_claims_robustness_replay_and_bundles_work_on_arms():
    claim = {"says": "Fairness helps", "outcome": "support=yes", "factor": "arm", "level": "fair", "control": "cost"}
    claim |= {"expect": "higher", "matters": 0.1}

    def fragile(seen, asked, option):
        return planted(seen, asked, option) if "- " not in seen else planted(seen, "", option)

    folder = ran(FRAMES, llm := scripted(fragile), population=people(100), claims=[claim])
    (tested,) = claims(folder)
    assert (tested.verdict, tested.estimate.n, tested.effect) == ("holds", 50, effects(folder, "support")[0].value)
    found = robustness(folder, "support", paraphrases=0, llms=[llm])
    signs = {row["variant"]: row["sign"] for row in found["values"]["variants"]}
    assert (signs["persona as a list"], signs["persona in the question"]) == ("vanishes", "holds")
    assert found["values"]["verdict"] == "fails"
    assert "Not checked: options reversed. It would change nothing that is sent." in found["statements"]

    bundle(folder, "b.zip", share_inputs=True)
    assert "run/responses.csv" in zipfile.ZipFile("b.zip").namelist()
    Path("q.toml").unlink(), Path("people.csv").unlink()
    files = "model.csv", "responses.csv", "answers.jsonl", "summary.json"
    assert outputs(replay("b.zip", "again").path, files) == outputs(folder.path, files)


def test_an_edited_questionnaire_is_never_mixed_with_the_old_answers():
    ran(FRAMES)
    with pytest.raises(InputError, match="has changed"):
        ran(FRAMES.replace("just", "right"))


def test_a_sweep_reports_each_setting_and_keeps_every_run():
    settings = {"llm": scripted(planted), "questions": saved(FRAMES), "n": 12}
    folder = sweep("questionnaire", "out", vary={"temperature": [1, 2]}, runs=2, **settings)
    table = folder.table("responses")
    assert (list(table)[:4], len(table)) == (["run", "temperature", "seed", "id"], 48)
    found = [
        row["effect"]["value"]
        for row in folder.summary["values"]["effects"]
        if "contrast" in row and "vs cost" in row["contrast"]
    ]
    assert found == pytest.approx([0.3, 0.5 - expit(logit(0.2) / 2)])


def test_peoples_answers_stand_beside_the_llms_and_nothing_else_of_them_is_kept():
    rows = ["cost,Yes,a@example.org"] * 10 + ["cost,no,"] * 30 + ["Fair,yes,"] * 30 + ["fair,no,"] * 10 + ["fair,,x"]
    human = saved("Arm,Support,email\n" + "\n".join(rows), "human.csv")
    folder = ran(FRAMES, scripted(planted), human=human)
    (row,) = folder.summary["values"]["effects_beside_people"]
    assert [row[name]["value"] for name in ("people", "LLM", "LLM less people")] == pytest.approx([0.5, 0.3, -0.2])
    assert row["LLM less people"]["high"] == pytest.approx(0.3 - row["people"]["low"])
    assert b"example.org" not in (folder.path / "calls.sqlite").read_bytes()


def test_matched_people_give_the_audit_and_a_combined_effect():
    stream, lines = random.Random(0), []
    for who in stream.sample(range(1, 401), 80):
        arm = stream.choice(["cost", "fair"])
        lines.append(f"{who},{arm},{2 + 4 * (who % 2) + 2 * (arm == 'fair') + stream.choice([-1, 0, 1])}")

    def biased(seen, asked, option):
        return 40 * (int(option) == 5 * ("right" in seen) + 5 * ("just" in asked))

    human = saved("person,arm,support\n" + "\n".join(lines), "human.csv")
    text = FRAMES.replace(YES_NO, "range = [0, 10]")
    folder = ran(text, scripted(biased), population=people(400), human=human, human_id="person")
    arms = folder.table("responses").set_index("id")["arm"]
    assert all(arms[line.split(",")[0]] == line.split(",")[1] for line in lines)
    values = folder.summary["values"]
    (row,) = values["combined"]
    assert row["combined"]["low"] < 2 < row["combined"]["high"] < values["effects"][0]["effect"]["low"]
    assert row["combined"]["se"] < 0.7 * row["people alone"]["se"]
    assert values["audit"]["verdict"]["means"] == "fails"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("arm,support\ncost,1\n", "line 2: .*'1'"),
        ("arm,support\ncots,yes\n", "Did you mean 'cost'"),
        ("support\nyes\n", "Add a column 'arm'"),
        ("arm,vote\ncost,yes\n", "no column for any of the questions"),
    ],
)
def test_a_wrong_table_of_people_is_refused_before_any_call(text, error):
    with pytest.raises(InputError, match=error):
        finished(saved(FRAMES), llm := scripted(), human=saved(text, "human.csv"))
    assert not llm.requests


def test_a_table_of_responses_that_is_cut_short_is_not_exported(cli):
    path = ran(FRAMES, n=5).path / "responses.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:3]))
    assert "has 2 of its 5 rows" in cli("export", "out", "--table", "responses", "--out", "r.sav").err


def test_a_folders_open_answers_are_coded(cli, monkeypatch):
    folder = ran(FRAMES + ask("why"), n=4)
    monkeypatch.setattr("llmabm.cli.coding.from_spec", lambda *_: picks("cost"))
    about = "--column", "why", "--categories", saved('cost = "Money."', "c.toml"), "--llm", "x"
    assert cli("code", folder.path, *about, "--out", "coded.dta").status == 0
    coded = pd.read_stata("coded.dta")
    assert (list(coded["code"]), list(coded["support"])) == (["cost"] * 4, list(folder.table("responses")["support"]))
    assert json.loads(cli("effects", folder.path, "--outcome", "support", "--json").out)[0]["level"] == "fair"
