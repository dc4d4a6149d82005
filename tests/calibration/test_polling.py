"""Polls: reading people's answers, and setting an LLM's shares beside them."""

import json
import math
from pathlib import Path

import numpy as np
import opinions
import pandas as pd
import pytest
from helpers import Fake, shared
from hypothesis import given
from hypothesis import strategies as st
from opinions import BlindToGroups, Truthful, Writer, counts, true_shares
from scipy import stats

from llmabm import InputError, MissingAnswer
from llmabm.calibration import poll
from llmabm.calibration.answers import Tally
from llmabm.calibration.baselines import sample_noise
from llmabm.calibration.comparison import BLIND_TO_GROUP, BLIND_TO_QUESTION, EVEN, SHUFFLED

HEADER = "text,attribute,group,option,count\n"
BY_HAND = HEADER + (
    "Tea?,sex,F,Yes,80\nTea?,sex,F,No,20\nTea?,sex,M,Yes,40\nTea?,sex,M,No,60\n"
    "Jam?,sex,F,Yes,10\nJam?,sex,F,No,90\nJam?,sex,M,Yes,30\nJam?,sex,M,No,70\n"
)


def written(text, name="table.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def women_say_yes(request):
    yes = 0.7 if "F." in request.messages[0].content else 0.5
    return [math.log(yes), math.log(1 - yes)]


def test_each_baseline_is_what_working_by_hand_gives():
    found = poll(written(BY_HAND), Fake(women_say_yes)).comparison
    assert found.distance.value == pytest.approx((0.1 + 0.1 + 0.6 + 0.2) / 4)
    assert {name: each.distance.value for name, each in found.baselines.items()} == pytest.approx(
        {
            EVEN: (0.3 + 0.1 + 0.4 + 0.2) / 4,
            BLIND_TO_QUESTION: (0.6 + 0.2 + 0.5 + 0.3) / 4,
            BLIND_TO_GROUP: (0.2 + 0.2 + 0.1 + 0.1) / 4,
            SHUFFLED: (0.3 + 0.3 + 0.4 + 0.4) / 4,
        }
    )
    assert found.verdict.startswith("The LLM is no better than the baselines")


def test_the_baselines_on_pews_questions_are_the_published_ones():
    found = poll(shared("opinions/opinionqa.csv"), Fake())
    baselines = found.comparison.baselines
    assert [round(baselines[name].distance.value, 3) for name in (EVEN, BLIND_TO_GROUP)] == [0.292, 0.079]
    assert len(found.table) == 11_170
    assert np.allclose(found.table.groupby(["question", "group"])["share"].sum(), 1)


@given(st.integers(1, 200), st.lists(st.integers(0, 50), min_size=2, max_size=6).filter(sum))
def test_the_noise_is_the_expected_distance_of_a_sample(people, weights):
    shares, drawn = np.array(weights) / sum(weights), np.arange(people + 1)
    expected = sum(stats.binom.pmf(drawn, people, share) @ np.abs(drawn / people - share) for share in shares) / 2
    assert sample_noise(Tally(shares, people)) == pytest.approx(expected, abs=1e-9)


def test_the_command_adds_shares_to_the_table_as_it_stands(cli):
    counts().assign(Remark="=1+1").to_csv("mine.csv", index=False)
    done = cli("poll", "mine.csv", "--llm", opinions.spec("Truthful"), "--out", "out.csv", "--json")
    table, found = pd.read_csv("out.csv", keep_default_na=False), json.loads(done.out)
    assert table.drop(columns=["share", "Remark"]).equals(counts())
    assert set(table["Remark"]) == {"'=1+1"}
    assert np.allclose(table["share"], table["count"] / opinions.PEOPLE, atol=1e-3)
    assert found["beats_the_baselines"]
    assert {(gap["right"]["value"], round(gap["size"]["value"], 2)) for gap in found["gaps"]} == {(1, 1)}


def test_it_needs_no_counts():
    found = poll(counts(range(2)).drop(columns="count"), Truthful())
    assert found.comparison is None
    assert list(found.table["share"][:2]) == pytest.approx(list(true_shares(0, "Blue").values()))


def test_right_averages_do_not_hide_that_groups_are_not_told_apart():
    found = poll(counts(), BlindToGroups()).comparison
    assert found.verdict.startswith(f"The LLM does not beat {BLIND_TO_GROUP}; or {SHUFFLED}.")
    assert {gap.size.value for gap in found.gaps} == {0}
    assert all(gap.right.value == gap.questions // 2 / gap.questions for gap in found.gaps)


def test_an_llm_with_no_scores_is_sampled_and_that_is_said():
    found = poll(counts(range(3)), Writer(), draws=300)
    assert 0 < found.comparison.distance.value < 0.05
    assert "300 sampled replies" in found.notes[0]


def test_a_question_that_was_not_understood_gets_no_shares():
    def understands_tea(request):
        return [-0.7, -0.7] if "Tea" in request.messages[-1].content else [-9, -9]

    found = poll(written(BY_HAND), Fake(understands_tea))
    assert list(found.table["share"].isna()) == [False] * 4 + [True] * 4
    assert found.comparison.questions == 1
    with pytest.raises(MissingAnswer, match="no usable answer"):
        poll("table.csv", Fake(lambda request: [-9, -9]))


@pytest.mark.parametrize(
    "text",
    [
        "Our poll\n\n" + BY_HAND.replace(",", ";").upper().replace("F;", "F ;").replace("\n", "\r\n\r\n"),
        BY_HAND.replace("M,Yes,40", "m,yes.,40").replace("Jam?,sex,M,No", "jam?,Sex,M,NO"),
        BY_HAND.replace("F,No,20\n", "F,No,20\nTea?,sex,F,Total,100\n") + "Total,,,,400\n",
    ],
)
def test_a_table_as_people_type_it_gives_the_same_result(text):
    clean, found = (poll(written(each), Fake(women_say_yes)).comparison for each in (BY_HAND, text))
    assert found.as_json() == clean.as_json()


def test_an_option_that_a_group_has_no_row_for_is_still_offered():
    found = poll(written(BY_HAND.replace("Jam?,sex,M,Yes,30\n", "")), Fake(women_say_yes))
    assert list(found.table.iloc[-1]) == ["Jam?", "sex", "M", "Yes", "0", 0.5]


def test_a_persona_column_replaces_the_usual_sentence():
    llm = Fake()
    poll(written("text,group,persona,option\nTee?,F,Du bist eine Frau.,Ja\nTee?,F,Du bist eine Frau.,Nein\n"), llm)
    assert llm.requests[0].messages[0].content == "Du bist eine Frau."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BY_HAND.replace(",80", ",-80"), "line 2: count is negative"),
        (BY_HAND.replace(",80", ",1.080"), "line 2: does the point in count mark thousands"),
        (BY_HAND.replace(",80", ",many"), "line 2"),
        (BY_HAND.replace("Tea?,sex,F,No", ",sex,F,No"), "line 3: text is blank"),
        (BY_HAND.replace("sex,F,No,20", "sex,,No,20"), "line 3: group is blank"),
        (BY_HAND + "Tea?,sex,F,Yes,3\n", "line 10: an earlier row has this question"),
        (HEADER + "Tea?,sex,F,Yes,80\n", "2 to 101 options"),
        (HEADER + "Tea?,sex,F,Yes,0.8\nTea?,sex,F,No,0.2\n", "has shares under 'count'"),
        ("question,text,option\nq,Tea?,Yes\nq,Jam?,No\n", "line 3: this question has a second text"),
        ("question,option\nq,Yes\nq,No\n", "needs a column 'text'"),
        (HEADER + "Tea?,sex,F,Yes,8.2\nTea?,sex,F,No,91.7\n", "has percentages under 'count'"),
        ("sex,Do you like tea?\nF,Yes\n", "--by"),
    ],
)
def test_a_wrong_table_is_refused_before_any_call(text, message):
    with pytest.raises(InputError, match=message):
        poll(written(text), llm := Fake())
    assert not llm.requests


