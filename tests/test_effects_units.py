"""The unit of analysis: rows that depend on each other are never counted as independent."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from scipy import stats
from statsmodels.formula.api import ols

from llmabm import InputError
from llmabm.batch import effects

INPUTS = ROOT / "tests" / "fixtures" / "inputs"
PANEL = pd.read_csv(INPUTS / "panel.csv")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def welch(table, *unit):
    means = table.groupby(["arm", *unit])["y"].mean()
    return pytest.approx(stats.ttest_ind(means["b"], means["a"], equal_var=False).confidence_interval())


def batch_run(runs=5):
    """As Mesa's batch_run gives it, with a model reporter beside the agents' own."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"RunId": 2 * at + side, "iteration": at, "Step": step, "arm": arm, "AgentID": agent, "total": round(luck)}
        | {"y": luck + rng.normal()}
        for at in range(runs)
        for side, arm in enumerate("ab")
        for luck in [rng.normal(0, 3)]
        for step in (1, 2)
        for agent in range(6)
    )


def one_row_a_run(**columns):
    y = np.random.default_rng(1).normal(size=12)
    return pd.DataFrame({"arm": list("aaaaaabbbbbb"), "id": range(12), "y": y} | columns)


def test_a_labs_panel_is_refused_and_then_tested_by_its_groups(cli):
    command = (
        "effects",
        str(INPUTS / "panel.csv"),
        "--outcome",
        "contribution",
        "--factor",
        "treatment",
        "--control",
        "a",
    )
    refused = cli(*command)
    assert (refused.status != 0, "--unit group" in refused.err) == (True, True)
    (found,) = json.loads(cli(*command, "--unit", "group", "--json").out)
    means = PANEL.groupby(["treatment", "group"])["contribution"].mean()
    assert (found["n"], found["p"]) == (
        8,
        pytest.approx(stats.ttest_ind(means["b"], means["a"], equal_var=False).pvalue),
    )
    assert found["p"] == pytest.approx(0.25, abs=0.005)


@pytest.mark.parametrize("pair", [None, "period", "subject"])
def test_the_refusal_names_the_coarsest_column_whatever_is_paired(pair):
    panel = PANEL.assign(person=PANEL["group"] + PANEL["subject"].astype(str)).rename(columns={"group": "room"})
    with pytest.raises(InputError, match="--unit room"):
        effects(panel[["person", *panel.columns[:-1]]], "contribution", "treatment", "a", pair=pair)


@pytest.mark.filterwarnings("ignore:Each .* has several of agentid")
@pytest.mark.parametrize("pair", [None, "AgentID", "Step"])
@pytest.mark.parametrize("name", ["RunId", "run", "Run ID", "[run number]", "SEED", "random_seed"])
def test_the_run_is_the_unit_of_mesas_table(name, pair):
    table = batch_run().rename(columns={"RunId": name})
    with pytest.warns(match="not independent|has several"):
        (found,) = effects(table, "y", "arm", "a", pair=pair)
    assert (found.n, found.ci) == (5, welch(table, name))


def test_runs_are_paired_by_iteration_or_by_the_seed_that_holds_the_paired_agents():
    table = batch_run()
    means = table.pivot_table("y", "iteration", "arm")
    expected = pytest.approx(stats.ttest_rel(means["b"], means["a"]).confidence_interval())
    assert effects(table.drop(columns="total"), "y", "arm", "a", pair="iteration", unit="iteration")[0].ci == expected
    with pytest.warns(match="not independent"):
        assert effects(table, "y", "arm", "a", pair="iteration")[0].ci == expected
    with pytest.warns(match="not independent"), pytest.warns(match="paired by seed"):
        (found,) = effects(table.drop(columns="RunId").assign(seed=table["iteration"]), "y", "arm", "a", pair="AgentID")
    assert found.ci == expected


def test_an_iteration_may_be_a_run_or_a_step_so_it_is_asked_about():
    with pytest.raises(InputError, match="--unit iteration"):
        effects(batch_run().drop(columns="RunId"), "y", "arm", "a")


def test_the_agents_of_one_run_a_side_settle_nothing():
    with pytest.warns(match="not independent"):
        (found,) = effects(batch_run(1), "y", "arm", "a")
    assert (found.n, found.sign, np.isnan(found.ci[0])) == (1, 0, True)


