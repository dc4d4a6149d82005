"""Ordinary replies in sampled mode, through an agent."""

import json

import pytest
from helpers import ROOT, Fake, ask
from hypothesis import given
from hypothesis import strategies as st

from llmabm import MissingAnswer, or_missing
from llmabm.llm import parse

CASES = [tuple(case.values()) for case in json.loads((ROOT / "tests/fixtures/replies.json").read_text("utf-8"))]
YES_NO, JA_NEIN, CHINESE = ["Yes", "No"], ["Ja", "Nein"], ["同意", "不同意", "反对"]
LIKERT = ["Disagree", "Somewhat disagree", "Agree", "Strongly agree"]


def read(reply, options, **kwargs):
    llm = Fake(write=lambda request: reply)
    (answer,) = ask(llm, lambda agent: or_missing(agent.choose("Well?", options, sampled=True, **kwargs)))
    return None if isinstance(answer, MissingAnswer) else answer


@pytest.mark.parametrize(
    ("reply", "options", "right"),
    [
        *CASES,
        ("No, I don\u2019t.", YES_NO, "No"),
        ("**No** \u2014 it is too dear.", YES_NO, "No"),
        ("2. No", YES_NO, "No"),
        ("Agree, since it is fair. It helps us all.", LIKERT, "Agree"),
        ("Strongly agree, and gladly. It helps us all.", LIKERT, "Strongly agree"),
        ("(A) Yes, of course.", YES_NO, "Yes"),
        ("Die Antwort lautet: Nein.", JA_NEIN, "Nein"),
        ("**Antwort:** Nein, das will ich nicht.", JA_NEIN, "Nein"),
        ("Réponse : « Oui »", ["Oui", "Non"], "Oui"),
        ("¡Sí!", ["Sí", "No"], "Sí"),
        ("La respuesta es no.", ["Sí", "No"], "No"),
        ("Ответ: нет.", ["Да", "Нет"], "Нет"),
        ("答案\uff1a不同意。", CHINESE, "不同意"),
        ("我选择「反对」", CHINESE, "反对"),
        ("同意\uff0c因为这对大家都好。", CHINESE, "同意"),
        ("賛成です。", ["賛成", "反対"], "賛成"),
        ("हाँ।", ["हाँ", "नहीं"], "हाँ"),
        ("\uff22", ["A", "B"], "B"),
    ],
)
def test_ordinary_replies_are_read(reply, options, right):
    assert read(reply, options) == right


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        *[(reply, YES_NO) for reply in ["Yes, but not today.", "Yes, if it is free.", "Yes, I don't.", "No, wait."]],
        *[(reply, YES_NO) for reply in ["Yes, no.", "Wrong: Yes", "Ann: Yes", "a) No", "1. Yes\n2. No", "Yes, right?"]],
        *[(reply, YES_NO) for reply in ["No idea, sorry.", "[THINK]Yes", "No, I cannot answer that."]],
        *[
            (reply, JA_NEIN)
            for reply in ["Nicht: Ja", "Ja, aber nur vielleicht.", "Ja oder Nein", "Falsche Antwort: Ja"]
        ],
        *[(reply, CHINESE) for reply in ["同意\uff1f", "同意。也反对。", "同意. 我不同意", "同意\uff0c但是太贵"]],
        ("不同意。", ["同意", "反对"]),
        ("I, for one, prefer the circle.", ["O", "I"]),
        ("b) a", ["a", "b"]),
        ("Ja. Eigentlich nicht.", JA_NEIN),
        ("Yes, I do. But maybe not.", YES_NO),
        *[(reply, LIKERT) for reply in ["Agree, strongly.", "Disagree - somewhat"]],
        *[(reply, ["1", "7", "10"]) for reply in ["7, out of 100", "1, 000", "7 - 12"]],
    ],
)
def test_doubtful_ones_stay_invalid(reply, options):
    assert read(reply, options) is None


def test_the_prefill_is_a_label_in_whatever_language():
    assert [read("Ateb: Ie", ["Ie", "Na"], **how) for how in ({}, {"prefill": "Ateb:"})] == [None, "Ie"]


@given(
    st.integers(-20, 120),
    st.sampled_from(["{}。", "Bewertung: {}", "„{}“", "{}, since it is fair.", "评分\uff1a{}/10"]),
)
def test_a_number_is_itself_or_missing(number, form):
    scale = [str(value) for value in range(11)]
    assert parse.read_rating(form.format(number), scale) == (number if 0 <= number <= 10 else None)
    assert parse.read_rating(f"{number},5", scale) is None


@given(st.lists(st.text(min_size=1).filter(lambda s: s == s.strip()), min_size=1, max_size=5, unique=True), st.text())
def test_an_option_reads_as_itself_and_no_text_breaks_the_reader(options, noise):
    assert [parse.read_option(option, options, noise) for option in options] == list(range(len(options)))
    assert parse.read_option(noise, options, "") in [*range(len(options)), None]
