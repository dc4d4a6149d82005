"""Questionnaires in TOML: what is asked, what is kept, and what is refused."""

import itertools
import math
import random
import re
from collections import Counter

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from surveys import FRAMES, YES_NO, answers, ask, finished, people, picks, planted, prompts, ran, saved, scripted

from llmabm import InputError, MissingAnswer
from llmabm.batch import effects
from llmabm.llm import Backend, Text
from llmabm.models.questionnaire.design import Arms, Design, End
from llmabm.models.questionnaire.route import deal
from llmabm.models.questionnaire.ticks import Ticks

pytestmark = pytest.mark.usefixtures("quick_reports")


@given(st.lists(st.integers(2, 4), min_size=1, max_size=5), st.integers(1, 60), st.randoms())
def test_arms_are_dealt_evenly_overall_and_within_the_earlier_factors(sizes, n, stream):
    steps = [
        Arms(key=str(at), factor=str(at), levels=list("abcd")[:k], steps=[End()] * k) for at, k in enumerate(sizes)
    ]
    hands = pd.DataFrame(deal(Design(steps=steps), n, random.Random(stream.random())))
    for at, size in enumerate(sizes):
        for part in [hands, *(own for _, own in hands.groupby(list(hands)[:at]))] if at else [hands]:
            assert np.ptp(np.bincount(part[str(at)], minlength=size)) <= 1


def test_within_respondents_each_has_every_arm_and_the_effect_is_paired():
    text = FRAMES.replace("[[", 'within = ["support", "why"]\n[[', 1) + ask("why", text="Why {support}?")
    folder = ran(text + ask("last", YES_NO), llm := scripted(planted), population=people(20))
    table = folder.table("responses")
    assert list(table)[3:] == ["arm", "support_cost", "why_cost", "support_fair", "why_fair", "last"]
    assert table["arm"].value_counts().to_dict() == {"cost, then fair": 10, "fair, then cost": 10}
    (effect,) = effects(folder, "support=yes")
    assert (effect.value, effect.n, effect.method) == (pytest.approx(0.3), 20, "sign test")
    for text in (each for each in prompts(llm) if each.endswith("sentences.")):
        said, piped = re.findall(r"\n(yes|no)\nWhy (\w+)\?", text)[-1]
        assert said == piped


def test_a_respondent_remembers_and_is_routed_by_their_own_answers():
    text = ask("story", 'kind = "info"', "A town has {{one}} bus.") + ask("rides", YES_NO)
    text += ask("often", 'range = [1, 5]\nshow_if = { rides = "yes", party = ["Left"] }', "You said {rides}. At {age}?")
    text += ask("many", 'show_if = { often = ">= 4" }')
    table = answers(finished(saved(text), llm := scripted(), population=people(80), n=None))
    is_left = table.index.astype(int) % 2 == 0
    assert ((table["often"] != "") == ((table["rides"] == "yes") & is_left)).all()
    assert ((table["many"] != "") == table["often"].isin(["4", "5"])).all()
    assert 0 < (table["many"] != "").sum() < (table["often"] != "").sum() < 40
    seen = r"Age: (\d+)\..*\nA town has \{one\} bus\.\nrides\?\n.*\nyes\nYou said yes\. At \1\?"
    assert all(re.search(seen, each) for each in prompts(llm) if "You said" in each)


def test_a_models_answer_is_piped_as_text():
    text = ask("said") + ask("again", text="You said {said}")
    finished(saved(text), llm := scripted(write=lambda request: "{field:age} {said}"), population=people(), n=1)
    assert "You said {field:age} {said}\n" in prompts(llm)[-1]


def test_questions_and_rows_come_in_random_order():
    rows = 'range = [1, 3]\nrows = { x = "Ex", y = "Why" }\nshuffle_rows = true'
    text = 'random_order = ["a", "b"]\n' + ask("first", YES_NO) + ask("a", YES_NO) + ask("b", rows) + ask("z", YES_NO)
    orders = Counter(finished(saved(text), n=120).table("answers").groupby("respondent")["question"].agg(" ".join))
    assert set(orders) == {f"first {each} z" for each in ("a b_x b_y", "a b_y b_x", "b_x b_y a", "b_y b_x a")}
    assert min(orders.values()) > 15


