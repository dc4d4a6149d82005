"""Claims get their verdicts from code, and the folder remembers when each was stated."""

import json
import math
import re
import zipfile
from pathlib import Path

import mesa
import numpy as np
import pandas as pd
import pytest
from helpers import SMOL, Fake, outputs
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from llmabm import Claim, InputError, LLMAgent, LLMModel, Parameters, Results
from llmabm.analysis import verdict_of, verdict_of_all
from llmabm.analysis.judging import judged
from llmabm.batch import bundle, claims, replay, run, sweep
from llmabm.intervals import Estimate, estimate
from llmabm.prompts import read_toml

pytestmark = [pytest.mark.usefixtures("quick_reports"), pytest.mark.filterwarnings("ignore:.*had already finished")]
DOSES = {"dose": [0, 1]}
RISES = {"says": "It rises", "outcome": "y", "factor": "dose", "level": 1, "control": 0}
RISES |= {"expect": "higher", "matters": 0.1}


class Asker(LLMAgent):
    async def ask(self):
        await self.choose("Which?", ["a", "b"])


class Trial(LLMModel):
    class Params(Parameters):
        dose: float = 0
        gain: float = 1
        steps: int = 1

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.y = self.fixed = 0.0
        self.datacollector = mesa.DataCollector({"y": "y", "fixed": "fixed", "never": lambda model: 0})
        self.datacollector.collect(self)

    def step(self):
        dose, noise = self.params.dose, self.rng.normal(size=2)
        self.y, self.fixed = dose * self.params.gain + 0.3 * noise[int(dose > 0)], noise[0]
        self.datacollector.collect(self)

    @classmethod
    def estimates(cls, results):
        return {"squared": estimate(list(results.runs["y"] ** 2))}


class Declaring(Trial):
    claims = (Claim(**RISES),)


def one(claim, vary=DOSES, runs=8, model=Trial, **settings):
    return claims(sweep(model, "out", vary=vary, runs=runs, claims=[claim], **settings))[-1]


@pytest.mark.parametrize(
    ("low", "high", "higher", "lower", "same"),
    [
        (0.05, 0.30, "holds", "fails", "cannot tell"),
        (-0.05, 0.30, "cannot tell", "fails", "cannot tell"),
        (-0.05, 0.08, "fails", "fails", "holds"),
        (0.01, 0.08, "fails", "fails", "holds"),
        (-0.30, 0.30, "cannot tell", "cannot tell", "cannot tell"),
        (-0.30, -0.20, "fails", "holds", "fails"),
        (math.nan, math.nan, "cannot tell", "cannot tell", "cannot tell"),
    ],
)
def test_the_rule(low, high, higher, lower, same):
    found = Estimate((low + high) / 2, (high - low) / 4, low, high, 5)
    assert [verdict_of(found, each, 0.1) for each in ("higher", "lower", "same")] == [higher, lower, same]


@given(st.integers(-50, 50), st.integers(1, 50), st.integers(1, 30), st.integers(-20, 20))
def test_lower_mirrors_higher_and_than_shifts_both(middle, margin, matters, than):
    def around(value):
        return Estimate(value, margin / 2, value - margin, value + margin)

    expected = verdict_of(around(middle), "higher", matters)
    assert verdict_of(around(than - middle), "lower", matters, than) == expected
    assert (expected == "holds") <= (verdict_of(around(middle), "lower", matters) == "fails")


def test_several_verdicts_together():
    parts = [["holds", "holds"], ["holds", "cannot tell"], ["cannot tell", "fails"], []]
    assert [verdict_of_all(each) for each in parts] == ["holds", "cannot tell", "fails", "cannot tell"]


def test_the_command_gives_scipys_paired_interval_in_the_order_stated(cli):
    def table(says, expect):
        return "[[claims]]\n" + "".join(
            f"{k} = {json.dumps(v)}\n" for k, v in (RISES | {"says": says, "expect": expect}).items()
        )

    Path("c.toml").write_text(
        "runs = 8\n[vary]\ndose = [0, 1]\n" + table("<b>Down</b>", "Lower") + table("Up", "higher")
    )
    assert "Holds: Up." in cli("sweep", f"{__file__}:Trial", "--config", "c.toml", "--out", "out").out
    down, up = json.loads(cli("claims", "out", "--json").out)
    y = pd.read_csv("out/results.csv").pivot(index="seed", columns="dose", values="y")
    assert (down["says"], down["verdict"], up["verdict"]) == ("<b>Down</b>", "fails", "holds")
    assert up["ci"] == pytest.approx(list(stats.ttest_rel(y[1], y[0]).confidence_interval()))
    assert (up["effect"], up["n"], up["added_after_runs"]) == (pytest.approx((y[1] - y[0]).mean()), 8, False)
    power = stats.nct.sf(stats.t.ppf(0.975, 7), 7, up["detectable"] / up["se"])
    assert power == pytest.approx(0.8, abs=0.02)
    assert "&lt;b&gt;Down" in Path("out/report.html").read_text()


