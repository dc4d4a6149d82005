"""Few runs, runs that agree and yes/no outcomes, and how often a null experiment shows an effect."""

import math
import random
import runpy

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, Fake
from scipy import stats

from llmabm import InputError, LLMModel, Parameters
from llmabm.batch import effects, sweep
from llmabm.effects import contrasts


def effect(a, b, pair=None):
    rows = [(arm, seed, y) for arm, ys in (("a", a), ("b", b)) for seed, y in enumerate(ys)]
    return contrasts(pd.DataFrame(rows, columns=["arm", "seed", "y"]), "y", "arm", "a", pair)[0]


@pytest.mark.parametrize("pair", [None, "seed"])
@pytest.mark.parametrize(("a", "b"), [([0, 0], [1, 1]), ([0.1, 0.1], [0.4, 0.4]), ([3, 3, 3], [9, 9, 9])])
def test_a_few_runs_that_agree_settle_nothing(a, b, pair):
    found = effect(a, b, pair)
    assert (found.sign, found.p > 0.05, found.ci[0] > 0) == (0, True, False)


def test_many_runs_that_differ_alike_pass_the_sign_test_and_have_no_interval():
    before = np.random.default_rng(0).normal(1000, 1, 20)
    found = effect(before, before + 0.1, "seed")
    assert (found.sign, found.p, str(found)) == (1, stats.binomtest(20, 20).pvalue, "0.10")


@pytest.mark.parametrize(
    ("pair", "p"), [("seed", stats.binomtest(20, 20).pvalue), (None, stats.fisher_exact([[20, 0], [0, 20]]).pvalue)]
)
@pytest.mark.parametrize(("no", "yes"), [(0, 1), (False, True), ("No", " YES"), ("FALSE", "true")])
def test_twenty_runs_that_all_turn_to_yes_have_an_exact_test_and_interval(no, yes, pair, p):
    found = effect([no] * 20, [yes] * 20, pair)
    assert (found.effect, found.sign, found.p) == (1, 1, pytest.approx(p))
    assert 0.5 < found.ci[0] < 0.85 < found.ci[1] == 1


def test_an_event_that_never_happened_is_not_ruled_out():
    found = effect([0] * 10, [0] * 10)
    assert (found.p, found.ci[1]) == (1, pytest.approx(stats.binomtest(0, 10).proportion_ci().high, abs=0.001))


def test_a_word_among_amounts_is_not_taken_for_zero():
    with pytest.raises(InputError, match="numbers alone, or yes and no alone"):
        effect([5, "no"], [7, 3])


@pytest.fixture(scope="module")
def simulation():
    return runpy.run_path(str(ROOT / "benchmarks" / "false_effects.py"))


@pytest.mark.parametrize(
    ("design", "outcome"),
    [
        ("2 pairs", "yes 50%"),
        ("2 pairs", "1 to 3"),
        ("7 pairs", "1 to 3"),
        ("30 pairs", "yes 10%"),
        ("2 runs against 2", "-1 or 1"),
        ("2 runs against 30", "normal"),
        ("2 runs against 30", "1 to 3"),
        ("6 runs against 30", "yes 10%"),
        ("12 runs against 30", "rare count"),
        ("Agents in 4 runs a side", "normal"),
        ("Agents in 2 runs a side", "yes 50%"),
        ("Agents in 4 runs, paired by agent", "normal"),
        ("Main effect, cells of 3, 12, 12, 3", "normal"),
        ("Main effect, cells of 5, 12, 12, 9, paired", "yes 10%"),
        ("Interaction, cells of 3, 12, 12, 3", "yes 50%"),
    ],
)
def test_null_experiments_show_an_effect_at_most_5_percent_of_the_time(simulation, design, outcome):
    rate = simulation["rate"](design, simulation["OUTCOMES"][outcome], 400, "test")
    assert rate <= 0.05 + 2.5 * math.sqrt(0.05 * 0.95 / 400)


@pytest.mark.parametrize("design", ["30 pairs", "30 runs against 30"])
@pytest.mark.parametrize("outcome", ["normal, by 1 SD", "1 to 3, by 1", "yes, 20% to 70%"])
def test_true_effects_are_still_found(simulation, design, outcome):
    assert simulation["rate"](design, simulation["EFFECTS"][outcome], 100, "test") >= 0.88


class Coin(LLMModel):
    """The arm only moves the random stream on."""

    class Params(Parameters):
        arm: str = "a"
        steps: int = 1

    def step(self):
        self.heads = [self.random.random() < 0.5 for _ in range(2)][self.params.arm == "b"]

    def summary(self):
        return {"y": int(self.heads)}


def test_two_seeds_of_a_coin_that_fall_alike_give_no_effect_in_a_report():
    draws = {seed: random.Random(seed) for seed in range(50)}
    seeds = [seed for seed, own in draws.items() if own.random() >= 0.5 > own.random()][:2]
    folder = sweep(Coin, "out", llm=Fake(), vary={"arm": ["a", "b"], "seed": seeds})
    (reported,), (found,) = folder.summary["values"]["effects"], effects("out", "y", "arm")
    assert (found.effect, found.sign, found.p) == (1, 0, 0.5)
    assert reported["ci"][0] == found.ci[0] < 0