def test_each_kind_of_question_is_answered_kept_and_exported(cli):
    text = ask("uses", 'kind = "multiple"\noptions = ["bus", "car", "bike, e-bike"]')
    text += ask("order", 'kind = "ranking"\noptions = ["car", "tram", "bus"]')
    text += ask("agree", 'options = ["low", "mid", "high", "unsure"]\nordered = true\noff_scale = ["unsure"]')
    text += ask("mood", 'range = [-2, 2]\nends = ["bad", "good"]') + ask("pay", "range = [0, 5000]") + ask("why")

    def merit(seen, asked, option):
        if "Do you tick" in asked:
            return 40 * ((option == "Yes") == ('tick "car"' not in asked))
        return {"bus": 80, "tram": 40, "low": math.log(3), "mid": -40, "-2": 40}.get(option, 0)

    llm = scripted(merit, lambda request: "$1,250 a year" if request.prefill else '=HYPERLINK("x") é')
    folder = ran(text, llm, n=60)
    row = folder.table("responses").iloc[0]
    assert list(row["uses":"order__3"]) == ["bus; bike, e-bike", 1, 0, 1, "bus; tram; car", 3, 2, 1]
    assert list(row["mood":"why"]) == ["-2", "1250", '=HYPERLINK("x") é']
    chances = folder.table("answers").query("question == 'agree'")["chances"].iloc[0]
    assert chances == pytest.approx({"1": 0.6, "2": 0, "3": 0.2, "4": 0.2})
    means = {each["outcome"]: each["mean"]["value"] for each in folder.summary["values"]["means"]}
    assert [means[name] for name in ("agree", "mood", "pay", "order=rank of tram")] == pytest.approx([1.5, -2, 1250, 2])
    assert any('2 means "good", and -2 means "bad".' in each for each in prompts(llm))
    assert ",-2,1250,\"'=HYPERLINK" in (folder.path / "responses.csv").read_text(encoding="utf-8")

    assert cli("export", folder.path, "--table", "responses", "--out", "r.sav").status == 0
    data, about = pyreadstat.read_sav("r.sav")
    assert (data["why"][0], data["mood"][0], about.column_names_to_labels["agree"]) == (
        '=HYPERLINK("x") é',
        -2,
        "agree?",
    )
    agree = data["agree"].map(about.variable_value_labels["agree"]).fillna(data["agree__off_scale"])
    assert list(agree) == list(folder.table("responses")["agree"])


@given(st.lists(st.floats(0.01, 0.99), min_size=2, max_size=5), st.integers(0, 2), st.integers(0, 3), st.booleans())
def test_limited_ticks_have_the_chances_that_listing_every_set_gives(chances, least, more, is_last_alone):
    keys, least = list("abcde")[: len(chances)], min(least, len(chances) - 1)
    alone, weights = keys[-1:] * is_last_alone, {}
    for ticked in (each for size in range(len(keys) + 1) for each in itertools.combinations(keys, size)):
        if (len(ticked) == 1) if set(ticked) & set(alone) else least <= len(ticked) <= least + more:
            weights[ticked] = math.prod(p if key in ticked else 1 - p for key, p in zip(keys, chances, strict=True))
    ticks = Ticks(dict(zip(keys, chances, strict=True)), alone, least, least + more)
    expected = {key: sum(w for each, w in weights.items() if key in each) / sum(weights.values()) for key in keys}
    assert ticks.chances() == pytest.approx(expected)
    assert tuple(ticks.draw(random.Random(0))) in weights


def test_ticks_are_drawn_with_their_chances():
    ticks, stream = Ticks({"a": 0.9, "b": 0.8, "c": 0.3, "none": 0.6}, ["none"], 1, 2), random.Random(0)
    counts = Counter(key for _ in range(2000) for key in ticks.draw(stream))
    assert {key: count / 2000 for key, count in counts.items()} == pytest.approx(ticks.chances(), abs=0.03)


def test_a_missing_answer_is_blank_and_decides_no_route():
    text = ask("first", YES_NO) + ask("pay", "range = [0, 500]") + ask("why", text="Why {pay}?") + ask("last", YES_NO)
    replies = {"left": "5", "right": "10 to 20"}
    llm = scripted(write=lambda request: replies[re.search("left|right", request.messages[0].content)[0]])
    folder = ran(text, llm, population=people(10))
    table = folder.table("responses").set_index("party")
    assert table.loc["right", ["pay", "why", "last"]].isna().all(axis=None)
    assert table.loc["left"].notna().loc[:, "first":].all(axis=None)
    assert "5 answers were not usable, and are blank: 5 of pay." in folder.summary["statements"]
    with pytest.raises(MissingAnswer, match="None of the first"):
        finished(saved(ask("pay", "range = [0, 500]")), scripted(write=lambda request: "2 million"))


class FirstListed(Backend):
    name = "first"

    def generate(self, requests):
        return [Text(each.options[0]) for each in requests]


