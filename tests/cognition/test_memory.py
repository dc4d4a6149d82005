"""The memory stream, retrieval, and the wording that keeps prompts within a budget."""

import math
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmabm import InputError
from llmabm.cognition import Memory, MemoryStream, Retrieval
from llmabm.cognition.wording import items, listing, whole_sentences, within

NOON = datetime(2025, 6, 2, 12)


def memory(number, hours_ago=0, importance=1, kind="observation", text=None):
    return Memory(number, 1, kind, NOON - timedelta(hours=hours_ago), text or f"memory {number}", importance)


def example(**weights):
    stream = MemoryStream(Retrieval(**weights))
    stream.add(memory(1, 100, 9), [1, 0])
    stream.add(memory(2, 10, 3, "reflection"), [3, 4])
    stream.add(memory(3, 0, 1), [0, 2])
    return stream


def scores(stream, **kwargs):
    return {found.id: score for found, score in stream.retrieve([1, 0], NOON, 10, **kwargs)}


def test_the_worked_example_in_the_manual():
    # Recency is 0.606, 0.951 and 1, which scale to 0, 0.876 and 1. Importance scales to 1, 0.25 and 0.
    # The cosines are 1, 0.6 and 0.
    assert list(scores(example())) == [1, 2, 3]
    assert scores(example()) == pytest.approx({1: 2, 2: 0.876 + 0.25 + 0.6, 3: 1}, abs=5e-4)


def test_the_newest_memory_has_the_highest_recency():
    assert list(scores(example(importance=0, relevance=0))) == [3, 2, 1]


def test_recency_counts_from_the_last_access():
    stream = example(importance=0, relevance=0)
    stream.touch([stream[0]], NOON)
    assert scores(stream) == {1: 1, 3: 1, 2: 0}


def test_hidden_kinds_play_no_part_even_in_the_scaling():
    assert scores(example(), without=["observation"]) == {2: 0}
    assert scores(example(), without=["observation", "reflection"]) == {}
    assert scores(MemoryStream()) == {}


@given(st.integers(0, 10**6), st.integers(2, 150), st.tuples(*[st.floats(0, 3)] * 3))
def test_retrieval_matches_the_formula_written_out(seed, count, weights):
    rng = np.random.default_rng(seed)
    ages, importances = sorted(rng.uniform(0, 200, count), reverse=True), rng.integers(1, 11, count)
    vectors, query = rng.normal(size=(count, 8)), rng.normal(size=8)
    vectors[0], vectors[1] = query, -query
    stream = MemoryStream(Retrieval(*weights))
    for number in range(count):
        stream.add(memory(number, ages[number], int(importances[number])), vectors[number])
    cosines = [float(vector @ query) / math.hypot(*vector) / math.hypot(*query) for vector in vectors]
    parts = [[0.995**age for age in ages], list(importances), cosines]
    scaled = [[(value - min(part)) / (max(part) - min(part) or 1) for value in part] for part in parts]
    found = stream.retrieve(query, NOON, count)
    for each, score in found:
        assert score == pytest.approx(sum(w * part[each.id] for w, part in zip(weights, scaled, strict=True)), abs=2e-3)
    assert [score for _, score in found] == sorted((score for _, score in found), reverse=True)


def test_equal_memories_tie_exactly_and_the_newer_wins():
    stream, vector = MemoryStream(), np.random.default_rng(0).normal(size=384)
    for number in range(67):
        stream.add(memory(number), vector)
    assert [found.id for found, _ in stream.retrieve(vector[::-1], NOON, 67)] == list(range(66, -1, -1))


@pytest.mark.parametrize("vector", [[0, 0], [1, math.nan], [1, 2, 3], []])
def test_an_unusable_embedding_is_refused(vector):
    stream = example()
    with pytest.raises(InputError, match="embedding"):
        stream.add(memory(4), vector)
    assert len(stream) == 3


@pytest.mark.parametrize("weights", [{"recency": -1}, {"decay": 0}, {"decay": 1.1}, {"relevance": math.nan}])
def test_senseless_weights_are_refused(weights):
    with pytest.raises(InputError):
        Retrieval(**weights)


@given(st.lists(st.text(min_size=1, max_size=400), max_size=40), st.integers(20, 200))
def test_a_listing_keeps_to_its_budget_and_has_a_line_a_memory(texts, tokens):
    kept = within([memory(number, 50, text=text) for number, text in enumerate(texts)], tokens)
    shown = listing(kept, NOON, tokens)
    assert len(shown.encode()) <= 4 * tokens + 20
    assert len(shown.split("\n")) == max(1, len(kept))
    assert len({each.text for each in kept}) == len(kept) >= min(1, len(texts))


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (" Chop onions.\n2. Boil stock", ["Chop onions", "Boil stock"]),
        ("Sure! Here they are:\n\n- **Wash**\n- Dry\n\nHave fun", ["Wash", "Dry"]),
        ("Step 1: Open\nStep 2: Close\n3.", ["Open", "Close"]),
        ("7:30 breakfast\n2. 1.5 litres of tea", ["7:30 breakfast", "1.5 litres of tea"]),
        ("...\n2. ???", []),
    ],
)
def test_lists_are_read_as_models_write_them(reply, expected):
    assert items(reply) == expected


@given(st.text())
def test_whole_sentences_only_ever_cuts_the_end(text):
    assert text.strip().startswith(whole_sentences(text))


@pytest.mark.parametrize(("duplicate", "found"), [(1, [1, 2, 3]), (0.95, [1, 3]), (0.5, [1])])
def test_a_memory_that_says_the_same_as_a_better_one_is_passed_over(duplicate, found):
    stream = MemoryStream(Retrieval(duplicate=duplicate))
    for number, vector in enumerate([[1, 0], [24, 7], [3, 4]], 1):  # Cosines with the first: 0.96 and 0.6.
        stream.add(memory(number), vector)
    assert list(scores(stream)) == found
    assert stream.similar(stream[0], 0.9) == [stream[1]]


def test_plans_for_two_times_are_both_retrieved_however_alike():
    stream = MemoryStream(Retrieval(duplicate=0.5))
    for number in 1, 2:
        stream.add(Memory(number, 1, "plan", NOON, f"plan {number}", 5, start=NOON + timedelta(hours=number)), [1, 0])
    assert set(scores(stream)) == {1, 2}
