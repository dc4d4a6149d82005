"""Qualtrics surveys: small model-written ones for each feature, and four real ones."""

import json

import pandas as pd
import pytest
from helpers import shared
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from qualtrics import block, branch, choices, embedded, field_is, info, logic, qsf, question, randomiser, selected
from surveys import answers, finished, people, picks, prompts, saved, scripted

from llmabm import InputError
from llmabm.batch import run

PICTURE = '<img src="https://example.org/a.png">'


def test_blocks_are_arms_and_their_like_questions_are_one_measure():
    gain, loss = (block(name, question(name, text=f"It is a {name}. Take it?")) for name in ("gain", "loss"))
    model = finished(qsf(randomiser(1, gain, loss), block("end", question("last"))))
    table = answers(model)
    assert table["arm"].value_counts().to_dict() == {"gain": 6, "loss": 6}
    assert ((table["gain"] != "") == (table["arm"] == "gain")).all()
    assert model.table("outcomes").groupby("outcome")["level"].nunique().to_dict() == {"gain=Yes": 2, "last=Yes": 2}


def test_questions_that_could_be_paired_in_two_ways_are_paired_only_when_told():
    arms = [block(name, question(f"{name}1"), question(f"{name}2")) for name in "ab"]
    assert finished(qsf(randomiser(1, *arms))).table("outcomes")["outcome"].nunique() == 4
    told = finished("s.qsf", same={"first": ["a1", "b2"], "second": ["a2", "b1"]})
    assert set(told.table("outcomes")["outcome"]) == {"first=Yes", "second=Yes"}
    with pytest.raises(InputError, match="different arms"):
        finished("s.qsf", same={"x": ["a1", "a2"]})


def test_two_randomisers_cross_and_their_fields_are_piped():
    price = randomiser(1, embedded(price="$5"), embedded(price="$9"))
    shop = embedded(shop="${rand://int/1:3}") | {"FlowID": "FL_2"}
    text = "<p>Shop&nbsp;${e://Field/shop} asks <b>${e://Field/price}</b> {sic}.</p><p>Buy?</p>"
    table = answers(finished(qsf(price, shop, block("b", question("buy", text=text))), llm := scripted()))
    assert table["arm"].value_counts().tolist() == [2] * 6
    assert any("Shop 3 asks $9 {sic}.\nBuy?\n" in each for each in prompts(llm))


def test_display_logic_puts_and_before_or():
    rule = logic(selected("a", 1), selected("b", 1, Conjuction="Or"), selected("c", 1, "NotSelected", Conjuction="And"))
    table = answers(finished(qsf(block("b", *map(question, "abc"), question("d", DisplayLogic=rule))), n=80))
    yes = table == "Yes"
    assert ((table["d"] != "") == (yes["a"] | (yes["b"] & ~yes["c"]))).all()


def test_skip_logic_jumps_to_a_question_or_to_an_end():
    def skipping(name, goal):
        rule = {"ChoiceLocator": f"q://QID{name}/SelectableChoice/1", "Condition": "NotSelected"}
        return question(name, skips=[rule | {"SkipToDestination": goal}])

    first = block(
        "one", skipping("a", "QIDc"), skipping("b", "ENDOFSURVEY"), skipping("c", "ENDOFBLOCK"), question("d")
    )
    model = finished(qsf(first, block("two", question("e"))), n=80)
    routes = model.table("answers").groupby("respondent")[["question", "answer"]].sum()
    assert set(map(tuple, routes.to_numpy())) >= {("ab", "YesNo"), ("ace", "NoNoYes"), ("abcde", "YesYesYesNoNo")}
    assert set(routes["question"]) == {"ab", "ace", "acde", "abce", "abcde"}