def test_a_polls_own_file_can_be_polled_again():
    again = poll(poll(written(BY_HAND), Fake(women_say_yes)).table, Fake(lambda request: [-1, -1]))
    assert list(again.table["earlier_share"][:2].astype(float)) == pytest.approx([0.7, 0.3])
    assert set(again.table["share"]) == {0.5}
    assert "If those are percentages" in again.notes[0]


def test_a_survey_tools_export_gives_a_sensible_persona_and_says_what_was_left_out():
    header = "Status,Q1,Q2\nResponse Type,How old are you?,Is the bus good?\n"
    answers = ["yes"] + ["Yes"] * 29 + ["No"] * 20 + ["N/A"] * 7
    rows = "Survey Preview,18-34,No\n" + "".join(f"IP Address,18-34,{each}\n" for each in answers)
    found = poll(written(header + rows), llm := Fake(), by="How old are you?")
    assert llm.requests[0].messages[0].content == 'Your answer to "how old are you?" is 18-34.'
    assert dict(zip(found.table["option"], found.table["count"], strict=True)) == {"No": "20", "Yes": "30"}
    for words in "1 previews", "7 answers such as 'N/A'", "is 18-34.":
        assert any(words in note for note in found.notes)


def test_a_weighted_sample_of_about_100_is_not_taken_for_percentages():
    rows = pd.DataFrame({"sex": "F", "weight": [1, 1.2] * 50, "Tea?": ["Yes", "No"] * 50})
    assert poll(rows, Fake(), by="sex").table["count"].astype(float).sum() == pytest.approx(110**2 / 122, abs=0.01)


