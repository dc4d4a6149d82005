"""People's figures, and whether the scorecard tells planted players apart."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import ROOT, Fake, outputs, shared
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

from llmabm import InputError
from llmabm.analysis import at_size, grouped_difference
from llmabm.batch import claims, replay, run, sweep
from llmabm.intervals import Estimate
from llmabm.models.games import analysis, measures, people, summarise
from llmabm.models.games.rules import Crowd, PublicGoods
from llmabm.models.games.scorecard import like_people, moves_like_people

pytestmark = pytest.mark.usefixtures("quick_reports")
PEOPLE = people.shipped()
WITHOUT = [10.82, 11.06, 11.30, 10.60, 10.20, 9.38, 8.07, 7.44, 6.69, 4.34]
WITH = [11.02, 12.33, 13.01, 13.32, 13.60, 13.87, 13.97, 14.06, 14.04, 13.26]


@pytest.fixture(autouse=True)
def _small_baselines(monkeypatch):
    monkeypatch.setattr(analysis, "BASELINE_DECISIONS", 320)


def test_the_published_figures_come_from_the_experiments_rows():
    folder = shared("games")
    assert summarise.all_figures(folder) == json.loads(people.SHIPPED.read_text(encoding="utf-8"))
    decisions = summarise.splits(folder)
    assert decisions["gift"].std() == pytest.approx(21.86, abs=0.005)
    even = summarise.crowd(folder).query("treatment == 'even'")
    weights = Crowd.measures(even, 100)["weight_on_neighbours"].dropna()
    first, second = (even.loc[even["step"] == step, "estimate"].to_numpy() for step in (1, 2))
    assert (len(weights), round(weights.median(), 2)) == (2171, 0.37)
    assert (first == second)[(even["step"] == 2)[even["step"] == 2].index.isin(weights.index)].mean() == pytest.approx(
        0.198, abs=5e-4
    )


def test_the_shipped_figures_are_the_published_ones():
    for treatment, means, persons in ("no_punishment", WITHOUT, 188), ("punishment", WITH, 1120):
        figures = PEOPLE["public_goods"].figures[treatment]["contribution"]
        assert [20 * each.value for each in figures.path.values()] == pytest.approx(means, abs=0.0051)
        assert 4 * figures.groups == persons
    found = PEOPLE["dictator"].figures["standard"] | PEOPLE["ultimatum"].figures["standard"]
    assert {name: (round(100 * each.mean.value, 2), each.values) for name, each in found.items()} == {
        "gift": (25.86, 13232),
        "offer": (44.26, 5993),
        "least_accepted": (34.30, 5993),
    }


@given(*[st.lists(st.integers(0, 20), min_size=1, max_size=30)] * 2)
def test_the_distance_is_scipys(first, second):
    one, other = (pd.DataFrame({"group": 0, "value": np.array(own) / 20}) for own in (first, second))
    expected = pytest.approx(wasserstein_distance(first, second) / 20)
    assert measures.distance_between(measures.counts(one), measures.counts(other)) == expected
    assert measures.distance_to(one, measures.counts(other)[0]).value == expected


def test_an_effects_interval_is_clustered_by_group():
    random = np.random.default_rng(0)
    groups = np.repeat(range(60), 40)
    table = pd.DataFrame({"group": groups, "value": random.normal(size=60)[groups] + random.normal(size=len(groups))})
    treated = table["group"] < 30
    fit = sm.OLS(table["value"], sm.add_constant(treated.astype(float))).fit(
        cov_type="cluster", cov_kwds={"groups": groups}
    )
    found = grouped_difference(table[treated], table[~treated])
    assert (found.value, found.se) == pytest.approx((fit.params.iloc[1], fit.bse.iloc[1]), rel=0.03)


@pytest.mark.parametrize("groups", [8, 64])
def test_new_human_samples_stay_within_the_limit_about_95_times_in_100(groups):
    rows = people.read_rows(shared("games") / "public_goods.csv", PublicGoods, 20).query("treatment == 'punishment'")
    table, random = measures.counts(rows.assign(value=rows["contribution"] / 20)), np.random.default_rng(1)
    samples = table[random.integers(len(table), size=(2000, groups))]
    limit = at_size(PEOPLE["public_goods"].figures["punishment"]["contribution"].halves[1], 280, groups)
    assert 0.92 < np.mean([measures.distance_between(each, table) <= limit for each in samples]) < 0.99


def planted(shares_for):
    def score(request):
        if not request.options[0].isdigit() or len(request.options) < 20:
            return [-math.log(len(request.options))] * len(request.options)
        shares, step = shares_for(request.messages[-1].content), (len(request.options) - 1) // 20
        return [math.log(1e-12 + (k % step == 0) * shares[k // step]) for k in range(len(request.options))]

    return Fake(score)


def human_like(game):
    figures = next(iter(PEOPLE[game].figures.values()))
    return planted(
        lambda question: figures["least_accepted" if "are the responder" in question else next(iter(figures))].shares
    )


@pytest.mark.parametrize(("game", "n"), [("dictator", 6000), ("ultimatum", 3000), ("public_goods", 400)])
@pytest.mark.long
def test_a_human_like_llm_is_near_the_split_half_distance_and_a_selfish_one_far(game, n, monkeypatch):
    monkeypatch.setattr(analysis, "BASELINE_DECISIONS", 4000)  # Random play is only just beyond the limit.
    near = run("games", "near", llm=human_like(game), game=game, n=n).summary["values"]["distances"]
    far = run("games", "far", llm=planted(lambda _: [1] + [0] * 20), game=game, n=40).summary["values"]["distances"]
    for like, selfish in zip(near, far, strict=True):
        assert like["distance"]["value"] < 2 * like["halves"]
        assert like["verdict"] == "holds"
        assert selfish["distance"]["value"] == pytest.approx(selfish["people"]["value"], abs=0.005)
        assert selfish["distance"]["value"] == pytest.approx(selfish["selfish"])
        assert selfish["selfish"] > 7 * like["halves"]
        assert selfish["verdict"] == "fails"


@pytest.mark.parametrize(
    ("distance", "limit", "random", "verdict"),
    [
        (Estimate(0.06, 0.005, 0.05, 0.07), 0.08, 0.18, "holds"),
        (Estimate(0.06, 0.005, 0.05, 0.07), 0.08, 0.07, "cannot tell"),
        (Estimate(0.06, 0.005, 0.05, 0.07, n=4), 0.08, 0.18, "cannot tell"),
        (Estimate(0.03, 0.005, 0.02, 0.04), 0.01, 0.18, "holds"),
        (Estimate(0.06, 0.08, 0, 0.4), 0.08, 0.18, "cannot tell"),
        (Estimate(0.12, 0.01, 0.1, 0.14), 0.08, 0.07, "fails"),
        (Estimate(0.12, 0.01, 0.1, 0.14), math.nan, 0.18, "cannot tell"),
    ],
)
def test_play_is_like_peoples_if_its_interval_is_within_the_limit_and_random_play_is_not(
    distance, limit, random, verdict
):
    assert like_people(distance, limit, random) == verdict


def test_a_sample_too_small_to_tell_people_from_random_play_says_so():
    (row,) = run("games", "out", agents="random").summary["values"]["distances"]
    assert row["verdict"] == "cannot tell"


@pytest.mark.parametrize(
    ("with_points", "groups", "verdict"),
    [
        (18, 6, "holds"),
        (2, 6, "fails"),
        (10, 6, "fails"),
        (18, 2, "cannot tell"),
    ],
)
def test_a_planted_effect_of_punishment_gets_its_verdict(with_points, groups, verdict):
    def score(request):
        wanted = str(with_points if "deduction" in request.messages[0].content else 10)
        return [0 if option == wanted or wanted not in request.options else -99 for option in request.options]

    vary = {"treatment": ["no_punishment", "punishment"]}
    folder = sweep("games", "out", llm=Fake(score), vary=vary, n=4 * groups, rounds=2)
    (row,) = folder.summary["values"]["effects_of_treatments"]
    assert (row["effect"]["value"], row["verdict"]) == (pytest.approx((with_points - 10) / 20), verdict)


@pytest.mark.parametrize("knows", [True, False])
def test_failed_comprehension_draws_a_caution(knows):
    def score(request):
        question = request.messages[-1].content
        right = next(
            (
                answer
                for cue, answer in {"you keep?": "70", "end with": "30", "reject": "No", "allow": "Yes"}.items()
                if cue in question
            ),
            "",
        )
        return [0 if not right or (option == right) == (knows or right != "No") else -99 for option in request.options]

    said = " ".join(run("games", "out", llm=Fake(score), game="dictator", n=20).summary["statements"])
    assert ("right on 1 of 4 comprehension questions" in said and "Can the stranger reject" in said) != knows
    assert ("Caution" in said) != knows


@pytest.mark.drawn
@pytest.mark.long
def test_one_command_scores_all_five_and_a_dry_run_costs_it(cli, server, tmp_path):
    dry = cli("sweep", "games", "--preset", "scorecard", "--runs", 1, "--llm", server.spec, "--dry-run")
    assert ("16 runs" in dry.out, server.requests) == (True, [])
    assert (
        cli("sweep", "games", *["--preset", "scorecard", "--runs", "2", "--set", "agents=rule", "--out", "out"]).status
        == 0
    )
    values = json.loads((tmp_path / "out" / "summary.json").read_text())["values"]
    assert [len(values[name]) for name in ("distances", "effects_of_treatments", "disguises")] == [15, 5, 6]
    assert [math.isfinite(each.effect) for each in claims("out")] == [True] * 10
    assert len(list((tmp_path / "out" / "figures").iterdir())) >= 7


def test_a_disguise_that_only_rounds_otherwise_moves_nothing():
    found = sweep("games", "out", vary={"form": ["plain", "disguised"]}, game="ultimatum", agents="rule").summary
    assert all(row["disguised less plain"]["high"] < 0 for row in found["values"]["disguises"])
    assert any("clearly moves 0 of 2 means" in each for each in found["statements"])


def test_a_measure_is_not_contrasted_with_a_game_that_lacks_it():
    vary = {"game": ["dictator", "ultimatum"], "agents": ["rule", "random"]}
    effects = sweep("games", "out", vary=vary, runs=2, n=20).summary["values"]["effects"]
    assert effects
    assert not any("game=" in row["contrast"] for row in effects)


def test_other_varied_settings_are_scored_apart():
    vary = {"agents": ["selfish", "random"], "treatment": ["no_punishment", "punishment"]}
    values = sweep("games", "out", vary=vary, rounds=2).summary["values"]
    assert [(row["setting"], row["mean"]["value"] > 0) for row in values["distances"]] == [
        ("agents=selfish", False)
    ] * 2 + [("agents=random", True)] * 2
    assert [row["setting"] for row in values["effects_of_treatments"]] == ["agents=selfish", "agents=random"]


LAB = "Group,Person,Period,Contribution,Punishment\n" + "".join(
    f"{group},{person},{step},{10 * (group % 2) + 20 * points},{points}\n"
    for points in (0, 1)
    for group in range(4)
    for person in range(4)
    for step in (1, 2)
)


@pytest.mark.parametrize("text", [LAB, "Our lab, 2026\n\n" + LAB.upper().replace(",", ";").replace(";1\n", ";Yes\n")])
def test_a_model_is_scored_against_ones_own_table_which_a_replay_does_not_need(text):
    Path("lab.csv").write_text(text)
    vary = {"treatment": ["no_punishment", "punishment"]}
    folder = sweep("games", "out", vary=vary, agents="selfish", people="lab.csv", stake=50, rounds=2)
    values = folder.summary["values"]
    assert [row["distance"]["value"] for row in values["distances"]] == pytest.approx([0.1, 0.5])
    assert values["effects_of_treatments"][0]["people"]["value"] == pytest.approx(0.4)
    Path("lab.csv").unlink()
    assert outputs(replay("out", "again").path) == outputs(folder.path)


@pytest.mark.parametrize("game", ["public_goods", "dictator", "ultimatum", "crowd", "naming"])
def test_a_runs_own_agents_csv_is_at_no_distance_from_it(game):
    run("games", "first", game=game, agents="random", n=8)
    rows = run("games", "second", game=game, agents="random", n=8, people="first/agents.csv").summary["values"][
        "distances"
    ]
    assert [row["distance"]["value"] for row in rows] == pytest.approx([0] * (1 + (game == "ultimatum")))


@pytest.mark.parametrize(
    ("text", "params", "message"),
    [
        (LAB, {}, "line 42: Contribution is '30', but it runs from 0 to the stake, 20. Set stake"),
        (LAB.replace("Period", "When"), {}, "no column .round."),
        (LAB + "0,0,1,5,0\n", {"stake": 50}, "line 66: this person has another row"),
        (LAB + "0,9,0,5,0\n", {"stake": 50}, "rounds count from 1"),
        (LAB + ",9,1,5,0\n", {"stake": 50}, "Group is '', but every row needs one"),
        (LAB + "0,9,1,5,maybe\n", {"stake": 50}, "public_goods has no_punishment, punishment"),
        (LAB.replace("Punishment", "x"), {"stake": 50}, "another row"),
        ("group,person,round,contribution\n1,1,1,5", {"treatment": "punishment"}, "no answers under the treatment"),
        ("gift,age\nNA,30", {"game": "dictator"}, "no answers"),
        ("group,person,round,matched\n1,1,1,2", {"game": "naming"}, "from 0 to 1"),
    ],
)
def test_a_wrong_table_is_refused_before_any_call(text, params, message):
    Path("lab.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        run("games", "out", llm=(llm := Fake()), people="lab.csv", **params)
    assert not llm.requests


def test_a_game_in_one_file_is_scored_against_a_table():
    Path("lab.csv").write_text("sent\n" + "0\n10\n" * 20)
    trust = f"{ROOT / 'examples' / 'trust.py'}:TrustGames"
    (row,) = run(trust, "out", agents="rule", people="lab.csv").summary["values"]["distances"]
    assert (row["game"], row["distance"]["value"], row["selfish"]) == ("trust", pytest.approx(0.5), pytest.approx(0.5))
    assert run(trust, "alone", agents="rule").summary["values"]["distances"] == []


def test_a_claim_about_a_distance_is_in_points_and_rests_on_groups():
    claim = {"says": "Like people", "outcome": "dictator, plain: gift", "expect": "same", "matters": 5}
    (found,) = claims(run("games", "out", game="dictator", agents="selfish", n=40), [claim])
    assert (found.effect, found.estimate.n, found.verdict) == (pytest.approx(25.86, abs=0.5), 20, "fails")


@pytest.mark.parametrize(("low", "high", "verdict"), [(-0.02, 0.04, "holds"), (0.1, 0.2, "fails")])
def test_where_people_show_no_effect_one_within_their_interval_holds(low, high, verdict):
    own = Estimate((low + high) / 2, 0.01, low, high)
    assert moves_like_people(own, Estimate(0.01, 0.02, -0.03, 0.05)) == verdict
