"""The fidelity measures, against SciPy, statsmodels, published figures and planted faults."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import INPUTS, shared
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.weightstats import DescrStatsW

from llmabm import InputError
from llmabm.fidelity import (
    Item,
    assess,
    compare,
    distributions,
    drift,
    estimates,
    measures,
    prediction_powered,
    regression,
    sample_size,
)


def population(n, seed=0, *, noise=15, party=20, age=5, shift=0):
    """People, and a model of them whose noise, effects and level can be made wrong."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame({"party": rng.choice(["left", "right"], n), "age": rng.normal(size=n)})
    left = (people["party"] == "left") - 0.5
    human = 50 + 20 * left + 5 * people["age"] + rng.normal(0, 15, n)
    predicted = 50 + shift + party * left + age * people["age"]
    table = {"human": human, "synthetic": predicted + rng.normal(0, noise, n), "predicted": predicted}
    return Item("q", pd.DataFrame(table).clip(0, 100).assign(weight=rng.uniform(0.5, 2, n)), 0, 100), people


def test_the_papers_sample_sizes():
    assert sample_size(7.8, 31.4) == pytest.approx(299.67, abs=0.005)
    assert sample_size(-12.5, 16.1) == pytest.approx(32.48, abs=0.005)
    assert sample_size(1000, 1) == 2
    assert np.isnan([sample_size(0, 1), sample_size(1, 0), sample_size(1e-9, 1)]).all()


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 10), st.integers(0, 10), st.floats(0.1, 5)), min_size=3, max_size=30))
def test_weighted_moments_and_distance(rows):
    table = pd.DataFrame(rows, columns=["human", "synthetic", "weight"]).assign(predicted=5.0)
    item, weights, n = Item("q", table, 0, 10), table["weight"], len(table)
    found = measures.moments(item)
    human = DescrStatsW(table["human"], weights * n / weights.sum(), ddof=1)
    assert (found["human_mean"], found["human_sd"]) == pytest.approx((human.mean, human.std), abs=1e-6)
    assert found["synthetic_mean"] == pytest.approx(5)
    expected = stats.wasserstein_distance(table["human"], table["synthetic"], weights, weights)
    assert measures.distance(item)["distance"].value == pytest.approx(expected, abs=1e-9)


def test_differences_are_those_of_a_stacked_regression_clustered_by_respondent():
    item, people = population(1500, party=35)
    rows = {row["term"]: row for row in regression.coefficients(item, people)}
    data = item.table.assign(age=stats.zscore(people["age"], ddof=1), left=people["party"] == "left").reset_index()
    both = pd.concat(
        [data.assign(y=data["human"], source=0), data.assign(y=data["predicted"], source=1)], ignore_index=True
    )
    both["y"] /= np.sqrt(np.cov(data["human"], aweights=data["weight"]))
    fit = smf.wls("y ~ source * (age + left)", both, weights=both["weight"]).fit(
        "pinv", "cluster", {"groups": both["index"]}
    )
    assert rows["age"]["difference"].value == pytest.approx(fit.params["source:age"])
    assert rows["age"]["difference"].se == pytest.approx(fit.bse["source:age"], rel=0.01)
    assert rows["age"]["human"].value == pytest.approx(fit.params["age"])


def test_missing_and_repeated_covariates_drop_nobody():
    item, people = population(400)
    people = people.assign(age=people["age"].where(people.index % 4 > 0), again=people["party"], same=1.0, none=np.nan)
    rows = regression.coefficients(item, people)
    assert [row["term"].partition(":")[0] for row in rows] == ["party", "age"]
    assert rows[1]["human"].low < 5 * 0.75**0.5 / 18.7 < rows[1]["human"].high


@pytest.mark.parametrize(
    ("fault", "fails"),
    [({}, set()), ({"noise": 3}, {"spread"}), ({"age": -5}, {"relationships"}), ({"shift": 8}, {"means"})],
)
def test_a_faithful_sample_passes_and_planted_faults_are_caught(fault, fails):
    item, people = population(3000, **fault)
    values = assess([item], people, "party").values
    assert values["verdict"] == {
        use: "fails" if use in fails else "holds" for use in ("means", "spread", "relationships")
    }
    assert [row["term"] for row in values["coefficients"] if row["flips"]] == ["age"] * ("age" in fault)


def test_a_small_sample_is_not_taken_for_a_faithful_one():
    item, people = population(30)
    findings = assess([item], people, "party")
    assert set(findings.values["verdict"].values()) == {"cannot tell"}
    assert findings.statements[-1].startswith("Fit to use for relationships: cannot tell.")


