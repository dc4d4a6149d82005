"""The town report's sentences, against tables small enough to count by eye."""

import pandas as pd

from llmabm.models.town import statements


def rows(columns, *values):
    return pd.DataFrame(values, columns=columns.split())


def test_a_chain_is_counted_in_tellers_from_the_holder():
    tellings = [("A", None), ("B", "A"), ("C", "A"), ("D", "B"), ("E", "D")]
    knowledge = rows("name teller", *tellings).assign(fact="party")
    held, chains = statements.spread(knowledge, ["party", "fire"], 9)
    assert held.endswith("party 5, fire 0.")
    assert "Of the 4 who were told of the party, 2 first heard it through two tellers or more" in chains
    assert chains.endswith("longest chain: 3.")


def test_acquaintance_by_interview_needs_a_yes_from_both():
    people = rows(
        "name other answer remembers",
        *[("A", "B", "Yes", True), ("B", "A", "Yes", True)],
        *[("A", "C", "Yes", True), ("C", "A", "Yes", False)],
        *[("B", "C", "Yes", True), ("C", "B", "I don't know", True)],
        *[("A", "D", "No", False), ("D", "A", "No", False)],
        *[("B", "D", None, True), ("D", "B", "Yes", True)],
    )
    (line,) = statements.acquaintance(pd.DataFrame({"density": [0.1, 0.2]}), people)
    assert "is 0.500 at the end, or 0.250 where memories bear both out" in line


def test_a_claim_is_a_yes_and_a_missing_answer_is_no_claim():
    tables = {
        "interviews": rows("says remembers", (True, True), (True, False), (False, False), (None, False)),
        "controls": rows("answer", ["Yes"], ["No"], ["I don't know"], [None]),
        "people": rows("answer remembers", ("Yes", True), ("Yes", True), ("No", False)),
    }
    controls, claims = statements.invention(tables)
    assert "claimed to know in 1 of 3 " in controls
    assert claims.startswith("Of all claims to know, 2 of 5 ")
    assert claims.endswith("1 of 2 on facts, 1 of 1 on things that never happened, 0 of 2 on people.")


def test_the_gain_from_memory_is_over_questions_answered_both_ways():
    full = [("A", number, "full", "x", number < 3) for number in range(5)]
    blank = [("A", number, "no_memory", "x" if number < 4 else None, number < 1) for number in range(5)]
    (line,) = statements.ablation(rows("name question condition answer right", *full, *blank))
    assert "by 0.5" in line
    assert "over 4 questions" in line