def test_a_respondents_wrong_weight_is_named_with_its_line():
    with pytest.raises(InputError, match="line 3: weight is 'heavy', which"):
        poll(written("sex,weight,Tea?,Jam?\nF,1,Yes,No\nF,heavy,No,Yes\n"), Fake(), by="sex")


def respondents():
    """Of 40 women, 30 like tea. Of 40 men 10 do, and each of those weighs three."""
    answers = [("F", "Yes", 1)] * 30 + [("F", "No", 1)] * 10 + [("M", "Yes", 3)] * 10 + [("M", "No", 1)] * 30
    rows = pd.DataFrame([*answers, ("M", "", 1), ("", "Yes", 1), ("X", "No", 1)], columns=["Sex", "tea", "weight"])
    return rows.assign(respondent=range(len(rows)))


@pytest.mark.parametrize("shape", ["wide", "long", "codes"])
def test_respondents_rows_are_weighted_and_counted_by_group(shape):
    rows, codebook, by = respondents(), None, "Sex"
    if shape == "wide":
        rows = rows.rename(columns={"tea": "Do you like tea?"}).assign(Timestamp=range(len(rows)))
    elif shape == "long":
        rows = rows.rename(columns={"tea": "answer"}).assign(text="Do you like tea?")
    else:
        rows, by = rows.assign(tea=rows["tea"].map({"Yes": "1", "No": "2", "": ""})), "gender"
        codebook = written(
            'weight = "weight"\n[attributes.gender]\ncolumn = "Sex"\n'
            '[questions.tea]\ncolumn = "tea"\ntext = "Do you like tea?"\noptions = { 1 = "Yes", 2 = "No" }\n',
            "book.toml",
        )
    rows.to_csv("rows.csv", index=False)
    found = poll("rows.csv", Fake(), by=[by], codebook=codebook)
    table = {(row.group, row.option): float(row.count) for row in found.table.itertuples()}
    as_precise = 60**2 / (10 * 9 + 30)  # Kish's effective size.
    assert table == {("F", "Yes"): 30, ("F", "No"): 10, ("M", "Yes"): as_precise / 2, ("M", "No"): as_precise / 2}
    assert any("under 30 people" in note for note in found.notes)
