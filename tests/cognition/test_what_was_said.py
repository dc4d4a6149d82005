"""What an agent said is kept, in any script. Only a reply that was cut off is trimmed."""

import random
from datetime import datetime

import pytest
from helpers import Fake

from llmabm import LLMAgent, LLMModel
from llmabm.cognition import Mind, converse, reflect
from llmabm.cognition.wording import spoken, tidy
from llmabm.interventions import Editor, Swap
from llmabm.llm import Embedding, Text

NOON = datetime(2025, 6, 2, 12)
# For each script: a range of its letters, what stands between words, its sentences' ends, and its quotation marks.
SCRIPTS = {
    "Latin": ("az", " ", ".!?", '""'),
    "German": ("àö", " ", ".!?", "„“"),
    "Cyrillic": ("\u0430я", " ", ".!?", "«»"),
    "Greek": ("\u03b1ω", " ", ".!", "«»"),
    "Armenian": ("աֆ", " ", "\u0589", "«»"),
    "Hebrew": ("את", " ", ".?", '""'),
    "Arabic": ("بغ", " ", ".؟\u06d4", "«»"),
    "Devanagari": ("कह", " ", "।!?", "“”"),
    "Ethiopic": ("ሀሿ", " ", "።፧", "«»"),
    "Myanmar": ("ကအ", "", "။", "“”"),
    "Khmer": ("កអ", "", "។", "«»"),
    "Chinese": ("一龥", "", "。\uff01\uff1f", "“”"),
    "Chinese with plain marks": ("一龥", "", "。!?", '""'),
    "Japanese": ("ぁゖ", "", "。\uff1f", "「」"),
    "Korean": ("가힣", " ", ".!?", '""'),
}


def line_of(reply, name="Ann", other="Bo"):
    model = LLMModel(llm=Fake(write=lambda request: reply), seed=0)
    pair = LLMAgent(model), LLMAgent(model)
    pair[0].name, pair[1].name = name, other
    (lines,) = model.think_together([converse(pair, "A park?", max_turns=1)])
    return lines[0].text if lines else None


def mind_that_says(write):
    embedder = Fake(name="embedder")
    embedder.embed = lambda requests: [Embedding((1, len(each.text))) for each in requests]
    model = LLMModel(llm=Fake(write=write), seed=0)
    return model, Mind(LLMAgent(model), embedder=embedder)


def words(rng, script):
    (first, last), space, *_ = SCRIPTS[script]
    letters = [chr(code) for code in range(ord(first), ord(last) + 1)]
    return space.join("".join(rng.choices(letters, k=rng.randint(1, 5))) for _ in range(rng.randint(1, 4)))


def sentences(rng, script):
    """Some hold a quotation, which may itself end as a sentence does."""
    _, space, ends, (opening, closing) = SCRIPTS[script]
    made = []
    for _ in range(rng.randint(1, 3)):
        quotation = f"{opening}{words(rng, script)}{rng.choice(['', *ends])}{closing}"
        parts = [words(rng, script), *[quotation] * rng.randint(0, 1), words(rng, script)]
        made.append(space.join(parts) + rng.choice(ends))
    return space.join(made)


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_finished_line_comes_back_whole_and_a_cut_one_loses_only_its_unfinished_end(script):
    rng, (_, space, _, (opening, closing)) = random.Random(script), SCRIPTS[script]
    for _ in range(20):
        whole, more = sentences(rng, script), words(rng, script)
        for line in whole, more, f"{whole}{space}{more}", f"{whole}{space}{more}{space}{opening}{more}{closing}":
            assert line_of(line) == line_of(f'{line}"') == line_of(f"Ann: {line}") == tidy(line) == line
        assert line_of(Text(f"{whole}{space}{more}", "length")) == whole
        assert line_of(f"{whole}{space}Bo: {more}") == line_of(f'{whole}" Bo: "{more}"') == whole


@pytest.mark.parametrize(
    "reply",
    [
        "Great idea! But I vote no",
        'The sign says "No cars!" but I want the street kept open.',
        "नमस्ते! मुझे लगता है कि पार्क नहीं बनना चाहिए।",
        "مرحبا. هل نحتاج حقا إلى حديقة؟",
        "他说“不行。”但我觉得可以建。",
        "Hello. I vote no.",
        "สวัสดีครับ ผมไม่เห็นด้วย",
        '"No cars!" says the sign. I disagree',
        'I told Bo: "No."',
        "One question for Bo: why?",
        'A 6" kerb is enough.',
        "👍",
    ],
)
def test_a_finished_reply_is_kept(reply):
    assert line_of(reply) == reply


@pytest.mark.parametrize(
    ("reply", "line"),
    [
        ("李明\uff1a“我不同意\uff01”王芳\uff1a“我同意。”", "我不同意\uff01"),
        ('"I vote no." 王芳: "I vote yes."', "I vote no."),
        ('**李明:** "I vote no." He sat down.', "I vote no."),
        ('"No" is my answer."', '"No" is my answer.'),
        ('"I like "jazz" a lot."', 'I like "jazz" a lot.'),
        ("王芳: I vote yes.", None),
        (Text('I vote no." He sat down. Then he', "length"), "I vote no."),
        (Text('He said "Stop." Then he', "length"), 'He said "Stop."'),
        (Text("I do not think that we,", "length"), "I do not think that we..."),
    ],
)
def test_a_line_ends_where_its_speaker_does(reply, line):
    assert line_of(reply, "李明", "王芳") == line


@pytest.mark.parametrize(("finish", "kept"), [("stop", "नमस्ते। मैं सहमत नहीं"), ("length", "नमस्ते।")])
def test_interviews_insights_and_edits_are_trimmed_only_if_cut(finish, kept):
    said = Text("नमस्ते। मैं सहमत नहीं", finish)
    model, mind = mind_that_says(lambda request: "क्यों\uff1f" if request.prefill == "1." else said)
    model.think_together([mind.remember("पुल बंद है।", NOON, importance=5)])
    answer, insights, edit = model.think_together(
        [mind.answer("?", NOON), reflect(mind, NOON), Editor(model, "facts").edit("पुल बंद है।")]
    )
    assert [answer, *(each.text for each in insights), edit] == [kept, kept, kept]


def test_names_are_swapped_in_a_script_with_no_spaces():
    assert Swap([("中国", "美国")])("中国向美国出口大豆。") == "美国向中国出口大豆。"


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("Je vote non. » Luc : « Je vote oui. »", "Je vote non."),
        ("Je vote non.\xa0» Luc\xa0: «\xa0Je vote oui.\xa0»", "Je vote non."),
        ("Je vote non. Luc\u202f: Je vote oui.", "Je vote non."),
        ("Je vote non. — Luc : Je vote oui.", "Je vote non."),
        ("Non merci.» Elle se rassoit.", "Non merci."),
        ("Je vote non. »", "Je vote non."),
        ('Il a dit : « Non. Luc : jamais. » Je le crois."', "Il a dit : « Non. Luc : jamais. » Je le crois."),
        ('Je le dis à Luc : "jamais" est mon mot."', 'Je le dis à Luc : "jamais" est mon mot.'),
    ],
)
def test_french_punctuation(reply, said):
    assert spoken(reply, ["Anne"], ["Luc"]) == said