@pytest.mark.long
def test_null_experiments_seldom_hold():
    rng, claim, held = np.random.default_rng(0), Claim(**RISES | {"matters": 0.01}), 0
    for runs in [5, 8, 20] * 100:
        table = pd.DataFrame({"dose": [0, 1] * runs, "seed": np.arange(runs).repeat(2), "y": rng.normal(size=2 * runs)})
        results = Results({}, ("dose",), table, table, table, values=DOSES)
        held += judged(claim, results).verdict == "holds"
    assert 1 <= held <= stats.binom.ppf(0.995, 300, 0.025)


@pytest.mark.parametrize(("runs", "verdict"), [(1, "cannot tell"), (4, "cannot tell"), (5, "holds")])
def test_a_verdict_needs_five_runs(runs, verdict):
    found = one(RISES, runs=runs, gain=100)
    assert (found.verdict, "needs 5" in found.reason) == (verdict, runs < 5)


def test_other_settings_count_equally_unless_one_is_picked():
    vary = DOSES | {"gain": [-1, 3]}
    both, picked = claims(sweep(Trial, "out", vary=vary, runs=8, claims=[RISES, RISES | {"where": {"gain": -1}}]))
    assert (both.verdict, both.estimate.n, picked.verdict) == ("holds", 8, "fails")
    assert (both.averaged_over, picked.averaged_over, "averaged over gain" in str(both)) == (("gain",), (), True)
    assert both.effect - picked.effect == pytest.approx(2)


def test_named_conditions_are_compared_whole():
    conditions = {"none": {"dose": 0, "gain": 1}, "strong": {"dose": 1, "gain": 2}}
    by_name = RISES | {"factor": "condition", "level": "Strong", "control": "none"}
    whole, part = claims(sweep(Trial, "out", conditions=conditions, runs=8, claims=[by_name, RISES]))
    assert (whole.verdict, part.verdict) == ("holds", "cannot tell")
    assert "changes together with gain" in part.reason


def test_a_setting_is_compared_within_each_condition():
    found = one(RISES, conditions={"weak": {"gain": 1}, "strong": {"gain": 3}})
    assert (found.verdict, found.effect) == ("holds", pytest.approx(2, abs=0.4))


@pytest.mark.parametrize(
    ("outcome", "expect", "verdict"),
    [("fixed", "same", "holds"), ("fixed", "higher", "fails"), ("never", "same", "cannot tell")],
)
def test_runs_that_do_not_differ_at_all(outcome, expect, verdict):
    assert one(RISES | {"outcome": outcome, "expect": expect}).verdict == verdict


def test_with_no_factor_the_seed_is_the_unit():
    found = one({"says": "Over 0.1", "outcome": "y", "expect": "higher", "than": 0.1, "matters": 0.1})
    by_seed = pd.read_csv("out/results.csv").groupby("seed")["y"].mean()
    assert found.ci == pytest.approx(tuple(stats.ttest_1samp(by_seed, 0).confidence_interval()))
    assert found.verdict == "holds"


def test_a_claim_can_name_one_of_the_models_estimates():
    found = one({"says": "Large", "outcome": "squared", "where": {"dose": 1}, "expect": "higher", "matters": 1}, gain=9)
    assert found.effect == pytest.approx((pd.read_csv("out/results.csv").query("dose == 1")["y"] ** 2).mean())


def test_a_models_claims_come_first_and_cannot_tell_in_a_single_run():
    folder = sweep(Declaring, "out", vary=DOSES, runs=6, claims=[RISES | {"says": "Mine"}])
    assert [each.says for each in claims(folder)] == ["It rises", "Mine"]
    (alone,) = claims(run(Declaring, "single"))
    assert (alone.verdict, alone.reason) == ("cannot tell", "These runs do not vary dose.")


def test_a_model_may_use_the_name_for_something_else():
    class Rumours(Trial):
        claims = ("The moon is cheese", "Vaccines work")

    assert claims(run(Rumours, "out")) == []


def test_a_claim_that_is_added_or_changed_is_marked_and_the_first_is_not_forgotten():
    assert not one(RISES).added_after_runs
    tables = outputs(Path("out"), ["results.csv", "model.csv"])
    assert one(RISES | {"says": "It falls"}).added_after_runs
    assert one(RISES | {"matters": 0.2}).added_after_runs
    assert outputs(Path("out"), ["results.csv", "model.csv"]) == tables
    assert [each["matters"] for each in json.loads(Path("out/summary.json").read_text())["withdrawn_claims"]] == [0.1]
    assert re.search("added after the runs.*withdrawn", Path("out/report.html").read_text(), re.DOTALL)
    assert one(RISES | {"matters": 0.2}, runs=10).added_after_runs
    assert not one(RISES, runs=10).added_after_runs