def test_loops_carried_choices_and_piped_answers():
    likes = question("likes", selector="MAVR", Choices=choices("tea", "milk", "gin"))
    best = question("best", Choices=[], DynamicChoices={"Locator": "q://QIDlikes/ChoiceGroup/SelectedChoices"})
    text = "${lm://CurrentLoopNumber}: ${lm://Field/1} or ${q://QIDbest/ChoiceGroup/SelectedChoices}?"
    loop = {"Looping": "Question", "LoopingOptions": {"Locator": "q://QIDlikes/ChoiceGroup/SelectedChoices"}}
    llm = scripted(
        lambda seen, asked, option: (
            40 * (option == ("No" if 'tick "milk"' in asked else "Yes")) + 20 * (option == "gin")
        )
    )
    model = finished(qsf(block("a", likes, best), block("b", question("q", text=text), **loop)), llm, n=1)
    assert list(model.table("answers")["question"]) == ["likes", "best", "1_q", "3_q"]
    assert {each.options for each in llm.requests if "gin" in each.options} == {("tea", "gin"), ("gin", "tea")}
    assert "\n2: gin or gin?\n" in prompts(llm)[-1]


def test_one_question_of_a_block_at_random_is_an_arm():
    some = {"RandomizeQuestions": "RandomWithOnlyX", "Randomization": {"Advanced": {"TotalRandSubset": 1}}}
    model = finished(qsf(block("frame", info("x", "Ex."), info("y", "Why."), **some), block("b", question("q"))))
    assert model.design.factors == {"frame": ["x", "y"]}


def test_matrices_sliders_forms_numbers_and_rankings():
    number = {"Settings": {"Type": "ContentType", "ContentType": "ValidNumber", "ValidNumber": {"Min": "0", "Max": ""}}}
    grid = {"Choices": choices("Rain", "Snow"), "Answers": choices("Poor", "Fair", "Good", "Don't know")}
    slider = {"Choices": choices("Cats"), "Labels": choices("Cold", "Warm")}
    questions = [
        question("m", "Matrix", "Likert", SubSelector="SingleAnswer", **grid),
        question("p", "Matrix", "Bipolar", Choices=choices("Dull:Fun"), Answers=choices("", "", "")),
        question("s", "Slider", "HSLIDER", Configuration={"CSSliderMin": 0, "CSSliderMax": 10}, **slider),
        question("f", "TE", "FORM", Choices=choices("Job")),
        question("n", "TE", "SL", Validation=number),
        question("r", "RO", "DND", Choices=choices("a", "b")),
    ]
    llm = scripted(lambda seen, asked, option: 40 * (option in ("Good", "3", "b")), lambda request: "7")
    model = finished(qsf(block("b", *questions)), llm, n=1)
    found = model.table("outcomes").set_index("outcome")["drawn"].to_dict()
    assert found == {"m_1": 3, "m_2": 3, "p_1": 3, "s_1": 3, "n": 7, "r=rank of a": 2, "r=rank of b": 1}
    for words in (
        "Good, Fair, Poor, Don't know.",
        '1 means "Dull", and 3 means "Fun"',
        'Cats\n10 means "Warm"',
    ):
        assert any(words in each for each in prompts(llm))


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1 - Never", "2", "3:<br>Always", "Don't know"], [1, 2, 3, None]),
        (["Against (-1)", "0", "For (+1)"], [-1, 0, 1]),
        (["Low", "&nbsp;", "&nbsp;", "High"], [1, 2, 3, 4]),
        (["Strongly agree", "Agree", "Strongly disagree", "N/A"], [1, 2, 3, None]),
        (["18-24", "25-34", "35 or more"], [None] * 3),
        (["Option 1", "Option 2", "Option 3"], [None] * 3),
        (["Strongly support", "Support", "Strongly oppose", "Decline to state"], [1, 2, 3, None]),
        (["Excellent", "Good", "Fair", "Poor"], [1, 2, 3, 4]),
        (["Never", "Rarely", "Often", "I have no TV"], [None] * 4),
        (["Very liberal", "Moderate", "Very conservative", "Something else"], [None] * 4),
        (["Red", "Green", "Blue"], [None] * 3),
    ],
)
def test_what_counts_as_a_scale(texts, values):
    design = finished(qsf(block("b", question("q", Choices=choices(*texts)))), n=1).design
    assert [option.value for option in design.questions["q"].options] == values


