"""The town report's measures, against tables small enough to count by eye."""

import itertools
import math
from datetime import datetime
from types import SimpleNamespace

import pandas as pd
import pytest
from scipy import stats

from llmabm.models.town import scenes
from llmabm.models.town.analysis import estimates
from llmabm.models.town.observer import TABLES
from llmabm.models.town.shares import shares
from llmabm.views import Dot, spread_out

TELLINGS = [("A", None), ("B", "A"), ("C", "A"), ("D", "B"), ("E", "D")]


def rows(columns, *values):
    return pd.DataFrame(values, columns=columns.split())


def counted(**tables):
    whole = {name: tables.get(name, pd.DataFrame()).reindex(columns=columns) for name, columns in TABLES.items()}
    return [(row["count"], row["of"]) for row in shares(whole)]


def estimated(**tables):
    return estimates(
        SimpleNamespace(
            tables={
                name: tables.get(name, pd.DataFrame()).reindex(columns=own).assign(run=0)
                for name, own in TABLES.items()
            }
        )
    )


def test_the_gain_from_talk_is_a_yes_to_anothers_news_less_a_yes_to_what_never_happened():
    says = {"Host": True, "A": True, "B": True, "C": False, "D": True, "E": None}
    found = estimated(
        interviews=rows("name says time", *[(*pair, "9") for pair in says.items()], ("A", False, "8")).assign(fact="f"),
        knowledge=rows("name teller", ("Host", None), ("A", "Host")).assign(fact="f"),
        controls=rows("name answer", *[(name, "No") for name in says], ("B", "Yes"), ("D", None)),
    )
    assert (found["gain from talk"].n, found["gain from talk"].value) == (4, pytest.approx((1 + 0.5 + 0 + 1) / 4))


def test_a_chain_is_counted_in_tellers_from_the_holder():
    tellings = scenes.traced((*pair, key, datetime(2025, 6, 2, 9), "", True) for key, pair in enumerate(TELLINGS))
    assert scenes.reach(tellings, "the party", 9, 4, 1, 3) == (
        "4 of 9 residents hold the news of the party whole, and 1 garbled. When asked, 3 say that they know of it. "
        "The longest chain is A → B → D → E (third hand, Monday 9 am)."
    )
    assert counted(knowledge=rows("name teller", *TELLINGS).assign(fact="party")) == [(2, 4)]
    tree = scenes.tree(tellings)
    at = {(dot.x, dot.y): dot.label for dot in tree.dots}
    assert {(at[tie[2:]], at[tie[:2]]) for tie in tree.ties} == set(TELLINGS[1:])


def test_residents_on_one_cell_stand_apart_and_their_names_stay_on_the_map():
    *crowd, alone = spread_out([Dot(key, 5, 5, "") for key in range(3)] + [Dot(3, 20, 9.5, "", label="Ann")], 1, 10)
    assert all(1.99 < math.dist(one[1:3], other[1:3]) < 4.5 for one, other in itertools.combinations(crowd, 2))
    assert (alone.x, alone.y, alone.label_above) == (20, 9.5, True)


def test_acquaintance_by_interview_needs_a_yes_from_both():
    people = rows(
        "name other answer remembers",
        *[("A", "B", "Yes", True), ("B", "A", "Yes", True)],
        *[("A", "C", "Yes", True), ("C", "A", "Yes", False)],
        *[("B", "C", "Yes", True), ("C", "B", "I don't know", True)],
        *[("A", "D", "No", False), ("D", "A", "No", False)],
        *[("B", "D", None, True), ("D", "B", "Yes", True)],
    )
    assert counted(people=people)[-2:] == [(2, 4), (1, 4)]


def test_a_yes_with_no_memory_is_invented_and_a_missing_answer_is_no_case():
    whole, garbled, with_memory, without, controls, invented = counted(
        interviews=rows(
            "says remembers whole", (True, True, False), *[(says, False, False) for says in (True, False, None)]
        ).assign(fact="party", time="9"),
        controls=rows("answer", ["Yes"], ["No"], ["I don't know"], [None]),
        people=rows("name other answer remembers", *[("A", "B", "Yes", True)] * 2, ("A", "C", "No", False)),
    )
    assert (whole, garbled) == ((0, 4), (1, 4))
    assert (with_memory, without, controls, invented) == ((1, 1), (1, 2), (1, 3), (2, 5))


def test_the_gain_from_memory_is_over_residents_and_the_questions_answered_both_ways():
    gained = {"A": 1, "B": 2, "C": 4, "D": 2, "E": 3}
    full = [(name, number, "full", number < gain) for name, gain in gained.items() for number in range(5)]
    blank = [(name, number, "no_memory", False if number < 4 else None) for name in gained for number in range(5)]
    exam = rows("name question condition right", *full, *blank).assign(run=0)
    found = estimated(exam=exam)
    expected = stats.ttest_1samp([gain / 4 for gain in gained.values()], 0).confidence_interval()
    assert list(found) == ["gain from memory"]
    assert (found["gain from memory"].n, found["gain from memory"].ci) == (5, pytest.approx(tuple(expected)))