def test_editing_the_measure_of_a_claim_marks_it():
    def after_writing(measure):
        Path("mine.py").write_text(Path(__file__).read_text().replace('results.runs["y"] ' + "** 2", measure, 1))
        claim = {"says": "Up", "outcome": "squared", "expect": "higher", "matters": 0.1}
        found = one(claim, {}, model="mine.py:Trial", dose=1)
        return found.verdict, found.added_after_runs

    edits = ['results.runs["y"]', '1 * results.runs["y"]', '-results.runs["y"]', '-1 * results.runs["y"]']
    assert list(map(after_writing, edits)) == [("holds", False), ("holds", False), ("fails", True), ("fails", True)]


class Arms(Trial):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        for arm in ["letter", "none"] * 3:
            agent = Asker(self)
            agent.arm, agent.saves = arm, 0.0
        self.datacollector = mesa.DataCollector({"y": "y"}, {"arm": "arm", "saves": "saves"})
        self.datacollector.collect(self)

    def step(self):
        for agent in self.agents:
            agent.saves = self.params.dose + (agent.arm == "letter") + self.rng.normal() * (1 + self.params.dose)
        self.datacollector.collect(self)


def test_a_claim_compares_arms_within_runs_with_the_seed_as_its_unit():
    by_arm = RISES | {"outcome": "saves", "factor": "arm", "level": "letter", "control": "none"}
    stated = [by_arm, RISES | {"outcome": "saves"}, by_arm | {"outcome": "arm"}]
    folder = sweep(Arms, "out", vary=DOSES, runs=9, claims=stated)
    arms, doses, text = claims(folder)
    last = folder.agents.query("step == 1").merge(folder.results[["run", "seed", "dose"]])
    for found, (factor, level, control) in (arms, ("arm", "letter", "none")), (doses, ("dose", 1, 0)):
        means = last.pivot_table("saves", "seed", factor)
        assert found.ci == pytest.approx(tuple(stats.ttest_rel(means[level], means[control]).confidence_interval()))
    assert (arms.estimate.n, text.verdict, "not a number" in text.reason) == (9, "cannot tell", True)


def test_other_claims_leave_the_folder_as_it_is():
    before = outputs(sweep(Trial, "out", vary=DOSES, runs=8).path)
    (found,) = claims("out", [RISES])
    assert (found.verdict, found.added_after_runs, outputs(Path("out"))) == ("holds", True, before)
    with pytest.raises(InputError, match="outcome 'z'"):
        claims("out", [RISES | {"outcome": "z"}])


def test_an_llm_that_lacks_a_needed_skill_cannot_tell_here_or_in_a_replay():
    class Asking(Trial):
        def step(self):
            self.think([Asker(self)], "ask")
            super().step()

    stated = [RISES | {"needs": ["list"]}, RISES | {"needs": ["good_and_bad"]}]
    folder = sweep(Asking, "out", vary=DOSES, runs=6, llm=Fake(name=f"hf:{SMOL}"), claims=stated)
    lacking, other = claims(folder)
    assert (lacking.verdict, "lacks" in lacking.reason, other.verdict) == ("cannot tell", True, "holds")
    assert outputs(replay("out", "again", model=Asking).path) == outputs(folder.path)


def test_a_bundles_config_states_the_claims_that_are_not_withdrawn():
    for claim in RISES | {"matters": 5}, RISES:
        sweep(f"{__file__}:Trial", "out", vary=DOSES, runs=2, claims=[claim])
    bundle("out", "out.zip")
    with zipfile.ZipFile("out.zip") as packed:
        (config,) = [name for name in packed.namelist() if name.endswith("config.toml")]
        assert read_toml(Path(packed.extract(config)))["claims"] == [RISES]


def test_a_bundles_config_runs_though_the_models_own_claim_does_not_fit_it():
    run(f"{__file__}:Declaring", "out")
    bundle("out", "out.zip")
    with zipfile.ZipFile("out.zip") as packed:
        config = read_toml(Path(packed.extract("config.toml")))
    assert config["claims"] == [RISES]
    assert [each.verdict for each in claims(run(f"{__file__}:Declaring", "again", **config))] == ["cannot tell"]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"factor": "does"}, "'does'"),
        ({"factor": "gain"}, "do not vary gain"),
        ({"level": 2}, "level of dose"),
        ({"level": 0}, "two different values"),
        ({"expect": "up"}, "Claim 1.*expect"),
        ({"matters": 0}, "matters"),
        ({"needs": ["lisp"]}, "skill 'lisp'"),
        ({"outcomes": "y"}, "'outcomes'"),
        ({"where": {"gain": 5}}, "level of gain"),
    ],
)
def test_a_wrong_claim_is_refused_before_any_run(wrong, message):
    with pytest.raises(InputError, match=message):
        one(RISES | wrong)
    assert not Path("out").exists()


def test_a_mistyped_outcome_stops_at_once_and_mending_it_is_not_marked():
    with pytest.raises(InputError, match="outcome 'yy'"):
        one(RISES | {"outcome": "yy"})
    assert not one(RISES).added_after_runs