def test_a_claims_estimates_count_respondents_and_a_gap_counts_its_smaller_group():
    item, people = population(3000, shift=8)
    found = estimates([item], people["party"])
    bias, gap = found[f"{item.name}: bias_in_sds"], found[f"{item.name}: overstated_in_sds"]
    assert (bias.n, gap.n) == (3000, people["party"].value_counts().min())
    assert bias.value == pytest.approx(assess([item], people).values["questions"][0]["bias_in_sds"]["value"])
    assert set(estimates([item])) == {f"{item.name}: bias_in_sds", f"{item.name}: sd_ratio"}


def test_overstated_polarisation():
    item, people = population(3000, party=35, noise=5)
    found = measures.polarisation(item, people["party"])
    assert found["between"] == "left and right"
    assert found["overstated_in_sds"].low < 15 / 18.7 < found["overstated_in_sds"].high
    assert found["synthetic_n"] < found["human_n"] / 2


def test_drift_is_over_the_same_respondents():
    first, second = population(200)[0], population(200, shift=3)[0]
    found = drift(first, Item("q", second.table.iloc[:49:-1], 0, 100))
    assert (found["n"], found["shift"].value, found["mean_change"].value) == pytest.approx((150, 3, 3))
    assert drift(first, population(200, seed=1)[0])["n"] <= 2


def test_intervals_cover_with_a_biased_model():
    rng, covered = np.random.default_rng(0), []
    for _ in range(600):
        signal, weights = rng.normal(size=400), rng.uniform(0.5, 2, 400)
        human, predicted = 50 + 10 * signal + rng.normal(0, 6, 400), 70 + 3 * signal
        table = pd.DataFrame({"human": human, "synthetic": predicted, "predicted": predicted, "weight": weights})
        found = measures.moments(Item("q", table, 0, 100))
        remedy = prediction_powered(np.where(np.arange(400) < 40, human, np.nan), predicted, weights)
        truths = [(remedy.combined, 50), (found["bias"], 20), (found["sd_ratio"], 3 / 136**0.5)]
        covered.append([each.low <= true <= each.high for each, true in truths])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.022)


def test_the_remedy_gains_what_theory_says_and_nothing_from_noise():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=20_000)
    human = np.where(np.arange(20_000) < 2000, 0.8 * signal + 0.6 * rng.normal(size=20_000), np.nan)
    # PPI++ divides the variance by 1 / (1 - rho^2 N / (N + n)). The jackknife's 200 folds know it to about a tenth.
    assert prediction_powered(human, 9 + 4 * signal).effective_n == pytest.approx(2000 / (1 - 0.64 * 0.9), rel=0.2)
    for useless in rng.normal(size=20_000), np.ones(20_000), -signal:
        assert prediction_powered(human, useless).effective_n == pytest.approx(2000, rel=0.02)
    with pytest.raises(InputError, match="needs 10 people"):
        prediction_powered(human[1995:], signal[1995:])


