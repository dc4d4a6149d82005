"""Effects and their intervals, against SciPy's and statsmodels'."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import Fake, debate_scores
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.power import TTestIndPower, TTestPower

from llmabm import InputError
from llmabm.batch import effects, sweep
from llmabm.effects import contrasts, corrected, interactions

A, B, C = [5.1, 4.9, 6.2, 5.7, 5.5], [6.0, 5.8, 7.9, 6.1, 7.2], [4.0, 5.5, 5.1, 6.9, 4.4]


def table(**arms):
    return pd.DataFrame(
        [(arm, seed, y) for arm, ys in arms.items() for seed, y in enumerate(ys)], columns=["arm", "seed", "y"]
    )


@given(st.integers(0, 10**6), st.integers(2, 30), st.floats(0.5, 2))
@pytest.mark.long
def test_intervals_and_p_values_are_scipys(seed, n, ratio):
    m = max(2, math.ceil(n * ratio))
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(0, 1, n), rng.normal(1, 3, m), rng.normal(0, 2, n)
    (welch,), (paired,) = (
        contrasts(table(a=a, b=b), "y", "arm", "a"),
        contrasts(table(a=a, c=c), "y", "arm", "a", "seed"),
    )
    for ours, theirs in (welch, stats.ttest_ind(b, a, equal_var=False)), (paired, stats.ttest_rel(c, a)):
        assert (*ours.ci, ours.p) == pytest.approx((*theirs.confidence_interval(), theirs.pvalue))
    assert (welch.n, paired.n) == (m, n)


@pytest.mark.parametrize("pair", [None, "seed"])
@pytest.mark.long
def test_intervals_cover_zero_in_95_percent_of_null_experiments(pair):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        luck = rng.normal(0, 3, 6) if pair else 0
        runs = table(a=luck + rng.normal(0, 1, 6), b=luck + rng.normal(0, 2, 6))
        covered += not contrasts(runs, "y", "arm", "a", pair)[0].sign
    assert covered / 300 == pytest.approx(0.95, abs=2.5 * math.sqrt(0.95 * 0.05 / 300))


def test_the_runs_needed_and_the_detectable_effect_are_those_of_statsmodels():
    rng = np.random.default_rng(1)
    a, b = rng.normal(0, 1, 12), rng.normal(0.4, 1, 12)
    (paired,), (welch,) = (contrasts(table(a=a, b=b), "y", "arm", "a", pair) for pair in ("seed", None))
    spread, pooled = (b - a).std(ddof=1), math.sqrt((a.var(ddof=1) + b.var(ddof=1)) / 2)
    assert paired.runs_needed == pytest.approx(
        TTestPower().solve_power(paired.effect / spread, None, 0.05, 0.8), abs=1.2
    )
    assert welch.runs_needed == pytest.approx(
        TTestIndPower().solve_power(welch.effect / pooled, None, 0.05, 0.8), abs=1.2
    )
    assert TTestPower().power(paired.detectable / spread, 12, 0.05) == pytest.approx(0.8, abs=0.01)


def test_holms_correction_by_hand():
    found = contrasts(table(a=A, b=B, c=C), "y", "arm", "a", "seed")
    assert [each.p_corrected for each in corrected(found)] == pytest.approx([2 * found[0].p, found[1].p])


def test_an_interaction_is_a_regressions_product_term_and_pairs_by_seed():
    runs = pd.concat([table(a=A, b=B).assign(size=1), table(a=C, b=A[::-1]).assign(size=2)])
    (unpaired,), (paired,) = (interactions(runs, "y", {"arm": "a", "size": 1}, pair) for pair in (None, "seed"))
    fitted = ols("y ~ arm * size", runs).fit(cov_type="HC2")
    assert (unpaired.level, unpaired.effect) == (("b", 2), pytest.approx(fitted.params.iloc[-1]))
    assert 1.96 < (unpaired.ci[1] - unpaired.effect) / fitted.bse.iloc[-1] < stats.t.ppf(0.975, 4)
    assert paired.ci == pytest.approx(stats.ttest_rel(np.subtract(A[::-1], C), np.subtract(B, A)).confidence_interval())


@pytest.mark.parametrize(("pair", "unit"), [("seed", "seed"), (None, "run")])
def test_an_agent_is_never_the_unit(pair, unit):
    runs = table(a=A, b=B).rename(columns={"seed": unit})
    agents = pd.concat([runs.assign(y=runs["y"] + shift) for shift in (-0.5, 0, 0.5)])
    with pytest.warns(match="not independent"):
        (found,) = contrasts(agents, "y", "arm", "a", pair)
    assert (found.n, found.ci) == (5, pytest.approx(contrasts(runs, "y", "arm", "a", pair)[0].ci))


def test_gaps_are_left_out_and_said():
    with pytest.warns(match="1 row with no y"), pytest.warns(match="had no match"):
        (found,) = contrasts(table(a=A, b=[None, *B[1:]]), "y", "arm", "a", "seed")
    assert found.ci == pytest.approx(stats.ttest_rel(B[1:], A[1:]).confidence_interval())
    (alone,) = contrasts(table(a=A, b=B[:1]), "y", "arm", "a")
    assert (str(alone), alone.sign, alone.runs_needed) == ("0.52", 0, None)


def test_a_table_as_a_user_saves_it_gives_the_clean_ones_json(cli):
    clean = table(Control=A, treated=B)
    clean.to_csv("clean.csv", index=False)
    lines = (
        clean.sample(frac=1, random_state=0).to_csv(index=False, sep=";", decimal=",").replace("treated", "Treated ", 2)
    )
    Path("saved.csv").write_text("My experiment\n\n" + lines.replace("arm;seed;y", "Arm;Seed;Y") + "\n\n")
    flags = ["--outcome", "y", "--factor", "arm", "--control", "control", "--pair", "seed", "--json"]
    (one,), (other,) = (json.loads(cli("effects", name, *flags).out) for name in ("clean.csv", "saved.csv"))
    assert (one["level"], one["n"], one["effect"]) == ("treated", 5, pytest.approx(1.12))
    assert other["ci"] == pytest.approx(one["ci"])
    assert one["ci"] == pytest.approx(list(stats.ttest_rel(B, A).confidence_interval()))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("z", "arm", "a"), "z"),
        (("y", "arm", "x"), "Unknown level of arm"),
        (("arm", "seed", 0), "number"),
        (("y", "y", 1), "different columns"),
    ],
)
def test_a_wrong_contrast_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        contrasts(table(a=A, b=B), *arguments)


def test_a_sweep_pairs_by_seed_averages_over_its_other_setting_and_reports_it_all(cli):
    vary = {"temperature": [0.5, 3], "bias": [0, -1]}
    folder = sweep("debate", "out", llm=Fake(debate_scores), runs=6, vary=vary, n=5, rounds=2)
    means = folder.results.pivot_table("m", "seed", "temperature")
    main, both = effects("out", "m", "temperature", by="bias")
    assert (main.level, main.n, main.ci) == (
        3,
        6,
        pytest.approx(stats.ttest_rel(means[3], means[0.5]).confidence_interval()),
    )
    reported = {each["contrast"]: each["ci"] for each in folder.summary["values"]["effects"] if each["outcome"] == "m"}
    assert list(reported) == ["temperature=3 vs 0.5", "bias=-1 vs 0", "temperature=3 × bias=-1"]
    assert (reported["temperature=3 vs 0.5"], reported["temperature=3 × bias=-1"]) == (list(main.ci), list(both.ci))
    assert "temperature=3 × bias=-1" in (folder.path / "report.html").read_text()

    shown = cli("effects", "out", "--outcome", "m", "--factor", "temperature", "--correct", "holm", "--out", "page")
    assert (str(main) in shown.out, Path("page/figures/effects.svg").exists()) == (True, True)
    assert "one of temperature, bias" in cli("effects", "out", "--outcome", "m").err

    assert cli("export", "out", "--out", "long.csv").status == 0
    long = pd.read_csv("long.csv")
    assert list(long) == ["run", "temperature", "bias", "seed", "step", "variable", "value"]
    assert list(long.query("variable == 'm' and step.isna()")["value"]) == list(folder.results["m"])
    assert list(long.query("variable == 'm' and step.notna()")["value"]) == list(folder.model["m"])


@pytest.mark.parametrize("pair", [None, "seed"])
def test_rounding_is_no_effect(pair):
    table = pd.DataFrame({"arm": list("aaabbb"), "seed": [1, 2, 3] * 2, "y": [0.3] * 3 + [0.1 + 0.2] * 3})
    (effect,) = contrasts(table, "y", "arm", "a", pair)
    assert (effect.effect, effect.sign, str(effect)) == (0, 0, "0.00")