def test_scales_of_words_are_listed_before_the_run_and_can_be_set():
    often = question("a", Choices=choices("Never", "Often", "Always"), RecodeValues={"1": 3, "3": 1})
    path = qsf(block("b", often, question("b", Choices=choices("Viel", "Nie", "Egal", "Wenig"))))
    assert finished(path).design.notes == [
        "Taken as a scale from 1 for 'Never' to 3 for 'Always': a.",
        "The codes of a run against the scale, so their effects have the other sign in R.",
    ]
    found = finished(path, picks("Viel"), scales={"a": [], "b": ["nie", 4, "Viel"]}).summary()
    assert (found["b"], found["a=Never"]) == pytest.approx((3, 1 / 3))


def test_what_no_llm_can_see_is_listed_with_the_screening_that_needs_it():
    check = block(
        "check", question("t", "Timing", "PageTimer"), info("pic", PICTURE), question("what"), None, question("kept")
    )
    script = "Qualtrics.SurveyEngine.addOnload(function() { this.hideNextButton(); });"
    empty = "Qualtrics.SurveyEngine.addOnload(function()\n{\n\t/*Place your JavaScript here*/\n\n});"
    rest = block("rest", question("heat", "HeatMap"), question("a", QuestionJS=script), question("b", QuestionJS=empty))
    model = finished(qsf(check, branch(selected("what", 1, "NotSelected"), {"Type": "EndSurvey"}), rest))
    assert (answers(model)[["kept", "a", "b"]] != "").all(axis=None)
    assert list(model.table("notes")["note"]) == [
        "Left out, as a timer: t.",
        "Left out: pic (QIDpic), since it has a picture, a video or a file.",
        "Left out: what (QIDwhat), since it follows a picture on its page.",
        "Left out: an early end of the survey, since it depends on the answer to what, which is not asked.",
        "Left out: heat (QIDheat), since it is of the type HeatMap SAVR, which llmabm cannot ask.",
        "Left out of a (QIDa): its script.",
    ]


ARMS = randomiser(1, embedded(arm="a"), embedded(arm="b"))
SETS = "Qualtrics.SurveyEngine.setEmbeddedData('arm', x);"


@pytest.mark.parametrize(
    ("flow", "error"),
    [
        (
            [randomiser(1, block("a", info("ad", f"See this {PICTURE}")), block("b"))],
            r"ad \(QIDad\) is shown in some arms",
        ),
        ([ARMS, block("a", info("ad", PICTURE, DisplayLogic=logic(field_is("arm", "a"))))], "some arms only"),
        ([ARMS, block("a", info("ad", '<img src="${e://Field/arm}">'))], "piped picture"),
        ([embedded(ad=PICTURE), block("a", info("ad", "${e://Field/ad}"))], "ad, which comes from a picture"),
        ([block("a", info("ad", "Hi", QuestionJS="x = Math.random()"))], "depend on a script"),
        (
            [block("a", info("s", "Hi", QuestionJS=SETS)), branch(field_is("arm", "a"), block("b", info("ad", "A")))],
            "a script",
        ),
        ([branch(field_is("from_link", "a"), block("a", info("ad", "A")))], "'from_link', which is no earlier"),
        (
            [block("a", question("p", text=PICTURE), question("ad", DisplayLogic=logic(selected("p", 1))))],
            "answer to p",
        ),
        ([block("a", info("ad", "$e{ e://Field/x * 2 }"))], "cannot fill in"),
    ],
)
def test_leaving_out_what_would_change_the_experiment_is_refused_unless_it_is_skipped(flow, error):
    with pytest.raises(InputError, match=error):
        finished(qsf(*flow, block("last", question("q"))))
    assert list(finished("s.qsf", skip="ad").design.questions) == ["q"]


def test_a_field_from_the_link_can_be_an_attribute():
    path = qsf(branch(field_is("Party", "left"), block("a", question("q"))), block("b", question("r")))
    table = answers(finished(path, population=people(), n=None))
    assert ((table["q"] != "") == (table.index.astype(int) % 2 == 0)).all()


def test_an_export_of_codes_follows_the_recoding_and_one_of_words_does_not():
    scale = question(
        "q", Choices=choices("1 - Low", "2", "3", "4 - High"), RecodeValues={"1": 4, "2": 3, "3": 2, "4": 1}
    )
    for cells, values in [("4\n3\n-99", [1, 2]), ("1 - Low\n3", [1, 3])]:
        model = finished(qsf(block("b", scale)), human=saved(f"q\n{cells}", "human.csv"))
        assert list(model.table("human_outcomes")["value"]) == values


