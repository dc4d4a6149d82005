import pandas as pd
import pytest
from helpers import Fake

from llmabm import InputError, MissingAnswer
from llmabm.ranking import blind_sheet, judge_answers, rate_conditions, unblind

ANSWERS = pd.DataFrame(
    [(item, "Why?", "A record", name, f"{name} words") for item in range(6) for name in ("good", "fair", "poor")],
    columns=["Item", "Question", "Context", "Condition", "Answer"],
)


def ranks(*rows):
    return pd.DataFrame(rows, columns=["item", "condition", "rank"])


@pytest.mark.parametrize(("first", "second", "wins"), [(2, 1, 1), (0.4, -0.2, 1), (1, 1, 0)])
def test_one_win_moves_ratings_as_weng_and_lin_give(first, second, wins):
    variance, beta = (25 / 3) ** 2, 25 / 6
    gain = wins * variance / (2 * variance + 2 * beta**2) ** 0.5 / 2
    rated = rate_conditions(ranks(("q", "a", first), ("q", "b", second)))
    assert rated.set_index("condition")["rating"].to_dict() == pytest.approx({"b": 25 + gain, "a": 25 - gain})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["q", "a", "1"], ["q", "A", "2"]], "line 2: a is ranked twice"),
        ([["q", "a", "best"]], "line 1: rank is 'best'"),
        ([["q", "a", "1"], ["q", "b", None]], "no item with two"),
        ([["q", "", "1"]], "line 1: there is no answer"),
        ([], "has no rows"),
    ],
)
def test_wrong_rankings_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        rate_conditions(ranks(*rows))


def test_a_rankers_name_may_vary_in_case_and_spacing():
    clean = ranks(*[("q", name, place) for place, name in enumerate("abc")] * 2).assign(
        ranker=["Ann"] * 3 + ["Bob"] * 3
    )
    typed = clean.assign(ranker=["ANN", "Ann", "Ann", "Bob", "bob ", "Bob"], item=["q", "Q", "q", "q", "q", "q"])
    assert rate_conditions(typed).equals(rate_conditions(clean))


def test_a_path_or_a_frame_without_a_column_is_refused():
    with pytest.raises(InputError, match="Give a DataFrame"):
        rate_conditions("ranks.csv")
    with pytest.raises(InputError, match="no column 'rank'"):
        rate_conditions(ANSWERS)


def test_a_ranked_sheet_finds_its_conditions():
    sheet = blind_sheet(ANSWERS)
    assert sheet.query("letter == 'A'")["answer"].nunique() > 1
    sheet["rank"] = sheet["answer"].map({"good words": 1, "fair words": 2, "poor words": 3})
    rated = rate_conditions(unblind(sheet, ANSWERS))
    assert rated[["condition", "mean rank"]].to_numpy().tolist() == [["good", 1], ["fair", 2], ["poor", 3]]
    with pytest.raises(InputError, match="with the letter 'Z'"):
        unblind(sheet.assign(letter="Z"), ANSWERS)


def test_a_judge_with_no_scores_rates_and_its_prompts_can_be_changed():
    judge = Fake(write=lambda request: "9" if "fair words" in str(request) else "?" if "poor" in str(request) else "2")
    judge.scores = False
    found = judge_answers(ANSWERS, judge, prompts={"persona": "Be strict."})
    assert found.groupby("condition")["rank"].mean().fillna(0).to_dict() == {"fair": 1, "good": 2, "poor": 0}
    assert {request.messages[0].content for request in judge.requests} == {"Be strict."}
    with pytest.raises(MissingAnswer, match="no usable verdicts"):
        judge_answers(ANSWERS.assign(Answer="poor"), judge)
