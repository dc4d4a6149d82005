"""Numbers, names and secrets in a player's words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmabm import InputError
from llmabm.game_master.mentions import names_in, numbers_in, without_secrets


@pytest.mark.parametrize(
    ("words", "numbers"),
    [
        ("Twenty-five, or two hundred and five.", [25, 205]),
        ("I take 10-15 tons, a 10-ton cap.", [10, 15]),
        ("I pay -5, or \u22126, or minus seven, or -$8.", [-5, -6, -7, -8]),
        ("It is 1,000.00, not 1,2,3.", [1000, 1]),
        ("On the 3rd, room B12, 5k, 20 percent, version 1.2.3", []),
        ("\uff15 coins, 给他12个", [5, 12]),
        ("A twelve-hour shift, or two and a half.", [12, 2.5]),
        ("Half a dozen, a dozen, or three dozen.", [6, 12, 36]),
        ("Two thirds of it, or three quarters of my pie.", []),
        ("9" * 5000, []),
    ],
)
def test_numbers_are_read_as_people_write_them(words, numbers):
    assert numbers_in(words, "en") == numbers


@given(st.integers(0, 10**14), st.sampled_from(["{}", "{:,}"]), st.sampled_from(["I pay {}.", "{} coins", "(${})"]))
def test_a_written_number_is_read_back(number, style, frame):
    assert numbers_in(frame.format(style.format(number)), "en") == [number]


@given(st.text())
def test_any_text_can_be_read(text):
    assert len(numbers := numbers_in(text, "en")) == len(set(numbers))
    assert set(names_in(text, ["A (b", "Zoë"])) <= {"A (b", "Zoë"}


def test_small_change_is_not_taken_for_the_larger_unit():
    assert numbers_in("Fifty cents or 2 dollars.", "en", units=["dollars"]) == [2]
    assert numbers_in("Fifty cents.", "en", units=["cents"]) == [50]


def test_other_languages_have_their_own_words_and_marks():
    assert numbers_in("Ich gebe einundzwanzig, nicht 1.500 oder 2,5", "de") == [21, 1500, 2.5]
    assert numbers_in("five or 6", "digits") == [6]
    with pytest.raises(InputError, match="llmabm_number_language"):
        numbers_in("viisi", "fi")


def test_a_name_is_not_found_inside_another_word_or_number():
    assert names_in("Player 12 gives Bob a book.", ["Player 1", "Player 12", "Player 2", "Bo"]) == ["Player 12"]


@given(st.lists(st.text("abcxyz", min_size=1), min_size=1), st.text("def ,."), st.text("def ,."))
def test_a_secret_that_is_quoted_is_gone(words, before, after):
    secret = " ".join(words)
    assert secret not in without_secrets(f"{before} {secret.upper()} {after}", [f"{secret}."]).lower()
