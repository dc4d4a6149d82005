import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from llmabm.llm.forms import read_json
from llmabm.llm.parse import read_option, read_rating
from llmabm.llm.reasoning import separate

ABC = ("a", "b", "c")


def chosen(text, options):
    index = read_option(text if text in options else separate(text).answer, options)
    return None if index is None else options[index]


@pytest.mark.parametrize(
    "text",
    [
        *[
            "b",
            " B.",
            "**B.**",
            '"b."',
            "Answer: b",
            "**B**",
            "**Answer:** (b)",
            "The answer is b.",
            "I choose b",
            "I would pick option B!",
        ],
        *['```json\n{"answer": "b"}\n```', '{"reason": "a is poor", "choice": "b"}', "```\nb\n```", '"b"', "Option B"],
        *["<think>a? c?</think>b", "b\n\nIt is a good one.", "b, because it is a fair choice"],
    ],
)
def test_plain_answers_are_read(text):
    assert chosen(text, ABC) == "b"


@pytest.mark.parametrize(
    "text",
    [
        *[
            "",
            "d",
            "not a but b",
            "not a",
            "a or b",
            "a, b",
            "a?",
            "a is wrong",
            "A good question.",
            "about",
            "a. No, b.",
        ],
        *["a\nb", "a. Wait, that is wrong", "<think>a", "I do not choose a", '{"rejected": "a"}', "Anything but a."],
    ],
)
def test_anything_doubtful_is_not_read(text):
    assert chosen(text, ABC) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I", "I"),
        ("I.", "I"),
        ("I choose O", "O"),
        ("I choose I.", "I"),
        ("My choice: O", "O"),
        ("O. I think the others are right.", "O"),
        ("I cannot help with that.", None),
        ("I'm sorry.", None),
        ("O or I", None),
        ("O. I is also fine.", None),
        ("Oh well", None),
    ],
)
def test_the_pronoun_is_not_the_symbol(text, expected):
    assert chosen(text, ("O", "I")) == expected


def test_the_longest_option_wins_and_case_can_matter():
    assert chosen("Agree strongly.", ("agree", "agree strongly")) == "agree strongly"
    assert chosen("Answer: A", ("a", "A")) == "A"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("10", 10), ("1", 1), ("Rating: 7/10", 7), ("7 out of 10.", 7), ("I'd give it a 7", 7)],
        *[(text, None) for text in ["11", "100", "-3", "7.5", "7,5", "3-4", "7/100", "3/5", "1,000", "0"]],
    ],
)
def test_ratings(text, expected):
    index = read_rating(text, [str(value) for value in range(1, 11)])
    assert (None if index is None else index + 1) == expected


@given(st.lists(st.text(min_size=1).filter(lambda s: s == s.strip()), min_size=1, max_size=5, unique=True), st.text())
@example(["<think>"], "")
def test_an_option_reads_as_itself_and_no_text_breaks_the_reader(options, noise):
    assert [chosen(option, options) for option in options] == options
    assert chosen(noise, options) in [*options, None]


@given(st.integers(-200, 200), st.sampled_from(["{}", "Rating: {}.", "**{}**", "{}/10"]))
def test_a_number_is_itself_or_missing(number, form):
    index = read_rating(form.format(number), [str(value) for value in range(11)])
    assert index == (number if 0 <= number <= 10 else None)


class Mood(BaseModel):
    level: int = Field(ge=0, le=5)


@pytest.mark.parametrize(
    ("text", "level"),
    [
        ('{"level": 2}', 2),
        ('Here:\n```json\n{"level": 2}\n```\nDone.', 2),
        ('<think>{"level": 1}</think>{"level": 2}', 2),
        ('{"level": 9}', None),
        ('{"level": 1} or {"level": 2}', None),
        ('{"draft": {"level": 1}, "lev', None),
        ("two", None),
    ],
)
def test_json(text, level):
    assert read_json(separate(text).answer, Mood) == (None if level is None else Mood(level=level))
