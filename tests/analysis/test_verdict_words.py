"""A verdict says why it was reached."""

import math

import pytest
from helpers import EXAMPLE, Fake

from llmabm import Claim, analysis
from llmabm.batch import claims, sweep
from llmabm.intervals import Estimate


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(
    ("low", "high", "verdict", "words"),
    [
        (0.15, 0.3, "holds", None),
        (0.02, 0.12, "holds", "may well be too small"),
        (0.02, 0.08, "fails", "expected direction, but too small"),
        (-0.02, 0.08, "fails", "no clear difference"),
        (-0.3, -0.1, "fails", "opposite direction"),
    ],
)
def test_the_words_follow_the_interval(way, low, high, verdict, words):
    claim = Claim(says="It moves", outcome="y", expect={1: "higher", -1: "lower"}[way], matters=0.1, than=5)
    low, high = sorted([5 + way * low, 5 + way * high])
    found = Estimate((low + high) / 2, 0.01, low, high, n=20)
    tested = analysis.TestedClaim(claim, analysis.verdict_of(found, claim.expect, 0.1, 5), found)
    assert tested.verdict == verdict
    assert words in tested.evidence if words else "difference" not in tested.evidence


@pytest.mark.usefixtures("quick_reports")
@pytest.mark.parametrize(("scores", "is_stuck"), [([-40, 0], True), ([-0.7, -0.7], False)])
def test_an_outcome_that_never_varies_is_named(scores, is_stuck):
    claim = Claim(says="Heat", outcome="park", factor="temperature", level=2, control=1, expect="higher", matters=0.1)
    llm = Fake(lambda request: scores)
    folder = sweep(EXAMPLE, "out", llm=llm, vary={"temperature": [1, 2]}, runs=5, steps=1, claims=[claim])
    assert ("Every run ended with park=0." in claims(folder)[0].evidence) == is_stuck


def test_runs_that_all_agree_rule_nothing_out_by_an_interval():
    claim = Claim(says="It rises", outcome="y", expect="higher", matters=0.1)
    found = Estimate(0, 0, math.nan, math.nan, n=6)
    evidence = analysis.TestedClaim(claim, analysis.verdict_of(found, "higher", 0.1), found).evidence
    assert "All 6 runs" in evidence
    assert "ruled out" not in evidence