def compared(cli, *arguments):
    result = cli("compare", *arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def test_compare_gives_argyle_et_als_figures(cli):
    columns = "--human", "V161126", "--synthetic", "ideology_gpt3"
    found = compared(cli, shared("argyle/anesgpt3_task3.csv"), *columns, "--range", 1, 7)
    names = "n", "human_mean", "synthetic_mean", "human_sd", "synthetic_sd"
    assert [found[name] for name in names] == pytest.approx([3159, 4.164, 4.043, 1.601, 1.757], abs=5e-4)


def test_compare_leaves_out_codes_and_honours_weights_and_draws(cli, tmp_path):
    rows = "10;20;40;1\n30;NA;50;3,0\n-9;5;5;1\n998;5;5;1\n98;5;5;1\nRefused;5;5;1\n50;-1;101;1\n70;70;70;0\n"
    (tmp_path / "t.csv").write_text(f"Wave 2\n\nMy Answer;a;b;w\n{rows}")
    columns = "--human", "My Answer", "--synthetic", "a", "--synthetic", "b", "--weight", "w"
    assert "add --missing 'My Answer=Refused'" in cli("compare", "t.csv", *columns, "--range", 0, 100).err
    found = compared(cli, "t.csv", *columns, "--range", 0, 100, "--missing", 98, "--missing", "My Answer=Refused")
    assert (found["n"], found["human_mean"], found["synthetic_mean"]) == (2, 25, 45)


def test_compare_takes_a_frame():
    frame = pd.DataFrame({"My Answer": [10, 30, -9, None], "a": [20, 60, 5, 5], "w": [1, 3, 1, 1]})
    (found,) = compare(frame, "My Answer", "a", (0, 100), weight="w").values["questions"]
    assert (found["n"], found["human_mean"], found["synthetic_mean"]) == (2, 25, 50)


def test_compare_writes_the_whole_report_and_estimates_for_the_unasked(cli, tmp_path):
    item, people = population(600, noise=2, shift=10)
    table = item.table.assign(human=item.table["human"].where(people.index < 150), **people)
    table.assign(party=people["party"].replace({"left": "<i>$left$"})).to_csv("t.csv", index=False)
    columns = "--human", "human", "--synthetic", "synthetic", "--group", "party", "--covariate", "age=-9:9"
    found = compared(cli, "t.csv", *columns, "--range", 0, 100, "--unasked", "--out", "out")
    (remedy,) = found["remedy"]
    assert (remedy["people"], remedy["synthetic_only"]) == (150, 450)
    line = smf.ols("human ~ synthetic", table).fit()
    assert remedy["combined"]["value"] == pytest.approx(line.predict(table).mean())
    page = (tmp_path / "out" / "report.html").read_text()
    assert "Fit to use for spread: fails." in page
    assert "&lt;i&gt;$left$" in page


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["--range", 7, 1], "low number and then a higher"),
        (["--range", 20, 30], "fewer than two rows"),
        (["--range", 1, 7, "--weight", "absent"], "no column 'absent'"),
        (["--range", 1, 7, "--weight", "w"], "line 3: the weight w is negative"),
        (["--range", 1, 7, "--synthetic", "words"], "line 2: words is 'high'"),
        (["--range", 1, 7, "--covariate", "w=3"], "NAME=LOW:HIGH"),
        (["--range", 1, 7, "--out", "."], "holds other files"),
    ],
)
def test_compare_refuses_bad_input(cli, tmp_path, arguments, error):
    (tmp_path / "t.csv").write_text("h,s,w,words\n1,2,1,high\n3,4,-1,low\n")
    result = cli("compare", "t.csv", "--human", "h", "--synthetic", "s", *arguments)
    assert result.status == 2
    assert error in result.err


def test_a_constant_model_flips_no_sign_and_a_reversed_gap_is_named():
    item, people = population(500, party=0, age=0, shift=3.3)
    assert [(row["differs"], row["flips"]) for row in regression.coefficients(item, people)] == [(True, False)] * 2
    item, people = population(500, party=-20)
    assert "In 1, the synthetic gap runs the other way." in assess([item], people, "party").statements


def test_a_question_that_the_model_never_answered_denies_a_yes():
    item, people = population(3000)
    refused = Item("refused", item.table.assign(synthetic=np.nan, predicted=np.nan), 0, 100)
    assert set(assess([item, refused], people).values["verdict"].values()) == {"cannot tell"}


def test_a_missing_code_belongs_to_one_column(cli, tmp_path):
    (tmp_path / "t.csv").write_text("h,s\n98,10\n10,98\n20,98\n30,97\n")
    found = compared(
        cli, "t.csv", "--human", "h", "--synthetic", "s", "--range", 0, 100, "--missing", 98, "--missing", "s=97"
    )
    assert (found["n"], found["synthetic_mean"]) == (2, 98)


@pytest.mark.parametrize("low", [0, 1])
def test_probabilities_are_not_taken_for_answers(low):
    data = pd.read_csv(INPUTS / "probabilities.csv")
    found = compare(data + low, "voted", "p_voted", (low, low + 1))
    (row,), share = found.values["questions"], data["p_voted"].mean()
    assert row["synthetic_mean"] == pytest.approx(low + share)
    assert row["synthetic_sd"] == pytest.approx(np.sqrt(share * (1 - share)), abs=0.002)
    assert (row["sd_ratio"]["value"], found.values["verdict"]["spread"]) == (pytest.approx(1, abs=0.01), "holds")
    assert "are probabilities" in found.statements[1]


def test_expected_values_on_a_longer_scale_get_no_verdict_on_spread():
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.4, 0.6, 300)
    data = pd.DataFrame({"human": rng.binomial(6, chance), "mean": 6 * chance, "rounded": np.round(6 * chance)})
    averaged, answers = (compare(data, "human", name, (0, 6)) for name in ("mean", "rounded"))
    assert (averaged.values["verdict"]["spread"], answers.values["verdict"]["spread"]) == ("cannot tell", "fails")
    assert "look like expected values" in averaged.statements[1]


def test_no_questions_cannot_be_drawn():
    with pytest.raises(InputError, match="at least one question"):
        distributions([])