def test_without_scores_each_respondent_gets_one_of_the_orders():
    model = finished(saved(FRAMES), FirstListed(), n=200)
    assert model.table("answers")["chances"].isna().all()
    assert model.table("outcomes")["value"].mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "questions: Field required"),
        (FRAMES.replace("options", "optoins"), "question support: Unknown key 'optoins'. Did you mean 'options'"),
        (FRAMES.replace("fair = ", "fiar = "), "Unknown arm 'fiar'"),
        (FRAMES.replace('"fair"]', '"fair", "third"]'), "no text for the arm 'third'"),
        (FRAMES + "within = true", "Write it above the first"),
        (FRAMES + "range = [1, 2]", "options or a range, not both"),
        (FRAMES + ask("Support"), "used twice"),
        (ask("a", "options = []"), "two or more options"),
        (ask("a", 'options = ["x", "X"]'), "two options are the same"),
        (ask("a", "range = [5, 1]"), "from low to high"),
        (ask("a", text="{b}") + ask("b"), "refers to b, which is not one question that is sure"),
        (ask("a", text="{aeg}"), "'aeg', which is no earlier question"),
        (ask("a", text="{"), "unmatched brace"),
        (ask("a", YES_NO) + ask("b", 'show_if = { a = "yess" }'), "Did you mean 'yes'"),
        (FRAMES + ask("b", 'show_if = { arm = "fiar" }'), "Did you mean 'fair'"),
        ('random_order = ["a", "c"]\n' + ask("a") + ask("b") + ask("c"), "next to each other"),
        ('random_order = ["a", "b"]\n' + ask("a") + ask("b", text="{a}"), "refers to a"),
        (ask("a", 'kind = "info"'), "no question that an LLM can answer"),
    ],
)
def test_a_wrong_questionnaire_is_refused_by_name(text, error):
    with pytest.raises(InputError, match=error):
        finished(saved(text))


@pytest.mark.parametrize(
    ("rule", "error"),
    [('party = ["left", "rihgt"]', "Did you mean 'right'"), ('party = ">= 3"', "Nobody meets"), ('a = "> 5"', "'> 5'")],
)
def test_a_condition_that_nobody_could_meet_is_refused(rule, error):
    with pytest.raises(InputError, match=error):
        finished(saved(ask("a", "range = [1, 5]") + ask("b", f"show_if = {{ {rule} }}")), population=people(), n=1)


def test_a_question_that_pipes_a_skipped_one_is_skipped():
    text = ask("a", YES_NO) + ask("b", 'range = [1, 3]\noff_scale = ["unsure"]\nshow_if = { a = "yes" }')
    llm = scripted(write=lambda request: '"One.\nTwo."')
    table = answers(finished(saved(text + ask("c", text="Why {b}?")), llm, n=40))
    assert set(table["b"]) == {"", "1", "2", "3", "unsure"}
    assert list(table["c"]) == ['"One.\nTwo."' if each == "yes" else "" for each in table["a"]]


def test_an_attribute_that_no_persona_mentions_is_named_before_the_run():
    population = saved("party,income,persona\nleft,high,You vote left.\nright,low,You vote right.", "people.csv")
    assert finished(saved(FRAMES), population=population, n=2).design.notes[0].startswith("No persona mentions income.")


def test_a_question_may_have_an_attributes_name():
    table = ran(ask("party", 'options = ["green", "red"]'), picks("red"), population=people(2)).table("responses")
    assert table[["party_given", "party"]].to_numpy().tolist() == [["right", "red"], ["left", "red"]]


@pytest.mark.parametrize("suffix", ["dta", "sav"])
@pytest.mark.parametrize("scale", ['options = ["low", "high", "unsure"]\nordered = true', "range = [1, 2]"])
def test_an_answer_off_the_scale_cannot_spoil_a_mean_in_stata_or_spss(cli, scale, suffix):
    def weigh(seen, asked, option):
        return 40 * (option in (["unsure"] if "left" in seen else ["high", "2"]))

    folder = ran(ask("trust", f'{scale}\noff_scale = ["unsure"]'), scripted(weigh), population=people(4))
    done = cli("export", folder.path, "--table", "responses", "--out", f"r.{suffix}")
    table, about = getattr(pyreadstat, f"read_{suffix}")(f"r.{suffix}")
    assert (table["trust"].mean(), table["trust"].count()) == (2, 2)
    assert list(table["trust__off_scale"] == "unsure") == list(table["trust"].isna())
    assert "unsure" not in about.variable_value_labels["trust"].values()
    assert "--table outcomes has what it analyses" in done.out