def test_previews_in_an_export_are_not_people():
    human = saved("Status,q\nIP Address,Yes\nSurvey Preview,No\n0,Yes\n1,No\n8,No", "human.csv")
    model = finished(qsf(block("b", question("q"))), human=human)
    assert list(model.table("human_outcomes")["value"]) == [1, 1]
    assert model.table("notes")["note"].iloc[-1].startswith("3 rows of human.csv are previews")


def test_arms_that_read_the_same_words_are_named_before_the_run():
    frame = randomiser(1, embedded(frame="gain"), embedded(frame="loss"))
    vignette = block("b", question("q", text="A ${e://Field/frame}."))
    assert finished(qsf(frame, vignette)).table("notes").empty
    (note,) = finished(qsf(vignette, frame)).table("notes")["note"]
    assert note.startswith("Caution: the arms gain and loss, of frame, seem to read the very same words")


def leaves(value, path=()):
    inside = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [each for key, item in inside for each in [(*path, key), *leaves(item, (*path, key))]]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.data(), st.sampled_from([None, [], {}, "", 7, False, "x"]))
def test_a_damaged_survey_is_read_or_refused_and_never_crashes(data, damage):
    rule = logic(field_is("arm", "a"), selected("a", 1, Conjuction="And"))
    grid = question("m", "Matrix", "Likert", Choices=choices("x"), Answers=choices("1", "2", "3"), DisplayLogic=rule)
    with open(qsf(ARMS, block("b", question("a"), grid)), encoding="utf-8") as file:  # noqa: PTH123
        inner = survey = json.load(file)
    *path, last = data.draw(st.sampled_from(leaves(survey)))
    for key in path:
        inner = inner[key]
    inner[last] = damage
    try:
        assert finished(saved(json.dumps(survey), "s.qsf"), n=2).surveyed == 2
    except InputError as error:
        assert str(error).startswith("s.qsf")  # noqa: PT017


@pytest.mark.parametrize(
    ("name", "factors", "questions"),
    [
        ("targeting_fairness", {"Segment": ["2", "1"]}, 3),
        ("privacy", {"Group": ["CT", "BT", "PSA", "PSB", "UA", "NANT"]}, 11),
        ("consumer_minimalism", {"order": ["1", "2"]}, 14),
        ("preference_redistribution", {}, 28),
    ],
)
def test_the_real_surveys_import_with_their_peoples_answers(name, factors, questions):
    human = shared(f"questionnaires/{name}.csv")
    model = finished(human.with_suffix(".qsf"), llm := scripted(), human=human, n=6)
    assert (model.design.factors, len(model.design.questions)) == (factors, questions)
    assert model.table("human_outcomes")["unit"].nunique() == len(pd.read_csv(human, skiprows=[1, 2]))
    assert not any(mark in text for text in prompts(llm) for mark in ("</", "&nbsp", "${", "<br"))


def test_peoples_means_in_two_real_surveys_are_those_of_their_files(quick_reports):
    def means(name, **settings):
        human = shared(f"questionnaires/{name}.csv")
        folder = run(
            "questionnaire", name, llm=picks("1"), questions=human.with_suffix(".qsf"), human=human, **settings
        )
        rows = folder.summary["values"]["means_beside_people"]
        return {row["outcome"]: (row["n of people"], round(row["people"]["value"], 2)) for row in rows}, human

    assert means("targeting_fairness", n=4)[0] == {"fair1, Segment 1": (178, 7.47), "fair1, Segment 2": (179, 6.38)}
    found, path = means("privacy", n=6, skip="Q125,Q67,Q121,Q122")
    table = pd.read_csv(path, skiprows=[1, 2])
    answer = table[["Q11_1", "Q138_1", "Q140_1", "Q142_1", "Q2_1", "Q2_1.1"]].mean(axis=1).groupby(table["Group"])
    assert found == {f"Q11_1, Group {arm}": (own.count(), round(own.mean(), 2)) for arm, own in answer}
