"""Reported speech, and what a mind makes of the lines that it hears."""

import math
from datetime import datetime

import pytest
from helpers import Fake, ask
from hypothesis import given
from hypothesis import strategies as st
from townsfolk import Words, townsfolk

from llmabm import InputError
from llmabm.cognition import Mind
from llmabm.cognition.speech import report

MONDAY = datetime(2025, 6, 2, 9)


def minded(action, llm=None):
    return ask(llm or townsfolk(), lambda agent: action(Mind(agent, embedder=Words())), persona="Jo")[0]


@pytest.mark.parametrize(
    ("words", "heard"),
    [
        ("I am running for mayor.", "Tom is running for mayor."),
        ("I\u2019ve lost my keys.", "Tom has lost Tom's keys."),
        ("I really need your help.", "Tom really needs your help."),
        ("I try, and I watch, but I don't know.", "Tom tries, and Tom watches, but Tom doesn't know."),
        ("I heard that Rosa is ill.", "Tom heard that Rosa is ill."),
        ("I can't come.", "Tom can't come."),
        ("Nina and I are moving.", "Nina and Tom are moving."),
        ("Am I late?", "is Tom late?"),
        ("She is a friend of mine.", "she is a friend of Tom's."),
        ("The mine has closed.", "the mine has closed."),
        ("Good morning, Jo! Did you hear that the bridge is shut?", "the bridge is shut."),
        ("It starts at 5 p.m. tomorrow, Jo.", "it starts at 5 p.m. on Tuesday."),
        ("Tomorrow is the fair, and tonight's show is off.", "Tuesday is the fair, and Monday evening's show is off."),
        ("We spoke yesterday.", "we spoke on Sunday."),
        ("Hello, Jo!", "Hello, Jo!"),
    ],
)
def test_a_line_is_reported_from_the_hearers_side(words, heard):
    assert report(words, MONDAY, speaker="Tom", hearer="Jo") == heard


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("I'm running for mayor.", "you are running for mayor."),
        ("I was sure that you were my friend.", "you were sure that Jo was your friend."),
        ("Are you bringing your dog?", "is Jo bringing Jo's dog?"),
        ("See you soon.", "See Jo soon."),
    ],
)
def test_a_line_is_reported_from_the_speakers_side(words, said):
    assert report(words, MONDAY, speaker="Tom", hearer="Jo", own=True) == said


DETAILS = ["Rosa", "cafe", "5", "pm", "Friday", "lantern"]
OTHERS = ["I", "I'm", "my", "me", "you", "your", "am", "are", "have", "today", "and", "really", "Hello,", "Jo.", "it?"]


@given(st.lists(st.sampled_from(DETAILS + OTHERS), min_size=1, max_size=14), st.booleans())
def test_a_report_keeps_every_detail_in_order_and_no_first_person(words, own):
    reported = report(" ".join(words), MONDAY, speaker="Tom", hearer="Jo", own=own).casefold().split()
    details = [word.casefold() for word in DETAILS]
    assert [word for word in reported if word in details] == [w.casefold() for w in words if w in DETAILS]
    assert not {"i", "i'm", "my", "me"} & set(reported)


@given(st.text().filter(str.strip), st.sampled_from(["Jo", "J.(o", "\\1"]))
def test_any_text_and_any_name_give_a_report(words, name):
    assert report(words, MONDAY, speaker=name, hearer=name).strip()


def test_speaker_and_hearer_remember_one_line_each_in_their_own_way():
    def remember(words, **details):
        return minded(lambda mind: mind.remember_speech(words, MONDAY, speaker="Tom", hearer="Jo", **details))

    heard = remember("I am running for mayor.")
    assert (heard.text, heard.words) == ("Tom told you that Tom is running for mayor.", "I am running for mayor.")
    assert (heard.kind, heard.source, heard.importance) == ("talk", "Tom", 10)
    assert remember(heard.words, own=True).text == "You told Jo that you are running for mayor."
    assert remember("Will you vote for me?").text == "Tom asked you: Will you vote for Tom?"
    with pytest.raises(InputError, match="`words` must be text"):
        remember(" ")


def leaning(with_memory, without):
    """An LLM with these log-odds of a yes."""

    def score(request):
        odds = without if "(nothing)" in request.messages[-1].content else with_memory
        return [-math.log1p(math.exp(-odds)), -math.log1p(math.exp(odds)), -30.0]

    return Fake(score)


@pytest.mark.parametrize(
    ("with_memory", "without", "answer"),
    [(3, -3, "Yes"), (6, 3, "Yes"), (3.5, 3, "I don't know"), (-1, -9, "No"), (-3, 3, "No")],
)
def test_a_yes_stands_only_if_memories_made_it_likelier(with_memory, without, answer):
    async def act(mind):
        await mind.remember("It rained.", MONDAY, importance=1)
        return await mind.knows("Do you know of the flood?", MONDAY)

    assert minded(act, leaning(with_memory, without)) == answer


def test_without_scores_the_reply_to_whether_one_knows_stands():
    llm = Fake(write=lambda request: "I don't know.")
    llm.scores = False
    assert minded(lambda mind: mind.knows("Do you know of the flood?", MONDAY), llm) == "I don't know"