@pytest.mark.parametrize(
    "columns",
    [
        {"label": ["Control"] * 6 + ["Treated"] * 6, "dose": [0] * 6 + [5] * 6},
        {"tokens": [10, 10, 11, 12, 13, 14, 20, 21, 22, 23, 24, 24]},
        {"sex": list("mf") * 6, "region": list("nnsseennssee")},
        {"patient": [1, 1, 2, 2, 3, 3] * 2},
        {"note": ["", "", "slow", "slow", *[""] * 8]},
        {"run": range(12), "seed": 42},
        {"run": range(12), "agreement": [1, 1, 1, 0.8, 0.8, 0.8, 0.2, 0.2, 0.2, 0.4, 0.4, 0.4]},
        {"RunId": range(12), "iteration": [*range(6)] * 2, "seed": [*range(6)] * 2},
    ],
)
def test_columns_that_do_not_cluster_change_nothing(columns):
    table = one_row_a_run(**columns)
    assert effects(table, "y", "arm", "a")[0].ci == welch(table, "id")


@pytest.mark.parametrize("unit", ["id", "row"])
def test_rows_can_be_declared_independent(unit):
    table = one_row_a_run(teacher=[1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4])
    with pytest.raises(InputError, match="--unit teacher"):
        effects(table, "y", "arm", "a")
    assert effects(table, "y", "arm", "a", unit=unit)[0].ci == welch(table, "id")


def test_a_unit_that_spans_the_second_factor_counts_once():
    rng = np.random.default_rng(2)
    table = pd.DataFrame(
        {"arm": "ab"[room % 2], "room": room, "sex": sex, "y": luck + rng.normal()}
        for room, luck in enumerate(rng.normal(0, 3, 10))
        for sex in "fm"
    )
    with pytest.raises(InputError, match="--unit room"):
        effects(table, "y", "arm", "a", by="sex", by_control="f")
    main, both = effects(table, "y", "arm", "a", by="sex", by_control="f", unit="room")
    assert main.ci == welch(table, "room")
    assert both.ci == welch(table.assign(y=table["y"] * table["sex"].map({"m": 2, "f": -2})), "room")


def unequal_cells():
    """The arm does nothing on average: +2 where size is 0, and -2 where it is 1. Size itself adds 10."""
    rng, sizes = np.random.default_rng(3), {("a", 0): 12, ("a", 1): 7, ("b", 0): 7, ("b", 1): 12}
    return pd.DataFrame(
        {"arm": arm, "size": size, "seed": seed, "y": 10 * size + (arm == "b") * (2 - 4 * size) + rng.normal()}
        for (arm, size), n in sizes.items()
        for seed in range(n)
    )


def test_unequal_cells_count_equally_as_in_a_regression_with_sum_coding():
    table = unequal_cells().rename(columns={"seed": "replicate"})
    main, _ = effects(table, "y", "arm", "a", by="size", by_control=0)
    fitted = ols("y ~ arm * C(size, Sum)", table).fit(cov_type="HC2")
    assert (main.effect, main.sign) == (pytest.approx(fitted.params["arm[T.b]"]), 0)
    assert 1.96 < (main.ci[1] - main.effect) / fitted.bse["arm[T.b]"] < stats.t.ppf(0.975, 6)


def test_missing_outcomes_do_not_shift_the_weights_of_a_paired_main_effect():
    rng = np.random.default_rng(4)
    table = pd.DataFrame(
        {"arm": arm, "size": size, "seed": seed, "y": (arm == "b") * (2 - 4 * size) + rng.normal(0, 0.3)}
        for arm in "ab"
        for size in (0, 1)
        for seed in range(20)
    )
    table.loc[(table["size"] == 1) & (table["seed"] >= 5), "y"] = None
    with pytest.warns(match="left out"), pytest.warns(match="no match"):
        main, _ = effects(table, "y", "arm", "a", pair="seed", by="size", by_control=0)
    cells = table.pivot_table("y", "size", "arm")
    assert (main.effect, main.sign) == (pytest.approx((cells["b"] - cells["a"]).mean()), 0)


def test_levels_that_may_be_one_number_or_two_labels_are_refused():
    with pytest.raises(InputError, match=r"line 4: is the arm '3\.10' the '3\.1' of line 2"):
        effects(INPUTS / "levels.csv", "y", "arm", "3.5")


def test_a_missing_id_is_paired_with_nothing():
    with pytest.warns(match="2 rows with no"):
        (found,) = effects(INPUTS / "missing_pair.csv", "y", "arm", "a", pair="id")
    assert (found.n, found.effect) == (2, 1.5)
